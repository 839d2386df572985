//! Polarizable point multipoles: local frames, Ewald sums and the solver for induced dipoles. A model such as AMOEBA
//! supplies the parameters and the [`Damping`].
//!
//! As in Tinker there are two *sets* of induced dipoles. The direct field of the permanent multipoles induces set
//! d, and their polar field set p. The two fields differ only in the scale factors on near pairs.

mod conjugate;
pub mod frames;
mod induction;
mod parameters;
mod poles;
mod predictor;
mod radial;
pub mod real_space;
mod reciprocal;

pub use parameters::*;
pub use poles::{Poles, products};
pub use predictor::DipoleHistory;
pub use radial::{BothEnds, Damping, RadialFunctions};

use crate::domain::{MeshLoad, Partition};
use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::{
    Category, DeviceSystem, EnergyTerm, EnergyVirial, FORCE_SUM, GhostAtoms, Input, KernelBuilder, Pass, PassHandle,
    Slot, Table, TracedVector, VIRIAL_SUM, Value, Wanted,
};
use induction::Induction;
use real_space::{BY_MULTIPOLE_SUM, ENERGY_SUM, RealSpace, SUMS, both_sets};
use reciprocal::ReciprocalSpace;
use std::f64::consts::PI;

pub const MULTIPOLE: EnergyTerm = EnergyTerm { name: "multipole", category: Category::Pair };
pub const POLARIZATION: EnergyTerm = EnergyTerm { name: "polarization", category: Category::Pair };

pub struct MultipoleSetup {
    pub parameters: Electrostatics,
    /// The cutoff of the parameters, or a distance beyond all pairs if they have none.
    pub cutoff: f64,
    pub skin: f64,
    pub damping: Box<dyn Damping>,
    /// A row for each label of a pair, with the entries that [`real_space`] names.
    pub scales: Table,
    pub net_charge: f64,
    pub polarizable_atoms: usize,
    pub history: DipoleHistory,
}

/// The electrostatics of one atom, without the Coulomb constant.
pub struct AtomElectrostatics {
    /// The force at fixed multipoles.
    pub force: TracedVector,
    /// The derivatives of the energy by the atom's dipole and quadrupole, from which its torque follows.
    pub by_multipole: [Value; 9],
    pub virial: [Value; 6],
    /// The atom's shares of the energy of the permanent multipoles, and of polarization.
    pub energies: [Value; 2],
}

/// The parts of a model's stage that concern multipoles. Every rank calls the methods that take the system.
pub struct MultipoleSolver {
    pub real_space: RealSpace,
    reciprocal: Option<ReciprocalSpace>,
    pub induction: Option<Induction>,
    /// The Coulomb constant over the dielectric constant.
    pub coulomb: Slot,
    /// The energy of the net charge in its neutralizing background, times the volume.
    background: f64,
    /// Per-atom columns for the accumulators of [`Self::pair_pass`].
    sums: Table,
}

impl MultipoleSolver {
    pub fn new(system: &mut DeviceSystem, ghosts: &mut GhostAtoms, setup: MultipoleSetup) -> Result<Self> {
        let (parameters, history, atoms) = (setup.parameters.clone(), setup.history, setup.polarizable_atoms);
        let summed = parameters.ewald.filter(|_| parameters.has_permanent);
        let background = summed.map_or(0.0, |ewald| {
            -parameters.coulomb * PI * setup.net_charge * setup.net_charge / (2.0 * ewald.permanent.alpha.powi(2))
        });
        let reciprocal = parameters.ewald.map(|ewald| ReciprocalSpace::new(system, &ewald, &parameters, setup.skin));
        let (reciprocal, real_space) = (reciprocal.transpose()?, RealSpace::new(system, ghosts, setup)?);
        let induction = (parameters.polarization.as_ref())
            .map(|wanted| Induction::new(system, ghosts, wanted, atoms, history, &real_space, reciprocal.as_ref()));
        let (induction, coulomb) = (induction.transpose()?, system.registry.allot(&[parameters.coulomb]));
        Ok(Self { real_space, reciprocal, induction, coulomb, background, sums: system.atom_columns(SUMS)? })
    }

    fn dipoles(&self) -> Option<Table> {
        self.induction.as_ref().map(|induction| induction.tables.dipoles)
    }

    /// Stores the atom's multipole in the laboratory frame with its two `damping` parameters, places it on the meshes,
    /// and predicts its dipoles. [`Self::before_placing`] must precede each launch of that pass.
    pub fn place(&self, kernel: &KernelBuilder, poles: &Poles<Value>, damping: [Value; 2], polarizability: Value) {
        kernel.own_row(self.real_space.poles).store_all(0, poles.parts().into_iter().chain(damping));
        self.reciprocal.iter().for_each(|reciprocal| reciprocal.place(kernel, poles));
        self.induction.iter().for_each(|induction| induction.guess(kernel, self.reciprocal.as_ref(), polarizability));
    }

    pub fn before_placing(&self, system: &mut DeviceSystem) {
        self.induction.iter().for_each(|induction| induction.predictor.set_weights(system));
    }

    /// Where the mesh is transformed, if there is one and there are several blocks.
    pub fn mesh_placement(&self) -> Option<String> {
        self.reciprocal.as_ref()?.meshes.last()?.mesh.placement()
    }

