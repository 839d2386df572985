//! Several steps of a flat block: each tile is copied with its skirt into a thread's cache, and stepped there.

use super::Job;
use super::points::{copy_signed, signed};
use super::rows::Sheets;
use crate::domain::{Local, Region};
use crate::grid::block::Block;
use crate::grid::leapfrog::signals::Mark;
use crate::grid::leapfrog::tiling::Tiling;
use crate::grid::leapfrog::{MEMORIES, PREVIOUS, SPEED, U};
use crate::grid::overlap::Part;
use crate::math::Float;
use crate::math::lanes::{CACHE_LINE, MOST_LANES};
use crate::math::real::with_float;
use std::cell::RefCell;

/// Rows of the scratch start on whole vectors, and have so many spare at either end.
const LANES: i64 = MOST_LANES as i64;

/// Both levels of a tile fit a core's own cache.
pub fn flat_tile(block: &Block) -> [usize; 2] {
    const ROW_BYTES: usize = 2048;
    let [nx, ny, _] = block.layout.size;
    let [width, height] = [ROW_BYTES / block.layout.element(), 64];
    let evenly = |length: usize, most: usize| length.div_ceil(length.div_ceil(most));
    let (width, height) = if ny == 1 { (8 * width, 1) } else { (width, height) };
    [evenly(nx, width).next_multiple_of(MOST_LANES), evenly(ny, height)]
}

impl Job<'_> {
    /// The calling thread runs `between` after each of its tiles.
    pub fn flat(&self, tiling: &Tiling, part: Part, between: &mut dyn FnMut()) {
        thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::default());
        let tiles = &tiling.tiles[tiling.range(part)];
        let pass_tile = |number: usize| {
            let (region, marks) = (tiles[number].region(), tiles[number].marks(&tiling.marks));
            SCRATCH.with_borrow_mut(
                |scratch| with_float!(self.layout.shape.precision, F => self.pass_tile::<F>(&region, marks, scratch)),
            );
        };
        self.team.for_each(tiles.len(), pass_tile, between);
    }

    fn pass_tile<F: Float>(&self, tile: &Region<Local>, [driven, heard]: [&[Mark]; 2], scratch: &mut Vec<u8>) {
        let (storage, steps) = (&self.updates.storage, self.leap.steps);
        let with_skirt =
            |steps: usize| tile.grown(storage.walls.active().map(|own| usize::from(own) * steps * storage.radius));
        let whole = with_skirt(steps);
        let in_layer = |axis: usize| storage.walls.layers(axis, &self.global(&whole)) != [None; 2];
        let memories = (0..2).filter(|&axis| in_layer(axis)).flat_map(|axis| (storage.memory(axis)..).take(MEMORIES));
        let mut sheets = lay_out::<F>(&whole, storage.fields(), scratch);
        let read = [U, PREVIOUS].into_iter().chain(storage.has_speed.then_some(SPEED)).chain(memories.clone());
        read.for_each(|field| self.read::<F>(&sheets, &whole, field));

        for step in 1..=steps {
            // What lies beside the points that matter is harmless, and whole vectors are faster.
            let needed = with_skirt(steps - step);
            let rounded = needed.along(
                0,
                needed.start[0].div_euclid(LANES) * LANES,
                (needed.end[0] + LANES - 1).div_euclid(LANES) * LANES,
            );
            let region = self.local(&storage.walls.clipped(self.global(&rounded)));
            self.step(sheets, &region, None);
            self.drive::<F>(sheets, driven, &needed, step - 1);
            (sheets.u, sheets.next) = (sheets.next, sheets.u);
            if let Some(row) = self.leap.samples.row_after(step) {
                self.listen::<F>(&sheets, heard, row);
            }
        }

        let memories = memories.map(|field| (field, sheets.source.wrapping_add(field * sheets.pitch * size_of::<F>())));
        for (field, sheet) in [(U, sheets.u), (PREVIOUS, sheets.next)].into_iter().chain(memories) {
            for y in tile.start[1]..tile.end[1] {
                let from = (sheet as *const F).wrapping_offset(sheets.offset([tile.start[0], y, 0]));
                // SAFETY: the row is part of the scratch, and of this thread's tile.
                unsafe {
                    from.copy_to_nonoverlapping(
                        self.row::<F>(1, field, y).offset(tile.start[0] as isize),
                        tile.size()[0],
                    )
                };
            }
        }
        self.check::<F>(tile);
    }

    /// The point x = 0 of a row in the older or the newer array.
    fn row<F>(&self, array: usize, field: usize, y: i64) -> *mut F {
        let offset = y as isize * self.layout.strides()[1] as isize + (field * self.layout.pitch) as isize;
        (self.arrays[array] as *mut F).wrapping_offset(offset)
    }

    /// Copies a field of the older array into the scratch. Ghosts at walls come from the points that they mirror.
    fn read<F: Float>(&self, sheets: &Sheets, region: &Region<Local>, field: usize) {
        let (start, end) = (region.start[0], region.end[0]);
        let (first, last) = (start.max(0), end.min(self.layout.size[0] as i64));
        let sign = |sign: i32| if field == SPEED && self.updates.storage.has_speed { 1 } else { sign };
        for y in region.start[1]..region.end[1] {
            let (source_y, sign_y) = self.folds.of(1, y);
            let from = self.row::<F>(0, field, source_y);
            let to =
                (sheets.source as *mut F).wrapping_offset(sheets.offset([0, y, 0]) + (field * sheets.pitch) as isize);
            // SAFETY: the region lies within the ghosts and the scratch, and folds stay within the array.
            unsafe {
                let (from_first, to_first) = (from.wrapping_offset(first as isize), to.wrapping_offset(first as isize));
                copy_signed(from_first, to_first, (last - first) as usize, sign(sign_y));
                for x in (start..first).chain(last..end) {
                    let (source_x, sign_x) = self.folds.of(0, x);
                    *to.wrapping_offset(x as isize) = signed(*from.offset(source_x as isize), sign(sign_x * sign_y));
                }
            }
        }
    }

    fn listen<F: Float>(&self, sheets: &Sheets, marks: &[Mark], row: usize) {
        let (first_row, slots) = self.channels[1];
        for mark in marks {
            let point = (sheets.u as *const F).wrapping_offset(sheets.offset(mark.index()));
            // SAFETY: the mark lies in this tile alone, and the channel has a row for each step of the batch.
            unsafe { *(first_row as *mut F).add(row * slots + mark.slot as usize) = *point };
        }
    }
}

/// Makes room for the `fields` of a region, one after the other.
fn lay_out<F>(region: &Region<Local>, fields: usize, scratch: &mut Vec<u8>) -> Sheets {
    let left = (region.start[0].div_euclid(LANES) - 1) * LANES;
    let row = ((region.end[0] - left) as usize).next_multiple_of(MOST_LANES) + 2 * MOST_LANES;
    let pitch = row * region.size()[1];
    let bytes = fields * pitch * size_of::<F>() + CACHE_LINE;
    scratch.resize(bytes.max(scratch.len()), 0);
    let corner = (scratch.as_mut_ptr() as usize).next_multiple_of(CACHE_LINE) as *mut F;
    let first = corner.wrapping_offset(-(left as isize + region.start[1] as isize * row as isize));
    let [u, next] = [U, PREVIOUS].map(|field| first.wrapping_add(field * pitch) as usize);
    Sheets { u, next, source: u, target: u, strides: [1, row, 0], pitch }
}
