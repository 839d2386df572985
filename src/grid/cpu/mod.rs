//! The CPU back end: tiles for a team of threads, and SIMD rows within them.

mod interpreted;
mod reduce;
mod rows;
mod script;
mod wall;

pub use interpreted::{Interpreted, interpret_row, lay_out_sheets};
pub use reduce::{bounds, sums};
pub use rows::Tile;
pub use script::Script;
pub use wall::fill_wall;

use super::block::Block;
use super::sweep::Order;
use super::{Machine, Program};
use crate::domain::{Local, Region};
use crate::math::lanes::MOST_LANES;

/// The largest tile. A thread goes through it plane by plane, and the planes that a stencil
/// spans should stay in a core's own cache.
const TILE: [usize; 3] = [128, 8, 64];

/// A region whose sizes are multiples of these wastes no lane.
pub const GRAIN: [usize; 3] = [MOST_LANES, 1, 1];

/// A region, cut into tiles that can be taken by number.
struct Tiling {
    region: Region<Local>,
    tile: [usize; 3],
}

impl Tiling {
    fn new(region: &Region<Local>, threads: usize) -> Self {
        // Enough to balance the load, but each worth waking a thread for.
        const TILES_PER_THREAD: usize = 8;
        const FEWEST_POINTS: usize = 2048;
        let size = region.size();
        // In a single plane the rows stand for the planes.
        let (largest, last) = if size[2] > 1 { (TILE, 2) } else { ([TILE[0], TILE[2], 1], 1) };
        let mut tile = [0, 1, 2].map(|axis| size[axis].div_ceil(size[axis].div_ceil(largest[axis])));
        tile[0] = tile[0].next_multiple_of(MOST_LANES);
        while region.tile_count(tile) < TILES_PER_THREAD * threads
            && tile.iter().product::<usize>() >= 2 * FEWEST_POINTS
        {
            tile[last] = tile[last].div_ceil(2);
        }
        Self { region: *region, tile }
    }

    fn count(&self) -> usize {
        self.region.tile_count(self.tile)
    }

    fn tile(&self, number: usize) -> Region<Local> {
        self.region.tile(self.tile, number)
    }
}

/// Computes a region of the block's newer array from its array `source`.
/// The calling thread runs `between` after each of its tiles.
pub fn sweep(
    machine: &Machine,
    program: &dyn Program,
    (block, source): (&Block, usize),
    region: &Region<Local>,
    order: Order,
    between: impl FnMut(),
) {
    let tiling = Tiling::new(region, machine.team.threads());
    let whole = Tile::new(block, source, region, order, machine.placement.width);
    machine.team.for_each(tiling.count(), |number| program.sweep_tile(whole.part(tiling.tile(number))), between);
}
