//! Combines the flags and the totals of all blocks: on the hosts, or on the GPUs while the hosts queue further work.

use super::backend::{BlockReduction, BlockStatus};
use super::pass::{MOST_SUMS, PassTotals};
use super::{AtomBlock, DeviceSystem, PassHandle, Slot, faults};
use crate::comm::NodeSignals;
use crate::error::Result;
use std::time::Instant;

/// The statuses of all blocks of all ranks, combined.
pub struct GlobalStatus {
    /// The first step that needs new neighbour lists, if an atom has moved too far.
    pub rebuild_step: Option<u64>,
    pub totals: [f64; MOST_SUMS],
    pub has_missing_partner: bool,
    pub has_list_overflow: bool,
    /// Whether a pruned list has overflowed: see [`DeviceSystem::grow_pruned_lists`].
    pub has_pruned_overflow: bool,
}

/// Every rank calls each of these methods.
impl DeviceSystem {
    /// Runs a pass over all atoms, and returns its totals over all ranks.
    pub fn totals(&mut self, pass: PassHandle) -> Result<[f64; MOST_SUMS]> {
        self.run(pass)?;
        Ok(self.sync_status(Some(pass))?.totals)
    }

    /// Waits for all devices of all ranks, and fails if an atom has a fault. `latest` is the pass whose totals are
    /// wanted.
    pub fn sync_status(&mut self, latest: Option<PassHandle>) -> Result<GlobalStatus> {
        self.fetch_status()?;
        self.reduce_status(latest)
    }

    /// Waits for this rank's devices, and copies the status of each to the host.
    pub fn fetch_status(&mut self) -> Result<()> {
        self.request_status()?;
        self.receive_status()
    }

    /// Queues the copies that [`Self::receive_status`] waits for. The devices go on with the work that follows.
    pub fn request_status(&mut self) -> Result<()> {
        let count = self.registry.resident_count();
        self.blocks.iter_mut().try_for_each(|block| block.store.status.request(&block.store.stream, count))
    }

    /// Waits for the requested statuses, and brings the host's copies of the resident parameters up to date.
    pub fn receive_status(&mut self) -> Result<()> {
        for AtomBlock { store, status, .. } in &mut self.blocks {
            *status = store.status.receive(&store.stream, &self.machine.comm)?;
        }
        self.registry.set_resident_values(&self.blocks[0].store.status.parameters);
        self.follow_resident_cell();
        Ok(())
    }

    /// Combines the fetched statuses over blocks and ranks, in one all-reduce.
    pub fn reduce_status(&mut self, latest: Option<PassHandle>) -> Result<GlobalStatus> {
        self.reduce_fetched(latest.and_then(|pass| pass.resident_totals), self.totals_of(latest))
    }

