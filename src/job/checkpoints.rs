//! When a job writes a checkpoint: on the schedule of `output.checkpoints`, by the wall clock, at a stop and at the end.

use super::interface::FinalCheckpoint;
use super::schedule::Trigger;
use super::{DueAt, Occasion, Segment};
use crate::case::{Checkpoints, Schedule};
use crate::domain::Clock;
use std::time::Instant;

pub struct CheckpointPolicy {
    /// With `output.checkpoints = false` this is `None`, and only a stop leaves a checkpoint.
    settings: Option<Checkpoints>,
    /// When the latest checkpoint was made, or else when the job's steps began.
    saved_at: Instant,
    /// The schedule within the present segment, to which the members below belong too.
    triggers: Vec<Trigger>,
    first_step: u64,
    is_resumed: bool,
    at_end: FinalCheckpoint,
}

impl CheckpointPolicy {
    pub fn new(settings: Option<Checkpoints>) -> Self {
        let (saved_at, at_end) = (Instant::now(), FinalCheckpoint::Never);
        Self { settings, saved_at, triggers: Vec::new(), first_step: 0, is_resumed: false, at_end }
    }

    pub fn begin_segment(&mut self, segment: &Segment, clock: Clock) {
        let schedules = match self.settings.map(|settings| settings.schedule) {
            Some(schedule) if segment.has_fixed_dt => {
                schedule.in_steps(clock.dt).into_iter().map(Schedule::every).collect()
            }
            schedule => Vec::from_iter(schedule),
        };
        self.triggers = schedules.into_iter().map(|schedule| Trigger::new(Some(schedule), Some(clock))).collect();
        (self.first_step, self.is_resumed, self.at_end) = (clock.step, segment.is_resumed, segment.final_checkpoint);
    }

    /// When the schedule next calls for a checkpoint.
    pub fn next(&self) -> DueAt {
        DueAt::soonest(self.triggers.iter())
    }

    pub fn next_by_wall_clock(&self) -> Option<Instant> {
        Some(self.saved_at + self.settings?.wall?)
    }

    pub fn restart_wall_clock(&mut self) {
        self.saved_at = Instant::now();
    }

    /// Whether the pause at `clock` gets a checkpoint. The ranks have agreed on whether one is due `by_wall_clock`.
    pub fn is_due(&mut self, clock: Clock, occasion: Occasion, by_wall_clock: bool) -> bool {
        let is_scheduled = self.triggers.iter_mut().fold(false, |any, trigger| trigger.fires(clock, false) || any);
        let (are_on, has_stepped) = (self.settings.is_some(), clock.step > self.first_step);
        match (occasion, self.at_end) {
            // A resumed segment that has taken no step still has the checkpoint that it started from.
            (Occasion::Stop, _) => has_stepped || !self.is_resumed,
            (Occasion::End, FinalCheckpoint::Always) => are_on,
            (Occasion::End, FinalCheckpoint::AfterSteps) => are_on && has_stepped,
            _ => is_scheduled || (are_on && by_wall_clock && has_stepped),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use FinalCheckpoint::{AfterSteps, Always, Never};

    /// The steps that get checkpoints, in a segment of steps of 0.1 that starts at step 2 and ends on this `occasion`.
    fn saved(settings: Option<Checkpoints>, segment: &Segment, occasion: Occasion) -> Vec<u64> {
        let (mut policy, clock) =
            (CheckpointPolicy::new(settings), |step| Clock { step, time: step as f64 * 0.1, dt: 0.1 });
        policy.begin_segment(segment, clock(2));
        let occasion = |step| if step == segment.end.step { occasion } else { Occasion::Passing };
        (2..=segment.end.step).filter(|&step| policy.is_due(clock(step), occasion(step), false)).collect()
    }

    fn segment(last: u64, final_checkpoint: FinalCheckpoint) -> Segment {
        let (size, is_resumed, has_fixed_dt, shows_bar, resets_timers) = Default::default();
        Segment { end: DueAt::step(last), size, is_resumed, has_fixed_dt, final_checkpoint, shows_bar, resets_timers }
    }

    #[test]
    fn a_fixed_step_rounds_an_interval_of_time_to_whole_steps() {
        let on = Some(Checkpoints { schedule: Schedule { steps: Some(7), time: Some(0.42) }, ..Checkpoints::DEFAULT });
        assert_eq!(saved(on, &segment(14, Never), Occasion::End), [5, 7, 9, 13, 14]);
        assert_eq!(saved(on, &Segment { has_fixed_dt: true, ..segment(13, Never) }, Occasion::End), [4, 7, 8, 12]);
    }

    #[test]
    fn a_stop_always_leaves_a_checkpoint_and_an_end_only_if_asked() {
        let (on, is_saved) = (Some(Checkpoints::DEFAULT), |steps: Vec<u64>| !steps.is_empty());
        let ends = [(5, Never), (5, AfterSteps), (2, AfterSteps), (2, Always)].map(|(last, rule)| segment(last, rule));
        assert_eq!(ends.each_ref().map(|end| is_saved(saved(on, end, Occasion::End))), [false, true, false, true]);
        assert!(ends.iter().all(|end| !is_saved(saved(None, end, Occasion::End))));
        assert!(ends.iter().all(|end| is_saved(saved(None, end, Occasion::Stop))));
        assert!(!is_saved(saved(on, &Segment { is_resumed: true, ..segment(2, Always) }, Occasion::Stop)));
    }
}
