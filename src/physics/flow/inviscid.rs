//! The Euler flux along one axis: prepared at each point, and put together at the face above it.

use super::gas::{Components, ENERGY, Gas, State, along, weighted};
use super::positivity;
use super::reconstruction::Line;
use super::settings::{Scheme, Settings, Variants};
use super::space::Space;
use super::sparse::{Part, Sparse};
use super::waves::{Waves, compose};
use crate::grid::Point;
use crate::grid::chain::TEMPORARY;
use crate::grid::metrics::first_derivative;
use crate::math::Real;
use std::array::from_fn;

/// The temporaries of a point, if the scheme splits its flux there.
const FORWARD: usize = TEMPORARY;
const BACKWARD: usize = FORWARD + 5;
const SOUND: usize = BACKWARD + 5;
const RESERVE: usize = SOUND + 1;

/// In sound speeds, the width over which the splitting is rounded off, which keeps it smooth where a wave turns.
const ROUNDING: f64 = 0.1;

pub struct Flux<'a, P: Point> {
    pub space: Space<'a, P>,
    pub gas: Gas<P::Real>,
    /// The first field of the state.
    pub state: usize,
    pub axis: usize,
}

/// The value at the face whose differences are the central derivative of this `radius`.
pub fn centred<R: Real>(radius: usize, at: impl Fn(i32) -> R) -> R {
    let weights = first_derivative(radius);
    weighted((0..radius).map(|n| (weights[n..].iter().sum(), at(n as i32 + 1) + at(-(n as i32)))))
}

/// The Euler flux through a face with this `area`.
pub fn euler<R: Real>(gas: &Gas<R>, state: &State<R>, area: Sparse<R>) -> Components<R> {
    let mass = state.density * area.dot(state.velocity);
    compose(state.velocity, mass, area.times(state.pressure(gas)), mass * (gas.heat_capacity * state.temperature))
}

