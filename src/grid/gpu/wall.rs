//! The kernels that fill walls on a GPU. A wall takes less time than its launch, so opposite ones share a kernel.

use super::launch::{Launch, TILE_POINTS, compact_tile};
use super::source::{preamble, scheduled_function, size_check};
use crate::device::host::Team;
use crate::device::{Argument, Gpu, Kernel, KernelSource};
use crate::domain::{Local, Region};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::schedule::PassArguments;
use crate::grid::{Shape, Wall};
use std::fmt::Write;
use std::sync::Arc;

/// One kernel for each group of walls.
pub struct WallKernels(Vec<Kernel>);

/// The mirror of `Planes` in `kernels/grid/wall.cu`.
#[repr(C)]
struct Planes {
    launches: [Launch; 2],
    first_tiles: u32,
}

/// The kernel for one of the [`Wall::groups`].
pub fn source(shape: Shape, group: &[Wall]) -> KernelSource {
    let constants = [("THREADS", TILE_POINTS), ("PITCH", 0), ("AXIS", group[0].axis), ("WALLS", group.len())];
    let mut text = preamble(shape, &constants) + "\ntemplate <int NUMBER>\nstruct Wall;\n";
    for (number, wall) in group.iter().enumerate() {
        let (fields, distances): (Vec<_>, Vec<_>) =
            wall.targets.iter().map(|(field, distance)| (field.to_string(), distance.to_string())).unzip();
        _ = write!(
            text,
            "\ntemplate <>\nstruct Wall<{number}> {{\nstatic constexpr int RESULTS = {};\n\
             struct Targets {{ int field[RESULTS] = {{{}}}, distance[RESULTS] = {{{}}}; }};{}}};\n",
            wall.targets.len(),
            fields.join(", "),
            distances.join(", "),
            scheduled_function(&wall.values.graph)
        );
    }
    text = text + include_str!("../../../kernels/grid/wall.cu") + &size_check::<Planes>("Planes");
    KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 }
}

impl WallKernels {
    pub fn new(gpu: &Arc<Gpu>, shape: Shape, groups: &[Vec<Wall>], team: &Team) -> Result<Self> {
        team.map(groups, |group| Kernel::new(gpu, &source(shape, group))).into_iter().collect::<Result<_>>().map(Self)
    }

    /// Queues the filling of those `planes` of a group that the block has, in its newer array.
    ///
    /// # Safety
    /// The block must hold all that the group's walls reach from their planes.
    pub unsafe fn launch(
        &self,
        group: usize,
        block: &Block,
        planes: [Option<Region<Local>>; 2],
        arguments: PassArguments,
    ) -> Result<()> {
        let Some(any) = planes[0].or(planes[1]) else { return Ok(()) };
        let launches = planes.map(|plane| {
            let plane = plane.unwrap_or(any);
            Launch::new(block, &plane, compact_tile(plane.size())).stamped(arguments.stamp)
        });
        let tiles = [0, 1].map(|n| planes[n].map_or(0, |_| launches[n].tiles()));
        let planes = Planes { launches, first_tiles: tiles[0] as u32 };
        let mut arguments =
            [Argument::of(&planes), Argument::of(arguments.parameters.bytes(block.layout.shape.precision))];
        // SAFETY: these are the kernel's parameters. It waits for the kernel before it, as an early launch needs.
        unsafe { self.0[group].launch_early(&block.stream, tiles[0] + tiles[1], &mut arguments) }
    }
}
