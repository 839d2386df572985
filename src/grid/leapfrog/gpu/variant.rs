//! The kernels that can take a pass, and their source.

use crate::device::KernelSource;
use crate::grid::gpu::{preamble, scheduled_function};
use crate::grid::layout::Layout;
use crate::grid::leapfrog::{MEMORIES, Update, Updates, Wall};
use std::fmt::{self, Write};

const WARP: usize = 32;
/// Of a multiprocessor.
const REGISTERS: usize = 1 << 16;
/// Threads per block in the kernels that give each thread one point.
pub const SMALL_THREADS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Variant {
    /// A flat grid in tiles, where each thread has so many `rows`. With `strips`, only
    /// what those cannot do.
    Flat { tile: [usize; 2], rows: usize, strips: Option<Strip> },
    /// Threads along x and y.
    Columns([usize; 2]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Strip {
    /// Per lane.
    pub points: usize,
    registers: usize,
}

impl Variant {
    pub fn strips(self) -> Option<Strip> {
        if let Self::Flat { strips, .. } = self { strips } else { None }
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Flat { strips: Some(Strip { points, registers }), .. } => write!(out, "strips-{points}-{registers}"),
            Self::Flat { tile: [x, y], rows, .. } => write!(out, "tiles-{x}x{y}-{rows}"),
            Self::Columns([x, y]) => write!(out, "columns-{x}x{y}"),
        }
    }
}

/// What a kernel's source depends on, besides its variant.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub updates: &'a Updates,
    pub layout: Layout,
    pub has_marks: bool,
}

