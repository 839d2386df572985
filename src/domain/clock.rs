//! Where a run of a grid or of particles stands in time.

use serde::{Deserialize, Serialize};

/// The step and the simulated time of a run. Times are f64 whatever the precision of the state.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    pub step: u64,
    pub time: f64,
    /// The length of the latest step.
    pub dt: f64,
}

impl Clock {
    /// The fraction of a step by which rounding may leave the clock short of a time.
    pub const TOLERANCE: f64 = 1e-6;

    /// The time, plus what rounding may have taken from it.
    pub fn time_reached(&self) -> f64 {
        self.time + Self::TOLERANCE * self.dt
    }

    pub fn is_before(&self, step: u64, time: f64) -> bool {
        self.step < step && self.time_reached() < time
    }
}
