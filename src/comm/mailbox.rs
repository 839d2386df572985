//! How the ranks of a node pass messages without MPI: the receiver copies straight from the sender's memory.
//!
//! Each rank has a mailbox in shared memory. For a message, it writes a descriptor there that says which of its buffers
//! holds the boxes, and where. The receiver maps that buffer, unless it has done so before, copies the boxes, and marks
//! the descriptor as taken. Until then the sender leaves the boxes alone.
//!
//! A host may write either note before its GPU has done the work. It then adds the signal that the GPU will raise.
//!
//! CUDA forbids freeing memory that another process has mapped. So a buffer that has been exported stays allocated
//! after its owner has dropped it, until all other ranks have seen that it is withdrawn and have unmapped it.

use super::Communicator;
use super::exchange::Direction;
use crate::device::{Buffer, BufferAlias, Device, MemoryHandle, Signal, Window};
use crate::error::{Error, Result};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

/// The most boxes that one descriptor describes.
pub const MOST_WINDOWS: usize = 32;
pub const MOST_RANKS_ON_NODE: usize = 64;
/// The descriptors to each rank take their slots in turn. Far fewer than this are ever in flight.
const SLOTS: usize = 1024;
const MOST_EXPORTS: usize = 4096;
const HANDLE_WORDS: usize = size_of::<MemoryHandle>() / size_of::<usize>();

/// The layout of a mailbox. Only the pages that are used take up memory.
#[repr(C)]
struct Mailbox {
    exports: [Export; MOST_EXPORTS],
    /// The descriptors, by the receiver's number on the node.
    slots: [[Slot; SLOTS]; MOST_RANKS_ON_NODE],
}

#[repr(C)]
struct Export {
    is_withdrawn: AtomicUsize,
    /// The number of mappings that other ranks hold.
    mappings: AtomicUsize,
    handle: [AtomicUsize; HANDLE_WORDS],
}

#[repr(C, align(64))]
struct Slot {
    /// The serial number of the latest descriptor that was written here, and of the latest that was taken.
    sent: AtomicUsize,
    taken: AtomicUsize,
    /// The signal that goes with the latest of those two notes, if any.
    signal: AtomicUsize,
    export: AtomicUsize,
    window_count: AtomicUsize,
    windows: [[AtomicUsize; 3]; MOST_WINDOWS],
}

impl Slot {
    const NO_SIGNAL: usize = usize::MAX;

    fn set_signal(&self, signal: Option<Signal>) {
        self.signal.store(signal.map_or(Self::NO_SIGNAL, bytemuck::cast), Relaxed);
    }

    fn signal(&self) -> Option<Signal> {
        Some(self.signal.load(Relaxed)).filter(|&word| word != Self::NO_SIGNAL).map(bytemuck::cast)
    }
}

/// The memory of a [`Mailbox`].
struct MappedMailbox(Buffer);

impl std::ops::Deref for MappedMailbox {
    type Target = Mailbox;

    fn deref(&self) -> &Mailbox {
        assert_eq!(self.0.bytes(), size_of::<Mailbox>());
        // SAFETY: the mapping is aligned to a page and has this size. All members are atomic, so any bytes are valid
        // and other processes may write them.
        unsafe { &*(self.0.address() as *const Mailbox) }
    }
}

/// One end's view of a message in the current round of its exchange.
#[derive(Clone, Copy)]
pub struct Descriptor {
    /// The other rank's number on the node.
    pub member: usize,
    /// Both ranks count the descriptors between them from 1, and so agree on this without talking.
    pub serial: usize,
    pub is_sent: bool,
    pub is_taken: bool,
}

impl Descriptor {
    /// The descriptor of a message before its first round.
    pub const NONE: Self = Self { member: 0, serial: 0, is_sent: true, is_taken: true };
}

/// A rank's own mailbox, with the buffers that it has exported, by their numbers there.
struct ExportTable {
    mailbox: Rc<MappedMailbox>,
    exported: Vec<Option<BufferAlias>>,
}

thread_local! {
    /// The export tables of earlier machines, whose buffers some slower rank had still mapped when they ended.
    static RETIRED: RefCell<Vec<ExportTable>> = const { RefCell::new(Vec::new()) };
}

