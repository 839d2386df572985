//! The CPU back end. A region is cut into tiles for the threads, and each row of a tile is computed in SIMD vectors.

mod bytecode;
mod compiled;
mod interpreter;
mod reduce;
mod scattered;
mod staged;
mod tile;

pub use compiled::CompiledPass;
pub use reduce::reduce;
pub use scattered::ScatteredPoints;
pub use tile::Tile;

use super::{Block, FusedStencil, PassArguments};
use crate::domain::{Local, Machine, Region};
use crate::math::lanes::MOST_LANES;
use crate::math::real::with_float;
use bytecode::Bytecode;
use staged::StagedBytecode;
use std::cell::RefCell;

thread_local! {
    /// The memory into which a thread copies its tile.
    pub static SCRATCH: RefCell<Vec<u8>> = RefCell::default();
}

/// A thread computes its tile plane by plane. This size keeps the planes that a stencil spans in its core's cache.
const LARGEST_TILE: [usize; 3] = [128, 8, 64];

/// The largest tile within `most` that cuts `region` into about equal parts.
pub fn even_tile(region: &Region<Local>, most: [usize; 3]) -> [usize; 3] {
    [0, 1, 2].map(|axis| region.size()[axis].div_ceil(region.size()[axis].div_ceil(most[axis])))
}

/// The size of the tiles for a pass of one stage over `region`.
fn tile_size(region: &Region<Local>, threads: usize) -> [usize; 3] {
    // There are enough tiles to balance the load, but each is worth waking a thread for.
    const TILES_PER_THREAD: usize = 8;
    const FEWEST_POINTS: usize = 2048;
    // A 2D region is swept row by row, so its tiles are long in y instead of z.
    let [x, _, z] = LARGEST_TILE;
    let (largest, slowest_axis) = if region.size()[2] > 1 { (LARGEST_TILE, 2) } else { ([x, z, 1], 1) };
    let mut tile = even_tile(region, largest);
    tile[0] = tile[0].next_multiple_of(MOST_LANES);
    while region.tile_count(tile) < TILES_PER_THREAD * threads && tile.iter().product::<usize>() >= 2 * FEWEST_POINTS {
        tile[slowest_axis] = tile[slowest_axis].div_ceil(2);
    }
    tile
}

/// A stencil, translated for the CPU's interpreter.
pub enum CpuStencil {
    Single(Bytecode),
    Staged(StagedBytecode),
}

impl CpuStencil {
    pub fn new(stencil: &FusedStencil) -> Self {
        match &stencil.stages[..] {
            [only] => Self::Single(Bytecode::new(only)),
            _ => Self::Staged(StagedBytecode::new(stencil)),
        }
    }

    /// Computes a region of the block's newer array. The calling thread runs `poll` after each of its tiles.
    ///
    /// # Safety
    /// `stencil` must be the one that was translated, and must fit the block. Meanwhile nothing else may use the points
    /// that it stores, or write the points that it reads.
    pub unsafe fn run(
        &self,
        stencil: &FusedStencil,
        machine: &Machine,
        block: &Block,
        region: &Region<Local>,
        arguments: PassArguments,
        poll: &mut dyn FnMut(),
    ) {
        let source = if stencil.is_in_place { block.newer } else { block.older() };
        assert!(block.layout.interior().intersection(region) == Some(*region));
        let whole = Tile::whole(block, source, arguments, machine.placement.width);
        let size = match self {
            Self::Single(_) => tile_size(region, machine.team.threads()),
            Self::Staged(_) => even_tile(region, staged::LARGEST_TILES[stencil.axis]),
        };
        let compute = |number| {
            let tile = Tile { region: region.tile(size, number), ..whole };
            // SAFETY: the caller vouches for the stencil, and the tiles of a region do not overlap.
            with_float!(whole.layout.shape.precision, F => unsafe {
                match (self, &stencil.compiled) {
                    (_, Some(CompiledPass(run))) => run(tile),
                    (Self::Single(bytecode), None) => interpreter::run_tile::<F>(tile, bytecode),
                    (Self::Staged(stages), None) => SCRATCH.with_borrow_mut(|scratch| stages.run_tile::<F>(tile, stencil, scratch)),
                }
            })
        };
        machine.team.for_each(region.tile_count(size), compute, poll);
    }
}
