//! Finds the atoms that each block must send to other blocks, as migrants or as ghosts.

use super::exchange::MessageCounts;
use crate::domain::FractionalBox;
use crate::error::Result;
use crate::particles::backend::{RegionSelection, SendRegion};
use crate::particles::{AtomBlock, DeviceArray, DeviceSystem};

pub struct SendListBuilder {
    /// Each block's send regions, on the host and on its device.
    regions: Vec<(Vec<SendRegion>, DeviceArray)>,
    /// For each block, the entries for its own periodic images. They come first in its send list.
    pub images: Vec<usize>,
    /// The other entries, which follow in the order of their destinations.
    pub counts: MessageCounts,
}

impl SendListBuilder {
    pub fn new(system: &DeviceSystem) -> Result<Self> {
        let no_regions = |device| Ok((Vec::new(), DeviceArray::new(device, size_of::<SendRegion>(), 1)?));
        let regions = system.machine.devices.iter().map(no_regions).collect::<Result<_>>()?;
        Ok(Self { regions, images: vec![0; system.blocks.len()], counts: MessageCounts::default() })
    }

    pub fn regions(&self, block: usize) -> &DeviceArray {
        &self.regions[block].1
    }

    /// The length of a block's send list.
    pub fn entries(&self, block: usize) -> usize {
        self.images[block] + self.counts.sent_by(block)
    }

    /// Fills the send list in each block's store. For a block's global number, `regions_of` gives its send regions and
    /// a box that none of them reaches into. Every rank calls this.
    pub fn build(
        &mut self,
        system: &mut DeviceSystem,
        regions_of: &dyn Fn(usize) -> (Vec<SendRegion>, FractionalBox),
    ) -> Result<()> {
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
        self.counts = MessageCounts::exchange(system, sent);
        Ok(())
    }
}