pub struct Mailboxes {
    /// The ranks of this node, in order, and their mailboxes.
    members: Vec<usize>,
    mailboxes: Vec<Rc<MappedMailbox>>,
    own_number: usize,
    /// The number of descriptors so far, by member and then by direction.
    counts: Vec<[Cell<usize>; 2]>,
    exports: RefCell<ExportTable>,
    /// The mapped buffers of other ranks, by member, number of the export, and the context that reads them.
    imports: RefCell<HashMap<(usize, usize, usize), Buffer>>,
}

impl Mailboxes {
    /// Connects this rank to the `members` of its node, of which it is one. Every rank calls this.
    pub fn new(comm: &Communicator, members: Vec<usize>) -> Result<Self> {
        let own = Buffer::shared(&Device::Cpu, size_of::<Mailbox>());
        let (handle, own) = comm.agree(own.and_then(|own| Ok((own.handle()?, Rc::new(MappedMailbox(own))))))?;
        let handles = comm.all_gather(handle);
        let open = |&rank: &usize| match rank == comm.rank() {
            true => Ok(own.clone()),
            false => Buffer::open(&Device::Cpu, &handles[rank]).map(MappedMailbox).map(Rc::new),
        };
        let mailboxes = comm.agree(match members.len() {
            ..=MOST_RANKS_ON_NODE => members.iter().map(open).collect(),
            _ => Err(Error::system(format!("a node has more than {MOST_RANKS_ON_NODE} ranks"))),
        })?;
        RETIRED.with_borrow_mut(|retired| retired.retain_mut(|exports| !exports.free_unused()));
        let own_number = members.binary_search(&comm.rank()).expect("a rank is on its node");
        let (counts, exports) =
            (vec![Default::default(); members.len()], ExportTable { mailbox: own, exported: Vec::new() });
        Ok(Self { members, mailboxes, own_number, counts, exports: exports.into(), imports: RefCell::default() })
    }

    /// The descriptor of a message to or from `rank` that is being started.
    pub fn next_descriptor(&self, rank: usize, direction: Direction) -> Descriptor {
        let member = self.members.binary_search(&rank).expect("the rank is on this node");
        let count = &self.counts[member][direction as usize];
        count.update(|count| count + 1);
        Descriptor { member, serial: count.get(), is_sent: false, is_taken: false }
    }

    fn outgoing(&self, descriptor: &Descriptor) -> &Slot {
        &self.mailboxes[self.own_number].slots[descriptor.member][descriptor.serial % SLOTS]
    }

    fn incoming(&self, descriptor: &Descriptor) -> &Slot {
        &self.mailboxes[descriptor.member].slots[self.own_number][descriptor.serial % SLOTS]
    }

    /// Tells the receiver that it may read these `windows` of a GPU's or a shared `buffer`, after the `signal`.
    pub fn send(
        &self,
        descriptor: &mut Descriptor,
        buffer: &Buffer,
        windows: &[Window],
        signal: Option<Signal>,
    ) -> Result<()> {
        let slot = self.outgoing(descriptor);
        assert_eq!(slot.sent.load(Relaxed), slot.taken.load(Acquire), "too many descriptors are in flight");
        slot.export.store(self.exports.borrow_mut().export(buffer)?, Relaxed);
        slot.window_count.store(windows.len(), Relaxed);
        for (words, &Window { offset, row_pitch, layer_pitch }) in slot.windows[..windows.len()].iter().zip(windows) {
            store_all(words, [offset, row_pitch, layer_pitch]);
        }
        slot.set_signal(signal);
        slot.sent.store(descriptor.serial, Release);
        descriptor.is_sent = true;
        Ok(())
    }

    pub fn is_taken(&self, descriptor: &Descriptor) -> bool {
        self.outgoing(descriptor).taken.load(Acquire) == descriptor.serial
    }

    pub fn has_come(&self, descriptor: &Descriptor) -> bool {
        self.incoming(descriptor).sent.load(Acquire) == descriptor.serial
    }

    /// The buffer and the windows that a descriptor names, mapped for `device`. The descriptor must have come.
    pub fn read(&self, descriptor: &Descriptor, device: &Device) -> Result<(BufferAlias, Vec<Window>)> {
        let slot = self.incoming(descriptor);
        let windows = slot.windows[..slot.window_count.load(Relaxed)].iter().map(load_all);
        let windows = windows.map(|[offset, row_pitch, layer_pitch]| Window { offset, row_pitch, layer_pitch });
        Ok((self.import(descriptor.member, slot.export.load(Relaxed), device)?, windows.collect()))
    }

