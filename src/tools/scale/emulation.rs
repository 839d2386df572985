//! An emulated study, in which one process with one device plays a rank of the job at each count.

use crate::comm::{Communicator, Emulation, Route};
use crate::domain::{Machine, Placement, RankCounts, RequestedRanks};
use crate::error::Result;
use crate::job::log::counted;
use serde::{Deserialize, Serialize};
use std::fmt;

/// The cluster that a study emulates. The names and the units are those of the options.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct EmulatedCluster {
    pub ranks_per_node: usize,
    pub devices_per_rank: usize,
    pub bandwidth: f64,
    pub latency: f64,
    /// The case's `grid.ranks`, which holds at the counts that it fits.
    pub cut: RequestedRanks,
}

impl EmulatedCluster {
    pub fn counts(&self, ranks: usize) -> RankCounts {
        RankCounts::uniform(ranks, self.devices_per_rank, self.ranks_per_node)
    }

    /// Puts all blocks of one of these `ranks` on the first device of `placement`. With n blocks that device takes
    /// n times as long as n devices would, so the network is slowed as much, and the times are divided by n later.
    pub(super) fn placement(&self, ranks: usize, comm: &Communicator, placement: &Placement) -> Result<Placement> {
        let alone = Machine::new(comm, placement)?.alone(1).repeated(self.devices_per_rank);
        let (stretch, ranks_per_node) = (self.devices_per_rank as f64, self.counts(ranks).ranks_per_node);
        let (latency, bandwidth) = (1e-6 * self.latency * stretch, 1e9 * self.bandwidth / stretch);
        Ok(Placement {
            route: placement.route.or(Some(Route::Staged)),
            emulation: Some(Emulation { ranks, ranks_per_node, latency, bandwidth, atom_ranks: [1; 3] }),
            ..alone
        })
    }

    /// The wire alone, as in `50 GB/s and 5 µs`.
    pub fn wire(&self) -> String {
        format!("{} GB/s and {} µs", self.bandwidth, self.latency)
    }
}

impl fmt::Display for EmulatedCluster {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (ranks, devices) = (counted(self.ranks_per_node, "rank"), counted(self.devices_per_rank, "device"));
        write!(out, "nodes of {ranks} with {devices} each, and a network of {} for each device", self.wire())
    }
}
