//! What moves atoms: time steps and their fixes, moves of the volume, and the minimiser.

mod feedback;
pub mod fixes;
pub mod integrator;
mod list_check;
pub mod minimize;
pub mod phases;
mod step;
#[cfg(test)]
pub(super) mod tests;
pub mod volume_moves;

use crate::domain::Cell;
use crate::error::{ErrorKind, Result};
use crate::particles::forces::Forces;
use crate::particles::neighbors::Neighbors;
use crate::particles::{AtomRange, DeviceSystem, DynamicsSettings, EnergyVirial, Slot, Table, Wanted};
use fixes::{Fix, Momentum, MomentumRemoval};
use integrator::AtomIntegrator;
use list_check::ListCheck;
use phases::{AtomPhase, FeedbackPhase, ForcePart, StepPhase};
use std::rc::Rc;
use std::time::Duration;
use volume_moves::VolumeMoves;

/// A particle system on its devices, for the length of one run.
/// Every rank calls each method that takes `&mut self`, and gets the same result or error.
pub struct Dynamics {
    pub(super) system: DeviceSystem,
    pub(super) neighbors: Neighbors,
    pub(super) forces: Forces,
    pub(super) settings: DynamicsSettings,
    pub(super) volume_moves: Option<VolumeMoves>,
    pub(super) list_check: ListCheck,
    /// The energies and the virial of the current positions, once they have been computed.
    pub(super) known_energies: Option<EnergyVirial>,
    /// Computed together with those energies, for [`Self::continuous_potential`].
    pub(super) energy_at_cutoffs: f64,
    /// The bins and the first parameter of [`Self::distance_histogram`].
    pub(super) histogram: (Table, Slot),
    pub(super) integrator: AtomIntegrator,
    pub(super) phases: Rc<[StepPhase]>,
    pub(super) removals: Vec<MomentumRemoval>,
}

impl Dynamics {
    /// Computes the first forces, and gets the fixes ready. The neighbour lists must have been built.
    pub(super) fn begin(&mut self) -> Result<()> {
        let (settings, is_resumed) = (self.settings, self.settings.resumed.is_some());
        self.forces.lists_rebuilt(&mut self.system, &self.neighbors.balancer.partition)?;
        self.prepare_forces(false, Wanted::Forces)?;
        if !is_resumed {
            self.launch(ForcePart::Whole, &[AtomPhase::Forces], AtomRange::All)?;
        }
        self.system.sync_status(None)?;
        if self.integrator.feedback.is_needed() {
            let sums = self.integrator.feedback.moves_cell.then(|| self.energy_virial()).transpose()?;
            self.sum_kinetic()?;
            self.system.fetch_status()?;
            self.integrator
                .prepare_feedback(&mut self.system, sums.map_or(0.0, |sums| sums.virial[..3].iter().sum()))?;
        }
        // The kernels of a run with steps are compiled now, so that the timing of its steps does not include that.
        let of_lead = [ForcePart::Early, ForcePart::Late].into_iter().filter(|_| self.has_lead());
        let of_lead =
            Vec::from_iter(of_lead.map(|part| StepPhase::Atoms(part, phases::forces_of(&self.phases).clone())));
        let Self { system, forces, integrator, phases, .. } = self;
        for phase in phases.iter().chain(&of_lead).filter(|_| settings.ramp[1] > settings.step && !settings.minimizing)
        {
            match phase {
                StepPhase::Atoms(part, kernel) => kernel
                    .variants()
                    .try_for_each(|phases| integrator.kernel(system, forces, *part, phases).map(drop))?,
                StepPhase::Feedback(kernel) => kernel
                    .variants()
                    .try_for_each(|phases| integrator.feedback_kernel(system, forces, phases).map(drop))?,
                _ => {}
            }
        }
        Ok(())
    }

    pub fn step(&self) -> u64 {
        self.system.step
    }

    pub fn cell(&self) -> &Cell {
        self.system.cell()
    }

    pub fn fixes(&self) -> &[Box<dyn Fix>] {
        &self.integrator.fixes
    }

    pub fn age_of_lists(&self) -> u64 {
        self.neighbors.age(&self.system)
    }

