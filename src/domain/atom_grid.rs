//! The choice of the process grid for a system of atoms, which makes the ghosts as cheap as possible.
//!
//! Lengths are in depths of the ghost layer, and volumes in cubes of that depth.

use super::process_grid::factors;
use super::{ProcessGrid, RankCounts, RequestedRanks};

/// A message costs as much as this volume of ghosts.
const MESSAGE_VOLUME: f64 = 10.0;
/// Slabs along z that have an interior give way only to a cut that lowers the cost by this factor. They keep the rows
/// of bins long, and lie like the slabs of an Ewald mesh.
const LEAST_GAIN: f64 = 1.15;

/// The ghosts of one of the equal parts that a periodic cell is cut into.
#[derive(Clone, Copy)]
pub struct GhostVolumes {
    /// The volume of all its ghosts, and of those that are not its own periodic images.
    pub all: f64,
    pub received: f64,
    /// The other parts that it gets ghosts from.
    pub neighbors: usize,
}

impl GhostVolumes {
    /// The ghosts in a cell of these `widths`, with so many `parts` along each axis.
    pub fn of(widths: [f64; 3], parts: [usize; 3]) -> Self {
        let sizes = [0, 1, 2].map(|axis| widths[axis] / parts[axis] as f64);
        let padded = |is_padded: &dyn Fn(usize) -> bool| -> f64 {
            (0..3).map(|axis| sizes[axis] + if is_padded(axis) { 2.0 } else { 0.0 }).product()
        };
        let (owned, with_ghosts) = (padded(&|_| false), padded(&|_| true));
        let within_reach = |axis: usize| (2.0 * sizes[axis].recip().ceil() + 1.0).min(parts[axis] as f64);
        let neighbors = (0..3).map(within_reach).product::<f64>() as usize - 1;
        Self { all: with_ghosts - owned, received: with_ghosts - padded(&|axis| parts[axis] == 1), neighbors }
    }
}

impl ProcessGrid {
    /// The process grid for atoms in a cell of these `widths`. The `wanted` counts must be able to make up the ranks.
    ///
    /// A ghost costs one unit, another if it comes from another block, and a third if it comes from another node. So a
    /// rank per node gets the same blocks as a rank per device. If ranks differ in their numbers of devices, the grid
    /// has a block for each rank.
    pub fn for_atoms(widths: [f64; 3], counts: &RankCounts, wanted: RequestedRanks) -> Self {
        let (ranks, per_node) = (counts.ranks, counts.ranks_per_node);
        let devices = if counts.even { counts.blocks / ranks } else { 1 };
        let stacked = counts.blocks as f64 / (ranks * devices) as f64;
        let are_slabs_thick = widths[2] >= 2.0 * counts.blocks as f64;
        // Costs are not negative, so their bits have their order.
        let order = |grid: &Self| {
            let block = GhostVolumes::of([widths[0], widths[1], widths[2] / stacked], grid.blocks);
            let between_nodes = GhostVolumes::of(widths, grid.nodes()).received / (per_node * devices) as f64;
            let cost = block.all + block.received + between_nodes + MESSAGE_VOLUME * block.neighbors as f64;
            let handicap = if are_slabs_thick && grid.blocks[..2] != [1, 1] { LEAST_GAIN } else { 1.0 };
            // In f32, grids that differ only by rounding cost the same, and the one with the fewest cuts of x wins.
            let [cost, between_ranks] =
                [cost * handicap, GhostVolumes::of(widths, grid.ranks).received].map(|v| v as f32);
            (cost.to_bits(), grid.blocks, grid.nodes(), between_ranks.to_bits(), grid.ranks)
        };
        let is_wanted = |grid: &Self| (0..3).all(|axis| wanted[axis].is_none_or(|count| count == grid.ranks[axis]));
        let grids = factors(ranks / per_node).flat_map(|nodes| Self::with_nodes(nodes, per_node, devices));
        grids.filter(is_wanted).min_by_key(order).expect("some tile of nodes fits any grid of the ranks")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(width: f64, [ranks, devices, per_node]: [usize; 3]) -> ProcessGrid {
        ProcessGrid::for_atoms([width; 3], &RankCounts::uniform(ranks, devices, per_node), [None; 3])
    }

    #[test]
    fn slabs_give_way_to_bricks_when_those_have_clearly_fewer_ghosts() {
        assert_eq!(grid(48.0, [2, 1, 2]).blocks, [1, 1, 2]);
        assert_eq!(grid(48.0, [4, 1, 4]).blocks, [1, 1, 4]);
        assert_eq!(grid(48.0, [1, 8, 1]).blocks, [2, 2, 2]);
        assert_eq!(grid(2.8, [8, 1, 8]).blocks, [2, 2, 2]);
        assert_eq!(grid(151.0, [64, 1, 4]).blocks, [4, 4, 4]);
    }

    #[test]
    fn a_rank_per_node_gets_the_blocks_and_nodes_of_a_rank_per_device() {
        let [by_device, by_node] = [[64, 1, 4], [16, 4, 1]].map(|counts| grid(151.0, counts));
        assert_eq!((by_device.blocks, by_device.nodes()), (by_node.blocks, by_node.ranks));
    }

    #[test]
    fn a_cube_among_cubes_has_26_neighbours_and_a_thin_slab_has_distant_ones() {
        let cube = GhostVolumes::of([12.0; 3], [4; 3]);
        assert_eq!((cube.all, cube.received, cube.neighbors), (98.0, 98.0, 26));
        let slab = GhostVolumes::of([4.0; 3], [1, 1, 8]);
        assert_eq!((slab.all, slab.received, slab.neighbors), (82.0, 72.0, 4));
    }
}
