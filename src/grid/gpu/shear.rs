//! The kernel of the shear-periodic boundary, `kernels/grid/shear.cu`.

use super::launch::TILE_POINTS;
use super::source::{assemble, size_check};
use crate::device::{Argument, Kernel, KernelSource, Stream};
use crate::error::Result;
use crate::grid::boundary::{StripTransfer, interpolation};
use crate::grid::{Point, Shape, Traced};

pub fn source(shape: Shape) -> KernelSource {
    // The kernel presents the strip as field 0, from the lowest tap on, and the weights as the first parameters.
    let pass = Traced::new(shape.precision, |point| {
        vec![interpolation(|tap| point.load(0, [0, tap as i32, 0]), |tap| point.parameter(tap))]
    });
    let skeleton = [include_str!("../../../kernels/grid/shear.cu"), &size_check::<StripTransfer>("StripTransfer")];
    let text = assemble(shape, &[("THREADS", TILE_POINTS), ("PITCH", 0)], &pass.graph, &skeleton);
    KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 }
}

/// # Safety
/// The kernel must come from [`source`], the block and the strip must be on its GPU, and `weights` must be the bytes of
/// some `Parameters`.
pub(in crate::grid) unsafe fn launch(
    kernel: &Kernel,
    stream: &Stream,
    transfer: &StripTransfer,
    weights: &[u8],
) -> Result<()> {
    let mut arguments = [Argument::of(transfer), Argument::of(weights)];
    // SAFETY: these are the kernel's parameters, and the caller vouches for their addresses.
    unsafe { kernel.launch(stream, transfer.elements().div_ceil(TILE_POINTS), &mut arguments) }
}
