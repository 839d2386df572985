//! The part of a periodic mesh that each block's atoms touch, and its pieces in the shares of the mesh's owners.

use crate::device::{Extent, Window};
use crate::domain::{FractionalBox, Global, Region};

/// A box of points that may wrap around the mesh, and is no larger than the mesh.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Brick {
    pub first: [usize; 3],
    pub size: [usize; 3],
}

/// A box that lies in one brick and in one owner's share.
#[derive(Clone, Copy, Debug)]
pub struct BrickPiece {
    pub in_brick: [usize; 3],
    pub in_share: [usize; 3],
    pub size: [usize; 3],
}

/// What becomes of a brick that wraps around an axis of which an owner has all points.
#[derive(Clone, Copy, PartialEq)]
pub enum AtSeam {
    Cut,
    /// The piece wraps around the share too.
    Wrap,
}

impl Brick {
    /// The brick for atoms within `margins` of fractional `bounds`. Each touches the `order` points at and below it.
    /// Bounds without a volume hold no atoms, and get no points.
    pub fn around(bounds: FractionalBox, margins: [f64; 3], points: [usize; 3], order: usize) -> Self {
        let [low, high] = bounds;
        if (0..3).any(|a| low[a] == high[a]) {
            return Self::default();
        }
        let point = |a: usize, fraction: f64| (fraction * points[a] as f64).floor() as i64;
        let lowest = [0, 1, 2].map(|a| point(a, low[a] - margins[a]));
        let size = [0, 1, 2].map(|a| ((point(a, high[a] + margins[a]) - lowest[a]) as usize + order).min(points[a]));
        let wrapped = |a: usize| (lowest[a] + 1 - order as i64).rem_euclid(points[a] as i64) as usize;
        Self { first: [0, 1, 2].map(|a| if size[a] < points[a] { wrapped(a) } else { 0 }), size }
    }

    pub fn volume(&self) -> usize {
        self.size.iter().product()
    }

    /// The pieces that the brick has in common with an owner's `share` of a mesh of these `points`.
    pub fn pieces(&self, points: [usize; 3], share: Region<Global>, at_seam: AtSeam) -> Vec<BrickPiece> {
        // The overlaps along one axis, each as its start in the brick, its start in the share, and its length.
        let runs = |a: usize| -> Vec<[usize; 3]> {
            let within = share.start[a] as usize..share.end[a] as usize;
            if at_seam == AtSeam::Wrap && within.len() == points[a] && self.size[a] > 0 {
                return vec![[0, self.first[a], self.size[a]]];
            }
            let overlap = |wrap: usize| {
                let start = (within.start + wrap).max(self.first[a]);
                let end = (within.end + wrap).min(self.first[a] + self.size[a]);
                (start < end).then(|| [start - self.first[a], start - wrap - within.start, end - start])
            };
            [0, points[a]].into_iter().filter_map(overlap).collect()
        };
        let piece = |runs: [[usize; 3]; 3]| {
            let [in_brick, in_share, size] = [0, 1, 2].map(|part| runs.map(|run| run[part]));
            BrickPiece { in_brick, in_share, size }
        };
        let lines = runs(2).into_iter().flat_map(|z| runs(1).into_iter().map(move |y| (y, z)));
        lines.flat_map(|(y, z)| runs(0).into_iter().map(move |x| [x, y, z])).map(piece).collect()
    }
}

impl BrickPiece {
    pub fn volume(&self) -> usize {
        self.size.iter().product()
    }

    /// The copy of the piece between two `windows`, with rows as long as both allow.
    pub fn copy(&self, mut windows: [Window; 2], point_bytes: usize) -> ([Window; 2], Extent) {
        let mut extent = [self.size[0] * point_bytes, self.size[1], self.size[2]];
        for _ in 0..2 {
            let [bytes, rows, layers] = extent;
            if windows.iter().all(|window| window.row_pitch == bytes) {
                let by_layer = |Window { offset, layer_pitch, .. }| Window {
                    offset,
                    row_pitch: layer_pitch,
                    layer_pitch: layers * layer_pitch,
                };
                (windows, extent) = (windows.map(by_layer), [bytes * rows, layers, 1]);
            }
        }
        (windows, extent)
    }
}

/// The window of an array of this `size` that starts at the point `at`.
pub fn window(size: [usize; 3], at: [usize; 3], point_bytes: usize) -> Window {
    Window::packed([size[0] * point_bytes, size[1], size[2]]).moved([at[0] * point_bytes, at[1], at[2]])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sole_owner_gets_a_brick_as_one_run_of_bytes() {
        let (points, brick) = ([12, 10, 8], Brick { first: [9, 8, 6], size: [5, 6, 4] });
        let whole = Region::sized([0; 3], points);
        assert_eq!(brick.pieces(points, whole, AtSeam::Cut).len(), 8);
        let [piece] = brick.pieces(points, whole, AtSeam::Wrap)[..] else { panic!("there are several pieces") };
        assert_eq!(piece.copy([window(brick.size, piece.in_brick, 4); 2], 4).1, [4 * brick.volume(), 1, 1]);
    }
}
