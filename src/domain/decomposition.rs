//! The cut of a periodic domain into blocks, and the halos between them.

use super::{Global, Local, Region};
use crate::error::{Error, Result};
use crate::math::formula::AXES;
use std::ops::Range;

/// One slab per rank, and one block per device. Blocks are numbered across all ranks.
#[derive(Clone, Debug)]
pub struct Decomposition {
    points: [usize; 3],
    /// Ghost layers on each side. An axis that the grid lacks has none.
    pub ghosts: [usize; 3],
    /// The last axis that the grid has.
    pub axis: usize,
    /// Each rank's first block, and then the number of blocks.
    first_block: Vec<usize>,
}

/// Points of block `from` that are ghosts of block `to`.
#[derive(Clone, Copy, Debug)]
pub struct Halo {
    pub from: usize,
    pub to: usize,
    pub source: Region<Local>,
    pub target: Region<Local>,
}

impl Decomposition {
    /// Cuts so that all blocks are equally thick, to within a layer. `devices` counts each rank's.
    pub fn new(points: [usize; 3], depth: usize, devices: &[usize]) -> Result<Self> {
        let axis = points.iter().rposition(|&length| length > 1).unwrap_or(0);
        let mut first_block = vec![0];
        for count in devices {
            first_block.push(first_block[first_block.len() - 1] + count);
        }
        let blocks = first_block[devices.len()];
        let most = (points[axis] / depth).max(1);
        if blocks > most {
            return Err(Error::input(format!(
                "{} points along {} cannot be cut into {blocks} blocks: each must be as thick as the halo ({depth}), \
                 so at most {most} blocks (ranks times devices per rank) work",
                points[axis], AXES[axis]
            )));
        }
        Ok(Self { points, ghosts: points.map(|length| if length > 1 { depth } else { 0 }), axis, first_block })
    }

    pub fn domain(&self) -> Region<Global> {
        Region::sized([0; 3], self.points)
    }

    pub fn ranks(&self) -> usize {
        self.first_block.len() - 1
    }

    pub fn blocks(&self) -> usize {
        self.first_block[self.ranks()]
    }

    pub fn blocks_of(&self, rank: usize) -> Range<usize> {
        self.first_block[rank]..self.first_block[rank + 1]
    }

    pub fn rank_of(&self, block: usize) -> usize {
        self.first_block.partition_point(|&first| first <= block) - 1
    }

    fn span(&self, blocks: Range<usize>) -> Region<Global> {
        let cut = |block: usize| (block * self.points[self.axis] / self.blocks()) as i64;
        self.domain().along(self.axis, cut(blocks.start), cut(blocks.end))
    }

    pub fn block(&self, block: usize) -> Region<Global> {
        self.span(block..block + 1)
    }

    pub fn slab(&self, rank: usize) -> Region<Global> {
        self.span(self.blocks_of(rank))
    }

    /// Along these axes a block has neighbours; along the others it fills its ghosts itself.
    pub fn cut_axes(&self) -> [bool; 3] {
        [0, 1, 2].map(|axis| axis == self.axis && self.blocks() > 1)
    }

    /// The blocks around `block`, each with the periodic shift that puts it there.
    fn neighbours(&self, block: usize) -> impl Iterator<Item = (usize, [i64; 3])> {
        let blocks = self.blocks() as i64;
        [-1, 1].into_iter().filter(move |_| blocks > 1).map(move |side| {
            let place = block as i64 + side;
            let mut shift = [0; 3];
            shift[self.axis] = place.div_euclid(blocks) * self.points[self.axis] as i64;
            (place.rem_euclid(blocks) as usize, shift)
        })
    }

    /// The halos that `block` receives. Along uncut axes they include the sender's own ghosts,
    /// which supplies the edges.
    pub fn halos_to(&self, block: usize) -> impl Iterator<Item = Halo> {
        let own = self.block(block);
        let cut = self.cut_axes();
        let wrapped = [0, 1, 2].map(|axis| if cut[axis] { 0 } else { self.ghosts[axis] });
        self.neighbours(block).filter_map(move |(from, shift)| {
            let image = self.block(from).shifted(shift);
            let common = image.grown(wrapped).intersection(&own.grown(self.ghosts))?;
            Some(Halo { from, to: block, source: common.within(&image), target: common.within(&own) })
        })
    }

    /// The halos that `rank` sends or receives, in an order that all ranks share.
    pub fn halos_of(&self, rank: usize) -> Vec<Halo> {
        let own = self.blocks_of(rank);
        let around = own.clone().flat_map(|block| self.neighbours(block)).map(|(block, _)| block);
        let receivers: std::collections::BTreeSet<usize> = own.clone().chain(around).collect();
        let halos = receivers.into_iter().flat_map(|block| self.halos_to(block));
        halos.filter(|halo| own.contains(&halo.from) || own.contains(&halo.to)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uneven_cuts_cover_the_last_axis() {
        let cut = Decomposition::new([5, 23, 1], 3, &[2, 1, 2]).unwrap();
        let starts: Vec<_> = (0..5).map(|block| cut.block(block).start[1]).collect();
        assert_eq!(starts, [0, 4, 9, 13, 18]);
        assert_eq!(cut.slab(2), Region::new([0, 13, 0], [5, 23, 1]));
        assert_eq!((0..5).map(|block| cut.rank_of(block)).collect::<Vec<_>>(), [0, 0, 1, 2, 2]);
        assert_eq!(cut.ghosts, [3, 3, 0]);
    }

    #[test]
    fn thin_blocks_are_refused_with_the_count_that_works() {
        assert!(Decomposition::new([8, 8, 20], 3, &[3, 3]).is_ok());
        let message = Decomposition::new([8, 8, 20], 3, &[3, 4]).unwrap_err().to_string();
        assert!(message.contains("at most 6 blocks"), "{message}");
    }
}
