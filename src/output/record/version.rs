//! What the record knows of one file: which of its bytes the run has written, and how to prove that they are still there.

use crate::comm::checksum::concatenated;
use crc32fast::Hasher;
use serde::{Deserialize, Serialize};
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// Up to this size, a file is read to prove that the run wrote it. Of a larger one, an unchanged size and time of
/// modification will do.
const SMALL_FILE: u64 = 16 << 20;
/// Writes are merged into ranges of about this size at most, which bounds what must be read to check a file's end.
const LONGEST_RANGE: u64 = 16 << 20;

/// The content of a file from its creation until it is replaced.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Version {
    /// The epoch (see `rewind.rs`) in which the run created the file, or `None` if it has only appended to it.
    pub created: Option<u64>,
    /// The length of a header that the run rewrites in place, and that therefore has no checksum.
    pub header_bytes: u64,
    /// The bytes that the run has written, in the order of the file.
    #[serde(rename = "segments")]
    pub ranges: Vec<WrittenRange>,
    /// The range that ranks are filling at their own offsets. It has no checksum yet, and may have holes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserved: Option<WrittenRange>,
    /// When a large file was last modified, in seconds since 1970, if the run had finished with it by then.
    pub modified: Option<i64>,
    /// Whether a resumed job has changed the case since the file was created.
    pub is_of_earlier_case: bool,
}

/// Consecutive bytes that the run has written.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct WrittenRange {
    pub offset: u64,
    pub bytes: u64,
    /// The CRC-32 of the bytes. A large file that many ranks have written has none.
    pub checksum: Option<u32>,
    pub epoch: u64,
    /// In a file that others may append to as well, the last append within the range.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_append: Option<Append>,
}

/// One of a run's appends to a shared file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Append {
    /// How many appends the run has made to this file, counting this one.
    pub number: u64,
    /// The steps that the run had made.
    pub step: u64,
}

/// The header of a finished file, and the parts whose checksums its writer already has.
#[derive(Default)]
pub struct FileLayout {
    /// See [`Version::header_bytes`].
    pub header_bytes: u64,
    /// The parts after the header that need not be read for the file's checksum.
    pub known: Vec<KnownBytes>,
}

#[derive(Clone, Copy)]
pub struct KnownBytes {
    pub offset: u64,
    pub bytes: u64,
    pub checksum: u32,
}

impl FileLayout {
    /// The CRC-32 of all that follows the header in the file at `path`, which has this `length`.
    fn checksum(&self, path: &Path, length: u64) -> Option<u32> {
        let (mut parts, mut whole, mut done) = (self.known.clone(), 0, self.header_bytes);
        parts.sort_unstable_by_key(|part| part.offset);
        for part in parts {
            let gap = part.offset.checked_sub(done)?;
            whole = if gap == 0 { whole } else { concatenated(whole, checksum(path, done, gap)?, gap) };
            (whole, done) = (concatenated(whole, part.checksum, part.bytes), part.offset + part.bytes);
        }
        let rest = length.saturating_sub(done);
        Some(concatenated(whole, checksum(path, done, rest)?, rest))
    }
}

impl WrittenRange {
    pub fn end(&self) -> u64 {
        self.offset + self.bytes
    }

    pub fn is_in_file(&self, path: &Path) -> bool {
        self.checksum.is_some() && self.checksum == checksum(path, self.offset, self.bytes)
    }

    /// The part before the offset `end`, with the checksum of what the file holds there.
    pub fn shortened(self, path: &Path, end: u64) -> Self {
        let bytes = end - self.offset;
        Self { bytes, checksum: checksum(path, self.offset, bytes), last_append: None, ..self }
    }
}

impl Version {
    pub fn of_whole_file(path: &Path, layout: &FileLayout, epoch: u64) -> io::Result<Self> {
        let (metadata, header_bytes) = (path.metadata()?, layout.header_bytes);
        let (offset, modified) = (header_bytes, modification_time(&metadata));
        let bytes = metadata.len().saturating_sub(offset);
        let checksum = modified.map_or_else(|| layout.checksum(path, metadata.len()), |_| None);
        let ranges = vec![WrittenRange { offset, bytes, checksum, epoch, last_append: None }];
        Ok(Self { created: Some(epoch), header_bytes, ranges, modified, ..Self::default() })
    }

