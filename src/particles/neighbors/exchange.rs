//! Messages between blocks: ghosts, migrating atoms and parts of meshes. Their lengths change at each list build.

use crate::comm::{BlockWindow, Endpoint, Exchange, ExchangeBlock, InFlight, RankBlock, Transfer};
use crate::device::{Buffer, Extent, Window};
use crate::error::Result;
use crate::particles::{AtomStore, DeviceSystem};
use std::collections::BTreeMap;
use std::time::Duration;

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

/// The outgoing and the incoming messages of this rank.
pub type BlockMessages = [Vec<BlockMessage>; 2];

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
    sides(system, &|block| [&system.blocks[block].store.columns.buffer; 2])
}

impl AtomExchange {
    pub fn new(system: &DeviceSystem) -> Result<Self> {
        Ok(Self(Exchange::new(&system.machine.transport, &devices(system), &[])?.with_signals()))
    }

    /// Replaces the messages. All ranks order them by sender, receiver and number, so that both ends match them.
    pub fn set_messages(&mut self, system: &DeviceSystem, [outgoing, incoming]: BlockMessages) -> Result<()> {
        let (first, mut transfers) = (system.local_blocks().start, BTreeMap::new());
        let here = |side, window| Endpoint::Here(BlockWindow { block: side, window });
        let there = |other, block| Endpoint::Remote(RankBlock { rank: system.rank_of(other), block });
        // What goes to an emulated block comes back to that block's twin here. Both ends name the pair of twins.
        let (count, is_real) = (system.blocks.len(), |other| other < system.all_blocks());
        let pair = |sender, receiver| sender % count * count + receiver % count;
        for BlockMessage { block, other, number, window, extent } in outgoing {
            let to = there(other, if is_real(other) { other } else { pair(block, other) });
            transfers.insert((first + block, other, number), Transfer { from: here(2 * block, window), to, extent });
        }
        for BlockMessage { block, other, number, window, extent } in incoming {
            let from = there(other, if is_real(other) { other } else { pair(other, block) });
            let to = here(2 * block + 1, window);
            transfers.entry((other, first + block, number)).or_insert(Transfer { from, to, extent }).to = to;
        }
        self.0.redirect(&transfers.into_values().collect::<Vec<_>>())
    }

    /// Starts the messages once the work queued so far has run. Returns `None` if there are no messages.
    pub fn start<'a>(&mut self, system: &'a DeviceSystem, buffers: Buffers<'a, '_>) -> Result<Option<InFlight>> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let sides = sides(system, buffers);
        sides.iter().enumerate().try_for_each(|(number, side)| self.0.mark(number, side))?;
        self.0.start().map(Some)
    }

    /// Holds later work back until the messages have arrived. The `buffers` must be those that they were started with.
    pub fn finish<'a>(&mut self, guard: InFlight, system: &'a DeviceSystem, buffers: Buffers<'a, '_>) -> Result<()> {
        let idle = self.0.finish(guard, &sides(system, buffers))?;
        system.message_wait.update(|waited| waited + idle);
        Ok(())
    }

    pub fn send<'a>(&mut self, system: &'a DeviceSystem, buffers: impl Fn(usize) -> [&'a Buffer; 2]) -> Result<()> {
        let idle = if self.0.is_empty() { Duration::ZERO } else { self.0.run_timed(&sides(system, &buffers))? };
        system.message_wait.update(|waited| waited + idle);
        Ok(())
    }
}
