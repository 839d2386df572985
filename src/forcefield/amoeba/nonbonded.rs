//! AMOEBA's van der Waals and electrostatic forces, as one stage, since both act on an atom's bonded neighbours too.

use super::thole::Thole;
use super::van_der_waals::VdwPairs;
use super::{AmoebaModel, NO_CUTOFF, scaling};
use crate::codegen::gradient::gradient;
use crate::domain::{MeshLoad, Partition};
use crate::error::Result;
use crate::forcefield::multipole::frames::{
    FRAME_FORCES, FRAME_STATE, FramedAtom, LocalFrame, LocalFrames, MODEL_CONSTANTS,
};
use crate::forcefield::multipole::real_space::ENERGY_SUM;
use crate::forcefield::multipole::{DipoleHistory, MULTIPOLE, MultipoleSetup, MultipoleSolver, POLARIZATION, products};
use crate::forcefield::pair::VAN_DER_WAALS;
use crate::math::{Real, Vector};
use crate::particles::{
    Category, DeviceSystem, EnergyVirial, EngineStatistics, EntryType, FORCE_SUM, ForceBuilder, ForceStage, ForceTerm,
    GhostAtoms, Input, KernelBuilder, Loop, Over, Pass, PassHandle, StageSetup, TENSOR, Table, TracedVector,
    VIRIAL_SUM, Value, Wanted, gathered,
};

/// Indices of an atom's constants: the fraction of the bond by which its van der Waals site is shifted to its parent,
/// that site's class, its polarizability, and its two damping parameters.
const SHIFT: usize = MODEL_CONSTANTS;
const VDW_CLASS: usize = SHIFT + 1;
const POLARIZABILITY: usize = SHIFT + 2;
const DAMPING: usize = SHIFT + 3;

pub struct NonbondedTerm<'a> {
    pub model: &'a AmoebaModel,
    /// The steps that the predictor of the dipoles has seen before this run.
    pub predicted: u64,
}

impl ForceTerm for NonbondedTerm<'_> {
    fn build(&self, builder: &mut ForceBuilder) -> Result<()> {
        let (model, sites) = (self.model, &self.model.sites);
        let Some(cutoff) = super::cutoff(model) else { return Ok(()) };
        builder.list_pairs(&|_, _| cutoff);
        let atoms = sites.iter().map(|site| {
            let ([z, x, y], (parent, factor)) = (site.axes, site.reduction.unzip());
            let constants = [1.0 - factor.unwrap_or(1.0), site.vdw_class.into(), site.polarizability];
            let model_constants = [&constants[..], &Thole::parameters(site)].concat();
            FramedAtom { multipole: site.multipole, frame: site.frame, partners: [z, x, y, parent], model_constants }
        });
        let (frames, scales) =
            (LocalFrames::add(builder, model.share.atoms().zip(atoms)), scaling::add(builder, model)?);
        let van_der_waals = model.van_der_waals.as_ref().map(|term| VdwPairs::add(builder, model, term, scales));
        let multipoles = model.electrostatics.as_ref().map(|term| MultipoleSetup {
            parameters: term.clone(),
            cutoff: term.cutoff.unwrap_or(NO_CUTOFF),
            skin: builder.settings.lists.skin,
            damping: Box::new(Thole::new(builder, term.polarization.as_ref())),
            scales,
            net_charge: builder.comm.sum_in_order(sites.iter().map(|site| [site.multipole.charge]))[0],
            polarizable_atoms: model.share.summed([sites.iter().filter(|site| site.polarizability > 0.0).count()])[0],
            history: DipoleHistory::add(builder, term.polarization.as_ref(), self.predicted),
        });
        // The tables and pruned lists of the stage about double the memory.
        builder.memory_factor += 1.0;
        builder.add_stage(move |setup| Ok(Box::new(NonbondedStage::new(setup, frames, van_der_waals, multipoles)?)));
        Ok(())
    }
}

/// The passes of a step, in their order. The induced dipoles are solved for before the `pairs`.
#[derive(Clone, Copy)]
struct Passes {
    orient: PassHandle,
    /// Sums the van der Waals pairs, and prunes the lists for the multipoles.
    prune: PassHandle,
    pairs: Option<PassHandle>,
    finish: PassHandle,
}

pub struct NonbondedStage {
    frames: LocalFrames,
    /// The van der Waals pairs, and the table of each atom's and ghost's site: its shift and its class.
    van_der_waals: Option<(VdwPairs, Table)>,
    pub multipoles: Option<MultipoleSolver>,
    /// Per-atom columns for the [`FRAME_STATE`], and for the accumulators of the van der Waals pairs.
    frame_states: Table,
    vdw_sums: Table,
    /// The table that [`LocalFrames::fetch`] reads.
    frame_forces: Table,
    /// The passes without and with the energies and the virial, once they are compiled.
    passes: [Option<Passes>; 2],
    totals: EnergyVirial,
}