    pub fn lists_rebuilt(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        let mut meshes = self.reciprocal.iter_mut().flat_map(|reciprocal| &mut reciprocal.meshes);
        meshes.try_for_each(|ewald| ewald.mesh.lists_rebuilt(system, partition))
    }

    /// Each mesh is solved once for the permanent multipoles. The last is also solved for both sets of dipoles: for
    /// their final values and, if they are iterated, for their guess and in each iteration.
    pub fn mesh_loads(&self) -> Vec<MeshLoad> {
        let meshes = self.reciprocal.iter().flat_map(|reciprocal| &reciprocal.meshes);
        let induced = self.induction.iter().zip(meshes.clone().last()).map(|(induction, ewald)| {
            let iterations = induction.iterations as f64 / induction.solutions.max(1) as f64;
            ewald.mesh.load(if iterations > 0.0 { 2.0 + iterations } else { 1.0 }, 2.0)
        });
        meshes.map(|ewald| ewald.mesh.load(1.0, 1.0)).chain(induced).collect()
    }

    /// Finds the potential of the permanent multipoles on the meshes, and the induced dipoles. The system must have
    /// been forked after the pass that [placed](Self::place) them. Returns false if a pruned list has overflowed.
    pub fn solve(&mut self, system: &mut DeviceSystem, ghosts: &mut GhostAtoms) -> Result<bool> {
        if let Some(induction) = &mut self.induction {
            return induction.solve(system, ghosts, &mut self.reciprocal);
        }
        system.on_side_streams(|system| self.reciprocal.iter_mut().try_for_each(|of| of.solve_permanent(system)))?;
        Ok(!system.sync_status(None)?.has_pruned_overflow)
    }

    /// After [`Self::solve`], runs the [pass](Self::pair_pass) over `pairs` beside the mesh sum of the final dipoles.
    pub fn sum_forces(&mut self, system: &mut DeviceSystem, ghosts: &mut GhostAtoms, pairs: PassHandle) -> Result<()> {
        system.fork()?;
        self.dipoles().into_iter().try_for_each(|dipoles| ghosts.share(system, dipoles))?;
        system.run(pairs)?;
        system.on_side_streams(|system| self.reciprocal.iter_mut().try_for_each(|of| of.solve_induced(system, true)))
    }

    /// The pass that sums the real-space forces once the dipoles are known, and `with_totals` the energies and the virial.
    pub fn pair_pass(&self, with_totals: bool) -> Pass {
        Pass::new([&self.real_space.forces(self.dipoles())], |kernel| {
            let stored = (0..SUMS).filter(|sum| with_totals || !(VIRIAL_SUM..BY_MULTIPOLE_SUM).contains(sum));
            stored.for_each(|sum| kernel.own_row(self.sums).store(sum, kernel.get(Input::Gathered(sum))));
        })
    }

    /// The results of [`Self::pair_pass`], plus the atom's part of the reciprocal-space sums.
    pub fn of_atom(&self, kernel: &KernelBuilder) -> AtomElectrostatics {
        let row = kernel.own_row(self.sums);
        let poles = Poles::from_parts(kernel.own_row(self.real_space.poles).first());
        let dipoles = self.dipoles().map(|table| both_sets(&kernel.own_row(table)));
        let mesh = self.reciprocal.as_ref().map(|reciprocal| reciprocal.of_atom(kernel, &poles, dipoles));
        let sum = |column: usize, part: &dyn Fn(&AtomElectrostatics) -> Value| {
            mesh.as_ref().map_or(row.get(column), |mesh| row.get(column) + part(mesh))
        };
        let [permanent, polarization] = [0, 1].map(|n| sum(ENERGY_SUM + n, &|mesh| mesh.energies[n]));
        let work = self.induction.as_ref().map_or(Value::of(0.0), |induction| induction.tables.work(kernel));
        AtomElectrostatics {
            force: Vector([0, 1, 2].map(|axis| sum(FORCE_SUM + axis, &|mesh| mesh.force[axis]))),
            by_multipole: std::array::from_fn(|n| sum(BY_MULTIPOLE_SUM + n, &|mesh| mesh.by_multipole[n])),
            virial: std::array::from_fn(|n| sum(VIRIAL_SUM + n, &|mesh| mesh.virial[n])),
            energies: [permanent, polarization + work],
        }
    }

    /// Adds the terms that belong to no atom: the neutralizing background, and the reciprocal-space virial if `wanted`.
    pub fn add_unshared(&mut self, system: &mut DeviceSystem, wanted: Wanted, totals: &mut EnergyVirial) -> Result<()> {
        let (background, dipoles) = (self.background / system.cell().volume(), self.dipoles());
        totals.add(MULTIPOLE, background);
        totals.virial[..3].iter_mut().for_each(|part| *part += background);
        if let Some(reciprocal) = self.reciprocal.as_mut().filter(|_| wanted == Wanted::Virial) {
            let of_waves = reciprocal.virial(system, self.real_space.poles, dipoles)?;
            let coulomb = system.registry.values[self.coulomb.0];
            totals.virial.iter_mut().zip(of_waves).for_each(|(sum, part)| *sum += coulomb * part);
        }
        Ok(())
    }

    /// The memory of the meshes on one block.
    pub fn bytes(&self, block: usize) -> usize {
        self.reciprocal.iter().flat_map(|reciprocal| &reciprocal.meshes).map(|ewald| ewald.mesh.bytes(block)).sum()
    }
}
