//! Keeps a recurring task, such as flushing a file, to a small share of the time.

use std::time::Instant;

/// After each run of its task, a throttle stays closed for twenty times as long as that run took.
pub struct Throttle(Instant);

impl Throttle {
    const WAIT_PER_TASK: u32 = 20;

    pub fn open() -> Self {
        Self(Instant::now())
    }

    pub fn is_open(&self) -> bool {
        Instant::now() >= self.0
    }

    pub fn after<T>(&mut self, task: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = task();
        self.0 = Instant::now() + Self::WAIT_PER_TASK * start.elapsed();
        result
    }
}
