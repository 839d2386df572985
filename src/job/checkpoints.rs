//! When a job writes a checkpoint: on the schedule of `output.checkpoints`, by the wall clock, at a stop and at the end.

use super::schedule::Trigger;
use super::{DueAt, Occasion, Segment};
use crate::case::{CheckpointSettings, OutputInterval};
use crate::domain::Clock;
use std::time::Instant;

pub struct CheckpointPolicy {
    /// With `output.checkpoints = false` this is `None`, and only a stop leaves a checkpoint.
    settings: Option<CheckpointSettings>,
    /// When the latest checkpoint was made, or else when the job's steps began.
    saved_at: Instant,
    segment: Segment,
    /// The step at which this job began the segment.
    first_step: u64,
    triggers: Vec<Trigger>,
}

impl CheckpointPolicy {
    pub fn new(settings: Option<CheckpointSettings>) -> Self {
        Self { settings, saved_at: Instant::now(), segment: Segment::default(), first_step: 0, triggers: Vec::new() }
    }

    pub fn begin_segment(&mut self, segment: &Segment, clock: Clock) {
        let schedules = match self.settings.map(|settings| settings.schedule) {
            Some(schedule) if segment.has_fixed_dt => {
                schedule.in_steps(clock.dt).into_iter().map(OutputInterval::every).collect()
            }
            schedule => Vec::from_iter(schedule),
        };
        self.triggers = schedules.into_iter().map(|schedule| Trigger::new(Some(schedule), Some(clock))).collect();
        (self.segment, self.first_step) = (*segment, clock.step);
    }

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
        // Every trigger must see the clock, so this does not stop at the first that fires.
        let is_scheduled = self.triggers.iter_mut().fold(false, |any, trigger| any | trigger.fires(clock, false));
        let has_stepped = clock.step > self.first_step;
        let is_final = occasion == Occasion::End && self.segment.saves_end_from.is_some_and(|step| clock.step >= step);
        match occasion {
            // A resumed segment that has taken no step still has the checkpoint that it started from.
            Occasion::Stop => has_stepped || !self.segment.is_resumed,
            _ => self.settings.is_some() && (is_scheduled || is_final || (by_wall_clock && has_stepped)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The steps that get checkpoints, in a segment of steps of 0.1 that starts at step 2 and ends on this `occasion`.
    fn saved(settings: Option<CheckpointSettings>, segment: &Segment, occasion: Occasion) -> Vec<u64> {
        let (mut policy, clock) =
            (CheckpointPolicy::new(settings), |step| Clock { step, time: step as f64 * 0.1, dt: 0.1 });
        policy.begin_segment(segment, clock(2));
        let occasion = |step| if step == segment.end.step { occasion } else { Occasion::MidSegment };
        (2..=segment.end.step).filter(|&step| policy.is_due(clock(step), occasion(step), false)).collect()
    }

    fn segment(last: u64, saves_end_from: Option<u64>) -> Segment {
        Segment { end: DueAt::step(last), saves_end_from, ..Segment::default() }
    }

    #[test]
    fn a_fixed_step_rounds_an_interval_of_time_to_whole_steps() {
        let schedule = OutputInterval { steps: Some(7), time: Some(0.42) };
        let on = Some(CheckpointSettings { schedule, ..CheckpointSettings::DEFAULT });
        assert_eq!(saved(on, &segment(14, None), Occasion::End), [5, 7, 9, 13, 14]);
        assert_eq!(saved(on, &Segment { has_fixed_dt: true, ..segment(13, None) }, Occasion::End), [4, 7, 8, 12]);
    }

    #[test]
    fn a_stop_always_leaves_a_checkpoint_and_an_end_only_if_asked() {
        let (on, is_saved) = (Some(CheckpointSettings::DEFAULT), |steps: Vec<u64>| !steps.is_empty());
        let ends = [(5, None), (5, Some(3)), (2, Some(3)), (2, Some(0))].map(|(last, rule)| segment(last, rule));
        assert_eq!(ends.each_ref().map(|end| is_saved(saved(on, end, Occasion::End))), [false, true, false, true]);
        assert!(ends.iter().all(|end| !is_saved(saved(None, end, Occasion::End))));
        assert!(ends.iter().all(|end| is_saved(saved(None, end, Occasion::Stop))));
        assert!(!is_saved(saved(on, &Segment { is_resumed: true, ..segment(2, Some(0)) }, Occasion::Stop)));
    }
}
