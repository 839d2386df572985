//! Where a run stands in time, and how long its steps are.

use serde::{Deserialize, Serialize};

/// How long steps are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    Fixed(f64),
    Courant(f64),
}

/// Where a run stands. It is f64 whatever the precision of the fields.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    pub step: u64,
    pub time: f64,
    /// The latest step's length.
    pub dt: f64,
}

impl Clock {
    /// The share of a step by which rounding may leave the clock short of a time.
    pub(super) const TOLERANCE: f64 = 1e-6;

    /// The time, plus what rounding may have taken from it.
    pub fn time_reached(&self) -> f64 {
        self.time + Self::TOLERANCE * self.dt
    }

    pub(super) fn is_before(&self, step: u64, time: f64) -> bool {
        self.step < step && self.time_reached() < time
    }
}

/// All that the next steps depend on, besides the fields and the model. Checkpoints store it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Position {
    pub clock: Clock,
    pub(super) pace: Pace,
    pub(super) anchor: (u64, f64),
    /// It comes from within the last step, so the fields cannot give it back.
    pub(super) speed: Option<f64>,
    #[serde(default)]
    pub(super) longest_dt: f64,
}
