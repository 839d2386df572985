//! The cut of a domain into blocks, and the halos between them.

use super::process_grid::{ravel, unravel};
use super::{Global, HaloLoad, Local, Machine, ProcessGrid, RankMap, Region, RequestedRanks};
use crate::comm::{BlockWindow, Endpoint, RankBlock};
use crate::device::Window;
use crate::error::Result;
use std::cmp::Reverse;
use std::ops::Range;

/// One box per rank, and one block per device. Blocks are numbered across all ranks.
#[derive(Clone, Debug)]
pub struct Decomposition {
    pub load: HaloLoad,
    /// The number of steps that one pass may take, for which the ghost layers are deep enough.
    pub steps_per_pass: usize,
    /// Ghost layers on each side. An axis that the grid lacks has none.
    pub ghosts: [usize; 3],
    pub process_grid: ProcessGrid,
    /// The node of each rank.
    pub nodes: Vec<usize>,
    /// The number of each rank's first block, followed by the total number of blocks.
    first_block: Vec<usize>,
    /// The position of each block in the process grid.
    places: Vec<[usize; 3]>,
    /// The number of the block at each position, with x fastest.
    numbers: Vec<usize>,
}

/// Points of block `from` that are ghosts of block `to`.
#[derive(Clone, Copy, Debug)]
pub struct HaloRegion {
    pub from: usize,
    pub to: usize,
    /// Where the sender lies, seen from the receiver: -1, 0 or 1 along each axis.
    pub side: [i64; 3],
    pub source: Region<Local>,
    pub target: Region<Local>,
}

struct Neighbour {
    block: usize,
    side: [i64; 3],
    /// The periodic shift that puts the block on that side.
    shift: [i64; 3],
}

impl Decomposition {
    /// Cuts so that all blocks are equally large, to within a layer.
    pub fn new(load: &HaloLoad, rank_map: &RankMap, wanted: RequestedRanks) -> Result<Self> {
        let process_grid = ProcessGrid::nominal(load, &rank_map.counts(), wanted)?;
        let mut first_block = vec![0];
        for count in &rank_map.devices {
            first_block.push(first_block[first_block.len() - 1] + count);
        }
        let steps_that_fit = |axis: usize| load.points[axis] / process_grid.blocks[axis] / load.depth;
        let cut_axes = (0..3).filter(|&axis| process_grid.blocks[axis] > 1);
        let steps_per_pass = cut_axes.map(steps_that_fit).fold(load.most_steps, usize::min);
        let (ghosts, blocks) = (load.ghosts().map(|depth| depth * steps_per_pass), rank_map.devices.iter().sum());
        let (places, numbers) = (vec![[0; 3]; blocks], vec![0; blocks]);
        let (load, nodes) = (*load, rank_map.nodes.clone());
        let mut by_node: Vec<_> = (0..nodes.len()).collect();
        by_node.sort_by_cached_key(|&rank| nodes[rank]);
        Ok(Self { load, steps_per_pass, ghosts, process_grid, nodes, first_block, places, numbers }.placed(&by_node))
    }

    /// The cut for a `machine`. If that plays a rank of a larger job, it gets the place that its placement names, or
    /// else that with the most halos.
    pub fn on(machine: &Machine, load: &HaloLoad, wanted: RequestedRanks) -> Result<Self> {
        let cut = Self::new(load, &machine.rank_map(), wanted)?;
        Ok(match (machine.placement.emulation, machine.placement.played_point) {
            (None, _) => cut,
            (Some(_), None) => cut.with_busiest_rank_first(),
            (Some(_), Some(point)) => cut.with_owner_first(point),
        })
    }

