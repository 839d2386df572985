//! Tile shapes and source generation for `kernels/grid/staged.cu`, the kernel of a multi-stage [`FusedStencil`].

use super::source::{function, kernel, preamble};
use crate::device::KernelSource;
use crate::grid::{FieldShape, FusedStencil, TEMPORARY};
use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StagedTile {
    /// The thread counts along x and along the stencil's axis. If that is x, they form rows of `4 * along` threads.
    pub across: usize,
    pub along: usize,
    /// The most registers that a thread may have.
    pub registers: usize,
}

impl StagedTile {
    pub const ALL: [Self; 3] = [
        Self { across: 16, along: 16, registers: 128 },
        Self { across: 16, along: 16, registers: 80 },
        Self { across: 8, along: 16, registers: 128 },
    ];

    /// A tile's size in points. Along `axis`, n threads take n - 1 points, so each of the n cell faces has a thread.
    pub fn size(self, axis: usize) -> [usize; 3] {
        let Self { across, along, .. } = self;
        [[4 * along - 1, across / 4, 1], [across, along - 1, 1], [across, 1, along - 1]][axis]
    }

    /// The number of grid lines parallel to `axis` in a tile.
    fn lines(self, axis: usize) -> usize {
        self.size(axis).iter().product::<usize>() / self.size(axis)[axis]
    }

    /// The number of values that each stage keeps in shared memory.
    fn temporaries(self, stencil: &FusedStencil) -> impl Iterator<Item = usize> {
        let (lines, length) = (self.lines(stencil.axis), self.size(stencil.axis)[stencil.axis]);
        let stages = stencil.stages[..stencil.stages.len() - 1].iter().zip(stencil.margins().0);
        stages.map(move |(stage, [below, above])| stage.stores * lines * (below + length + above))
    }

    pub fn shared_bytes(self, stencil: &FusedStencil, shape: FieldShape) -> usize {
        self.temporaries(stencil).sum::<usize>() * shape.precision.bytes()
    }

    /// The CUDA source of a stencil's kernel, given the constants that are `common` to all stencil kernels.
    pub fn source(self, stencil: &FusedStencil, shape: FieldShape, common: &[(&str, usize)]) -> KernelSource {
        let (threads, axis, interior) = (self.across * self.along, stencil.axis, stencil.interior.as_ref());
        let last_index = |axis: usize| interior.and_then(|interior| interior.last_index[axis]).unwrap_or(0);
        let constants = [
            ("THREADS", threads),
            ("RESIDENT", super::REGISTERS_PER_SM / self.registers / threads),
            ("AXIS", axis),
            ("LENGTH", self.size(axis)[axis]),
            ("LINES", self.lines(axis)),
            ("RESULTS", stencil.last().graph.outputs.len()),
            ("IS_EXCHANGED", stencil.is_exchanged.into()),
            ("TEMPORARY", TEMPORARY),
            ("STAGES", stencil.stages.len()),
            ("HAS_INTERIOR", interior.is_some().into()),
            ("LAST_X", last_index(0)),
            ("LAST_Y", last_index(1)),
            ("LAST_Z", last_index(2)),
        ];
        let mut text = preamble(shape, &[common, &constants].concat()) + "\ntemplate <int NUMBER>\nstruct Stage;\n";
        for (number, (stage, [below, above])) in stencil.stages.iter().zip(stencil.margins().0).enumerate() {
            let (results, first) = (stage.graph.outputs.len(), stage.first);
            let start: usize = self.temporaries(stencil).take(number).sum();
            _ = write!(
                text,
                "\ntemplate <>\nstruct Stage<{number}> {{\n\
                 static constexpr int RESULTS = {results}, FIRST = {first}, START = {start}, BELOW = {below}, ABOVE = {above};{}}};\n",
                function(&stage.graph)
            );
        }
        let interior = interior.map_or(String::new(), |interior| function(&interior.stage.graph));
        _ = write!(text, "\ntemplate <int NUMBER>\nstruct Interior {{{interior}}};\n");
        text = text + kernel!("stencil.cuh") + kernel!("staged.cu");
        KernelSource { text, threads, shared_bytes: self.shared_bytes(stencil, shape) }
    }
}
