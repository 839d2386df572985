//! The GPU back end: the launches of a pass.

mod choice;
mod variant;

pub(super) use choice::tuned;
pub(super) use variant::Problem;
#[cfg(test)]
pub use variant::all_sources;

use super::engine::{Crew, GRAIN};
use super::folds::Folds;
use super::signals::Channel;
use super::tiling::{Tile, Tiling};
use super::{Leap, Storage};
use crate::device::{Argument, Buffer, Kernel, Stream};
use crate::domain::{Local, Region};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::gpu::{Launch, march_length};
use crate::grid::overlap::Part;
use variant::{SMALL_THREADS, Variant};

/// Those that are optional but always needed are left out only while variants are timed.
pub(super) struct Kernels {
    variant: Variant,
    storage: Storage,
    main: Kernel,
    strips: Option<Strips>,
    fold: Option<Kernel>,
    marks: Option<Kernel>,
    layers: Option<Kernel>,
}

struct Strips {
    useful: usize,
    /// For a pass of as many steps as the ghosts allow, and for a shorter one.
    full: Kernel,
    partial: Option<Kernel>,
}

/// A [`Tiling`] on the device.
pub(super) struct Lists {
    tiles: Buffer,
    marks: Buffer,
}

impl Lists {
    pub fn new(block: &Block, tiling: Option<&Tiling>) -> Result<Self> {
        let (tiles, marks) = tiling.map_or((&[][..], &[][..]), |tiling| (&tiling.tiles, &tiling.marks));
        Ok(Self { tiles: block.buffer_of(tiles)?, marks: block.buffer_of(marks)? })
    }
}

/// It mirrors `Pass` in `kernels/leapfrog/tile.cu`.
#[repr(C)]
struct Pass {
    lists: [usize; 3],
    rows: [usize; 2],
    slots: [i32; 2],
    steps: [i32; 3],
}

/// It mirrors `Boxes` in `kernels/leapfrog/leap.cuh`.
#[repr(C)]
struct Boxes {
    start: [[i32; 3]; 6],
    size: [[u32; 3]; 6],
}

impl Boxes {
    /// With the thread blocks that they take.
    fn new(boxes: [Option<Region<Local>>; 6]) -> (Self, usize) {
        let boxes = boxes.map(|own| own.unwrap_or(Region::new([0; 3], [0; 3])));
        assert!(boxes.iter().all(|own| u32::try_from(own.volume()).is_ok()), "a face of a block fits 32 bits");
        let (start, size) =
            (boxes.map(|own| own.start.map(|n| n as i32)), boxes.map(|own| own.size().map(|n| n as u32)));
        (Self { start, size }, boxes.iter().map(Region::volume).sum::<usize>().div_ceil(SMALL_THREADS))
    }
}

/// The safety of the launches rests on this: the arguments are the kernel's, regions lie in the block, the ghosts are
/// as deep as a pass reads, and channels have a row for each step of the batch.
impl Kernels {
    pub fn describe(&self) -> String {
        format!("{}, {}", self.variant, self.strips.as_ref().map_or(&self.main, |strips| &strips.full))
    }

    /// The size of a flat grid's tiles, and whether they leave its plain part to strips.
    pub fn tile(&self) -> ([usize; 2], bool) {
        let Variant::Flat { tile, .. } = self.variant else { return ([1; 2], false) };
        (tile, self.strips.is_some())
    }

    /// Queues a part of a pass, from the array `source` into the other.
    pub fn pass(&self, on: (&Block, &Stream), source: usize, crew: &Crew, part: Part, leap: Leap) -> Result<()> {
        let Some(tiling) = &crew.tiling else {
            return on
                .0
                .regions(part, crew.cut, GRAIN)
                .try_for_each(|region| self.deep(on, source, crew, &region, leap));
        };
        if let Some((strips, plain)) = self.strips.as_ref().zip(tiling.plain).filter(|_| part != Part::Rims) {
            strips.launch(on, source, &plain, self.storage.radius, leap)?;
        }
        let (range, (_, lists)) = (tiling.range(part), crew.gpu.as_ref().expect("the block is on a GPU"));
        let pass = Pass {
            lists: [
                lists.tiles.address() + range.start * size_of::<Tile>(),
                lists.marks.address(),
                crew.folds.on_device.address(),
            ],
            rows: [crew.driven.row(leap.forcing_row), crew.heard.row(leap.samples.row)],
            slots: [crew.driven.slots, crew.heard.slots].map(|count| count as i32),
            steps: [leap.steps, leap.samples.first, leap.samples.every].map(|count| count as i32),
        };
        let launch = launch(on.0, source, &on.0.layout.interior(), [1; 3], leap.stamp);
        let is_alone = tiling.plain.is_none() && crew.cut == [false; 3];
        let start = if is_alone { Kernel::launch_early } else { Kernel::launch };
        // SAFETY: see above. The kernel waits for its turn before it reads a field.
        unsafe {
            start(&self.main, on.1, range.len(), &mut [Argument::of(&launch), numbers(on.0, leap), Argument::of(&pass)])
        }
    }

