//! Between atoms and the points around them: spreading sources, and gathering the derivatives of a potential.
//!
//! A source is a sum of derivatives of a spline by the mesh's own coordinates, with the coefficients in the order of
//! [`powers`]. The derivatives that are gathered come in that order too. A row has those of one set after another.

use super::cpu;
use crate::device::{Argument, Device, Kernel, KernelSource};
use crate::error::Result;
use crate::math::Precision;
use crate::particles::gpu::source::{THREADS, WARP, assemble, type_of};
use crate::particles::registry::{Element, Table};
use crate::particles::shape::Shape;
use crate::particles::system::System;

/// A row of the table of stencils has the first point along each axis, and from here on the splines: by axis, by point
/// and by derivative.
pub const FIRST_SPLINE: usize = 4;

/// How often each axis is differentiated along, for all derivatives up to the `highest`.
pub fn powers(highest: usize) -> impl Iterator<Item = [usize; 3]> {
    (0..=highest).flat_map(|all| (0..=all).flat_map(move |rest| (0..=rest).map(move |z| [all - rest, rest - z, z])))
}

/// That of a derivative among the [`powers`].
#[inline(always)]
pub const fn place_of([x, y, z]: [usize; 3]) -> usize {
    let (all, rest) = (x + y + z, y + z);
    all * (all + 1) * (all + 2) / 6 + rest * (rest + 1) / 2 + z
}

#[inline(always)]
pub const fn derivatives(highest: usize) -> usize {
    place_of([highest + 1, 0, 0])
}

/// It mirrors `Launch` in `kernels/particles/stencil.cu`.
#[repr(C)]
pub struct Launch {
    pub stencils: usize,
    pub rows: usize,
    /// Integers to spread on, or complex potentials.
    pub brick: usize,
    /// The integer for a source of 1.
    pub scale: f64,
    pub points: [u32; 3],
    pub size: [u32; 3],
    pub atoms: u32,
}

#[derive(Clone, Copy)]
pub struct Form {
    pub spreads: bool,
    pub highest: usize,
    pub sets: usize,
    pub precision: Precision,
    pub order: usize,
    /// The derivatives of each spline that the table of stencils has, with the value.
    pub stored: usize,
    /// The integers at a point, and their kind.
    pub counts: usize,
    pub count: Element,
    /// That of the rows of sources or derivatives.
    pub width: usize,
}

impl Form {
    pub fn stencil_width(self) -> usize {
        FIRST_SPLINE + (3 * self.order * self.stored).next_multiple_of(4)
    }

    pub fn source(self, shape: &Shape) -> KernelSource {
        let constants = [
            ("SPREADS", self.spreads.into()),
            ("HIGHEST", self.highest),
            ("SETS", self.sets),
            ("ORDER", self.order),
            ("STORED", self.stored),
            ("COUNTS", self.counts),
            ("WIDTH", self.width),
            ("FIRST_SPLINE", FIRST_SPLINE),
            ("STENCIL_WIDTH", self.stencil_width()),
        ];
        let [real, count] = [Element::of(self.precision), self.count].map(type_of);
        assemble(
            shape,
            &constants,
            &format!(
                "using real = {real};\nusing Count = {count};\n{}",
                include_str!("../../../../kernels/particles/stencil.cu")
            ),
        )
    }

    fn threads(self, atoms: usize) -> usize {
        if self.spreads { atoms * self.order * self.sets } else { atoms.div_ceil(WARP / self.order) * WARP }
    }
}

/// One way to spread or to gather.
pub struct MeshTransfer {
    /// The sources or the derivatives of each atom.
    pub table: Table,
    form: Form,
    /// By block, if it is on a GPU.
    kernels: Vec<Option<Kernel>>,
}

impl MeshTransfer {
    pub(super) fn new(system: &mut System, table: Table, form: Form) -> Result<Self> {
        let source = form.source(&system.shape);
        let kernel = |device: &Device| device.gpu().map(|gpu| Kernel::new(gpu, &source)).transpose();
        let kernels = system.machine.devices.iter().map(kernel).collect::<Result<_>>()?;
        #[cfg(test)]
        system.other_sources.push(source.text);
        Ok(Self { table, form, kernels })
    }

    pub(super) fn run(&self, system: &System, block: usize, launch: &Launch) -> Result<()> {
        let Some(kernel) = &self.kernels[block] else {
            cpu::run(&system.machine.team, self.form, launch);
            return Ok(());
        };
        let blocks = self.form.threads(launch.atoms as usize).div_ceil(THREADS);
        // SAFETY: both tables have a row for each atom, and the kernel keeps indices within the brick.
        unsafe { kernel.launch_early(&system.blocks[block].store.stream, blocks, &mut [Argument::of(launch)]) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_derivative_knows_its_place() {
        assert!(powers(3).map(place_of).eq(0..derivatives(3)));
    }
}
