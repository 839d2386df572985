//! Boundary closures: how walls, outflows and sponges change the rates at the points on and near them.

use super::conditions::{Condition, Face, Sponge};
use super::gas::{Components, smaller};
use super::inviscid::Flux;
use crate::grid::GridPoint;
use crate::math::Real;
use std::array::from_fn;

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// The cell's gain of mass, momentum and energy from the Euler fluxes through its faces `below` and `above`. A
    /// point that `is_interior` is not on a boundary face.
    pub fn gain(&self, [below, above]: [Components<R>; 2], is_interior: bool) -> Components<R> {
        let is_across = |face: &Face| face.axis == self.axis;
        let mut gain = from_fn(|n| below[n] - above[n]);
        if !is_interior {
            for face in self.grid.flow.faces_with(Condition::is_solid).filter(is_across) {
                gain = self.in_half_cell(face, [above, below][face.side], gain);
            }
            gain = self.without_incoming(gain);
        }
        for face in self.grid.flow.faces_with(|_| true).filter(is_across) {
            if let Some(sponge) = &face.conditions.sponge {
                gain = self.damped(gain, sponge, self.grid.distance(face));
            }
        }
        gain
    }

    /// Adds a sponge's relaxation to the `gain`. Its rate rises with the square of the depth into the sponge, and never
    /// exceeds that of the fastest wave, so the step stays stable.
    fn damped(&self, gain: Components<R>, sponge: &Sponge, distance: R) -> Components<R> {
        let (state, points) = (self.state_at(0), sponge.points as f64);
        let depth = R::of(-1.0 / points).mul_add(distance, R::of(1.0)).larger(R::of(0.0));
        let rate =
            smaller(R::of(sponge.strength / points) * depth * depth, R::of(1.0)) * self.grid.fastest(self.axis, &state);
        let wanted = self.grid.prescribed(&sponge.state, [0; 3], self.grid.time_before());
        let (present, wanted) = (state.conserved(&self.gas), wanted.conserved(&self.gas));
        from_fn(|n| R::select(distance.less(R::of(points)), rate.mul_add(wanted[n] - present[n], gain[n]), gain[n]))
    }
}
