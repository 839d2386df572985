//! When things fall due.

use crate::case::Schedule;
use crate::grid::Clock;

/// A step or a time, whichever the run reaches first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Moment {
    pub step: u64,
    pub time: f64,
}

impl Moment {
    const START: Self = Self { step: 0, time: 0.0 };
    const NEVER: Self = Self { step: u64::MAX, time: f64::INFINITY };

    pub fn has_come(self, clock: Clock) -> bool {
        clock.step >= self.step || clock.time_reached() >= self.time
    }

    pub fn or_sooner(self, other: Self) -> Self {
        Self { step: self.step.min(other.step), time: self.time.min(other.time) }
    }
}

/// Rings at the start, at each multiple of a schedule's interval, and at the last step.
/// A schedule without an interval has only the last step, and no schedule has nothing.
pub struct Alarm {
    schedule: Option<Schedule>,
    pub next: Moment,
}

impl Alarm {
    pub fn new(schedule: Option<Schedule>) -> Self {
        let repeats = schedule.is_some_and(|schedule| schedule.steps.is_some() || schedule.time.is_some());
        Self { schedule, next: if repeats { Moment::START } else { Moment::NEVER } }
    }

    /// Whether output is due at `clock`. Ask once per step.
    pub fn rings(&mut self, clock: Clock, is_last: bool) -> bool {
        let Some(Schedule { steps, time }) = self.schedule.filter(|_| is_last || self.next.has_come(clock)) else {
            return false;
        };
        let now = clock.time_reached();
        // A product, as a running sum would drift. An interval may be too short to add to the time.
        let next_time = |interval: f64| (now / interval + 1.0).floor() * interval;
        let after_now = |time: f64| if time > now && time.is_finite() { time } else { now.next_up() };
        self.next = Moment {
            step: steps.map_or(u64::MAX, |interval| (clock.step / interval + 1).saturating_mul(interval)),
            time: time.map(next_time).map_or(f64::INFINITY, after_now),
        };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rings(schedule: Option<Schedule>, dt: f64, last: u64) -> Vec<u64> {
        let mut alarm = Alarm::new(schedule);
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
    fn the_last_step_rings_once_unless_output_is_off() {
        assert_eq!(rings(Some(Schedule { steps: Some(4), time: None }), 0.1, 8), [0, 4, 8]);
        assert_eq!(rings(Some(Schedule { steps: None, time: None }), 0.1, 8), [8]);
        assert!(rings(None, 0.1, 8).is_empty());
    }
}
