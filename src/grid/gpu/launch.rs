//! The description of a launch that every grid kernel takes.

use crate::device::Buffer;
use crate::domain::{Local, Region};
use crate::grid::block::Block;

/// Threads per block in the kernels that give each thread one point of a tile.
pub const TILE_POINTS: usize = 256;

/// It mirrors `Launch` in `kernels/grid.cuh`.
#[repr(C)]
pub struct Launch {
    source: usize,
    target: usize,
    report: usize,
    strides: [usize; 3],
    pitch: i32,
    pub stamp: i32,
    start: [i32; 3],
    end: [i32; 3],
    tile: [i32; 3],
    tiles: [i32; 3],
    size: [i32; 3],
    origin: [i32; 3],
    domain: [i32; 3],
    image_depths: [i32; 3],
}

impl Launch {
    /// Reads the array `source` of the block, and may write the other.
    pub fn new(block: &Block, source: usize, report: &Buffer, region: &Region<Local>, tile: [usize; 3]) -> Self {
        assert!(block.layout.interior().grown(block.layout.ghosts).intersection(region) == Some(*region));
        // `Geometry` limits the points along each axis.
        let (lengths, indices) = (|all: [usize; 3]| all.map(|n| n as i32), |all: [i64; 3]| all.map(|n| n as i32));
        Self {
            source: block.first_point(source),
            target: block.first_point(1 - source),
            report: report.address(),
            strides: block.layout.strides(),
            pitch: block.layout.pitch as i32,
            stamp: 0,
            start: indices(region.start),
            end: indices(region.end),
            tile: lengths(tile),
            tiles: lengths([0, 1, 2].map(|axis| region.size()[axis].div_ceil(tile[axis]))),
            size: lengths(block.layout.size),
            origin: indices(block.region.start),
            domain: lengths(block.domain),
            image_depths: lengths(block.image_depths()),
        }
    }

    /// Writes the array that it reads.
    pub fn in_place(self) -> Self {
        Self { target: self.source, ..self }
    }

    pub fn tiles(&self) -> usize {
        self.tiles.iter().map(|&count| count as usize).product()
    }
}

/// A tile of [`TILE_POINTS`] that is compact, so that its threads share their neighbours, yet wide
/// enough to read whole cache lines.
pub fn compact_tile(size: [usize; 3]) -> [usize; 3] {
    let mut tile = [size[0].next_power_of_two().min(16), 1, 1];
    while tile.iter().product::<usize>() < TILE_POINTS {
        let unfilled = (0..3).filter(|&axis| tile[axis] < size[axis]);
        tile[unfilled.min_by_key(|&axis| tile[axis]).unwrap_or(0)] *= 2;
    }
    tile
}

/// How many of the `layers` each thread block of these `columns` marches through. Short marches fill the GPU's last
/// `wave` of thread blocks better, but each takes as long to start up as `start` layers.
pub fn march_length(layers: usize, columns: usize, wave: usize, start: usize) -> usize {
    let cost = |length: &usize| (columns * layers.div_ceil(*length)).div_ceil(wave) * (length + start);
    (1..=layers.min(wave)).map(|marches| layers.div_ceil(marches)).min_by_key(cost).unwrap_or(layers)
}
