//! Takes time steps, by going through their [phases](super::phases).

use super::phases::{self, AtomPhase, FeedbackPhase, ForcePart, StepPhase};
use crate::comm::InFlight;
use crate::error::Result;
use crate::particles::{AtomRange, Dynamics, PassHandle, Wanted};
use std::mem::{replace, take};

/// Decides at which steps the host waits to learn whether the neighbour lists must be rebuilt.
///
/// Where the blocks tell each other on their devices, the host *looks ahead*: it queues steps until the lists are as
/// old as the previous ones became. If an atom moves too far before that, the later kernels of all blocks do nothing,
/// and are queued again.
#[derive(Default)]
pub struct ListCheck {
    /// Whether a queued step may have asked for new lists since the host last waited.
    is_pending: bool,
    /// Whether the current step may have, and the blocks have yet to tell each other.
    is_unshared: bool,
    /// The age that the previous lists reached.
    lifetime: u64,
    /// LAMMPS's dangerous builds: those needed at the first step that allowed one, so pairs may have been missed.
    pub dangerous_builds: u64,
}

impl Dynamics {
    /// Takes the steps up to `end`. The devices may still be working on them when it returns.
    pub(super) fn step_to(&mut self, end: u64) -> Result<()> {
        let (phases, mut phases_done_early) = (self.phases.clone(), 0);
        let wanted = if self.integrator.feedback.moves_cell { Wanted::Virial } else { Wanted::Forces };
        let (mut was_rebuilt, mut in_flight, mut remaining, mut latest) = (false, None, AtomRange::All, None);
        let (mut has_lead, mut is_forked) = (false, false);
        while self.system.step < end {
            for phase in &phases[take(&mut phases_done_early)..] {
                let go_on = self.system.step < end;
                match phase {
                    StepPhase::InteriorAtoms(..) if in_flight.is_none() => {}
                    StepPhase::InteriorAtoms(part, kernel) => {
                        // The boundary fills the gaps that the interior leaves on a GPU, unless they would share totals.
                        is_forked =
                            self.has_interior() && !self.integrator.feedback.is_needed() && !self.forces.runs_beside();
                        is_forked.then(|| self.system.fork()).transpose()?;
                        if has_lead && *part == ForcePart::Whole {
                            self.launch(ForcePart::Late, kernel.at(go_on), AtomRange::Lead)?;
                        }
                        let range = if take(&mut has_lead) { AtomRange::AfterLead } else { AtomRange::Interior };
                        self.launch(*part, kernel.at(go_on), range)?;
                        remaining = AtomRange::Boundary;
                        is_forked.then(|| self.system.enter_side_streams());
                    }
                    StepPhase::Atoms(part, kernel) => {
                        latest = Some(self.launch(*part, kernel.at(go_on), replace(&mut remaining, AtomRange::All))?);
                        take(&mut is_forked).then(|| self.system.join()).transpose()?;
                        phases_done_early +=
                            usize::from(*part != ForcePart::Early && kernel.at(go_on) != kernel.phases);
                    }
                    StepPhase::CheckLists => was_rebuilt = self.check_lists(end)?,
                    StepPhase::StartGhosts if take(&mut was_rebuilt) => {}
                    StepPhase::StartGhosts if self.has_nothing_to_overlap() => {
                        self.neighbors.ghosts.refresh(&mut self.system)?
                    }
                    StepPhase::StartGhosts => in_flight = self.neighbors.ghosts.start_update(&mut self.system)?,
                    StepPhase::ShareListTrigger if take(&mut self.list_check.is_unshared) => {
                        has_lead = self.share_trigger(phases::forces_of(&phases).at(go_on), &mut in_flight)?
                    }
                    StepPhase::ShareListTrigger => {}
                    StepPhase::FinishGhosts => self.neighbors.ghosts.finish_update(&self.system, in_flight.take())?,
                    StepPhase::ForceStages => {
                        self.forces.run_stages(&mut self.system, &mut self.neighbors.ghosts, wanted)?
                    }
                    StepPhase::Fork => self.system.fork()?,
                    StepPhase::SideStages => {
                        let Self { system, forces, neighbors, .. } = self;
                        system.on_side_streams(|system| forces.run_stages(system, &mut neighbors.ghosts, wanted))?
                    }
                    StepPhase::Reduce => self.system.all_reduce(latest)?,
                    StepPhase::Feedback(kernel) => {
                        self.feed_back(kernel.at(go_on))?;
                        phases_done_early += usize::from(kernel.at(go_on) != kernel.phases);
                    }
                }
            }
        }
        Ok(())
    }

