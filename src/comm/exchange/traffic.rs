//! The messages of one exchange, and the work on the devices and on the host that moves them.
//!
//! A block packs its messages in one launch on the stream that computed them. What it receives is copied in on its
//! GPU's incoming stream, in one launch for each carrier, as soon as that carrier has brought all the block's messages.

use super::message::{Carrier, Direction, Message, Partner, Place};
use super::plan::{MessageBuffers, Planner};
use super::{ExchangeBlock, Transfer};
use crate::comm::transport::DeviceLink;
use crate::comm::{NodeSignals, Transport};
use crate::device::{BoxCopy, Buffer, BufferAlias, Device, Event, Signal, Stream, timeline};
use crate::error::Result;
use std::rc::Rc;

/// A block sends its early messages while it still computes what the rest will carry.
#[derive(Clone, Copy, PartialEq)]
pub enum Batch {
    Early,
    Rest,
}

/// An event that the host watches.
struct PolledEvent {
    event: Event,
    /// Whether it has been recorded in this round of the exchange.
    is_recorded: bool,
    /// Whether the host has yet to see its latest recording happen.
    is_pending: bool,
}

impl PolledEvent {
    fn new(device: &Device) -> Result<Self> {
        Ok(Self { event: Event::new(device)?, is_recorded: false, is_pending: false })
    }

    fn record(&mut self, stream: &Stream) -> Result<()> {
        (self.is_recorded, self.is_pending) = (true, true);
        stream.record(&self.event)
    }

    fn poll(&mut self) -> Result<()> {
        self.is_pending = self.is_pending && !self.event.has_happened()?;
        Ok(())
    }

    fn is_reached(&self) -> bool {
        self.is_recorded && !self.is_pending
    }
}

struct BlockTraffic {
    /// The streams and the kernel of the block's device, if the block has any message.
    link: Option<Rc<DeviceLink>>,
    /// The buffer that is being exchanged, from the block's mark until the finish.
    buffer: Option<BufferAlias>,
    /// Each batch is packed. After either, nothing reads what the block will receive.
    packed: [PolledEvent; 2],
    /// The signal that the messages to the node's other ranks are packed, in an exchange that has signals.
    ready: Option<Signal>,
    /// The messages from this rank's blocks, from the node's other ranks, and from MPI are in the buffer.
    copied: PolledEvent,
    fetched: PolledEvent,
    unpacked: PolledEvent,
}

impl BlockTraffic {
    fn link(&self) -> &DeviceLink {
        self.link.as_ref().expect("the block has messages")
    }

    fn shares_link(&self, other: &Self) -> bool {
        self.link.as_ref().zip(other.link.as_ref()).is_some_and(|(own, other)| Rc::ptr_eq(own, other))
    }

    fn buffer(&self) -> &Buffer {
        self.buffer.as_ref().expect("the block has been marked")
    }

    /// The event after which an outgoing message is packed.
    fn packing_of(&self, message: &Message) -> &PolledEvent {
        let early = &self.packed[Batch::Early as usize];
        if message.is_early && early.is_recorded { early } else { &self.packed[Batch::Rest as usize] }
    }

    /// Queues `copies` into the block's buffer.
    fn copy_in(&self, number: usize, stream: &Stream, name: &'static str, copies: &[BoxCopy]) -> Result<()> {
        let link = self.link();
        // SAFETY: a message is read from the sender's buffer only if the transport has found that this device can.
        let work = || unsafe { link.copy(stream, copies) };
        timeline::on_stream(stream, format_args!("device {number} {name}"), name, work)
    }
}

pub struct Traffic {
    outgoing: Vec<Message>,
    incoming: Vec<Message>,
    blocks: Vec<BlockTraffic>,
    devices: Vec<Device>,
    buffers: MessageBuffers,
    /// Whether the messages have their tags or serial numbers for the round that is being marked.
    has_numbers: bool,
    pub has_signals: bool,
    /// Whether the blocks fetch their messages within the node on their own streams, and not on the incoming ones.
    is_inline: bool,
    is_done: bool,
    transport: Rc<Transport>,
}

impl Traffic {
    pub fn new(transport: &Rc<Transport>, blocks: &[ExchangeBlock]) -> Result<Self> {
        let devices: Vec<_> = blocks.iter().map(|block| block.device.clone()).collect();
        let block = |device| {
            let new = || PolledEvent::new(device);
            let (packed, copied, fetched, unpacked) = ([new()?, new()?], new()?, new()?, new()?);
            Ok(BlockTraffic { link: None, buffer: None, packed, ready: None, copied, fetched, unpacked })
        };
        let (blocks, transport) = (devices.iter().map(block).collect::<Result<_>>()?, transport.clone());
        let (outgoing, incoming, buffers) = Default::default();
        Ok(Self {
            outgoing,
            incoming,
            blocks,
            devices,
            buffers,
            has_numbers: false,
            has_signals: false,
            is_inline: false,
            is_done: true,
            transport,
        })
    }

