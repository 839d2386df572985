//! The process grid: how many ranks and blocks lie along each axis, and how that is chosen.

use super::{ClusterRates, HaloLoad, PassCost};
use crate::error::{Error, Result};
use crate::math::formula::AXES;

/// Unless it is the last axis, x or y is cut only if that is predicted to be faster by its factor here.
const LEAST_GAINS: [f64; 2] = [1.07, 1.05];
/// Rows of fewer points leave most of a warp or of a SIMD vector idle, so x is cut that finely only if nothing else fits.
const SHORTEST_ROW: usize = 8;
/// The weight of a cut's time without overlap. Of two cuts that hide their halos, the one with less traffic wins, since
/// a real network is often slower than the model's.
const WEIGHT_WITHOUT_OVERLAP: f64 = 0.25;

/// The number of ranks along each axis, as far as the case's `grid.ranks` gives it.
pub type RequestedRanks = [Option<usize>; 3];

/// The number of devices and the node of each rank of a job. A node is named by its lowest rank.
#[derive(Clone, Debug)]
pub struct RankMap {
    pub devices: Vec<usize>,
    pub nodes: Vec<usize>,
}

/// The totals of a job's ranks and devices, from which its process grid is chosen.
#[derive(Clone, Copy, Debug)]
pub struct RankCounts {
    pub ranks: usize,
    pub blocks: usize,
    /// Whether all ranks have the same number of devices.
    pub even: bool,
    /// The ranks on each node, or 1 if the nodes differ.
    pub ranks_per_node: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProcessGrid {
    pub ranks: [usize; 3],
    /// The ranks of one node form a box of this shape.
    pub tile: [usize; 3],
    /// The blocks along each axis. Those of one rank form a box too.
    pub blocks: [usize; 3],
}

impl RankMap {
    pub fn counts(&self) -> RankCounts {
        let mut on_node = vec![0; self.nodes.len()];
        self.nodes.iter().for_each(|&node| on_node[node] += 1);
        let alike = self.nodes.iter().all(|&node| on_node[node] == on_node[0]);
        let (ranks, blocks) = (self.devices.len(), self.devices.iter().sum());
        let even = self.devices.iter().all(|&count| count == self.devices[0]);
        RankCounts { ranks, blocks, even, ranks_per_node: if alike { on_node[0] } else { 1 } }
    }
}

impl RankCounts {
    /// The counts of a job whose nodes are all alike, and are filled with ranks one after another.
    pub fn uniform(ranks: usize, devices_per_rank: usize, ranks_per_node: usize) -> Self {
        let ranks_per_node = Some(ranks_per_node.min(ranks)).filter(|&count| ranks.is_multiple_of(count)).unwrap_or(1);
        Self { ranks, blocks: ranks * devices_per_rank, even: true, ranks_per_node }
    }

    pub fn rank_map(&self) -> RankMap {
        let nodes = (0..self.ranks).map(|rank| rank - rank % self.ranks_per_node).collect();
        RankMap { devices: vec![self.blocks / self.ranks; self.ranks], nodes }
    }
}

impl ProcessGrid {
    /// The process grid that a run uses. It is chosen at nominal rates, so that it is the same on any machine.
    pub fn nominal(load: &HaloLoad, counts: &RankCounts, wanted: RequestedRanks) -> Result<Self> {
        let devices_per_node = counts.ranks_per_node * counts.blocks / counts.ranks;
        Self::fastest(load, counts, wanted, &ClusterRates::nominal(load, devices_per_node))
    }

    /// Chooses the blocks and the nodes' tiles that are fastest at these `rates`, and only then how the ranks of a node
    /// share its tile. So a rank per node gets the same blocks and nodes as a rank per device.
    pub fn fastest(load: &HaloLoad, counts: &RankCounts, wanted: RequestedRanks, rates: &ClusterRates) -> Result<Self> {
        let is_wanted = |shape: &Self| (0..3).all(|a| wanted[a].is_none_or(|count| count == shape.ranks[a]));
        let shapes: Vec<_> = Self::all(load, counts).into_iter().filter(is_wanted).collect();
        // Times and sizes are not negative, so their bits have their order.
        let order = |shape: &&Self| {
            let cut_axes = (0..load.last_axis()).filter(|&axis| shape.blocks[axis] > 1);
            let cost = PassCost::of(load, shape, rates);
            let seconds = cost.seconds(true) + WEIGHT_WITHOUT_OVERLAP * cost.seconds(false);
            let seconds = seconds * cut_axes.map(|axis| LEAST_GAINS[axis]).product::<f64>();
            let surface = |parts| (load.received_bytes(parts).to_bits(), parts);
            let has_short_rows = shape.blocks[0] > 1 && load.part(shape.blocks)[0] < SHORTEST_ROW;
            (has_short_rows, seconds.to_bits(), shape.blocks, surface(shape.nodes()), surface(shape.ranks))
        };
        let best = shapes.iter().filter(|shape| shape.too_thin(load).is_none()).min_by_key(order);
        best.copied().ok_or_else(|| refusal(load, counts, wanted, &shapes))
    }

