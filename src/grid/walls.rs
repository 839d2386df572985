//! Boundary conditions that set the points on a bounded face, or the ghosts beyond it.
//!
//! Walls are filled once the halos have arrived, and across the ghosts of the other axes too. So a block works out
//! for itself what its neighbours work out for their own points, and edges and corners need no message.

use super::block::Block;
use super::gpu::WallKernels;
use super::sweep::Order;
use super::traced::Access;
use super::{Fields, Traced, cpu};
use crate::domain::{Local, Region};
use crate::error::Result;
use std::ops::Range;
use std::sync::Arc;

/// A pass over one layer of the grid, which reads and writes only along the `axis` across it.
#[derive(Clone, Debug, PartialEq)]
pub struct Wall {
    pub axis: usize,
    /// The global index of the layer.
    pub layer: usize,
    pub values: Traced,
    /// For each value, its field and its distance from the layer. One pass stores all of these fields, or none does.
    pub targets: Vec<(usize, i32)>,
}

impl Wall {
    /// Keeps the order of the `walls`, and puts two in one group if they can be filled at the same time.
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

    /// Whether both follow the same pass, and lie so far apart along one axis that they touch no common point.
    fn is_opposite(&self, other: &Self) -> bool {
        let [low, high] = if self.layer < other.layer { [self, other] } else { [other, self] };
        let are_apart = low.layer + low.reach()[1] + high.reach()[0] < high.layer;
        self.axis == other.axis && self.targets[0].0 == other.targets[0].0 && are_apart
    }

    /// How far it reads or writes below the layer, and above it.
    fn reach(&self) -> [usize; 2] {
        let read = self.values.graph.inputs().filter_map(|access| match access {
            Access::Field { offset, .. } => Some(offset[self.axis]),
            _ => None,
        });
        let distances = read.chain(self.targets.iter().map(|&(_, distance)| distance));
        distances.fold([0, 0], |[below, above], own| [below.max(-own), above.max(own)]).map(|own| own as usize)
    }

    /// Whether it stays within the fields and their ghosts, and each point keeps to the line through it.
    fn fits(&self, fields: usize, ghosts: [usize; 3]) -> bool {
        let is_readable = |access: &Access| match *access {
            Access::Field { field, offset } => {
                let is_in_line = (0..3).all(|axis| axis == self.axis || offset[axis] == 0);
                field < fields && is_in_line
            }
            Access::Parameter(_) | Access::Index(_) => true,
            Access::Previous(_) | Access::Carried(_) => false,
        };
        self.reach().iter().all(|&reach| reach <= ghosts[self.axis])
            && self.targets.len() == self.values.graph.outputs.len()
            && self.targets.iter().all(|&(field, _)| field < fields)
            && self.values.graph.inputs().all(is_readable)
    }

    /// The part of the layer that a block has room for. That of a thin neighbour may be among its ghosts.
    fn plane(&self, block: &Block) -> Option<Region<Local>> {
        let whole = block.layout.interior().grown(block.layout.ghosts);
        let [below, above] = self.reach().map(|reach| reach as i64);
        let layer = self.layer as i64 - block.region.start[self.axis];
        let has_room = (whole.start[self.axis] + below..whole.end[self.axis] - above).contains(&layer);
        has_room.then(|| whole.along(self.axis, layer, layer + 1))
    }
}

/// A model's walls, ready to be filled on each of this rank's blocks.
pub struct Walls {
    /// See [`Wall::groups`].
    groups: Vec<Vec<Wall>>,
    /// By block; the CPU has none.
    kernels: Vec<Option<Arc<WallKernels>>>,
}

impl Walls {
    /// Every rank calls this.
    pub fn new(fields: &Fields, walls: Vec<Wall>) -> Result<Self> {
        if walls.is_empty() {
            return Ok(Self { groups: Vec::new(), kernels: Vec::new() });
        }
        // The back ends read and write without checking bounds.
        assert!(walls.iter().all(|wall| wall.fits(fields.shape.fields, fields.cut.ghosts)), "a wall must fit");
        let groups = Wall::groups(walls);
        let kernels = fields.per_gpu(|_, gpu| WallKernels::new(gpu, fields.shape, &groups, &fields.machine.team))?;
        Ok(Self { groups, kernels })
    }

    /// Fills, in the newer arrays, the walls of the fields that were `stored`.
    pub fn fill(&self, fields: &Fields, stored: Range<usize>, order: Order) -> Result<()> {
        for (block, kernels) in fields.blocks.iter().zip(&self.kernels) {
            let groups = self.groups.iter().enumerate().filter(|(_, group)| stored.contains(&group[0].targets[0].0));
            for (number, group) in groups {
                let planes = [0, 1].map(|n| group.get(n).and_then(|wall| wall.plane(block)));
                match kernels {
                    Some(kernels) => kernels.launch(number, block, planes, order)?,
                    None => {
                        for (wall, plane) in group.iter().zip(planes) {
                            plane.iter().for_each(|plane| cpu::fill_wall(&fields.machine, block, wall, plane, order));
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
