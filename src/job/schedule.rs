//! When output falls due: at multiples of a number of steps, or of an interval of simulated time.

use crate::case::{GridCase, OutputInterval};
use crate::domain::Clock;

/// A step or a time, whichever the run reaches first. The default is the start of any run.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DueAt {
    pub step: u64,
    pub time: f64,
}

impl DueAt {
    pub const NEVER: Self = Self { step: u64::MAX, time: f64::INFINITY };

    pub fn step(step: u64) -> Self {
        Self { step, ..Self::NEVER }
    }

    pub(super) fn soonest<'a>(triggers: impl Iterator<Item = &'a Trigger>) -> Self {
        triggers.map(|trigger| trigger.next).fold(Self::NEVER, Self::or_sooner)
    }

    pub fn end_of(case: &GridCase) -> Self {
        Self { step: case.time.steps.unwrap_or(u64::MAX), time: case.time.end.unwrap_or(f64::INFINITY) }
    }

    /// The next multiples of the intervals after `clock`. They depend only on the clock, so a resume changes none.
    fn following(clock: Clock, OutputInterval { steps, time }: OutputInterval) -> Self {
        let now = clock.time_reached();
        // The time is n * interval, since a running sum would drift. An interval lost in rounding is always due.
        let next_time = |interval: f64| {
            let near = [0.0, 1.0, 2.0].map(|ahead| ((now / interval).floor() + ahead) * interval);
            near.into_iter().find(|&time| time > now && time.is_finite()).unwrap_or(now.next_up())
        };
        Self {
            step: steps.map_or(u64::MAX, |interval| (clock.step / interval + 1).saturating_mul(interval)),
            time: time.map_or(f64::INFINITY, next_time),
        }
    }

    pub fn has_come(self, clock: Clock) -> bool {
        clock.step >= self.step || clock.time_reached() >= self.time
    }

    pub fn or_sooner(self, other: Self) -> Self {
        Self { step: self.step.min(other.step), time: self.time.min(other.time) }
    }
}

/// Fires at the start of a run, at each multiple of a schedule's interval, and at the last step.
/// A schedule without an interval fires only at the last step, and a trigger without a schedule never does.
pub struct Trigger {
    schedule: Option<OutputInterval>,
    pub next: DueAt,
}

impl Trigger {
    /// A resumed run gives its clock as `after`, so that output that was due until then is not written again.
    pub fn new(schedule: Option<OutputInterval>, after: Option<Clock>) -> Self {
        let repeating = schedule.filter(|schedule| schedule.repeats());
        let first = |schedule| after.map_or(DueAt::default(), |clock| DueAt::following(clock, schedule));
        Self { schedule, next: repeating.map_or(DueAt::NEVER, first) }
    }

    /// Whether output is due at `clock`. Ask once per step.
    pub fn fires(&mut self, clock: Clock, is_last: bool) -> bool {
        let due = self.schedule.filter(|_| is_last || self.next.has_come(clock));
        due.map(|schedule| self.next = DueAt::following(clock, schedule)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fires(schedule: Option<OutputInterval>, dt: f64, last: u64) -> Vec<u64> {
        let mut trigger = Trigger::new(schedule, None);
        (0..=last).filter(|&step| trigger.fires(Clock { step, time: step as f64 * dt, dt }, step == last)).collect()
    }

    #[test]
    fn output_comes_at_the_first_step_at_or_past_its_time() {
        let every = |time| Some(OutputInterval { steps: None, time: Some(time) });
        assert_eq!(fires(every(0.25), 0.1, 11), [0, 3, 5, 8, 10, 11]);
        assert_eq!(fires(every(0.3), 0.1, 300_000), (0..=300_000).step_by(3).collect::<Vec<_>>());
        assert_eq!(fires(every(1e-320), 0.1, 3), [0, 1, 2, 3]);
    }

    #[test]
    fn a_trigger_that_is_set_at_any_step_fires_as_one_that_has_run() {
        let schedule = Some(OutputInterval { steps: Some(7), time: Some(0.037) });
        let mut running = Trigger::new(schedule, None);
        for clock in (0..10_000).map(|step| Clock { step, time: step as f64 * 0.01, dt: 0.01 }) {
            running.fires(clock, false);
            assert_eq!(Trigger::new(schedule, Some(clock)).next, running.next);
        }
    }

    #[test]
    fn the_last_step_fires_once_unless_output_is_off() {
        assert_eq!(fires(Some(OutputInterval { steps: Some(4), time: None }), 0.1, 8), [0, 4, 8]);
        assert_eq!(fires(Some(OutputInterval { steps: None, time: None }), 0.1, 8), [8]);
        assert!(fires(None, 0.1, 8).is_empty());
    }
}