/// The vector from an atom to its van der Waals site.
fn shift(frame: &LocalFrame) -> TracedVector {
    frame.arms[3] * frame.constants.get(SHIFT)
}

impl NonbondedStage {
    fn new(
        setup: StageSetup,
        frames: LocalFrames,
        vdw: Option<VdwPairs>,
        poles: Option<MultipoleSetup>,
    ) -> Result<Self> {
        let StageSetup { system, ghosts, loops, .. } = setup;
        let element = EntryType::of(system.layout.precision());
        let stage = Self {
            frames,
            van_der_waals: vdw.zip(vdw.map(|_| ghosts.table(system, element, 4)).transpose()?),
            multipoles: poles.map(|setup| MultipoleSolver::new(system, ghosts, setup)).transpose()?,
            frame_states: system.atom_columns(FRAME_STATE)?,
            vdw_sums: system.atom_columns(ENERGY_SUM + 1)?,
            frame_forces: ghosts.table(system, element, FRAME_FORCES)?,
            passes: [None; 2],
            totals: EnergyVirial::default(),
        };
        loops.push((Category::Pair, frames.fetch(stage.frame_forces)));
        Ok(stage)
    }

    fn passes(&mut self, system: &mut DeviceSystem, wanted: Wanted) -> Result<Passes> {
        let with_totals = wanted != Wanted::Forces;
        if let Some(known) = self.passes[usize::from(with_totals)] {
            return Ok(known);
        }
        let over_neighbors = Loop::in_precision(Over::Neighbors, system.layout.precision(), &|kernel| {
            self.van_der_waals.inspect(|(pairs, sites)| pairs.accumulate(kernel, *sites));
            self.multipoles.iter().for_each(|solver| solver.real_space.prune(kernel));
        });
        let prune = Pass::new([&over_neighbors], |kernel| {
            let stored = if with_totals { ENERGY_SUM + 1 } else { VIRIAL_SUM };
            kernel.own_row(self.vdw_sums).store_all(0, (0..stored).map(|sum| kernel.get(Input::Gathered(sum))));
        });
        let passes = Passes {
            orient: system.compile(Pass::new([&self.frames.find_state()], |kernel| self.orient(kernel)))?,
            prune: system.compile(prune)?,
            pairs: self.multipoles.as_ref().map(|solver| system.compile(solver.pair_pass(with_totals))).transpose()?,
            finish: system.compile(Pass::plain(|kernel| self.finish(kernel, with_totals)))?,
        };
        Ok(*self.passes[usize::from(with_totals)].insert(passes))
    }

    /// Stores the atom's frame, its van der Waals site, and its multipole in the laboratory frame.
    fn orient(&self, kernel: &KernelBuilder) {
        let state = gathered(kernel, 0);
        kernel.own_row(self.frame_states).store_all(0, state);
        let frame = self.frames.of_state(kernel, state);
        let constant = |entry| frame.constants.get(entry);
        if let Some((_, sites)) = self.van_der_waals {
            kernel.own_row(sites).store_all(0, shift(&frame).0.into_iter().chain([constant(VDW_CLASS)]));
        }
        if let Some(solver) = &self.multipoles {
            solver.place(kernel, &frame.poles(), [DAMPING, DAMPING + 1].map(constant), constant(POLARIZABILITY));
        }
    }

