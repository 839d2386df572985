//! Which rank reads or writes which part of an array in a file, and the moves between that and the blocks.
//!
//! File systems need large requests. Where a rank's own points lie in long runs in the file, they are its share, and
//! nothing moves. Otherwise the array is cut into contiguous shares, each large enough for one request.

use super::{Block, FieldTerm, FieldView, Fields, OutputLattice};
use crate::comm::{ShuffleMessage, chunk_bytes};
use crate::device::{Device, HostBuffer, Stream};
use crate::domain::{Decomposition, Global, Region};
use crate::error::Result;
use crate::math::Real;
use crate::math::real::with_float;

/// A box of lattice points that lies in one block and in one share.
#[derive(Clone, Copy)]
struct CommonBox {
    /// The rank at the other end.
    peer: usize,
    /// The number of the block among those of its rank.
    block: usize,
    part: Region<Global>,
}

/// The boxes that this rank copies, sends and receives to move one array between its file and the blocks.
pub struct FileShares {
    pub lattice: OutputLattice,
    /// This rank's share: the lattice points that it reads or writes, of which there may be none.
    pub share: Region<Global>,
    element: usize,
    /// The boxes that lie in this rank's blocks and in its share.
    local: Vec<CommonBox>,
    /// The boxes that lie in this rank's blocks and in the shares of other ranks.
    in_blocks: Vec<CommonBox>,
    /// The boxes that lie in the blocks of other ranks and in this rank's share.
    in_share: Vec<CommonBox>,
}

impl FileShares {
    /// Each rank's share of an array whose elements have `element` bytes.
    pub fn by_rank(cut: &Decomposition, lattice: &OutputLattice, element: usize) -> Vec<Option<Region<Global>>> {
        let slabs: Vec<_> = (0..cut.ranks()).map(|rank| lattice.within(&cut.slab(rank))).collect();
        let is_large = |(_, length): (u64, usize)| length * element >= chunk_bytes();
        if slabs.iter().flatten().all(|slab| slab.runs(lattice.points).next().is_some_and(is_large)) {
            return slabs;
        }
        let shares = contiguous(lattice.points, (lattice.count() * element / chunk_bytes()).clamp(1, cut.ranks()));
        let mut by_rank = vec![None; cut.ranks()];
        for (number, share) in shares.iter().enumerate() {
            by_rank[number * cut.ranks() / shares.len()] = Some(*share);
        }
        by_rank
    }

    pub fn new(Fields { decomposition: cut, shape, machine, .. }: &Fields, lattice: OutputLattice) -> Self {
        let (rank, element) = (machine.comm.rank(), shape.precision.bytes());
        let shares = Self::by_rank(cut, &lattice, element);
        let common = |block: usize, owner: usize, peer: usize| {
            let part = lattice.within(&cut.block(block))?.intersection(shares[owner].as_ref()?)?;
            Some(CommonBox { peer, block: block - cut.blocks_of(cut.rank_of(block)).start, part })
        };
        let held = cut.blocks_of(rank).flat_map(|block| (0..cut.ranks()).map(move |owner| (block, owner)));
        let (local, in_blocks) =
            held.filter_map(|(block, owner)| common(block, owner, owner)).partition(|held| held.peer == rank);
        let others = (0..cut.blocks()).filter(|block| !cut.blocks_of(rank).contains(block));
        let in_share = others.filter_map(|block| common(block, rank, cut.rank_of(block))).collect();
        let share = shares[rank].unwrap_or(Region::new([0; 3], [0; 3]));
        Self { lattice, share, element, local, in_blocks, in_share }
    }

    pub fn bytes(&self) -> usize {
        self.share.volume() * self.element
    }

    /// Fills `share` with the values of a term. Every rank calls this.
    pub fn gather(&self, view: FieldView, term: &FieldTerm, share: &mut HostBuffer) -> Result<()> {
        let Fields { blocks, machine, .. } = view.fields;
        let (share, host) = (share.for_copies(), Stream::new(&Device::Cpu)?);
        let place = |part: &Region<Global>, bytes: &[u8]| {
            let (window, extent) = part.window_in(&self.share, self.element);
            host.upload((share, window), bytes, extent)
        };
        if self.lattice.averaged.contains(&true) {
            let (means, runs) = (view.averages(term, &self.lattice)?, self.share.runs(self.lattice.points));
            let in_share = runs.flat_map(|(first, length)| &means[first as usize..][..length]);
            let placed = with_float!(view.fields.shape.precision, F => {
                let values: Vec<_> = in_share.map(|&mean| F::of(mean)).collect();
                if values.is_empty() { Ok(()) } else { place(&self.share, bytemuck::cast_slice(&values)) }
            });
            return machine.comm.agree(placed);
        }
        let stored_field = term.as_stored().filter(|_| self.lattice.stride == 1);
        let copy = |CommonBox { block, part, .. }: &CommonBox| match stored_field {
            Some(field) => {
                let (block, (window, extent)) = (&blocks[*block], part.window_in(&self.share, self.element));
                block.stream.copy((share, window), block.field_box(field, &self.lattice.bounding_box(part)).0, extent)
            }
            None => view.sample(&blocks[*block], term, &self.lattice, part, place),
        };
        let pack = |CommonBox { block, part, .. }: &CommonBox, mut message: &mut [u8]| {
            view.sample(&blocks[*block], term, &self.lattice, part, |_, bytes| {
                message.split_off_mut(..bytes.len()).expect("the pieces make up the part").copy_from_slice(bytes);
                Ok(())
            })
        };
        let copied = self.local.iter().try_for_each(copy);
        let unpack = |common: &CommonBox, bytes: &[u8]| place(&common.part, bytes);
        let (sent, received) = (self.messages(&self.in_blocks), self.messages(&self.in_share));
        let moved = machine.comm.shuffle(sent, received, pack, unpack);
        machine.comm.agree(copied.and(moved).and(finish_copies(blocks)))
    }

