//! Adds the frames of one trajectory to another, in Tinker's archive format or in DCD.

use super::dcd;
use crate::error::{Context, Result};
use crate::output::FileRecord;
use crate::output::atomic_write::cannot_write;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::Path;

/// Appends the frames of `source` to `target`. Returns false, and appends nothing, if their frames differ in size.
pub fn append_trajectory(record: &FileRecord, source: &Path, target: &Path) -> Result<bool> {
    let is_dcd = source.extension().is_some_and(|extension| extension == "dcd");
    let header = |path: &Path| if is_dcd { dcd::read_header(path).ok() } else { read_archive_header(path) };
    let Some(added) = header(source) else { return Ok(true) };
    let is_empty = target.metadata().is_ok_and(|found| found.len() == 0);
    let earlier = header(target).filter(|found| (found.atoms, found.has_cell) == (added.atoms, added.has_cell));
    if earlier.is_none() && !is_empty {
        return Ok(false);
    }
    let mut writer = BufWriter::with_capacity(16 << 20, record.append(target)?);
    let mut append = || {
        let mut frames = File::open(source)?;
        frames.seek(SeekFrom::Start(if is_empty { 0 } else { added.header_bytes }))?;
        io::copy(&mut frames, &mut writer)?;
        writer.flush()?;
        earlier.filter(|_| is_dcd).map_or(Ok(()), |header| dcd::count_all_frames(target, header))?;
        writer.get_ref().sync()
    };
    append().or_system(cannot_write(target)).map(|()| true)
}

/// Makes the header of a DCD file count the frames that it holds. Other or read-only files stay as they are.
pub fn recount_frames(path: &Path) {
    let _ = dcd::read_header(path).and_then(|header| dcd::count_all_frames(path, header));
}

/// The layout of a trajectory file, as read from its start.
#[derive(Clone, Copy)]
pub(super) struct TrajectoryHeader {
    /// The bytes before the first frame.
    pub header_bytes: u64,
    pub atoms: u64,
    /// Whether each frame of a DCD file starts with its cell.
    pub has_cell: bool,
}

/// A Tinker archive has no header of its own, and each frame starts with its number of atoms.
fn read_archive_header(path: &Path) -> Option<TrajectoryHeader> {
    let line = BufReader::new(File::open(path).ok()?.take(1 << 16)).split(b'\n').next()?.ok()?;
    let atoms = String::from_utf8_lossy(&line).split_whitespace().next()?.parse().ok()?;
    Some(TrajectoryHeader { header_bytes: 0, atoms, has_cell: false })
}
