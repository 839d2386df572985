//! The leapfrog's CPU back end: what its two kinds of pass share, and the pass of a grid that has a z axis.

mod flat;
mod points;
mod rows;

pub use flat::flat_tile;
pub use points::{fill_ghosts, sample_receivers};
pub use rows::RowUpdate;

use super::executor::BlockState;
use super::walls::GhostMap;
use super::{MultiStepPass, StepPasses, U};
use crate::device::host::{ThreadTeam, l2_cache_bytes};
use crate::domain::{Global, Local, Machine, Region};
use crate::grid::Block;
use crate::grid::cpu::Tile;
use crate::grid::signals::{SignalPoint, SignalTable};
use crate::math::Float;
use crate::math::real::with_float;
use rows::FieldAddresses;

/// One pass over one block, as its threads share it. They write only the newer array, each in tiles of its own.
pub struct BlockPass<'a> {
    team: &'a ThreadTeam,
    /// The whole block, with the older array as its source and the newer as its target.
    block: Tile<'a>,
    ghosts: &'a GhostMap,
    forcing: TableAddress,
    samples: TableAddress,
    passes: &'a StepPasses,
    pass: MultiStepPass<'a>,
}

/// The address of a [`SignalTable`], which threads can share, unlike its buffer.
struct TableAddress {
    first_row: usize,
    columns: usize,
}

impl TableAddress {
    fn value<F>(&self, row: usize, point: &SignalPoint) -> *mut F {
        (self.first_row as *mut F).wrapping_add(row * self.columns + point.column as usize)
    }
}

impl<'a> BlockPass<'a> {
    /// # Safety
    /// The state must have been made for the block and the passes. The pass must take no more steps than the ghosts
    /// allow, and use only rows that the tables have. While the result lives, nothing else may write the older array or
    /// use the newer array's points. All the unsafe code of this module rests on that.
    pub(super) unsafe fn new(
        machine: &'a Machine,
        block: &'a Block,
        state: &'a BlockState,
        passes: &'a StepPasses,
        pass: MultiStepPass<'a>,
    ) -> Self {
        let address = |table: &SignalTable| TableAddress { first_row: table.row_address(0), columns: table.columns };
        let block = Tile::whole(block, block.older(), pass.arguments, machine.placement.width);
        let (forcing, samples) = (address(&state.sources), address(&state.receivers));
        Self { team: &machine.team, block, ghosts: &state.ghost_map, forcing, samples, passes, pass }
    }

    /// Takes one step of a region of a grid that has a z axis, over the old level in the newer array.
    /// The calling thread runs `poll` after each of its tiles.
    pub(super) fn run_3d(&self, region: &Region<Local>, sources: &[SignalPoint], poll: &mut dyn FnMut()) {
        const ROW_BYTES: usize = 2048;
        const TILES_PER_THREAD: usize = 4;
        // The planes of a tile that a stencil spans should stay in a core's own cache. Where that is too small for any
        // useful tile they come from the shared cache, and a taller tile then reads fewer rows twice.
        let full_rows = if l2_cache_bytes() >= 1 << 20 { 24 } else { 64 };
        let (size, Tile { source, target, layout, .. }) = (region.size(), self.block);
        let width = size[0].div_ceil(size[0].div_ceil(2 * ROW_BYTES / layout.element())).next_multiple_of(16);
        let rows = (full_rows * ROW_BYTES / (width * layout.element()).max(ROW_BYTES / 2)).min(size[1]);
        let columns = region.tile_count([width, rows, size[2]]);
        let tile = [width, rows, size[2].div_ceil((TILES_PER_THREAD * self.team.threads()).div_ceil(columns))];
        let fields =
            FieldAddresses { u: source, next: target, source, target, strides: layout.strides(), pitch: layout.pitch };
        let step_tile = |number| {
            for plane in region.tile(tile, number).tiles([width, rows, 1]) {
                self.step(fields, &plane, plane.end[0], Some(self.passes.storage.radius));
                if self.pass.is_checked {
                    with_float!(layout.shape.precision, F => self.check_finite::<F>(&plane));
                }
            }
        };
        self.team.for_each(region.tile_count(tile), step_tile, poll);
        with_float!(layout.shape.precision, F => self.inject::<F>(fields, sources, region, 0));
    }

    fn global(&self, region: &Region<Local>) -> Region<Global> {
        Region::new(region.start, region.end).shifted(self.block.origin)
    }

    fn local(&self, region: &Region<Global>) -> Region<Local> {
        region.within(&Region::new(self.block.origin, self.block.origin))
    }

    /// Takes a step of this thread's `region`, absorbing layers included, but without the sources. [`RowUpdate`]
    /// explains the last two arguments.
    fn step(&self, fields: FieldAddresses, region: &Region<Local>, exclusive_end: i64, planes_ahead: Option<usize>) {
        let Tile { origin, width, layout, arguments, .. } = self.block;
        let (region, parameters, precision) = (*region, arguments.parameters, layout.shape.precision);
        let rows =
            RowUpdate { fields, region, exclusive_end, origin, memory: 0, planes_ahead, parameters, precision, width };
        self.passes.step.run(rows);
        for (axis, absorption) in self.passes.absorption.iter().enumerate() {
            let Some(absorption) = absorption else { continue };
            for layer in self.passes.storage.walls.layers(axis, &self.global(&region)).iter().flatten() {
                let memory = self.passes.storage.memory(axis);
                absorption.run(RowUpdate { region: self.local(layer), memory, planes_ahead: None, ..rows });
            }
        }
    }

    /// Adds the forcing of the pass's `step`, counted from 0, at the `sources` in this thread's `region`.
    fn inject<F: Float>(&self, fields: FieldAddresses, sources: &[SignalPoint], region: &Region<Local>, step: usize) {
        for source in sources.iter().filter(|source| region.contains(source.index())) {
            let point = (fields.next as *mut F).wrapping_offset(fields.offset(source.index()));
            let forcing = self.forcing.value::<F>(self.pass.forcing_row + step, source);
            // SAFETY: the point lies in this thread's region, and the table has a row for each step of the pass.
            unsafe { *point += points::signed(*forcing, source.sign) };
        }
    }

    /// Reports the first value of `u` that is not finite in this thread's `region` of the newer array. A point of an
    /// absorbing layer is reported as the nearest point of the grid.
    fn check_finite<F: Float>(&self, region: &Region<Local>) {
        let (grid, width) = (self.local(&self.passes.storage.walls.grid), region.size()[0]);
        for row in region.rows() {
            // SAFETY: the row lies in this thread's region.
            let values = unsafe { std::slice::from_raw_parts(self.block.in_target::<F>(U, row), width) };
            let Some(bad) = self.block.width.dispatch(points::FirstNotFinite(values)) else { continue };
            let nearest = Region::sized([bad, 0, 0], [1; 3]).shifted(row).clamped(&grid).start;
            self.block.report_fault(&values[bad..], U, nearest);
        }
    }
}
