//! Keeps a recurring chore to a small share of the time.

use std::time::Instant;

/// After a chore comes a rest of many times its length.
pub struct Rest(Instant);

impl Rest {
    const PER_CHORE: u32 = 20;

    pub fn over() -> Self {
        Self(Instant::now())
    }

    pub fn is_over(&self) -> bool {
        Instant::now() >= self.0
    }

    pub fn after<T>(&mut self, chore: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = chore();
        self.0 = Instant::now() + Self::PER_CHORE * start.elapsed();
        result
    }
}
