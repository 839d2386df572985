//! A stencil of several stages on the CPU.
//!
//! Each field of a tile is copied into a sheet: a scratch array in the thread's cache that has the tile's rows end to
//! end. Temporaries and outputs have sheets too, so every stage is one long row for the interpreter.

use super::bytecode::Bytecode;
use super::interpreter::{LONGEST_STRETCH, run_row};
use super::tile::Tile;
use crate::grid::schedule::{Margin, widest};
use crate::grid::status::{SPEED, speed_word};
use crate::grid::{FusedStencil, GridAccess, TEMPORARY, TracedPass};
use crate::math::Float;
use crate::math::lanes::{CACHE_LINE, MOST_LANES};
use std::ops::Range;

/// The largest tile of a stencil along each axis. Forty sheets of a thousand points fit a core's cache.
pub const LARGEST_TILES: [[usize; 3]; 3] = [[128, 8, 1], [32, 32, 1], [32, 1, 32]];

/// The stages of a stencil, whose bytecode names sheets in place of fields. The first sheets hold the inputs, in order.
pub struct StagedBytecode {
    /// Each stage, with the margin around the tile in which it is computed.
    stages: Vec<(Bytecode, Margin)>,
    /// Replaces the last stage in a tile that touches no bounded face.
    interior: Option<Bytecode>,
    /// The fields that are copied in, with their margins.
    inputs: Vec<(usize, Margin)>,
    /// The axes along which a stage reads the index. Their sheets follow those of the inputs.
    index_axes: Vec<usize>,
    /// The last sheets, which hold the outputs and then the signal speed. The temporaries come before them.
    outputs: Range<usize>,
    widest_margin: Margin,
}

impl StagedBytecode {
    pub fn new(stencil: &FusedStencil) -> Self {
        let (margins, read) = stencil.margins();
        let inputs: Vec<_> = read.range(..TEMPORARY).map(|(&field, &margin)| (field, margin)).collect();
        let all_stages = stencil.stages.iter().chain(stencil.interior.iter().map(|interior| &interior.stage));
        let accesses: Vec<_> = all_stages.flat_map(|stage| stage.graph.inputs().copied()).collect();
        let index_axes: Vec<_> = (0..3).filter(|&axis| accesses.contains(&GridAccess::Index(axis))).collect();
        let temporaries = stencil.stages.iter().flat_map(TracedPass::stored).filter(|&field| field >= TEMPORARY);
        let in_sheet = |field| GridAccess::Field { field, offset: [0; 3] };
        let contents: Vec<_> = (inputs.iter().map(|&(field, _)| in_sheet(field)))
            .chain(index_axes.iter().copied().map(GridAccess::Index))
            .chain(temporaries.map(in_sheet))
            .collect();
        let sheet = |content| contents.iter().position(|&known| known == content).expect("what is read has a sheet");
        let translate = |stage: &TracedPass| {
            let graph = stage.graph.map_inputs(|&access| match access {
                GridAccess::Field { field, offset } => GridAccess::Field { field: sheet(in_sheet(field)), offset },
                GridAccess::Index(_) => in_sheet(sheet(access)),
                other => other,
            });
            let first = if stage.first < TEMPORARY { contents.len() } else { sheet(in_sheet(stage.first)) };
            Bytecode::new(&TracedPass { first, stores: graph.outputs.len(), graph, ..*stage })
        };
        let stages = stencil.stages.iter().map(translate).zip(margins).collect();
        let interior = stencil.interior.as_ref().map(|interior| translate(&interior.stage));
        let outputs = contents.len()..contents.len() + stencil.last().graph.outputs.len();
        Self { stages, interior, inputs, index_axes, outputs, widest_margin: read.into_values().fold([0; 2], widest) }
    }

