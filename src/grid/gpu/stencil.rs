//! The kernels of a schedule's stencils on one GPU: the choice of their variants, and their launches.

use super::launch::{Launch, compact_tile, march_length};
use super::tuning::{fastest_variant, requested_variant};
use super::variant::StencilVariant;
use crate::device::{Argument, Capabilities, Gpu, Kernel, Stream, TensorMap, tuner};
use crate::domain::{Local, Region};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::schedule::PassArguments;
use crate::grid::{Fields, FusedStencil, Parameters};
use std::sync::Arc;

pub struct StencilKernels {
    /// The variant and the kernel of each stencil.
    kernels: Vec<(StencilVariant, Kernel)>,
    /// The number of the stencil whose kernel the log describes.
    described: usize,
}

impl StencilKernels {
    /// Compiles the `stencils` for blocks like `block`. Those of one stage share a variant, and so do those of several
    /// stages along each axis. One stencil of each such family is timed, with the parameters `trial`.
    pub fn tuned(
        gpu: &Arc<Gpu>,
        fields: &Fields,
        block: &Block,
        stencils: &[FusedStencil],
        trial: &Parameters,
    ) -> Result<Self> {
        let family_of = |stencil: &FusedStencil| if stencil.is_staged() { stencil.axis } else { 3 };
        let choose = |family| {
            let members: Vec<_> = stencils.iter().filter(|stencil| family_of(stencil) == family).collect();
            choose_variant(gpu, fields, block, &members, trial)
        };
        let chosen = (0..4).map(choose).collect::<Result<Vec<_>>>()?;
        let kernels = fields.machine.team.map(stencils, {
            let (shape, pitch) = (fields.shape, block.layout.pitch);
            move |stencil| {
                let variant = chosen[family_of(stencil)];
                Kernel::new(gpu, &variant.source(stencil, shape, pitch)).map(|kernel| (variant, kernel))
            }
        });
        let described = stencils.iter().rposition(|stencil| stencil.is_staged() || !stencil.is_in_place).unwrap_or(0);
        Ok(Self { kernels: kernels.into_iter().collect::<Result<_>>()?, described })
    }

    pub fn describe(&self) -> String {
        let (variant, kernel) = &self.kernels[self.described];
        format!("{variant}, {kernel}")
    }

    /// A region whose sizes are multiples of these wastes no thread of a marching kernel, and suits its bulk copies.
    pub fn grain(&self, number: usize) -> [usize; 3] {
        match self.kernels[number] {
            (StencilVariant::Marching(tile), _) => [tile.size[0], tile.size[1], 1],
            _ => Block::GRAIN,
        }
    }

    /// Queues the stencil with this `number` on a region of the block's newer array.
    ///
    /// # Safety
    /// The kernels must have been made for blocks like this one, and `stencil` must be that stencil and fit the block.
    pub unsafe fn launch(
        &self,
        number: usize,
        stencil: &FusedStencil,
        block: &Block,
        stream: &Stream,
        region: &Region<Local>,
        arguments: PassArguments,
    ) -> Result<()> {
        let (variant, kernel) = &self.kernels[number];
        let launch = StencilLaunch { variant: *variant, kernel, stencil, block, target: block.newer };
        // SAFETY: the contract is the same.
        unsafe { launch.queue(stream, region, arguments) }
    }
}

