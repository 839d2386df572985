//! The optional terms of the equations, and what they add to the speed that limits a step.

use super::Mhd;
use super::equations::{LNRHO, MhdRates, MhdState, POTENTIAL, VELOCITY};
use super::forcing::Kick;
use super::formulas::MhdPoint;
use super::sources::finite_or;
use crate::grid::{GridPoint, Parameters, parameters, runge_kutta};
use crate::math::vector::each_axis;
use crate::math::{Real, Vector};
use std::ops::Range;

parameters! {
    pub struct OptionalTerms from Kick::END => {
        /// Twice the angular velocity.
        coriolis_x,
        coriolis_y,
        coriolis_z,
        shear,
        /// The coefficient of the shock viscosity times the squared spacing, `C h^2`.
        shock,
        scalar_diffusivity,
        /// The signal speed that would limit the step as much as rotation, shear and hyperdiffusion do.
        steady_speed,
    }
}

/// The parameter slots of the hyperdiffusivities divided by `h^5`, one for each [kind](Mhd::kinds) of field.
pub const HYPERDIFFUSIVITIES: Range<usize> = OptionalTerms::END..OptionalTerms::END + 5;
/// The upwind operator is the sixth difference divided by this many spacings.
const UPWIND_DIVISOR: f64 = 60.0;
/// The factor by which the sixth difference multiplies the shortest wave.
const SIXTH_GAIN: f64 = 64.0;

impl<R: Real> OptionalTerms<R> {
    /// The Coriolis acceleration `-2 Omega x u`.
    pub fn coriolis(&self, velocity: Vector<R>) -> Vector<R> {
        velocity.cross(Vector([self.coriolis_x, self.coriolis_y, self.coriolis_z]))
    }
}

impl Mhd {
    pub fn write_optional_terms(&self, parameters: &mut Parameters) {
        let Mhd { settings, geometry, .. } = self;
        let (h, shear) = (geometry.smallest_spacing(), settings.shear.unwrap_or_default().0);
        let coriolis = Vector(settings.rotation.unwrap_or_default().map(|omega| 2.0 * omega.0));
        let hyper = settings.hyperdiffusion.unwrap_or_default().by_kind().map(|value| value.unwrap_or(0.0));
        let largest = self.kinds().into_iter().map(|kind| hyper[kind]).fold(0.0, f64::max);
        let decay = SIXTH_GAIN * largest * geometry.spacings().map(|h| h.powi(-6)).sum::<f64>();
        HYPERDIFFUSIVITIES.zip(hyper).for_each(|(slot, diffusivity)| parameters.set(slot, diffusivity / h.powi(5)));
        let Vector([coriolis_x, coriolis_y, coriolis_z]) = coriolis;
        let shock = settings.shock_viscosity.unwrap_or_default().0 * h * h;
        let scalar_diffusivity = settings.scalar.unwrap_or_default().diffusivity.0;
        let frequency = coriolis.squared().sqrt() + shear.abs();
        let steady_speed = h * frequency + decay * runge_kutta::speed_per_decay(geometry);
        let all = OptionalTerms { coriolis_x, coriolis_y, coriolis_z, shear, shock, scalar_diffusivity, steady_speed };
        all.write(parameters);
    }

    /// Each evolved field's kind: 0 is the density, 1 the velocity, 2 the potential, 3 the entropy and 4 the scalar.
    pub fn kinds(&self) -> Vec<usize> {
        let counts =
            [1, 3, 3 * usize::from(self.switches.magnetic), self.switches.entropy.into(), self.switches.scalar.into()];
        counts.into_iter().enumerate().flat_map(|(kind, count)| std::iter::repeat_n(kind, count)).collect()
    }
}

/// The rates of the evolved fields, to which the optional terms add one after another.
pub struct RateSums<R>(pub Vec<R>);

impl<R: Real> RateSums<R> {
    pub fn add(&mut self, field: usize, term: R) {
        self.0[field] = self.0[field] + term;
    }

    pub fn accelerate(&mut self, acceleration: Vector<R>) {
        each_axis!(a => self.add(VELOCITY + a, acceleration[a]));
    }
}

