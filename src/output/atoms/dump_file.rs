//! The file of a dump, to which frames are added whole or not at all.

use super::share::{PlacedShare, SharedFile};
use crate::comm::{Communicator, checksum};
use crate::domain::Machine;
use crate::error::{Context, Result};
use crate::output::atomic_write::cannot_write;
use crate::output::record::GrowingFile;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

const BUFFER_BYTES: usize = 1 << 16;
/// In a file that other jobs may append to, a frame up to this size is one write, and so stays in one piece.
const SHARED_BUFFER_BYTES: usize = 64 << 20;

/// Writes this rank's share of a frame, and gives what that contributes to the frame's checksum. It calls no MPI.
pub type ShareWrite = Box<dyn FnOnce() -> io::Result<u32> + Send>;

/// Every rank calls the methods.
pub struct DumpFile {
    path: PathBuf,
    /// Only rank 0 has this handle, through which the record learns of all writes.
    on_root: Option<GrowingFile>,
    /// `None` if other programs may append to the file too, so that no offset can be known in advance.
    shared: Option<SharedFile>,
    /// Whether it is a file on a disk, and no pipe or device.
    pub is_regular: bool,
    unsynced_bytes: u64,
}

impl DumpFile {
    /// The file at `path`, which rank 0 opens with `open`. Other programs may add to one that the dump `appends` to.
    pub fn open(
        comm: &Communicator,
        path: PathBuf,
        appends: bool,
        open: impl FnOnce() -> Result<GrowingFile>,
    ) -> Result<Self> {
        let mut on_root = None;
        let is_regular = comm.on_root(|| Ok(on_root.insert(open()?).is_regular()))?;
        Ok(Self { path, on_root, shared: (!appends).then(SharedFile::default), is_regular, unsynced_bytes: 0 })
    }

    /// Begins to add a frame. Either it passes through rank 0 at once, or this gives the write that each rank must
    /// carry out before [`Self::end_frame`].
    pub fn begin_frame(&mut self, machine: &Machine, text: PlacedShare, steps_made: u64) -> Result<Option<ShareWrite>> {
        let (comm, bytes, on_root) = (&machine.comm, text.total_bytes(), self.on_root.as_ref().map(|own| &own.file));
        self.unsynced_bytes += bytes;
        let Some(file) = self.shared.as_mut().and_then(|shared| shared.for_text(machine, on_root, &self.path, &text))
        else {
            return self.write_through_root(comm, text, steps_made).map(|()| None);
        };
        let start = comm.on_root(|| self.with_root(|file| file.reserve(bytes)))?;
        Ok(Some(Box::new(move || text.write_at(&file, start).map(|()| text.checksum()))))
    }

    /// Ends a frame with the result of this rank's write. If that of any rank has failed, the frame is cut off again.
    pub fn end_frame(&mut self, comm: &Communicator, written: io::Result<u32>) -> Result<()> {
        let part = comm.agree(written.or_system(cannot_write(&self.path)));
        let part = part.inspect_err(|_| self.on_root.iter_mut().for_each(|file| drop(file.cancel_reservation())))?;
        let checksum = checksum::combine(comm, &[part])[0];
        comm.on_root(|| self.with_root(|file| file.complete_reservation(checksum)))
    }

    fn write_through_root(&mut self, comm: &Communicator, text: PlacedShare, steps_made: u64) -> Result<()> {
        let start = self.on_root.as_ref().and_then(|own| own.file.metadata().ok()).map_or(0, |found| found.len());
        let capacity = if self.shared.is_none() { SHARED_BUFFER_BYTES } else { BUFFER_BYTES };
        self.on_root.iter_mut().for_each(|file| file.set_step(steps_made));
        let mut buffered = self.on_root.as_mut().map(|file| BufWriter::with_capacity(capacity, file));
        let written = text.write_through_root(comm, buffered.as_mut().map(|file| file as _));
        let written = written.and_then(|()| buffered.iter_mut().try_for_each(Write::flush));
        // Dropping the writer itself would flush what a failed write has left in its buffer.
        drop(buffered.map(BufWriter::into_parts));
        let written = comm.agree(written.or_system(cannot_write(&self.path)));
        written.inspect_err(|_| self.on_root.iter_mut().for_each(|file| drop(file.take_back(start))))
    }

    /// Lets rank 0 `change` the file, and names the file in an error. Other ranks get the default.
    pub fn with_root<T: Default>(&mut self, change: impl FnOnce(&mut GrowingFile) -> io::Result<T>) -> Result<T> {
        self.on_root.as_mut().map_or(Ok(T::default()), change).or_system(cannot_write(&self.path))
    }

    pub fn sync(&mut self, comm: &Communicator) -> Result<()> {
        let on_root = self.on_root.as_ref().filter(|_| self.is_regular).map(|own| &own.file);
        let (bytes, unshared) = (std::mem::take(&mut self.unsynced_bytes), SharedFile::default());
        let synced = self.shared.as_ref().unwrap_or(&unshared).sync(comm, bytes, on_root);
        comm.agree(synced.or_system(cannot_write(&self.path)))
    }
}
