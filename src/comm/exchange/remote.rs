//! This rank's half of a transfer with another rank.
//!
//! The box is packed into a buffer by the copy engine, which needs none of the multiprocessors
//! that the interior is using, or by a small kernel if its rows are short. It travels in chunks, so
//! packing, MPI and unpacking overlap. The routes differ only in where that buffer lives.

use super::{Marks, Route, Side, Site};
use crate::comm::chunk_bytes;
use crate::comm::message::{Peer, Request};
use crate::device::{Buffer, Device, Event, Extent, Packer, Stream, Window, timeline};
use crate::error::Result;
use crate::math::pieces::pieces;
use std::collections::btree_map::{BTreeMap, Entry};
use std::rc::Rc;
use std::time::Instant;

/// By GPU.
pub type Packers = BTreeMap<usize, Rc<Packer>>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Out,
    In,
}

struct Chunk {
    extent: Extent,
    in_block: Window,
    in_packed: Window,
    /// Follows its packing or unpacking.
    copied: Event,
    request: Request,
}

pub struct Remote {
    device: Device,
    direction: Direction,
    block: usize,
    peer: Peer,
    packed: Buffer,
    stream: Stream,
    packer: Option<Rc<Packer>>,
    /// Its name in a timeline.
    lane: String,
    /// When MPI was given the first chunk.
    began: Instant,
    chunks: Vec<Chunk>,
    /// Chunks handed to MPI, always in order, since that is how MPI matches them.
    posted: usize,
    /// Chunks that MPI is done with.
    completed: usize,
}

fn allocate(device: &Device, bytes: usize, route: Route) -> Result<Buffer> {
    match route {
        Route::Staged => Buffer::staging(device, bytes),
        Route::CudaAware => Buffer::on(device, bytes),
    }
}

/// They take over the events of `earlier` ones.
fn chunks(device: &Device, site: Site, extent: Extent, mut earlier: Vec<Chunk>) -> Result<Vec<Chunk>> {
    let chunk = |(start, size)| {
        let (in_block, in_packed) = (site.window.moved(start), Window::packed(extent).moved(start));
        let copied = earlier.pop().map_or_else(|| Event::new(device), |chunk| Ok(chunk.copied))?;
        Ok(Chunk { extent: size, in_block, in_packed, copied, request: Request::DONE })
    };
    pieces(extent, chunk_bytes()).map(chunk).collect()
}

impl Remote {
    pub fn new(
        device: &Device,
        direction: Direction,
        site: Site,
        peer: Peer,
        extent: Extent,
        route: Route,
    ) -> Result<Self> {
        let packed = allocate(device, extent.iter().product(), route)?;
        let chunks = chunks(device, site, extent, Vec::new())?;
        let stream = Stream::urgent(device)?;
        let towards = if direction == Direction::Out { "to" } else { "from" };
        Ok(Self {
            packer: None,
            lane: format!("device {} {towards} rank {} ({})", site.block, peer.rank, peer.tag),
            began: Instant::now(),
            device: device.clone(),
            direction,
            block: site.block,
            peer,
            packed,
            stream,
            chunks,
            posted: 0,
            completed: 0,
        })
    }

    pub fn ends(&self) -> (Direction, usize, usize, i32) {
        (self.direction, self.block, self.peer.rank, self.peer.tag)
    }

    /// The same transfer, of another box of its block.
    pub fn aimed(mut self, site: Site, extent: Extent, route: Route) -> Result<Self> {
        self.stream.synchronize()?;
        let bytes: usize = extent.iter().product();
        if bytes > self.packed.bytes() {
            self.packed = allocate(&self.device, bytes + bytes / 4, route)?;
        }
        Ok(Self { chunks: chunks(&self.device, site, extent, self.chunks)?, packer: None, ..self })
    }

    pub fn find_packer(&mut self, packers: &mut Packers) -> Result<()> {
        let Some(gpu) = self.device.gpu().filter(|_| Packer::suits(self.chunks[0].extent)) else { return Ok(()) };
        self.packer = Some(match packers.entry(gpu.ordinal) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(unknown) => unknown.insert(Rc::new(Packer::new(gpu)?)).clone(),
        });
        Ok(())
    }

    /// Queues the packing or unpacking of a chunk.
    fn copy(&self, chunk: &Chunk, sides: &[impl Side]) -> Result<()> {
        let (packed, block) = ((&self.packed, chunk.in_packed), (sides[self.block].buffer(), chunk.in_block));
        let (name, to, from) = match self.direction {
            Direction::Out => ("pack", packed, block),
            Direction::In => ("unpack", block, packed),
        };
        timeline::on_stream(&self.stream, format_args!("{} {name}", self.lane), name, || match &self.packer {
            Some(packer) => packer.copy(&self.stream, to, from, chunk.extent),
            None => self.stream.copy(to, from, chunk.extent),
        })?;
        self.stream.record(&chunk.copied)
    }

    pub fn start(&mut self, sides: &[impl Side], marks: &[Marks]) -> Result<()> {
        (self.posted, self.completed) = (0, 0);
        self.stream.wait(&marks[self.block].ready)?;
        if self.direction == Direction::Out {
            self.chunks.iter().try_for_each(|chunk| self.copy(chunk, sides))?;
        }
        Ok(())
    }

    pub fn poll(&mut self, sides: &[impl Side]) -> Result<bool> {
        // MPI does not wait for streams. A chunk may be sent once it is packed, and received once
        // the last exchange's has been unpacked.
        while let Some(chunk) = self.chunks.get_mut(self.posted) {
            if !chunk.copied.has_happened()? {
                break;
            }
            if self.posted == 0 {
                self.began = Instant::now();
            }
            // A CUDA-aware MPI works in the calling thread's context.
            self.device.gpu().map_or(Ok(()), |gpu| gpu.bind())?;
            let (address, bytes) = (self.packed.address() + chunk.in_packed.offset, chunk.extent.iter().product());
            // SAFETY: the chunk lies in `packed`, and no copy touches it until the request is done.
            // An exchange ends with all requests done, or with the job aborted.
            chunk.request = unsafe {
                match self.direction {
                    Direction::Out => Request::send(self.peer, address, bytes),
                    Direction::In => Request::receive(self.peer, address, bytes),
                }
            };
            self.posted += 1;
        }
        while self.completed < self.posted && self.chunks[self.completed].request.is_done() {
            if self.completed + 1 == self.chunks.len() {
                timeline::since(
                    self.began,
                    &self.lane,
                    if self.direction == Direction::Out { "send" } else { "receive" },
                );
            }
            if self.direction == Direction::In {
                self.copy(&self.chunks[self.completed], sides)?;
            }
            self.completed += 1;
        }
        Ok(self.completed == self.chunks.len())
    }

    pub fn finish(&self, sides: &[impl Side]) -> Result<()> {
        self.chunks.last().map_or(Ok(()), |last| sides[self.block].stream().wait(&last.copied))
    }
}
