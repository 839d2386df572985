//! The choice of a variant for the GPU at hand.

use super::variant::{Problem, Variant};
use super::{Kernels, Strips};
use crate::device::{Gpu, Kernel, tuner};
use crate::error::Result;
use crate::grid::Fields;
use crate::grid::block::Block;
use crate::grid::gpu::named;
use crate::grid::leapfrog::Leap;
use crate::grid::leapfrog::engine::Crew;
use crate::grid::overlap::Part;
use std::sync::Arc;

const FEWEST_POINT_STEPS: usize = 1 << 24;

/// The variant that takes a `leap` fastest on `block`, or the one that `SLABWISE_KERNEL` names. The trials read the
/// newer array and write the older.
pub(in crate::grid::leapfrog) fn tuned(
    gpu: &Arc<Gpu>,
    (fields, block): (&Fields, &Block),
    problem: Problem,
    leap: Leap,
) -> Result<Kernels> {
    let (team, usual_size) = (&fields.machine.team, fields.cut.largest_block());
    let variants = problem.variants(usual_size, gpu.shared_memory);
    let names: Vec<_> = variants.iter().map(Variant::to_string).collect();
    let time = |kernels: Result<Kernels>| {
        let kernels = Arc::new(kernels?);
        let crew = Crew::new(block, problem.updates, fields.cut.cut_axes(), None, Some(kernels.clone()))?;
        // Short passes are timed in a long row, as they run.
        let passes = (FEWEST_POINT_STEPS / (block.region.volume() * leap.steps)).clamp(1, 64);
        let pass = |_| kernels.pass((block, &block.stream), block.newer, &crew, Part::Whole, leap);
        let seconds = tuner::time(&block.stream, || (0..passes).try_for_each(pass))? / passes as f64;
        let rate = (block.region.volume() * leap.steps) as f64 / seconds;
        tracing::debug!("{:.2} G point-steps/s by {}", 1e-9 * rate, kernels.describe());
        Ok(seconds)
    };
    let variant = match std::env::var("SLABWISE_KERNEL") {
        _ if variants.len() == 1 => variants[0],
        Ok(name) => named(&name, &variants)?,
        Err(_) => {
            let texts = variants.iter().flat_map(|&variant| problem.sources(variant, false)).map(|source| source.text);
            let checksums: Vec<_> = texts.map(|text| crc32fast::hash(text.as_bytes())).collect();
            variants[tuner::fastest(gpu, &format!("{usual_size:?} {checksums:?}"), &names, || {
                let all = team.map(&variants, |&variant| {
                    let kernels = problem.sources(variant, false).into_iter().map(|source| Kernel::new(gpu, &source));
                    Kernels::of(problem, variant, kernels.collect())
                });
                let seconds = all.into_iter().map(time).collect();
                block.take_status().and(seconds)
            })?]
        }
    };
    let kernels = team.map(&problem.sources(variant, true), |source| Kernel::new(gpu, source));
    Kernels::of(problem, variant, kernels.into_iter().collect())
}

impl Kernels {
    /// From the kernels of [`Problem::sources`].
    fn of(problem: Problem, variant: Variant, kernels: Result<Vec<Kernel>>) -> Result<Self> {
        let mut kernels = kernels?.into_iter();
        let main = kernels.next().expect("every variant has one");
        let strips = variant.strips().map(|strip| Strips {
            useful: problem.useful(strip.points),
            full: kernels.next().expect("a variant with strips has one"),
            partial: kernels.next(),
        });
        let (fold, marks, layers) = (kernels.next(), kernels.next(), kernels.next());
        Ok(Self { variant, storage: problem.updates.storage, main, strips, fold, marks, layers })
    }
}
