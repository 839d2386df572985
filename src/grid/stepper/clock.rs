//! Where a run stands in time, and how long its steps are.

use crate::domain::Clock;
use serde::{Deserialize, Serialize};

/// How long steps are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    Fixed(f64),
    Courant(f64),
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
