//! The passes from new positions to the van der Waals and electrostatic forces.

use super::conjugate::Tables;
use super::coupling::{Coupling, ENERGY_SUM, POLES, TORQUE_SUM, both};
use super::dispersion::Dispersion;
use super::induction::Induction;
use super::poles::{Poles, products};
use super::predictor::{History, Predictor};
use super::reciprocal::Reciprocal;
use super::sites::{self, PULLS, STANCE, Sites};
use super::{Electrostatics, VanDerWaals};
use crate::codegen::gradient::gradient;
use crate::domain::Partition;
use crate::error::Result;
use crate::forcefield::pair::VAN_DER_WAALS;
use crate::math::{Real, Vector};
use crate::particles::forces::context::{FORCE_SUM, VIRIAL_SUM};
use crate::particles::forces::{StageSetup, TENSOR};
use crate::particles::pass::{Loop, Over, Pass};
use crate::particles::program::{Input, Program, Sketch, Target, Value};
use crate::particles::registry::{Element, Slot, Table};
use crate::particles::{Category, Compiled, EnergyTerm, EnergyVirial, ForceStage, Ghosts, Statistics, System, Wanted};
use std::f64::consts::PI;

/// The columns in which loops leave their sums: the force on the van der Waals site, the electrostatic one on the atom,
/// the derivatives by its multipole, and for each of the two loops the virial and then the energies.
const SITE_FORCE: usize = 0;
const FORCE: usize = 3;
const TURNING: usize = 6;
const VDW_TALLY: usize = 15;
const PAIR_TALLY: usize = VDW_TALLY + 7;
const SUMS: usize = PAIR_TALLY + 8;

const MULTIPOLE: EnergyTerm = EnergyTerm { name: "multipole", category: Category::Pair };
const POLARIZATION: EnergyTerm = EnergyTerm { name: "polarization", category: Category::Pair };

/// What the set-up has found before the atoms are on the devices.
pub struct Plan {
    pub van_der_waals: Option<VanDerWaals>,
    pub electrostatics: Option<Electrostatics>,
    pub net_charge: f64,
    pub polarizable_atoms: usize,
    pub sites: Sites,
    pub scales: Table,
    /// The distance that stands for no cutoff, and the skin of the lists.
    pub farthest: f64,
    pub skin: f64,
    pub history: History,
}

/// Those that follow the atoms' stances, in their order.
#[derive(Clone, Copy)]
struct Passes {
    sift: Compiled,
    pairs: Option<Compiled>,
    finish: Compiled,
}

/// What the passes are made of.
struct Parts {
    sites: Sites,
    dispersion: Option<Dispersion>,
    coupling: Option<Coupling>,
    reciprocal: Option<Reciprocal>,
    induction: Option<Induction>,
    coulomb: Slot,
    stances: Table,
    sums: Table,
    pulls: Table,
}

pub struct Nonbonded {
    parts: Parts,
    orient: Compiled,
    /// Without and, once wanted, with the tally.
    plain: Passes,
    tallying: Option<Passes>,
    /// The energy of the net charge in its background, times the volume.
    background: f64,
    tally: EnergyVirial,
}

impl Parts {
    fn dipoles(&self) -> Option<Table> {
        self.induction.as_ref().map(|induction| induction.tables.dipoles)
    }

    fn orient(&self) -> Pass {
        Pass::new([&self.sites.look_around()], |kernel| {
            let stance = self.sites.note_stance(kernel, self.stances);
            let constant = |entry| stance.constants.get(entry);
            if let Some(Dispersion { shifts, .. }) = self.dispersion {
                kernel.own(shifts).store_all(0, stance.shift().0.into_iter().chain([constant(sites::VDW_CLASS)]));
            }
            if let Some(Coupling { poles, .. }) = self.coupling {
                kernel.own(poles).store_all(
                    0,
                    stance.poles().parts().into_iter().chain([sites::HARDNESS, sites::THOLE_CLASS].map(constant)),
                );
            }
            self.reciprocal.iter().for_each(|reciprocal| reciprocal.place(kernel, &stance.poles()));
            self.induction
                .iter()
                .for_each(|own| own.guess(kernel, self.reciprocal.as_ref(), constant(sites::POLARIZABILITY)));
        })
    }

    fn passes(&self, system: &mut System, tallies: bool) -> Result<Passes> {
        let leave = |kernel: &Sketch, first: usize, numbers: &[usize]| {
            kernel.own(self.sums).store_all(first, numbers.iter().map(|&number| kernel.get(Input::Gathered(number))));
        };
        let force = Vec::from_iter(FORCE_SUM..FORCE_SUM + 3);
        let tally = |energies: usize| Vec::from_iter((VIRIAL_SUM..ENERGY_SUM + energies).filter(|_| tallies));
        let program = Program::record_in(system.shape.precision(), |kernel| {
            self.dispersion.inspect(|dispersion| dispersion.draw(kernel));
            self.coupling.inspect(|coupling| coupling.keep(kernel));
        });
        let sift = system.compile(Pass::new([&Loop { over: Over::Neighbors, program }], |kernel| {
            leave(kernel, SITE_FORCE, &force);
            leave(kernel, VDW_TALLY, &tally(1));
        }))?;
        let pairs = self.coupling.map(|coupling| {
            system.compile(Pass::new([&coupling.forces(self.dipoles())], |kernel| {
                leave(kernel, FORCE, &force);
                leave(kernel, TURNING, &Vec::from_iter(TORQUE_SUM..TORQUE_SUM + 9));
                leave(kernel, PAIR_TALLY, &tally(2));
            }))
        });
        Ok(Passes {
            sift,
            pairs: pairs.transpose()?,
            finish: system.compile(Pass::plain(|kernel| self.finish(kernel, tallies)))?,
        })
    }

