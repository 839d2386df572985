//! The one transport between blocks. It moves boxes of bytes, by a route picked for each pair of blocks.
//!
//! An exchange takes three calls. `mark` says that the work which writes a block's outgoing data is queued. `start`
//! begins the transfers, which run while the devices go on computing. `finish` holds later work back until all data has
//! arrived. Several exchanges may be in flight at once, if all ranks start them in the same order.

mod in_flight;
mod local;
mod remote;

use super::{Communicator, Route};
use crate::device::{Buffer, Device, Event, Extent, Stream, Window, timeline};
use crate::error::Result;
pub(super) use in_flight::Traffic;
use local::LocalTransfer;
use remote::{Direction, MessageName, Packers, RemoteTransfer};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// A box in one of this rank's blocks.
#[derive(Clone, Copy)]
pub struct BlockWindow {
    pub block: usize,
    pub window: Window,
}

/// The sender or the receiver of a transfer.
#[derive(Clone, Copy)]
pub enum Endpoint {
    Here(BlockWindow),
    Rank(usize),
}

/// One message. Two ranks must list the transfers between them in the same order.
pub struct Transfer {
    pub from: Endpoint,
    pub to: Endpoint,
    pub extent: Extent,
}

/// What an exchange needs of a block.
pub trait ExchangeBlock {
    fn device(&self) -> &Device;
    /// The stream that computes the block.
    fn stream(&self) -> &Stream;
    /// The buffer that is being exchanged.
    fn buffer(&self) -> &Buffer;
}

/// An [`ExchangeBlock`] that borrows its device, stream and buffer.
pub struct BorrowedBlock<'a>(pub &'a Device, pub &'a Stream, pub &'a Buffer);

impl ExchangeBlock for BorrowedBlock<'_> {
    fn device(&self) -> &Device {
        self.0
    }
    fn stream(&self) -> &Stream {
        self.1
    }
    fn buffer(&self) -> &Buffer {
        self.2
    }
}

/// Two events on a block's stream.
struct BlockEvents {
    /// The block's outgoing data is written, and nothing reads its ghosts any more.
    ready: Event,
    /// The block has nothing left to compute.
    idle: Event,
}

/// The messages of one exchange. The communicator shares them while they are in flight, to keep them moving.
type Messages = Rc<RefCell<Vec<RemoteTransfer>>>;

pub struct Exchange {
    comm: Communicator,
    events: Vec<BlockEvents>,
    local: Vec<LocalTransfer>,
    remote: Messages,
}

/// Proof that an exchange has started, which [`Exchange::finish`] takes back.
#[must_use = "an exchange that has started must be finished"]
pub struct InFlight(Messages);

impl Exchange {
    pub fn new(
        comm: &Communicator,
        blocks: &[impl ExchangeBlock],
        transfers: &[Transfer],
        route: Route,
    ) -> Result<Self> {
        let create = |device| Ok(BlockEvents { ready: Event::new(device)?, idle: Event::new(device)? });
        let events = blocks.iter().map(|block| create(block.device())).collect::<Result<_>>()?;
        let mut exchange = Self { comm: comm.clone(), events, local: vec![], remote: Rc::default() };
        exchange.redirect(blocks, transfers, route)?;
        let mut packers = Packers::default();
        exchange.remote.borrow_mut().iter_mut().try_for_each(|remote| remote.find_packer(&mut packers))?;
        Ok(exchange)
    }

