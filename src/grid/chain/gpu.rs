//! Links on a GPU: their kernels, the choice of their tiles, and their launches.

use super::link::{Link, TEMPORARY};
use crate::device::{Argument, Gpu, Kernel, KernelSource, Stream, tuner};
use crate::domain::{Local, Region};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::gpu::{Launch, SWEEP, Variant, compact_tile, function, named, preamble};
use crate::grid::sweep::Order;
use crate::grid::{Fields, Parameters, Shape};
use std::fmt::{self, Write};
use std::sync::Arc;

/// The threads of a tile of several stages, and the registers that each may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threads {
    /// Along x and along the axis. A link along x has rows of four times `along` threads.
    across: usize,
    along: usize,
    registers: usize,
}

impl fmt::Display for Threads {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "stages-{}x{}-{}", self.across, self.along, self.registers)
    }
}

impl Threads {
    /// Those that fit the `shared_memory` of a thread block.
    pub fn all(link: &Link, shape: Shape, shared_memory: usize) -> Vec<Self> {
        let table = [(16, 16, 128), (16, 16, 80), (8, 16, 128)];
        let all = table.into_iter().map(|(across, along, registers)| Self { across, along, registers });
        all.filter(|threads| threads.sheets(link).1 * shape.precision.bytes() <= shared_memory).collect()
    }

    /// The points of a tile. Along the axis one is left for the faces' threads.
    fn tile(self, link: &Link) -> [usize; 3] {
        let Self { across, along, .. } = self;
        [[4 * along - 1, across / 4, 1], [across, along - 1, 1], [across, 1, along - 1]][link.axis]
    }

    /// Where each stage's temporaries start in shared memory, and their size in all, in elements.
    fn sheets(self, link: &Link) -> (Vec<usize>, usize) {
        let (tile, mut end) = (self.tile(link), 0);
        let lines = tile.iter().product::<usize>() / tile[link.axis];
        let start = |(stage, [below, above]): (&crate::grid::Traced, [usize; 2])| {
            let start = end;
            end += if stage.first >= TEMPORARY { stage.stores * lines * (below + tile[link.axis] + above) } else { 0 };
            start
        };
        (link.stages.iter().zip(link.margins().0).map(start).collect(), end)
    }

    /// The kernel serves blocks of this `shape` and `pitch`. A single stage has one thread per point.
    pub fn source(self, link: &Link, shape: Shape, pitch: usize) -> KernelSource {
        const REGISTERS: usize = 1 << 16;
        if let [only] = &link.stages[..] {
            return Variant::Simple.source(shape, pitch, only);
        }
        let (threads, tile, last) = (self.across * self.along, self.tile(link), link.last());
        let [last_x, last_y, last_z] =
            link.interior.as_ref().map_or([0; 3], |own| own.last.map(|last| last.unwrap_or(0)));
        let constants = [
            ("THREADS", threads),
            ("RESIDENT", REGISTERS / self.registers / threads),
            ("PITCH", pitch),
            ("AXIS", link.axis),
            ("LENGTH", tile[link.axis]),
            ("LINES", tile.iter().product::<usize>() / tile[link.axis]),
            ("RESULTS", last.graph.outputs.len()),
            ("FIRST_STORED", last.first),
            ("STORES", last.stores),
            ("HAS_SPEED", last.has_speed().into()),
            ("IS_SENT", link.is_sent.into()),
            ("TEMPORARY", TEMPORARY),
            ("STAGES", link.stages.len()),
            ("HAS_INTERIOR", link.interior.is_some().into()),
            ("LAST_X", last_x),
            ("LAST_Y", last_y),
            ("LAST_Z", last_z),
        ];
        let (mut text, (starts, elements)) = (preamble(shape, &constants), self.sheets(link));
        text += "\ntemplate <int NUMBER>\nstruct Stage;\n";
        for (number, (stage, [below, above])) in link.stages.iter().zip(link.margins().0).enumerate() {
            let (results, first, start) = (stage.graph.outputs.len(), stage.first, starts[number]);
            _ = write!(
                text,
                "\ntemplate <>\nstruct Stage<{number}> {{\n\
                 static constexpr int RESULTS = {results}, FIRST = {first}, START = {start}, BELOW = {below}, ABOVE = {above};{}}};\n",
                function(&stage.graph)
            );
        }
        let interior = link.interior.as_ref().map_or(String::new(), |own| function(&own.stage.graph));
        _ = write!(text, "\ntemplate <int NUMBER>\nstruct Interior {{{interior}}};\n");
        text = text + SWEEP + include_str!("../../../kernels/stages.cu");
        KernelSource { text, threads, shared_bytes: elements * shape.precision.bytes() }
    }
}

