//! How the hosts and the blocks learn that a step needs new neighbour lists.

use super::phases::{AtomPhase, ForcePart};
use crate::comm::InFlight;
use crate::error::Result;
use crate::particles::{AtomRange, Dynamics};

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
    /// Counts a step, and returns whether it has rebuilt the lists. The host waits here only if that is likely.
    pub(super) fn check_lists(&mut self, end: u64) -> Result<bool> {
        self.system.step += 1;
        let (lists, age, check) = (self.settings.lists, self.age_of_lists(), &mut self.list_check);
        let is_forced = lists.may_rebuild(age) && !lists.check;
        check.is_pending |= lists.may_rebuild(age);
        // Once the lists have outlived the previous ones, the host waits at intervals of about a quarter of the steps
        // by which they have, from 2 to 64.
        let interval = |late: u64| (late / 4).next_power_of_two().clamp(2, 64);
        let is_due = age.checked_sub(check.lifetime).is_some_and(|late| late.is_multiple_of(interval(late)));
        let waits = check.is_pending && (is_forced || is_due || self.system.step == end);
        check.is_unshared = !waits && lists.may_rebuild(age);
        if waits {
            self.system.request_status()?;
        }
        let rebuild = (waits && self.receive_trigger()?) || is_forced;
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

    pub(super) fn looks_ahead(&self) -> bool {
        self.system.reduces_on_devices() && self.forces.stages.iter().all(|stage| stage.allows_look_ahead())
    }

    /// Whether GPUs sum the forces on some leading atoms while their hosts agree on the list trigger.
    pub(super) fn has_lead(&self) -> bool {
        let Self { system, forces, settings, .. } = self;
        settings.lists.check && !self.looks_ahead() && system.has_side_streams() && !forces.has_stage_before_forces
    }

    /// Tells all blocks whether any needs new lists for this step, and returns whether there is a lead. That is the
    /// early part of the force `kernel`, which changes no atom and so can run before the answer is known.
    pub(super) fn share_trigger(&mut self, kernel: &[AtomPhase], in_flight: &mut Option<InFlight>) -> Result<bool> {
        if !std::mem::take(&mut self.list_check.is_unshared) {
            return Ok(false);
        }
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
}