    /// Adds the mesh's part, and turns all into forces on the atom's handles.
    fn finish(&self, kernel: &Sketch, tallies: bool) {
        let (sums, stance) = (kernel.own(self.sums), self.sites.stance(kernel, kernel.own(self.stances).first()));
        // The energy to first order in the arms, at a fixed place of the atom.
        let (mut whole, mut energy) = (sums.vector(SITE_FORCE), -sums.vector(SITE_FORCE).dot(stance.shift()));
        let mut totals = Vec::from_iter((0..7).map(|n| sums.get(VDW_TALLY + n)).chain([Value::of(0.0); 2]));
        let shift_virial = TENSOR.map(|[a, b]| stance.shift()[a] * whole[b]);
        if let Some(Coupling { poles, .. }) = self.coupling {
            let (mut force, mut turning) = (sums.vector(FORCE), Vec::from_iter((0..9).map(|n| sums.get(TURNING + n))));
            let mut tally = Vec::from_iter((0..8).map(|n| sums.get(PAIR_TALLY + n)));
            if let Some(reciprocal) = &self.reciprocal {
                let share = reciprocal.share(
                    kernel,
                    &Poles::from_parts(kernel.own(poles).first()),
                    self.dipoles().map(|own| both(&kernel.own(own))),
                );
                force = force + share.force;
                turning.iter_mut().zip(share.turning).for_each(|(sum, part)| *sum = *sum + part);
                tally
                    .iter_mut()
                    .zip(share.virial.into_iter().chain(share.energies))
                    .for_each(|(sum, part)| *sum = *sum + part);
            }
            self.induction.iter().for_each(|induction| tally[7] = tally[7] + induction.tables.work(kernel));
            let coulomb = kernel.parameter(self.coulomb);
            whole = whole.plus(force, coulomb);
            energy =
                coulomb.mul_add(products(turning.into_iter().zip(stance.poles().parts().into_iter().skip(1))), energy);
            (0..6).chain(7..9).zip(tally).for_each(|(n, part)| totals[n] = coulomb.mul_add(part, totals[n]));
        }
        let slopes = gradient(energy, stance.arms.map(|arm| arm.0).as_flattened());
        let pulls = Vec::from_iter(slopes.as_chunks().0.iter().map(|&slope| -Vector(slope)));
        let rest = pulls.iter().fold(whole, |rest, &pull| rest - pull);
        kernel.own(self.pulls).store_all(0, pulls.iter().chain([&rest]).flat_map(|pull| pull.0));
        // The virial of the van der Waals pairs is that of the sites already.
        for (part, [a, b]) in TENSOR.into_iter().enumerate() {
            totals[part] = totals[part] + products(stance.arms.iter().zip(&pulls).map(|(arm, pull)| (arm[a], pull[b])))
                - shift_virial[part];
        }
        (0..).zip(totals).filter(|_| tallies).for_each(|(number, total)| kernel.put(Target::Sum(number), total));
    }
}

impl Nonbonded {
    /// Also adds the loop that fetches its forces. Every rank calls this.
    pub fn new(setup: StageSetup, plan: Plan) -> Result<Self> {
        let StageSetup { system, ghosts, loops, .. } = setup;
        let Plan { sites, scales, farthest, skin, history, .. } = plan;
        let (element, setting) = (Element::of(system.shape.precision()), (system.shape.precision(), farthest));
        let (mut dispersion, mut coupling, mut reciprocal, mut induction, mut background) =
            (None, None, None, None, 0.0);
        if let Some(own) = &plan.van_der_waals {
            let shifts = ghosts.table(system, element, 4)?;
            dispersion = Some(Dispersion::new(&mut system.registry, own, setting, [scales, shifts]));
        }
        if let Some(own) = &plan.electrostatics {
            let poles = ghosts.table(system, element, POLES)?;
            let coupling = coupling.insert(Coupling::new(&mut system.registry, own, setting, [scales, poles]));
            if let Some(ewald) = &own.ewald {
                let charge = if own.has_permanent { plan.net_charge } else { 0.0 };
                background = -own.coulomb * PI * charge * charge / (2.0 * ewald.permanent.alpha.powi(2));
                reciprocal = Some(Reciprocal::new(system, ewald, own.has_permanent, own.polarization.as_ref(), skin)?);
            }
            if let Some(own) = &own.polarization {
                let count = plan.polarizable_atoms.max(1) as f64;
                let memory = (Tables::new(system, ghosts)?, Predictor::new(system, history));
                induction = Some(Induction::new(system, (own, count), memory, coupling, reciprocal.as_ref())?);
            }
        }
        let parts = Parts {
            sites,
            dispersion,
            coupling,
            reciprocal,
            induction,
            coulomb: system.registry.allot(&[plan.electrostatics.as_ref().map_or(0.0, |own| own.coulomb)]),
            stances: system.atom_columns(STANCE)?,
            sums: system.atom_columns(SUMS)?,
            pulls: ghosts.table(system, element, PULLS)?,
        };
        system.upload_constants()?;
        let (orient, plain) = (system.compile(parts.orient())?, parts.passes(system, false)?);
        loops.push((Category::Pair, sites.fetch(parts.pulls)));
        Ok(Self { parts, orient, plain, tallying: None, background, tally: EnergyVirial::default() })
    }

