//! Transfers between atoms and the mesh points around them: spreading sources, and gathering a potential.
//!
//! A source is a sum of derivatives of a spline by the mesh's coordinates, with the coefficients in the order of
//! [`powers`]. Gathered derivatives come in that order too. An atom's row has those of one set after the other.

use super::kernels::MeshKernels;
use super::{MeshSettings, cpu};
use crate::device::Argument;
use crate::error::Result;
use crate::fft::Cancellation;
use crate::particles::gpu::source::{THREADS, WARP};
use crate::particles::{DeviceSystem, EntryType, Table};

/// A stencil's row has its first point in the brick, and from this entry on its splines, as
/// `[axis][point][derivative]`. If splines are not stored, it has instead how far the atom lies above its last point,
/// in spacings along each axis.
pub const FIRST_SPLINE: usize = 4;
/// A thread of a gather on a GPU clears at most this many bytes of sources.
const CLEARED_PER_THREAD: usize = 128;

/// The order of differentiation along each axis, for all derivatives up to the `highest` total order.
pub fn powers(highest: usize) -> impl Iterator<Item = [usize; 3]> {
    (0..=highest).flat_map(|all| (0..=all).flat_map(move |rest| (0..=rest).map(move |z| [all - rest, rest - z, z])))
}

/// The index of a derivative among the [`powers`].
#[inline(always)]
pub const fn derivative_index(power: [usize; 3]) -> usize {
    let [x, y, z] = power;
    let (all, rest) = (x + y + z, y + z);
    all * (all + 1) * (all + 2) / 6 + rest * (rest + 1) / 2 + z
}

/// The number of [`powers`].
#[inline(always)]
pub const fn derivatives(highest: usize) -> usize {
    derivative_index([highest + 1, 0, 0])
}

/// The arguments of a transfer, which `kernels/particles/stencil.cu` declares again.
#[repr(C)]
pub struct StencilLaunch<'a> {
    pub stencils: usize,
    pub rows: usize,
    /// The integers to spread on. Gathering clears this many bytes of them, a multiple of 16, even if it is cancelled.
    pub sources: usize,
    pub source_bytes: usize,
    pub potentials: usize,
    pub cancellation: Cancellation<'a>,
    /// The fixed-point value of a source of 1.
    pub scale: f64,
    pub points: [u32; 3],
    /// The brick's first point in the array that is spread on or gathered from, and the size of that array. A spread's
    /// array is the brick itself.
    pub first: [u32; 3],
    pub size: [u32; 3],
    pub atoms: u32,
}

/// What the kernel of a transfer is compiled for.
#[derive(Clone, Copy)]
pub struct TransferShape {
    pub spreads: bool,
    pub highest: usize,
    pub sets: usize,
    pub mesh: MeshSettings,
}

impl TransferShape {
    /// The entries of an atom's row of sources or derivatives.
    pub fn width(self) -> usize {
        self.sets * derivatives(self.highest)
    }
}

/// A compiled spread or gather, with its per-atom table.
pub struct MeshTransfer {
    /// The sources or the derivatives of each atom.
    pub table: Table,
    pub(super) shape: TransferShape,
    kernels: MeshKernels,
}

impl MeshTransfer {
    pub(super) fn new(system: &mut DeviceSystem, shape: TransferShape) -> Result<Self> {
        let (TransferShape { spreads, highest, sets, mesh }, element) = (shape, EntryType::of(shape.mesh.precision));
        let table = system.atom_table(element, shape.width())?;
        let constants = [
            ("SPREADS", spreads.into()),
            ("HIGHEST", highest),
            ("SETS", sets),
            ("ORDER", mesh.order),
            ("SPLINE_WIDTH", mesh.spline_width()),
            ("WIDTH", shape.width()),
            ("FIRST_SPLINE", FIRST_SPLINE),
            ("STENCIL_WIDTH", mesh.stencil_width()),
        ];
        let code = include_str!("../../../../kernels/particles/stencil.cu");
        let kernels = MeshKernels::new(system, &mesh, &constants, code)?;
        Ok(Self { table, shape, kernels })
    }

    /// # Safety
    /// The addresses of the `launch` must be those of this block's tables and brick, with the sizes that it states.
    pub(super) unsafe fn run(&self, system: &DeviceSystem, block: usize, launch: &StencilLaunch) -> Result<()> {
        let Some(kernel) = self.kernels.of(block) else {
            // SAFETY: as the caller says, and on the CPU those arrays are host memory that nothing else uses meanwhile.
            unsafe { cpu::run(&system.machine.team, self.shape, launch) };
            return Ok(());
        };
        let (TransferShape { spreads, sets, mesh, .. }, atoms) = (self.shape, launch.atoms as usize);
        let threads = match spreads {
            true => atoms * mesh.order * sets,
            false => (atoms.div_ceil(WARP / mesh.order) * WARP).max(launch.source_bytes.div_ceil(CLEARED_PER_THREAD)),
        };
        let blocks = threads.div_ceil(THREADS);
        // SAFETY: the caller is responsible for the addresses, and the kernel keeps its indices within the sizes.
        unsafe { kernel.launch_early(&system.blocks[block].store.stream, blocks, &mut [Argument::of(launch)]) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_derivative_knows_its_index() {
        assert!(powers(3).map(derivative_index).eq(0..derivatives(3)));
    }
}
