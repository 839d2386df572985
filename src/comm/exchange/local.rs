//! A transfer between two blocks of one rank: a direct copy, ordered by events.

use super::{BlockEvents, BlockWindow, ExchangeBlock};
use crate::device::{Event, Extent, Stream, timeline};
use crate::error::Result;

pub struct LocalTransfer {
    from: BlockWindow,
    to: BlockWindow,
    extent: Extent,
    stream: Stream,
    done: Event,
    /// The name of this transfer's lane in a timeline.
    lane: String,
}

impl LocalTransfer {
    pub fn new(blocks: &[impl ExchangeBlock], ends: [BlockWindow; 2], extent: Extent, number: usize) -> Result<Self> {
        let [from, to] = ends;
        let (sender, receiver) = (blocks[from.block].device(), blocks[to.block].device());
        if let (Some(sender), Some(receiver)) = (sender.gpu(), receiver.gpu()) {
            sender.enable_peer_access(receiver)?;
        }
        let copier = if sender.gpu().is_some() { sender } else { receiver };
        let lane = format!("device {} to device {} ({number})", from.block, to.block);
        Ok(Self { from, to, extent, lane, stream: Stream::urgent(copier)?, done: Event::new(copier)? })
    }

    pub fn block_numbers(&self) -> [usize; 2] {
        [self.from.block, self.to.block]
    }

    /// The same transfer, between other boxes of its blocks.
    pub fn redirected(self, from: BlockWindow, to: BlockWindow, extent: Extent) -> Self {
        Self { from, to, extent, ..self }
    }

    pub fn start(&self, blocks: &[impl ExchangeBlock], events: &[BlockEvents]) -> Result<()> {
        let [from, to] = [self.from, self.to].map(|end| (blocks[end.block].buffer(), end.window));
        self.stream.wait(&events[self.from.block].ready)?;
        self.stream.wait(&events[self.to.block].ready)?;
        timeline::on_stream(&self.stream, &self.lane, "copy", || self.stream.copy(to, from, self.extent))?;
        self.stream.record(&self.done)
    }

    /// Makes both blocks wait for the copy: the receiver must not read too early, nor the sender overwrite.
    pub fn finish(&self, blocks: &[impl ExchangeBlock]) -> Result<()> {
        [self.from, self.to].iter().try_for_each(|end| blocks[end.block].stream().wait(&self.done))
    }
}
