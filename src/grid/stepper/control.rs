//! How the length of a time step is chosen, and the state of a stepper that checkpoints store.

use crate::domain::Clock;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    /// Every step has this length.
    Fixed(f64),
    /// Each step has this Courant number.
    Courant(f64),
}

impl Pace {
    pub(super) fn is_courant(self) -> bool {
        matches!(self, Self::Courant(_))
    }
}

/// The step and the time from which steps of a fixed length are counted, so that rounding cannot build up.
#[derive(Clone, Copy, Default)]
pub(super) struct Anchor {
    pub step: u64,
    pub time: f64,
}

impl Anchor {
    pub fn at(Clock { step, time, .. }: Clock) -> Self {
        Self { step, time }
    }

    /// The time at `step`, if all steps since the anchor have the length `dt`.
    pub fn time_at(self, step: u64, dt: f64) -> f64 {
        self.time + (step - self.step) as f64 * dt
    }
}

/// All that the next steps depend on, besides the fields and the model.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Position {
    pub clock: Clock,
    #[serde(rename = "pace")]
    pub(super) control: Pace,
    /// The step and the time of the [`Anchor`].
    pub(super) anchor: (u64, f64),
    /// The largest signal speed. It comes from within the last step, so it cannot be recomputed from the fields.
    pub(super) speed: Option<f64>,
    #[serde(default)]
    pub(super) longest_dt: f64,
}
