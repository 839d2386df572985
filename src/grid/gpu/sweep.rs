//! The sweep kernels of one GPU: the choice among their variants, and their launches.

use super::launch::{Launch, compact_tile, march_length};
use super::variant::{March, Variant};
use crate::device::host::Team;
use crate::device::{Argument, Gpu, Kernel, Stream, TensorMap, tuner};
use crate::domain::{Local, Region};
use crate::error::{Error, Result};
use crate::grid::block::Block;
use crate::grid::sweep::Order;
use crate::grid::{Parameters, Traced};
use std::sync::Arc;

pub struct SweepKernels {
    variant: Variant,
    /// The last pass that is not in place.
    timed: usize,
    /// By pass.
    kernels: Vec<Kernel>,
}

impl SweepKernels {
    /// The variant that runs the last stage fastest on `block`, or the one that `SLABWISE_KERNEL` names.
    /// The choice is remembered for all blocks of the job, whose `usual_size` stands for them.
    pub fn tuned(
        gpu: &Arc<Gpu>,
        (block, usual_size): (&Block, [usize; 3]),
        passes: &[Traced],
        idle: &Parameters,
        team: &Team,
    ) -> Result<Self> {
        let (layout, shape) = (block.layout, block.layout.shape);
        let timed = passes.iter().rposition(|pass| !pass.in_place).expect("some pass advances the fields");
        let mut variants = Variant::all(shape, block.layout.ghosts, gpu.architecture, gpu.shared_memory);
        let variant = match std::env::var("SLABWISE_KERNEL") {
            Ok(name) if variants.len() > 1 => named(&name, &variants)?,
            _ => {
                variants.retain(|variant| variant.is_worth_timing(gpu.architecture));
                fastest(gpu, (block, usual_size), &passes[timed], idle, &variants, team)?
            }
        };
        let kernels = team.map(passes, |pass| Kernel::new(gpu, &variant.source(shape, layout.pitch, pass)));
        Ok(Self { variant, timed, kernels: kernels.into_iter().collect::<Result<_>>()? })
    }

    pub fn describe(&self) -> String {
        format!("{}, {}", self.variant, self.kernels[self.timed])
    }

    /// A region whose sizes are multiples of these wastes no thread, and its start suits bulk copies.
    pub fn grain(&self) -> [usize; 3] {
        match self.variant {
            Variant::Simple => [16, 1, 1],
            Variant::Marching(March { tile: [x, y], .. }) => [x, y, 1],
        }
    }

    /// Queues the computation of a region of the block's newer array from its array `source`.
    pub fn launch(
        &self,
        (block, stream): (&Block, &Stream),
        source: usize,
        region: &Region<Local>,
        order: Order,
    ) -> Result<()> {
        launch(self.variant, &self.kernels[order.pass], (block, stream), [source, block.newer], region, order)
    }
}

/// The variant that `SLABWISE_KERNEL` asks for.
pub fn named<T: Copy + ToString>(name: &str, variants: &[T]) -> Result<T> {
    variants.iter().copied().find(|variant| variant.to_string() == name).ok_or_else(|| {
        let known: Vec<_> = variants.iter().map(T::to_string).collect();
        Error::input(format!("SLABWISE_KERNEL: `{name}` is none of this case's variants: {}", known.join(", ")))
    })
}

/// Times each variant from the newer array into the older, which holds nothing between steps.
fn fastest(
    gpu: &Arc<Gpu>,
    (block, [nx, ny, nz]): (&Block, [usize; 3]),
    pass: &Traced,
    idle: &Parameters,
    variants: &[Variant],
    team: &Team,
) -> Result<Variant> {
    const MOST_PLANES: usize = 256;
    if let [only] = variants {
        return Ok(*only);
    }
    let region = block.layout.interior().along(2, 0, block.layout.size[2].min(MOST_PLANES) as i64);
    let sources: Vec<_> =
        variants.iter().map(|variant| variant.source(block.layout.shape, block.layout.pitch, pass)).collect();
    let checksums: Vec<_> = sources.iter().map(|source| crc32fast::hash(source.text.as_bytes())).collect();
    let names: Vec<_> = variants.iter().map(Variant::to_string).collect();
    let best = tuner::fastest(gpu, &format!("{:?} {checksums:?}", [nx, ny, nz.min(MOST_PLANES)]), &names, || {
        let kernels = team.map(&sources, |source| Kernel::new(gpu, source));
        block.duplicate()?;
        let order = Order { pass: 0, parameters: idle, stamp: 0 };
        let time = |(&variant, kernel): (&Variant, Result<Kernel>)| {
            let kernel = kernel?;
            let seconds = tuner::time(&block.stream, || {
                launch(variant, &kernel, (block, &block.stream), [block.newer, block.older()], &region, order)
            })?;
            tracing::debug!("{variant}: {:.4} ns per point, {kernel}", 1e9 * seconds / region.volume() as f64);
            Ok(seconds)
        };
        let seconds = variants.iter().zip(kernels).map(time).collect();
        block.take_status().and(seconds)
    })?;
    Ok(variants[best])
}

fn launch(
    variant: Variant,
    kernel: &Kernel,
    (block, stream): (&Block, &Stream),
    [source, target]: [usize; 2],
    region: &Region<Local>,
    order: Order,
) -> Result<()> {
    assert!(block.layout.interior().intersection(region) == Some(*region));
    let (tile, map) = match variant {
        Variant::Simple => (compact_tile(region.size()), TensorMap::default()),
        Variant::Marching(march) => {
            const START_IN_PLANES: usize = 3;
            let [x, y] = march.tile;
            let columns = region.size()[0].div_ceil(x) * region.size()[1].div_ceil(y);
            (
                [x, y, march_length(region.size()[2], columns, kernel.wave(), START_IN_PLANES)],
                tensor_map(march, block, source)?,
            )
        }
    };
    let mut launch = Launch::new(block, source, &block.status, region, tile);
    if source == target {
        launch = launch.in_place();
    }
    launch.stamp = order.stamp as i32;
    let parameters = order.parameters.bytes(block.layout.shape.precision);
    let mut arguments = [Argument::of(&launch), Argument::of(parameters), Argument::of(&map)];
    // SAFETY: these are the marching kernel's parameters, of which the simple one has the first two.
    // The region lies in the block, and `Sweeps::new` has checked that the pass stays within the ghosts.
    unsafe { kernel.launch(stream, launch.tiles(), &mut arguments) }
}

/// A whole array, margins included.
fn tensor_map(march: March, block: &Block, which: usize) -> Result<TensorMap> {
    if !march.bulk_copy {
        return Ok(TensorMap::default());
    }
    let layout = &block.layout;
    let ([_, ny, nz], [_, row, plane]) = (layout.interior().grown(layout.ghosts).size(), layout.strides());
    let address = block.array(which).address() + layout.offset(layout.margins().map(|margin| -(margin as i64)));
    let strides = [layout.pitch, row, plane].map(|elements| elements * layout.element());
    let size = [layout.pitch, layout.shape.fields, ny, nz];
    TensorMap::new(layout.shape.precision, address, size, strides, march.plane(layout.shape))
}
