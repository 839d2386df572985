//! Williamson's third-order Runge-Kutta scheme (J. Comput. Phys. 35, 48, 1980), on two arrays.
//!
//! His register `w` is the last stage's change divided by its beta, so it needs no storage:
//! `next = f + a (f - previous) + b dt rate`, written over `previous`.

use super::{GridGeometry, GridPoint, Parameters, TimeStep, operators, parameters};
use crate::math::Real;

const ALPHA: [f64; 3] = [0.0, -5.0 / 9.0, -153.0 / 128.0];
const BETA: [f64; 3] = [1.0 / 3.0, 15.0 / 16.0, 8.0 / 15.0];

parameters! {
    struct Weights from operators::END => { of_change, of_rate, }
}

/// The first parameter slot that the operators and the scheme leave free.
pub const END: usize = Weights::END;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage(usize);

impl Stage {
    pub const ALL: [Self; 3] = [Self(0), Self(1), Self(2)];

    #[inline(always)]
    pub fn is_last(self) -> bool {
        self.0 == 2
    }

    /// The time of the fields that the stage reads, and the time of those that it writes.
    pub fn times(self, TimeStep { time, dt, end, .. }: TimeStep) -> [f64; 2] {
        let times = [time, time + dt / 3.0, time + 0.75 * dt, end];
        [times[self.0], times[self.0 + 1]]
    }

    pub fn write_weights(self, dt: f64, parameters: &mut Parameters) {
        let n = self.0;
        Weights { of_change: ALPHA[n] * BETA[n] / BETA[n.saturating_sub(1)], of_rate: BETA[n] * dt }.write(parameters);
    }

    /// The field after this stage, given its rate of change.
    #[inline(always)]
    pub fn advance<P: GridPoint>(self, point: &P, field: usize, rate: P::Real) -> P::Real {
        let weights = Weights::read(point);
        let value = point.load(field, [0; 3]);
        // The first stage must not read `previous`, which holds nothing at the start of a run.
        if self.0 == 0 {
            return rate.mul_add(weights.of_rate, value);
        }
        value + rate.mul_add(weights.of_rate, (value - point.previous(field)) * weights.of_change)
    }
}

/// The scheme is stable for angular frequencies up to `sqrt(3) / dt`, and for rates of decay up to `2.51 / dt`.
const OSCILLATION_LIMIT: f64 = 1.732;
const DECAY_LIMIT: f64 = 2.512;

/// `sqrt(sum(1 / h^2))` over the axes. Times an operator's gain, it is the largest wave number that the operator sees.
fn inverse_spacing(geometry: &GridGeometry) -> f64 {
    geometry.spacings().map(|h| h.powi(-2)).sum::<f64>().sqrt()
}

/// The factor that turns a diffusivity into a speed which limits the time step as much. Adding that to the speed of the
/// waves keeps every mix of the two within the scheme's region of stability.
pub fn speed_per_diffusivity(geometry: &GridGeometry) -> f64 {
    (operators::SECOND_GAIN / DECAY_LIMIT) / (operators::FIRST_GAIN / OSCILLATION_LIMIT) * inverse_spacing(geometry)
}

/// The factor that turns a rate of decay into a speed which limits the time step as much.
pub fn speed_per_decay(geometry: &GridGeometry) -> f64 {
    OSCILLATION_LIMIT / (DECAY_LIMIT * operators::FIRST_GAIN * inverse_spacing(geometry))
}

/// The largest stable Courant number `dt speed / h`, less a tenth for safety. `h` is the smallest spacing.
///
/// A `curl curl` term uses second derivatives along two axes at most, and these see a larger wave number.
pub fn largest_cfl(geometry: &GridGeometry, with_double_curl: bool) -> f64 {
    let mut wave_number = operators::FIRST_GAIN * inverse_spacing(geometry);
    if with_double_curl {
        let [x, y, z] = [0, 1, 2].map(|a| if geometry.active()[a] { geometry.spacing[a].powi(-2) } else { 0.0 });
        wave_number = wave_number.max((operators::SECOND_GAIN * (x + y).max(y + z).max(z + x)).sqrt());
    }
    0.9 * OSCILLATION_LIMIT / (wave_number * geometry.smallest_spacing())
}