    /// Gives the positions of the process grid to the ranks in this order, which lists them node by node.
    fn placed(mut self, ranks: &[usize]) -> Self {
        let (grid, mut earlier_blocks) = (self.process_grid, 0);
        for (number, &rank) in ranks.iter().enumerate() {
            let shape = grid.blocks_of_rank(self.blocks_of(rank).len());
            // Only ranks that are stacked along one axis can differ in their numbers of blocks.
            let is_stack = |axis: usize| grid.blocks[axis] == self.blocks();
            let corner = [0, 1, 2].map(|a| if is_stack(a) { earlier_blocks } else { grid.place(number)[a] * shape[a] });
            for (local, block) in self.blocks_of(rank).enumerate() {
                let place = [0, 1, 2].map(|axis| corner[axis] + unravel(local, shape)[axis]);
                (self.places[block], self.numbers[ravel(place, grid.blocks)]) = (place, block);
            }
            earlier_blocks += self.blocks_of(rank).len();
        }
        self
    }

    /// Gives rank 0 the place with the most halos from other nodes, the most halos in all and the most points, nearest
    /// to the middle of the grid.
    fn with_busiest_rank_first(self) -> Self {
        let domain = self.domain();
        let work = |&rank: &usize| {
            let (halos, slab) = (self.blocks_of(rank).flat_map(|block| self.halos_to(block)), self.slab(rank));
            let (near, far): (Vec<_>, Vec<_>) =
                halos.partition(|halo| self.nodes[self.rank_of(halo.from)] == self.nodes[rank]);
            let far_points: usize = far.iter().map(|halo| halo.target.volume()).sum();
            let offset = |a: usize| (slab.start[a] + slab.end[a]).abs_diff(domain.start[a] + domain.end[a]);
            (far.len(), near.len(), slab.volume(), far_points, Reverse((0..3).map(offset).sum::<u64>()))
        };
        let busiest = (0..self.ranks()).max_by_key(work).expect("there is a rank");
        self.with_first(busiest)
    }

    fn with_owner_first(self, point: [i64; 3]) -> Self {
        let owner = (0..self.ranks()).find(|&rank| self.slab(rank).contains(point));
        self.with_first(owner.expect("the point lies in the domain"))
    }

    /// Renumbers a job whose ranks fill its nodes in turn, so that `rank` becomes 0. Its node keeps the first ranks.
    fn with_first(self, rank: usize) -> Self {
        let mut ranks: Vec<_> = (0..self.ranks()).collect();
        let first_of_node = self.nodes[rank];
        ranks.rotate_right(first_of_node);
        ranks.swap(first_of_node, rank);
        self.placed(&ranks)
    }

    /// The last axis along which a rank has several blocks, or else the last axis of the grid.
    pub fn device_axis(&self) -> usize {
        let ProcessGrid { ranks, blocks, .. } = self.process_grid;
        (0..3).rfind(|&axis| blocks[axis] > ranks[axis]).unwrap_or(self.load.last_axis())
    }

    pub fn domain(&self) -> Region<Global> {
        Region::sized([0; 3], self.load.points).shifted(self.load.start)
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
        let (first, last) = (self.places[blocks.start], self.places[blocks.end - 1]);
        let cut = |axis: usize, place: usize| {
            self.load.start[axis] + (place * self.load.points[axis] / self.process_grid.blocks[axis]) as i64
        };
        Region::new([0, 1, 2].map(|axis| cut(axis, first[axis])), [0, 1, 2].map(|axis| cut(axis, last[axis] + 1)))
    }

    pub fn block(&self, block: usize) -> Region<Global> {
        self.span(block..block + 1)
    }

    /// A rank's box, whichever axes are cut.
    pub fn slab(&self, rank: usize) -> Region<Global> {
        self.span(self.blocks_of(rank))
    }

    pub fn largest_block(&self) -> [usize; 3] {
        self.load.part(self.process_grid.blocks)
    }

    /// The pairs of blocks of which `rank` has one or both, in an order that all ranks share.
    pub fn pairs_of(&self, rank: usize) -> impl Iterator<Item = (usize, usize)> {
        let local = self.blocks_of(rank);
        let partners = move |block| if local.contains(&block) { 0..self.blocks() } else { local.clone() };
        (0..self.blocks()).flat_map(move |from| partners(from).map(move |to| (from, to)))
    }

