//! This rank's half of a transfer with another rank.
//!
//! The box is packed into a buffer by the copy engine, which needs none of the multiprocessors
//! that the interior is using, or by a small kernel if its rows are short. It travels in chunks, so
//! packing, MPI and unpacking overlap. The routes differ only in where that buffer lives.

use super::{BlockEvents, BlockWindow, ExchangeBlock};
use crate::comm::message::{Peer, Request};
use crate::comm::{Route, chunk_bytes};
use crate::device::{Buffer, Device, Event, Extent, Packer, Stream, Window, timeline};
use crate::error::Result;
use crate::math::pieces::pieces;
use std::rc::Rc;
use std::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Out,
    In,
}

#[derive(Clone, Copy, PartialEq)]
pub struct MessageName {
    pub direction: Direction,
    pub block: usize,
    /// The rank at the other end.
    pub rank: usize,
    /// The place of the message among those of its direction and rank.
    pub number: usize,
}

/// A piece of the box, which is one MPI message.
struct Chunk {
    extent: Extent,
    in_block: Window,
    in_packed: Window,
    /// Happens once the chunk has been packed or unpacked.
    copied: Event,
    request: Request,
}

pub struct RemoteTransfer {
    pub name: MessageName,
    device: Device,
    /// The other end, with the tag of the latest start.
    peer: Option<Peer>,
    /// The chunks are declared before `packed`, so that their requests are dropped before the memory that MPI uses.
    chunks: Vec<Chunk>,
    packed: Buffer,
    stream: Stream,
    packer: Option<Rc<Packer>>,
    timeline_lane: String,
    /// When MPI was given the first chunk.
    began: Instant,
    /// The number of chunks handed to MPI. They are handed over in order, since that is how MPI matches them.
    posted: usize,
    /// The number of chunks that MPI is done with.
    completed: usize,
    /// The number of incoming chunks whose unpacking is queued.
    unpacked: usize,
}

fn allocate(device: &Device, bytes: usize, route: Route) -> Result<Buffer> {
    if route == Route::Staged { Buffer::staging(device, bytes) } else { Buffer::on(device, bytes) }
}

/// Cuts a box into chunks, which take over the events of the `earlier` chunks.
fn chunks(device: &Device, end: BlockWindow, extent: Extent, mut earlier: Vec<Chunk>) -> Result<Vec<Chunk>> {
    let chunk = |(start, size)| {
        let (in_block, in_packed) = (end.window.moved(start), Window::packed(extent).moved(start));
        let copied = earlier.pop().map_or_else(|| Event::new(device), |chunk| Ok(chunk.copied))?;
        Ok(Chunk { extent: size, in_block, in_packed, copied, request: Request::DONE })
    };
    pieces(extent, chunk_bytes()).map(chunk).collect()
}

