//! Viscous stresses and the conduction of heat, from central differences.

use super::gas::{ENERGY, Gas, State, along, dot, weighted};
use super::settings::Settings;
use super::stages::Spacing;
use crate::grid::Point;
use crate::math::Real;
use std::array::from_fn;

/// The stored fluxes: six stresses, and then the flux of energy along each axis.
pub const FLUXES: usize = 9;
pub const STRESSES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [1, 2], [0, 2], [0, 1]];

/// Which of them are the fluxes of the three momenta and of energy along `axis`.
pub fn fluxes_along(axis: usize) -> [usize; 4] {
    from_fn(|n| match n {
        3 => STRESSES.len() + axis,
        _ if n == axis => axis,
        _ => 6 - axis - n,
    })
}

/// The weights of `f[m] - f[-m]`, from m = 1.
pub fn first_derivative(radius: usize) -> &'static [f64] {
    match radius {
        3 => &[3.0 / 4.0, -3.0 / 20.0, 1.0 / 60.0],
        _ => &[4.0 / 5.0, -1.0 / 5.0, 4.0 / 105.0, -1.0 / 280.0],
    }
}

/// The derivative of a field at unit spacing.
pub fn slope<P: Point>(point: &P, field: usize, axis: usize, radius: usize) -> P::Real {
    let rise = |m: i32| point.load(field, along(axis, m)) - point.load(field, along(axis, -m));
    weighted((1..=radius).rev().map(|m| (first_derivative(radius)[m - 1], rise(m as i32))))
}

/// A state with its derivatives.
pub struct Gradients<R> {
    pub state: State<R>,
    /// By field and axis.
    pub of: [[R; 3]; 5],
    pub viscosity: R,
}

impl<R: Real> Gradients<R> {
    pub fn new(point: &impl Point<Real = R>, first: usize, settings: &Settings, active: [bool; 3]) -> Self {
        let (state, inverse) = (State::load(point, first, [0; 3]), Spacing::read(point).inverse());
        let derivative = |field, axis: usize| {
            if active[axis] { inverse[axis] * slope(point, first + field, axis, settings.radius()) } else { R::of(0.0) }
        };
        let viscosity = Gas::read(point).viscosity_at(settings.viscosity, state.temperature);
        Self { state, of: from_fn(|field| from_fn(|axis| derivative(field, axis))), viscosity }
    }

    /// Of the velocity's `component` along `axis`.
    pub fn shear(&self, component: usize, axis: usize) -> R {
        self.of[1 + component][axis]
    }

    pub fn divergence(&self) -> R {
        self.shear(0, 0) + self.shear(1, 1) + self.shear(2, 2)
    }

    pub fn vorticity(&self) -> [R; 3] {
        from_fn(|a| self.shear((a + 2) % 3, (a + 1) % 3) - self.shear((a + 1) % 3, (a + 2) % 3))
    }

    /// `mu (∇u + ∇uᵀ - 2/3 div u)`
    pub fn stress(&self, i: usize, j: usize) -> R {
        let strain = self.shear(i.min(j), i.max(j)) + self.shear(i.max(j), i.min(j));
        self.viscosity * if i == j { R::of(-2.0 / 3.0).mul_add(self.divergence(), strain) } else { strain }
    }

    /// `k ∇T`
    pub fn conduction(&self, gas: &Gas<R>, axis: usize) -> R {
        gas.conductivity * self.viscosity * self.of[ENERGY][axis]
    }

    pub fn fluxes(&self, gas: &Gas<R>) -> Vec<R> {
        let energy = |axis| dot(self.state.velocity, from_fn(|n| self.stress(n, axis))) + self.conduction(gas, axis);
        STRESSES.iter().map(|&[i, j]| self.stress(i, j)).chain((0..3).map(energy)).collect()
    }
}
