//! The one transport between blocks. It moves boxes of bytes, by a route picked for each pair of blocks.
//!
//! An exchange takes three calls. `mark` says that the work which writes a block's outgoing data is queued. `start`
//! begins the transfers, which run while the devices go on computing. `finish` holds later work back until all data has
//! arrived. Several exchanges may be in flight at once, if all ranks start them in the same order.

mod in_flight;
mod remote;

use super::{Communicator, Route};
use crate::device::{Buffer, Device, Event, Extent, Stream, Window, timeline};
use crate::error::Result;
pub(super) use in_flight::ActiveExchanges;
use remote::{Direction, MessageName, RemoteTransfer};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct BlockWindow {
    pub block: usize,
    pub window: Window,
}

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
pub struct ExchangeBlock<'a> {
    pub device: &'a Device,
    /// The stream that computes the block.
    pub stream: &'a Stream,
    pub buffer: &'a Buffer,
}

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

/// The token of an exchange that has started, which [`Exchange::finish`] consumes.
#[must_use = "an exchange that has started must be finished"]
pub struct InFlight(Messages);

impl Exchange {
    pub fn new(comm: &Communicator, blocks: &[ExchangeBlock], transfers: &[Transfer], route: Route) -> Result<Self> {
        let create = |device| Ok(BlockEvents { ready: Event::new(device)?, idle: Event::new(device)? });
        let events = blocks.iter().map(|block| create(block.device)).collect::<Result<_>>()?;
        let mut exchange = Self { comm: comm.clone(), events, local: vec![], remote: Rc::default() };
        exchange.redirect(blocks, transfers, route)?;
        for mut message in exchange.remote.take() {
            message.find_packer(&exchange.remote.borrow())?;
            exchange.remote.borrow_mut().push(message);
        }
        Ok(exchange)
    }

    /// Replaces the transfers by others among the same blocks. A transfer between the same ends as before keeps its
    /// stream, and its buffer if that is large enough.
    pub fn redirect(&mut self, blocks: &[ExchangeBlock], transfers: &[Transfer], route: Route) -> Result<()> {
        self.assert_idle();
        let (mut local, mut remote) = (std::mem::take(&mut self.local), self.remote.take());
        let mut counts = HashMap::new();
        for &Transfer { from, to, extent } in transfers {
            let (direction, end, rank) = match (from, to) {
                (Endpoint::Here(from), Endpoint::Here(to)) => {
                    let known = local.iter().position(|old| (old.from.block, old.to.block) == (from.block, to.block));
                    self.local.push(match known {
                        Some(known) => LocalTransfer { from, to, extent, ..local.swap_remove(known) },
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
                None => RemoteTransfer::new(blocks[end.block].device, name, end, extent, route)?,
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
    pub fn run(&mut self, blocks: &[ExchangeBlock]) -> Result<()> {
        blocks.iter().enumerate().try_for_each(|(number, block)| self.mark(number, block.stream))?;
        let in_flight = self.start(blocks)?;
        self.finish(in_flight, blocks).map(drop)
    }

    /// Says that everything `block` sends is queued on its `stream`.
    pub fn mark(&self, block: usize, stream: &Stream) -> Result<()> {
        stream.record(&self.events[block].ready)
    }

    /// Begins all transfers, once every block is marked.
    pub fn start(&mut self, blocks: &[ExchangeBlock]) -> Result<InFlight> {
        self.assert_idle();
        if let Some(world) = self.comm.world.as_ref().filter(|_| !self.remote.borrow().is_empty()) {
            for message in self.remote.borrow_mut().iter_mut().filter(|message| !message.is_empty()) {
                let peer = world.exchanges.next_peer(message.name);
                message.start(peer, blocks, &self.events)?;
            }
            world.exchanges.in_flight.borrow_mut().push(self.remote.clone());
        }
        self.local.iter().try_for_each(|local| local.start(blocks, &self.events))?;
        Ok(InFlight(self.remote.clone()))
    }

    /// Moves the messages of all exchanges in flight as far as they can go now, and queues the unpacking of what has
    /// arrived for this one. Returns true when the host has nothing left to do for this exchange.
    pub fn poll(&mut self, blocks: &[ExchangeBlock]) -> Result<bool> {
        self.comm.progress()?;
        self.unpack_arrived(blocks)
    }

    fn unpack_arrived(&self, blocks: &[ExchangeBlock]) -> Result<bool> {
        self.remote.borrow_mut().iter_mut().try_fold(true, |done, message| Ok(message.unpack_arrived(blocks)? && done))
    }

    /// Completes the exchange. Returns how long all devices sat idle, waiting for other ranks.
    pub fn finish(&mut self, in_flight: InFlight, blocks: &[ExchangeBlock]) -> Result<Duration> {
        assert!(Rc::ptr_eq(&in_flight.0, &self.remote), "another exchange was started");
        let mut idle_since = None;
        if !self.remote.borrow().is_empty() {
            blocks.iter().zip(&self.events).try_for_each(|(block, events)| block.stream.record(&events.idle))?;
            let start = Instant::now();
            self.comm.wait_until(&mut || {
                let is_idle = |all, events: &BlockEvents| if all { events.idle.has_happened() } else { Ok(false) };
                if idle_since.is_none() && self.events.iter().try_fold(true, is_idle)? {
                    idle_since = Some(Instant::now());
                }
                self.unpack_arrived(blocks)
            })?;
            timeline::since(start, "host", "drive transfers");
            idle_since.inspect(|&since| timeline::since(since, "all devices", "wait for halos"));
        }
        if let Some(world) = &self.comm.world {
            world.exchanges.in_flight.borrow_mut().retain(|other| !Rc::ptr_eq(other, &self.remote));
        }
        self.remote.borrow().iter().try_for_each(|remote| remote.finish(blocks))?;
        self.local.iter().try_for_each(|local| local.finish(blocks))?;
        Ok(idle_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }
}

/// A transfer between two blocks of one rank: a direct copy, ordered by events.
struct LocalTransfer {
    from: BlockWindow,
    to: BlockWindow,
    extent: Extent,
    stream: Stream,
    done: Event,
    timeline_lane: String,
}

impl LocalTransfer {
    fn new(blocks: &[ExchangeBlock], [from, to]: [BlockWindow; 2], extent: Extent, number: usize) -> Result<Self> {
        let (sender, receiver) = (blocks[from.block].device, blocks[to.block].device);
        if let (Some(sender), Some(receiver)) = (sender.gpu(), receiver.gpu()) {
            sender.enable_peer_access(receiver)?;
        }
        let copier = if sender.gpu().is_some() { sender } else { receiver };
        let timeline_lane = format!("device {} to device {} ({number})", from.block, to.block);
        Ok(Self { from, to, extent, timeline_lane, stream: Stream::high_priority(copier)?, done: Event::new(copier)? })
    }

    fn start(&self, blocks: &[ExchangeBlock], events: &[BlockEvents]) -> Result<()> {
        let [from, to] = [self.from, self.to].map(|end| (blocks[end.block].buffer, end.window));
        self.stream.wait(&events[self.from.block].ready)?;
        self.stream.wait(&events[self.to.block].ready)?;
        timeline::on_stream(&self.stream, &self.timeline_lane, "copy", || self.stream.copy(to, from, self.extent))?;
        self.stream.record(&self.done)
    }

    /// Makes both blocks wait for the copy: the receiver must not read too early, nor the sender overwrite.
    fn finish(&self, blocks: &[ExchangeBlock]) -> Result<()> {
        [self.from, self.to].iter().try_for_each(|end| blocks[end.block].stream.wait(&self.done))
    }
}