impl<R: Real, P: Point<Real = R>> Flux<'_, P> {
    pub(super) fn settings(&self) -> &Settings {
        &self.space.flow.settings
    }

    pub(super) fn state_at(&self, distance: i32) -> State<R> {
        State::load(self.space.point, self.state, along(self.axis, distance))
    }

    pub(super) fn temporary(&self, number: usize, distance: i32) -> R {
        self.space.point.load(number, along(self.axis, distance))
    }

    fn is_split_at_faces(&self) -> bool {
        self.space.is_curved() && self.settings().variants == Variants::Textbook
    }

    /// A point's temporaries, for a step of `dt`.
    pub fn at_point(&self, dt: R) -> Vec<R> {
        let (state, settings) = (self.state_at(0), self.settings());
        if settings.scheme == Scheme::Central {
            return self.carried(&state).into();
        }
        let courant = dt * self.space.convective_rate(&state);
        let reserve = settings.positivity.then(|| positivity::reserve(self.space.fastest(self.axis, &state), courant));
        if self.is_split_at_faces() {
            return self.for_frozen(&state, reserve);
        }
        let (sound, needs_sound) = (state.sound_speed(&self.gas), settings.characteristic || settings.positivity);
        self.split(&state, sound).concat().into_iter().chain(needs_sound.then_some(sound)).chain(reserve).collect()
    }

    /// Steger and Warming, J. Comput. Phys. 40, 263 (1981): the parts that go forward and backward.
    fn split(&self, state: &State<R>, sound: R) -> [Components<R>; 2] {
        let (gas, area) = (&self.gas, self.space.area(self.axis, 0));
        let (speed, acoustic) = (area.dot(state.velocity), area.length().times(sound).value());
        let speeds = [speed, speed - acoustic, speed + acoustic];
        let sizes = speeds.map(|own| match (self.settings().variants, self.settings().splitting_epsilon.0) {
            (Variants::Textbook, _) => own.mul_add(own, R::of(ROUNDING * ROUNDING) * acoustic * acoustic).sqrt(),
            (Variants::OpencfdScu, 0.0) => own.abs(),
            (Variants::OpencfdScu, epsilon) => {
                own.mul_add(own, R::of(epsilon * epsilon) * self.space.epsilon_scale(self.axis)).sqrt()
            }
        });
        let share = R::of(0.5) * gas.half_inverse_gamma * state.density;
        [R::add, R::sub].map(|join| {
            let [entropy, slow, fast] = from_fn(|n| join(speeds[n], sizes[n]));
            let acoustic = share * (slow + fast);
            let mass = (share * (gas.excess + gas.excess)).mul_add(entropy, acoustic);
            let push = area.unit().times(share * sound * (fast - slow));
            compose(state.velocity, mass, push, acoustic * (sound * sound * gas.inverse_excess))
        })
    }

    /// The flux through the face between this point and the next.
    pub fn at_face(&self) -> Components<R> {
        let settings = self.settings();
        if settings.scheme == Scheme::Central {
            return self.central(|distance| from_fn(|n| self.temporary(TEMPORARY + n, distance)));
        }
        let mut flux = if self.is_split_at_faces() { self.frozen() } else { self.upwind() };
        if settings.scheme == Scheme::Hybrid {
            let (is_smooth, central) =
                (self.is_smooth(), self.central(|distance| self.carried(&self.state_at(distance))));
            flux = from_fn(|n| R::select(is_smooth, central[n], flux[n]));
        }
        if !settings.positivity {
            return flux;
        }
        let (first_order, reserve) = match self.is_split_at_faces() {
            true => (self.lax_friedrichs(), super::frozen::RESERVE),
            false => (from_fn(|n| self.temporary(FORWARD + n, 0) + self.temporary(BACKWARD + n, 1)), RESERVE),
        };
        let sides = [0, 1].map(|side| (self.state_at(side).conserved(&self.gas), self.temporary(reserve, side)));
        positivity::limited(flux, first_order, sides)
    }

    pub(super) fn face_area(&self) -> Sparse<R> {
        self.space.area(self.axis, 0).mean(self.space.area(self.axis, 1))
    }

    /// At the face, given the temporary that is the speed of `sound`.
    pub(super) fn waves(&self, sound: usize) -> Waves<R> {
        let mean = |of: &dyn Fn(i32) -> R| R::of(0.5) * (of(0) + of(1));
        Waves {
            gas: self.gas,
            velocity: from_fn(|a| mean(&|side| self.state_at(side).velocity[a])),
            sound: mean(&|side| self.temporary(sound, side)),
            normal: self.face_area().unit(),
        }
    }

    /// The value at the face of what moves `forward`, or else backward, which is the mirror image.
    pub(super) fn reconstructed(&self, is_forward: bool, at: impl Fn(i32) -> R) -> R {
        let line = Line(from_fn(|node| at(if is_forward { node as i32 - 3 } else { 4 - node as i32 })));
        line.face(self.settings().scheme, self.settings().variants, self.space.epsilon_scale(self.axis))
    }

    fn upwind(&self) -> Components<R> {
        let waves = self.settings().characteristic.then(|| self.waves(SOUND));
        let [forward, backward]: [Components<R>; 2] = [FORWARD, BACKWARD].map(|first| {
            from_fn(|n| {
                self.reconstructed(first == FORWARD, |distance| {
                    let flux: Components<R> = from_fn(|own| self.temporary(first + own, distance));
                    waves.as_ref().map_or(flux[n], |waves| waves.amplitude(n, flux))
                })
            })
        });
        let sum = from_fn(|n| forward[n] + backward[n]);
        waves.map_or(sum, |waves| waves.sum(sum))
    }

    /// Density, velocity, total enthalpy and pressure.
    fn carried(&self, state: &State<R>) -> [R; 6] {
        let ([u, v, w], gas) = (state.velocity, &self.gas);
        let enthalpy = (gas.heat_capacity + gas.gas_constant).mul_add(state.temperature, state.kinetic_energy());
        [state.density, u, v, w, enthalpy, state.pressure(gas)]
    }

    /// The split form of Kennedy and Gruber as the flux of Pirozzoli, J. Comput. Phys. 229, 7180 (2010) and 230, 2997
    /// (2011). Its convection neither makes nor destroys kinetic energy.
    fn central(&self, carried: impl Fn(i32) -> [R; 6]) -> Components<R> {
        let (radius, area) = (self.settings().radius(), |distance| self.space.area(self.axis, distance));
        let apart = (1..).zip(first_derivative(radius));
        let pairs = apart.flat_map(|(apart, &weight)| (1 - apart..=0).map(move |low| (weight, low, low + apart)));
        let mut flux = [R::of(0.0); 5];
        for (weight, low, high) in pairs {
            let sum: [R; 6] = from_fn(|n| carried(low)[n] + carried(high)[n]);
            let mass = R::of(0.25 * weight) * sum[0] * area(low).mean(area(high)).dot([sum[1], sum[2], sum[3]]);
            flux = from_fn(|n| mass.mul_add(if n == 0 { R::of(2.0) } else { sum[n] }, flux[n]));
        }
        for a in (0..3).filter(|&a| !matches!(area(0).0[a], Part::Zero)) {
            flux[1 + a] = flux[1 + a] + centred(radius, |at| area(at).0[a].times(carried(at)[5]).value());
        }
        flux
    }

    /// Whether the second differences of density and temperature are small at all points near the face.
    fn is_smooth(&self) -> R::Mask {
        let excess = |(field, centre): (usize, i32)| {
            let at = |distance| self.state_at(centre + distance).fields()[field];
            let (outer, twice) = (at(-1) + at(1), at(0) + at(0));
            (-self.gas.shock_threshold).mul_add(outer + twice, (outer - twice).abs())
        };
        let all = [0, ENERGY].into_iter().flat_map(|field| (-2..=3).map(move |centre| (field, centre)));
        all.map(excess).reduce(R::larger).expect("there are some").less(R::of(0.0))
    }
}