    pub fn add(&mut self, new: WrittenRange) {
        (self.modified, self.reserved) = (None, None);
        let is_before = |last: &WrittenRange| (last.end(), last.epoch) == (new.offset, new.epoch);
        let last = self.ranges.last_mut().filter(|last| is_before(last) && last.bytes < LONGEST_RANGE);
        match last.and_then(|last| Some((last.checksum?, new.checksum?, last))) {
            Some((first, second, last)) => {
                let (bytes, checksum) = (last.bytes + new.bytes, Some(concatenated(first, second, new.bytes)));
                *last = WrittenRange { bytes, checksum, last_append: new.last_append.or(last.last_append), ..*last };
            }
            None => self.ranges.push(new),
        }
    }

    /// Counts what a killed job has left in its reserved range as written, unless the file has since grown beyond that.
    pub fn settle_reservation(&mut self, path: &Path) {
        let Some(range) = self.reserved.take() else { return };
        let length = path.metadata().map_or(0, |found| found.len());
        if range.offset < length && length <= range.end() {
            self.add(range.shortened(path, length));
        }
    }

    /// Whether the run has written every byte that the file at `path` holds from the offset `start` on.
    pub fn proves(&self, path: &Path, start: u64) -> bool {
        let Ok(metadata) = path.metadata() else { return false };
        let mut proven = start.max(self.header_bytes);
        if self.modified.is_some() && self.modified == modification_time(&metadata) {
            return self.ranges.last().is_some_and(|last| last.end() == metadata.len());
        }
        for range in &self.ranges {
            if proven < metadata.len() && range.end() > proven {
                if range.offset > proven || !range.is_in_file(path) {
                    return false;
                }
                proven = range.end();
            }
        }
        metadata.is_file() && proven >= metadata.len()
    }

    /// Whether the last bytes that the run wrote before the offset `end` have since been changed.
    pub fn is_changed_before(&self, path: &Path, end: u64) -> bool {
        let last = self.ranges.iter().rfind(|range| range.end() <= end);
        last.is_some_and(|last| last.checksum.is_some() && !last.is_in_file(path))
    }

    /// Forgets what lies past the offset `end`. Call it before the file is cut there.
    pub fn cut(&mut self, path: &Path, end: u64) {
        self.modified = None;
        self.ranges.retain(|range| range.offset < end);
        if let Some(last) = self.ranges.pop_if(|last| last.end() > end).filter(|last| last.is_in_file(path)) {
            self.ranges.push(last.shortened(path, end));
        }
    }

    /// Notes the time of a large file that the run has filled, so that proving it later needs no reading.
    pub fn close(&mut self, path: &Path) {
        let end = self.ranges.iter().try_fold(self.header_bytes, |end, next| (next.offset <= end).then(|| next.end()));
        let metadata = path.metadata().ok().filter(|found| self.created.is_some() && Some(found.len()) == end);
        self.modified = metadata.as_ref().and_then(modification_time);
    }

    /// Moves the version to epoch 0, so that no resumed job undoes it.
    pub fn make_permanent(&mut self) {
        (self.created, self.is_of_earlier_case) = (self.created.map(|_| 0), false);
        self.ranges.iter_mut().for_each(|range| (range.epoch, range.last_append) = (0, None));
    }
}

/// The time of modification, if the file is too large to be verified by its checksum.
fn modification_time(metadata: &Metadata) -> Option<i64> {
    (metadata.len() > SMALL_FILE).then(|| metadata.mtime())
}

/// The CRC-32 of this many `bytes` of a file from `offset` on, if the file has them.
pub fn checksum(path: &Path, offset: u64, bytes: u64) -> Option<u32> {
    // Opening a pipe would wait for a writer.
    let mut file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    file.seek(SeekFrom::Start(offset)).ok()?;
    let (mut hasher, mut buffer, mut left) = (Hasher::new(), vec![0; bytes.min(1 << 20) as usize], bytes);
    while left > 0 {
        let length = left.min(buffer.len() as u64) as usize;
        file.read_exact(&mut buffer[..length]).ok()?;
        hasher.update(&buffer[..length]);
        left -= length as u64;
    }
    Some(hasher.finalize())
}
