//! The Euler flux along one axis. A first stage computes temporaries at each point, and a second combines them into the
//! flux through the face above the point.

use super::gas::{Components, FlowState, Gas, along, weighted};
use super::local_grid::LocalGrid;
use super::positivity;
use super::reconstruction::StencilValues;
use super::settings::{FlowSettings, FluxScheme, Variants};
use super::sparse::SparseVector;
use super::waves::{Eigenvectors, compose};
use crate::grid::metrics::first_derivative;
use crate::grid::{GridPoint, TEMPORARY};
use crate::math::Real;
use std::array::from_fn;

/// The numbers of a point's temporaries, in schemes that split the flux at points.
const FORWARD: usize = TEMPORARY;
const BACKWARD: usize = FORWARD + 5;
const SOUND: usize = BACKWARD + 5;
const LIMITER_SPEED: usize = SOUND + 1;

/// The entropy fix: the splitting is smoothed for wave speeds within about this fraction of the sound speed from 0.
const ENTROPY_FIX: f64 = 0.1;

pub struct Flux<'a, P: GridPoint> {
    pub grid: LocalGrid<'a, P>,
    pub gas: Gas<P::Real>,
    /// The first field of the state.
    pub state: usize,
    pub axis: usize,
}

/// The numerical flux at a face whose differences give the central derivative of this `radius`.
pub fn centred<R: Real>(radius: usize, at: impl Fn(i32) -> R) -> R {
    let weights = first_derivative(radius);
    weighted((0..radius).map(|n| (weights[n..].iter().sum(), at(n as i32 + 1) + at(-(n as i32)))))
}

