//! Boundary conditions that set the points on a boundary face, or the ghosts beyond it.
//!
//! Walls are filled once the halos have arrived, and across the ghosts of the other axes too. So a block computes for
//! itself what its neighbours compute for their own points, and edges and corners need no message.

use crate::device::host::ThreadTeam;
use crate::device::{Argument, Kernel, KernelSource};
use crate::domain::{Local, Machine, Region};
use crate::error::Result;
use crate::grid::cpu::{ScatteredPoints, Tile};
use crate::grid::gpu::{Launch, TILE_POINTS, compact_tile, kernel, preamble, scheduled_function, size_check};
use crate::grid::{Block, FieldShape, GridAccess, PassArguments, TracedPass};
use crate::math::Float;
use crate::math::real::with_float;
use std::fmt::Write;

/// A pass over one layer of the grid. Each point reads and writes only the line through it along `axis`.
#[derive(Clone, Debug, PartialEq)]
pub struct WallPass {
    pub axis: usize,
    /// The global index of the layer along `axis`.
    pub layer: usize,
    pub values: TracedPass,
    /// For each value, the field that it goes to and its signed distance from the layer. The wall is filled after each
    /// stencil that stores these fields, which must store all of them.
    pub targets: Vec<(usize, i32)>,
}

impl WallPass {
    /// Pairs consecutive walls that can be filled at the same time, and so can share a kernel launch.
    pub fn groups(walls: Vec<Self>) -> Vec<Vec<Self>> {
        let mut groups: Vec<Vec<Self>> = Vec::new();
        for wall in walls {
            match groups.last_mut() {
                Some(group) if group.len() == 1 && group[0].is_opposite(&wall) => group.push(wall),
                _ => groups.push(vec![wall]),
            }
        }
        groups
    }

    pub(super) fn first_field(&self) -> usize {
        let (field, _distance) = self.targets[0];
        field
    }

    /// Whether both walls set the same fields, and lie so far apart along one axis that they share no point.
    fn is_opposite(&self, other: &Self) -> bool {
        let [low, high] = if self.layer < other.layer { [self, other] } else { [other, self] };
        let are_apart = low.layer + low.reach()[1] + high.reach()[0] < high.layer;
        self.axis == other.axis && self.first_field() == other.first_field() && are_apart
    }

    /// How far the wall reads or writes below its layer, and above it.
    fn reach(&self) -> [usize; 2] {
        let read = self.values.field_reads().map(|(_, offset)| offset[self.axis]);
        let distances = read.chain(self.targets.iter().map(|&(_, distance)| distance));
        distances.fold([0, 0], |[below, above], next| [below.max(-next), above.max(next)]).map(|far| far as usize)
    }

    /// Whether the wall stays within the fields and their ghosts, and each point keeps to the line through it.
    pub(super) fn fits(&self, fields: usize, ghosts: [usize; 3]) -> bool {
        let is_readable = |access: &GridAccess| match *access {
            GridAccess::Field { field, offset } => field < fields && (0..3).all(|a| a == self.axis || offset[a] == 0),
            GridAccess::Parameter(_) | GridAccess::Index(_) => true,
            GridAccess::Previous(_) | GridAccess::Carried(_) => false,
        };
        self.reach().iter().all(|&reach| reach <= ghosts[self.axis])
            && self.targets.len() == self.values.graph.outputs.len()
            && self.targets.iter().all(|&(field, _)| field < fields)
            && self.values.graph.inputs().all(is_readable)
    }

    /// The block's part of the layer, if the block holds all that the wall reaches. The layer may lie among the
    /// block's ghosts, if the neighbour that owns it is thin.
    fn plane(&self, block: &Block) -> Option<Region<Local>> {
        let whole = block.layout.with_ghosts();
        let [below, above] = self.reach().map(|reach| reach as i64);
        let layer = self.layer as i64 - block.region.start[self.axis];
        let has_room = (whole.start[self.axis] + below..whole.end[self.axis] - above).contains(&layer);
        has_room.then(|| whole.along(self.axis, layer, layer + 1))
    }