    /// The `totals` are those of the statuses, or those from a place among the `resident` parameters on.
    fn reduce_fetched(&mut self, resident: Option<usize>, totals: PassTotals) -> Result<GlobalStatus> {
        // A block's record is five flags and then the totals. A flag is the block's `rebuild_step` if it is raised, and
        // infinite otherwise, so flags are reduced by their minimum.
        const FLAGS: usize = 5;
        let combine = |all: &mut [f64], one: &[f64]| {
            (0..FLAGS).for_each(|n| all[n] = all[n].min(one[n]));
            (0..totals.count).for_each(|n| all[FLAGS + n] = totals.combine(n, all[FLAGS + n], one[FLAGS + n]));
        };
        let mut neutral = [0.0; FLAGS + MOST_SUMS];
        neutral[..FLAGS].fill(f64::INFINITY);
        let mut all = neutral;
        for AtomBlock { status, store, .. } in &self.blocks {
            let pruned_overflow = status.pruned_overflow.into_iter().fold(BlockStatus::NONE, u64::min);
            let flags =
                [status.rebuild_step, status.fault, status.missing_partner, status.list_overflow, pruned_overflow];
            let mut one = neutral;
            for (value, _) in one.iter_mut().zip(flags).filter(|&(_, flag)| flag != BlockStatus::NONE) {
                *value = status.rebuild_step as f64;
            }
            let of_block = resident.map_or(&status.totals[..], |first| &store.status.parameters[first..]);
            one[FLAGS..][..totals.count].copy_from_slice(&of_block[..totals.count]);
            combine(&mut all, &one);
        }
        let start = Instant::now();
        self.machine.comm.combine(&mut all[..FLAGS + totals.count], &combine);
        self.machine.transport.emulate_all_reduce()?;
        self.status_wait += start.elapsed();
        let [rebuild_step, step_after_fault, missing_partner, list_overflow, pruned_overflow, totals @ ..] = all;
        if step_after_fault.is_finite() {
            return Err(faults::step_error(self, step_after_fault as u64));
        }
        Ok(GlobalStatus {
            rebuild_step: rebuild_step.is_finite().then_some(rebuild_step as u64),
            totals,
            has_missing_partner: missing_partner.is_finite(),
            has_list_overflow: list_overflow.is_finite(),
            has_pruned_overflow: pruned_overflow.is_finite(),
        })
    }

    /// Whether [`Self::all_reduce`] leaves the host free. It does for a lone block, and for the GPUs of one node.
    pub fn reduces_on_devices(&self) -> bool {
        self.is_alone || self.signals().is_some()
    }

    fn signals(&self) -> Option<&NodeSignals> {
        self.machine.transport.signals().filter(|_| self.machine.transport.is_one_node())
    }

    /// Replaces the totals that the `latest` pass has left in resident parameters by those over all blocks. If the
    /// system [reduces on its devices](Self::reduces_on_devices), each block also learns of the first step for which
    /// any block needs new lists.
    pub fn all_reduce(&mut self, latest: Option<PassHandle>) -> Result<()> {
        let first = latest.map_or(0, |pass| pass.resident_totals.expect("the pass keeps its totals"));
        self.reduce_resident(first, self.totals_of(latest))
    }

    /// The same for the sums of several passes, which are in this many resident parameters from the `first` on.
    pub fn all_reduce_sums(&mut self, first: Slot, count: usize) -> Result<()> {
        let first = self.registry.resident_index(first).expect("the sums are resident");
        self.reduce_resident(first, PassTotals { count, largest: 0 })
    }

    fn reduce_resident(&mut self, first: usize, totals: PassTotals) -> Result<()> {
        if self.is_alone {
            return Ok(());
        }
        let machine = self.machine.clone();
        let Some(signals) = machine.transport.signals().filter(|_| self.reduces_on_devices()) else {
            self.fetch_status()?;
            let all = &self.reduce_fetched(Some(first), totals)?.totals[..totals.count];
            let upload = |AtomBlock { store, .. }: &AtomBlock| store.status.set_parameters(&store.stream, first, all);
            return self.blocks.iter().try_for_each(upload);
        };
        let round = signals.next_round();
        for posts in [true, false] {
            for (number, AtomBlock { store, backend, .. }) in self.blocks.iter_mut().enumerate() {
                let (records, record_count) = if posts { (round.own_record(number), 1) } else { round.records() };
                let reduction = BlockReduction {
                    status: store.status.address(),
                    totals: store.status.parameter_address(first),
                    records,
                    record_count: record_count as u32,
                    total_count: totals.count as u32,
                    largest: totals.largest,
                    round: round.number,
                };
                if posts { store.stream.delay_at_random() } else { round.wait(&store.stream) }?;
                // SAFETY: the addresses are those of the block's status and of this round's records.
                unsafe { backend.reduce(store, &reduction, posts)? };
            }
        }
        Ok(())
    }

    fn totals_of(&self, pass: Option<PassHandle>) -> PassTotals {
        pass.map(|pass| self.passes[pass.number].totals()).unwrap_or_default()
    }
}