/// By link.
pub(super) struct Kernels(Vec<(Threads, Kernel)>);

impl Kernels {
    /// All links along an axis have the threads that run the first of them fastest, or those that `SLABWISE_KERNEL`
    /// names. That link must store nothing that lasts.
    pub fn tuned(
        gpu: &Arc<Gpu>,
        (fields, block): (&Fields, &Block),
        links: &[Link],
        idle: &Parameters,
    ) -> Result<Self> {
        let (shape, pitch, team) = (fields.shape, block.layout.pitch, &fields.machine.team);
        let usual_size = fields.cut.largest_block();
        let choose = |axis: usize| {
            let staged = links.iter().filter(|link| link.axis == axis && link.stages.len() > 1);
            let Some(link) = staged.clone().next() else { return Ok(None) };
            assert!(link.stored().start >= shape.halo_fields, "a trial must not spoil the state");
            let mut all = Threads::all(link, shape, gpu.shared_memory);
            all.retain(|own| staged.clone().all(|link| Threads::all(link, shape, gpu.shared_memory).contains(own)));
            match std::env::var("SLABWISE_KERNEL") {
                Ok(name) => return named(&name, &all).map(Some),
                _ if usual_size.iter().product::<usize>() < FEWEST_TO_TUNE => return Ok(Some(all[0])),
                _ => {}
            }
            let sources: Vec<_> = all.iter().map(|threads| threads.source(link, shape, pitch)).collect();
            let checksums: Vec<_> = sources.iter().map(|source| crc32fast::hash(source.text.as_bytes())).collect();
            let names: Vec<_> = all.iter().map(Threads::to_string).collect();
            let best = tuner::fastest(gpu, &format!("{usual_size:?} {checksums:?}"), &names, || {
                let (region, order) = (block.layout.interior(), Order { pass: 0, parameters: idle, stamp: 0 });
                let time = |(&threads, kernel): (&Threads, Result<Kernel>)| {
                    let alone = Self(vec![(threads, kernel?)]);
                    let seconds =
                        tuner::time(&block.stream, || alone.launch((block, &block.stream), link, &region, order))?;
                    tracing::debug!(
                        "{:.4} ns per point along axis {axis} by {}",
                        1e9 * seconds / region.volume() as f64,
                        alone.describe()
                    );
                    Ok(seconds)
                };
                let seconds = all.iter().zip(team.map(&sources, |source| Kernel::new(gpu, source))).map(time).collect();
                block.take_status().and(seconds)
            })?;
            Ok(Some(all[best]))
        };
        let chosen = (0..3).map(choose).collect::<Result<Vec<_>>>()?;
        let any = chosen.iter().flatten().next().expect("some link has several stages");
        let make = |link: &Link| {
            let threads = chosen[link.axis].unwrap_or(*any);
            Kernel::new(gpu, &threads.source(link, shape, pitch)).map(|kernel| (threads, kernel))
        };
        team.map(links, make).into_iter().collect::<Result<_>>().map(Self)
    }

    /// A line about the last link's kernel.
    pub fn describe(&self) -> String {
        let (threads, kernel) = &self.0[self.0.len() - 1];
        format!("{threads}, {kernel}")
    }

    pub fn launch(
        &self,
        (block, stream): (&Block, &Stream),
        link: &Link,
        region: &Region<Local>,
        order: Order,
    ) -> Result<()> {
        let (threads, kernel) = &self.0[order.pass];
        let tile = if link.stages.len() == 1 { compact_tile(region.size()) } else { threads.tile(link) };
        let mut launch = Launch::new(block, block.newer, &block.status, region, tile).in_place();
        launch.stamp = order.stamp as i32;
        let mut arguments = [Argument::of(&launch), Argument::of(order.parameters.bytes(block.layout.shape.precision))];
        // SAFETY: these are the kernel's parameters. The region lies in the block, and `Chain::new` has checked the link.
        // The kernel waits for its turn before it reads a field.
        unsafe { kernel.launch_early(stream, launch.tiles(), &mut arguments) }
    }
}

/// Below this many points, compiling the variants would take longer than the best of them saves.
const FEWEST_TO_TUNE: usize = 1 << 18;
