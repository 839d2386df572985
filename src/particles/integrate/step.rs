//! Takes time steps, by going through their [phases](super::phases).

use super::phases::{AtomPhase, FusedPhases, StepPhase};
use crate::error::Result;
use crate::particles::{AtomRange, Dynamics, PassHandle, Wanted};
use std::mem::{replace, take};

/// Decides at which steps the host waits to learn whether the neighbour lists must be rebuilt.
///
/// A single block need not wait in every step. The host *looks ahead*: it queues steps until the lists are as old as
/// the previous ones became. If an atom moves too far before that, the later kernels do nothing, and are queued again.
#[derive(Default)]
pub struct ListCheck {
    /// Whether a queued step may have asked for new lists since the host last waited.
    is_pending: bool,
    /// The age that the previous lists reached.
    lifetime: u64,
    /// LAMMPS's dangerous builds: those needed at the first step that allowed one, so pairs may have been missed.
    pub dangerous_builds: u64,
}

impl Dynamics {
    /// Takes the steps up to `end`. The devices may still be working on them when it returns.
    pub(super) fn step_to(&mut self, end: u64) -> Result<()> {
        let (phases, mut phases_done_early) = (self.phases.clone(), 0);
        let wanted = if self.integrator.moves_cell { Wanted::Virial } else { Wanted::Forces };
        let (mut was_rebuilt, mut in_flight, mut remaining, mut latest) = (false, None, AtomRange::All, None);
        while self.system.step < end {
            for phase in &phases[take(&mut phases_done_early)..] {
                match phase {
                    StepPhase::InteriorAtoms(_) if in_flight.is_none() => {}
                    StepPhase::InteriorAtoms(kernel) => {
                        self.launch(kernel.at(self.system.step, end), AtomRange::Interior)?;
                        remaining = AtomRange::Boundary;
                    }
                    StepPhase::Atoms(kernel) => {
                        let fused = kernel.at(self.system.step, end);
                        latest = Some((self.launch(fused, replace(&mut remaining, AtomRange::All))?, fused));
                        phases_done_early = usize::from(fused != kernel.phases);
                    }
                    StepPhase::CheckLists => was_rebuilt = self.check_lists(end)?,
                    StepPhase::StartGhosts if take(&mut was_rebuilt) => {}
                    StepPhase::StartGhosts => in_flight = self.neighbors.ghosts.start_update(&mut self.system)?,
                    StepPhase::FinishGhosts => self.neighbors.ghosts.finish_update(&self.system, in_flight.take())?,
                    StepPhase::ForceStages => {
                        self.forces.run_stages(&mut self.system, &mut self.neighbors.ghosts, wanted)?
                    }
                    StepPhase::Reduce => {
                        let (pass, fused) = latest.expect("a kernel has made the sums");
                        let unshared = || self.forces.unshared_virial(self.cell().volume())[..3].iter().sum();
                        self.reduce(pass, fused.contains(&AtomPhase::Forces).then(unshared))?;
                    }
                    StepPhase::FeedbackBeforeStep => {
                        let (step, mut cell) = (self.system.step + 1, *self.cell());
                        self.integrator.feed_back(step, |fix, now, sums| fix.before_step(now, sums, &mut cell));
                        self.system.set_cell(cell);
                    }
                    StepPhase::FeedbackAfterStep => {
                        self.integrator.feed_back(self.system.step, |fix, now, sums| fix.after_step(now, sums));
                    }
                }
            }
        }
        Ok(())
    }

    /// Counts a step, and returns whether it has rebuilt the lists. If an earlier step turns out to need them, the
    /// system goes back to that step.
    fn check_lists(&mut self, end: u64) -> Result<bool> {
        self.system.step += 1;
        let (lists, age, check) = (self.settings.lists, self.age_of_lists(), &mut self.list_check);
        let is_independent = !self.system.exchanges_ghosts() && !self.integrator.feedback.is_needed();
        let looks_ahead = is_independent && self.forces.stages.iter().all(|stage| stage.allows_look_ahead());
        let mut rebuild = lists.may_rebuild(age) && !lists.check;
        check.is_pending |= lists.may_rebuild(age);
        // Once the lists have outlived the previous ones, the host waits in every other step.
        let is_due = age.checked_sub(check.lifetime).is_some_and(|late| late.is_multiple_of(2));
        if check.is_pending && (rebuild || !looks_ahead || is_due || self.system.step == end) {
            check.is_pending = false;
            if let Some(step) = self.system.sync_status(None)?.rebuild_step {
                (self.system.step, rebuild) = (step, true);
                check.lifetime = self.neighbors.age(&self.system);
                let was_unchecked = check.lifetime > 1 && !(1..check.lifetime).any(|age| lists.may_rebuild(age));
                check.dangerous_builds += u64::from(was_unchecked);
            }
        }
        if rebuild {
            self.rebuild_lists()?;
        }
        Ok(rebuild)
    }

    /// Queues the kernel of these `phases` on a `range` of atoms. Unless boundary atoms are still to come, later kernels
    /// see the positions that it writes.
    pub(super) fn launch(&mut self, phases: &[AtomPhase], range: AtomRange) -> Result<PassHandle> {
        let (pass, age) = (self.integrator.kernel(&mut self.system, &self.forces, phases)?, self.age_of_lists());
        let may_rebuild = self.settings.lists.may_rebuild(age + 1);
        let threshold = if may_rebuild { self.neighbors.threshold(&self.system) } else { f64::INFINITY };
        self.integrator.set_parameters(&mut self.system, threshold);
        // The load balancer times the first forces after each list build, which are computed in one launch.
        let is_timed = age == 0 && self.system.exchanges_ghosts() && phases.contains(&AtomPhase::Forces);
        self.neighbors.balancer.is_timed |= is_timed;
        self.system.launch_on_atoms(pass, range, is_timed)?;
        if range != AtomRange::Interior {
            self.system.swap_positions(pass);
        }
        Ok(pass)
    }

    /// Waits for the totals of `pass`, and keeps them for the fixes with feedback. If the pass has summed the virial,
    /// `unshared_virial` is the part of the trace that is not summed per atom.
    pub(super) fn reduce(&mut self, pass: PassHandle, unshared_virial: Option<f64>) -> Result<()> {
        let totals = self.system.sync_status(Some(pass))?.totals;
        self.integrator.feedback.record(&totals, unshared_virial, self.system.cell().volume());
        Ok(())
    }
}

impl FusedPhases {
    /// The phases to run in `step`, if the steps go on up to `end`.
    fn at(&self, step: u64, end: u64) -> &[AtomPhase] {
        self.into_next_step.as_ref().filter(|_| step < end).unwrap_or(&self.phases)
    }
}
