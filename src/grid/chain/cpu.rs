//! A link on the CPU. Each tile is copied into a thread's cache with its rows end to end, so that every stage is one
//! long row for the interpreter.

use super::link::{Link, Margin, widest};
use crate::domain::{Local, Region};
use crate::grid::block::Block;
use crate::grid::cpu::{self, Script, Tile};
use crate::grid::status::{SPEED, speed_word};
use crate::grid::sweep::Order;
use crate::grid::traced::Access;
use crate::grid::{Interpreted, Machine, Program, Traced};
use crate::math::Float;
use crate::math::real::with_float;
use std::cell::RefCell;
use std::collections::BTreeMap;

pub enum Routine {
    Single(Box<dyn Program>),
    Staged(Staged),
}

pub struct Staged {
    scripts: Vec<(Script, Margin)>,
    /// In place of the last script, for a tile that touches no bounded face.
    interior: Option<Script>,
    /// The fields that are copied in.
    inputs: Vec<(usize, Margin)>,
    /// Where each field, temporary and output lies in the scratch.
    sheets: BTreeMap<usize, usize>,
    margin: Margin,
}

/// The number under which the last stage's first output lies in the scratch. The speed follows its fields.
const OUTPUT: usize = usize::MAX / 2;
/// That of the first of the three indices, which the stages read as fields.
const INDEX: usize = OUTPUT - 3;

impl Routine {
    pub fn new(link: &Link) -> Self {
        if let [only] = &link.stages[..] {
            let only = only.clone();
            return Self::Single(Box::new(Interpreted::new(move |_| only.clone())));
        }
        let (margins, read) = link.margins();
        let last = Traced { first: OUTPUT, stores: link.last().graph.outputs.len(), ..link.last().clone() };
        let as_field = |access: &Access| match *access {
            Access::Index(axis) => Access::Field { field: INDEX + axis, offset: [0; 3] },
            other => other,
        };
        let given = link.stages[..link.stages.len() - 1].iter().chain([&last]);
        let is_read =
            |&axis: &usize| given.clone().any(|own| own.graph.inputs().any(|&own| own == Access::Index(axis)));
        let indices: Vec<_> = (INDEX..OUTPUT).filter(|field| is_read(&(field - INDEX))).collect();
        let stages: Vec<_> = given.map(|own| Traced { graph: own.graph.map_inputs(as_field), ..*own }).collect();
        let inputs: Vec<_> = read.range(..super::TEMPORARY).map(|(&field, &margin)| (field, margin)).collect();
        let made = stages.iter().flat_map(Traced::stored);
        let sheets = inputs.iter().map(|input| input.0).chain(indices).chain(made).zip(0..).collect();
        let margin = read.into_values().fold([0; 2], widest);
        let interior = link.interior.as_ref();
        let interior = interior.map(|own| Script::new(&Traced { graph: own.stage.graph.map_inputs(as_field), ..last }));
        Self::Staged(Staged {
            interior,
            scripts: stages.iter().map(Script::new).zip(margins).collect(),
            inputs,
            sheets,
            margin,
        })
    }

    /// The calling thread runs `between` after each of its tiles.
    pub fn run(
        &self,
        machine: &Machine,
        block: &Block,
        (link, region): (&Link, &Region<Local>),
        order: Order,
        between: &mut dyn FnMut(),
    ) {
        thread_local!(static SCRATCH: RefCell<Vec<u8>> = RefCell::default());
        let staged = match self {
            Self::Single(program) => {
                return cpu::sweep(machine, &**program, (block, block.newer), region, order, between);
            }
            Self::Staged(staged) => staged,
        };
        // About a thousand points, whose forty sheets fit a core's own cache.
        let most = [[128, 8, 1], [32, 32, 1], [32, 1, 32]][link.axis];
        let size = [0, 1, 2].map(|axis| region.size()[axis].div_ceil(region.size()[axis].div_ceil(most[axis])));
        let whole = Tile::new(block, block.newer, region, order, machine.placement.width);
        let compute = |number| {
            let tile = whole.part(region.tile(size, number));
            SCRATCH.with_borrow_mut(
                |scratch| with_float!(tile.layout.shape.precision, F => staged.compute::<F>(link, tile, scratch)),
            );
        };
        machine.team.for_each(region.tile_count(size), compute, between);
    }
}

