//! The boundary conditions of a leapfrog, as a map from any index to the stored point that has its value.

use super::LeapfrogStorage;
use crate::domain::{Global, Local, Region};
use crate::grid::{Block, GridGeometry};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WaveFace {
    Periodic,
    /// `u[-i] = u[i]`
    Mirror,
    /// `u[-i] = -u[i]`, so that `u` is 0 on the face.
    Fixed,
    /// An absorbing layer outside the grid, beyond which `u` is 0.
    Absorbing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WaveBoundaries {
    /// For each axis, the conditions at its low and its high face.
    pub faces: [[WaveFace; 2]; 3],
    /// The grid with its absorbing layers, and without them.
    pub(super) stored: Region<Global>,
    pub(super) grid: Region<Global>,
}

impl WaveBoundaries {
    /// An axis that the `geometry` does not bound is periodic, whatever its `faces` say.
    pub fn new(faces: [[WaveFace; 2]; 3], geometry: &GridGeometry) -> Self {
        let faces =
            [0, 1, 2].map(|axis| if geometry.ends.bounded[axis] { faces[axis] } else { [WaveFace::Periodic; 2] });
        Self { faces, stored: geometry.with_layers(), grid: geometry.region() }
    }

    pub fn active(&self) -> [bool; 3] {
        self.grid.size().map(|length| length > 1)
    }

    pub fn absorbs(&self, axis: usize) -> bool {
        self.faces[axis].contains(&WaveFace::Absorbing)
    }

    /// The stored point that has the value of `index` along `axis`, and the sign of that value. The sign is 0 where `u`
    /// is always 0.
    pub fn source_index(&self, axis: usize, mut index: i64) -> (i64, i8) {
        let edges = [self.stored.start[axis], self.stored.end[axis] - 1];
        if self.faces[axis][0] == WaveFace::Periodic {
            return (index.rem_euclid(edges[1] + 1), 1);
        }
        let mut sign = 1;
        while index <= edges[0] || index >= edges[1] {
            let side = usize::from(index >= edges[1]);
            match (self.faces[axis][side], index == edges[side]) {
                (WaveFace::Fixed, true) | (WaveFace::Absorbing, false) => return (edges[side], 0),
                (_, true) => break,
                (WaveFace::Fixed, false) => sign = -sign,
                (_, false) => {}
            }
            index = 2 * edges[side] - index;
        }
        (index, sign)
    }

    /// The part of `region` that does not lie beyond an absorbing layer.
    pub(super) fn clipped(&self, mut region: Region<Global>) -> Region<Global> {
        for (axis, [low, high]) in self.faces.into_iter().enumerate() {
            if low == WaveFace::Absorbing {
                region.start[axis] = region.start[axis].max(self.stored.start[axis]);
            }
            if high == WaveFace::Absorbing {
                region.end[axis] = region.end[axis].min(self.stored.end[axis]);
            }
        }
        region
    }

    /// The parts of `region` that lie in the two layers of `axis`.
    pub(super) fn layers(&self, axis: usize, region: &Region<Global>) -> [Option<Region<Global>>; 2] {
        let Self { stored, grid, .. } = self;
        [(stored.start[axis], grid.start[axis]), (grid.end[axis], stored.end[axis])]
            .map(|(start, end)| region.intersection(&region.along(axis, start, end)))
    }

    /// The planes on which `u` is 0.
    pub(super) fn fixed_faces(&self) -> impl Iterator<Item = Region<Global>> {
        let faces = (0..6).map(|n| (n / 2, n % 2)).filter(|&(axis, side)| self.faces[axis][side] == WaveFace::Fixed);
        faces.map(|(axis, side)| {
            let layer = side as i64 * (self.grid.end[axis] - 1);
            self.stored.along(axis, layer, layer + 1)
        })
    }
}

/// The local index that a ghost copies along one axis, and the sign of the copy, as in `leapfrog.cuh`.
pub type GhostSource = [i32; 2];

/// Maps each ghost of a block to the point of the same block whose value it has, by reflection or periodicity.
pub struct GhostMap {
    /// For each axis in turn, the low ghosts and then the high ones. A ghost that a halo fills maps to itself.
    pub table: Vec<GhostSource>,
    size: [usize; 3],
    ghosts: [usize; 3],
    /// For each face, the ghosts that one step reads and no halo fills.
    pub faces: [Option<Region<Local>>; 6],
}

impl GhostMap {
    pub fn new(storage: &LeapfrogStorage, block: &Block) -> Self {
        let (walls, size, ghosts) = (&storage.walls, block.layout.size, block.layout.ghosts);
        let (mut table, mut faces) = (Vec::new(), [None; 6]);
        for axis in (0..3).filter(|&axis| ghosts[axis] > 0) {
            let (origin, length, depth) = (block.region.start[axis], size[axis] as i64, ghosts[axis] as i64);
            let is_halo = block.cut_axes[axis] && walls.faces[axis][0] == WaveFace::Periodic;
            for index in (-depth..0).chain(length..length + depth) {
                let (source, sign) =
                    if is_halo { (origin + index, 1) } else { walls.source_index(axis, origin + index) };
                // The back ends read without checking bounds.
                assert!((-depth..length + depth).contains(&(source - origin)));
                table.push([(source - origin) as i32, sign.into()]);
            }
            let is_end = [origin == walls.stored.start[axis], origin + length == walls.stored.end[axis]];
            for (side, start) in [-(storage.radius as i64), length].into_iter().enumerate() {
                let face = block.layout.interior().along(axis, start, start + storage.radius as i64);
                faces[2 * axis + side] = (is_end[side] && !is_halo).then_some(face);
            }
        }
        Self { table, size, ghosts, faces }
    }

    /// The index that `index` along `axis` copies, and the sign of the copy.
    #[inline(always)]
    pub fn source_of(&self, axis: usize, index: i64) -> (i64, i32) {
        let length = self.size[axis] as i64;
        if (0..length).contains(&index) {
            return (index, 1);
        }
        let middle = 2 * self.ghosts[..axis].iter().sum::<usize>() + self.ghosts[axis];
        let [source, sign] = self.table[(middle as i64 + if index < 0 { index } else { index - length }) as usize];
        (source.into(), sign)
    }
}

#[cfg(test)]
mod tests {
    use super::WaveFace::*;
    use super::*;
    use crate::grid::Ends;

    fn reflected(faces: [WaveFace; 2]) -> Vec<i64> {
        let layers = [faces.map(|face| usize::from(face == Absorbing)), [0; 2], [0; 2]];
        let ends = Ends { bounded: [faces[0] != Periodic, false, false], layers };
        let geometry = GridGeometry { ends, ..GridGeometry::unit(1, [3, 1, 1]) };
        let walls = WaveBoundaries::new([faces; 3], &geometry);
        (-4..7).map(|index| walls.source_index(0, index)).map(|(index, sign)| i64::from(sign) * (10 + index)).collect()
    }

    #[test]
    fn an_index_is_reflected_as_often_as_it_takes() {
        assert_eq!(reflected([Periodic; 2]), [12, 10, 11, 12, 10, 11, 12, 10, 11, 12, 10]);
        assert_eq!(reflected([Mirror; 2]), [10, 11, 12, 11, 10, 11, 12, 11, 10, 11, 12]);
        assert_eq!(reflected([Fixed, Mirror]), [0, -11, -12, -11, 0, 11, 12, 11, 0, -11, -12]);
        assert_eq!(reflected([Absorbing, Fixed]), [0, 0, 0, 9, 10, 11, 0, -11, -10, -9, 0]);
    }
}
