//! Short messages between neighbouring ranks, which tell each other how much they are about to send.

use super::Transport;
use super::message::{Peer, Request, SHUFFLE_TAG};
use crate::error::Result;
use std::time::{Duration, Instant};

impl Transport {
    /// Gives each of some ranks a list of counts, and returns the list that each has given this rank. The other rank
    /// must make the same call, with a list of the same length. This rank's own list comes back as it is, and so does
    /// that of an emulated rank, after the latency of the network.
    pub fn swap_counts(&self, lists: &[(usize, Vec<u32>)]) -> Result<Vec<Vec<u32>>> {
        let mut received = Vec::from_iter(lists.iter().map(|(_, counts)| counts.clone()));
        let Some(world) = &self.comm.world else { return Ok(received) };
        let mut requests = Vec::new();
        for ((rank, sent), received) in
            lists.iter().zip(&mut received).filter(|((rank, _), _)| *rank != self.comm.rank())
        {
            let peer = Peer { communicator: world.handle, rank: self.process_of(*rank), tag: SHUFFLE_TAG };
            let bytes = size_of_val(&sent[..]);
            // SAFETY: both lists have this length, and nothing uses them until the requests are done.
            requests.extend(unsafe {
                [
                    Request::receive(peer, received.as_mut_ptr() as usize, bytes),
                    Request::send(peer, sent.as_ptr() as usize, bytes),
                ]
            });
        }
        let wire = self.wire.as_ref().filter(|_| lists.iter().any(|&(rank, _)| !self.is_on_node(rank)));
        let arrival = Instant::now() + Duration::from_secs_f64(wire.map_or(0.0, |wire| wire.job.latency));
        self.comm.wait_until(&mut || Ok(requests.iter_mut().all(Request::is_done) && Instant::now() >= arrival))?;
        Ok(received)
    }
}
