//! The flux of the schemes `central` and `hybrid`: its split form, its artificial dissipation, and the shock sensor.

use super::gas::{Components, ENERGY, FlowState, weighted};
use super::inviscid::{Flux, centred};
use super::sparse::SparseComponent::{Value, Zero};
use super::sparse::SparseVector;
use super::waves::compose;
use crate::grid::GridPoint;
use crate::grid::metrics::first_derivative;
use crate::math::Real;
use std::array::from_fn;

/// The quantities that the split form averages: density, the three velocities, total enthalpy and pressure.
pub type SplitFormVariables<R> = [R; 6];
const PRESSURE: usize = 5;

/// The rates at which the dissipation damps a grid-scale sawtooth in pressure, and one in velocity or entropy, in units
/// of `(|u| + c) / h`. For comparison, `upwind7` damps both at 0.91. At a low Mach number, errors in pressure fall with
/// the first rate and grow with the second.
const PRESSURE_DAMPING: f64 = 1.0;
const OTHER_DAMPING: f64 = 0.25;

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    pub(super) fn split_form_variables(&self, state: &FlowState<R>) -> SplitFormVariables<R> {
        let ([u, v, w], gas) = (state.velocity, &self.gas);
        [state.density, u, v, w, state.total_enthalpy(gas), state.pressure(gas)]
    }

    /// The flux through the face above the point. `carried` gives the averaged quantities by distance from the point.
    pub(super) fn central(&self, carried: impl Fn(i32) -> SplitFormVariables<R>) -> Components<R> {
        let flux = self.split_form(&carried);
        if !self.settings().is_damped(self.axis) {
            return flux;
        }
        let damping = self.damping(carried);
        from_fn(|n| flux[n] + damping[n])
    }

    /// The split form of Kennedy and Gruber as the flux of Pirozzoli, J. Comput. Phys. 229, 7180 (2010) and 230, 2997
    /// (2011). Its convection neither makes nor destroys kinetic energy.
    fn split_form(&self, carried: impl Fn(i32) -> SplitFormVariables<R>) -> Components<R> {
        let (radius, area) = (self.settings().radius(), |distance| self.smoothed_area(distance));
        let apart = (1..).zip(first_derivative(radius));
        let pairs = apart.flat_map(|(apart, &weight)| (1 - apart..=0).map(move |low| (weight, low, low + apart)));
        let mut flux = [R::of(0.0); 5];
        for (weight, low, high) in pairs {
            let sum: SplitFormVariables<R> = from_fn(|n| carried(low)[n] + carried(high)[n]);
            let mass = R::of(0.25 * weight) * sum[0] * area(low).mean(area(high)).dot([sum[1], sum[2], sum[3]]);
            flux = from_fn(|n| mass.mul_add(if n == 0 { R::of(2.0) } else { sum[n] }, flux[n]));
        }
        for a in (0..3).filter(|&a| !matches!(area(0).0[a], Zero)) {
            flux[1 + a] = flux[1 + a] + centred(radius, |at| area(at).0[a].times(carried(at)[PRESSURE]).value());
        }
        flux
    }

    /// The artificial dissipation. Central differences do not see the shortest waves, so neither the split form nor the
    /// viscous terms would remove those that boundaries and changes of the spacing produce.
    ///
    /// The dissipation is the difference of order `2 radius + 1` across the face, so its error is of a higher order
    /// than the split form's. It acts on density, velocity and pressure, so that a contact discontinuity stays one.
    fn damping(&self, carried: impl Fn(i32) -> SplitFormVariables<R>) -> Components<R> {
        let radius = self.settings().radius() as i32;
        let order = 2 * radius + 1;
        let binomial = |k: i32| (0..k).fold(1.0, |product, n| product * f64::from(order - n) / f64::from(n + 1));
        let scale = OTHER_DAMPING / 2f64.powi(order + 1);
        let difference = |n: usize| {
            let term = |m: i32| (scale * (-1f64).powi(m) * binomial(radius - m), carried(-m)[n] - carried(m + 1)[n]);
            weighted((0..=radius).map(term))
        };
        let mean = |n: usize| R::of(0.5) * (carried(0)[n] + carried(1)[n]);
        let (density, velocity, area) = (mean(0), from_fn(|a| mean(1 + a)), self.face_area());
        let squared_sound = (self.gas.gamma_minus_one + R::of(1.0)) * mean(PRESSURE) / density;
        let speed = area.length().mul_add(squared_sound.sqrt(), Value(area.dot(velocity).abs())).value();
        let ratio = PRESSURE_DAMPING / OTHER_DAMPING;
        let mass = R::of(ratio - 1.0).mul_add(difference(PRESSURE) / squared_sound, difference(0));
        let momentum = SparseVector::of(from_fn(|a| difference(1 + a))).times(speed * density);
        let heat = R::of(ratio) * self.gas.inverse_gamma_minus_one * speed * difference(PRESSURE);
        compose(velocity, speed * mass, momentum, heat)
    }

    /// The shock sensor: whether density and temperature have small second differences at all points near the face.
    pub(super) fn is_smooth(&self) -> R::Mask {
        let excess = |(field, centre): (usize, i32)| {
            let at = |distance| self.state_at(centre + distance).fields()[field];
            let (outer, twice) = (at(-1) + at(1), at(0) + at(0));
            (-self.gas.shock_threshold).mul_add(outer + twice, (outer - twice).abs())
        };
        let all = [0, ENERGY].into_iter().flat_map(|field| (-2..=3).map(move |centre| (field, centre)));
        all.map(excess).reduce(R::larger).expect("there are some").less(R::of(0.0))
    }
}
