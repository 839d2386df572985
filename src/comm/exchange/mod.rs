//! The one transport between blocks. It moves boxes of bytes, as one message for each pair of blocks.
//!
//! An exchange takes three calls. `mark` says that the work which writes a block's outgoing data is queued, and packs
//! that data. `start` follows once all blocks are marked. The transfers run while the devices go on computing, and
//! `finish` holds later work back until all data has arrived.
//!
//! Several exchanges may be in flight at once, if all ranks mark them in the same order.

mod in_flight;
mod loopback;
mod message;
mod mpi;
mod plan;
mod traffic;

use super::Transport;
use crate::device::{Buffer, Device, Event, Extent, Stream, Window, timeline};
use crate::error::Result;
pub(super) use in_flight::ActiveExchanges;
pub(super) use message::Direction;
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};
use traffic::{Batch, Traffic};

#[derive(Clone, Copy)]
pub struct BlockWindow {
    pub block: usize,
    pub window: Window,
}

/// A block of some rank. Its number only has to tell it from that rank's other blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RankBlock {
    pub rank: usize,
    pub block: usize,
}

#[derive(Clone, Copy)]
pub enum Endpoint {
    Here(BlockWindow),
    Remote(RankBlock),
}

/// One box to be moved. Two ranks must list the transfers between them in the same order.
pub struct Transfer {
    pub from: Endpoint,
    pub to: Endpoint,
    pub extent: Extent,
}

/// What an exchange needs of a block.
#[derive(Clone, Copy)]
pub struct ExchangeBlock<'a> {
    pub device: &'a Device,
    /// The stream that computes the block.
    pub stream: &'a Stream,
    pub buffer: &'a Buffer,
}

pub struct Exchange {
    /// The communicator shares this, to keep the messages moving during any wait.
    traffic: Rc<RefCell<Traffic>>,
    /// For each block, the event that it has nothing left to compute.
    idle: Vec<Event>,
    transport: Rc<Transport>,
}

/// The token of an exchange that has started, with which it is finished.
#[must_use = "an exchange that has started must be finished"]
pub struct InFlight {
    traffic: Rc<RefCell<Traffic>>,
    /// Whether the blocks' `idle` events have been recorded.
    is_watched: bool,
}

impl Exchange {
    pub fn new(transport: &Rc<Transport>, blocks: &[ExchangeBlock], transfers: &[Transfer]) -> Result<Self> {
        let idle = blocks.iter().map(|block| Event::new(block.device)).collect::<Result<_>>()?;
        let traffic = Rc::new(RefCell::new(Traffic::new(transport, blocks)?));
        transport.comm.world.iter().for_each(|world| world.exchanges.add(&traffic));
        let mut exchange = Self { traffic, idle, transport: transport.clone() };
        exchange.redirect(transfers).map(|()| exchange)
    }

    /// Replaces the transfers by others among the same blocks. The buffers of messages are kept if they are large
    /// enough.
    pub fn redirect(&mut self, transfers: &[Transfer]) -> Result<()> {
        self.assert_idle();
        self.traffic.borrow_mut().redirect(transfers)
    }

    /// Lets the messages whose transfers all satisfy `is_early`, given their numbers, leave at [`Self::mark_early`].
    pub fn send_early(&mut self, is_early: &dyn Fn(usize) -> bool) {
        self.traffic.borrow_mut().send_early(is_early);
    }

    /// Lets the GPUs of a node wait for each other's messages by themselves, if the transport has their signals. The
    /// hosts then need not wait for their GPUs, and can queue work ahead. Every rank calls this.
    pub fn with_signals(self) -> Self {
        self.traffic.borrow_mut().has_signals = self.transport.signals().is_some();
        self
    }

    pub fn is_empty(&self) -> bool {
        self.traffic.borrow().is_empty()
    }

    /// Whether a block has receivers, all of which read from its buffer, so that it packs nothing.
    pub fn is_read_in_place(&self, block: usize) -> bool {
        self.traffic.borrow().is_read_in_place(block)
    }

    /// Holds later work on `stream` back until the work before the latest mark of a block with messages is done.
    pub fn wait_for_mark(&self, block: usize, stream: &Stream) -> Result<()> {
        self.traffic.borrow().wait_for_mark(block, stream)
    }

    fn assert_idle(&self) {
        assert_eq!(Rc::strong_count(&self.traffic), 1, "the exchange is still in flight");
    }

    /// A whole exchange, after the work that the blocks have queued and before any more.
    pub fn run(&mut self, blocks: &[ExchangeBlock]) -> Result<()> {
        self.run_timed(blocks).map(drop)
    }