impl Problem<'_> {
    /// Those worth timing on a block of this `size`, given the shared memory of a thread block.
    pub fn variants(&self, size: [usize; 3], shared_memory: usize) -> Vec<Variant> {
        const MOST_THREADS: usize = 1024;
        /// Strips need more points than this to fill a GPU.
        const FEWEST_FOR_STRIPS: usize = 1 << 18;
        if !self.updates.storage.is_flat() {
            return [[16, 16], [16, 32], [32, 8], [32, 16]].map(Variant::Columns).into();
        }
        let tiles: &[([usize; 2], usize)] = match self.updates.storage.walls.active() {
            [true, true, _] => &[([48, 16], 4), ([32, 16], 4), ([16, 16], 3), ([16, 8], 2), ([16, 8], 4)],
            [true, ..] => &[([384, 1], 1)],
            _ => &[([1, 384], 1)],
        };
        let fits = |&&(tile, rows): &&_| {
            let (threads, shared_bytes) = self.tile_needs(tile, rows);
            threads <= MOST_THREADS && shared_bytes <= shared_memory
        };
        let mut all: Vec<_> =
            tiles.iter().filter(fits).map(|&(tile, rows)| Variant::Flat { tile, rows, strips: None }).collect();
        if let [Variant::Flat { tile, rows, .. }, _, ..] = all[..]
            && size[0] * size[1] > FEWEST_FOR_STRIPS
        {
            let pack = 16 / self.layout.element();
            let strips =
                [(pack, 168), (pack, 255), (2 * pack, 255)].map(|(points, registers)| Strip { points, registers });
            all.truncate(2);
            all.extend(strips.map(|strip| Variant::Flat { tile, rows, strips: Some(strip) }));
        }
        all
    }

    /// The threads of a tile, and the bytes of its two sheets.
    fn tile_needs(&self, [x, y]: [usize; 2], rows: usize) -> (usize, usize) {
        let ([ghosts_x, ghosts_y, _], [reach_x, reach_y, _]) = (self.layout.ghosts, self.reach());
        let (width, bands) = (x + 2 * ghosts_x, (y + 2 * ghosts_y).div_ceil(rows));
        (width * bands, 2 * (width * bands * rows + 2 * (reach_y * width + reach_x)) * self.layout.element())
    }

    fn reach(&self) -> [usize; 3] {
        self.layout.ghosts.map(|depth| depth.min(self.updates.storage.radius))
    }

    /// The points across a strip that are not its skirt.
    pub fn useful(&self, points: usize) -> usize {
        WARP * points - 2 * self.layout.ghosts[0].next_multiple_of(points)
    }

    /// The kernels that are timed and, if `all`, the others.
    pub fn sources(&self, variant: Variant, all: bool) -> Vec<KernelSource> {
        let strips = |all_steps| variant.strips().map(|strip| self.strips(strip, all_steps));
        let timed = [self.main(variant)].into_iter().chain(strips(true));
        timed.chain(all.then(|| strips(false).into_iter().chain(self.small())).into_iter().flatten()).collect()
    }

    /// The kernel that takes the step wherever a variant does not use strips.
    fn main(&self, variant: Variant) -> KernelSource {
        match variant {
            Variant::Flat { tile, rows, .. } => {
                let (threads, shared_bytes) = self.tile_needs(tile, rows);
                let constants =
                    [("TILE_X", tile[0]), ("TILE_Y", tile[1]), ("ROWS", rows), ("HAS_MARKS", self.has_marks.into())];
                let text = include_str!("../../../../kernels/leapfrog/tile.cu");
                KernelSource { shared_bytes, ..self.source(threads, 0, &constants, text) }
            }
            Variant::Columns([x, y]) => {
                let constants = [("LANES_X", x), ("RESIDENT", REGISTERS / 128 / (x * y))];
                self.source(
                    x * y,
                    self.layout.pitch,
                    &constants,
                    include_str!("../../../../kernels/leapfrog/column.cu"),
                )
            }
        }
    }

    fn strips(&self, Strip { points, registers }: Strip, all_steps: bool) -> KernelSource {
        let steps = self.layout.ghosts[0] / self.updates.storage.radius;
        let constants = [
            ("POINTS", points),
            ("USEFUL", self.useful(points)),
            ("STEPS", steps),
            ("RESIDENT", REGISTERS / registers / WARP),
            ("ALL_STEPS", all_steps.into()),
        ];
        self.source(WARP, self.layout.pitch, &constants, include_str!("../../../../kernels/leapfrog/strip.cu"))
    }

    /// Those of the walls, the marks and, where they need one of their own, the layers.
    fn small(&self) -> Vec<KernelSource> {
        let storage = &self.updates.storage;
        let layers = !storage.is_flat() && (0..3).any(|axis| storage.walls.absorbs(axis));
        let texts = [
            Some((0, include_str!("../../../../kernels/leapfrog/fold.cu"))),
            Some((0, include_str!("../../../../kernels/leapfrog/marks.cu"))),
            layers.then_some((self.layout.pitch, include_str!("../../../../kernels/leapfrog/layers.cu"))),
        ];
        texts.into_iter().flatten().map(|(pitch, text)| self.source(SMALL_THREADS, pitch, &[], text)).collect()
    }

    fn source(&self, threads: usize, pitch: usize, own: &[(&str, usize)], skeleton: &str) -> KernelSource {
        let (Updates { storage, step, absorption }, Layout { shape, ghosts, .. }) = (self.updates, self.layout);
        let faces = storage.walls.faces.as_flattened().iter();
        let layers = faces.rev().fold(0, |bits, &face| 2 * bits + usize::from(face == Wall::Absorbing));
        let common = [
            ("THREADS", threads),
            ("PITCH", pitch),
            ("RADIUS", storage.radius),
            ("REACH_X", self.reach()[0]),
            ("REACH_Y", self.reach()[1]),
            ("GHOSTS_X", ghosts[0]),
            ("GHOSTS_Y", ghosts[1]),
            ("GHOSTS_Z", ghosts[2]),
            ("HAS_SPEED", storage.has_speed.into()),
            ("LAYERS", layers),
            ("MEMORY_X", storage.memory(0)),
            ("MEMORY_Y", storage.memory(1)),
            ("MEMORY_Z", storage.memory(2)),
        ];
        let mut text = preamble(shape, &[&common, own].concat());
        let mut add = |name: &str, results: usize, update: Option<&dyn Update>| {
            let nothing = "\ntemplate <class... Arguments>\nINLINE void evaluate(Arguments&...) {}\n".into();
            let function = update.map_or(nothing, |update| scheduled_function(&update.trace(shape.precision).graph));
            _ = write!(text, "\nnamespace {name} {{\nconstexpr int RESULTS = {results};{function}}}\n");
        };
        add("step", 1, Some(&**step));
        for (name, absorption) in ["absorb_x", "absorb_y", "absorb_z"].into_iter().zip(absorption) {
            add(name, 1 + MEMORIES, absorption.as_deref());
        }
        KernelSource {
            text: text + include_str!("../../../../kernels/leapfrog/leap.cuh") + skeleton,
            threads,
            shared_bytes: 0,
        }
    }
}

/// The kernels of each variant for a block of this `size`, with its name.
#[cfg(test)]
pub fn all_sources(
    scheme: &dyn crate::grid::leapfrog::Scheme,
    shape: crate::grid::Shape,
    size: [usize; 3],
    shared_memory: usize,
) -> Vec<(String, KernelSource)> {
    let layout = Layout::new(shape, size, size.map(|length| usize::from(length > 1) * shape.depth * shape.most_steps));
    let problem = Problem { updates: &Updates::of(scheme), layout, has_marks: scheme.storage().has_speed };
    let variants = problem.variants(size, shared_memory);
    let named = |&variant: &Variant| {
        let sources = problem.sources(variant, Some(&variant) == variants.last());
        sources.into_iter().map(move |source| (variant.to_string(), source))
    };
    variants.iter().flat_map(named).collect()
}
