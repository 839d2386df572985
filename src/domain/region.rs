//! A box of grid points.

use crate::device::{Extent, Window};
use crate::math::pieces::pieces;
use std::marker::PhantomData;

/// Indices that count from the domain's first point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Global {}

/// Indices that count from a block's first point, so that its lower ghosts are negative.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Local {}

/// The points from `start` up to, but not including, `end`, along x, y and z.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region<Frame> {
    pub start: [i64; 3],
    pub end: [i64; 3],
    frame: PhantomData<Frame>,
}

impl<Frame: Copy> Region<Frame> {
    pub fn new(start: [i64; 3], end: [i64; 3]) -> Self {
        Self { start, end, frame: PhantomData }
    }

    pub fn sized(start: [usize; 3], size: [usize; 3]) -> Self {
        Self::new([0; 3], size.map(|length| length as i64)).shifted(start.map(|index| index as i64))
    }

    pub fn size(&self) -> [usize; 3] {
        [0, 1, 2].map(|a| (self.end[a] - self.start[a]).max(0) as usize)
    }

    /// The shape of an array of the box: (nz, ny, nx).
    pub fn shape(&self) -> [usize; 3] {
        let [nx, ny, nz] = self.size();
        [nz, ny, nx]
    }

    pub fn volume(&self) -> usize {
        self.size().iter().product()
    }

    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let start = [0, 1, 2].map(|a| self.start[a].max(other.start[a]));
        let end = [0, 1, 2].map(|a| self.end[a].min(other.end[a]));
        Some(Self::new(start, end)).filter(|common| common.volume() > 0)
    }

    pub fn contains(&self, index: [i64; 3]) -> bool {
        (0..3).all(|a| (self.start[a]..self.end[a]).contains(&index[a]))
    }

    /// Boxes that share no point, and make up the part of this one that is outside `hole`.
    pub fn around(&self, hole: &Self) -> [Option<Self>; 6] {
        let (mut rest, mut parts) = (*self, [None; 6]);
        for axis in (0..3).rev() {
            let clamp = |index: i64| index.clamp(self.start[axis], self.end[axis]);
            let (start, end) = (clamp(hole.start[axis]), clamp(hole.end[axis]));
            parts[2 * axis] = rest.intersection(&rest.along(axis, self.start[axis], start));
            parts[2 * axis + 1] = rest.intersection(&rest.along(axis, end, self.end[axis]));
            rest = rest.along(axis, start, end);
        }
        parts
    }

    pub fn tile_count(&self, size: [usize; 3]) -> usize {
        (0..3).map(|a| self.size()[a].div_ceil(size[a])).product()
    }

    /// The tile with this `number`, counted with x fastest. The last tile along an axis may be smaller.
    pub fn tile(&self, size: [usize; 3], number: usize) -> Self {
        let [nx, ny, _] = [0, 1, 2].map(|a| self.size()[a].div_ceil(size[a]));
        let place = [number % nx, number / nx % ny, number / nx / ny];
        let tile = Self::sized([0, 1, 2].map(|a| place[a] * size[a]), size).shifted(self.start);
        tile.intersection(self).expect("tiles start within their box")
    }

    pub fn tiles(self, size: [usize; 3]) -> impl Iterator<Item = Self> {
        (0..self.tile_count(size)).map(move |number| self.tile(size, number))
    }

    /// The index of the first point of each row.
    pub fn rows(self) -> impl Iterator<Item = [i64; 3]> {
        let Self { start, end, .. } = self;
        (start[2]..end[2]).flat_map(move |k| (start[1]..end[1]).map(move |j| [start[0], j, k]))
    }

    /// The indices of all points, with x fastest.
    pub fn points(self) -> impl Iterator<Item = [i64; 3]> {
        self.rows().flat_map(move |[_, j, k]| (self.start[0]..self.end[0]).map(move |i| [i, j, k]))
    }

    /// The position of a point among [`Self::points`].
    #[inline(always)]
    pub fn position(&self, [i, j, k]: [i64; 3]) -> usize {
        let Self { start, end, .. } = self;
        (i - start[0] + (end[0] - start[0]) * (j - start[1] + (end[1] - start[1]) * (k - start[2]))) as usize
    }

    /// The points of `other` that are nearest to those of this box.
    pub fn clamped(&self, other: &Self) -> Self {
        let nearest = |index: [i64; 3]| [0, 1, 2].map(|a| index[a].clamp(other.start[a], other.end[a] - 1));
        Self::new(nearest(self.start), nearest(self.end.map(|end| end - 1)).map(|last| last + 1))
    }

    pub fn shifted(&self, by: [i64; 3]) -> Self {
        Self::new([0, 1, 2].map(|a| self.start[a] + by[a]), [0, 1, 2].map(|a| self.end[a] + by[a]))
    }

    pub fn grown(&self, by: [usize; 3]) -> Self {
        Self::new([0, 1, 2].map(|a| self.start[a] - by[a] as i64), [0, 1, 2].map(|a| self.end[a] + by[a] as i64))
    }

    /// The same box with other bounds along one axis.
    pub fn along(mut self, axis: usize, start: i64, end: i64) -> Self {
        (self.start[axis], self.end[axis]) = (start, end);
        self
    }

    /// The box with x and z swapped, which is how a Fortran-ordered array sees it.
    pub fn transposed(mut self) -> Self {
        self.start.reverse();
        self.end.reverse();
        self
    }

    /// Boxes of at most `limit` points that make up this one, in the order of its array.
    pub fn pieces(&self, limit: usize) -> impl Iterator<Item = Self> + use<Frame> {
        let origin = self.start;
        pieces(self.size(), limit).map(move |(start, size)| Self::sized(start, size).shifted(origin))
    }
}

impl Region<Global> {
    /// The same points, in the local indices of `block`.
    pub fn within(&self, block: &Self) -> Region<Local> {
        Region::new(self.start, self.end).shifted(block.start.map(|index| -index))
    }

    /// Where this box lies in a packed array of `whole`, whose values have `element` bytes.
    pub fn window_in(&self, whole: &Self, element: usize) -> (Window, Extent) {
        let in_bytes = |[x, y, z]: [usize; 3]| [x * element, y, z];
        let start = self.within(whole).start.map(|index| index as usize);
        (Window::packed(in_bytes(whole.size())).moved(in_bytes(start)), in_bytes(self.size()))
    }

    /// The `(offset, length)` of each contiguous run of this box in an array of a domain of `points`.
    pub fn runs(&self, points: [usize; 3]) -> impl Iterator<Item = (u64, usize)> + use<> {
        let size = self.size();
        let whole_axes = (0..2).take_while(|&a| size[a] == points[a]).count();
        let length = size[..=whole_axes].iter().product();
        let [nx, ny, _] = points.map(|length| length as i64);
        self.pieces(length).map(move |run| ((run.start[0] + nx * (run.start[1] + ny * run.start[2])) as u64, length))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_merge_whole_rows_and_planes_and_pass_32_bits() {
        let runs = |start, size| Region::sized(start, size).runs([8192; 3]).collect::<Vec<_>>();
        assert_eq!(runs([0, 0, 8190], [8192, 8192, 2]), [(8190 << 26, 2 << 26)]);
        assert_eq!(runs([0, 1, 0], [8192, 2, 2]), [(8192, 16384), ((1 << 26) + 8192, 16384)]);
        assert_eq!(runs([5, 0, 0], [3, 2, 1]), [(5, 3), (8197, 3)]);
    }
}
