//! What all exchanges of a job share: the routes between its blocks, and each device's streams and packing kernel.

use super::emulation::Wire;
use super::mailbox::Mailboxes;
use super::{
    Communicator, Emulation, LONGEST_CHUNK, NodeRoute, NodeSignals, Route, Routes, chosen_chunk_bytes, chunk_bytes,
};
use crate::device::{BoxCopy, Device, Packer, Stream};
use crate::error::Result;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;
use std::time::Instant;

/// Where the blocks of all ranks are.
pub struct JobDevices {
    /// For each rank, the lowest rank of its node, and whether each of its blocks is on a GPU.
    pub nodes: Vec<usize>,
    pub on_gpu: Vec<Vec<bool>>,
    /// Whether the contexts of any GPU take turns on it.
    pub is_time_sliced: bool,
}

impl JobDevices {
    pub fn ranks_on_node_of(&self, rank: usize) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&other| self.nodes[other] == self.nodes[rank]).collect()
    }
}

/// A device's means of moving messages. Both streams have a high priority, so they overtake the stencils.
pub struct DeviceLink {
    device: Device,
    pub outgoing: Stream,
    pub incoming: Stream,
    packer: Option<Packer>,
}

impl DeviceLink {
    /// Queues copies on one of the device's streams.
    ///
    /// # Safety
    /// The device must reach all their buffers.
    pub unsafe fn copy(&self, stream: &Stream, copies: &[BoxCopy]) -> Result<()> {
        stream.delay_at_random()?;
        match &self.packer {
            // SAFETY: the caller is responsible for the buffers.
            Some(packer) => unsafe { packer.copy(stream, copies) },
            None => copies.iter().try_for_each(|copy| stream.copy(copy.to, copy.from, copy.extent)),
        }
    }

    /// Makes the device's context the thread's, in which a CUDA-aware MPI works.
    pub fn bind(&self) -> Result<()> {
        self.device.gpu().map_or(Ok(()), |gpu| gpu.bind())
    }
}

pub struct Transport {
    pub(super) job: JobDevices,
    /// This rank's devices, one per block.
    pub(super) devices: Vec<Device>,
    pub(super) routes: Cell<Routes>,
    /// The pairs of contexts of which the first has peer access to the second.
    pub(super) peers: RefCell<HashSet<[usize; 2]>>,
    /// The ranks of this node with which messages go through shared memory, although the node's route is IPC.
    pub(super) without_ipc: RefCell<Vec<usize>>,
    pub(super) mailboxes: OnceCell<Mailboxes>,
    signals: OnceCell<Option<NodeSignals>>,
    pub(super) wire: Option<Wire>,
    links: RefCell<Vec<Rc<DeviceLink>>>,
    // This is dropped last, so that MPI outlives the memory that it has seen.
    pub(super) comm: Communicator,
}

fn context_of(device: &Device) -> Option<usize> {
    device.gpu().map(|gpu| gpu.context_id())
}

impl Transport {
    /// A transport that goes through the host and MPI, until [`Self::choose_routes`].
    pub fn new(comm: &Communicator, devices: &[Device], job: JobDevices, emulation: Option<Emulation>) -> Self {
        Self {
            job,
            devices: devices.into(),
            routes: Cell::new(Routes { mpi: Route::Staged, node: NodeRoute::Mpi }),
            peers: RefCell::default(),
            without_ipc: RefCell::default(),
            mailboxes: OnceCell::new(),
            signals: OnceCell::new(),
            wire: emulation.map(Wire::new),
            links: RefCell::default(),
            comm: comm.clone(),
        }
    }

    /// Whether any rank has a GPU.
    pub fn has_gpu(&self) -> bool {
        self.job.on_gpu.iter().flatten().any(|&on_gpu| on_gpu)
    }

    pub fn routes(&self) -> Routes {
        self.routes.get()
    }