    /// # Safety
    /// `stencil` must be the one that was translated, and the contract of [`Tile`] must hold.
    pub unsafe fn run_tile<F: Float>(&self, tile: Tile, stencil: &FusedStencil, scratch: &mut Vec<u8>) {
        let (axis, region) = (stencil.axis, tile.region);
        let grown = |[below, above]: Margin| {
            region.along(axis, region.start[axis] - below as i64, region.end[axis] + above as i64)
        };
        let whole = grown(self.widest_margin);
        let [nx, ny, _] = whole.size();
        let strides = [1, nx, nx * ny];
        let place = |index| whole.position(index);
        let (first_sheet, sheet_length) = allocate_sheets::<F>(whole.volume(), self.outputs.end, scratch);
        let sheet = |number: usize| first_sheet.wrapping_add(number * sheet_length);
        let in_block = |field, index| tile.in_target::<F>(field, index);

        for (&(field, margin), to) in self.inputs.iter().zip((0..).map(sheet)) {
            let part = grown(margin);
            for row in part.rows() {
                // SAFETY: the part is what the stencil reads of this field, and it lies within the sheet.
                unsafe { in_block(field, row).copy_to_nonoverlapping(to.add(place(row)), part.size()[0]) };
            }
        }
        for (&along, to) in self.index_axes.iter().zip((self.inputs.len()..).map(sheet)) {
            for row in whole.rows() {
                // SAFETY: the row lies in a sheet.
                let values = unsafe { std::slice::from_raw_parts_mut(to.add(place(row)), nx) };
                let (first, rise) = ((tile.origin[along] + row[along]) as f64, f64::from(u8::from(along == 0)));
                values.iter_mut().zip(0..).for_each(|(value, i)| *value = F::of(first + rise * f64::from(i)));
            }
        }
        let avoids_faces = |axis: usize, last_index: i64| {
            tile.origin[axis] + region.start[axis] > 0 && tile.origin[axis] + region.end[axis] <= last_index
        };
        let is_interior = stencil.interior.as_ref().is_some_and(|interior| {
            (0..3).all(|axis| interior.last_index[axis].is_none_or(|last| avoids_faces(axis, last as i64)))
        });
        for (number, (bytecode, margin)) in self.stages.iter().enumerate() {
            let is_last = number + 1 == self.stages.len();
            let bytecode = self.interior.as_ref().filter(|_| is_last && is_interior).unwrap_or(bytecode);
            let part = grown(*margin);
            let (start, last) = (place(part.start), place(part.end.map(|end| end - 1)));
            let at = |number, offset: [i32; 3]| {
                sheet(number).wrapping_add(start).wrapping_offset(offset[axis] as isize * strides[axis] as isize)
            };
            // SAFETY: by its margins the stage reads within this thread's sheets, which end in a spare stretch.
            unsafe { run_row(&tile, bytecode, &at, last + 1 - start) };
        }

        let count = region.size()[0];
        for (field, from) in stencil.stored().zip(self.outputs.clone().map(sheet)) {
            for row in region.rows() {
                // SAFETY: the row lies in the sheet, and in the block it is this tile's.
                unsafe {
                    from.add(place(row)).copy_to_nonoverlapping(in_block(field, row), count);
                    if stencil.is_exchanged {
                        tile.finish_row(in_block(field, row), field, row);
                    }
                }
            }
        }
        if stencil.last().has_speed() {
            let speeds = sheet(self.outputs.end - 1);
            // SAFETY: the rows lie in a sheet.
            let speeds_in = |row| unsafe { std::slice::from_raw_parts(speeds.add(place(row)), count) };
            let words = region.rows().flat_map(speeds_in).map(|speed| speed_word(speed.widen()));
            tile.raise(SPEED, words.max().unwrap_or(0));
        }
    }
}

/// Makes room in `scratch` for `count` sheets, each of `points` values and a spare stretch. Returns the first sheet and
/// the number of elements from one to the next.
fn allocate_sheets<F>(points: usize, count: usize, scratch: &mut Vec<u8>) -> (*mut F, usize) {
    // Sheets that lie an odd number of cache lines apart do not compete for the same cache sets.
    let length = (points + LONGEST_STRETCH).next_multiple_of(2 * MOST_LANES) + CACHE_LINE / size_of::<F>();
    scratch.resize(scratch.len().max(count * length * size_of::<F>() + CACHE_LINE), 0);
    ((scratch.as_mut_ptr() as usize).next_multiple_of(CACHE_LINE) as *mut F, length)
}