    /// How long this rank has waited for messages, and for the statuses of the other ranks.
    pub fn waits(&self) -> [Duration; 2] {
        [self.system.message_wait.get(), self.system.status_wait]
    }

    /// The CUDA sources of all kernels built so far.
    #[cfg(test)]
    pub fn kernel_sources(&self) -> Vec<String> {
        use crate::particles::gpu::source::{common_kernels, of_pass, reductions};
        let (layout, passes) = (&self.system.layout, self.system.passes.iter());
        let of_passes = passes.map(|pass| of_pass(layout, pass, 1 + pass.loops.len() % 2));
        let sources =
            common_kernels(layout).into_iter().chain(reductions(layout)).chain(of_passes).map(|source| source.text);
        sources.chain(self.system.other_sources.clone()).collect()
    }

    /// Takes `steps` steps, and returns when the devices have finished them.
    pub fn advance(&mut self, steps: u64) -> Result<()> {
        self.collectively(|dynamics| {
            let end = dynamics.step() + steps;
            // Moves of the volume and removals of momentum come between two steps, which then are not fused.
            while dynamics.step() < end {
                let next_move = dynamics.move_volume()?;
                dynamics.known_energies = None;
                let next_removals = dynamics.removals.iter().map(|removal| removal.next_step(dynamics.step() + 1));
                dynamics.step_to(next_removals.fold(end.min(next_move), u64::min))?;
                dynamics.remove_momenta()?;
            }
            dynamics.system.sync_status(None)?;
            dynamics.integrator.update_fixes(&dynamics.system);
            Ok(())
        })
    }

    /// Compiles a removal of `momentum` that the caller runs between steps, with [`Self::remove_momentum`].
    pub fn momentum_removal(&mut self, momentum: Momentum) -> Result<MomentumRemoval> {
        self.collectively(|dynamics| MomentumRemoval::new(&mut dynamics.system, momentum))
    }

    /// Returns the kinetic energy that the removed motion had. Thermostats learn of the change in the next step.
    pub fn remove_momentum(&mut self, removal: MomentumRemoval) -> Result<f64> {
        self.collectively(|dynamics| Ok(0.5 * dynamics.settings.units.inertia * removal.run(&mut dynamics.system)?))
    }

    /// Runs the fixes that remove momentum at this step, and tells the thermostats what kinetic energy is left.
    fn remove_momenta(&mut self) -> Result<()> {
        let (step, mut has_acted) = (self.step(), false);
        for removal in self.removals.iter().filter(|removal| removal.next_step(step) == step) {
            removal.run(&mut self.system)?;
            has_acted = true;
        }
        if has_acted && self.integrator.feedback.is_needed() {
            self.sum_kinetic()?;
            self.feed_back(&[FeedbackPhase::BetweenSteps])?;
        }
        Ok(())
    }

    /// Sums the current kinetic energies for the fixes with feedback.
    fn sum_kinetic(&mut self) -> Result<()> {
        let pass = self.launch(ForcePart::Whole, &[AtomPhase::KineticSums], AtomRange::All)?;
        self.system.all_reduce(Some(pass))
    }

    /// Runs `work` that all ranks do together. They agree on errors of the input and of the solution as they find them.
    /// A system error, such as a lack of memory, may strike one rank alone, so it aborts the job.
    pub(super) fn collectively<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        match work(self) {
            Err(error) if error.kind() == ErrorKind::System => self.system.machine.comm.or_abort(Err(error)),
            result => result,
        }
    }

    fn rebuild_lists(&mut self) -> Result<()> {
        self.neighbors.rebuild(&mut self.system)?;
        self.forces.lists_rebuilt(&mut self.system, &self.neighbors.balancer.partition)
    }

    /// Gets ready for a force pass, after atoms have been moved by something other than a time step.
    fn prepare_forces(&mut self, rebuild: bool, wanted: Wanted) -> Result<()> {
        if rebuild { self.rebuild_lists() } else { self.neighbors.ghosts.refresh(&mut self.system) }?;
        self.forces.run_stages(&mut self.system, &mut self.neighbors.ghosts, wanted)
    }
}
