//! The CPU back end: what its two kinds of pass share, and the pass of a grid that has a z axis.

mod flat;
mod points;
mod rows;

pub use flat::flat_tile;
pub use points::{fold, listen};
pub use rows::Rows;

use super::engine::Crew;
use super::signals::Mark;
use super::{Leap, U, Updates, Walls};
use crate::device::host::{Team, own_cache};
use crate::domain::{Global, Local, Region};
use crate::grid::Machine;
use crate::grid::block::Block;
use crate::grid::layout::Layout;
use crate::grid::status::{FAULT, Fault};
use crate::math::Float;
use crate::math::lanes::Width;
use crate::math::real::with_float;
use rows::Sheets;
use std::sync::atomic::{AtomicI64, Ordering};

/// One pass over one block, as threads share it. They write only the newer array, each in tiles of its own.
pub struct Job<'a> {
    team: &'a Team,
    width: Width,
    layout: Layout,
    origin: [i64; 3],
    /// The first points of the older and the newer array.
    arrays: [usize; 2],
    status: usize,
    folds: super::folds::Table<'a>,
    driven: &'a [Mark],
    /// For the forcing and the samples: the address of the first row, and the values in each.
    channels: [(usize, usize); 2],
    updates: &'a Updates,
    leap: Leap<'a>,
}

impl<'a> Job<'a> {
    pub(super) fn new(
        machine: &'a Machine,
        (block, crew): (&Block, &'a Crew),
        updates: &'a Updates,
        leap: Leap<'a>,
    ) -> Self {
        assert!(block.device.gpu().is_none());
        Self {
            team: &machine.team,
            width: machine.placement.width,
            layout: block.layout,
            origin: block.region.start,
            arrays: [block.older(), block.newer].map(|which| block.first_point(which)),
            status: block.status.address(),
            folds: crew.folds.table(),
            driven: &crew.driven.marks,
            channels: [&crew.driven, &crew.heard].map(|channel| (channel.row(0), channel.slots)),
            updates,
            leap,
        }
    }

    /// One step of a region, over the old level in the newer array. The calling thread runs `between` now and then.
    pub fn deep(&self, region: &Region<Local>, between: &mut dyn FnMut()) {
        const ROW_BYTES: usize = 2048;
        const TILES_PER_THREAD: usize = 4;
        // The planes of a tile that a stencil spans stay in a core's own cache. Where that is too small for any useful
        // tile they come from the shared one, and a taller tile then reads fewer rows twice.
        let full_rows = if own_cache() >= 1 << 20 { 24 } else { 64 };
        let (size, [source, target]) = (region.size(), self.arrays);
        let width = size[0].div_ceil(size[0].div_ceil(2 * ROW_BYTES / self.layout.element())).next_multiple_of(16);
        let rows = (full_rows * ROW_BYTES / (width * self.layout.element()).max(ROW_BYTES / 2)).min(size[1]);
        let columns = region.tile_count([width, rows, size[2]]);
        let tile = [width, rows, size[2].div_ceil((TILES_PER_THREAD * self.team.threads()).div_ceil(columns))];
        let sheets = Sheets {
            u: source,
            next: target,
            source,
            target,
            strides: self.layout.strides(),
            pitch: self.layout.pitch,
        };
        let step_tile = |number| {
            let tile = region.tile(tile, number);
            for plane in tile.tiles([width, rows, 1]) {
                self.step(sheets, &plane, Some(self.updates.storage.radius));
                if self.leap.is_checked {
                    with_float!(self.layout.shape.precision, F => self.check::<F>(&plane));
                }
            }
        };
        self.team.for_each(region.tile_count(tile), step_tile, between);
        with_float!(self.layout.shape.precision, F => self.drive::<F>(sheets, self.driven, region, 0));
    }

    fn walls(&self) -> &Walls {
        &self.updates.storage.walls
    }

    fn global(&self, region: &Region<Local>) -> Region<Global> {
        Region::new(region.start, region.end).shifted(self.origin)
    }

    fn local(&self, region: &Region<Global>) -> Region<Local> {
        region.within(&Region::new(self.origin, self.origin))
    }

    /// A step without its sources.
    fn step(&self, sheets: Sheets, region: &Region<Local>, planes_ahead: Option<usize>) {
        let (precision, parameters) = (self.layout.shape.precision, self.leap.parameters);
        let (origin, width) = (self.origin, self.width);
        let rows = Rows { sheets, region: *region, origin, memory: 0, planes_ahead, parameters, precision, width };
        self.updates.step.run(rows);
        for (axis, absorption) in self.updates.absorption.iter().enumerate() {
            for (absorption, layer) in absorption
                .iter()
                .flat_map(|own| self.walls().layers(axis, &self.global(region)).map(|layer| (own, layer)))
            {
                let Some(layer) = layer else { continue };
                absorption.run(Rows {
                    region: self.local(&layer),
                    memory: self.updates.storage.memory(axis),
                    planes_ahead: None,
                    ..rows
                });
            }
        }
    }

    /// Adds the forcing of the pass's `step`, counted from 0, at those of the `marks` that lie in `region`.
    fn drive<F: Float>(&self, sheets: Sheets, marks: &[Mark], region: &Region<Local>, step: usize) {
        let (first_row, slots) = self.channels[0];
        for mark in marks.iter().filter(|mark| region.contains(mark.index())) {
            // SAFETY: the region is this thread's, and the channel has a row for each step of the batch.
            unsafe {
                let forcing = *(first_row as *const F).add((self.leap.forcing_row + step) * slots + mark.slot as usize);
                let point = (sheets.next as *mut F).wrapping_offset(sheets.offset(mark.index()));
                *point += points::signed(forcing, mark.sign);
            }
        }
    }

    /// Reports the first value of `u` in a region of the newer array that is not finite.
    fn check<F: Float>(&self, region: &Region<Local>) {
        let (grid, width) = (self.walls().grid, region.size()[0]);
        for row in region.rows() {
            let first = self.arrays[1] + self.layout.offset(row) - self.layout.offset([0; 3]);
            // SAFETY: the row is this thread's.
            let values = unsafe { std::slice::from_raw_parts(first as *const F, width) };
            let Some(bad) = self.width.dispatch(points::FirstNotFinite(values)) else { continue };
            let [i, j, k] = self.global(&Region::sized([bad, 0, 0], [1; 3]).shifted(row)).clamped(&grid).start;
            let index = (i + grid.end[0] * (j + grid.end[1] * k)) as usize;
            // SAFETY: the block's status is an aligned array of words, which passes only use atomically.
            let word = unsafe { AtomicI64::from_ptr((self.status as *mut i64).add(FAULT)) };
            word.fetch_max(Fault { stamp: self.leap.stamp, field: U, index }.word(), Ordering::Relaxed);
        }
    }
}