    /// Whether messages to another rank go through MPI.
    pub fn needs_mpi(&self, rank: usize) -> bool {
        self.routes().node == NodeRoute::Mpi || !self.is_on_node(rank)
    }

    /// Whether messages to a rank of this node are packed into shared memory, or without a `rank`, whether any are.
    pub(super) fn needs_shared_memory(&self, rank: Option<usize>) -> bool {
        let lacks_ipc = self.without_ipc.borrow().iter().any(|&other| rank.is_none_or(|rank| rank == other));
        self.routes().node == NodeRoute::SharedMemory || self.routes().node == NodeRoute::Ipc && lacks_ipc
    }

    pub(super) fn is_on_node(&self, rank: usize) -> bool {
        match &self.wire {
            Some(wire) => rank < wire.job.ranks_per_node,
            None => self.job.nodes[rank] == self.job.nodes[self.comm.rank()],
        }
    }

    /// The rank of MPI that stands for a rank of the job. In an emulated job, this process stands for all.
    pub(super) fn process_of(&self, rank: usize) -> usize {
        if self.wire.is_some() { self.comm.rank() } else { rank }
    }

    /// Whether one of this rank's devices can read the memory of another, or of the same.
    pub(super) fn can_read(&self, reader: &Device, owner: &Device) -> bool {
        match [reader, owner].map(context_of) {
            [Some(reader), Some(owner)] => reader == owner || self.peers.borrow().contains(&[reader, owner]),
            [reader, owner] => reader == owner,
        }
    }

    /// The longest piece of a message that MPI gets at once. Only staging gains from short ones.
    pub(super) fn chunk_bytes(&self) -> usize {
        let is_staged = self.routes().mpi == Route::Staged && self.has_gpu();
        chosen_chunk_bytes().unwrap_or(if is_staged { chunk_bytes() } else { LONGEST_CHUNK })
    }

    pub(super) fn mailboxes(&self) -> &Mailboxes {
        self.mailboxes.get().expect("the node's route was chosen with them")
    }

    /// Lets the GPUs of each node signal to each other, if they can. Every rank calls this.
    pub fn connect_signals(&self) {
        self.signals.get_or_init(|| NodeSignals::new(self));
    }

    /// The signals of this node, once they are connected.
    pub fn signals(&self) -> Option<&NodeSignals> {
        self.signals.get()?.as_ref()
    }

    pub fn is_one_node(&self) -> bool {
        self.is_on_node(self.wire.as_ref().map_or(0, |wire| wire.job.ranks - 1))
            && self.job.nodes.iter().all(|&first| first == 0)
    }

    pub(super) fn release_unused_memory(&self) {
        self.mailboxes.get().map(Mailboxes::release_unused_memory);
    }

    /// The link of a device, which is made at its first use. Blocks on the same device share it.
    pub(super) fn link(&self, device: &Device) -> Result<Rc<DeviceLink>> {
        let mut links = self.links.borrow_mut();
        if let Some(known) = links.iter().find(|link| context_of(&link.device) == context_of(device)) {
            return Ok(known.clone());
        }
        let (outgoing, incoming) = (Stream::high_priority(device)?, Stream::high_priority(device)?);
        let packer = device.gpu().map(Packer::new).transpose()?;
        links.push(Rc::new(DeviceLink { device: device.clone(), outgoing, incoming, packer }));
        Ok(links[links.len() - 1].clone())
    }

    /// Compiles the packing kernel for each of this rank's GPUs.
    pub fn prepare(&self) -> Result<()> {
        self.devices.iter().try_for_each(|device| self.link(device).map(drop))
    }

    /// In an emulated job, waits for as long as an all-reduce would spend on the network.
    pub fn emulate_all_reduce(&self) -> Result<()> {
        let Some(wire) = &self.wire else { return Ok(()) };
        let end = Instant::now() + wire.all_reduce_time();
        self.comm.wait_until(&mut || Ok(Instant::now() >= end))
    }
}
