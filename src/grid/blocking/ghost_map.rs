//! Maps each ghost of a block to the point of the same block whose value it has, by reflection or periodicity.

use super::{LeapfrogStorage, WaveFace};
use crate::domain::{Local, Region};
use crate::grid::block::Block;

/// The local index that a ghost copies along one axis, and the sign of the copy, as in `leapfrog.cuh`.
pub type GhostSource = [i32; 2];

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