/// The variant for a `family` of stencils. Its trials store only into memory that holds nothing between steps.
fn choose_variant(
    gpu: &Gpu,
    fields: &Fields,
    block: &Block,
    family: &[&FusedStencil],
    trial: &Parameters,
) -> Result<StencilVariant> {
    /// Below this many points, compiling all staged variants would take longer than the best of them saves.
    const FEWEST_POINTS_TO_TUNE_STAGES: usize = 1 << 18;
    const MOST_PLANES_TIMED: usize = 256;
    let (shape, capabilities, [nx, ny, nz]) =
        (fields.shape, Capabilities::of(gpu.architecture), fields.cut.largest_block());
    let last_update = family.iter().rfind(|stencil| !stencil.is_in_place);
    let Some(&timed) = last_update.or(family.first().filter(|stencil| stencil.is_staged())) else {
        return Ok(StencilVariant::Simple);
    };
    assert!(!timed.is_in_place || timed.stored().start >= shape.halo_fields, "a trial must not spoil the state");
    let variants_of =
        |stencil| StencilVariant::all(stencil, shape, block.layout.ghosts, capabilities, gpu.shared_memory);
    let names = |variants: &[StencilVariant]| variants.iter().map(StencilVariant::to_string).collect::<Vec<_>>();
    let mut variants = variants_of(timed);
    for possible in family.iter().map(|stencil| variants_of(stencil)) {
        variants.retain(|variant| possible.contains(variant));
    }
    if let Some(number) = requested_variant(&names(&variants))? {
        return Ok(variants[number]);
    }
    variants.retain(|variant| variant.is_worth_timing(capabilities));
    if variants.len() == 1 || (timed.is_staged() && nx * ny * nz < FEWEST_POINTS_TO_TUNE_STAGES) {
        return Ok(variants[0]);
    }

    let region = block.layout.interior().along(2, 0, block.layout.size[2].min(MOST_PLANES_TIMED) as i64);
    let sources: Vec<_> =
        variants.iter().map(|variant| vec![variant.source(timed, shape, block.layout.pitch)]).collect();
    let time = |number: usize, kernels: Vec<Kernel>| {
        let (variant, kernel, arguments) =
            (variants[number], &kernels[0], PassArguments { parameters: trial, stamp: 0 });
        let target = if timed.is_in_place { block.newer } else { block.duplicate().map(|()| block.older())? };
        let launch = StencilLaunch { variant, kernel, stencil: timed, block, target };
        // SAFETY: the kernel was made for this block, and the executor has checked that the stencil fits.
        let seconds = tuner::time(&block.stream, || unsafe { launch.queue(&block.stream, &region, arguments) })?;
        tracing::debug!("{variant}: {:.4} ns per point, {kernel}", 1e9 * seconds / region.volume() as f64);
        Ok(seconds)
    };
    let usual_size = [nx, ny, nz.min(MOST_PLANES_TIMED)];
    fastest_variant(block, &fields.machine.team, usual_size, &names(&variants), &sources, &time)
        .map(|best| variants[best])
}

struct StencilLaunch<'a> {
    variant: StencilVariant,
    kernel: &'a Kernel,
    stencil: &'a FusedStencil,
    block: &'a Block,
    /// The number of the array that is written.
    target: usize,
}

impl StencilLaunch<'_> {
    /// # Safety
    /// The kernel must be this variant of the stencil, made for blocks like this one, and the stencil must fit the block.
    unsafe fn queue(&self, stream: &Stream, region: &Region<Local>, arguments: PassArguments) -> Result<()> {
        let Self { variant, kernel, stencil, block, target } = *self;
        assert!(block.layout.interior().intersection(region) == Some(*region));
        let source = if stencil.is_in_place { target } else { 1 - target };
        let (tile, map) = match variant {
            StencilVariant::Simple => (compact_tile(region.size()), TensorMap::default()),
            StencilVariant::Staged(tile) => (tile.size(stencil.axis), TensorMap::default()),
            StencilVariant::Marching(tile) => {
                const START_UP_IN_PLANES: usize = 3;
                let ([x, y], planes) = (tile.size, region.size()[2]);
                let length = march_length(planes, region.tile_count([x, y, planes]), kernel.wave(), START_UP_IN_PLANES);
                ([x, y, length], tile.tensor_map(block, source)?)
            }
        };
        let launch = Launch::new(block, region, tile).between(block, source, target).stamped(arguments.stamp);
        let parameters = arguments.parameters.bytes(block.layout.shape.precision);
        // A schedule in one array has many short kernels, none of them marching, so their launches overlap.
        let start = if block.layout.shape.arrays == 1 { Kernel::launch_early } else { Kernel::launch };
        // SAFETY: these are the marching kernel's parameters, of which the others take the first two. The region lies in
        // the block. The simple and the staged kernel wait for the kernel before them, as an early launch needs.
        unsafe {
            start(
                kernel,
                stream,
                launch.tiles(),
                &mut [Argument::of(&launch), Argument::of(parameters), Argument::of(&map)],
            )
        }
    }
}
