//! A process that plays one rank of a larger job, whose network is modelled.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// The job of which this process plays rank 0. Each message that it sends comes back as that neighbour's message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emulation {
    pub ranks: usize,
    /// The ranks from 0 to this number are on this node, and all others are behind the network.
    pub ranks_per_node: usize,
    /// The seconds from the start of a message to the arrival of its first byte.
    pub latency: f64,
    /// The bytes per second of each device's network card, in each direction.
    pub bandwidth: f64,
    /// For atoms, the ranks along each edge of the job's cell. The cell of this process is the share of one of them.
    pub atom_ranks: [usize; 3],
}

/// The modelled network of an emulated job. Each block has a card, which sends one message after another.
pub struct Wire {
    pub job: Emulation,
    /// For each card that has been used, the time at which it will have sent all that it was given.
    busy_until: RefCell<HashMap<usize, Instant>>,
}

impl Wire {
    pub fn new(job: Emulation) -> Self {
        Self { job, busy_until: RefCell::default() }
    }

    /// Queues `bytes` on a block's card now, and returns when the last of them will arrive.
    pub fn carry(&self, block: usize, bytes: usize) -> Instant {
        let (now, mut cards) = (Instant::now(), self.busy_until.borrow_mut());
        let busy_until = cards.entry(block).or_insert(now);
        *busy_until = now.max(*busy_until) + Duration::from_secs_f64(bytes as f64 / self.job.bandwidth);
        *busy_until + Duration::from_secs_f64(self.job.latency)
    }

    /// The time that a short all-reduce spends between nodes, by recursive doubling.
    pub fn all_reduce_time(&self) -> Duration {
        let rounds = self.job.ranks.div_ceil(self.job.ranks_per_node).next_power_of_two().ilog2();
        Duration::from_secs_f64(self.job.latency) * rounds
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_queue_for_their_own_card_and_latencies_overlap() {
        let job = Emulation { ranks: 64, ranks_per_node: 4, latency: 1000.0, bandwidth: 1.0, atom_ranks: [4; 3] };
        let wire = Wire::new(job);
        let start = Instant::now();
        let arrivals = [(0, 100), (0, 200), (1, 400)].map(|(card, bytes)| wire.carry(card, bytes) - start);
        assert_eq!(arrivals.map(|after| after.as_secs() / 100), [11, 13, 14]);
        assert_eq!(wire.all_reduce_time().as_secs(), 4000);
    }
}