    /// Like [`Self::run`], but returns what [`Self::finish`] does.
    ///
    /// The blocks have nothing to compute meanwhile. So with signals they copy on their own streams, which is quicker.
    pub fn run_timed(&mut self, blocks: &[ExchangeBlock]) -> Result<Duration> {
        self.traffic.borrow_mut().copy_inline(true);
        blocks.iter().enumerate().try_for_each(|(number, block)| self.mark(number, block))?;
        self.traffic.borrow_mut().start(blocks)?;
        let in_flight = InFlight { traffic: self.traffic.clone(), is_watched: false };
        let idle = self.finish(in_flight, blocks);
        self.traffic.borrow_mut().copy_inline(false);
        idle
    }

    /// Like [`Self::mark`], for the early messages of the block. `mark` must follow.
    pub fn mark_early(&mut self, number: usize, block: &ExchangeBlock) -> Result<()> {
        self.traffic.borrow_mut().pack(number, block, Batch::Early)
    }

    /// Says that the work which writes what the block with this `number` sends is queued on its stream, as is the last
    /// work that reads the boxes into which it will receive.
    pub fn mark(&mut self, number: usize, block: &ExchangeBlock) -> Result<()> {
        self.traffic.borrow_mut().pack(number, block, Batch::Rest)
    }

    /// Begins the transfers within the rank, once every block is marked.
    pub fn start(&mut self) -> Result<InFlight> {
        self.assert_idle();
        self.traffic.borrow_mut().start(&[])?;
        // The host may go on to compute a CPU block, so it first hands on whatever is ready.
        self.poll().map(|_| InFlight { traffic: self.traffic.clone(), is_watched: false })
    }

    /// Moves the messages of all exchanges in flight as far as they can go now. Returns true when the host has nothing
    /// left to do for this exchange.
    pub fn poll(&self) -> Result<bool> {
        self.transport.comm.progress().map(|()| self.traffic.borrow().is_done())
    }

    /// Completes the exchange. Returns how long all devices sat idle, waiting for other ranks.
    pub fn finish(&mut self, mut in_flight: InFlight, blocks: &[ExchangeBlock]) -> Result<Duration> {
        let all = Vec::from_iter(0..blocks.len());
        let idle = self.wait(&mut in_flight, blocks, &all, &Traffic::is_done)?;
        all.into_iter().try_for_each(|number| self.traffic.borrow_mut().release(number, blocks[number].stream))?;
        Ok(idle)
    }

    /// Waits until the messages of at least one of the `waiting` blocks are through, and completes the exchange for all
    /// such blocks, which may then be marked again. Returns their numbers, and how long all waiting blocks sat idle.
    pub fn finish_some(
        &mut self,
        in_flight: &mut InFlight,
        blocks: &[ExchangeBlock],
        waiting: &[usize],
    ) -> Result<(Vec<usize>, Duration)> {
        let ready =
            |traffic: &Traffic| Vec::from_iter(waiting.iter().copied().filter(|&n| traffic.is_done_for(n, waiting)));
        let idle = self.wait(in_flight, blocks, waiting, &|traffic| !ready(traffic).is_empty())?;
        let ready = ready(&self.traffic.borrow());
        ready.iter().try_for_each(|&number| self.traffic.borrow_mut().release(number, blocks[number].stream))?;
        Ok((ready, idle))
    }

    /// Moves messages until `is_over`, and returns for how much of that time all `waiting` blocks had nothing to compute.
    fn wait(
        &self,
        in_flight: &mut InFlight,
        blocks: &[ExchangeBlock],
        waiting: &[usize],
        is_over: &dyn Fn(&Traffic) -> bool,
    ) -> Result<Duration> {
        assert!(Rc::ptr_eq(&in_flight.traffic, &self.traffic), "another exchange was started");
        if is_over(&self.traffic.borrow()) {
            return Ok(Duration::ZERO);
        }
        // With signals, the hosts mostly wait for each other while their GPUs have work queued.
        let is_watched = self.traffic.borrow().is_polled();
        if is_watched && !std::mem::replace(&mut in_flight.is_watched, true) {
            blocks.iter().zip(&self.idle).try_for_each(|(block, idle)| block.stream.record(idle))?;
        }
        let (start, mut idle_since) = (Instant::now(), None);
        self.transport.comm.wait_until(&mut || {
            let is_idle = |all, &number: &usize| if all { self.idle[number].has_happened() } else { Ok(false) };
            self.traffic.borrow_mut().fetch_inline(blocks)?;
            if idle_since.is_none() && waiting.iter().try_fold(is_watched, is_idle)? {
                idle_since = Some(Instant::now());
            }
            Ok(is_over(&self.traffic.borrow()))
        })?;
        timeline::since(start, "host", "drive transfers");
        idle_since.inspect(|&since| timeline::since(since, "all devices", "wait for halos"));
        Ok(idle_since.map_or(Duration::ZERO, |since| since.elapsed()))
    }
}