    /// # Safety
    /// The wall must fit the block, and `plane` must be its plane there. Nothing else may use the block meanwhile.
    unsafe fn fill_on_cpu<F: Float>(&self, team: &ThreadTeam, tile: Tile, plane: Region<Local>) {
        const POINTS_PER_TASK: usize = 2048;
        team.map(&plane.pieces(POINTS_PER_TASK).collect::<Vec<_>>(), |piece| {
            let offsets: Vec<_> = piece.points().map(|index| tile.layout.distance(0, index)).collect();
            let points: &Vec<_> = &piece.shifted(tile.origin).points().collect();
            let load = &|field, offset: [i32; 3], first, batch: &mut [F]| {
                let address = tile.in_target::<F>(field, offset.map(i64::from));
                for (to, &at) in batch.iter_mut().zip(&offsets[first..]) {
                    // SAFETY: the block has these points, and only this piece has the lines through them.
                    *to = unsafe { *address.wrapping_offset(at) };
                }
            };
            let take = &mut |output: usize, first: usize, values: &[F]| {
                let (field, distance) = self.targets[output];
                let offset = [0, 1, 2].map(|axis| if axis == self.axis { distance.into() } else { 0 });
                let address = tile.in_target::<F>(field, offset);
                for (number, &value) in (first..).zip(values) {
                    // SAFETY: the block has this point, and only this piece has the line through it.
                    unsafe { *address.wrapping_offset(offsets[number]) = value };
                    if distance == 0 && !value.widen().is_finite() {
                        let index = [0, 1, 2].map(|axis| points[number][axis] - tile.origin[axis]);
                        tile.region.contains(index).then(|| tile.report_fault(&[value], field, index));
                    }
                }
            };
            let (graph, parameters) = (&self.values.graph, tile.arguments.parameters);
            tile.width.dispatch(ScatteredPoints { graph, parameters, points, load, take })
        });
    }
}

/// The mirror of `Planes` in `kernels/grid/wall.cu`.
#[repr(C)]
struct Planes {
    launches: [Launch; 2],
    first_tiles: u32,
}

/// The kernel for one of the [`WallPass::groups`]. A wall takes less time than its launch, so opposite ones share one.
pub fn kernel_source(shape: FieldShape, group: &[WallPass]) -> KernelSource {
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
    text = text + kernel!("wall.cu") + &size_check::<Planes>("Planes");
    KernelSource { text, threads: TILE_POINTS, shared_bytes: 0 }
}

/// Fills a group of walls in the newer array of a block, with the group's `kernel` if the block is on a GPU.
///
/// # Safety
/// The walls must fit the block, the kernel must be theirs, and no exchange of their fields may be in flight.
pub(super) unsafe fn fill(
    group: &[WallPass],
    kernel: Option<&Kernel>,
    machine: &Machine,
    block: &Block,
    arguments: PassArguments,
) -> Result<()> {
    let planes = [0, 1].map(|n| group.get(n).and_then(|wall| wall.plane(block)));
    let Some(kernel) = kernel else {
        let tile = Tile::whole(block, block.newer, arguments, machine.placement.width);
        for (wall, plane) in group.iter().zip(planes).filter_map(|(wall, plane)| Some((wall, plane?))) {
            // SAFETY: the caller ensures that the wall is valid, and that no exchange uses its fields.
            with_float!(tile.layout.shape.precision, F => unsafe { wall.fill_on_cpu::<F>(&machine.team, tile, plane) });
        }
        return Ok(());
    };
    let Some(any) = planes[0].or(planes[1]) else { return Ok(()) };
    let launch = |plane: Region<Local>| Launch::new(block, &plane, compact_tile(plane.size())).stamped(arguments.stamp);
    let launches = planes.map(|plane| launch(plane.unwrap_or(any)));
    let [first, second] = [0, 1].map(|n| planes[n].map_or(0, |_| launches[n].tiles()));
    let planes = Planes { launches, first_tiles: first as u32 };
    let mut arguments = [Argument::of(&planes), block.argument(arguments.parameters)];
    // SAFETY: these are the kernel's parameters, and the block has room around the planes. The kernel waits for the one
    // before it, as an early launch needs.
    unsafe { kernel.launch_early(&block.stream, first + second, &mut arguments) }
}
