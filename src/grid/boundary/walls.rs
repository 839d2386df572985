//! Boundary conditions that set the points on a bounded face, or the ghosts beyond it.
//!
//! Walls are filled once the halos have arrived, and across the ghosts of the other axes too. So a block computes for
//! itself what its neighbours compute for their own points, and edges and corners need no message.

use crate::domain::{Local, Region};
use crate::error::Result;
use crate::grid::block::Block;
use crate::grid::gpu::WallKernels;
use crate::grid::schedule::PassArguments;
use crate::grid::traced::Access;
use crate::grid::{Fields, Traced, cpu};
use std::ops::Range;
use std::sync::Arc;

/// A pass over one layer of the grid. Each point reads and writes only the line through it along `axis`.
#[derive(Clone, Debug, PartialEq)]
pub struct Wall {
    pub axis: usize,
    /// The global index of the layer along `axis`.
    pub layer: usize,
    pub values: Traced,
    /// For each value, the field that it goes to and its signed distance from the layer. The wall is filled after each
    /// stencil that stores these fields, which must store all of them.
    pub targets: Vec<(usize, i32)>,
}

impl Wall {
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

    fn first_field(&self) -> usize {
        let (field, _distance) = self.targets[0];
        field
    }

    /// Whether both walls follow the same stencil, and lie so far apart along one axis that they share no point.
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
    fn fits(&self, fields: usize, ghosts: [usize; 3]) -> bool {
        let is_readable = |access: &Access| match *access {
            Access::Field { field, offset } => field < fields && (0..3).all(|a| a == self.axis || offset[a] == 0),
            Access::Parameter(_) | Access::Index(_) => true,
            Access::Previous(_) | Access::Carried(_) => false,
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
}

/// The [groups](Wall::groups) of a schedule's walls, ready to be filled on this rank's blocks.
pub struct WallGroups {
    groups: Vec<Vec<Wall>>,
    /// The kernels of each block that is on a GPU.
    kernels: Vec<Option<Arc<WallKernels>>>,
}

impl WallGroups {
    /// Every rank calls this.
    pub fn new(fields: &Fields, walls: Vec<Wall>) -> Result<Self> {
        if walls.is_empty() {
            return Ok(Self { groups: Vec::new(), kernels: Vec::new() });
        }
        assert!(walls.iter().all(|wall| wall.fits(fields.shape.fields, fields.cut.ghosts)), "a wall must fit");
        let groups = Wall::groups(walls);
        let kernels = fields.per_gpu(|_, gpu| WallKernels::new(gpu, fields.shape, &groups, &fields.machine.team))?;
        Ok(Self { groups, kernels })
    }

    /// Fills the walls of the `stored` fields, in the newer arrays.
    pub fn fill(&self, fields: &Fields, stored: Range<usize>, arguments: PassArguments) -> Result<()> {
        for (block, kernels) in fields.blocks.iter().zip(&self.kernels) {
            let groups = self.groups.iter().enumerate().filter(|(_, group)| stored.contains(&group[0].first_field()));
            for (number, group) in groups {
                let planes = [0, 1].map(|n| group.get(n).and_then(|wall| wall.plane(block)));
                if let Some(kernels) = kernels {
                    // SAFETY: `new` has checked that the walls fit, and `plane` that the block has room around them.
                    unsafe { kernels.launch(number, block, planes, arguments)? };
                    continue;
                }
                for (wall, plane) in group.iter().zip(planes).filter_map(|(wall, plane)| Some((wall, plane?))) {
                    // SAFETY: as for a GPU.
                    unsafe { cpu::fill_wall(&fields.machine, block, wall, &plane, arguments) };
                }
            }
        }
        Ok(())
    }
}
