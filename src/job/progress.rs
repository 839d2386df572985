//! How far a run has come: a bar on a terminal, and occasional lines in a batch log.

use super::schedule::DueAt;
use crate::domain::Clock;
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};
use std::time::{Duration, Instant};

const TICKS: u64 = 10_000;
/// Without a bar, the first line is logged after this time. The gaps then double up to `LONGEST_GAP`.
const FIRST_LINE: Duration = Duration::from_secs(5);
const LONGEST_GAP: Duration = Duration::from_secs(300);

pub struct Progress {
    first: Clock,
    end: DueAt,
    pub bar: ProgressBar,
    start: Instant,
    next_line: Duration,
}

impl Progress {
    pub fn new(first: Clock, end: DueAt, shows_bar: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {msg}, {eta} left").expect("it is valid");
        let wanted = shows_bar && tracing::enabled!(tracing::Level::INFO);
        let bar = if wanted { ProgressBar::new(TICKS) } else { ProgressBar::hidden() };
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        Self { first, end, bar, start: Instant::now(), next_line: FIRST_LINE }
    }

    pub fn show(&mut self, clock @ Clock { step, time, dt }: Clock) {
        let share = |clock: Clock| (clock.step as f64 / self.end.step as f64).max(clock.time / self.end.time).min(1.0);
        let (done, at_start) = (share(clock), share(self.first));
        let state = || format!("step {step}, time {time:.6}, dt {dt:.3e}");
        let elapsed = self.start.elapsed();
        if !self.bar.is_hidden() {
            self.bar.set_message(state());
            self.bar.set_position((done * TICKS as f64) as u64);
            if step == self.first.step {
                self.bar.reset_eta();
            }
        } else if elapsed >= self.next_line {
            self.next_line = elapsed + elapsed.min(LONGEST_GAP);
            let left = Duration::try_from_secs_f64(elapsed.as_secs_f64() * (1.0 - done) / (done - at_start));
            let left = left.map_or(String::new(), |left| format!(", {} left", HumanDuration(left)));
            tracing::info!("{:3.0}%  {}{left}", 100.0 * done, state());
        }
    }
}
