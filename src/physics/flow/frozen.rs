//! Upwind fluxes on a curved grid that keep a uniform stream uniform (Nonomura, Terakado, Abe and Fujii, Comput.
//! Fluids 107, 242, 2015).
//!
//! The flux is the central one that matches the metrics, plus what the upwind scheme would add to that if all the
//! points of its stencil had the face's own normal. There the flux is split by the local speeds, as Rusanov does.
//! At a [kink](super::face_metrics) only that upwind flux is left.

use super::gas::{Components, FlowState};
use super::inviscid::{Flux, centred, euler};
use super::sparse::SparseComponent::{Value, Zero};
use super::waves::{ENTROPY, Eigenvectors, FAST, SLOW};
use crate::grid::{GridPoint, TEMPORARY};
use crate::math::Real;
use std::array::from_fn;

/// The numbers of a point's temporaries.
const FLUX: usize = TEMPORARY;
const SOUND: usize = FLUX + 5;
const PRESSURE: usize = SOUND + 1;
const ENERGY: usize = PRESSURE + 1;
const LIMITER_SPEED: usize = ENERGY + 1;

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// A point's temporaries. `limiter_speed` is that of the [positivity limiter](super::positivity), per wave speed.
    pub(super) fn frozen_temporaries(&self, state: &FlowState<R>, limiter_speed: Option<R>) -> Vec<R> {
        let gas = &self.gas;
        let mut all = euler(gas, state, self.grid.area(self.axis, 0)).to_vec();
        all.extend([state.sound_speed(gas), state.pressure(gas), state.conserved(gas)[4]]);
        all.extend(limiter_speed);
        all
    }

    fn conserved_at(&self, distance: i32) -> Components<R> {
        let [mass, x, y, z, _] = self.state_at(distance).conserved(&self.gas);
        [mass, x, y, z, self.temporary(ENERGY, distance)]
    }

    /// The flux through the face above the point, with the metrics frozen at that face.
    pub(super) fn frozen_flux(&self) -> Components<R> {
        let (waves, settings) = (self.waves(SOUND), self.settings());
        let (radius, normal, half) = (settings.metric_radius(), waves.normal, R::of(0.5));
        let smoothness = self.grid_smoothness();
        let across = |distance| normal.dot(self.state_at(distance).velocity);
        // For wave or component `n`, this gives the conserved state and the flux that a pressure of 1 adds.
        let parts = |n: usize, distance: i32| match (settings.characteristic, n) {
            (true, ENTROPY | FAST | SLOW) => {
                let work = across(distance) - normal.dot(waves.velocity);
                let per_pressure = waves.acoustic(n, Zero, R::of(1.0), work);
                (waves.amplitude(n, self.conserved_at(distance)), Value(per_pressure))
            }
            (true, _) => (waves.amplitude(n, self.conserved_at(distance)), Zero),
            (false, 0) => (self.conserved_at(distance)[n], Zero),
            (false, 4) => (self.conserved_at(distance)[n], Value(across(distance))),
            (false, _) => (self.conserved_at(distance)[n], normal.0[n - 1]),
        };
        let dissipation: Components<R> = from_fn(|n| {
            let speed = |distance| match (across(distance), self.temporary(SOUND, distance)) {
                (across, sound) if settings.characteristic => Eigenvectors::speed(n, across, sound).abs(),
                (across, sound) => across.abs() + sound,
            };
            let fastest = half * (-1..=2).map(speed).reduce(R::larger).expect("there are some");
            let half_flux = |distance| {
                let (state, per_pressure) = parts(n, distance);
                let pressure = half * self.temporary(PRESSURE, distance);
                per_pressure.mul_add(pressure, Value(half * across(distance) * state)).value()
            };
            let [forward, backward] = [(true, fastest), (false, -fastest)].map(|(is_forward, speed)| {
                self.reconstructed(is_forward, |distance| speed.mul_add(parts(n, distance).0, half_flux(distance)))
            });
            (R::of(-2.0) * smoothness).mul_add(centred(radius, half_flux), forward + backward)
        });
        let dissipation = if settings.characteristic { waves.sum(dissipation) } else { dissipation };
        let size = self.face_area().length().value();
        let central = |n| smoothness * centred(radius, |distance| self.temporary(FLUX + n, distance));
        from_fn(|n| size.mul_add(dissipation[n], central(n)))
    }

    /// The first-order Lax-Friedrichs flux, and the speed of the positivity limiter on each side of the face.
    pub(super) fn lax_friedrichs(&self) -> (Components<R>, [R; 2]) {
        let area = self.face_area();
        let fastest = [0, 1].map(|side| {
            let across = Value(area.dot(self.state_at(side).velocity).abs());
            area.length().mul_add(self.temporary(SOUND, side), across).value()
        });
        let [forward, backward] = [(0, fastest[0]), (1, -fastest[1])].map(|(side, speed)| -> Components<R> {
            let (flux, state) = (euler(&self.gas, &self.state_at(side), area), self.conserved_at(side));
            from_fn(|n| speed.mul_add(state[n], flux[n]))
        });
        let speeds = from_fn(|side| fastest[side] * self.temporary(LIMITER_SPEED, side as i32));
        (from_fn(|n| R::of(0.5) * (forward[n] + backward[n])), speeds)
    }
}
