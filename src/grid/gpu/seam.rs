//! The kernel of a shearing seam.

use super::launch::TILE_POINTS;
use crate::device::{Argument, Kernel, KernelSource, Stream};
use crate::error::Result;
use crate::grid::seam::{Interpolation, Move};
use crate::grid::{Shape, Traced};

pub fn source(shape: Shape) -> KernelSource {
    let (graph, constants) =
        (Traced::of(&Interpolation, shape.precision).graph, [("THREADS", TILE_POINTS), ("PITCH", 0)]);
    let text = super::source::assemble(shape, &constants, &graph, &[include_str!("../../../kernels/seam.cu")]);
    KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 }
}

/// # Safety
/// Both ends of the move must be on the kernel's GPU, and `weights` must be the bytes of `Parameters`.
pub(in crate::grid) unsafe fn launch(kernel: &Kernel, stream: &Stream, order: &Move, weights: &[u8]) -> Result<()> {
    let mut arguments = [Argument::of(order), Argument::of(weights)];
    // SAFETY: these are the kernel's parameters.
    unsafe { kernel.launch(stream, order.elements().div_ceil(TILE_POINTS), &mut arguments) }
}
