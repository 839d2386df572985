//! Chooses a stable time step that resolves the sources, and lands on the receivers' samples and the end of the run.

use super::{Wave, equations};
use crate::domain::Clock;
use crate::error::Result;
use crate::grid::blocking::StepRequest;
use crate::grid::{GridModel, PointSignals, TimeStepControl};
use crate::input::document::{refusal, require};
use crate::math::Precision;

/// The relative error that rounding may leave in a step.
const ROUNDING: f64 = 1e-14;

impl Wave {
    /// The time step, given or chosen. Fails if it is unstable, misses the receivers' interval or is too dispersive.
    pub(super) fn choose_step(&self, request: StepRequest) -> Result<f64> {
        let (speeds, interval) = (request.speeds, self.signals.interval());
        let message = format_args!("must be positive everywhere, but its least value is {}", speeds.slowest);
        require(speeds.slowest > 0.0, "wave.speed", message)?;
        let dt = match request.control {
            TimeStepControl::Fixed(dt) => {
                self.check_step(dt, speeds.fastest, request.precision)?;
                interval.map_or(Ok(()), |interval| check_interval(interval, dt)).map(|()| dt)?
            }
            TimeStepControl::Courant(cfl) => {
                fitted_step(self.step_for_sources(self.stable_step(cfl, speeds.fastest), speeds), interval, request)
            }
        };
        self.check_dispersion(dt, speeds).map(|()| dt)
    }

    /// Refuses a step that would not be stable.
    pub(super) fn check_step(&self, dt: f64, largest_speed: f64, precision: Precision) -> Result<()> {
        // A stored speed was rounded to the precision, and a typed limit to its digits.
        let rounding = if self.storage.has_speed && precision == Precision::F32 { f32::EPSILON.into() } else { 1e-14 };
        let limit = |radius: usize| equations::max_travel_per_step(&self.geometry, radius) / largest_speed;
        let is_stable = |radius: &usize| dt <= limit(*radius) * (1.0 + rounding);
        let radius = self.storage.radius;
        if is_stable(&radius) {
            return Ok(());
        }
        let lower = (1..radius).rfind(is_stable).map(|lower| format!(", or set wave.order = {}", 2 * lower));
        let (limit, order, lower) = (limit(radius), 2 * radius, lower.unwrap_or_default());
        let limit = format!("{limit}, for order {order} and a largest speed of {largest_speed}");
        let cure = format!("shorten it, or leave it out to have it chosen{lower}");
        Err(refusal("time.dt", format!("{dt} is above the stability limit {limit}; {cure}")))
    }
}

/// A step of at most `longest` that divides the `interval` between samples and, if it can, the rest of the run.
/// The latest step is kept while it fits.
fn fitted_step(longest: f64, interval: Option<f64>, StepRequest { latest_dt, time, end_time, .. }: StepRequest) -> f64 {
    let left = end_time.map_or(0.0, |end| end - time).max(0.0);
    let latest = latest_dt.filter(|&latest| latest <= longest * (1.0 + 2.0 * ROUNDING));
    let fewest_steps = |span: f64| (span / longest * (1.0 - ROUNDING)).ceil();
    let Some(interval) = interval else {
        let fitted = if left > 0.0 { left / fewest_steps(left) } else { longest };
        return latest.filter(|&latest| is_multiple(left, latest)).unwrap_or(fitted);
    };
    // The interval is always met. Up to twice the steps are spent on meeting the end too, and on keeping the samples
    // of a resumed run at multiples of the interval.
    const MOST_TRIES: f64 = 10_000.0;
    let fewest = fewest_steps(interval);
    let fresh = (0..=fewest.min(MOST_TRIES) as u32).map(|more| interval / (fewest + f64::from(more)));
    let latest = latest.filter(|&latest| divides(latest, interval));
    let mut in_phase = latest.into_iter().chain(fresh.filter(|&dt| is_multiple(time, dt)));
    let landing = in_phase.clone().find(|&dt| is_multiple(left, dt));
    landing.or_else(|| in_phase.next()).unwrap_or(interval / fewest)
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
fn check_interval(interval: f64, dt: f64) -> Result<()> {
    let cure = format!("use time.dt = {}, or leave time.dt out to have the step fitted", dividing_step(interval, dt));
    let message = format_args!("{interval} is no multiple of time.dt = {dt}; {cure}");
    require(divides(dt, interval), "wave.receivers.interval", message)
}