    /// Every way to arrange the nodes, the ranks of a node and the devices of a rank. Ranks that differ in their
    /// numbers of devices can only be stacked along the last axis.
    fn all(load: &HaloLoad, &RankCounts { ranks, blocks, even, ranks_per_node }: &RankCounts) -> Vec<Self> {
        if !even {
            let stack = |count| [0, 1, 2].map(|axis| if axis == load.last_axis() { count } else { 1 });
            return vec![Self { ranks: stack(ranks), tile: stack(ranks_per_node), blocks: stack(blocks) }];
        }
        let of_nodes = |nodes| Self::with_nodes(nodes, ranks_per_node, blocks / ranks);
        factors(ranks / ranks_per_node).flat_map(of_nodes).collect()
    }

    /// Every way to arrange the ranks of a node and the `devices` of a rank, with so many `nodes` along each axis.
    pub(super) fn with_nodes(nodes: [usize; 3], ranks_per_node: usize, devices: usize) -> impl Iterator<Item = Self> {
        let times = |a: [usize; 3], b: [usize; 3]| [0, 1, 2].map(|axis| a[axis] * b[axis]);
        factors(ranks_per_node).flat_map(move |tile| {
            let ranks = times(nodes, tile);
            factors(devices).map(move |of_rank| Self { ranks, tile, blocks: times(ranks, of_rank) })
        })
    }

    pub fn nodes(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.ranks[axis] / self.tile[axis])
    }

    /// The blocks along each axis of a rank that has this many `devices`.
    pub fn blocks_of_rank(&self, devices: usize) -> [usize; 3] {
        let mut shape = [0, 1, 2].map(|axis| self.blocks[axis] / self.ranks[axis]);
        // The last cut axis takes the rest, which matters where ranks differ in their numbers of devices.
        let last = self.last_cut_axis().unwrap_or(0);
        shape[last] = devices / shape[..last].iter().product::<usize>();
        shape
    }

    pub fn last_cut_axis(&self) -> Option<usize> {
        self.blocks.iter().rposition(|&count| count > 1)
    }

    /// The position in the process grid of the `number`th rank, when ranks are listed node by node.
    pub fn place(&self, number: usize) -> [usize; 3] {
        let per_node: usize = self.tile.iter().product();
        let (node, within) = (unravel(number / per_node, self.nodes()), unravel(number % per_node, self.tile));
        [0, 1, 2].map(|axis| node[axis] * self.tile[axis] + within[axis])
    }

    /// The inverse of [`Self::place`].
    pub fn rank_at(&self, place: [usize; 3]) -> usize {
        let node = ravel([0, 1, 2].map(|axis| place[axis] / self.tile[axis]), self.nodes());
        node * self.tile.iter().product::<usize>() + ravel([0, 1, 2].map(|a| place[a] % self.tile[a]), self.tile)
    }

    /// An axis along which the blocks are thinner than the halo, if there is one.
    fn too_thin(&self, load: &HaloLoad) -> Option<usize> {
        (0..3).rfind(|&axis| self.blocks[axis] > most_blocks(load)[axis])
    }
}

/// The position of the `number`th cell of a box of this size, counted with x fastest.
pub(super) fn unravel(number: usize, [nx, ny, _]: [usize; 3]) -> [usize; 3] {
    [number % nx, number / nx % ny, number / nx / ny]
}

pub(super) fn ravel([i, j, k]: [usize; 3], [nx, ny, _]: [usize; 3]) -> usize {
    i + nx * (j + ny * k)
}

/// The most blocks along each axis, given that a block must be as thick as the halo.
fn most_blocks(load: &HaloLoad) -> [usize; 3] {
    load.points.map(|length| (length / load.depth).max(1))
}

/// Every way to write `count` as a product of factors along x, y and z. The largest factors along z come first.
pub(super) fn factors(count: usize) -> impl Iterator<Item = [usize; 3]> {
    let divisors = |n: usize| {
        let small = (1..=n.isqrt()).filter(move |&d| n.is_multiple_of(d));
        small.clone().chain(small.rev().filter(move |d| d * d != n).map(move |d| n / d))
    };
    divisors(count).flat_map(move |x| divisors(count / x).map(move |y| [x, y, count / x / y]))
}

