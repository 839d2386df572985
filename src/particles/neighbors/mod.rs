//! Neighbour lists, and all that building them involves: load balancing, migration, sorting and the choice of ghosts.

pub mod balance;
pub mod exchange;
pub mod ghosts;
mod migration;
mod neighborhood;
pub mod search;
mod send_list;
mod sort;
#[cfg(test)]
mod tests;
mod trigger;

pub use trigger::{ListTrigger, trigger_rebuild};

pub use sort::SPLIT_BETWEEN_RANKS;

use super::backend::{BlockStatus, MOST_NEIGHBORS, ROW_ALIGNMENT};
use super::{AtomBlock, AtomStore, DeviceSystem, DynamicsSettings, NeighborSettings, faults};
use crate::error::Result;
use balance::Balancer;
use ghosts::GhostAtoms;
use neighborhood::Neighborhood;
use search::ListCutoffs;
use sort::AtomSort;

/// While some bonded partner lies beyond the ghost layer, the layer grows by this factor.
const GROWTH: f64 = 1.25;
/// The layer may grow to `MOST_GROWTH` times its first width, or to `LONGEST_BOND` if that is more.
const MOST_GROWTH: f64 = 3.0;
const LONGEST_BOND: f64 = 12.0;

pub struct Neighbors {
    pub balancer: Balancer,
    pub ghosts: GhostAtoms,
    pub cutoffs: ListCutoffs,
    settings: NeighborSettings,
    /// The step and the cell's length along x at the latest build.
    built_step: u64,
    built_length: f64,
    /// The builds since the set-up.
    pub builds: u64,
    neighborhood: Neighborhood,
    sort: AtomSort,
    widest_layer: f64,
    /// For each block, the entries that an atom's list has room for.
    capacities: Vec<usize>,
}

impl Neighbors {
    /// Takes the atoms to their blocks from wherever they were loaded, and builds the first lists with this `capacity`.
    /// The forces `may_overlap` with the update of ghosts if no stage comes between the two. Every rank calls this.
    pub fn new(
        system: &mut DeviceSystem,
        balancer: Balancer,
        cutoffs: ListCutoffs,
        capacity: usize,
        settings: &DynamicsSettings,
        may_overlap: bool,
    ) -> Result<Self> {
        let may_split = may_overlap && system.machine.placement.overlap && !settings.minimizing;
        let mut neighbors = Self {
            balancer,
            ghosts: GhostAtoms::new(system)?,
            cutoffs,
            settings: settings.lists,
            built_step: system.step.wrapping_sub(settings.resumed.unwrap_or(0)),
            built_length: system.cell().lengths()[0],
            builds: 0,
            neighborhood: Neighborhood::default(),
            sort: AtomSort::new(system, settings.resumed.is_some(), may_split)?,
            widest_layer: (MOST_GROWTH * system.ghost_width).max(LONGEST_BOND),
            capacities: vec![capacity; system.blocks.len()],
        };
        neighbors.sort.run(system, &neighbors.balancer.partition, None)?;
        // Most atoms may just have migrated. No later build needs room for that, so the memory is given back.
        neighbors.sort.release_buffers(system)?;
        neighbors.build_lists(system)?;
        if settings.resumed.is_some() {
            neighbors.sort = AtomSort::new(system, false, may_split)?;
        }
        Ok(neighbors)
    }

    /// Every rank calls this.
    pub fn rebuild(&mut self, system: &mut DeviceSystem) -> Result<()> {
        let have_cuts_moved = system.exchanges_ghosts() && self.balancer.update(system)?;
        self.neighborhood.update(system, &self.balancer)?;
        self.sort.run(system, &self.balancer.partition, Some(&self.neighborhood).filter(|_| !have_cuts_moved))?;
        self.build_lists(system)?;
        (self.built_step, self.built_length, self.builds) = (system.step, system.cell().lengths()[0], self.builds + 1);
        Ok(())
    }

    pub fn age(&self, system: &DeviceSystem) -> u64 {
        system.step.wrapping_sub(self.built_step)
    }

