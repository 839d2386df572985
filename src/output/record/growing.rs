//! A file that grows write by write, such as a table, a log or a trajectory.

use super::FileRecord;
use super::journal::JournalEvent;
use super::version::{Append, WrittenRange};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

/// This many bytes of each append to a shared file go into the journal.
const OPENING_BYTES: usize = 256;

/// A file that is open for writing. The record journals each call of `write` first, so buffer small writes.
pub struct GrowingFile {
    record: FileRecord,
    pub path: PathBuf,
    /// The file's name in the record. A device or a pipe has none.
    name: Option<String>,
    /// The file itself, through which its header can be rewritten.
    pub file: File,
    sharing: Sharing,
}

#[derive(Clone, Copy)]
enum Sharing {
    /// This run alone writes the file, and goes on at the offset `end`.
    Exclusive { end: u64, header_bytes: u64 },
    /// Other programs may append to the file too. `step` counts the steps that the run has made.
    Shared { step: u64 },
}

impl GrowingFile {
    /// `header_bytes` is `None` for a file that other programs may append to as well.
    pub(super) fn open(record: &FileRecord, path: &Path, header_bytes: Option<u64>) -> io::Result<Self> {
        // Linux ignores the offset of a write to a file that appends, so a header could not be rewritten there.
        let appends = header_bytes.unwrap_or(0) == 0;
        let mut file = File::options().create(true).write(true).append(appends).truncate(false).open(path)?;
        let name = file.metadata()?.is_file().then(|| record.name(path));
        let sharing = match header_bytes.filter(|_| name.is_some()) {
            Some(header_bytes) => Sharing::Exclusive { end: file.seek(SeekFrom::End(0))?, header_bytes },
            None => Sharing::Shared { step: 0 },
        };
        record.state().grown.extend(name.clone());
        Ok(Self { record: record.clone(), path: path.into(), name, file, sharing })
    }

    /// Tells a shared file how many steps the run has made, by which a resumed job knows what it has already written.
    pub fn set_step(&mut self, steps_made: u64) {
        if let Sharing::Shared { step } = &mut self.sharing {
            *step = steps_made;
        }
    }

    /// Truncates the file to a `length` after a failed write, unless another program has appended since.
    pub fn take_back(&mut self, length: u64) -> crate::error::Result<()> {
        if self.name.is_none() || !self.record.state().proves(&self.path, length) {
            return Ok(());
        }
        if let Sharing::Exclusive { end, .. } = &mut self.sharing {
            *end = self.file.seek(SeekFrom::Start(length)).unwrap_or(length);
        }
        self.record.cut(&self.path, length, false)
    }

    /// Whether it is a file on a disk, and no pipe or device.
    pub fn is_regular(&self) -> bool {
        self.name.is_some()
    }

    /// Announces that the next `bytes` will be written through other handles, and gives their offset. Nothing else may
    /// be written until the reservation is completed or cancelled.
    pub fn reserve(&mut self, bytes: u64) -> io::Result<u64> {
        let (Some(name), Sharing::Exclusive { .. }) = (self.name.clone(), self.sharing) else {
            unreachable!("only a file of this run alone is written at offsets")
        };
        // Another command of a script may have added to the file, or replaced its contents.
        let offset = self.file.metadata()?.len();
        let mut state = self.record.state();
        let epoch = self.record.epoch_of_writes(&state);
        let range = WrittenRange { offset, bytes, checksum: None, epoch, last_append: None };
        state.attempt(JournalEvent::Reservation { name, range }, || Ok(true)).map(|_| offset)
    }

    /// Goes on after the reserved bytes, which have all been written and have this `checksum`.
    pub fn complete_reservation(&mut self, checksum: u32) -> io::Result<()> {
        let Some((name, range)) = self.take_reservation() else { return Ok(()) };
        if let Sharing::Exclusive { end, .. } = &mut self.sharing {
            *end = self.file.seek(SeekFrom::Start(range.end()))?;
        }
        let (range, opening) = (WrittenRange { checksum: Some(checksum), ..range }, String::new());
        self.record.state().attempt(JournalEvent::Growth { name, range, opening }, || Ok(true)).map(drop)
    }

    /// Cuts off whatever has been written of the reserved bytes.
    pub fn cancel_reservation(&mut self) -> io::Result<()> {
        self.take_reservation().map_or(Ok(()), |(_, range)| self.file.set_len(range.offset))
    }

    fn take_reservation(&self) -> Option<(String, WrittenRange)> {
        let name = self.name.clone()?;
        let range = self.record.state().files.get_mut(&name)?.version.reserved.take()?;
        Some((name, range))
    }

    pub fn sync(&self) -> io::Result<()> {
        if self.name.is_some() { self.file.sync_data() } else { Ok(()) }
    }
}

impl Write for GrowingFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(name) = &self.name else { return self.file.write(bytes) };
        let mut state = self.record.state();
        let (offset, last_append, opening) = match self.sharing {
            Sharing::Exclusive { end, header_bytes } if end < header_bytes => {
                let written = self.file.write(&bytes[..bytes.len().min((header_bytes - end) as usize)])?;
                self.sharing = Sharing::Exclusive { end: end + written as u64, header_bytes };
                return Ok(written);
            }
            Sharing::Exclusive { end, .. } => (end, None, ""),
            Sharing::Shared { step } => {
                let append = Append { number: state.next_append_number(name), step };
                if state.has_append(name, append) {
                    return Ok(bytes.len());
                }
                let opening =
                    bytes[..bytes.len().min(OPENING_BYTES)].utf8_chunks().next().map_or("", |chunk| chunk.valid());
                (self.file.metadata()?.len(), Some(append), opening)
            }
        };
        let epoch = self.record.epoch_of_writes(&state);
        let growth = |offset: u64, bytes: &[u8]| {
            let checksum = Some(crc32fast::hash(bytes));
            let range = WrittenRange { offset, bytes: bytes.len() as u64, checksum, epoch, last_append };
            JournalEvent::Growth { name: name.clone(), range, opening: opening.into() }
        };
        let (mut written, mut end) = (0, 0);
        let is_as_announced = state.attempt(growth(offset, bytes), || {
            written = self.file.write(bytes)?;
            end = if last_append.is_some() { self.file.stream_position()? } else { offset + written as u64 };
            Ok(written == bytes.len() && end == offset + written as u64)
        })?;
        // The disk is filling up, or another program has appended at the same moment.
        if !is_as_announced {
            state.attempt(growth(end - written as u64, &bytes[..written]), || Ok(true))?;
        }
        if let Sharing::Exclusive { end: position, .. } = &mut self.sharing {
            *position = end;
        }
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
