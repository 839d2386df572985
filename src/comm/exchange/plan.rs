//! Groups the transfers of an exchange into messages, and gives each its route and its memory.

use super::message::{Carrier, Direction, Message, Partner, Place};
use super::mpi::MpiMessage;
use super::{BlockWindow, Endpoint, RankBlock, Transfer, loopback};
use crate::comm::mailbox::{Descriptor, MOST_WINDOWS};
use crate::comm::{Route, Transport};
use crate::device::{Buffer, Device, Event};
use crate::error::Result;
use crate::math::pieces::pieces;
use std::collections::HashMap;
use std::rc::Rc;

/// A kernel packs a message of up to this many bytes straight into pinned memory, sooner than a copy engine starts.
const SHORT_MESSAGE: usize = 128 << 10;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Memory {
    /// The block's own buffer.
    Block,
    Device,
    Host,
}

/// A block, a direction and a kind of memory.
type BufferKey = (usize, Direction, Memory);

/// The buffers of an exchange's messages. A block has one for each direction and kind of memory that it needs.
#[derive(Default)]
pub struct MessageBuffers(HashMap<BufferKey, Rc<Buffer>>);

pub struct Planner<'a> {
    pub transport: &'a Transport,
    pub devices: &'a [Device],
}

impl Planner<'_> {
    /// The outgoing and the incoming messages, each in an order that the other end shares.
    pub fn messages(&self, transfers: &[Transfer], buffers: &mut MessageBuffers) -> Result<[Vec<Message>; 2]> {
        let [mut outgoing, mut incoming] = [Direction::Out, Direction::In].map(|way| self.grouped(transfers, way));
        if self.transport.wire.is_some() {
            loopback::match_messages(&mut outgoing, &mut incoming);
        }
        self.place(&mut outgoing, Direction::Out, buffers)?;
        self.place(&mut incoming, Direction::In, buffers)?;
        if self.transport.wire.is_some() {
            outgoing
                .iter_mut()
                .zip(&mut incoming)
                .for_each(|(sent, echo)| loopback::connect(self.transport, &self.devices[sent.block], sent, echo));
        }
        for message in outgoing.iter_mut().filter(|message| message.staged.is_some()) {
            let events = message.chunks.iter().map(|_| Event::new(&self.devices[message.block]));
            message.copied = events.collect::<Result<_>>()?;
        }
        Ok([outgoing, incoming])
    }

    fn grouped(&self, transfers: &[Transfer], direction: Direction) -> Vec<Message> {
        let (mut messages, mut numbers) = (Vec::<Message>::new(), HashMap::new());
        for (transfer, &Transfer { from, to, extent }) in transfers.iter().enumerate() {
            let (here, there) = if direction == Direction::Out { (from, to) } else { (to, from) };
            let (Endpoint::Here(BlockWindow { block, window }), false) = (here, extent.contains(&0)) else { continue };
            let partner = match there {
                Endpoint::Here(other) => Partner::Local(other.block),
                Endpoint::Remote(other) => Partner::Remote(other),
            };
            let has_room = |&&number: &&usize| {
                !matches!(messages[number].carrier, Carrier::Mailbox { .. })
                    || messages[number].boxes.len() < MOST_WINDOWS
            };
            let number = numbers.get(&(block, partner)).filter(has_room).copied().unwrap_or(messages.len());
            if number == messages.len() {
                numbers.insert((block, partner), number);
                messages.push(self.message(block, partner, direction));
            }
            messages[number].boxes.push((window, extent));
            messages[number].transfers.push(transfer);
        }
        for message in &mut messages {
            let rows = message.contiguous_rows().filter(|_| matches!(message.carrier, Carrier::Mpi(_)));
            let [bytes, rows] = rows.map_or([message.bytes(), 1], |bytes| [bytes, message.boxes[0].1[1]]);
            let in_row = pieces([bytes, 1, 1], self.transport.chunk_bytes()).map(|(start, size)| (start[0], size[0]));
            let in_row: Vec<_> = in_row.collect();
            let of_row =
                |row| in_row.iter().map(move |(start, length)| row * bytes + start..row * bytes + start + length);
            message.chunks = (0..rows).flat_map(of_row).collect();
        }
        messages
    }

    fn message(&self, block: usize, partner: Partner, direction: Direction) -> Message {
        let carrier = match partner {
            Partner::Local(_) => Carrier::Events,
            Partner::Remote(other) if !self.transport.needs_mpi(other.rank) => {
                Carrier::Mailbox { descriptor: Descriptor::NONE, next: Descriptor::NONE }
            }
            Partner::Remote(RankBlock { rank, block: other }) => {
                let towards = if direction == Direction::Out { "to" } else { "from" };
                Carrier::Mpi(MpiMessage::new(direction, format!("device {block} {towards} rank {rank} ({other})")))
            }
        };
        let (boxes, transfers, chunks, copied) = Default::default();
        Message {
            carrier,
            block,
            partner,
            boxes,
            transfers,
            is_early: false,
            packed: None,
            staged: None,
            chunks,
            copied,
            echo_block: None,
        }
    }

    /// The kinds of memory in which a message is packed and staged.
    fn memories(&self, message: &Message, direction: Direction) -> [Option<Memory>; 2] {
        let (routes, device) = (self.transport.routes(), &self.devices[message.block]);
        let is_packed = match (&message.carrier, message.partner) {
            (Carrier::Mpi(_), _) => true,
            _ if direction == Direction::In => false,
            (_, Partner::Local(receiver)) => !self.transport.can_read(&self.devices[receiver], device),
            (_, Partner::Remote(receiver)) => self.transport.needs_shared_memory(Some(receiver.rank)),
        };
        let by_mpi = matches!(message.carrier, Carrier::Mpi(_));
        // The sender of an emulated message writes where the echo is received, and cannot reach another block's buffer.
        let is_in_place = by_mpi && message.contiguous_rows().is_some() && message.echo_block.is_none();
        let near = |packed| if is_in_place { Memory::Block } else { packed };
        match device {
            _ if !is_packed => [None, None],
            Device::Cpu => [Some(near(Memory::Host)), None],
            _ if by_mpi && routes.mpi == Route::CudaAware => [Some(near(Memory::Device)), None],
            _ if message.bytes() <= SHORT_MESSAGE => [Some(Memory::Host), None],
            _ => [Some(near(Memory::Device)), Some(Memory::Host)],
        }
    }

    fn place(&self, messages: &mut [Message], direction: Direction, buffers: &mut MessageBuffers) -> Result<()> {
        const CACHE_LINE: usize = 128;
        let (mut totals, mut offsets) = (HashMap::new(), Vec::new());
        for message in messages.iter() {
            let mut reserve = |memory| {
                let key = (message.block, direction, memory);
                let total = totals.entry(key).or_insert(0);
                (key, std::mem::replace(total, *total + message.bytes().next_multiple_of(CACHE_LINE)))
            };
            offsets.push(self.memories(message, direction).map(|memory| memory.map(&mut reserve)));
        }
        for (key, bytes) in totals.into_iter().filter(|&((.., memory), _)| memory != Memory::Block) {
            // Messages that have outgrown their buffer once will do so again, so it gets room to spare.
            let bytes = match buffers.0.get(&key) {
                Some(known) if known.bytes() >= bytes => continue,
                Some(_) => bytes + bytes / 4,
                None => bytes,
            };
            buffers.0.insert(key, Rc::new(self.allocate(key, bytes)?));
        }
        for (message, offsets) in messages.iter_mut().zip(offsets) {
            let (window, [row_bytes, ..]) = message.boxes[0];
            let place = |(key, offset): (BufferKey, usize)| match key {
                (.., Memory::Block) => Place::InBlock { window, row_bytes },
                _ => Place::Packed { buffer: Rc::clone(&buffers.0[&key]), offset },
            };
            [message.packed, message.staged] = offsets.map(|offset| offset.map(place));
        }
        Ok(())
    }

    fn allocate(&self, (block, direction, memory): BufferKey, bytes: usize) -> Result<Buffer> {
        let device = &self.devices[block];
        // A GPU of this rank may read what a CPU block has packed, so that memory is pinned too.
        let pinner = [device].into_iter().chain(self.devices).find(|device| device.gpu().is_some()).unwrap_or(device);
        match memory {
            Memory::Block | Memory::Device => Buffer::on(device, bytes),
            _ if direction == Direction::Out && self.transport.needs_shared_memory(None) => {
                Buffer::shared(pinner, bytes)
            }
            Memory::Host => Buffer::staging(pinner, bytes),
        }
    }
}