impl<R: Real, P: GridPoint<Real = R>> MhdPoint<'_, P> {
    /// The rates of the evolved fields, with every term that the case has.
    pub fn rates(&self) -> Vec<R> {
        let (Mhd { settings, switches, .. }, state, optional) = (self.mhd, self.state(), OptionalTerms::read(self));
        let MhdRates { lnrho, velocity, potential, entropy } = state.rates();
        let mut rates = RateSums([&[lnrho][..], &velocity.0].concat());
        rates.0.extend(potential.0.into_iter().filter(|_| switches.magnetic));
        rates.0.extend(switches.entropy.then_some(entropy));
        rates.0.extend(switches.scalar.then(|| self.scalar_rate()));
        for (axis, gravity) in settings.gravity.iter().flatten().enumerate() {
            rates.add(VELOCITY + axis, self.formula(gravity));
        }
        if settings.rotation.is_some() {
            rates.accelerate(optional.coriolis(state.velocity));
        }
        if settings.shear.is_some() {
            self.add_shear(&mut rates);
        }
        if switches.shock {
            self.add_shock_viscosity(&mut rates);
        }
        self.add_hyperdiffusion(&mut rates);
        for field in 0..switches.evolved() {
            self.source(field).into_iter().for_each(|source| rates.add(field, source));
        }
        rates.0
    }

    /// The rate of change of the entropy that a `heating` per unit mass causes.
    pub fn entropy_from(&self, heating: R) -> R {
        let state = self.state();
        heating * state.coeffs.inverse_t0 * state.inverse_t_ratio
    }

    /// The rate of the passive scalar, `-u.grad c + div(rho D grad c) / rho`.
    fn scalar_rate(&self) -> R {
        let (MhdState { at, velocity: u, .. }, field) = (self.state(), self.mhd.switches.scalar_field());
        let diffusion = at.laplacian(field) + at.grad(LNRHO).dot(at.grad(field));
        let rate = diffusion.mul_add(OptionalTerms::read(self).scalar_diffusivity, -u.dot(at.grad(field)));
        if self.mhd.switches.upwind { rate + each_axis!(a => u[a].abs()).dot(at.upwinding(field)) } else { rate }
    }

    /// The background shear flow along y, `S x`.
    fn shear_flow(&self) -> R {
        OptionalTerms::read(self).shear * self.coordinate(0, self.index(0))
    }

    /// The flow `S x` along y carries and stretches the fields, and has its part in the viscous stress
    /// (Brandenburg, Nordlund, Stein and Torkelsson, Astrophys. J. 446, 741, 1995).
    fn add_shear(&self, rates: &mut RateSums<R>) {
        let (MhdState { at, coeffs, velocity, .. }, switches) = (self.state(), self.mhd.switches);
        let (shear, zero) = (OptionalTerms::read(self).shear, R::of(0.0));
        if at.active[1] {
            (0..switches.evolved()).for_each(|field| rates.add(field, -(self.shear_flow() * at.first(field, 1))));
        }
        let stress = coeffs.viscosity * shear;
        let (along_x, along_y) = (stress * at.first(LNRHO, 1), stress * at.first(LNRHO, 0) - shear * velocity[0]);
        rates.accelerate(Vector([along_x, along_y, zero]));
        if switches.magnetic {
            rates.add(POTENTIAL, -(shear * at.value(POTENTIAL + 1)));
        }
        if switches.entropy {
            let strain = at.first(VELOCITY, 1) + at.first(VELOCITY + 1, 0);
            rates.add(switches.entropy_field(), self.entropy_from(stress * strain.mul_add(R::of(2.0), shear)));
        }
    }

    fn add_hyperdiffusion(&self, rates: &mut RateSums<R>) {
        let (Mhd { settings, geometry, .. }, at) = (self.mhd, self.state().at);
        let diffusivities = settings.hyperdiffusion.unwrap_or_default().by_kind();
        let ratio = |a: usize| if at.active[a] { geometry.smallest_spacing() / geometry.spacing[a] } else { 0.0 };
        let scales = each_axis!(a => R::of(UPWIND_DIVISOR * ratio(a).powi(5)));
        for (kind, field) in self.mhd.kinds().into_iter().zip(0..).filter(|&(kind, _)| diffusivities[kind].is_some()) {
            rates.add(field, self.parameter(HYPERDIFFUSIVITIES.start + kind) * at.upwinding(field).dot(scales));
        }
    }

    /// The signal speed of the plain equations, plus an equivalent speed for each optional term.
    pub fn signal_speed(&self) -> R {
        let (Mhd { settings, switches, geometry, .. }, mut speed) = (self.mhd, self.state().signal_speed());
        if !settings.has_optional_terms() {
            return speed;
        }
        let h = R::of(geometry.smallest_spacing());
        if settings.shear.is_some() && geometry.active()[1] {
            speed = speed + self.shear_flow().abs();
        }
        if switches.shock {
            speed = self.shock_viscosity().mul_add(R::of(runge_kutta::speed_per_diffusivity(geometry)), speed);
        }
        let gravity = settings.gravity.iter().flatten().map(|component| self.formula(component));
        let accelerations = gravity.chain((VELOCITY..VELOCITY + 3).filter_map(|field| self.source(field)));
        // A formula that is not finite is ignored here. The step itself then fails, and names the field and the place.
        let acceleration = accelerations.map(R::abs).reduce(R::add).map(|sum| finite_or(sum, R::of(0.0)));
        // This is about the speed that the gas gains by falling through one cell.
        let fall = acceleration.map(|acceleration| (acceleration * h).sqrt());
        let stiffness = self.stiffness().map(|rate| rate * h);
        fall.into_iter().chain(stiffness).fold(speed + OptionalTerms::read(self).steady_speed, R::add)
    }
}