    /// Turns the force on the van der Waals site and the torque on the multipole into forces on the atoms of the frame.
    /// The totals of this pass are the virial, and then the van der Waals, permanent and polarization energies.
    fn finish(&self, kernel: &KernelBuilder, with_totals: bool) {
        let sums = kernel.own_row(self.vdw_sums);
        let frame = self.frames.of_state(kernel, kernel.own_row(self.frame_states).first());
        let on_site = sums.vector(FORCE_SUM);
        // `energy` is the energy to first order in the arms, with the atom itself held in place.
        let (mut whole, mut energy) = (on_site, -on_site.dot(shift(&frame)));
        let mut totals = Vec::from_iter((VIRIAL_SUM..=ENERGY_SUM).map(|sum| sums.get(sum)).chain([Value::of(0.0); 2]));
        if let Some(solver) = &self.multipoles {
            let (atom, coulomb) = (solver.of_atom(kernel), kernel.parameter(solver.coulomb));
            whole = whole.plus(atom.force, coulomb);
            let poles = frame.poles().parts();
            energy = coulomb.mul_add(products(atom.by_multipole.into_iter().zip(poles.into_iter().skip(1))), energy);
            let parts = (0..6).chain(7..9).zip(atom.virial.into_iter().chain(atom.energies));
            parts.for_each(|(n, part)| totals[n] = coulomb.mul_add(part, totals[n]));
        }
        let slopes = gradient(energy, frame.arms.map(|arm| arm.0).as_flattened());
        let on_arms = Vec::from_iter(slopes.as_chunks().0.iter().map(|&slope| -Vector(slope)));
        let on_atom = on_arms.iter().fold(whole, |rest, &force| rest - force);
        kernel.own_row(self.frame_forces).store_all(0, on_arms.iter().chain([&on_atom]).flat_map(|force| force.0));
        // The virial of the van der Waals pairs is that of the sites, so it has the shift's part already.
        for (n, [a, b]) in TENSOR.into_iter().enumerate() {
            let of_arms = products(frame.arms.iter().zip(&on_arms).map(|(arm, force)| (arm[a], force[b])));
            totals[n] = totals[n] + of_arms - shift(&frame)[a] * on_site[b];
        }
        kernel.put_sums(totals.into_iter().filter(|_| with_totals));
    }

    /// Runs the last pass, and fetches the totals that are `wanted`.
    fn run_last_pass(&mut self, system: &mut DeviceSystem, passes: Passes, wanted: Wanted) -> Result<()> {
        system.run(passes.finish)?;
        if wanted == Wanted::Forces {
            return Ok(());
        }
        let sums = system.sync_status(Some(passes.finish))?.totals;
        self.totals.virial.copy_from_slice(&sums[..6]);
        self.totals.energies.clear();
        self.totals.energies.extend([(VAN_DER_WAALS, sums[6]), (MULTIPOLE, sums[7]), (POLARIZATION, sums[8])]);
        self.multipoles.iter_mut().try_for_each(|solver| solver.add_unshared(system, wanted, &mut self.totals))
    }
}

impl ForceStage for NonbondedStage {
    fn lists_rebuilt(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        self.multipoles.iter_mut().try_for_each(|solver| solver.lists_rebuilt(system, partition))
    }

    fn run(&mut self, system: &mut DeviceSystem, ghosts: &mut GhostAtoms, wanted: Wanted) -> Result<()> {
        let passes = self.passes(system, wanted)?;
        // If a pruned list overflows, it gets more room and the work is repeated.
        loop {
            self.multipoles.iter().for_each(|solver| solver.before_placing(system));
            system.run(passes.orient)?;
            system.fork()?;
            self.van_der_waals.iter().try_for_each(|&(_, sites)| ghosts.share(system, sites))?;
            self.multipoles.iter().try_for_each(|solver| ghosts.share(system, solver.real_space.poles))?;
            system.run(passes.prune)?;
            if self.multipoles.as_mut().map_or(Ok(true), |solver| solver.solve(system, ghosts))? {
                break;
            }
            system.grow_pruned_lists()?;
        }
        let mut with_pairs = self.multipoles.iter_mut().zip(passes.pairs);
        with_pairs.try_for_each(|(solver, pairs)| solver.sum_forces(system, ghosts, pairs))?;
        self.run_last_pass(system, passes, wanted)?;
        ghosts.share(system, self.frame_forces)
    }

    fn measure(&mut self, system: &mut DeviceSystem, wanted: Wanted) -> Result<()> {
        let passes = self.passes(system, wanted)?;
        [passes.prune].into_iter().chain(passes.pairs).try_for_each(|pass| system.run(pass))?;
        self.run_last_pass(system, passes, wanted)
    }

    fn totals(&self) -> Option<&EnergyVirial> {
        Some(&self.totals)
    }

    fn bytes(&self, block: usize) -> usize {
        self.multipoles.as_ref().map_or(0, |solver| solver.bytes(block))
    }

    fn mesh_loads(&self) -> Vec<MeshLoad> {
        self.multipoles.as_ref().map_or_else(Vec::new, |solver| solver.mesh_loads())
    }

    fn report(&self, statistics: &mut EngineStatistics) {
        let placement = self.multipoles.as_ref().and_then(|solver| solver.mesh_placement());
        statistics.long_range = placement.map(|placement| format!("a mesh that is transformed {placement}"));
        if let Some(induction) = self.multipoles.as_ref().and_then(|solver| solver.induction.as_ref()) {
            (statistics.solutions, statistics.iterations) = (induction.solutions, induction.iterations);
        }
    }
}
