//! Viscous stresses and the conduction of heat, from central differences.

use super::gas::{ENERGY, FlowState, Gas, along, dot, weighted};
use super::local_grid::LocalGrid;
use super::sparse::SparseVector;
use crate::grid::GridPoint;
use crate::grid::metrics::first_derivative;
use crate::math::Real;
use std::array::from_fn;

/// The stored fluxes: six stresses, and then the flux of energy along each axis.
pub const FLUXES: usize = 9;
/// The components of the stress, in Voigt's order. That puts (i, j) at `6 - i - j` unless i = j.
pub const STRESSES: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [1, 2], [0, 2], [0, 1]];

/// The numbers of the stored fluxes of the three momenta and of energy along `axis`.
pub fn fluxes_along(axis: usize) -> [usize; 4] {
    from_fn(|n| match n {
        3 => STRESSES.len() + axis,
        _ if n == axis => axis,
        _ => 6 - axis - n,
    })
}

/// The viscous fluxes of the three momenta and of energy through a face with this `area`.
pub fn face_fluxes<R: Real>(area: SparseVector<R>, flux: impl Fn(usize) -> R) -> [R; 4] {
    from_fn(|n| area.dot(from_fn(|axis| flux(fluxes_along(axis)[n]))))
}

/// The central derivative at unit spacing, from the values that `at` gives at each distance.
pub fn slope<R: Real>(radius: usize, at: impl Fn(i32) -> R) -> R {
    weighted((1..=radius).rev().map(|m| (first_derivative(radius)[m - 1], at(m as i32) - at(-(m as i32)))))
}

/// The derivative of a field along an index axis, where it is not to be the central difference.
type Derivative<'a, R> = &'a dyn Fn(usize, usize) -> Option<R>;

pub struct Gradients<R> {
    pub state: FlowState<R>,
    /// The derivative of each field along each axis.
    pub of_field: [[R; 3]; 5],
    pub viscosity: R,
}

impl<R: Real> Gradients<R> {
    /// The gradients of the state that starts at the field `first`.
    pub fn new(grid: &LocalGrid<impl GridPoint<Real = R>>, first: usize) -> Self {
        Self::with(grid, first, &|_, _| None)
    }

    pub fn with(grid: &LocalGrid<impl GridPoint<Real = R>>, first: usize, given: Derivative<R>) -> Self {
        let (point, settings) = (grid.point, &grid.flow.settings);
        let central = |field, axis| slope(settings.radius(), |distance| point.load(field, along(axis, distance)));
        let gradient = |field| grid.gradient(|axis| given(field, axis).unwrap_or_else(|| central(field, axis)));
        let state = FlowState::load(point, first, [0; 3]);
        let viscosity = Gas::read(point).viscosity_at(settings.viscosity, state.temperature);
        Self { state, of_field: from_fn(|field| gradient(first + field)), viscosity }
    }

    /// `∂u_component / ∂x_axis`
    pub fn grad_u(&self, component: usize, axis: usize) -> R {
        self.of_field[1 + component][axis]
    }

    pub fn divergence(&self) -> R {
        self.grad_u(0, 0) + self.grad_u(1, 1) + self.grad_u(2, 2)
    }

    pub fn vorticity(&self) -> [R; 3] {
        from_fn(|a| self.grad_u((a + 2) % 3, (a + 1) % 3) - self.grad_u((a + 1) % 3, (a + 2) % 3))
    }

    /// `mu (∇u + ∇uᵀ - 2/3 div u)`
    pub fn stress(&self, i: usize, j: usize) -> R {
        let strain = self.grad_u(i.min(j), i.max(j)) + self.grad_u(i.max(j), i.min(j));
        self.viscosity * if i == j { R::of(-2.0 / 3.0).mul_add(self.divergence(), strain) } else { strain }
    }

    /// `k ∇T`
    pub fn conduction(&self, gas: &Gas<R>, axis: usize) -> R {
        gas.conductivity * self.viscosity * self.of_field[ENERGY][axis]
    }

    pub fn fluxes(&self, gas: &Gas<R>) -> Vec<R> {
        let energy = |axis| dot(self.state.velocity, from_fn(|n| self.stress(n, axis))) + self.conduction(gas, axis);
        STRESSES.iter().map(|&[i, j]| self.stress(i, j)).chain((0..3).map(energy)).collect()
    }
}