    fn deep(
        &self,
        (block, stream): (&Block, &Stream),
        source: usize,
        crew: &Crew,
        region: &Region<Local>,
        leap: Leap,
    ) -> Result<()> {
        let Variant::Columns([x, y]) = self.variant else { unreachable!("the grid has a z axis") };
        let (width, planes) = (x * 16 / block.layout.element(), region.size()[2]);
        let length = march_length(planes, region.tile_count([width, y, planes]), self.main.wave(), self.storage.radius);
        let launch = launch(block, source, region, [width, y, length], leap.stamp);
        // SAFETY: see above.
        unsafe { self.main.launch(stream, launch.tiles(), &mut [Argument::of(&launch), numbers(block, leap)]) }?;
        if let Some(layers) = &self.layers {
            let (boxes, count) = Boxes::new(region.around(&self.storage.walls.grid.within(&block.region)));
            // SAFETY: see above.
            unsafe {
                layers.launch(stream, count, &mut [Argument::of(&launch), numbers(block, leap), Argument::of(&boxes)])
            }?;
        }
        self.marks(stream, &launch, (&crew.driven, leap.forcing_row), true)
    }

    /// Copies the newer array's `u` at the marks into a row of the channel.
    pub fn listen(&self, block: &Block, heard: &Channel, row: usize) -> Result<()> {
        self.marks(
            &block.stream,
            &launch(block, block.older(), &block.layout.interior(), [1; 3], 0),
            (heard, row),
            false,
        )
    }

    fn marks(&self, stream: &Stream, launch: &Launch, (channel, row): (&Channel, usize), drives: bool) -> Result<()> {
        let Some(kernel) = &self.marks else { return Ok(()) };
        let (marks, count, row, drives) =
            (channel.on_device.address(), channel.marks.len() as u32, channel.row(row), i32::from(drives));
        let mut arguments = [
            Argument::of(launch),
            Argument::of(&marks),
            Argument::of(&count),
            Argument::of(&row),
            Argument::of(&drives),
        ];
        // SAFETY: see above.
        unsafe { kernel.launch(stream, channel.marks.len().div_ceil(SMALL_THREADS), &mut arguments) }
    }

    /// Fills the ghosts at the walls of a field in the newer array.
    pub fn fold(&self, block: &Block, folds: &Folds, field: usize) -> Result<()> {
        let Some(kernel) = &self.fold else { return Ok(()) };
        let ((boxes, count), table, field) = (Boxes::new(folds.faces), folds.on_device.address(), field as i32);
        let launch = launch(block, block.older(), &block.layout.interior(), [1; 3], 0);
        let mut arguments = [Argument::of(&launch), Argument::of(&boxes), Argument::of(&table), Argument::of(&field)];
        // SAFETY: see above.
        unsafe { kernel.launch(&block.stream, count, &mut arguments) }
    }
}

impl Strips {
    fn launch(
        &self,
        (block, stream): (&Block, &Stream),
        source: usize,
        plain: &Region<Local>,
        radius: usize,
        leap: Leap,
    ) -> Result<()> {
        let kernel =
            self.partial.as_ref().filter(|_| leap.steps * radius < block.layout.ghosts[1]).unwrap_or(&self.full);
        let [width, height, _] = plain.size();
        let rows = march_length(height, width.div_ceil(self.useful), kernel.wave(), 2 * leap.steps * radius);
        let (launch, steps) = (launch(block, source, plain, [self.useful, rows, 1], leap.stamp), leap.steps as i32);
        // SAFETY: see `Kernels`.
        unsafe {
            kernel.launch(
                stream,
                launch.tiles(),
                &mut [Argument::of(&launch), numbers(block, leap), Argument::of(&steps)],
            )
        }
    }
}

fn launch(block: &Block, source: usize, region: &Region<Local>, tile: [usize; 3], stamp: usize) -> Launch {
    let mut launch = Launch::new(block, source, &block.status, region, tile);
    launch.stamp = stamp as i32;
    launch
}

fn numbers<'a>(block: &Block, leap: Leap<'a>) -> Argument<'a> {
    Argument::of(leap.parameters.bytes(block.layout.shape.precision))
}
