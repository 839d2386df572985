//! Ranks: agreement on errors, collectives and transfers. Only this folder knows MPI.

mod abort;
pub mod checksum;
mod collective;
mod counts;
mod cuda_aware;
mod emulation;
mod exchange;
mod gather;
mod launch;
mod lookup;
mod mailbox;
mod message;
mod numbering;
mod probe;
mod progress;
mod route;
mod shuffle;
mod signals;
mod transport;
mod watchdog;
mod world;

pub use collective::ReduceOperation;
pub use cuda_aware::{CudaAwareness, library};
pub use emulation::Emulation;
pub use exchange::{BlockWindow, Endpoint, Exchange, ExchangeBlock, InFlight, RankBlock, Transfer};
pub use launch::{check_launcher, is_launched, launcher_local_rank, launcher_rank};
pub use lookup::ListsByKey;
pub use numbering::Numbering;
pub use probe::{LinkSpeed, PatternProbe};
pub use progress::as_progress;
pub use route::{NodeRoute, Route, RouteChoice, Routes};
pub use shuffle::ShuffleMessage;
pub use signals::NodeSignals;
pub use transport::{JobDevices, Transport};
pub use world::{Communicator, HeldSignals};

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The most bytes in one MPI message or one file call: rank 0's `SLABWISE_CHUNK_BYTES`, or 2 MiB.
///
/// MPI counts in 32 bits, and staged halos overlap their copies with MPI chunk by chunk.
pub fn chunk_bytes() -> usize {
    chosen_chunk_bytes().unwrap_or(2 << 20)
}

const LONGEST_CHUNK: usize = 1 << 30;

/// `SLABWISE_CHUNK_BYTES`, or 0 if that is not set. A new communicator replaces it by the value of its rank 0.
static CHOSEN_CHUNK_BYTES: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let chosen = std::env::var("SLABWISE_CHUNK_BYTES").ok().and_then(|text| text.parse().ok());
    chosen.map_or(0, |bytes: usize| bytes.clamp(8, LONGEST_CHUNK)).into()
});

fn chosen_chunk_bytes() -> Option<usize> {
    Some(CHOSEN_CHUNK_BYTES.load(Ordering::Relaxed)).filter(|&bytes| bytes > 0)
}

/// Gives all ranks the chunk of rank 0. Both ends of a message must cut it alike, and `mpirun` passes no variables on
/// to other nodes. Every rank calls this.
fn share_chunk_bytes(comm: &Communicator) {
    // No chunk is shorter than these 8 bytes, so they go whole on every rank.
    let mut bytes = CHOSEN_CHUNK_BYTES.load(Ordering::Relaxed).to_ne_bytes();
    comm.broadcast_bytes(0, &mut bytes);
    CHOSEN_CHUNK_BYTES.store(usize::from_ne_bytes(bytes), Ordering::Relaxed);
}
