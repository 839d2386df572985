//! The forces on atoms. A force field is a list of [`ForceTerm`]s, each of which adds loops to the one *force pass* that
//! sums up an atom's force, and perhaps a [`ForceStage`] that runs before that pass.

pub mod bonded;
mod builder;
pub mod context;
mod energy;
mod ewald;
pub mod mesh;

pub use builder::{ForceBuilder, ForceField, ForceTerm, SpecialBonds, StageSetup, Treatment};
pub use energy::{Category, EnergyTerm, EnergyVirial, PerAtomEnergyVirial, TENSOR};
pub use ewald::{EwaldSum, KspaceMethod, KspaceSettings};

use super::{
    CELL, DeviceSystem, EngineStatistics, GhostAtoms, Input, KernelBuilder, Loop, Pass, Registry, Slot, Target, Value,
};
use crate::domain::{MeshLoad, Partition};
use crate::error::Result;
use crate::math::{Real, Vector};
use context::{FIRST_ENERGY_SUM, FORCE_SUM, SLOW_FORCE_SUM};
use std::any::Any;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Forces,
    /// The forces, and the energies of [`ForceStage::totals`].
    Energy,
    /// The forces, those energies, and the virial.
    Virial,
    /// One component of the per-atom virial, which the loops of [`Category::Kspace`] then sum in place of their energy.
    VirialShare(usize),
}

/// Work between new positions and the force pass, such as EAM's densities, a mesh sum or an iterative solver. It leaves
/// per-atom results for its loops in that pass. Every rank calls the methods that take the system.
pub trait ForceStage: Any {
    /// Adapts to atoms that have migrated, and to cuts that may have moved.
    fn lists_rebuilt(&mut self, _system: &mut DeviceSystem, _partition: &Partition) -> Result<()> {
        Ok(())
    }
    /// Does the work for new positions, which the ghosts already have.
    fn run(&mut self, system: &mut DeviceSystem, ghosts: &mut GhostAtoms, wanted: Wanted) -> Result<()>;
    /// Computes what is `wanted` for the positions of the latest run. It must not change the trajectory.
    fn measure(&mut self, _system: &mut DeviceSystem, _wanted: Wanted) -> Result<()> {
        Ok(())
    }
    /// The energies and the virial that the stage's loops do not sum per atom, from the latest call that wanted them.
    fn totals(&self) -> Option<&EnergyVirial> {
        None
    }
    /// A further virial, which the stage leaves on the devices when it is wanted, so that a barostat there can use it.
    fn resident_virial(&self) -> Option<ResidentVirial> {
        None
    }

    /// Whether the host may queue the stage's work for steps that a list build then cancels.
    fn allows_look_ahead(&self) -> bool {
        false
    }
    /// The device memory that the stage holds on one block, apart from per-atom tables.
    fn bytes(&self, _block: usize) -> usize {
        0
    }
    fn report(&self, _statistics: &mut EngineStatistics) {}

    /// The work of an average step on Ewald meshes.
    fn mesh_loads(&self) -> Vec<MeshLoad> {
        Vec::new()
    }
}

/// The correction for the pairs beyond a cutoff, in a uniform fluid. Both parts are multiplied by the volume.
#[derive(Clone, Copy)]
pub struct TailCorrection {
    pub term: EnergyTerm,
    pub energy: f64,
    /// Each diagonal component of the virial.
    pub virial: f64,
}

/// A stage's virial on the devices.
#[derive(Clone, Copy)]
pub struct ResidentVirial {
    /// The first of its six components.
    pub components: Slot,
    /// What each diagonal component lacks, times the volume.
    pub per_volume: f64,
}

/// A force field as it runs on the devices. Every rank calls the methods that take the system.
#[derive(Default)]
pub struct Forces {
    /// The constructors of the stages, until [`Self::make_stages`] runs them.
    pub(super) factories: Vec<builder::StageFactory>,
    /// Whether any stage reads the ghosts, or comes before any loop but its own.
    pub(super) has_stage_before_forces: bool,
    pub(super) stages: Vec<Box<dyn ForceStage>>,
    /// The loops of the terms, and from `first_stage_loop` on those that the stages have added.
    pub(super) loops: Vec<(Category, Loop)>,
    first_stage_loop: usize,
    /// The energies that the loops sum, in the order of their accumulators.
    pub(super) energies: Vec<EnergyTerm>,
    pub(super) tails: Vec<TailCorrection>,
}

/// The `N` accumulators from `first` on, as the loops of a pass have left them.
pub fn gathered<const N: usize>(kernel: &KernelBuilder, first: usize) -> [Value; N] {
    std::array::from_fn(|n| kernel.get(Input::Gathered(first + n)))
}

impl Forces {
    /// Makes the stages, once the atoms are on the devices.
    pub fn make_stages(&mut self, system: &mut DeviceSystem, ghosts: &mut GhostAtoms) -> Result<()> {
        let count = self.factories.len();
        self.first_stage_loop = self.loops.len();
        for (number, make) in (1..).zip(self.factories.drain(..)) {
            self.stages.push(make(StageSetup { system, ghosts, loops: &mut self.loops, is_last: number == count })?);
        }
        Ok(())
    }