/// The error that says why none of the `shapes`, which are all that `wanted` allows, fits the grid.
fn refusal(load: &HaloLoad, counts: &RankCounts, wanted: RequestedRanks, shapes: &[ProcessGrid]) -> Error {
    let (most, last, ranks) = (most_blocks(load), load.last_axis(), counts.ranks);
    let rule = format!("a block must be as thick as the halo ({})", load.depth);
    let too_many = |axis: usize, blocks: usize| {
        let (length, name, most) = (load.points[axis], AXES[axis], most[axis]);
        format!(
            "{length} points along {name} cannot be cut into {blocks} blocks: {rule}, so at most {most} blocks work"
        )
    };
    let Some(first) = shapes.first() else {
        let product = wanted.iter().flatten().fold(1usize, |all, &count| all.saturating_mul(count));
        let message = match counts.even || product != ranks {
            true => format!("its counts make {product} rank(s), but the job has {ranks}"),
            false => format!("only {} can be cut while ranks have different numbers of devices", AXES[last]),
        };
        return Error::input(message).at_key("grid.ranks");
    };
    if wanted != [None; 3] {
        // An axis that has too many ranks is at fault however their devices lie.
        let axis = (0..3).rfind(|&axis| first.ranks[axis] > most[axis]).or(first.too_thin(load));
        let axis = axis.expect("no shape fits");
        return Error::input(too_many(axis, first.blocks[axis])).at_key("grid.ranks");
    }
    if !counts.even || most.iter().product::<usize>() == most[last] {
        return Error::input(too_many(last, counts.blocks) + " (ranks times devices per rank)");
    }
    let fits = |blocks: usize| factors(blocks).any(|shape| (0..3).all(|axis| shape[axis] <= most[axis]));
    let (devices, [nx, ny, nz]) = (counts.blocks / ranks, load.points);
    let largest = match (1..=ranks.min(most.iter().product())).rfind(|count| fits(count * devices)) {
        Some(count) => format!("{count} ranks"),
        None => format!("one rank with {} device(s)", (1..devices).rfind(|&count| fits(count)).unwrap_or(1)),
    };
    Error::input(format!(
        "{nx} x {ny} x {nz} points cannot be cut among {ranks} ranks with {devices} device(s) each: {rule}; \
         the largest count below that which works is {largest}"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nominal(points: [usize; 3], counts: [usize; 3], wanted: RequestedRanks) -> Result<ProcessGrid> {
        let (load, [ranks, devices, per_node]) = (HaloLoad::periodic(points, 3, 64), counts);
        ProcessGrid::nominal(&load, &RankCounts::uniform(ranks, devices, per_node), wanted)
    }

    #[test]
    fn slabs_stay_until_they_are_thin() {
        let ranks = |points, ranks| nominal(points, [ranks, 1, 1], [None; 3]).unwrap().ranks;
        assert_eq!(ranks([1024; 3], 4), [1, 1, 4]);
        assert_eq!(ranks([24, 16, 20], 4), [1, 1, 4]);
        assert_eq!(ranks([512, 512, 1], 4), [1, 4, 1]);
        assert!(ranks([1024; 3], 256)[1] > 1);
        assert!(ranks([4096; 3], 4096).iter().all(|&count| count > 1));
        assert_eq!(ranks([5, 30, 5], 4), [1, 4, 1]);
        assert_eq!(ranks([25, 23, 21], 8)[0], 1);
        assert_eq!(ranks([24, 5, 5], 8), [8, 1, 1]);
    }

    #[test]
    fn the_ranks_of_a_node_form_a_compact_tile() {
        let cubes = nominal([512; 3], [512, 1, 8], [Some(8); 3]).unwrap();
        assert_eq!(cubes.tile, [2, 2, 2]);
        assert_eq!([7, 8, 511].map(|number| cubes.place(number)), [[1, 1, 1], [2, 0, 0], [7, 7, 7]]);
        assert_eq!(nominal([512; 3], [64, 1, 4], [Some(1), Some(8), None]).unwrap().tile, [1, 2, 2]);
    }

    #[test]
    fn a_rank_per_node_gets_the_blocks_and_nodes_of_a_rank_per_device() {
        for (points, devices) in [([1024; 3], 64), ([4096; 3], 4096), ([900, 300, 77], 24), ([8192, 8192, 1], 256)] {
            for per_node in [4, 8] {
                let cut = |each: usize| nominal(points, [devices / each, each, per_node / each], [None; 3]).unwrap();
                let [one, two, all] = [1, 2, per_node].map(cut).map(|grid| (grid.blocks, grid.nodes()));
                assert!(one == two && one == all, "{one:?}, {two:?} and {all:?}");
            }
        }
        let pencils = nominal([1024; 3], [16, 4, 1], [None; 3]).unwrap();
        assert_eq!((pencils.blocks, pencils.blocks_of_rank(4)), ([1, 8, 8], [1, 2, 2]));
    }

    #[test]
    fn refusals_give_the_count_that_works() {
        let table = [
            ([101, 1, 1], [17, 2, 1], [None; 3], "at most 33 blocks"),
            ([8, 8, 20], [1, 7, 1], [None; 3], "works is one rank with 6 device(s)"),
            ([8, 8, 20], [7, 1, 1], [None; 3], "works is 6 ranks"),
            ([8, 8, 20], [99, 2, 1], [None; 3], "works is 12 ranks"),
            ([8, 8, 20], [3, 1, 1], [Some(3), None, None], "8 points along x cannot be cut into 3"),
            ([8, 8, 20], [3, 1, 1], [Some(2); 3], "make 8 rank(s), but the job has 3"),
        ];
        for (points, counts, wanted, expected) in table {
            let message = nominal(points, counts, wanted).unwrap_err().to_string();
            assert!(message.contains(expected), "{message}");
        }
    }
}