    /// Counts a step, and returns whether it has rebuilt the lists. The host waits here only if that is likely.
    fn check_lists(&mut self, end: u64) -> Result<bool> {
        self.system.step += 1;
        let (lists, age, check) = (self.settings.lists, self.age_of_lists(), &mut self.list_check);
        let is_forced = lists.may_rebuild(age) && !lists.check;
        check.is_pending |= lists.may_rebuild(age);
        // Once the lists have outlived the previous ones, the host waits in every other step, and then ever more rarely.
        let interval = |late: u64| (late / 4).next_power_of_two().clamp(2, 64);
        let is_due = age.checked_sub(check.lifetime).is_some_and(|late| late.is_multiple_of(interval(late)));
        let waits = check.is_pending && (is_forced || is_due || self.system.step == end);
        check.is_unshared = !waits && lists.may_rebuild(age);
        if waits {
            self.system.request_status()?;
        }
        let rebuild = waits && self.receive_trigger()? || is_forced;
        if rebuild {
            self.rebuild_lists()?;
        }
        Ok(rebuild)
    }

    /// Waits for the requested statuses, and returns whether an atom has asked for new lists. If that was for an earlier
    /// step, the system goes back to it.
    fn receive_trigger(&mut self) -> Result<bool> {
        let (lists, check) = (self.settings.lists, &mut self.list_check);
        check.is_pending = false;
        self.system.receive_status()?;
        let Some(step) = self.system.reduce_status(None)?.rebuild_step else { return Ok(false) };
        self.system.step = step;
        check.lifetime = self.neighbors.age(&self.system);
        let was_unchecked = check.lifetime > 1 && !(1..check.lifetime).any(|age| lists.may_rebuild(age));
        check.dangerous_builds += u64::from(was_unchecked);
        Ok(true)
    }

    fn looks_ahead(&self) -> bool {
        self.system.reduces_on_devices() && self.forces.stages.iter().all(|stage| stage.allows_look_ahead())
    }

    fn has_interior(&self) -> bool {
        self.system.blocks.iter().any(|block| block.store.interior > 0)
    }

    /// Whether the blocks could compute nothing while their ghosts travel.
    fn has_nothing_to_overlap(&self) -> bool {
        self.system.reduces_on_devices() && !self.forces.runs_beside() && !self.has_interior()
    }

    /// Whether GPUs sum the forces on some leading atoms while their hosts agree on the list trigger.
    pub(super) fn has_lead(&self) -> bool {
        let Self { system, forces, settings, .. } = self;
        settings.lists.check && !self.looks_ahead() && system.has_side_streams() && !forces.has_stage_before_forces
    }

    /// Tells all blocks whether any needs new lists for this step, and returns whether there is a lead. That is the
    /// early part of the force `kernel`, which changes no atom and so can run before the answer is known.
    fn share_trigger(&mut self, kernel: &[AtomPhase], in_flight: &mut Option<InFlight>) -> Result<bool> {
        if self.looks_ahead() {
            return self.system.all_reduce(None).map(|()| false);
        }
        self.system.request_status()?;
        let has_lead = self.has_lead() && in_flight.is_some();
        if has_lead {
            self.launch(ForcePart::Early, kernel, AtomRange::Lead)?;
        }
        if !self.receive_trigger()? {
            return Ok(has_lead);
        }
        self.neighbors.ghosts.finish_update(&self.system, in_flight.take())?;
        self.rebuild_lists().map(|()| false)
    }

    /// Queues a `part` of the kernel of these `phases` on a `range` of atoms. Unless boundary atoms are still to come,
    /// later kernels see the positions that it writes.
    pub(super) fn launch(&mut self, part: ForcePart, phases: &[AtomPhase], range: AtomRange) -> Result<PassHandle> {
        let (pass, age) = (self.integrator.kernel(&mut self.system, &self.forces, part, phases)?, self.age_of_lists());
        self.integrator.set_parameters(&mut self.system, &self.neighbors, &self.forces);
        // The load balancer times the first forces after each list build, which are computed in one launch.
        let is_timed = age == 0
            && self.system.exchanges_ghosts()
            && phases.contains(&AtomPhase::Forces)
            && part != ForcePart::Late;
        self.neighbors.balancer.is_timed |= is_timed;
        self.system.launch_on_atoms(pass, range, is_timed)?;
        if matches!(range, AtomRange::All | AtomRange::Boundary) {
            self.system.swap_positions(pass);
        }
        Ok(pass)
    }

    /// Queues these `phases` of the thermostats and barostats on every block.
    pub(super) fn feed_back(&mut self, phases: &[FeedbackPhase]) -> Result<()> {
        let pass = self.integrator.feedback_kernel(&mut self.system, &self.forces, phases)?;
        self.integrator.set_parameters(&mut self.system, &self.neighbors, &self.forces);
        self.system.gpus_first().try_for_each(|block| self.system.launch(block, pass, 0..1))
    }
}
