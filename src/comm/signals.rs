//! Pinned memory through which the GPUs of a node signal to each other and pass short records, without their hosts.
//!
//! It starts with a ring of [signals](crate::device::Signal) for each rank. Then come two *boards*, with a record for
//! each block. In a round of a reduction, each block posts its record and reads those of all blocks. Rounds take the
//! boards in turn: no block can be two rounds ahead of another, so no record is overwritten before it has been read.

use super::{NodeRoute, Transport};
use crate::device::{Buffer, Signal, Stream, Window};
use crate::error::{Error, Result};
use std::cell::Cell;
use std::ops::Range;

/// The counters of a rank. A driver queues far fewer operations than this, so none is used again while it is awaited.
const RING: usize = 1 << 16;
const COUNTER_BYTES: usize = size_of::<u32>();

pub struct NodeSignals {
    pub memory: Buffer,
    /// This rank's number on the node, and the number of the node's ranks.
    member: usize,
    members: usize,
    /// This rank's blocks, among the node's.
    own_blocks: Range<usize>,
    blocks: usize,
    /// The signals that a block awaits in a round. In an emulated job, this rank's stand for those of the whole node.
    awaited: usize,
    signals: Cell<u32>,
    rounds: Cell<u32>,
}

/// One round of a reduction over the blocks of a node.
pub struct Round<'a> {
    signals: &'a NodeSignals,
    /// The value with which a block signals that it has posted its record.
    pub number: u32,
}

impl NodeSignals {
    /// The room for a block's record, which starts with its counter.
    pub const RECORD_BYTES: usize = 512;

    /// Connects the ranks of each node, if all blocks are on GPUs and no message within a node needs MPI. Contexts
    /// must not take turns on a GPU, since one that waits for a signal uses up its whole turn. Every rank calls this, and
    /// all get `None` if signals fail on any.
    pub(super) fn new(transport: &Transport) -> Option<Self> {
        let Transport { comm, job, wire, .. } = transport;
        let emulated_ranks = wire.as_ref().map(|wire| wire.job.ranks_per_node.min(wire.job.ranks));
        let shares_nodes = emulated_ranks > Some(1) || job.nodes.iter().enumerate().any(|(rank, &first)| rank != first);
        if job.is_time_sliced
            || job.on_gpu.iter().flatten().any(|&on_gpu| !on_gpu)
            || shares_nodes && transport.routes().node == NodeRoute::Mpi
        {
            return None;
        }
        let members = job.ranks_on_node_of(comm.rank());
        let member = members.binary_search(&comm.rank()).expect("a rank is on its node");
        let blocks_of = |ranks: &[usize]| ranks.iter().map(|&rank| job.on_gpu[rank].len()).sum::<usize>();
        let (blocks, device) = (blocks_of(&members), &transport.devices[0]);
        let connect = || {
            let bytes = members.len() * RING * COUNTER_BYTES + 2 * blocks * Self::RECORD_BYTES;
            let own = comm.agree((member == 0).then(|| Buffer::shared(device, bytes)).transpose())?;
            let handles = comm.all_gather(comm.agree(own.as_ref().map(Buffer::handle).transpose())?);
            let open = || Buffer::open(device, handles[members[0]].as_ref().expect("the first rank has made it"));
            let signals = Self {
                memory: comm.agree(own.map_or_else(open, Ok))?,
                member,
                members: members.len(),
                own_blocks: blocks_of(&members[..member])..blocks_of(&members[..=member]),
                blocks,
                awaited: blocks * emulated_ranks.unwrap_or(1),
                signals: 0.into(),
                rounds: 0.into(),
            };
            let checked = transport.devices.iter().try_for_each(|device| signals.check(&Stream::new(device)?));
            comm.agree(checked).map(|()| signals)
        };
        connect()
            .inspect_err(|cause| tracing::warn!("GPUs cannot signal to each other, so their hosts do: {cause}"))
            .ok()
    }

    /// Has a `stream` raise a signal, and wait for it once the host has seen it.
    fn check(&self, stream: &Stream) -> Result<()> {
        let (signal, mut found, extent) = (self.raise(stream)?, [0; COUNTER_BYTES], [COUNTER_BYTES, 1, 1]);
        stream.synchronize()?;
        stream.download(
            &mut found,
            (&self.memory, Window::packed(extent).moved([signal.offset as usize, 0, 0])),
            extent,
        )?;
        if u32::from_ne_bytes(found) != signal.value {
            return Err(Error::system("a signal has not arrived"));
        }
        stream.wait_for_signals(&self.memory, [signal]).and_then(|()| stream.synchronize())
    }

    /// Queues a new signal of this rank.
    pub(super) fn raise(&self, stream: &Stream) -> Result<Signal> {
        self.signals.update(|count| count.wrapping_add(1));
        let value = self.signals.get();
        let signal = Signal { offset: ((self.member * RING + value as usize % RING) * COUNTER_BYTES) as u32, value };
        stream.raise(&self.memory, signal).map(|()| signal)
    }

    /// Every rank of the node calls this, and then queues its blocks' part of the round.
    pub fn next_round(&self) -> Round<'_> {
        self.rounds.update(|count| count.wrapping_add(1));
        Round { signals: self, number: self.rounds.get() }
    }
}

impl Round<'_> {
    fn offset(&self, block: usize) -> usize {
        let NodeSignals { members, blocks, .. } = self.signals;
        members * RING * COUNTER_BYTES + (self.number as usize % 2 * blocks + block) * NodeSignals::RECORD_BYTES
    }

    /// The address of the record of one of this rank's blocks.
    pub fn own_record(&self, block: usize) -> usize {
        assert!(block < self.signals.own_blocks.len());
        self.signals.memory.address() + self.offset(self.signals.own_blocks.start + block)
    }

    /// The address of the first record, and the number of records.
    pub fn records(&self) -> (usize, usize) {
        (self.signals.memory.address() + self.offset(0), self.signals.blocks)
    }

    /// Holds later work on `stream` back until all blocks have posted. This rank's posts must have been queued.
    pub fn wait(&self, stream: &Stream) -> Result<()> {
        let NodeSignals { memory, blocks, awaited, .. } = self.signals;
        let signal = |number| Signal { offset: self.offset(number % blocks) as u32, value: self.number };
        stream.wait_for_signals(memory, (0..*awaited).map(signal))
    }
}
