//! Chooses the variant of the leapfrog's kernels for one GPU, and compiles it.

use super::variant::{KernelSpecification, LeapfrogVariant};
use super::{LeapfrogKernels, StripKernels};
use crate::device::{Gpu, Kernel, tuner};
use crate::error::Result;
use crate::grid::Fields;
use crate::grid::block::Block;
use crate::grid::gpu::{fastest_variant, requested_variant};
use crate::grid::leapfrog::MultiStepPass;
use crate::grid::leapfrog::executor::BlockState;
use crate::grid::schedule::BlockPart;
use std::sync::Arc;

/// The kernels of the variant that runs the `trial` fastest on `block`, or of the one that `SLABWISE_KERNEL` names.
/// The trials read the newer array and write the older.
pub(in crate::grid::leapfrog) fn tuned(
    gpu: &Arc<Gpu>,
    fields: &Fields,
    block: &Block,
    specification: KernelSpecification,
    trial: MultiStepPass,
) -> Result<LeapfrogKernels> {
    /// Shorter passes are timed in a row of several, as they run in a job.
    const FEWEST_POINT_STEPS: usize = 1 << 24;
    let (team, usual_size) = (&fields.machine.team, fields.cut.largest_block());
    let variants = specification.variants(usual_size, gpu.shared_memory);
    let names: Vec<_> = variants.iter().map(LeapfrogVariant::to_string).collect();
    let time = |number: usize, kernels| {
        let kernels = Arc::new(LeapfrogKernels::of(specification, variants[number], kernels));
        let state = BlockState::new(block, specification.passes, &[], &[], 0, Some(kernels.clone()))?;
        let point_steps = block.region.volume() * trial.steps;
        let passes = (FEWEST_POINT_STEPS / point_steps).clamp(1, 64);
        // SAFETY: the kernels and the state were made for this block, and a trial has no sources or receivers.
        let pass = |_| unsafe { kernels.run_pass(block, &block.stream, block.newer, &state, BlockPart::Whole, trial) };
        let seconds = tuner::time(&block.stream, || (0..passes).try_for_each(pass))? / passes as f64;
        tracing::debug!("{:.2} G point-steps/s by {}", 1e-9 * point_steps as f64 / seconds, kernels.describe());
        Ok(seconds)
    };
    let fastest = || {
        let sources: Vec<_> = variants.iter().map(|&variant| specification.sources(variant, false)).collect();
        fastest_variant(block, team, usual_size, &names, &sources, &time)
    };
    let variant = variants[requested_variant(&names)?.map_or_else(fastest, Ok)?];
    let kernels = team.map(&specification.sources(variant, true), |source| Kernel::new(gpu, source));
    Ok(LeapfrogKernels::of(specification, variant, kernels.into_iter().collect::<Result<_>>()?))
}

impl LeapfrogKernels {
    /// The `kernels` are in the order of [`KernelSpecification::sources`].
    fn of(specification: KernelSpecification, variant: LeapfrogVariant, kernels: Vec<Kernel>) -> Self {
        let mut kernels = kernels.into_iter();
        let main = kernels.next().expect("every variant has one");
        let strips = variant.strips().map(|strip| StripKernels {
            width: specification.strip_width(strip.points),
            full: kernels.next().expect("a variant with strips has one"),
            partial: kernels.next(),
        });
        let (ghosts, signals, layers) = (kernels.next(), kernels.next(), kernels.next());
        Self { variant, storage: specification.passes.storage, main, strips, ghosts, signals, layers }
    }
}