    /// The second half of a build, for sorted atoms. It starts again if an atom has gone beyond the blocks nearby, and
    /// with a wider ghost layer while a partner is missing.
    fn build_lists(&mut self, system: &mut DeviceSystem) -> Result<()> {
        loop {
            self.neighborhood.update(system, &self.balancer)?;
            self.search_with_ghosts(system)?;
            self.ghosts.plan_updates(system)?;
            system.fetch_status()?;
            while self.retry_overflowed_lists(system)? {
                system.fetch_status()?;
            }
            // A block with a stray atom asks for new lists at once, and so all ranks learn of it from the reduction.
            for (_, block) in system.blocks.iter_mut().enumerate().filter(|&(block, _)| self.sort.has_strays(block)) {
                block.status.rebuild_step = block.status.rebuild_step.min(system.step + 1);
            }
            let status = system.reduce_status(None)?;
            if status.rebuild_step.is_none() {
                if status.has_list_overflow {
                    return Err(faults::crowding_error(system));
                }
                if !status.has_missing_partner {
                    return Ok(());
                }
                if system.ghost_width >= self.widest_layer {
                    return Err(faults::missing_partner_error(system));
                }
                system.ghost_width = (GROWTH * system.ghost_width).min(self.widest_layer);
            }
            self.sort.run(system, &self.balancer.partition, None)?;
        }
    }

    /// Chooses and sends the ghosts, and queues the search. While ghosts cross the network, the interior atoms are searched.
    fn search_with_ghosts(&mut self, system: &mut DeviceSystem) -> Result<()> {
        let Self { ghosts, balancer: Balancer { partition, .. }, cutoffs, capacities, .. } = self;
        let may_have_interior = self.sort.splits_any();
        may_have_interior.then(|| system.request_status()).transpose()?;
        ghosts.choose(system, partition, &self.neighborhood)?;
        may_have_interior.then(|| system.receive_status()).transpose()?;
        for AtomBlock { store, status, .. } in &mut system.blocks {
            // The latest pass with totals was that of the sort keys, which counts the interior atoms.
            store.interior =
                if may_have_interior { status.totals[0] as usize / ROW_ALIGNMENT * ROW_ALIGNMENT } else { 0 };
        }
        let sort = |system: &mut DeviceSystem, block: usize, ghosts: usize| {
            let bins = search::bins(system, partition, block);
            let AtomBlock { store, backend, .. } = &mut system.blocks[block];
            backend.sort(store, &bins, store.owned + ghosts)
        };
        let search = |system: &mut DeviceSystem, block, rows| {
            search::run(system, partition, cutoffs, block, rows, capacities[block])
        };
        let overlaps = may_have_interior && (!system.reduces_on_devices() && system.machine.has_gpu() || cfg!(test));
        let early = Vec::from_iter(system.blocks.iter().map(|block| if overlaps { block.store.interior } else { 0 }));
        let searched_early = Vec::from_iter(system.gpus_first().filter(|&block| early[block] > 0));
        searched_early.iter().try_for_each(|&block| sort(system, block, ghosts.images(block)))?;
        let search_interior = |system: &mut DeviceSystem| {
            searched_early.iter().try_for_each(|&block| search(system, block, 0..early[block]))
        };
        ghosts.send_chosen(system, if overlaps { Some(&search_interior) } else { None })?;
        system.gpus_first().try_for_each(|block| {
            let AtomStore { owned, ghosts, .. } = system.blocks[block].store;
            sort(system, block, ghosts).and_then(|()| search(system, block, early[block]..owned))
        })
    }

    /// Searches again, with more room, on the blocks whose lists have overflowed. Returns whether there were any.
    fn retry_overflowed_lists(&mut self, system: &mut DeviceSystem) -> Result<bool> {
        let mut any = false;
        for block in 0..system.blocks.len() {
            let AtomBlock { status, store, .. } = &system.blocks[block];
            let longest = (!status.list_overflow >> 32) as usize;
            if (1..=MOST_NEIGHBORS).contains(&longest) && status.fault == BlockStatus::NONE {
                self.capacities[block] = (longest + longest / 8 + 4).min(MOST_NEIGHBORS);
                store.clear_status()?;
                search::run(
                    system,
                    &self.balancer.partition,
                    &self.cutoffs,
                    block,
                    0..store.owned,
                    self.capacities[block],
                )?;
                any = true;
            }
        }
        Ok(any)
    }
}
