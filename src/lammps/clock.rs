//! The step and the time of a script.

use serde::{Deserialize, Serialize};
use std::time::Instant;

/// Up to here an `f64` holds every step.
pub const LAST_STEP: u64 = 1 << 53;

/// Counts that neither `reset_timestep` nor `clear` takes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Career {
    /// Those that have ended, with the minimisations.
    pub runs: u64,
    pub steps: u64,
    /// The dumps defined.
    pub dumps: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub step: u64,
    pub dt: f64,
    /// The step and the time from which `dt` has held.
    origin: (u64, f64),
    /// The first and the last step of the latest run.
    pub span: [u64; 2],
    /// Whether that is a minimisation, after which the time is what it was before.
    pub(super) is_timeless: bool,
    /// The steps between which it ramps values.
    pub ramp: [u64; 2],
    /// When this job took it up, and at which step.
    pub started: (Instant, u64),
    pub career: Career,
    /// Random forces are a function of the step plus this: the steps that `reset_timestep` has taken back since the
    /// first run that had any. So they never repeat, and a run starts with those that the one before ended with.
    pub(super) noise_offset: Option<u64>,
}

impl Clock {
    pub(super) fn new(dt: f64) -> Self {
        let (span, ramp, career, noise_offset) = Default::default();
        Self {
            step: 0,
            dt,
            origin: (0, 0.0),
            span,
            is_timeless: false,
            ramp,
            started: (Instant::now(), 0),
            career,
            noise_offset,
        }
    }

    pub fn time(&self) -> f64 {
        self.origin.1 + (self.step - self.origin.0) as f64 * self.dt
    }

    /// Makes `time` that of the present step.
    pub(super) fn set_time(&mut self, time: f64) {
        self.origin = (self.step, time);
    }

    /// Gives the present step another number.
    pub(super) fn renumber(&mut self, step: u64) {
        self.noise_offset = self.noise_offset.map(|offset| (offset + self.step.saturating_sub(step)) % LAST_STEP);
        self.step = step;
    }

    pub(super) fn move_to(&mut self, step: u64) {
        self.career.steps += step.saturating_sub(self.step);
        self.step = step;
    }

    pub(super) fn end_run(&mut self) {
        if self.is_timeless {
            let origin = self.origin.0 as f64;
            self.set_time(self.origin.1 + (self.span[0] as f64 - origin) * self.dt);
        }
        self.career.runs += 1;
    }

    pub(super) fn share_of_ramp(&self) -> f64 {
        (self.step.saturating_sub(self.ramp[0]) as f64 / (self.ramp[1] - self.ramp[0]).max(1) as f64).min(1.0)
    }
}
