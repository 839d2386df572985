//! The checksums of a run's input files, by which a resumed job notices that one has changed.

use crate::comm::{Communicator, checksum, chunk_bytes};
use crate::error::{Context, Result};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// A file's length and CRC-32 as text, unless it is absent or cannot be read twice, like a pipe.
/// The ranks share the reading of a large one. Every rank calls this.
pub fn checksum_of_input(comm: &Communicator, path: &Path) -> Result<Option<String>> {
    let found = comm.on_root(|| Ok(path.metadata().ok().filter(|found| found.is_file()).map(|found| found.len())))?;
    let Some(length) = found else { return Ok(None) };
    let mut file = None;
    let read = |offset: u64, bytes: &mut [u8]| {
        let file = match &file {
            Some(file) => file,
            None => &*file.insert(File::open(path)?),
        };
        file.read_exact_at(bytes, offset)
    };
    let part = checksum::local_contribution(comm, length, chunk_bytes(), read);
    let part = comm.agree(part.or_input(format_args!("cannot read {}", path.display())))?;
    Ok(Some(format!("checksum {:08x} of {length} bytes", checksum::combine(comm, &[part])[0])))
}
