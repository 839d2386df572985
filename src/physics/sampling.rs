//! How often receivers record their traces.

/// The interval between two samples, in steps or in time.
#[derive(Clone, Copy, Debug)]
pub enum Sampling {
    Steps(u64),
    Interval(f64),
}

impl Default for Sampling {
    fn default() -> Self {
        Self::Steps(1)
    }
}

impl Sampling {
    /// The interval in whole steps of the length `dt`.
    pub fn steps(self, dt: f64) -> u64 {
        match self {
            Self::Steps(steps) => steps,
            // The factor keeps a quotient that rounding has left just below a whole number from being cut down.
            Self::Interval(interval) => (interval / dt * (1.0 + 1e-9)).clamp(1.0, 1e15) as u64,
        }
    }
}
