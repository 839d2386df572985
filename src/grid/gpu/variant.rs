//! The kinds of sweep kernel, and their tiles. All give the same bits.

use super::launch::TILE_POINTS;
use super::{retiming, source};
use crate::device::KernelSource;
use crate::grid::layout::Layout;
use crate::grid::{Shape, Traced};
use crate::math::Precision;
use std::fmt;

pub const SWEEP: &str = include_str!("../../../kernels/sweep.cuh");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variant {
    /// `kernels/simple.cu`
    Simple,
    /// `kernels/marching.cu`
    Marching(March),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct March {
    pub tile: [usize; 2],
    /// Thread blocks meant to share a multiprocessor, which limits their registers.
    resident: usize,
    /// Slots of the ring beyond those that are being read or filled. They let warps drift apart.
    spare_slots: usize,
    /// Whether planes come by bulk tensor copies, rather than by each thread's own.
    pub bulk_copy: bool,
}

/// Tile, resident blocks and spare slots.
const DOUBLE_MARCHES: &[([usize; 2], usize, usize)] =
    &[([32, 8], 1, 1), ([32, 8], 1, 0), ([16, 16], 1, 1), ([16, 8], 2, 0)];
const SINGLE_MARCHES: &[([usize; 2], usize, usize)] =
    &[([32, 16], 1, 1), ([64, 8], 1, 1), ([32, 8], 2, 0), ([32, 12], 1, 1)];

impl Variant {
    /// All that can run on a GPU of this `architecture` and `shared_memory`, for these `ghosts`.
    pub fn all(shape: Shape, ghosts: [usize; 3], architecture: u32, shared_memory: usize) -> Vec<Self> {
        let table = match shape.precision {
            Precision::F64 => DOUBLE_MARCHES,
            Precision::F32 => SINGLE_MARCHES,
        };
        let copies = [(true, 90), (false, 80)].into_iter().filter(|&(_, since)| architecture >= since);
        let marches = copies.flat_map(|(bulk_copy, _)| {
            table.iter().map(move |&(tile, resident, spare_slots)| March { tile, resident, spare_slots, bulk_copy })
        });
        let fitting = marches.filter(|march| ghosts == [shape.depth; 3] && march.shared_bytes(shape) <= shared_memory);
        fitting.map(Self::Marching).chain([Self::Simple]).collect()
    }

    /// Where there are bulk copies, the threads' own are never the faster.
    pub fn is_worth_timing(self, architecture: u32) -> bool {
        !matches!(self, Self::Marching(march) if !march.bulk_copy && architecture >= 90)
    }

    /// The kernel serves blocks of this `shape` and `pitch`.
    pub fn source(self, shape: Shape, pitch: usize, pass: &Traced) -> KernelSource {
        let results =
            [("FIRST_STORED", pass.first), ("STORES", pass.stores), ("HAS_SPEED", usize::from(pass.has_speed()))];
        let Self::Marching(march) = self else {
            let constants = [[("THREADS", TILE_POINTS), ("RESIDENT", 2), ("PITCH", pitch)], results].concat();
            let text =
                source::assemble(shape, &constants, &pass.graph, &[SWEEP, include_str!("../../../kernels/simple.cu")]);
            return KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 };
        };
        let graph = retiming::retime(&pass.graph);
        let threads = march.tile[0] * march.tile[1];
        let constants = [
            ("THREADS", threads),
            ("RESIDENT", march.resident),
            ("PITCH", pitch),
            ("TILE_X", march.tile[0]),
            ("TILE_Y", march.tile[1]),
            ("REACH", shape.depth),
            ("MARGIN_X", Layout::padded(shape.depth)),
            ("SLOTS", march.slots(shape)),
            ("BULK_COPY", usize::from(march.bulk_copy)),
            ("CARRIED", graph.outputs.len() - pass.graph.outputs.len()),
        ];
        let constants = [&constants[..], &results].concat();
        let skeleton = [SWEEP, include_str!("../../../kernels/ring.cuh"), include_str!("../../../kernels/marching.cu")];
        let text = source::assemble(shape, &constants, &graph, &skeleton);
        KernelSource { text, threads, shared_bytes: march.shared_bytes(shape) }
    }
}

impl March {
    fn slots(self, shape: Shape) -> usize {
        shape.depth + 2 + self.spare_slots
    }

    /// What one slot holds, along x, the fields, y and z.
    pub fn plane(self, shape: Shape) -> [usize; 4] {
        [self.tile[0] + 2 * Layout::padded(shape.depth), shape.fields, self.tile[1] + 2 * shape.depth, 1]
    }

    /// The size of `Ring` in `kernels/ring.cuh`.
    fn shared_bytes(self, shape: Shape) -> usize {
        const ALIGNMENT: usize = 128;
        const BARRIERS: usize = 16;
        let slot = (self.plane(shape).iter().product::<usize>() * shape.precision.bytes()).next_multiple_of(ALIGNMENT);
        (self.slots(shape) * (slot + BARRIERS)).next_multiple_of(ALIGNMENT)
    }
}

impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self::Marching(March { tile: [x, y], spare_slots, bulk_copy, .. }) = *self else {
            return formatter.write_str("simple");
        };
        let (ring, copy) = (if spare_slots > 0 { "-deep" } else { "" }, if bulk_copy { "-bulk" } else { "" });
        write!(formatter, "marching-{x}x{y}{ring}{copy}")
    }
}
