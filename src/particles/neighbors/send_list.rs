//! Finds the atoms that each block must send to other blocks, as migrants or as ghosts.

use super::exchange::{BlockMessage, BlockMessages};
use crate::domain::FractionalBox;
use crate::error::Result;
use crate::particles::backend::{RegionSelection, SendRegion};
use crate::particles::{AtomBlock, DeviceArray, DeviceSystem};

/// A block's send regions, and a box that none of them reaches into.
pub type SendRegions = (Vec<SendRegion>, FractionalBox);

pub struct SendListBuilder {
    /// Each block's send regions, on the host and on its device.
    pub regions: Vec<(Vec<SendRegion>, DeviceArray)>,
    /// For each block, the entries for its own periodic images. They come first in its send list.
    pub images: Vec<usize>,
    /// For each block, the other blocks that it sends to and receives from, as pairs of a global number and a count.
    /// The send list has its entries in this order.
    sent: Vec<Vec<(usize, usize)>>,
    received: Vec<Vec<(usize, usize)>>,
}

impl SendListBuilder {
    pub fn new(system: &DeviceSystem) -> Result<Self> {
        let no_regions = |device| Ok((Vec::new(), DeviceArray::new(device, size_of::<SendRegion>(), 1)?));
        let regions = system.machine.devices.iter().map(no_regions).collect::<Result<_>>()?;
        Ok(Self { regions, images: vec![0; system.blocks.len()], sent: Vec::new(), received: Vec::new() })
    }

    pub fn sent_by(&self, block: usize) -> usize {
        self.sent[block].iter().map(|(_, count)| count).sum()
    }

    pub fn received_by(&self, block: usize) -> usize {
        self.received[block].iter().map(|(_, count)| count).sum()
    }

    /// Fills the send list in each block's store. `regions_of` takes a block's global number. Every rank calls this.
    pub fn build(&mut self, system: &mut DeviceSystem, regions_of: &dyn Fn(usize) -> SendRegions) -> Result<()> {
        let (cell, all_blocks, mut sent) = (*system.cell(), system.all_blocks(), Vec::new());
        for (number, global) in system.local_blocks().enumerate() {
            let AtomBlock { store, backend, .. } = &mut system.blocks[number];
            let ((uploaded, on_device), (regions, inner)) = (&mut self.regions[number], regions_of(global));
            if regions != *uploaded {
                on_device.upload(&store.stream, &regions)?;
                *uploaded = regions;
            }
            let selection = RegionSelection {
                columns: store.columns.address(),
                pitch: store.columns.pitch,
                regions: on_device.address(),
                origin: cell.low,
                reciprocal: cell.reciprocal(),
                inner,
                rows: store.owned as u32,
                region_count: uploaded.len() as u32,
            };
            // SAFETY: the columns hold the block's atoms, and the regions were just uploaded.
            let counts = unsafe { backend.count(store, &selection, all_blocks)? };
            let others = || (0..all_blocks).filter(|&other| other != global && counts[other] > 0);
            let (mut starts, mut total) = (vec![0; all_blocks], counts[global]);
            others().for_each(|other| (starts[other], total) = (total, total + counts[other]));
            store.send_list.reserve(&store.stream, total as usize, 0)?;
            // SAFETY: the selection is the one that was counted, and the send list has room for all its atoms.
            unsafe { backend.select(store, &selection, &starts)? };
            self.images[number] = counts[global] as usize;
            sent.push(others().map(|other| (other, counts[other] as usize)).collect());
        }
        (self.received, self.sent) = (exchange_counts(system, &sent), sent);
        Ok(())
    }

    /// One message for each pair of blocks, with records in the first `planes` planes. `ends` gives a block's outgoing
    /// and incoming array, each with the row at which its messages start.
    pub fn messages<'a>(&self, planes: usize, ends: &dyn Fn(usize) -> [(&'a DeviceArray, usize); 2]) -> BlockMessages {
        let mut messages = BlockMessages::default();
        for (direction, counts) in [&self.sent, &self.received].into_iter().enumerate() {
            for (block, counts) in counts.iter().enumerate() {
                let (array, mut row) = ends(block)[direction];
                for &(other, count) in counts {
                    let (window, extent) = (array.window(0, row), [count * array.record, planes, 1]);
                    messages[direction].push(BlockMessage { block, other, number: 0, window, extent });
                    row += count;
                }
            }
        }
        messages
    }
}

/// Tells each block of this rank what it will receive. Each pair of ranks exchanges a square matrix of counts, with a
/// row for each sending block and a column for each receiving block.
fn exchange_counts(system: &DeviceSystem, sent: &[Vec<(usize, usize)>]) -> Vec<Vec<(usize, usize)>> {
    let (comm, width) = (&system.machine.comm, system.most_blocks_per_rank());
    let mut counts = vec![0; comm.size() * width * width];
    for (from, sent) in sent.iter().enumerate() {
        for &(to, count) in sent {
            let rank = system.rank_of(to);
            counts[(rank * width + from) * width + to - system.first_blocks[rank]] = count as i64;
        }
    }
    let mut received = vec![Vec::new(); sent.len()];
    for (index, count) in comm.all_to_all(&counts).into_iter().enumerate().filter(|&(_, count)| count > 0) {
        let sender = system.first_blocks[index / width / width] + index / width % width;
        received[index % width].push((sender, count as usize));
    }
    received
}