    /// A `window` of `block` as one end of a transfer, as `rank` sees it. In the exchange, that rank's blocks
    /// are numbered from `first` on.
    pub fn endpoint(&self, rank: usize, first: usize, block: usize, window: Window) -> Endpoint {
        match self.rank_of(block) {
            owner if owner != rank => Endpoint::Remote(RankBlock { rank: owner, block }),
            _ => Endpoint::Here(BlockWindow { block: first + block - self.first_block[rank], window }),
        }
    }

    /// Whether each axis is cut. Along a cut axis a block has neighbours; along the others it fills its ghosts itself.
    pub fn cut_axes(&self) -> [bool; 3] {
        self.process_grid.blocks.map(|count| count > 1)
    }

    /// The blocks around `block`. None lie beyond a boundary face.
    fn neighbours(&self, block: usize) -> impl Iterator<Item = Neighbour> {
        let (counts, cut) = (self.process_grid.blocks, self.cut_axes());
        let sides = (0..27).map(|n| [n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1]);
        sides.filter(move |side| *side != [0; 3] && (0..3).all(|a| cut[a] || side[a] == 0)).filter_map(move |side| {
            let place = [0, 1, 2].map(|a| self.places[block][a] as i64 + side[a]);
            let wrapped = [0, 1, 2].map(|a| place[a].rem_euclid(counts[a] as i64) as usize);
            let shift = [0, 1, 2].map(|a| place[a].div_euclid(counts[a] as i64) * self.load.points[a] as i64);
            let exists = (0..3).all(|a| shift[a] == 0 || !self.load.bounded[a]);
            exists.then(|| Neighbour { block: self.numbers[ravel(wrapped, counts)], side, shift })
        })
    }

    /// The halos that `block` receives. Along uncut axes they include the sender's own ghosts,
    /// which supplies the edges.
    pub fn halos_to(&self, block: usize) -> impl Iterator<Item = HaloRegion> {
        let local = self.block(block);
        let cut = self.cut_axes();
        let wrapped = [0, 1, 2].map(|axis| if cut[axis] { 0 } else { self.ghosts[axis] });
        self.neighbours(block).filter_map(move |Neighbour { block: from, side, shift }| {
            let image = self.block(from).shifted(shift);
            let common = image.grown(wrapped).intersection(&local.grown(self.ghosts))?;
            Some(HaloRegion { from, to: block, side, source: common.within(&image), target: common.within(&local) })
        })
    }

