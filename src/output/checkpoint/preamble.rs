//! The start of every checkpoint: a signature, a version, a header and their checksum.

use super::WORD;
use crate::error::{Context, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

const PREFIX_BYTES: usize = 8 + 2 * WORD;
const PAGE: usize = 4096;
/// The limit is generous: a case file has at most 1 MiB, and a script's journal takes some 50 bytes per value.
const LONGEST_HEADER: u64 = 1 << 30;
const READ_BYTES: u64 = 1 << 16;

pub struct Format {
    pub signature: &'static [u8; 8],
    /// The version that is written. Earlier ones are read as well.
    pub version: u32,
}

pub struct Opened<T> {
    pub file: File,
    pub header: T,
    /// The offset at which the preamble ends, and the length of the file.
    pub start: u64,
    pub length: u64,
}

/// The error of a damaged checkpoint. Unlike an error of input, it makes a search go on to an older file.
pub fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::system(cause)
}

/// Fails with the error of a [`damaged`] checkpoint unless the condition `holds`.
pub fn intact(holds: bool, cause: impl std::fmt::Display) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged(cause)) }
}

impl Format {
    /// The bytes of the preamble, padded so that they fill whole pages.
    pub fn preamble(&self, header: &impl Serialize) -> io::Result<Vec<u8>> {
        let mut text = serde_json::to_vec(header)?;
        let start = (PREFIX_BYTES + text.len() + WORD).next_multiple_of(PAGE);
        text.resize(start - PREFIX_BYTES - WORD, b' ');
        let mut bytes =
            [&self.signature[..], &self.version.to_le_bytes(), &(text.len() as u32).to_le_bytes(), &text].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    pub fn open<T: DeserializeOwned>(&self, path: &Path) -> Result<Opened<T>> {
        // Opening a pipe would wait for a writer.
        let length =
            path.metadata().ok().filter(|file| file.is_file()).ok_or_else(|| damaged("it is not a file"))?.len();
        let file = File::open(path).or_input("cannot open it")?;
        let read = |offset: u64, count: u64| {
            intact(offset + count <= length, "it is cut short within its header")?;
            let mut bytes = vec![0; count as usize];
            file.read_exact_at(&mut bytes, offset).or_system("cannot read it").map(|()| bytes)
        };
        let word = |bytes: &[u8]| u32::from_le_bytes(bytes[..WORD].try_into().expect("it is one word"));
        let prefix = read(0, PREFIX_BYTES as u64)?;
        let foreign = || damaged("it does not start as a checkpoint does, or is of another physics");
        let numbers = prefix.strip_prefix(self.signature).ok_or_else(foreign)?;
        let (version, text_bytes) = (word(numbers), u64::from(word(&numbers[WORD..])));
        let end = PREFIX_BYTES as u64 + text_bytes;
        let expected = word(&read(end, WORD as u64)?);
        intact(text_bytes <= LONGEST_HEADER, "its header has more than 1 GiB")?;
        // The header's length may itself be damaged, so nothing of that size is allocated before the checksum passes.
        let mut checksum = crc32fast::Hasher::new();
        for offset in (0..end).step_by(READ_BYTES as usize) {
            checksum.update(&read(offset, READ_BYTES.min(end - offset))?);
        }
        intact(checksum.finalize() == expected, "the checksum of its header is wrong")?;
        if !(1..=self.version).contains(&version) {
            let known = Vec::from_iter((1..=self.version).map(|known| known.to_string())).join(" and ");
            return Err(Error::input(format!("it has format {version}, but this version reads only {known}")));
        }
        let header =
            serde_json::from_slice(&read(PREFIX_BYTES as u64, text_bytes)?).or_system("its header cannot be read")?;
        Ok(Opened { file, header, start: end + WORD as u64, length })
    }
}
