//! Keeps a recurring task, such as flushing a file, to a small share of the time.

use std::time::Instant;

/// After each run of its task, a throttle stays closed for `WAIT_PER_TASK` times as long as that run took.
#[derive(Default)]
pub struct Throttle {
    closed_until: Option<Instant>,
}

impl Throttle {
    const WAIT_PER_TASK: u32 = 20;

    pub fn is_open(&self) -> bool {
        self.closed_until.is_none_or(|end| Instant::now() >= end)
    }

    pub fn run<T>(&mut self, task: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = task();
        self.closed_until = Some(Instant::now() + Self::WAIT_PER_TASK * start.elapsed());
        result
    }
}
