//! The face between a point and the next on a curved grid, and what the fluxes do where the grid has a kink.
//!
//! A flux of high order weighs each point of its stencil with that point's own metrics. Where those turn or grow
//! abruptly, as round a sharp edge, this is wrong by as much as the flux itself, and unstable. There all points take
//! the metrics of the face instead, as in a method of finite volumes. Either way a uniform stream stays uniform.

use super::gas::{dot, smaller};
use super::inviscid::{Flux, centred};
use super::sparse::{SparseComponent::Value, SparseVector};
use crate::grid::GridPoint;
use crate::math::Real;
use std::array::from_fn;

/// The grid counts as smooth while the metrics change by less than this fraction from one point to the next, and as
/// kinked from √2 times that. A circle of 21 points is just smooth.
const SMOOTH_CHANGE: f64 = 0.3;

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// The area vector of the face: its normal, whose length is the face's area.
    pub(super) fn face_area(&self) -> SparseVector<R> {
        let area = |distance| self.grid.area(self.axis, distance);
        if !self.is_split_at_faces() {
            return area(0).mean(area(1));
        }
        let radius = self.settings().metric_radius();
        SparseVector(from_fn(|a| match area(0).0[a] {
            Value(_) => Value(centred(radius, |distance| area(distance).dense()[a])),
            known => known,
        }))
    }

    /// A weight that is 1 where the grid is smooth at the face, and 0 at a kink.
    pub(super) fn grid_smoothness(&self) -> R {
        let [below, above] = [0, 1].map(|distance| self.grid.area(self.axis, distance).dense());
        let (change, face) = (from_fn(|a| above[a] - below[a]), self.face_area().dense());
        let squared_share = dot(change, change) / dot(face, face);
        smaller(R::of(-SMOOTH_CHANGE.powi(-2)).mul_add(squared_share, R::of(2.0)), R::of(1.0)).larger(R::of(0.0))
    }

    /// The metrics with which the face's flux weighs the point at a `distance`.
    pub(super) fn smoothed_area(&self, distance: i32) -> SparseVector<R> {
        let at_point = self.grid.area(self.axis, distance);
        if !self.is_split_at_faces() {
            return at_point;
        }
        let smoothness = self.grid_smoothness();
        at_point.mul_add(smoothness, self.face_area().times(R::of(1.0) - smoothness))
    }
}
