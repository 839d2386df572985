//! Reductions on a GPU. The kernels add a block's results up in its buffer `totals`.

use super::launch::{Launch, TILE_POINTS, compact_tile};
use super::source;
use crate::device::host::Team;
use crate::device::{Argument, Gpu, Kernel, KernelSource};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::reduce::{Bounds, Limbs};
use crate::grid::{Moment, Parameters, Shape, Traced};
use crate::math::exact_sum::Scale;
use std::sync::Arc;

pub struct ReduceKernels {
    terms: usize,
    bounding: Kernel,
    summing: Kernel,
}

/// The kernel that finds the bounds, and the one that sums.
pub fn sources(shape: Shape, terms: &Traced, moments: &[Moment]) -> [KernelSource; 2] {
    let squared: Vec<_> = moments.iter().map(|&moment| (moment == Moment::Square).to_string()).collect();
    let squared = format!("#define SQUARED {{{}}}\n", squared.join(", "));
    [0, 1].map(|summing| {
        let constants = [("THREADS", TILE_POINTS), ("PITCH", 0), ("SUMMING", summing)];
        let text = source::assemble(
            shape,
            &constants,
            &terms.graph,
            &[&squared, include_str!("../../../kernels/grid/reduce.cu")],
        );
        KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 }
    })
}

impl ReduceKernels {
    pub fn new(gpu: &Arc<Gpu>, shape: Shape, terms: &Traced, moments: &[Moment], team: &Team) -> Result<Self> {
        let mut kernels = team.map(&sources(shape, terms, moments), |source| Kernel::new(gpu, source));
        Ok(Self { terms: moments.len(), bounding: kernels.remove(0)?, summing: kernels.remove(0)? })
    }

    pub fn queue_bounds(&self, block: &Block, parameters: &Parameters) -> Result<()> {
        queue(&self.bounding, block, parameters, &vec![1.0; self.terms])
    }

    pub fn take_bounds(&self, block: &Block) -> Result<Vec<Bounds>> {
        // The kernel's keys are unsigned, so that they can start from 0.
        let unsigned = block.download::<Bounds>(&block.totals, self.terms)?;
        Ok(unsigned.iter().map(|keys| keys.map(|key| key ^ i64::MIN)).collect())
    }

    pub fn queue_sums(&self, block: &Block, parameters: &Parameters, scales: &[Scale]) -> Result<()> {
        assert_eq!(scales.len(), self.terms);
        queue(&self.summing, block, parameters, &scales.iter().map(|scale| scale.factor()).collect::<Vec<_>>())
    }

    pub fn take_sums(&self, block: &Block) -> Result<Vec<Limbs>> {
        block.download(&block.totals, self.terms)
    }
}

fn queue(kernel: &Kernel, block: &Block, parameters: &Parameters, scales: &[f64]) -> Result<()> {
    // With this limit a warp adds up 2^21 terms at most, which its integers hold.
    const MOST_TILES_PER_BLOCK: usize = 1 << 16;
    block.stream.fill(&block.totals, 0)?;
    let Some(region) = block.without_layers() else { return Ok(()) };
    let launch = Launch::new(block, &region, compact_tile(region.size())).reporting_to(&block.totals);
    let blocks = launch.tiles().min(kernel.wave()).max(launch.tiles().div_ceil(MOST_TILES_PER_BLOCK));
    let parameters = parameters.bytes(block.layout.shape.precision);
    let mut arguments = [Argument::of(&launch), Argument::of(parameters), Argument::of(scales)];
    // SAFETY: there is one scale per term. `Reducer::new` has checked that the terms stay within
    // the ghosts, and that `totals` has room for them.
    unsafe { kernel.launch(&block.stream, blocks, &mut arguments) }
}
