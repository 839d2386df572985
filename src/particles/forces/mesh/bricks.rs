//! The part of a periodic mesh that each block's atoms touch, and its pieces in the slabs of the transform.

use crate::device::{Extent, Window};
use crate::domain::FractionalBox;
use std::ops::Range;

/// A box of points that may wrap around the mesh, and is no larger than the mesh.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Brick {
    pub first: [usize; 3],
    pub size: [usize; 3],
}

/// A box that lies in one brick and one slab, without wrapping.
#[derive(Clone, Copy, Debug)]
pub struct BrickPiece {
    pub in_brick: [usize; 3],
    pub in_slab: [usize; 3],
    pub size: [usize; 3],
}

impl Brick {
    /// The brick for atoms within `margins` of fractional `bounds`. Each touches the `order` points at and below it.
    pub fn around(bounds: FractionalBox, margins: [f64; 3], points: [usize; 3], order: usize) -> Self {
        let [low, high] = bounds;
        let point = |a: usize, fraction: f64| (fraction * points[a] as f64).floor() as i64;
        let lowest = [0, 1, 2].map(|a| point(a, low[a] - margins[a]));
        let size = [0, 1, 2].map(|a| ((point(a, high[a] + margins[a]) - lowest[a]) as usize + order).min(points[a]));
        let wrapped = |a: usize| (lowest[a] + 1 - order as i64).rem_euclid(points[a] as i64) as usize;
        Self { first: [0, 1, 2].map(|a| if size[a] < points[a] { wrapped(a) } else { 0 }), size }
    }

    pub fn volume(&self) -> usize {
        self.size.iter().product()
    }

    /// The pieces that the brick has in common with the slab of these z `planes`.
    pub fn pieces(&self, points: [usize; 3], planes: Range<usize>) -> Vec<BrickPiece> {
        // The overlaps along one axis, each as its start in the brick, its start in the slab, and its length.
        let runs = |a: usize| -> Vec<[usize; 3]> {
            let within = if a == 2 { planes.clone() } else { 0..points[a] };
            let overlap = |wrap: usize| {
                let start = (within.start + wrap).max(self.first[a]);
                let end = (within.end + wrap).min(self.first[a] + self.size[a]);
                (start < end).then(|| [start - self.first[a], start - wrap - within.start, end - start])
            };
            [0, points[a]].into_iter().filter_map(overlap).collect()
        };
        let piece = |runs: [[usize; 3]; 3]| {
            let [in_brick, in_slab, size] = [0, 1, 2].map(|part| runs.map(|run| run[part]));
            BrickPiece { in_brick, in_slab, size }
        };
        let lines = runs(2).into_iter().flat_map(|z| runs(1).into_iter().map(move |y| (y, z)));
        lines.flat_map(|(y, z)| runs(0).into_iter().map(move |x| [x, y, z])).map(piece).collect()
    }
}

impl BrickPiece {
    pub fn extent(&self, point_bytes: usize) -> Extent {
        [self.size[0] * point_bytes, self.size[1], self.size[2]]
    }

    pub fn volume(&self) -> usize {
        self.size.iter().product()
    }
}

/// The window of an array of this `size` that starts at the point `at`.
pub fn window(size: [usize; 3], at: [usize; 3], point_bytes: usize) -> Window {
    Window::packed([size[0] * point_bytes, size[1], size[2]]).moved([at[0] * point_bytes, at[1], at[2]])
}