impl RemoteTransfer {
    pub fn new(device: &Device, name: MessageName, end: BlockWindow, extent: Extent, route: Route) -> Result<Self> {
        let towards = if name.direction == Direction::Out { "to" } else { "from" };
        Ok(Self {
            name,
            device: device.clone(),
            peer: None,
            packed: allocate(device, extent.iter().product(), route)?,
            chunks: chunks(device, end, extent, Vec::new())?,
            stream: Stream::high_priority(device)?,
            packer: None,
            timeline_lane: format!("device {} {towards} rank {} ({})", name.block, name.rank, name.number),
            began: Instant::now(),
            posted: 0,
            completed: 0,
            unpacked: 0,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty()
    }

    /// The same transfer, of another box of its block.
    pub fn redirected(mut self, end: BlockWindow, extent: Extent, route: Route) -> Result<Self> {
        self.stream.synchronize()?;
        let bytes: usize = extent.iter().product();
        if bytes > self.packed.bytes() {
            self.packed = allocate(&self.device, bytes + bytes / 4, route)?;
        }
        let chunks = chunks(&self.device, end, extent, self.chunks)?;
        Ok(Self { chunks, packer: None, posted: 0, completed: 0, unpacked: 0, ..self })
    }

    /// Loads the packing kernel if the box has short rows, unless one of the `others` has loaded it on this GPU.
    pub fn find_packer(&mut self, others: &[Self]) -> Result<()> {
        let Some(gpu) = self.device.gpu().filter(|_| Packer::suits(self.chunks[0].extent)) else { return Ok(()) };
        let shares_gpu = |other: &&Self| other.device.gpu().is_some_and(|its| its.ordinal == gpu.ordinal);
        let loaded = others.iter().filter(shares_gpu).find_map(|other| other.packer.clone());
        self.packer = Some(loaded.map_or_else(|| Packer::new(gpu).map(Rc::new), Ok)?);
        Ok(())
    }

    /// Queues the packing or unpacking of a chunk.
    fn copy(&self, chunk: &Chunk, blocks: &[ExchangeBlock]) -> Result<()> {
        let (packed, block) = ((&self.packed, chunk.in_packed), (blocks[self.name.block].buffer, chunk.in_block));
        let (name, to, from) = match self.name.direction {
            Direction::Out => ("pack", packed, block),
            Direction::In => ("unpack", block, packed),
        };
        let copy = || match &self.packer {
            Some(packer) => packer.copy(&self.stream, to, from, chunk.extent),
            None => self.stream.copy(to, from, chunk.extent),
        };
        timeline::on_stream(&self.stream, format_args!("{} {name}", self.timeline_lane), name, copy)?;
        self.stream.record(&chunk.copied)
    }

    pub fn start(&mut self, peer: Peer, blocks: &[ExchangeBlock], events: &[BlockEvents]) -> Result<()> {
        (self.peer, self.posted, self.completed, self.unpacked) = (Some(peer), 0, 0, 0);
        self.stream.wait(&events[self.name.block].ready)?;
        if self.name.direction == Direction::Out {
            self.chunks.iter().try_for_each(|chunk| self.copy(chunk, blocks))?;
        }
        Ok(())
    }

    /// Hands MPI the chunks that are ready, and counts those that it is done with.
    pub fn progress(&mut self) -> Result<()> {
        let Some(peer) = self.peer else { return Ok(()) };
        // MPI does not wait for streams. A chunk may be sent once it is packed, and received once
        // the last exchange's has been unpacked.
        while self.posted < self.chunks.len() && self.chunks[self.posted].copied.has_happened()? {
            let chunk = &mut self.chunks[self.posted];
            if self.posted == 0 {
                self.began = Instant::now();
            }
            // A CUDA-aware MPI works in the calling thread's context.
            self.device.gpu().map_or(Ok(()), |gpu| gpu.bind())?;
            let (address, bytes) = (self.packed.address() + chunk.in_packed.offset, chunk.extent.iter().product());
            // SAFETY: the chunk lies in `packed`, and no copy touches it until the request is done.
            // The request is dropped before `packed`, and ends the job if it is not done by then.
            chunk.request = unsafe {
                match self.name.direction {
                    Direction::Out => Request::send(peer, address, bytes),
                    Direction::In => Request::receive(peer, address, bytes),
                }
            };
            self.posted += 1;
        }
        while self.completed < self.posted && self.chunks[self.completed].request.is_done() {
            self.completed += 1;
            if self.completed == self.chunks.len() {
                let activity = if self.name.direction == Direction::Out { "send" } else { "receive" };
                timeline::since(self.began, &self.timeline_lane, activity);
            }
        }
        Ok(())
    }

    /// Queues the unpacking of the chunks that have arrived. Returns true when MPI is done with all chunks.
    pub fn unpack_arrived(&mut self, blocks: &[ExchangeBlock]) -> Result<bool> {
        while self.name.direction == Direction::In && self.unpacked < self.completed {
            self.copy(&self.chunks[self.unpacked], blocks)?;
            self.unpacked += 1;
        }
        Ok(self.completed == self.chunks.len())
    }

    /// Holds back the block's later work until the last chunk has been packed or unpacked.
    pub fn finish(&self, blocks: &[ExchangeBlock]) -> Result<()> {
        self.chunks.last().map_or(Ok(()), |last| blocks[self.name.block].stream.wait(&last.copied))
    }
}
