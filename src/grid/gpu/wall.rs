//! The kernels that fill walls on a GPU. A wall takes less time than its launch, so opposite ones share a kernel.

use super::launch::{Launch, TILE_POINTS, compact_tile};
use super::source::{preamble, scheduled_function};
use crate::device::host::Team;
use crate::device::{Argument, Gpu, Kernel, KernelSource};
use crate::domain::{Local, Region};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::sweep::Order;
use crate::grid::{Shape, Wall};
use std::fmt::Write;
use std::sync::Arc;

/// By group of walls.
pub struct WallKernels(Vec<Kernel>);

/// It mirrors `Planes` in `kernels/wall.cu`.
#[repr(C)]
struct Planes {
    launches: [Launch; 2],
    first_tiles: u32,
}

/// The `group` is one of [`Wall::groups`].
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
    KernelSource { text: text + include_str!("../../../kernels/wall.cu"), threads: TILE_POINTS, shared_bytes: 0 }
}

impl WallKernels {
    pub fn new(gpu: &Arc<Gpu>, shape: Shape, groups: &[Vec<Wall>], team: &Team) -> Result<Self> {
        team.map(groups, |group| Kernel::new(gpu, &source(shape, group))).into_iter().collect::<Result<_>>().map(Self)
    }

    /// Queues the filling of those `planes` of a group that the block has, in its newer array.
    pub fn launch(&self, group: usize, block: &Block, planes: [Option<Region<Local>>; 2], order: Order) -> Result<()> {
        let Some(any) = planes[0].or(planes[1]) else { return Ok(()) };
        let launches = planes.map(|plane| {
            let plane = plane.unwrap_or(any);
            let mut launch =
                Launch::new(block, block.newer, &block.status, &plane, compact_tile(plane.size())).in_place();
            launch.stamp = order.stamp as i32;
            launch
        });
        let tiles = [0, 1].map(|n| planes[n].map_or(0, |_| launches[n].tiles()));
        let planes = Planes { launches, first_tiles: tiles[0] as u32 };
        let mut arguments = [Argument::of(&planes), Argument::of(order.parameters.bytes(block.layout.shape.precision))];
        // SAFETY: these are the kernel's parameters. `Walls` has checked that the block has room around the planes.
        // The kernel waits for its turn before it reads a field.
        unsafe { self.0[group].launch_early(&block.stream, tiles[0] + tiles[1], &mut arguments) }
    }
}
