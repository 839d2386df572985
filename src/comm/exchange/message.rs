//! One end of a message: the boxes that pass between two blocks in one exchange, and the memory that they pass through.

use super::RankBlock;
use super::mpi::MpiMessage;
use crate::comm::mailbox::{Descriptor, Mailboxes};
use crate::comm::transport::DeviceLink;
use crate::comm::{Route, Transport};
use crate::device::{BoxCopy, Buffer, Event, Extent, Signal, Stream, Window};
use crate::error::Result;
use std::ops::Range;
use std::rc::Rc;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Out,
    In,
}

/// The block at the other end.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Partner {
    Local(usize),
    Remote(RankBlock),
}

/// How the receiver learns that a message is ready.
pub enum Carrier {
    /// Within a rank, the receiver's stream waits for an event of the sender, and then reads the sender's memory.
    Events,
    /// Between the ranks of a node, a descriptor in shared memory tells the receiver where to read.
    Mailbox {
        descriptor: Descriptor,
        next: Descriptor,
    },
    Mpi(MpiMessage),
}

/// Memory in which each chunk of a message is contiguous.
#[derive(Clone)]
pub enum Place {
    /// A range of a buffer that holds several messages, with the boxes one after another.
    Packed { buffer: Rc<Buffer>, offset: usize },
    /// The message's only box in the block's own buffer, if no chunk goes past the end of a row.
    InBlock { window: Window, row_bytes: usize },
}

impl Place {
    /// Where a `chunk` starts, given the `block`'s buffer.
    fn locate<'a>(&'a self, chunk: &Range<usize>, block: &'a Buffer) -> (&'a Buffer, Window) {
        let (buffer, offset) = match *self {
            Self::Packed { ref buffer, offset } => (&**buffer, offset + chunk.start),
            Self::InBlock { window, row_bytes } => {
                (block, window.moved([chunk.start % row_bytes, chunk.start / row_bytes, 0]).offset)
            }
        };
        (buffer, Window { offset, ..Window::packed([chunk.len(), 1, 1]) })
    }

    fn address(&self, chunk: &Range<usize>, block: &Buffer) -> usize {
        let (buffer, window) = self.locate(chunk, block);
        buffer.address() + window.offset
    }
}

pub struct Message {
    /// This is declared first, so that MPI's requests are dropped before the memory that they use.
    pub carrier: Carrier,
    pub block: usize,
    pub partner: Partner,
    pub boxes: Vec<(Window, Extent)>,
    /// The numbers of the transfers that the boxes come from.
    pub transfers: Vec<usize>,
    pub is_early: bool,
    /// Where the chunks lie on the device, unless the receiver reads the boxes straight from the sender's buffer.
    pub packed: Option<Place>,
    /// The pinned memory through which a copy engine passes a long message. It does so in `chunks`, so that
    /// the copies at both ends overlap with MPI.
    pub staged: Option<Place>,
    pub chunks: Vec<Range<usize>>,
    /// For each chunk of a staged message that goes out, the event that it has been copied.
    pub copied: Vec<Event>,
    /// In an emulated job, the block that the message comes back to through MPI, unless that is the sender.
    pub echo_block: Option<usize>,
}

impl Message {
    /// Packed boxes start on multiples of this, so that the packing kernel can copy wide words.
    const ALIGNMENT: usize = 16;

    fn packed_bytes(extent: Extent) -> usize {
        extent.iter().product::<usize>().next_multiple_of(Self::ALIGNMENT)
    }

    pub fn bytes(&self) -> usize {
        self.boxes.iter().map(|&(_, extent)| Self::packed_bytes(extent)).sum()
    }

    /// The length of the rows of a message that is worth sending without packing: one box of one or a few long rows.
    pub fn contiguous_rows(&self) -> Option<usize> {
        const LONG_ROW: usize = 4 << 20;
        let [(_, [bytes, rows, 1])] = self.boxes[..] else { return None };
        (rows == 1 || bytes >= LONG_ROW).then_some(bytes)
    }

    /// The memory that the other end, or MPI, sees.
    pub fn outer(&self) -> Option<&Place> {
        self.staged.as_ref().or(self.packed.as_ref())
    }

