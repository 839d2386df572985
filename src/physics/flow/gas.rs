//! An ideal gas in the units of the flow: `p = rho T / (gamma M²)`.
//!
//! The functions of this folder are only ever traced, so they need no inlining.

use super::settings::{FlowSettings, Viscosity};
use crate::grid::{GridPoint, parameters};
use crate::math::Real;
use crate::math::formula::Function;

/// A state has density, three velocities and temperature, or in conserved form mass, three momenta and energy.
pub const COMPONENTS: usize = 5;
pub const ENERGY: usize = 4;
pub type Components<R> = [R; COMPONENTS];

parameters! {
    pub struct Gas from 0 => {
        /// γ − 1, and its inverse
        gamma_minus_one,
        inverse_gamma_minus_one,
        /// 1 / 2γ
        half_inverse_gamma,
        /// `p = gas_constant rho T`
        gas_constant,
        /// The specific heat at constant volume.
        heat_capacity,
        /// γ times the gas constant: `c² = gamma_r T`.
        gamma_r,
        /// The dynamic viscosity at T = 1.
        viscosity,
        /// The thermal conductivity divided by the viscosity.
        conductivity,
        /// The largest diffusivity divided by the kinematic viscosity.
        diffusivity,
        /// Sutherland's constant, or the exponent of the power law.
        law,
        shock_threshold,
    }
}

impl Gas<f64> {
    pub fn new(settings: &FlowSettings) -> Self {
        const SUTHERLAND_KELVIN: f64 = 110.4;
        let (gamma, gamma_r, prandtl) = (settings.gamma.0, settings.mach.0.powi(-2), settings.prandtl.0);
        let heat_capacity = gamma_r / (gamma * (gamma - 1.0));
        Self {
            gamma_minus_one: gamma - 1.0,
            inverse_gamma_minus_one: 1.0 / (gamma - 1.0),
            half_inverse_gamma: 0.5 / gamma,
            gas_constant: gamma_r / gamma,
            heat_capacity,
            gamma_r,
            viscosity: settings.reynolds.map_or(0.0, |reynolds| 1.0 / reynolds.0),
            conductivity: gamma * heat_capacity / prandtl,
            diffusivity: (gamma / prandtl).max(4.0 / 3.0),
            law: match settings.viscosity {
                Viscosity::Power => settings.viscosity_exponent.0,
                _ => SUTHERLAND_KELVIN / settings.reference_temperature.0,
            },
            shock_threshold: settings.shock_threshold.0,
        }
    }
}

impl<R: Real> Gas<R> {
    pub fn viscosity_at(&self, law: Viscosity, temperature: R) -> R {
        match law {
            Viscosity::Sutherland => {
                self.viscosity * (R::of(1.0) + self.law) * temperature * temperature.sqrt() / (temperature + self.law)
            }
            Viscosity::Power => self.viscosity * Function::Power.over([temperature, self.law, self.law]),
            Viscosity::Constant => self.viscosity,
        }
    }
}

/// The offset of a point at `distance` along `axis`.
pub fn along(axis: usize, distance: i32) -> [i32; 3] {
    [0, 1, 2].map(|other| if other == axis { distance } else { 0 })
}

pub fn dot<R: Real>(a: [R; 3], b: [R; 3]) -> R {
    a[0].mul_add(b[0], a[1].mul_add(b[1], a[2] * b[2]))
}

/// Unlike [`Real::smaller`], this gives `a` if the two are equal or one is NaN.
pub fn smaller<R: Real>(a: R, b: R) -> R {
    R::select(b.less(a), b, a)
}

/// The sum of weights times values, in which no operation is spent on a weight of 0 or a leading 1.
pub fn weighted<R: Real>(terms: impl IntoIterator<Item = (f64, R)>) -> R {
    let add = |sum: Option<R>, (weight, value): (f64, R)| match (sum, weight) {
        (_, 0.0) => sum,
        (None, 1.0) => Some(value),
        (None, _) => Some(R::of(weight) * value),
        (Some(sum), _) => Some(R::of(weight).mul_add(value, sum)),
    };
    terms.into_iter().fold(None, add).unwrap_or(R::of(0.0))
}

#[derive(Clone, Copy)]
pub struct FlowState<R> {
    pub density: R,
    pub velocity: [R; 3],
    pub temperature: R,
}

impl<R: Real> FlowState<R> {
    pub fn of([density, u, v, w, temperature]: Components<R>) -> Self {
        Self { density, velocity: [u, v, w], temperature }
    }

    pub fn fields(&self) -> Components<R> {
        let [u, v, w] = self.velocity;
        [self.density, u, v, w, self.temperature]
    }

    /// Density, velocity and pressure. Ghosts extrapolate these, so that a contact discontinuity keeps a uniform
    /// pressure.
    pub fn primitives(&self, gas: &Gas<R>) -> Components<R> {
        Self { temperature: self.pressure(gas), ..*self }.fields()
    }

    pub fn from_primitives([density, u, v, w, pressure]: Components<R>, gas: &Gas<R>) -> Self {
        Self::of([density, u, v, w, pressure / (gas.gas_constant * density)])
    }

    pub fn select(mask: R::Mask, then: Self, otherwise: Self) -> Self {
        Self::of(std::array::from_fn(|n| R::select(mask, then.fields()[n], otherwise.fields()[n])))
    }

    /// Loads a state from the five fields that start at the field `first`.
    pub fn load(point: &impl GridPoint<Real = R>, first: usize, offset: [i32; 3]) -> Self {
        Self::of(std::array::from_fn(|n| point.load(first + n, offset)))
    }

    pub fn from_conserved([density, x, y, z, energy]: Components<R>, gas: &Gas<R>) -> Self {
        let inverse = R::of(1.0) / (density * gas.heat_capacity);
        let velocity = [x, y, z].map(|momentum| momentum * (inverse * gas.heat_capacity));
        Self { density, velocity, temperature: R::of(-0.5).mul_add(dot(velocity, [x, y, z]), energy) * inverse }
    }

    /// Turns a density or a temperature that is not positive into NaN, so that the check for finite values finds it.
    pub fn checked(self) -> Self {
        let positive = |value: R| R::select(R::of(0.0).less(value), value, R::of(f64::NAN));
        Self { density: positive(self.density), temperature: positive(self.temperature), ..self }
    }

    /// The kinetic energy per unit mass.
    pub fn kinetic_energy(&self) -> R {
        R::of(0.5) * dot(self.velocity, self.velocity)
    }

    /// The total enthalpy per unit mass.
    pub fn total_enthalpy(&self, gas: &Gas<R>) -> R {
        (gas.heat_capacity + gas.gas_constant).mul_add(self.temperature, self.kinetic_energy())
    }

    pub fn pressure(&self, gas: &Gas<R>) -> R {
        gas.gas_constant * self.density * self.temperature
    }

    pub fn sound_speed(&self, gas: &Gas<R>) -> R {
        (gas.gamma_r * self.temperature).sqrt()
    }

    pub fn conserved(&self, gas: &Gas<R>) -> Components<R> {
        let [x, y, z] = self.velocity.map(|speed| self.density * speed);
        [self.density, x, y, z, self.density * gas.heat_capacity.mul_add(self.temperature, self.kinetic_energy())]
    }
}
