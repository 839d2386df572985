//! The Euler flux along one axis: split at each point, and put together at the face above it.

use super::gas::{Components, ENERGY, Gas, State, along, dot, weighted};
use super::reconstruction::Line;
use super::settings::{Scheme, Settings, Variants};
use super::{positivity, viscous};
use crate::grid::Point;
use crate::grid::chain::TEMPORARY;
use crate::math::Real;
use std::array::from_fn;

/// The temporaries of a point, if the scheme splits its flux.
const FORWARD: usize = TEMPORARY;
const BACKWARD: usize = FORWARD + 5;
const SOUND: usize = BACKWARD + 5;
const RESERVE: usize = SOUND + 1;

/// In sound speeds, the width over which the splitting is rounded off, which keeps it smooth where a wave turns.
pub const ROUNDING: f64 = 0.1;

pub struct Flux<'a, P: Point> {
    pub settings: &'a Settings,
    pub point: &'a P,
    pub gas: Gas<P::Real>,
    /// The first field of the state.
    pub state: usize,
    pub axis: usize,
}

impl<R: Real, P: Point<Real = R>> Flux<'_, P> {
    fn state_at(&self, distance: i32) -> State<R> {
        State::load(self.point, self.state, along(self.axis, distance))
    }

    fn temporary(&self, number: usize, distance: i32) -> R {
        self.point.load(number, along(self.axis, distance))
    }

    /// A point's temporaries. `courant` is its own Courant number.
    pub fn at_point(&self, courant: R) -> Vec<R> {
        let (state, settings) = (self.state_at(0), self.settings);
        if settings.scheme == Scheme::Central {
            return self.carried(&state).into();
        }
        let sound = state.sound_speed(&self.gas);
        let reserve =
            settings.positivity.then(|| positivity::reserve(state.velocity[self.axis].abs() + sound, courant));
        let needs_sound = settings.characteristic || settings.positivity;
        self.split(&state, sound).concat().into_iter().chain(needs_sound.then_some(sound)).chain(reserve).collect()
    }

    /// Steger and Warming, J. Comput. Phys. 40, 263 (1981): the parts that go forward and backward.
    fn split(&self, state: &State<R>, sound: R) -> [Components<R>; 2] {
        let (gas, speed) = (&self.gas, state.velocity[self.axis]);
        let speeds = [speed, speed - sound, speed + sound];
        let sizes = speeds.map(|own| match self.settings.variants {
            Variants::Textbook => own.mul_add(own, R::of(ROUNDING * ROUNDING) * sound * sound).sqrt(),
            Variants::OpencfdScu => own.abs(),
        });
        let share = R::of(0.5) * gas.half_inverse_gamma * state.density;
        [R::add, R::sub].map(|join| {
            let [entropy, slow, fast] = from_fn(|n| join(speeds[n], sizes[n]));
            let acoustic = share * (slow + fast);
            let (mass, push) =
                ((share * (gas.excess + gas.excess)).mul_add(entropy, acoustic), share * sound * (fast - slow));
            self.compose(state.velocity, (mass, push), acoustic * (sound * sound * gas.inverse_excess), [None; 3])
        })
    }

    /// The flux of a `mass` that moves at `velocity`, with a `push` along the axis, `heat`, and `shear` across it.
    fn compose(&self, velocity: [R; 3], (mass, push): (R, R), heat: R, mut shear: [Option<R>; 3]) -> Components<R> {
        shear[self.axis] = Some(push);
        let [x, y, z] = from_fn(|a| shear[a].map_or(mass * velocity[a], |own| mass.mul_add(velocity[a], own)));
        let kinetic = mass.mul_add(R::of(0.5) * dot(velocity, velocity), heat);
        [mass, x, y, z, (0..3).fold(kinetic, |sum, a| shear[a].map_or(sum, |own| own.mul_add(velocity[a], sum)))]
    }

    /// The flux through the face between this point and the next.
    pub fn at_face(&self, epsilon_scale: R) -> Components<R> {
        let settings = self.settings;
        if settings.scheme == Scheme::Central {
            return self.central(|distance| from_fn(|n| self.temporary(TEMPORARY + n, distance)));
        }
        let mut flux = self.upwind(epsilon_scale);
        if settings.scheme == Scheme::Hybrid {
            let (is_smooth, central) =
                (self.is_smooth(), self.central(|distance| self.carried(&self.state_at(distance))));
            flux = from_fn(|n| R::select(is_smooth, central[n], flux[n]));
        }
        if !settings.positivity {
            return flux;
        }
        let first_order = from_fn(|n| self.temporary(FORWARD + n, 0) + self.temporary(BACKWARD + n, 1));
        let sides = [0, 1].map(|side| (self.state_at(side).conserved(&self.gas), self.temporary(RESERVE, side)));
        positivity::limited(flux, first_order, sides)
    }

    fn upwind(&self, epsilon_scale: R) -> Components<R> {
        let Settings { scheme, variants, characteristic, .. } = *self.settings;
        let mean = |of: &dyn Fn(i32) -> R| R::of(0.5) * (of(0) + of(1));
        let velocity = from_fn(|a| mean(&|side| self.state_at(side).velocity[a]));
        let sound = mean(&|side| self.temporary(SOUND, side));
        // The backward flux is the mirror image of a forward one.
        let [forward, backward]: [Components<R>; 2] =
            [(FORWARD, 1, 0), (BACKWARD, -1, 1)].map(|(first, sign, origin)| {
                let nodes: [Components<R>; 8] = from_fn(|node| {
                    let flux = from_fn(|n| self.temporary(first + n, origin + sign * (node as i32 - 3)));
                    if characteristic { self.waves(flux, velocity, sound) } else { flux }
                });
                from_fn(|n| Line(nodes.map(|node| node[n])).face(scheme, variants, epsilon_scale))
            });
        let sum: Components<R> = from_fn(|n| forward[n] + backward[n]);
        if !characteristic {
            return sum;
        }
        let (entropy, fast, slow) = (sum[0], sum[1 + self.axis], sum[ENERGY]);
        let heat = (fast + slow) * (sound * sound * self.gas.inverse_excess);
        self.compose(velocity, (entropy + (fast + slow), sound * (fast - slow)), heat, from_fn(|a| Some(sum[1 + a])))
    }

    /// The amplitudes of the waves in a `flux`: entropy, the fast wave in the place of the axis and shear in the
    /// others, and the slow wave.
    fn waves(&self, [mass, x, y, z, energy]: Components<R>, velocity: [R; 3], sound: R) -> Components<R> {
        let half_inverse = R::of(0.5) / sound;
        let relative: [R; 3] = from_fn(|a| (-velocity[a]).mul_add(mass, [x, y, z][a]));
        let internal = (R::of(0.5) * dot(velocity, velocity)).mul_add(mass, energy) - dot(velocity, [x, y, z]);
        let half_acoustic = internal * ((self.gas.excess + self.gas.excess) * half_inverse * half_inverse);
        let [entropy, slow] =
            [R::of(-2.0).mul_add(half_acoustic, mass), (-half_inverse).mul_add(relative[self.axis], half_acoustic)];
        let mut waves = [entropy, relative[0], relative[1], relative[2], slow];
        waves[1 + self.axis] = half_inverse.mul_add(relative[self.axis], half_acoustic);
        waves
    }

    /// Density, velocity, total enthalpy and pressure.
    fn carried(&self, state: &State<R>) -> [R; 6] {
        let ([u, v, w], gas) = (state.velocity, &self.gas);
        let enthalpy = (gas.heat_capacity + gas.gas_constant).mul_add(state.temperature, state.kinetic_energy());
        [state.density, u, v, w, enthalpy, state.pressure(gas)]
    }

    /// The split form of Kennedy and Gruber as the flux of Pirozzoli, J. Comput. Phys. 229, 7180 (2010). Its
    /// convection neither makes nor destroys kinetic energy.
    fn central(&self, carried: impl Fn(i32) -> [R; 6]) -> Components<R> {
        let weights = viscous::first_derivative(self.settings.radius());
        let pairs = || {
            (1..).zip(weights).flat_map(|(apart, &weight)| (1 - apart..=0).map(move |low| (weight, low, low + apart)))
        };
        let mut flux = [R::of(0.0); 5];
        for (weight, low, high) in pairs() {
            let sum: [R; 6] = from_fn(|n| carried(low)[n] + carried(high)[n]);
            let mass = R::of(0.25 * weight) * sum[0] * sum[1 + self.axis];
            flux = from_fn(|n| mass.mul_add(if n == 0 { R::of(2.0) } else { sum[n] }, flux[n]));
        }
        let pressure = |apart: i32| carried(apart)[5] + carried(1 - apart)[5];
        flux[1 + self.axis] = flux[1 + self.axis]
            + weighted((0..weights.len()).map(|n| (weights[n..].iter().sum(), pressure(n as i32 + 1))));
        flux
    }

    /// Whether the second differences of density and temperature are small at all points near the face.
    fn is_smooth(&self) -> R::Mask {
        let excess = |(field, centre): (usize, i32)| {
            let at = |distance| self.point.load(self.state + field, along(self.axis, centre + distance));
            let (outer, twice) = (at(-1) + at(1), at(0) + at(0));
            (-self.gas.shock_threshold).mul_add(outer + twice, (outer - twice).abs())
        };
        let all = [0, ENERGY].into_iter().flat_map(|field| (-2..=3).map(move |centre| (field, centre)));
        all.map(excess).reduce(R::larger).expect("there are some").less(R::of(0.0))
    }
}
