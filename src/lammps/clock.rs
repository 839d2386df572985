//! The step and the time of a script.

use serde::{Deserialize, Serialize};
use std::time::Instant;

/// The largest step. Up to here an `f64` holds every whole number.
pub const LAST_STEP: u64 = 1 << 53;

/// Counts over the whole script, which neither `reset_timestep` nor `clear` resets. Checkpoints store them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    /// The runs and minimisations that have ended.
    pub runs: u64,
    pub steps: u64,
    /// The dumps that have been defined.
    pub dumps: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct ScriptClock {
    pub step: u64,
    pub dt: f64,
    /// The step and the time from which `dt` has held.
    origin_step: u64,
    origin_time: f64,
    /// The first and the last step of the latest run.
    pub span: [u64; 2],
    /// Whether the latest run is a minimisation, after which the time is what it was before.
    pub(super) is_minimizing: bool,
    /// The steps between which the latest run ramps temperatures and other values: `run ... start ... stop ...`.
    pub ramp: [u64; 2],
    /// When this job launched the latest run, and at which step.
    launch_instant: Option<Instant>,
    pub(super) launch_step: u64,
    pub totals: Totals,
    /// Random forces are a function of the step plus this offset, so that they never repeat. It counts the steps that
    /// `reset_timestep` has taken back since the first run with random forces, and is `None` before that run.
    pub(super) noise_offset: Option<u64>,
}

impl ScriptClock {
    pub(super) fn new(dt: f64) -> Self {
        Self { dt, ..Self::default() }
    }

    pub fn time(&self) -> f64 {
        self.origin_time + (self.step - self.origin_step) as f64 * self.dt
    }

    pub(super) fn set_time(&mut self, time: f64) {
        (self.origin_step, self.origin_time) = (self.step, time);
    }

    /// Changes the number of the current step, as `reset_timestep` does.
    pub(super) fn renumber(&mut self, step: u64) {
        self.noise_offset = self.noise_offset.map(|offset| (offset + self.step.saturating_sub(step)) % LAST_STEP);
        self.step = step;
    }

    pub(super) fn move_to(&mut self, step: u64) {
        self.totals.steps += step.saturating_sub(self.step);
        self.step = step;
    }

    pub(super) fn end_run(&mut self) {
        if self.is_minimizing {
            self.set_time(self.origin_time + (self.span[0] as f64 - self.origin_step as f64) * self.dt);
        }
        self.totals.runs += 1;
    }

    /// How far the current step lies along the ramp, from 0 to 1.
    pub(super) fn ramp_fraction(&self) -> f64 {
        (self.step.saturating_sub(self.ramp[0]) as f64 / (self.ramp[1] - self.ramp[0]).max(1) as f64).min(1.0)
    }

    pub(super) fn start_stopwatch(&mut self) {
        (self.launch_instant, self.launch_step) = (Some(Instant::now()), self.step);
    }

    /// This rank's wall time since the launch of the latest run, or 0 until that has taken a step.
    pub(super) fn seconds(&self) -> f64 {
        self.launch_instant.filter(|_| self.step > self.launch_step).map_or(0.0, |began| began.elapsed().as_secs_f64())
    }
}