impl Staged {
    fn compute<F: Float>(&self, link: &Link, tile: Tile, scratch: &mut Vec<u8>) {
        let (axis, region) = (link.axis, tile.region);
        let grown = |[below, above]: Margin| {
            region.along(axis, region.start[axis] - below as i64, region.end[axis] + above as i64)
        };
        let whole = grown(self.margin);
        let [nx, ny, _] = whole.size();
        let strides = [1, nx, nx * ny];
        let place = |index: [i64; 3]| (0..3).map(|a| (index[a] - whole.start[a]) as usize * strides[a]).sum::<usize>();
        let (length, first) = cpu::lay_out_sheets::<F>(whole.volume(), self.sheets.len(), scratch);
        let sheet = |field: usize| first.wrapping_add(self.sheets[&field] * length);
        let in_block = |field: usize, index: [i64; 3]| {
            let across: i64 = index.iter().zip(tile.layout.strides()).map(|(&n, stride)| n * stride as i64).sum();
            (tile.target as *mut F).wrapping_add(field * tile.layout.pitch).wrapping_offset(across as isize)
        };

        for (&(field, margin), to) in self.inputs.iter().map(|input| (input, sheet(input.0))) {
            let part = grown(margin);
            // SAFETY: `Link::fits` says that the part lies within the ghosts, and that no other tile writes it.
            part.rows().for_each(|row| unsafe {
                in_block(field, row).copy_to_nonoverlapping(to.add(place(row)), part.size()[0])
            });
        }
        for (along, to) in self.sheets.range(INDEX..OUTPUT).map(|(&field, _)| (field - INDEX, sheet(field))) {
            for row in whole.rows() {
                // SAFETY: the row lies in a sheet.
                let values = unsafe { std::slice::from_raw_parts_mut(to.add(place(row)), nx) };
                let (first, rise) = ((tile.origin[along] + row[along]) as f64, f64::from(u8::from(along == 0)));
                values.iter_mut().zip(0..).for_each(|(value, i)| *value = F::of(first + rise * f64::from(i)));
            }
        }
        let is_inside = |(axis, last): (usize, &Option<usize>)| {
            let [start, end] = [region.start, region.end].map(|index| tile.origin[axis] + index[axis]);
            last.is_none_or(|last| start > 0 && end <= last as i64)
        };
        let is_interior = link.interior.as_ref().is_some_and(|own| own.last.iter().enumerate().all(is_inside));
        for (number, (script, margin)) in self.scripts.iter().enumerate() {
            let is_last = number + 1 == self.scripts.len();
            let script = self.interior.as_ref().filter(|_| is_last && is_interior).unwrap_or(script);
            let part = grown(*margin);
            let (start, last) = (place(part.start), place(part.end.map(|end| end - 1)));
            let at = |field, offset: [i32; 3]| {
                sheet(field).wrapping_add(start).wrapping_offset(offset[axis] as isize * strides[axis] as isize)
            };
            // SAFETY: by its margins the stage reads within the sheets, and they have room for a stretch more.
            unsafe { cpu::interpret_row(&tile, script, &at, last + 1 - start) };
        }

        let count = region.size()[0];
        for (field, from) in link.stored().zip((OUTPUT..).map(sheet)) {
            for row in region.rows() {
                // SAFETY: the row is this tile's.
                unsafe {
                    from.add(place(row)).copy_to_nonoverlapping(in_block(field, row), count);
                    if link.is_sent {
                        tile.finish_row(in_block(field, row), field, row);
                    }
                }
            }
        }
        if link.last().has_speed() {
            let speeds = sheet(OUTPUT + link.stored().len());
            // SAFETY: the rows lie in a sheet.
            let speeds =
                region.rows().flat_map(|row| unsafe { std::slice::from_raw_parts(speeds.add(place(row)), count) });
            tile.raise(SPEED, speeds.map(|speed| speed_word(speed.widen())).max().unwrap_or(0));
        }
    }
}
