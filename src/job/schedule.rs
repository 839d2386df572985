//! When things fall due.

use crate::case::{Case, Schedule};
use crate::domain::Clock;

/// A step or a time, whichever the run reaches first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub step: u64,
    pub time: f64,
}

impl Moment {
    const START: Self = Self { step: 0, time: 0.0 };
    pub const NEVER: Self = Self { step: u64::MAX, time: f64::INFINITY };

    pub fn end_of(case: &Case) -> Self {
        Self { step: case.time.steps.unwrap_or(u64::MAX), time: case.time.end.unwrap_or(f64::INFINITY) }
    }

    /// The first multiples of the intervals that `clock` has not reached. They depend on nothing
    /// else, so a resumed run finds those of an unbroken one.
    fn following(clock: Clock, Schedule { steps, time }: Schedule) -> Self {
        let now = clock.time_reached();
        // A product, as a running sum would drift. An interval may be too short to add to the time.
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

/// Why the run loop has paused at a step.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// More steps follow. The wall clock may call for a checkpoint.
    Passing {
        checkpoint: bool,
    },
    /// The job ends here, and another may go on.
    Stop,
    End,
}

/// Rings at the start, at each multiple of a schedule's interval, and at the last step.
/// A schedule without an interval has only the last step, and no schedule has nothing.
pub struct Alarm {
    schedule: Option<Schedule>,
    pub next: Moment,
}

impl Alarm {
    /// It does not ring for what was due up to the clock `after`.
    pub fn new(schedule: Option<Schedule>, after: Option<Clock>) -> Self {
        let repeating = schedule.filter(|schedule| schedule.repeats());
        let first = |schedule| after.map_or(Moment::START, |clock| Moment::following(clock, schedule));
        Self { schedule, next: repeating.map_or(Moment::NEVER, first) }
    }

    /// Whether output is due at `clock`. Ask once per step.
    pub fn rings(&mut self, clock: Clock, is_last: bool) -> bool {
        let due = self.schedule.filter(|_| is_last || self.next.has_come(clock));
        due.map(|schedule| self.next = Moment::following(clock, schedule)).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rings(schedule: Option<Schedule>, dt: f64, last: u64) -> Vec<u64> {
        let mut alarm = Alarm::new(schedule, None);
        (0..=last).filter(|&step| alarm.rings(Clock { step, time: step as f64 * dt, dt }, step == last)).collect()
    }

    #[test]
    fn output_comes_at_the_first_step_at_or_past_its_time() {
        let every = |time| Some(Schedule { steps: None, time: Some(time) });
        assert_eq!(rings(every(0.25), 0.1, 11), [0, 3, 5, 8, 10, 11]);
        assert_eq!(rings(every(0.3), 0.1, 300_000), (0..=300_000).step_by(3).collect::<Vec<_>>());
        assert_eq!(rings(every(1e-320), 0.1, 3), [0, 1, 2, 3]);
    }

    #[test]
    fn an_alarm_that_is_set_at_any_step_rings_as_one_that_has_run() {
        let schedule = Some(Schedule { steps: Some(7), time: Some(0.037) });
        let mut running = Alarm::new(schedule, None);
        for clock in (0..10_000).map(|step| Clock { step, time: step as f64 * 0.01, dt: 0.01 }) {
            running.rings(clock, false);
            assert_eq!(Alarm::new(schedule, Some(clock)).next, running.next);
        }
    }

    #[test]
    fn the_last_step_rings_once_unless_output_is_off() {
        assert_eq!(rings(Some(Schedule { steps: Some(4), time: None }), 0.1, 8), [0, 4, 8]);
        assert_eq!(rings(Some(Schedule { steps: None, time: None }), 0.1, 8), [8]);
        assert!(rings(None, 0.1, 8).is_empty());
    }
}
