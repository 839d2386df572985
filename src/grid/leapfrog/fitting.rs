//! The length of a step that meets the end of the run and the times of the receivers' samples.

use crate::domain::Clock;
use crate::error::{Error, Result};

/// The relative error that rounding may leave in a step.
const ROUNDING: f64 = 1e-14;

/// What a chosen step has to fit.
pub struct Fit {
    pub longest: f64,
    /// The step so far, which is kept while it fits.
    pub latest: Option<f64>,
    pub now: f64,
    pub end: Option<f64>,
    /// Between the receivers' samples.
    pub interval: Option<f64>,
}

impl Fit {
    pub fn step(&self) -> f64 {
        let left = self.end.map_or(0.0, |end| end - self.now).max(0.0);
        let latest = self.latest.filter(|&latest| latest <= self.longest * (1.0 + 2.0 * ROUNDING));
        let fewest_steps = |span: f64| (span / self.longest * (1.0 - ROUNDING)).ceil();
        let Some(interval) = self.interval else {
            let fitted = if left > 0.0 { left / fewest_steps(left) } else { self.longest };
            return latest.filter(|&latest| is_multiple(left, latest)).unwrap_or(fitted);
        };
        // The interval is always met. Up to twice the steps are spent on meeting the end too, and on keeping the samples
        // of a resumed run at multiples of the interval.
        const MOST_TRIES: f64 = 10_000.0;
        let fewest = fewest_steps(interval);
        let fresh = (0..=fewest.min(MOST_TRIES) as u32).map(|more| interval / (fewest + f64::from(more)));
        let latest = latest.filter(|&latest| divides(latest, interval));
        let mut in_phase = latest.into_iter().chain(fresh.filter(|&dt| is_multiple(self.now, dt)));
        let landing = in_phase.clone().find(|&dt| is_multiple(left, dt));
        landing.or_else(|| in_phase.next()).unwrap_or(interval / fewest)
    }
}

/// Whether steps of `dt` meet the end of a `span`, as far as the clock can tell.
fn is_multiple(span: f64, dt: f64) -> bool {
    let miss = (span / dt - (span / dt).round()).abs() * dt;
    Clock { step: 0, time: -miss, dt }.time_reached() > 0.0
}

/// Whether whole steps make up the `interval`, so closely that samples do not drift.
pub fn divides(dt: f64, interval: f64) -> bool {
    ((interval / dt).round() * dt / interval - 1.0).abs() <= 1e-9
}

/// The longest step up to `dt` that divides the `interval`, as a case file would give it.
pub fn dividing_step(interval: f64, dt: f64) -> String {
    format!("\"{interval} / {}\"", (interval / dt * (1.0 - ROUNDING)).ceil())
}

/// Refuses a given step with which the receivers would not get their `interval`.
pub fn check_interval(interval: f64, dt: f64) -> Result<()> {
    if divides(dt, interval) {
        return Ok(());
    }
    Err(Error::input(format!(
        "wave.receivers.interval: {interval} is no multiple of time.dt = {dt}; use time.dt = {}, or leave time.dt out to \
         have the step fitted",
        dividing_step(interval, dt)
    )))
}