    /// The halos that `rank` sends or receives, in an order that all ranks share.
    pub fn halos_of(&self, rank: usize) -> Vec<HaloRegion> {
        let local = self.blocks_of(rank);
        let around = local.clone().flat_map(|block| self.neighbours(block)).map(|neighbour| neighbour.block);
        let mut receivers: Vec<_> = local.clone().chain(around).collect();
        receivers.sort_unstable();
        receivers.dedup();
        let halos = receivers.into_iter().flat_map(|block| self.halos_to(block));
        halos.filter(|halo| local.contains(&halo.from) || local.contains(&halo.to)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::RankCounts;

    fn load(points: [usize; 3]) -> HaloLoad {
        HaloLoad::periodic(points, 3, 64)
    }

    #[test]
    fn uneven_slabs_cover_the_last_axis_node_by_node() {
        let rank_map = RankMap { devices: vec![2, 2, 1], nodes: vec![0, 1, 0] };
        let cut = Decomposition::new(&load([5, 23, 1]), &rank_map, [None; 3]).unwrap();
        let starts: Vec<_> = (0..5).map(|block| cut.block(block).start[1]).collect();
        assert_eq!(starts, [0, 4, 13, 18, 9]);
        assert_eq!(cut.slab(1), Region::new([0, 13, 0], [5, 23, 1]));
        assert_eq!((0..5).map(|block| cut.rank_of(block)).collect::<Vec<_>>(), [0, 0, 1, 1, 2]);
        assert_eq!(cut.ghosts, [3, 3, 0]);
    }

    #[test]
    fn halos_fill_each_ghost_once_from_its_periodic_image() {
        let points = [13, 11, 23];
        for ranks in [[2, 1, 1], [1, 3, 1], [2, 2, 1], [4, 1, 2], [2, 3, 3]] {
            let rank_map = RankCounts::uniform(ranks.iter().product(), 2, 2).rank_map();
            let cut = Decomposition::new(&load(points), &rank_map, ranks.map(Some)).unwrap();
            assert_eq!((0..cut.ranks()).map(|rank| cut.slab(rank).volume()).sum::<usize>(), cut.domain().volume());
            for block in 0..cut.blocks() {
                let (local, halos) = (cut.block(block), cut.halos_to(block).collect::<Vec<_>>());
                let filled_alone = local.grown(cut.cut_axes().map(|cut| if cut { 0 } else { 3 })).volume();
                let received: usize = halos.iter().map(|halo| halo.target.volume()).sum();
                assert_eq!(received, local.grown(cut.ghosts).volume() - filled_alone);
                for halo in halos {
                    let from = halo.source.shifted(cut.block(halo.from).start);
                    let to = halo.target.shifted(local.start);
                    assert!((0..3).all(|a| (from.start[a] - to.start[a]) % points[a] as i64 == 0), "{halo:?}");
                    let is_on_side = |a: usize| match halo.side[a] {
                        -1 => to.end[a] == local.start[a],
                        1 => to.start[a] == local.end[a],
                        _ => to.start[a] <= local.start[a] && local.end[a] <= to.end[a],
                    };
                    assert!((0..3).all(is_on_side), "{halo:?}");
                }
            }
        }
    }

    #[test]
    fn the_blocks_of_a_rank_form_a_box_and_share_a_node_as_with_a_rank_per_device() {
        let cut = |ranks, devices, per_node| {
            let rank_map = RankCounts::uniform(ranks, devices, per_node).rank_map();
            Decomposition::new(&load([1024; 3]), &rank_map, [None; 3]).unwrap()
        };
        let (per_node, per_device) = (cut(16, 4, 1), cut(64, 1, 4));
        assert!((0..64).all(|block| per_node.block(block) == per_device.block(block)));
        assert!((0..16).all(|rank| per_node.slab(rank).size() == [1024, 256, 256]));
    }

    #[test]
    fn an_emulated_rank_lies_inside_with_the_largest_block_and_keeps_its_node() {
        let walled = HaloLoad { bounded: [true; 3], ..load([601; 3]) };
        let rank_map = RankCounts::uniform(64, 1, 4).rank_map();
        let usual = Decomposition::new(&walled, &rank_map, [Some(1), Some(8), Some(8)]).unwrap();
        let cut = usual.clone().with_busiest_rank_first();
        assert_eq!((usual.halos_to(0).count(), cut.halos_to(0).count()), (3, 8));
        assert_eq!(cut.halos_to(0).filter(|halo| halo.from < 4).count(), 3);
        assert_eq!((0..64).map(|block| cut.block(block).volume()).sum::<usize>(), cut.domain().volume());

        assert!(usual.with_owner_first([0, 600, 0]).slab(0).contains([0, 600, 0]));

        let uneven =
            Decomposition::new(&load([8, 8, 41]), &RankCounts::uniform(4, 1, 1).rank_map(), [None; 3]).unwrap();
        assert_eq!([uneven.block(0).size()[2], uneven.with_busiest_rank_first().block(0).size()[2]], [10, 11]);
    }

    #[test]
    fn a_rank_among_thousands_talks_to_its_neighbours_only() {
        let cut = Decomposition::new(&load([4096; 3]), &RankCounts::uniform(4096, 1, 4).rank_map(), [None; 3]).unwrap();
        assert_eq!(cut.halos_of(1234).len(), 2 * 26);
    }
}