    /// Replaces the transfers by others among the same blocks. A transfer between the same ends as before keeps its
    /// stream, and its buffer if that is large enough.
    pub fn redirect(&mut self, blocks: &[impl ExchangeBlock], transfers: &[Transfer], route: Route) -> Result<()> {
        self.assert_idle();
        let (mut local, mut remote) = (std::mem::take(&mut self.local), self.remote.take());
        let mut counts = HashMap::new();
        for &Transfer { from, to, extent } in transfers {
            let (direction, end, rank) = match (from, to) {
                (Endpoint::Here(from), Endpoint::Here(to)) => {
                    let known = local.iter().position(|local| local.block_numbers() == [from.block, to.block]);
                    self.local.push(match known {
                        Some(known) => local.swap_remove(known).redirected(from, to, extent),
                        None => LocalTransfer::new(blocks, [from, to], extent, self.local.len())?,
                    });
                    continue;
                }
                (Endpoint::Here(end), Endpoint::Rank(rank)) => (Direction::Out, end, rank),
                (Endpoint::Rank(rank), Endpoint::Here(end)) => (Direction::In, end, rank),
                (Endpoint::Rank(_), Endpoint::Rank(_)) => continue,
            };
            let number = *counts.entry((direction, rank)).and_modify(|count| *count += 1).or_insert(0);
            let name = MessageName { direction, block: end.block, rank, number };
            let message = match remote.iter().position(|remote| remote.name == name) {
                Some(known) => remote.swap_remove(known).redirected(end, extent, route)?,
                None => RemoteTransfer::new(blocks[end.block].device(), name, end, extent, route)?,
            };
            self.remote.borrow_mut().push(message);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.local.is_empty() && self.remote.borrow().is_empty()
    }

    fn assert_idle(&self) {
        assert_eq!(Rc::strong_count(&self.remote), 1, "the exchange is still in flight");
    }

    /// A whole exchange, after the work that the blocks have queued and before any more.
    pub fn run(&mut self, blocks: &[impl ExchangeBlock]) -> Result<()> {
        blocks.iter().enumerate().try_for_each(|(number, block)| self.mark(number, block.stream()))?;
        let in_flight = self.start(blocks)?;
        self.finish(in_flight, blocks).map(drop)
    }

    /// Says that everything `block` sends is queued on its `stream`.
    pub fn mark(&self, block: usize, stream: &Stream) -> Result<()> {
        stream.record(&self.events[block].ready)
    }

    /// Begins all transfers, once every block is marked.
    pub fn start(&mut self, blocks: &[impl ExchangeBlock]) -> Result<InFlight> {
        self.assert_idle();
        if let Some(world) = self.comm.world.as_ref().filter(|_| !self.remote.borrow().is_empty()) {
            for message in self.remote.borrow_mut().iter_mut().filter(|message| !message.is_empty()) {
                let peer = world.traffic.next_peer(message.name);
                message.start(peer, blocks, &self.events)?;
            }
            world.traffic.add(&self.remote);
        }
        self.local.iter().try_for_each(|local| local.start(blocks, &self.events))?;
        Ok(InFlight(self.remote.clone()))
    }

    /// Moves the messages of all exchanges in flight as far as they can go now, and queues the unpacking of what has
    /// arrived for this one. Returns true when the host has nothing left to do for this exchange.
    pub fn poll(&mut self, blocks: &[impl ExchangeBlock]) -> Result<bool> {
        self.comm.progress()?;
        self.unpack_arrived(blocks)
    }

    fn unpack_arrived(&self, blocks: &[impl ExchangeBlock]) -> Result<bool> {
        self.remote.borrow_mut().iter_mut().try_fold(true, |done, message| Ok(message.unpack_arrived(blocks)? && done))
    }

    /// Completes the exchange. Returns how long all devices sat idle, waiting for other ranks.
    pub fn finish(&mut self, in_flight: InFlight, blocks: &[impl ExchangeBlock]) -> Result<Duration> {
        assert!(Rc::ptr_eq(&in_flight.0, &self.remote), "another exchange was started");
        let mut idle_since = None;
        if !self.remote.borrow().is_empty() {
            blocks.iter().zip(&self.events).try_for_each(|(block, events)| block.stream().record(&events.idle))?;
            let start = Instant::now();
            self.comm.wait_until(|| {
                let is_idle = |all, events: &BlockEvents| if all { events.idle.has_happened() } else { Ok(false) };
                if idle_since.is_none() && self.events.iter().try_fold(true, is_idle)? {
                    idle_since = Some(Instant::now());
                }
                self.unpack_arrived(blocks)
            })?;
            timeline::since(start, "host", "drive transfers");
            idle_since.inspect(|&since| timeline::since(since, "all devices", "wait for halos"));
        }
        self.comm.world.iter().for_each(|world| world.traffic.remove(&self.remote));
        self.remote.borrow().iter().try_for_each(|remote| remote.finish(blocks))?;
        self.local.iter().try_for_each(|local| local.finish(blocks))?;
        Ok(idle_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }
}