    /// The signal of the other end's note: that a descriptor has come `In`, or that one that went `Out` is taken.
    pub fn signal(&self, descriptor: &Descriptor, direction: Direction) -> Option<Signal> {
        if direction == Direction::In { self.incoming(descriptor) } else { self.outgoing(descriptor) }.signal()
    }

    /// Tells the sender that its boxes have been copied, or will have been by the `signal`.
    pub fn take(&self, descriptor: &mut Descriptor, signal: Option<Signal>) {
        self.incoming(descriptor).set_signal(signal);
        self.incoming(descriptor).taken.store(descriptor.serial, Release);
        descriptor.is_taken = true;
    }

    fn import(&self, member: usize, number: usize, device: &Device) -> Result<BufferAlias> {
        if member == self.own_number {
            return Ok(self.exports.borrow().exported[number].as_ref().expect("the descriptor names it").alias());
        }
        let export = &self.mailboxes[member].exports[number];
        let handle: MemoryHandle = bytemuck::cast(load_all(&export.handle));
        let context = device.gpu().map_or(0, |gpu| gpu.context_id());
        Ok(match self.imports.borrow_mut().entry((member, number, context)) {
            Entry::Occupied(known) => known.get().alias(),
            Entry::Vacant(entry) => {
                let mapping = entry.insert(Buffer::open(device, &handle)?);
                export.mappings.fetch_add(1, AcqRel);
                mapping.alias()
            }
        })
    }

    /// Unmaps the buffers that other ranks have withdrawn, and frees this rank's that nobody uses any more.
    pub fn release_unused_memory(&self) {
        self.unmap(|export| export.is_withdrawn.load(Acquire) != 0);
        self.exports.borrow_mut().free_unused();
    }

    fn unmap(&self, is_chosen: impl Fn(&Export) -> bool) {
        let export = |&(member, number, _): &(usize, usize, usize)| &self.mailboxes[member].exports[number];
        for (key, mapping) in self.imports.borrow_mut().extract_if(|key, _| is_chosen(export(key))) {
            drop(mapping);
            export(&key).mappings.fetch_sub(1, AcqRel);
        }
    }
}

impl Drop for Mailboxes {
    /// Ranks end their simulations at about the same time, so a short wait usually frees all memory.
    fn drop(&mut self) {
        const LONGEST_WAIT: Duration = Duration::from_secs(1);
        self.unmap(|_| true);
        let (start, exports) = (Instant::now(), self.exports.get_mut());
        while !exports.free_unused() {
            if start.elapsed() > LONGEST_WAIT {
                let (mailbox, exported) = (exports.mailbox.clone(), std::mem::take(&mut exports.exported));
                return RETIRED.with_borrow_mut(|retired| retired.push(ExportTable { mailbox, exported }));
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

impl ExportTable {
    /// The number under which other ranks find a buffer.
    fn export(&mut self, buffer: &Buffer) -> Result<usize> {
        let is_same = |known: &Option<BufferAlias>| known.as_ref().is_some_and(|it| it.address() == buffer.address());
        if let Some(number) = self.exported.iter().position(is_same) {
            return Ok(number);
        }
        let number = self.exported.iter().position(Option::is_none).unwrap_or(self.exported.len());
        self.exported.resize_with(self.exported.len().max(number + 1), || None);
        let export = &self.mailbox.exports[number];
        store_all(&export.handle, bytemuck::cast(buffer.handle()?));
        export.is_withdrawn.store(0, Release);
        self.exported[number] = Some(buffer.alias());
        Ok(number)
    }

    /// Withdraws the buffers that their owners have dropped, and frees those that no rank has mapped. Returns true if
    /// no buffer is left.
    fn free_unused(&mut self) -> bool {
        for (buffer, export) in self.exported.iter_mut().zip(&self.mailbox.exports) {
            if buffer.as_ref().is_some_and(BufferAlias::is_last) {
                export.is_withdrawn.store(1, Release);
                buffer.take_if(|_| export.mappings.load(Acquire) == 0);
            }
        }
        self.exported.iter().all(Option::is_none)
    }
}

fn store_all<const N: usize>(words: &[AtomicUsize; N], values: [usize; N]) {
    words.iter().zip(values).for_each(|(word, value)| word.store(value, Relaxed));
}

fn load_all<const N: usize>(words: &[AtomicUsize; N]) -> [usize; N] {
    words.each_ref().map(|word| word.load(Relaxed))
}
