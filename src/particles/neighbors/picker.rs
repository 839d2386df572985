//! Picks the atoms that go to other blocks, for good or as ghosts.

use super::post::Traffic;
use crate::domain::Bounds;
use crate::error::Result;
use crate::particles::array::Array;
use crate::particles::backend::{Selection, Zone};
use crate::particles::system::{Block, System};

pub struct Picker {
    /// By block, on the host and on its device.
    zones: Vec<(Vec<Zone>, Array)>,
    /// By block, the picks that stay in it, which come first.
    pub images: Vec<usize>,
    pub traffic: Traffic,
}

impl Picker {
    pub fn new(system: &System) -> Result<Self> {
        let zones = system.blocks.iter().map(|block| Ok((Vec::new(), block.store.zones()?))).collect::<Result<_>>()?;
        Ok(Self { zones, images: vec![0; system.blocks.len()], traffic: Traffic::default() })
    }

    pub fn zones(&self, block: usize) -> usize {
        self.zones[block].1.address()
    }

    pub fn picks(&self, block: usize) -> usize {
        self.images[block] + Traffic::total(&self.traffic.sent[block])
    }

    /// Fills the picks of each block. `zones` gives those of a block of all ranks, and a box that none reaches into.
    /// Every rank calls this.
    pub fn pick(&mut self, system: &mut System, zones: impl Fn(usize) -> (Vec<Zone>, Bounds)) -> Result<()> {
        let (cell, all, mut sent) = (*system.cell(), system.all_blocks(), Vec::new());
        for (number, own) in system.own_blocks().enumerate() {
            let (Block { store, backend, .. }, (known, on_device), (zones, inner)) =
                (&mut system.blocks[number], &mut self.zones[number], zones(own));
            if zones != *known {
                on_device.upload(&store.stream, &zones)?;
                *known = zones;
            }
            let selection = Selection {
                columns: store.columns.address(),
                pitch: store.columns.pitch,
                zones: on_device.address(),
                origin: cell.low,
                reciprocal: cell.reciprocal(),
                inner,
                rows: store.owned as u32,
                zone_count: known.len() as u32,
            };
            let counts = backend.count(store, &selection, all)?;
            let others = || (0..all).filter(|&block| block != own && counts[block] > 0);
            let (mut starts, mut total) = (vec![0; all], counts[own]);
            others().for_each(|block| (starts[block], total) = (total, total + counts[block]));
            store.picks.reserve(&store.stream, total as usize, 0)?;
            backend.pick(store, &selection, &starts)?;
            self.images[number] = counts[own] as usize;
            sent.push(others().map(|block| (block, counts[block] as usize)).collect());
        }
        self.traffic = Traffic::new(system, sent);
        Ok(())
    }
}
