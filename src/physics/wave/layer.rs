//! A perfectly matched layer (Bérenger 1994), in the convolutional form of Roden and Gedney (2000).
//!
//! In a layer each derivative along the axis is divided by `1 + σ / (α + iω)`, which in time is
//! `g -> g + m` with `m_t = -(α + σ) m - σ g`. The second derivative is the difference of two such fluxes, half a
//! point to either side, divided once more. A point keeps its own memory of both fluxes, so that it needs none of
//! its neighbours'.

use super::equations::{Differences, Numbers};
use crate::grid::blocking::U;
use crate::grid::{GridGeometry, GridPass, GridPoint, Parameters};
use crate::math::Real;

/// Without discretisation a layer returns `exp(-loss cos θ)` of a wave at the angle θ. Grazing waves need a large loss,
/// and the grid allows this much per point of the layer,
const LOSS_PER_POINT: f64 = 1.6;
/// and a thin layer needs this much in all.
const LEAST_LOSS: f64 = 14.0;
/// α, in crossings of the layer. Without it a constant `u` could drift.
const SHIFT: f64 = 0.05;

/// The parameters of each axis: the grid's last index, `σ dt` at a depth of one point, and `1 + α dt`.
const SLOTS: usize = 3;

pub fn write_profiles(geometry: &GridGeometry, width: usize, distance_per_step: f64, parameters: &mut Parameters) {
    for axis in 0..3 {
        let crossings = distance_per_step / (width as f64 * geometry.spacing[axis]);
        // σ rises as the cube of the depth.
        let deepest = 2.0 * (LOSS_PER_POINT * width as f64).max(LEAST_LOSS) * crossings;
        let numbers = [(geometry.points[axis] - 1) as f64, deepest / (width as f64).powi(3), 1.0 + SHIFT * crossings];
        (Numbers::END + SLOTS * axis..).zip(numbers).for_each(|(slot, value)| parameters.set(slot, value));
    }
}

#[derive(Clone, Copy)]
pub struct Absorption<const REACH: usize, const AXIS: usize> {
    pub differences: Differences<REACH>,
    /// The first of its fields.
    pub memory: usize,
}

impl<const REACH: usize, const AXIS: usize> Absorption<REACH, AXIS> {
    /// `m` after an implicit step under `g`, at `shift` points from this one.
    #[inline(always)]
    fn remembered<R: Real, P: GridPoint<Real = R>>(&self, point: &P, memory: usize, shift: f64, g: R) -> R {
        let first = Numbers::END + SLOTS * AXIS;
        let (last, damping, decay) = (point.parameter(first), point.parameter(first + 1), point.parameter(first + 2));
        // The layer starts half a point out, where the last point of the grid has its outer flux.
        let index = point.index(AXIS);
        let depth = (R::of(-0.5 - shift) - index).larger(index - last + R::of(shift - 0.5));
        let sigma = damping * depth * depth * depth;
        (-sigma).mul_add(g, point.load(self.memory + memory, [0; 3])) / (decay + sigma)
    }
}

impl<const REACH: usize, const AXIS: usize> GridPass for Absorption<REACH, AXIS> {
    #[inline(always)]
    fn evaluate<P: GridPoint>(&self, point: &mut P) {
        let (below, above) = (Differences::<REACH>::flux(point, AXIS, 0), Differences::<REACH>::flux(point, AXIS, 1));
        let (of_below, of_above) = (self.remembered(point, 0, -0.5, below), self.remembered(point, 1, 0.5, above));
        let inner = of_above - of_below;
        let outer = self.remembered(point, 2, 0.0, above - below + inner);
        let next = self.differences.accelerated(point.previous(U), point, inner + outer);
        point.store(0, next);
        point.store(1, of_below);
        point.store(2, of_above);
        point.store(3, outer);
    }
}
