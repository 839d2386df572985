//! The blocks that lie near each block of this rank. In an ordinary list build it exchanges atoms with no others.
//!
//! In an emulated job the cell is one rank's share. Along an axis that the job cuts, a periodic image of a block then
//! stands for the block of an emulated rank, which gets real messages.

use super::balance::Balancer;
use super::ghosts::layers;
use crate::error::{Error, Result};
use crate::particles::DeviceSystem;

const MOST_IMAGES: f64 = 1e5;
/// The reach is this many ghost layers when it is chosen, so that it outlasts small changes of the cell.
const SPARE_REACH: f64 = 1.1;

/// A block, or a periodic image of one, that atoms may be sent to.
#[derive(Clone, Copy)]
pub struct NearImage {
    /// The block of the partition whose box this is.
    pub block: usize,
    /// The periodic shift of the atoms that go there, in edges of the cell.
    pub shift: [i32; 3],
    /// The global number of the block that gets the messages. It differs from `block` if its rank is emulated.
    pub receiver: usize,
}

#[derive(Default)]
pub struct Neighborhood {
    /// For each block of this rank, the images within the reach. One of them is the block itself.
    pub images: Vec<Vec<NearImage>>,
    /// Grows whenever the images change.
    pub version: u64,
    /// A fractional distance along each edge of the cell, which is at least the ghost layer.
    reach: [f64; 3],
    rebalances: u64,
}

impl Neighborhood {
    /// Finds the images again if the cuts have moved, or if the ghost layer no longer suits the reach. All ranks do so
    /// at the same builds.
    pub fn update(&mut self, system: &DeviceSystem, balancer: &Balancer) -> Result<()> {
        let (layers, periodic) = (layers(system.cell(), system.ghost_width), system.cell().periodic);
        let suits = |a: usize| (layers[a]..=SPARE_REACH.powi(2) * layers[a]).contains(&self.reach[a]);
        if self.rebalances == balancer.rebalances && (0..3).all(suits) {
            return Ok(());
        }
        if (0..3).filter(|&a| periodic[a]).map(|a| 2.0 * layers[a].ceil() + 1.0).product::<f64>() > MOST_IMAGES {
            let (widths, cutoff) = (system.cell().widths(), system.ghost_width);
            let reach = format!("a cutoff of {cutoff} reaches more than {MOST_IMAGES} of its images");
            return Err(Error::input(format!("the box, {widths:?} across, is so small that {reach}")));
        }
        let (reach, grid) = (layers.map(|layer| SPARE_REACH * layer), balancer.grid);
        let image = |(block, shift): (usize, [i32; 3])| {
            // This process plays the rank at the origin of the grid. Atoms that are shifted up go to a rank below it.
            let place = [0, 1, 2].map(|axis| (-shift[axis]).rem_euclid(grid.ranks[axis] as i32) as usize);
            let rank = system.machine.placement.emulation.map_or(0, |_| grid.rank_at(place));
            NearImage { block, shift, receiver: rank * system.blocks.len() + block }
        };
        let near = |block| balancer.partition.images_near(block, reach, periodic).into_iter().map(image).collect();
        let images = system.local_blocks().map(near).collect();
        *self = Self { images, version: self.version + 1, reach, rebalances: balancer.rebalances };
        Ok(())
    }
}