    /// A force pass: the loops of all terms, and then `finish`. It may be launched on any range of atoms.
    pub fn pass(&self, finish: impl FnOnce(&KernelBuilder)) -> Pass {
        Pass::new(self.loops.iter().map(|(_, force_loop)| force_loop), finish)
    }

    /// Whether there are stages, and all may run beside the loops of the other terms.
    pub fn runs_beside(&self) -> bool {
        !self.stages.is_empty() && !self.has_stage_before_forces
    }

    /// A force pass as [two](Pass::in_two), of which the first needs no stage.
    pub fn pass_in_two(&self, finish: &dyn Fn(&KernelBuilder)) -> [Pass; 2] {
        let loops = Vec::from_iter(self.loops.iter().map(|(_, force_loop)| force_loop));
        Pass::in_two(&loops[..self.first_stage_loop], &loops[self.first_stage_loop..], finish)
    }

    /// The force on the atom in a force pass, with the slow forces of r-RESPA counted `slow_weight` times.
    pub fn gathered(&self, kernel: &KernelBuilder, slow_weight: u64) -> Vector<Value> {
        let [fast, slow] = [FORCE_SUM, SLOW_FORCE_SUM].map(|first| Vector(gathered(kernel, first)));
        let mut targets = self.loops.iter().flat_map(|(_, force_loop)| force_loop.program.targets());
        let has_slow = slow_weight > 0 && targets.any(|target| target == Target::Running(SLOW_FORCE_SUM));
        if has_slow { fast.plus(slow, Value::of(slow_weight as f64)) } else { fast }
    }

    /// The atom's share of each of the `energies` in a force pass.
    pub(super) fn gathered_energies(&self, kernel: &KernelBuilder) -> impl Iterator<Item = Value> {
        (FIRST_ENERGY_SUM..self.first_free_sum()).map(move |number| kernel.get(Input::Gathered(number)))
    }

    pub fn gathered_energy(&self, kernel: &KernelBuilder) -> Value {
        self.gathered_energies(kernel).reduce(|sum, energy| sum + energy).unwrap_or(Value::of(0.0))
    }

    /// The first accumulator that the force field leaves unused. At least three are left.
    pub fn first_free_sum(&self) -> usize {
        FIRST_ENERGY_SUM + self.energies.len()
    }

    pub fn lists_rebuilt(&mut self, system: &mut DeviceSystem, partition: &Partition) -> Result<()> {
        self.stages.iter_mut().try_for_each(|stage| stage.lists_rebuilt(system, partition))
    }

    /// Runs the stages in order. The ghosts must have their new positions.
    pub fn run_stages(&mut self, system: &mut DeviceSystem, ghosts: &mut GhostAtoms, wanted: Wanted) -> Result<()> {
        self.stages.iter_mut().try_for_each(|stage| stage.run(system, ghosts, wanted))
    }

    pub(super) fn measure_stages(&mut self, system: &mut DeviceSystem, wanted: Wanted) -> Result<()> {
        self.stages.iter_mut().try_for_each(|stage| stage.measure(system, wanted))
    }

    fn resident_virials(&self) -> impl Iterator<Item = ResidentVirial> {
        self.stages.iter().filter_map(|stage| stage.resident_virial())
    }

    /// The part of each diagonal component of the virial that goes as 1 / V, times V.
    fn virial_per_volume(&self) -> f64 {
        self.tails.iter().map(|tail| tail.virial).chain(self.resident_virials().map(|virial| virial.per_volume)).sum()
    }

    /// Traces the trace of the virial that is not summed per atom, apart from [`Self::virial_on_host`].
    pub fn resident_virial(&self, kernel: &KernelBuilder, registry: &mut Registry) -> Value {
        let of_volume = kernel.parameter(registry.allot(&[3.0 * self.virial_per_volume()])) / CELL.volume(kernel);
        let diagonals = self.resident_virials().flat_map(|virial| kernel.parameters::<3>(virial.components));
        diagonals.fold(of_volume, |sum, part| sum + part)
    }

    /// The trace of the virial of the stages that give it to the host.
    pub fn virial_on_host(&self) -> f64 {
        self.stages.iter().filter_map(|stage| stage.totals()).flat_map(|totals| &totals.virial[..3]).sum()
    }

    /// The energies and the virial that are not summed per atom, once the host has fetched the status.
    pub fn unshared(&self, system: &DeviceSystem) -> EnergyVirial {
        let (volume, mut all) = (system.cell().volume(), EnergyVirial::default());
        all.virial[..3].fill(self.virial_per_volume() / volume);
        let on_host = self.stages.iter().filter_map(|stage| stage.totals()).map(|totals| &totals.virial[..]);
        let resident = self.resident_virials().map(|virial| &system.registry.values[virial.components.0..]);
        on_host.chain(resident).for_each(|more| all.virial.iter_mut().zip(more).for_each(|(sum, part)| *sum += part));
        let of_stages = self.stages.iter().filter_map(|stage| stage.totals()).flat_map(|totals| &totals.energies);
        of_stages.for_each(|&(term, energy)| all.add(term, energy));
        for tail in &self.tails {
            all.add(tail.term, tail.energy / volume);
            all.tail += tail.energy / volume;
        }
        all
    }
}