    pub fn predictor(&self) -> Option<&Predictor> {
        self.parts.induction.as_ref().map(|induction| &induction.predictor)
    }

    fn passes(&mut self, system: &mut System, wanted: Wanted) -> Result<Passes> {
        match (wanted, self.tallying) {
            (Wanted::Forces, _) => Ok(self.plain),
            (_, Some(known)) => Ok(known),
            (_, None) => Ok(*self.tallying.insert(self.parts.passes(system, true)?)),
        }
    }

    /// From the dipoles on.
    fn conclude(&mut self, system: &mut System, passes: Passes, wanted: Wanted) -> Result<()> {
        passes.pairs.into_iter().chain([passes.finish]).try_for_each(|pass| system.run(pass))?;
        if wanted == Wanted::Forces {
            return Ok(());
        }
        let (totals, background) = (system.look(Some(passes.finish))?.totals, self.background / system.cell().volume());
        let EnergyVirial { energies, virial, .. } = &mut self.tally;
        virial.copy_from_slice(&totals[..6]);
        energies.clear();
        energies.extend([(VAN_DER_WAALS, totals[6]), (MULTIPOLE, totals[7] + background), (POLARIZATION, totals[8])]);
        virial[..3].iter_mut().for_each(|part| *part += background);
        let (dipoles, coulomb) = (self.parts.dipoles(), system.registry.values[self.parts.coulomb.0]);
        if let Some((reciprocal, coupling)) =
            self.parts.reciprocal.as_mut().zip(self.parts.coupling).filter(|_| wanted == Wanted::Virial)
        {
            virial
                .iter_mut()
                .zip(reciprocal.virial(system, coupling.poles, dipoles)?)
                .for_each(|(sum, part)| *sum += coulomb * part);
        }
        Ok(())
    }
}

impl ForceStage for Nonbonded {
    fn lists_rebuilt(&mut self, system: &mut System, partition: &Partition) -> Result<()> {
        self.parts
            .reciprocal
            .iter_mut()
            .flat_map(Reciprocal::meshes)
            .try_for_each(|mesh| mesh.lists_rebuilt(system, partition))
    }

    fn run(&mut self, system: &mut System, ghosts: &mut Ghosts, wanted: Wanted) -> Result<()> {
        let passes = self.passes(system, wanted)?;
        let Parts { dispersion, coupling, reciprocal, induction, .. } = &mut self.parts;
        loop {
            induction.iter().for_each(|induction| induction.predictor.arm(system));
            system.run(self.orient)?;
            dispersion
                .map(|own| own.shifts)
                .into_iter()
                .chain(coupling.map(|own| own.poles))
                .try_for_each(|table| ghosts.share(system, table))?;
            system.run(passes.sift)?;
            reciprocal.iter_mut().try_for_each(|reciprocal| reciprocal.solve_permanent(system))?;
            let has_fitted = match induction {
                Some(induction) => induction.solve(system, ghosts, reciprocal)?,
                None => !system.look(None)?.has_overflowed,
            };
            if has_fitted {
                break;
            }
            system.widen()?;
        }
        self.conclude(system, passes, wanted)?;
        ghosts.share(system, self.parts.pulls)
    }

    fn measure(&mut self, system: &mut System, wanted: Wanted) -> Result<()> {
        if wanted != Wanted::Virial {
            return Ok(());
        }
        let passes = self.passes(system, Wanted::Virial)?;
        system.run(passes.sift)?;
        self.conclude(system, passes, Wanted::Virial)
    }

    fn totals(&self) -> Option<&EnergyVirial> {
        Some(&self.tally)
    }

    fn report(&self, statistics: &mut Statistics) {
        if let Some(induction) = &self.parts.induction {
            (statistics.solutions, statistics.iterations) = (induction.solutions, induction.iterations);
        }
    }

    fn bytes(&self, block: usize) -> usize {
        self.parts.reciprocal.as_ref().map_or(0, |reciprocal| reciprocal.bytes(block))
    }
}
