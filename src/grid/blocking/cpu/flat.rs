//! Several steps of a flat block. Each tile is copied with its halo into the thread's cache, and stepped there.

use super::BlockPass;
use super::points::{copy_signed, signed};
use super::rows::FieldAddresses;
use crate::domain::{Local, Region};
use crate::grid::blocking::tiling::{FlatTile, FlatTiling};
use crate::grid::blocking::{MEMORIES, PREVIOUS, SPEED, U};
use crate::grid::cpu::{SCRATCH, Tile, even_tile};
use crate::grid::signals::SignalPoint;
use crate::grid::{Block, BlockPart};
use crate::math::Float;
use crate::math::lanes::{CACHE_LINE, MOST_LANES, prefetch};
use crate::math::real::with_float;

/// Rows of the scratch copy are aligned to the widest SIMD vector, and padded by one such vector at either end.
const LANES: i64 = MOST_LANES as i64;

/// The size of a tile whose two time levels fit a core's own cache.
pub fn flat_tile(block: &Block) -> [usize; 2] {
    const ROW_BYTES: usize = 2048;
    let width = ROW_BYTES / block.layout.element();
    let largest = if block.layout.size[1] == 1 { [8 * width, 1, 1] } else { [width, 64, 1] };
    let [x, y, _] = even_tile(&block.layout.interior(), largest);
    [x.next_multiple_of(MOST_LANES), y]
}

