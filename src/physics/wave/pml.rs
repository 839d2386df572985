//! A perfectly matched layer (Bérenger 1994), in the convolutional form of Roden and Gedney (2000).
//!
//! In a layer each derivative `g` along the axis is divided by `1 + σ / (α + iω)`, which in time is `g -> g + m` with
//! the memory variable `m_t = -(α + σ) m - σ g`. The second derivative is the difference of two such fluxes, half a
//! point to either side, divided once more. A point stores `m` for both fluxes, so it reads no neighbour's.

use super::equations::{Differences, StepCoefficients};
use crate::grid::blocking::U;
use crate::grid::{GridGeometry, GridPass, GridPoint, Parameters};
use crate::math::Real;

/// A continuous layer reflects `exp(-loss cos θ)` of a wave at the angle θ, so grazing waves need a large loss. The
/// grid allows this much loss per point of the layer.
const LOSS_PER_POINT: f64 = 1.6;
/// The least loss of a whole layer, however thin.
const LEAST_LOSS: f64 = 14.0;
/// α, times the time in which a wave crosses the layer. Without it a constant `u` could drift.
const FREQUENCY_SHIFT: f64 = 0.05;

/// The parameters of each axis: the grid's last index, `σ dt` at a depth of one point, and `1 + α dt`.
const SLOTS_PER_AXIS: usize = 3;

pub fn write_damping(geometry: &GridGeometry, width: usize, distance_per_step: f64, parameters: &mut Parameters) {
    for axis in 0..3 {
        let crossings = distance_per_step / (width as f64 * geometry.spacing[axis]);
        // σ rises as the cube of the depth.
        let deepest = 2.0 * (LOSS_PER_POINT * width as f64).max(LEAST_LOSS) * crossings;
        let numbers =
            [(geometry.points[axis] - 1) as f64, deepest / (width as f64).powi(3), 1.0 + FREQUENCY_SHIFT * crossings];
        let slots = StepCoefficients::END + SLOTS_PER_AXIS * axis..;
        slots.zip(numbers).for_each(|(slot, value)| parameters.set(slot, value));
    }
}

#[derive(Clone, Copy)]
pub struct Absorption<const REACH: usize, const AXIS: usize> {
    pub differences: Differences<REACH>,
    /// The first of the three fields of memory variables.
    pub memory: usize,
}

impl<const REACH: usize, const AXIS: usize> Absorption<REACH, AXIS> {
    /// The memory variable `m` after an implicit step with the derivative `g`, at `shift` points from this one.
    #[inline(always)]
    fn next_memory<R: Real, P: GridPoint<Real = R>>(&self, point: &P, memory: usize, shift: f64, g: R) -> R {
        let first = StepCoefficients::END + SLOTS_PER_AXIS * AXIS;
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
        let (of_below, of_above) = (self.next_memory(point, 0, -0.5, below), self.next_memory(point, 1, 0.5, above));
        let inner = of_above - of_below;
        let outer = self.next_memory(point, 2, 0.0, above - below + inner);
        let next = self.differences.accelerated(point.previous(U), point, inner + outer);
        point.store(0, next);
        point.store(1, of_below);
        point.store(2, of_above);
        point.store(3, outer);
    }
}