/// The Euler flux through a face with this `area`.
pub fn euler<R: Real>(gas: &Gas<R>, state: &FlowState<R>, area: SparseVector<R>) -> Components<R> {
    let mass = state.density * area.dot(state.velocity);
    compose(state.velocity, mass, area.times(state.pressure(gas)), mass * (gas.heat_capacity * state.temperature))
}

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    pub(super) fn settings(&self) -> &FlowSettings {
        &self.grid.flow.settings
    }

    pub(super) fn state_at(&self, distance: i32) -> FlowState<R> {
        FlowState::load(self.grid.point, self.state, along(self.axis, distance))
    }

    pub(super) fn temporary(&self, number: usize, distance: i32) -> R {
        self.grid.point.load(number, along(self.axis, distance))
    }

    pub(super) fn is_split_at_faces(&self) -> bool {
        self.grid.is_curved() && self.settings().variants == Variants::Textbook
    }

    /// A point's temporaries, for a step of `dt`.
    pub fn at_point(&self, dt: R) -> Vec<R> {
        let (state, settings) = (self.state_at(0), self.settings());
        if settings.scheme == FluxScheme::Central {
            return self.split_form_variables(&state).into();
        }
        let courant = dt * self.grid.convective_rate(&state);
        let limiter = |fastest| settings.positivity.then(|| positivity::limiter_speed(fastest, courant));
        if self.is_split_at_faces() {
            return self.frozen_temporaries(&state, limiter(R::of(1.0)));
        }
        let limiter = limiter(self.grid.fastest(self.axis, &state));
        let (sound, needs_sound) = (state.sound_speed(&self.gas), settings.characteristic || settings.positivity);
        self.split(&state, sound).concat().into_iter().chain(needs_sound.then_some(sound)).chain(limiter).collect()
    }

    /// The forward and the backward part of the flux, as split by Steger and Warming, J. Comput. Phys. 40, 263 (1981).
    fn split(&self, state: &FlowState<R>, sound: R) -> [Components<R>; 2] {
        let (gas, area) = (&self.gas, self.grid.area(self.axis, 0));
        let (speed, acoustic) = (area.dot(state.velocity), area.length().times(sound).value());
        let speeds = [speed, speed - acoustic, speed + acoustic];
        let smoothed = |speed: R, squared_width: R| speed.mul_add(speed, squared_width).sqrt();
        let sizes = speeds.map(|speed| match (self.settings().variants, self.settings().splitting_epsilon.0) {
            (Variants::Textbook, _) => smoothed(speed, R::of(ENTROPY_FIX * ENTROPY_FIX) * acoustic * acoustic),
            (Variants::OpencfdScu, 0.0) => speed.abs(),
            (Variants::OpencfdScu, width) => smoothed(speed, R::of(width * width) * self.grid.epsilon_scale(self.axis)),
        });
        let share = R::of(0.5) * gas.half_inverse_gamma * state.density;
        [R::add, R::sub].map(|join| {
            let [entropy, slow, fast] = from_fn(|n| join(speeds[n], sizes[n]));
            let acoustic = share * (slow + fast);
            let mass = (share * (gas.gamma_minus_one + gas.gamma_minus_one)).mul_add(entropy, acoustic);
            let momentum = area.unit().times(share * sound * (fast - slow));
            compose(state.velocity, mass, momentum, acoustic * (sound * sound * gas.inverse_gamma_minus_one))
        })
    }

    /// The flux through the face between this point and the next.
    pub fn at_face(&self) -> Components<R> {
        let settings = self.settings();
        if settings.scheme == FluxScheme::Central {
            let flux = self.central(|distance| from_fn(|n| self.temporary(TEMPORARY + n, distance)));
            return self.along_sliding_walls(self.next_to_adiabatic_walls(flux));
        }
        let mut flux = if self.is_split_at_faces() { self.frozen_flux() } else { self.upwind() };
        if settings.scheme == FluxScheme::Hybrid {
            let is_smooth = self.is_smooth();
            let central = self.central(|distance| self.split_form_variables(&self.state_at(distance)));
            flux = from_fn(|n| R::select(is_smooth, central[n], flux[n]));
        }
        flux = self.along_sliding_walls(self.next_to_adiabatic_walls(flux));
        if !settings.positivity {
            return flux;
        }
        let unreconstructed = |n| self.temporary(FORWARD + n, 0) + self.temporary(BACKWARD + n, 1);
        let (first_order, speeds) = match self.is_split_at_faces() {
            true => self.lax_friedrichs(),
            false => (from_fn(unreconstructed), [0, 1].map(|side| self.temporary(LIMITER_SPEED, side))),
        };
        let sides = from_fn(|side| (self.state_at(side as i32).conserved(&self.gas), speeds[side]));
        positivity::limited(flux, first_order, sides)
    }

    /// The eigenvectors at the face. `sound` is the number of the temporary that holds the speed of sound.
    pub(super) fn waves(&self, sound: usize) -> Eigenvectors<R> {
        let mean = |of: &dyn Fn(i32) -> R| R::of(0.5) * (of(0) + of(1));
        Eigenvectors {
            gas: self.gas,
            velocity: from_fn(|a| mean(&|side| self.state_at(side).velocity[a])),
            sound: mean(&|side| self.temporary(sound, side)),
            normal: self.face_area().unit(),
        }
    }

    /// The reconstructed value at the face of a flux that moves forward, or else backward, which is the mirror image.
    pub(super) fn reconstructed(&self, is_forward: bool, at: impl Fn(i32) -> R) -> R {
        let line = StencilValues(from_fn(|node| at(if is_forward { node as i32 - 3 } else { 4 - node as i32 })));
        line.face(self.settings().scheme, self.settings().variants, self.grid.epsilon_scale(self.axis))
    }

    fn upwind(&self) -> Components<R> {
        let waves = self.settings().characteristic.then(|| self.waves(SOUND));
        let [forward, backward]: [Components<R>; 2] = [FORWARD, BACKWARD].map(|first| {
            let part = |n: usize, distance| {
                let flux: Components<R> = from_fn(|component| self.temporary(first + component, distance));
                waves.as_ref().map_or(flux[n], |waves| waves.amplitude(n, flux))
            };
            from_fn(|n| self.reconstructed(first == FORWARD, |distance| part(n, distance)))
        });
        let sum = from_fn(|n| forward[n] + backward[n]);
        waves.map_or(sum, |waves| waves.sum(sum))
    }
}
