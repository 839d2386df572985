//! Messages between blocks: ghosts, migrating atoms and parts of meshes. Their lengths change at each list build.

use crate::comm::{BlockWindow, Endpoint, Exchange, ExchangeBlock, InFlight, Transfer};
use crate::device::{Buffer, Extent, Window};
use crate::error::Result;
use crate::particles::{AtomStore, DeviceArray, DeviceSystem};
use std::collections::BTreeMap;

/// For each block of this rank, the blocks that it exchanges records with, as pairs of a global number and a count.
#[derive(Default)]
pub struct MessageCounts {
    sent: Vec<Vec<(usize, usize)>>,
    received: Vec<Vec<(usize, usize)>>,
}

impl MessageCounts {
    /// Tells every block what it will receive. Every rank calls this.
    pub fn exchange(system: &DeviceSystem, sent: Vec<Vec<(usize, usize)>>) -> Self {
        // Each pair of ranks exchanges a square matrix, with a row for each sender and a column for each receiver.
        let (comm, width) = (&system.machine.comm, system.most_blocks());
        let mut counts = vec![0; comm.size() * width * width];
        for (from, sent) in sent.iter().enumerate() {
            for &(to, count) in sent {
                let rank = system.rank_of(to);
                counts[(rank * width + from) * width + to - system.first_blocks[rank]] = count as i64;
            }
        }
        let mut received = vec![Vec::new(); sent.len()];
        for (index, count) in comm.all_to_all(&counts).into_iter().enumerate().filter(|&(_, count)| count > 0) {
            let sender = system.first_blocks[index / width / width] + index / width % width;
            received[index % width].push((sender, count as usize));
        }
        Self { sent, received }
    }

    pub fn sent_by(&self, block: usize) -> usize {
        self.sent[block].iter().map(|(_, count)| count).sum()
    }

    pub fn received_by(&self, block: usize) -> usize {
        self.received[block].iter().map(|(_, count)| count).sum()
    }
}

/// One message that a `block` of this rank sends or receives.
pub struct BlockMessage {
    pub block: usize,
    /// The global number of the block at the other end.
    pub other: usize,
    /// Tells apart several messages between the same two blocks.
    pub number: usize,
    pub window: Window,
    pub extent: Extent,
}

/// An exchange in which each block sends from one buffer and receives into another.
pub struct AtomExchange(Exchange);

/// Gives the outgoing and the incoming buffer of a block of this rank.
type Buffers<'a, 'b> = &'b dyn Fn(usize) -> [&'a Buffer; 2];

/// The sides of the exchange. Block `n` sends from side `2 n` and receives into side `2 n + 1`.
fn sides<'a>(system: &'a DeviceSystem, buffers: Buffers<'a, '_>) -> Vec<ExchangeBlock<'a>> {
    let stores = system.blocks.iter().map(|block| &block.store).enumerate();
    let side = |store: &'a AtomStore, buffer| ExchangeBlock { device: &store.device, stream: &store.stream, buffer };
    stores.flat_map(|(block, store)| buffers(block).map(|buffer| side(store, buffer))).collect()
}

/// The sides for setting up an exchange, which looks at their devices and not at their buffers.
fn devices(system: &DeviceSystem) -> Vec<ExchangeBlock<'_>> {
    sides(system, &|block| [&system.blocks[block].store.status.buffer; 2])
}

impl AtomExchange {
    pub fn new(system: &DeviceSystem) -> Result<Self> {
        Exchange::new(&system.machine.comm, &devices(system), &[], system.machine.route).map(Self)
    }

    /// Replaces the messages. All ranks order them by sender, receiver and number, so that both ends match them.
    pub fn set_messages(
        &mut self,
        system: &DeviceSystem,
        outgoing: Vec<BlockMessage>,
        incoming: Vec<BlockMessage>,
    ) -> Result<()> {
        let (first, mut transfers) = (system.local_blocks().start, BTreeMap::new());
        let here = |side, window| Endpoint::Here(BlockWindow { block: side, window });
        for BlockMessage { block, other, number, window, extent } in outgoing {
            let (from, to) = (here(2 * block, window), Endpoint::Rank(system.rank_of(other)));
            transfers.insert((first + block, other, number), Transfer { from, to, extent });
        }
        for BlockMessage { block, other, number, window, extent } in incoming {
            let (from, to) = (Endpoint::Rank(system.rank_of(other)), here(2 * block + 1, window));
            transfers.entry((other, first + block, number)).or_insert(Transfer { from, to, extent }).to = to;
        }
        self.0.redirect(&devices(system), &transfers.into_values().collect::<Vec<_>>(), system.machine.route)
    }

    /// Sets one message for each of the `counts`, with rows of `record` bytes in the first `planes` planes. `arrays`
    /// gives a block's outgoing and incoming array, each with the row at which its messages start.
    pub fn set_record_messages<'a>(
        &mut self,
        system: &DeviceSystem,
        counts: &MessageCounts,
        record: usize,
        planes: usize,
        arrays: &dyn Fn(usize) -> [(&'a DeviceArray, usize); 2],
    ) -> Result<()> {
        let messages = |direction: usize, counts: &[Vec<(usize, usize)>]| {
            let mut messages = Vec::new();
            for (block, counts) in counts.iter().enumerate() {
                let (array, mut row) = arrays(block)[direction];
                for &(other, count) in counts {
                    let extent = [count * record, planes, 1];
                    messages.push(BlockMessage { block, other, number: 0, window: array.window(0, row), extent });
                    row += count;
                }
            }
            messages
        };
        self.set_messages(system, messages(0, &counts.sent), messages(1, &counts.received))
    }

    /// Starts the messages once the work queued so far has run. Returns `None` if there are no messages.
    pub fn start<'a>(&mut self, system: &'a DeviceSystem, buffers: Buffers<'a, '_>) -> Result<Option<InFlight>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let sides = sides(system, buffers);
        sides.iter().enumerate().try_for_each(|(number, side)| self.0.mark(number, side.stream))?;
        let in_flight = self.0.start(&sides)?;
        // The host may go on to compute a CPU block, so it first hands MPI whatever is ready.
        self.0.poll(&sides).map(|_| Some(in_flight))
    }

    /// Holds later work back until the messages have arrived. The `buffers` must be those that they were started with.
    pub fn finish<'a>(&mut self, guard: InFlight, system: &'a DeviceSystem, buffers: Buffers<'a, '_>) -> Result<()> {
        let idle = self.0.finish(guard, &sides(system, buffers))?;
        system.message_wait.update(|waited| waited + idle);
        Ok(())
    }

    /// Starts and finishes the messages.
    pub fn send<'a>(&mut self, system: &'a DeviceSystem, buffers: impl Fn(usize) -> [&'a Buffer; 2]) -> Result<()> {
        self.start(system, &buffers)?.map_or(Ok(()), |in_flight| self.finish(in_flight, system, &buffers))
    }
}