    pub fn redirect(&mut self, transfers: &[Transfer]) -> Result<()> {
        let planner = Planner { transport: &self.transport, devices: &self.devices };
        [self.outgoing, self.incoming] = planner.messages(transfers, &mut self.buffers)?;
        self.blocks.iter_mut().for_each(|block| block.link = None);
        for message in self.outgoing.iter().chain(&self.incoming) {
            self.blocks[message.block].link = Some(self.transport.link(&self.devices[message.block])?);
        }
        self.transport.release_unused_memory();
        Ok(())
    }

    pub fn send_early(&mut self, is_early: &dyn Fn(usize) -> bool) {
        for message in self.outgoing.iter_mut().filter(|message| matches!(message.carrier, Carrier::Mpi(_))) {
            message.is_early = message.transfers.iter().all(|&number| is_early(number));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.outgoing.is_empty() && self.incoming.is_empty()
    }

    /// Whether the host has nothing left to do.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Whether the host has to see what the GPUs have done.
    pub fn is_polled(&self) -> bool {
        let is_by_mpi = |message: &Message| matches!(message.carrier, Carrier::Mpi(_));
        !self.has_signals || self.outgoing.iter().chain(&self.incoming).any(is_by_mpi)
    }

    pub fn copy_inline(&mut self, is_wanted: bool) {
        self.is_inline = is_wanted && !self.is_polled();
    }

    fn receives(&self, block: usize) -> bool {
        self.incoming.iter().any(|message| message.block == block)
    }

    pub fn is_read_in_place(&self, block: usize) -> bool {
        let mut sent = self.outgoing.iter().filter(|message| message.block == block).peekable();
        sent.peek().is_some() && sent.all(|message| message.packed.is_none())
    }

    pub fn wait_for_mark(&self, block: usize, stream: &Stream) -> Result<()> {
        stream.wait(&self.blocks[block].packed[Batch::Rest as usize].event)
    }

    /// Whether the messages of a block are through, and those of the other `waiting` blocks on its device. Such blocks
    /// go on together, or the rims of one would queue behind the interior of another.
    pub fn is_done_for(&self, block: usize, waiting: &[usize]) -> bool {
        let is_awaited = |other: usize| waiting.contains(&other) && self.blocks[other].shares_link(&self.blocks[block]);
        self.outgoing.iter().chain(&self.incoming).all(|message| message.is_done() || !is_awaited(message.block))
    }

    /// Begins the next round of a block's messages.
    ///
    /// Blocks are marked in any order, but ranks must agree on tags and serial numbers. So the first block to be marked
    /// reserves those of all messages, in the order that both ends share.
    fn begin_round(&mut self, block: usize) {
        if !std::mem::replace(&mut self.has_numbers, true) {
            self.outgoing.iter_mut().for_each(|message| message.reserve_number(Direction::Out, &self.transport));
            self.incoming.iter_mut().for_each(|message| message.reserve_number(Direction::In, &self.transport));
        }
        for message in self.outgoing.iter_mut().chain(&mut self.incoming).filter(|message| message.block == block) {
            message.begin_round();
            self.is_done &= message.is_done();
        }
    }

    /// Queues the packing and the staging of a batch, and of any earlier one that has been left out.
    pub fn pack(&mut self, number: usize, marked: &ExchangeBlock, batch: Batch) -> Result<()> {
        let Some(link) = self.blocks[number].link.clone() else { return Ok(()) };
        let has_sent_early = self.blocks[number].packed[Batch::Early as usize].is_recorded;
        if !has_sent_early {
            self.begin_round(number);
        }
        let receives = self.receives(number);
        let (block, stream) = (&mut self.blocks[number], marked.stream);
        let is_due = |message: &&Message| match batch {
            Batch::Early => message.block == number && message.is_early,
            Batch::Rest => message.block == number && !(message.is_early && has_sent_early),
        };
        let due = self.outgoing.iter().filter(is_due);
        let copies: Vec<_> = due.clone().flat_map(|message| message.packing(marked.buffer)).collect();
        if !copies.is_empty() {
            // SAFETY: a block packs into its own device's memory, or into pinned memory.
            let work = || unsafe { link.copy(stream, &copies) };
            timeline::on_stream(stream, format_args!("device {number} pack"), "pack", work)?;
        }
        block.buffer = Some(marked.buffer.alias());
        block.packed[batch as usize].record(stream)?;
        if batch == Batch::Rest && receives && !self.is_inline {
            link.incoming.wait(&block.packed[batch as usize].event)?;
        }
        let has_mail = due.clone().any(|message| message.descriptor().is_some());
        let signals = self.transport.signals().filter(|_| self.has_signals && has_mail);
        let staged = due.filter(|message| message.staged.is_some());
        if staged.clone().next().is_none() && (signals.is_none() || self.is_inline) {
            block.ready = signals.map(|signals| signals.raise(stream)).transpose()?;
            return Ok(());
        }
        link.outgoing.wait(&block.packed[batch as usize].event)?;
        link.outgoing.delay_at_random()?;
        let mut chunks = staged.flat_map(|message| (0..message.chunks.len()).map(move |chunk| (message, chunk)));
        let work = || {
            chunks.try_for_each(|(message, chunk)| message.stage(Direction::Out, chunk, marked.buffer, &link.outgoing))
        };
        timeline::on_stream(&link.outgoing, format_args!("device {number} stage"), "stage", work)?;
        block.ready = signals.map(|signals| signals.raise(&link.outgoing)).transpose()?;
        Ok(())
    }

    /// Only an inline round needs the `blocks`.
    pub fn start(&mut self, blocks: &[ExchangeBlock]) -> Result<()> {
        self.has_numbers = false;
        for number in 0..self.blocks.len() {
            let Some(link) = self.blocks[number].link.clone() else { continue };
            let own = blocks.get(number).filter(|_| self.is_inline);
            self.copy_local(number, own.map_or(&link.incoming, |block| block.stream))?;
        }
        Ok(())
    }

    /// Queues the copies into a block from this rank's blocks.
    fn copy_local(&mut self, number: usize, stream: &Stream) -> Result<()> {
        let (block, mut copies) = (&self.blocks[number], Vec::new());
        for sent in self.outgoing.iter().filter(|sent| sent.partner == Partner::Local(number)) {
            let is_other_end = |end: &&Message| (end.block, end.partner) == (number, Partner::Local(sent.block));
            let received = self.incoming.iter().find(is_other_end).expect("a local message has both ends");
            let sender = &self.blocks[sent.block];
            // An incoming stream has already waited for the marks of the blocks that receive on it.
            if self.is_inline || !(sender.shares_link(block) && self.receives(sent.block)) {
                stream.wait(sent.copied.last().unwrap_or(&sender.packing_of(sent).event))?;
            }
            copies.extend(received.fetching(block.buffer(), sent.source(sender.buffer())));
        }
        if copies.is_empty() {
            return Ok(());
        }
        block.copy_in(number, stream, "copy", &copies)?;
        self.blocks[number].copied.record(stream)
    }

    /// Moves every message between ranks as far as it can go now.
    pub fn progress(&mut self) -> Result<()> {
        if self.is_done {
            return Ok(());
        }
        let is_polled = self.is_polled();
        for block in self.blocks.iter_mut().filter(|_| is_polled) {
            let [early, rest] = &mut block.packed;
            early.poll()?;
            if !early.is_pending {
                rest.poll()?;
            }
            block.fetched.poll()?;
            block.unpacked.poll()?;
        }
        // Sends go first. Over TCP, a request to send would otherwise queue behind the data of the other direction.
        for message in self.outgoing.iter_mut().filter(|message| !message.is_done()) {
            let block = &self.blocks[message.block];
            let is_packed = block.packing_of(message).is_reached();
            match message.carrier {
                Carrier::Mailbox { .. } if is_packed || block.ready.is_some() => {
                    message.send_by_mailbox(block.buffer(), self.transport.mailboxes(), block.ready)?
                }
                Carrier::Mpi(_) if is_packed => message.send_by_mpi(block.buffer(), block.link(), &self.transport)?,
                _ => {}
            }
        }
        for message in self.incoming.iter_mut().filter(|message| !message.is_done()) {
            let block = &self.blocks[message.block];
            // MPI does not wait for streams, so it gets only memory that no queued work uses.
            let may_receive = match message.outer() {
                Some(Place::InBlock { .. }) => block.packed.iter().any(PolledEvent::is_reached),
                _ => !block.unpacked.is_pending,
            };
            match &mut message.carrier {
                Carrier::Mailbox { descriptor, .. } if block.fetched.is_reached() => {
                    self.transport.mailboxes().take(descriptor, None)
                }
                Carrier::Mpi(_) if may_receive => message.receive_by_mpi(block.buffer(), block.link())?,
                _ => {}
            }
        }
        for number in 0..self.blocks.len() {
            let block = &self.blocks[number];
            if let Some(link) = block.link.clone().filter(|_| block.buffer.is_some() && !self.is_inline) {
                self.fetch_descriptors(number, &link.incoming)?;
                self.unpack(number)?;
            }
        }
        self.is_done = self.outgoing.iter().chain(&self.incoming).all(Message::is_done);
        Ok(())
    }

    /// In an inline round, does the part of [`Self::progress`] that needs the streams of the `blocks`.
    pub fn fetch_inline(&mut self, blocks: &[ExchangeBlock]) -> Result<()> {
        let blocks = if self.is_inline { blocks } else { &[] };
        blocks.iter().enumerate().try_for_each(|(number, block)| self.fetch_descriptors(number, block.stream))
    }

    /// Queues the copies into a block from the node's other ranks, once all their descriptors have come.
    fn fetch_descriptors(&mut self, number: usize, stream: &Stream) -> Result<()> {
        let block = &self.blocks[number];
        let awaited = self.incoming.iter().filter(|message| message.block == number && !block.fetched.is_recorded);
        let descriptors = awaited.filter_map(|message| Some((message, message.descriptor()?)));
        let mailboxes = || self.transport.mailboxes();
        if descriptors.clone().next().is_none()
            || !descriptors.clone().all(|(_, descriptor)| mailboxes().has_come(descriptor))
        {
            return Ok(());
        }
        let read = |(message, descriptor)| Ok((message, mailboxes().read(descriptor, &self.devices[number])?));
        let sources = descriptors.map(read).collect::<Result<Vec<(&Message, _)>>>()?;
        let copies = sources
            .iter()
            .flat_map(|(message, (source, windows))| message.fetching(block.buffer(), (source, windows.clone())));
        self.wait_for_signals(number, Direction::In, stream)?;
        block.copy_in(number, stream, "fetch", &copies.collect::<Vec<_>>())?;
        self.blocks[number].fetched.record(stream)?;
        let Some(signal) = self.signals().map(|signals| signals.raise(stream)).transpose()? else {
            return Ok(());
        };
        for message in self.incoming.iter_mut().filter(|message| message.block == number) {
            if let Carrier::Mailbox { descriptor, .. } = &mut message.carrier {
                self.transport.mailboxes().take(descriptor, Some(signal));
            }
        }
        Ok(())
    }

    fn signals(&self) -> Option<&NodeSignals> {
        self.transport.signals().filter(|_| self.has_signals)
    }

    /// Makes a `stream` wait for the other ends of a block's messages within the node, if the exchange has signals.
    fn wait_for_signals(&self, block: usize, direction: Direction, stream: &Stream) -> Result<()> {
        let Some(signals) = self.signals() else { return Ok(()) };
        let messages = if direction == Direction::In { &self.incoming } else { &self.outgoing };
        let descriptors = messages.iter().filter(|message| message.block == block).filter_map(Message::descriptor);
        let awaited = descriptors.filter_map(|descriptor| self.transport.mailboxes().signal(descriptor, direction));
        stream.wait_for_signals(&signals.memory, awaited)
    }

    /// Queues the unpacking of what MPI brings a block, once all of it has come.
    fn unpack(&mut self, number: usize) -> Result<()> {
        let block = &self.blocks[number];
        let is_own = |message: &&Message| message.block == number && matches!(message.carrier, Carrier::Mpi(_));
        let messages = self.incoming.iter().filter(is_own);
        if block.unpacked.is_recorded || messages.clone().next().is_none() || !messages.clone().all(Message::is_done) {
            return Ok(());
        }
        let copies: Vec<_> = messages.flat_map(|message| message.unpacking(block.buffer())).collect();
        if !copies.is_empty() {
            block.copy_in(number, &block.link().incoming, "unpack", &copies)?;
        }
        let link = block.link.clone().expect("the block has messages");
        self.blocks[number].unpacked.record(&link.incoming)
    }

    /// Ends a block's round. Its later work waits for what it receives, and for the blocks that read from it.
    pub fn release(&mut self, number: usize, stream: &Stream) -> Result<()> {
        self.wait_for_signals(number, Direction::Out, stream)?;
        for message in self.outgoing.iter().filter(|message| message.block == number) {
            if let Partner::Local(receiver) = message.partner {
                stream.wait(&self.blocks[receiver].copied.event)?;
            }
        }
        // An emulated block writes its next messages where other blocks unpack their echoes.
        for (other, block) in self.blocks.iter().enumerate().filter(|(_, block)| block.unpacked.is_pending) {
            if self.outgoing.iter().any(|message| message.block == number && message.echo_block == Some(other)) {
                stream.wait(&block.unpacked.event)?;
            }
        }
        let block = &mut self.blocks[number];
        for arrival in [&mut block.copied, &mut block.fetched, &mut block.unpacked] {
            if std::mem::take(&mut arrival.is_recorded) && arrival.is_pending {
                stream.wait(&arrival.event)?;
            }
        }
        block.packed.iter_mut().for_each(|batch| batch.is_recorded = false);
        (block.buffer, block.ready) = (None, None);
        Ok(())
    }
}
