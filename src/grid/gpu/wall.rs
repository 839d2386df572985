//! The kernels that fill walls on a GPU.

use super::launch::{Launch, TILE_POINTS, compact_tile};
use crate::device::host::Team;
use crate::device::{Argument, Gpu, Kernel, KernelSource};
use crate::domain::{Local, Region};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::sweep::Order;
use crate::grid::{Shape, Wall};
use std::sync::Arc;

/// By wall.
pub struct WallKernels(Vec<Kernel>);

pub fn source(shape: Shape, wall: &Wall) -> KernelSource {
    let targets: Vec<_> = wall.targets.iter().map(|(field, distance)| format!("{{{field}, {distance}}}")).collect();
    let targets = format!("#define TARGETS {{{}}}\n", targets.join(", "));
    let constants = [("THREADS", TILE_POINTS), ("PITCH", 0), ("AXIS", wall.axis)];
    let skeleton = [&targets, include_str!("../../../kernels/wall.cu")];
    let text = super::source::assemble(shape, &constants, &wall.values.graph, &skeleton);
    KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 }
}

impl WallKernels {
    pub fn new(gpu: &Arc<Gpu>, shape: Shape, walls: &[Wall], team: &Team) -> Result<Self> {
        team.map(walls, |wall| Kernel::new(gpu, &source(shape, wall))).into_iter().collect::<Result<_>>().map(Self)
    }

    /// Queues the filling of a wall's `plane` in the block's newer array.
    pub fn launch(&self, wall: usize, block: &Block, plane: &Region<Local>, order: Order) -> Result<()> {
        let mut launch = Launch::new(block, block.newer, &block.status, plane, compact_tile(plane.size())).in_place();
        launch.stamp = order.stamp as i32;
        let mut arguments = [Argument::of(&launch), Argument::of(order.parameters.bytes(block.layout.shape.precision))];
        // SAFETY: these are the kernel's parameters. `Walls` has checked that the block has room around the plane.
        // The kernel waits for its turn before it reads a field.
        unsafe { self.0[wall].launch_early(&block.stream, launch.tiles(), &mut arguments) }
    }
}
