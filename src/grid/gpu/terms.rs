//! The kernel that evaluates one or two terms as the real and imaginary parts of an array, for a Fourier transform.

use super::launch::{Launch, TILE_POINTS, compact_tile};
use crate::device::{Argument, Buffer, Kernel, KernelSource};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::{Parameters, Shape, Traced};

pub fn source(shape: Shape, terms: &Traced) -> KernelSource {
    let constants = [("THREADS", TILE_POINTS), ("PITCH", 0)];
    let text =
        super::source::assemble(shape, &constants, &terms.graph, &[include_str!("../../../kernels/grid/terms.cu")]);
    KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 }
}

/// # Safety
/// The kernel must come from [`source`], for terms that stay within the block's ghosts.
pub(in crate::grid) unsafe fn launch(
    kernel: &Kernel,
    block: &Block,
    array: &Buffer,
    parameters: &Parameters,
) -> Result<()> {
    let (points, precision) = (block.layout.interior(), block.layout.shape.precision);
    assert!(array.bytes() >= 2 * points.volume() * precision.bytes());
    let launch = Launch::new(block, &points, compact_tile(points.size())).reporting_to(array);
    let mut arguments = [Argument::of(&launch), Argument::of(parameters.bytes(precision))];
    // SAFETY: these are the kernel's parameters, and the array has room for the block.
    unsafe { kernel.launch(&block.stream, launch.tiles(), &mut arguments) }
}