    /// Sets a field from each rank's `share` of the whole grid. Every rank calls this.
    pub fn scatter(&self, fields: &mut Fields, field: usize, share: &mut HostBuffer) -> Result<()> {
        fields.has_stale_ghosts = true;
        let Fields { blocks, machine, .. } = &*fields;
        let (share, host) = (share.for_copies(), Stream::new(&Device::Cpu)?);
        let copied = self.local.iter().try_for_each(|CommonBox { block, part, .. }| {
            let (block, (window, extent)) = (&blocks[*block], part.window_in(&self.share, self.element));
            block.stream.copy(block.field_box(field, &self.lattice.bounding_box(part)).0, (share, window), extent)
        });
        let pack = |CommonBox { part, .. }: &CommonBox, message: &mut [u8]| {
            let (window, extent) = part.window_in(&self.share, self.element);
            host.download(message, (share, window), extent)
        };
        let unpack = |CommonBox { block, part, .. }: &CommonBox, bytes: &[u8]| {
            blocks[*block].upload_box(field, &self.lattice.bounding_box(part), bytes)
        };
        let (sent, received) = (self.messages(&self.in_share), self.messages(&self.in_blocks));
        let moved = machine.comm.shuffle(sent, received, pack, unpack);
        machine.comm.agree(copied.and(moved).and(finish_copies(blocks)))
    }

    fn messages(&self, boxes: &[CommonBox]) -> Vec<ShuffleMessage<CommonBox>> {
        let split = |&whole: &CommonBox| {
            whole.part.pieces(chunk_bytes() / self.element).map(move |part| CommonBox { part, ..whole })
        };
        let message =
            |label: CommonBox| ShuffleMessage { peer: label.peer, bytes: label.part.volume() * self.element, label };
        boxes.iter().flat_map(split).map(message).collect()
    }
}

fn finish_copies(blocks: &[Block]) -> Result<()> {
    blocks.iter().try_for_each(|block| block.stream.synchronize())
}

/// Cuts an array into at most `most` boxes, each contiguous: groups of planes, or else of rows, or else of points.
fn contiguous(points: [usize; 3], most: usize) -> Vec<Region<Global>> {
    let mut boxes = vec![Region::sized([0; 3], points)];
    for axis in (0..3).rev() {
        let count = (most / boxes.len()).min(points[axis]);
        let cut = |number: usize| (number * points[axis] / count) as i64;
        boxes = boxes.iter().flat_map(|whole| (0..count).map(|n| whole.along(axis, cut(n), cut(n + 1)))).collect();
    }
    boxes
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::{HaloLoad, RankMap};
    use crate::grid::GridGeometry;

    #[test]
    fn four_thousand_boxes_are_written_in_large_runs_of_about_equal_size() {
        for side in [256, 1024, 4096] {
            let geometry = GridGeometry::unit(3, [side; 3]);
            let load = HaloLoad::periodic(geometry.points, 3, 64);
            let ranks = RankMap { devices: vec![1; 4096], nodes: (0..4096).map(|rank| rank / 4).collect() };
            let cut = Decomposition::new(&load, &ranks, [Some(16); 3]).unwrap();
            for (stride, layers) in [(1, [None; 3]), (3, [None; 3]), (1, [Some(5), None, None])] {
                let lattice = OutputLattice::new(&geometry, stride, layers);
                let shares = FileShares::by_rank(&cut, &lattice, 8);
                let runs: Vec<_> = shares.iter().flatten().flat_map(|share| share.runs(lattice.points)).collect();
                let end = runs.iter().fold(0, |next, &(start, length)| {
                    assert!(start == next && 8 * length >= (8 * lattice.count()).min(chunk_bytes() / 2));
                    assert!(8 * length <= 4 * (8 * lattice.count() / 4096).max(chunk_bytes()));
                    next + length as u64
                });
                assert_eq!(end, lattice.count() as u64);
            }
        }
    }

    #[test]
    fn shares_are_single_runs_that_cover_the_array_and_use_most_ranks() {
        for most in 1..=7 * 5 * 3 {
            let shares = contiguous([7, 5, 3], most);
            assert!((most.div_ceil(4)..=most).contains(&shares.len()), "{most}");
            let end = shares.iter().fold(0, |next, share| {
                assert_eq!(share.runs([7, 5, 3]).collect::<Vec<_>>(), [(next, share.volume())]);
                next + share.volume() as u64
            });
            assert_eq!(end, 105);
        }
    }
}