impl BlockPass<'_> {
    /// The calling thread runs `poll` after each of its tiles.
    pub(in crate::grid::blocking) fn run_flat(&self, tiling: &FlatTiling, part: BlockPart, poll: &mut dyn FnMut()) {
        let (tiles, points) = (&tiling.tiles[tiling.range(part)], &tiling.signal_points);
        let run_tile = |number: usize| {
            SCRATCH.with_borrow_mut(|scratch| {
                with_float!(self.block.layout.shape.precision, F => self.run_tile::<F>(&tiles[number], points, scratch))
            });
        };
        self.team.for_each(tiles.len(), run_tile, poll);
    }

    fn run_tile<F: Float>(&self, tile: &FlatTile, signal_points: &[SignalPoint], scratch: &mut Vec<u8>) {
        let (tile, [sources, receivers]) = (&tile.region(), tile.sources_and_receivers(signal_points));
        let (storage, steps) = (&self.passes.storage, self.pass.steps);
        let with_halo = |steps: usize| {
            tile.grown(storage.walls.active().map(|is_active| usize::from(is_active) * steps * storage.radius))
        };
        let whole = with_halo(steps);
        let in_layer = |axis: usize| storage.walls.layers(axis, &self.global(&whole)) != [None; 2];
        let memories = (0..2).filter(|&axis| in_layer(axis)).flat_map(|axis| (storage.memory(axis)..).take(MEMORIES));
        let mut copies = allocate_scratch::<F>(&whole, storage.fields(), scratch);
        let read = [U, PREVIOUS].into_iter().chain(storage.has_speed.then_some(SPEED)).chain(memories.clone());
        read.for_each(|field| self.copy_in::<F>(&copies, &whole, field));

        for step in 1..=steps {
            // Whole vectors are faster, and the extra points that they compute are never used.
            let needed = with_halo(steps - step);
            let [start, end] = [needed.start[0], needed.end[0] + LANES - 1];
            let rounded = needed.along(0, start.div_euclid(LANES) * LANES, end.div_euclid(LANES) * LANES);
            let region = self.local(&storage.walls.clipped(self.global(&rounded)));
            self.step(copies, &region, i64::MAX, None);
            self.inject::<F>(copies, sources, &needed, step - 1);
            (copies.u, copies.next) = (copies.next, copies.u);
            if let Some(row) = self.pass.samples.row_after(step) {
                for receiver in receivers {
                    let point = (copies.u as *const F).wrapping_offset(copies.offset(receiver.index()));
                    // SAFETY: the receiver lies in this tile alone, and the table has a row for each sample.
                    unsafe { *self.samples.value(row, receiver) = *point };
                }
            }
        }

        let memories = memories.map(|field| (field, copies.source.wrapping_add(field * copies.pitch * size_of::<F>())));
        for (field, copy) in [(U, copies.u), (PREVIOUS, copies.next)].into_iter().chain(memories) {
            for y in tile.start[1]..tile.end[1] {
                let from = (copy as *const F).wrapping_offset(copies.offset([tile.start[0], y, 0]));
                let to = self.block.in_target::<F>(field, [tile.start[0], y, 0]);
                self.prefetch_later_row(to, tile.size()[0]);
                // SAFETY: the row is part of the scratch, and of this thread's tile.
                unsafe { from.copy_to_nonoverlapping(to, tile.size()[0]) };
            }
        }
        self.check_finite::<F>(tile);
    }

    /// Prefetches `count` values of the block, a few rows after `first`. The rows of a tile are too short and too far
    /// apart for the processor's own prefetcher.
    fn prefetch_later_row<F>(&self, first: *const F, count: usize) {
        const ROWS_AHEAD: i64 = 2;
        let later = first.wrapping_offset(self.block.layout.distance(0, [0, ROWS_AHEAD, 0]));
        (0..count).step_by(CACHE_LINE / size_of::<F>()).for_each(|x| prefetch(later.wrapping_add(x)));
    }

    /// Copies a field of the older array into the scratch. Ghosts at walls come from the points that they mirror.
    fn copy_in<F: Float>(&self, copies: &FieldAddresses, region: &Region<Local>, field: usize) {
        let (Tile { source, layout, .. }, start, end) = (&self.block, region.start[0], region.end[0]);
        let (first, last) = (start.max(0), end.min(layout.size[0] as i64));
        let sign = |sign: i32| if field == SPEED && self.passes.storage.has_speed { 1 } else { sign };
        for y in region.start[1]..region.end[1] {
            let (source_y, sign_y) = self.ghosts.source_of(1, y);
            let from = (*source as *const F).wrapping_offset(layout.distance(field, [0, source_y, 0]));
            let to =
                (copies.source as *mut F).wrapping_offset(copies.offset([0, y, 0]) + (field * copies.pitch) as isize);
            self.prefetch_later_row(from.wrapping_offset(first as isize), (last - first) as usize);
            // SAFETY: the region lies within the ghosts and the scratch, and the ghost map stays within the array.
            unsafe {
                let (from_first, to_first) = (from.wrapping_offset(first as isize), to.wrapping_offset(first as isize));
                copy_signed(from_first, to_first, (last - first) as usize, sign(sign_y));
                for x in (start..first).chain(last..end) {
                    let (source_x, sign_x) = self.ghosts.source_of(0, x);
                    *to.wrapping_offset(x as isize) = signed(*from.offset(source_x as isize), sign(sign_x * sign_y));
                }
            }
        }
    }
}

/// Makes room in `scratch` for this many `fields` of a region, one after the other.
fn allocate_scratch<F>(region: &Region<Local>, fields: usize, scratch: &mut Vec<u8>) -> FieldAddresses {
    let left = (region.start[0].div_euclid(LANES) - 1) * LANES;
    let row = ((region.end[0] - left) as usize).next_multiple_of(MOST_LANES) + 2 * MOST_LANES;
    let pitch = row * region.size()[1];
    let bytes = fields * pitch * size_of::<F>() + CACHE_LINE;
    scratch.resize(bytes.max(scratch.len()), 0);
    let corner = (scratch.as_mut_ptr() as usize).next_multiple_of(CACHE_LINE) as *mut F;
    let first = corner.wrapping_offset(-(left as isize + region.start[1] as isize * row as isize));
    let [u, next] = [U, PREVIOUS].map(|field| first.wrapping_add(field * pitch) as usize);
    FieldAddresses { u, next, source: u, target: u, strides: [1, row, 0], pitch }
}
