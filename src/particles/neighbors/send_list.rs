//! Finds the atoms that each block must send to other blocks, as migrants or as ghosts, and tells those how many.

use super::exchange::{BlockMessage, BlockMessages};
use crate::domain::FractionalBox;
use crate::error::Result;
use crate::particles::backend::{RegionSelection, SendRegion};
use crate::particles::{AtomBlock, DeviceArray, DeviceSystem};
use std::collections::BTreeMap;
use std::time::Instant;

/// Which of a block's atoms are tested against its regions, and how.
#[derive(Clone, Copy)]
pub struct RegionTest {
    /// The first of the three columns that hold the positions.
    pub column: usize,
    /// A box whose atoms are not sent.
    pub inner: FractionalBox,
    /// How far each region reaches beyond its box.
    pub margins: [f64; 3],
}

/// A block's send regions, on its device.
struct BlockRegions {
    array: DeviceArray,
    count: usize,
    /// The global numbers of the blocks that the regions name: first the block itself, and then the others in order.
    destinations: Vec<usize>,
}

/// The pairs of blocks that have one block in this rank and one in another, in the order of their counts.
#[derive(Default)]
struct RankLinks {
    /// A block of this rank, and the index of the other among its destinations.
    outgoing: Vec<[usize; 2]>,
    /// The global number of the sender, and the block of this rank.
    incoming: Vec<[usize; 2]>,
}

pub struct SendListBuilder {
    regions: Vec<BlockRegions>,
    links: BTreeMap<usize, RankLinks>,
    /// For each block, the entries that name the block itself, such as its periodic images. They come first in its
    /// list.
    pub own: Vec<usize>,
    /// For each block, the other blocks that it sends to and receives from, as pairs of a global number and a count.
    /// The send list has its entries in this order.
    sent: Vec<Vec<(usize, usize)>>,
    received: Vec<Vec<(usize, usize)>>,
}

impl SendListBuilder {
    pub fn new(system: &DeviceSystem) -> Result<Self> {
        let no_regions = |device| {
            let array = DeviceArray::new(device, size_of::<SendRegion>(), 1)?;
            Ok(BlockRegions { array, count: 0, destinations: Vec::new() })
        };
        let regions = system.machine.devices.iter().map(no_regions).collect::<Result<_>>()?;
        let (blocks, links) = (system.blocks.len(), BTreeMap::new());
        Ok(Self {
            regions,
            links,
            own: vec![0; blocks],
            sent: vec![Vec::new(); blocks],
            received: vec![Vec::new(); blocks],
        })
    }

    pub fn sent_by(&self, block: usize) -> usize {
        self.sent[block].iter().map(|(_, count)| count).sum()
    }

    pub fn received_by(&self, block: usize) -> usize {
        self.received[block].iter().map(|(_, count)| count).sum()
    }

    pub fn address_of_regions(&self, block: usize) -> usize {
        self.regions[block].array.address()
    }

    /// Uploads the regions of each block of this rank, whose destinations are global numbers of blocks. If one block
    /// has a region for another, that one must have a region for it too.
    pub fn set_regions(&mut self, system: &DeviceSystem, regions_of: &dyn Fn(usize) -> Vec<SendRegion>) -> Result<()> {
        self.links.clear();
        for (block, global) in system.local_blocks().enumerate() {
            let (mut regions, order) = (regions_of(block), |&number: &usize| (number != global, number));
            let mut destinations = Vec::from_iter(regions.iter().map(|it| it.destination as usize).chain([global]));
            destinations.sort_unstable_by_key(order);
            destinations.dedup();
            for region in &mut regions {
                let wanted = order(&(region.destination as usize));
                region.destination = destinations.partition_point(|number| order(number) < wanted) as u64;
            }
            for (index, &other) in destinations.iter().enumerate().skip(1) {
                let (links, twin) = (self.links.entry(system.rank_of(other)).or_default(), other % system.blocks.len());
                links.outgoing.push([block, index]);
                // What goes to an emulated block comes back to its twin in this rank, as if from the sender's twin.
                links.incoming.push(if other < system.all_blocks() {
                    [other, block]
                } else {
                    [other - twin + block, twin]
                });
            }
            let uploaded = &mut self.regions[block];
            uploaded.array.upload(&system.blocks[block].store.stream, &regions)?;
            (uploaded.count, uploaded.destinations) = (regions.len(), destinations);
        }
        self.links.values_mut().for_each(|links| links.incoming.sort_unstable());
        Ok(())
    }

    /// Fills the send list of each block of this rank. Every rank calls this.
    pub fn build(&mut self, system: &mut DeviceSystem, test_of: &dyn Fn(usize) -> RegionTest) -> Result<()> {
        let selection = |(block, regions): (usize, &BlockRegions)| {
            let (store, RegionTest { column, inner, margins }) = (&system.blocks[block].store, test_of(block));
            RegionSelection {
                columns: store.columns.address() + store.columns.window(column, 0).offset,
                pitch: store.columns.pitch,
                regions: regions.array.address(),
                origin: system.cell().low,
                reciprocal: system.cell().reciprocal(),
                inner,
                margins,
                rows: store.owned as u32,
                region_count: regions.count as u32,
            }
        };
        let selections = Vec::from_iter(self.regions.iter().enumerate().map(selection));
        for block in system.gpus_first() {
            let AtomBlock { store, backend, .. } = &mut system.blocks[block];
            // SAFETY: the columns hold the block's atoms, and the regions name only the block's destinations.
            unsafe { backend.count(store, &selections[block], self.regions[block].destinations.len())? };
        }
        self.sent.clear();
        let mut all_counts = Vec::new();
        for (block, AtomBlock { store, backend, .. }) in system.blocks.iter_mut().enumerate() {
            let (destinations, mut total) = (&self.regions[block].destinations, 0);
            let counts = backend.counts(store)?[..destinations.len()].to_vec();
            let mut start_of = |count: &u32| {
                let start = total;
                total += count;
                start
            };
            let starts = Vec::from_iter(counts.iter().map(&mut start_of));
            store.send_list.reserve(&store.stream, total as usize, 0)?;
            if total > 0 {
                // SAFETY: the selection is the one that was counted, and the send list has room for all its atoms.
                unsafe { backend.select(store, &selections[block], &starts)? };
            }
            let others = destinations.iter().zip(&counts).skip(1).map(|(&other, &count)| (other, count as usize));
            self.sent.push(others.filter(|&(_, count)| count > 0).collect());
            self.own[block] = counts[0] as usize;
            all_counts.push(counts);
        }
        self.swap_counts(system, &all_counts)
    }

    /// Tells each block of this rank what it will receive, given the `counts` for the destinations of each.
    fn swap_counts(&mut self, system: &DeviceSystem, counts: &[Vec<u32>]) -> Result<()> {
        let list = |links: &RankLinks| links.outgoing.iter().map(|&[block, index]| counts[block][index]).collect();
        let (lists, start) =
            (Vec::from_iter(self.links.iter().map(|(&rank, links)| (rank, list(links)))), Instant::now());
        let arrived = system.machine.transport.swap_counts(&lists)?;
        system.message_wait.update(|waited| waited + start.elapsed());
        self.received = vec![Vec::new(); counts.len()];
        let senders = self.links.values().flat_map(|links| &links.incoming);
        for (&[sender, block], count) in senders.zip(arrived.into_iter().flatten()).filter(|&(_, count)| count > 0) {
            self.received[block].push((sender, count as usize));
        }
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