    /// The buffer and the windows of the boxes, if they are packed in this `place`.
    fn packed_in<'a>(&self, place: Option<&'a Place>) -> Option<(&'a Buffer, Vec<Window>)> {
        let Some(Place::Packed { buffer, offset }) = place else { return None };
        let windows = self.boxes.iter().scan(*offset, |next, &(_, extent)| {
            let offset = std::mem::replace(next, *next + Self::packed_bytes(extent));
            Some(Window { offset, ..Window::packed(extent) })
        });
        Some((buffer, windows.collect()))
    }

    /// Where a receiver finds the boxes of this outgoing message, given the sender's `buffer`.
    pub fn source<'a>(&'a self, buffer: &'a Buffer) -> (&'a Buffer, Vec<Window>) {
        self.packed_in(self.outer()).unwrap_or_else(|| (buffer, self.boxes.iter().map(|&(window, _)| window).collect()))
    }

    /// The copies that fill the boxes of this incoming message in `buffer`, from the `windows` of a `source`.
    pub fn fetching<'a>(
        &'a self,
        buffer: &'a Buffer,
        (source, windows): (&'a Buffer, Vec<Window>),
    ) -> impl Iterator<Item = BoxCopy<'a>> {
        let copy = move |(&(to, extent), from)| BoxCopy { to: (buffer, to), from: (source, from), extent };
        self.boxes.iter().zip(windows).map(copy)
    }

    /// The copies from the packed message to its boxes in `buffer`. There are none if it is not packed.
    pub fn unpacking<'a>(&'a self, buffer: &'a Buffer) -> impl Iterator<Item = BoxCopy<'a>> {
        self.packed_in(self.packed.as_ref()).into_iter().flat_map(|packed| self.fetching(buffer, packed))
    }

    pub fn packing<'a>(&'a self, buffer: &'a Buffer) -> impl Iterator<Item = BoxCopy<'a>> {
        self.unpacking(buffer).map(|BoxCopy { to, from, extent }| BoxCopy { to: from, from: to, extent })
    }

    /// Queues the copy of a chunk between the device and the staged message, if there is one.
    pub fn stage(&self, direction: Direction, chunk: usize, buffer: &Buffer, stream: &Stream) -> Result<()> {
        let (Some(packed), Some(staged)) = (&self.packed, &self.staged) else { return Ok(()) };
        let [packed, staged] = [packed, staged].map(|place| place.locate(&self.chunks[chunk], buffer));
        let extent = [self.chunks[chunk].len(), 1, 1];
        match direction {
            Direction::Out => stream.copy(staged, packed, extent).and_then(|()| stream.record(&self.copied[chunk])),
            Direction::In => stream.copy(packed, staged, extent),
        }
    }

    /// Takes the tag or the serial number of the next round, while the present one may still be under way.
    pub fn reserve_number(&mut self, direction: Direction, transport: &Transport) {
        let Partner::Remote(partner) = self.partner else { return };
        let rank = transport.process_of(partner.rank);
        match &mut self.carrier {
            Carrier::Mailbox { next, .. } => *next = transport.mailboxes().next_descriptor(rank, direction),
            Carrier::Mpi(mpi) => mpi.next_peer = Some(transport.comm.exchanges().next_peer(rank, direction)),
            Carrier::Events => {}
        }
    }

    pub fn begin_round(&mut self) {
        match &mut self.carrier {
            Carrier::Mailbox { descriptor, next } => *descriptor = *next,
            Carrier::Mpi(mpi) => mpi.begin_round(),
            Carrier::Events => {}
        }
    }

    /// Tells the receiver where this packed message is, once it is staged or has a `signal`, and notes when it is taken.
    pub fn send_by_mailbox(&mut self, buffer: &Buffer, mailboxes: &Mailboxes, signal: Option<Signal>) -> Result<()> {
        let Carrier::Mailbox { mut descriptor, next } = self.carrier else { return Ok(()) };
        if !descriptor.is_sent && (signal.is_some() || self.copied.last().map_or(Ok(true), Event::has_happened)?) {
            let (buffer, windows) = self.source(buffer);
            mailboxes.send(&mut descriptor, buffer, &windows, signal)?;
        }
        descriptor.is_taken = mailboxes.is_taken(&descriptor);
        self.carrier = Carrier::Mailbox { descriptor, next };
        Ok(())
    }

    pub fn descriptor(&self) -> Option<&Descriptor> {
        if let Carrier::Mailbox { descriptor, .. } = &self.carrier { Some(descriptor) } else { None }
    }

    /// Gives MPI each chunk of this packed message that has been staged.
    pub fn send_by_mpi(&mut self, buffer: &Buffer, link: &DeviceLink, transport: &Transport) -> Result<()> {
        let place = self.staged.as_ref().or(self.packed.as_ref()).expect("MPI's messages have a place");
        let Self { carrier: Carrier::Mpi(mpi), chunks, copied, block, .. } = self else { return Ok(()) };
        let is_staged = |chunk: usize| copied.get(chunk).map_or(Ok(true), Event::has_happened);
        if let Some((arrivals, wire)) = mpi.arrivals.as_mut().zip(transport.wire.as_ref()) {
            // A CUDA-aware card reads a message while it sends it, so the copy that stands for this may run meanwhile.
            let is_read_by_card = transport.routes().mpi == Route::CudaAware;
            while arrivals.len() < chunks.len() && (is_read_by_card || is_staged(arrivals.len())?) {
                arrivals.push(wire.carry(*block, chunks[arrivals.len()].len()));
            }
        }
        link.bind()?;
        while mpi.posted() < chunks.len() && mpi.has_crossed_wire() && is_staged(mpi.posted())? {
            let chunk = &chunks[mpi.posted()];
            // SAFETY: the chunk lies in memory that outlives the request, and is written again only after the finish.
            unsafe { mpi.post(place.address(chunk, buffer), chunk.len()) };
        }
        mpi.poll(chunks.len());
        Ok(())
    }

    /// Gives MPI the memory of all chunks, which must be unused, and queues the staging of those that have arrived.
    pub fn receive_by_mpi(&mut self, buffer: &Buffer, link: &DeviceLink) -> Result<()> {
        let place = self.staged.as_ref().or(self.packed.as_ref()).expect("MPI's messages have a place");
        let Self { carrier: Carrier::Mpi(mpi), chunks, .. } = self else { return Ok(()) };
        link.bind()?;
        for chunk in &chunks[mpi.posted()..] {
            // SAFETY: the chunk lies in memory that outlives the request, and is read only once it is completed.
            unsafe { mpi.post(place.address(chunk, buffer), chunk.len()) };
        }
        mpi.poll(chunks.len()).try_for_each(|chunk| self.stage(Direction::In, chunk, buffer, &link.incoming))
    }

    /// Whether the host has nothing left to do for this message.
    pub fn is_done(&self) -> bool {
        match &self.carrier {
            Carrier::Events => true,
            Carrier::Mailbox { descriptor, .. } => descriptor.is_taken,
            Carrier::Mpi(mpi) => mpi.is_done(self.chunks.len()),
        }
    }
}
