//! `OCFD<step>.dat`: states as OpenCFD-SCU saves them, in Fortran records of one plane each.
//!
//! Such a file does not say who wrote it, so `opencfd.json` marks those of a folder as written by Slabwise.

use super::inventory::{foreign_file_error, read_metadata};
use super::names::{self, entries};
use super::{Destination, FileRecord, FrameFormat, PROGRAM};
use crate::domain::Clock;
use crate::error::Result;
use crate::input::fortran::{self, MARKER, MARKERS};
use serde_json::json;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub(super) fn step(file: &str) -> Option<u64> {
    file.strip_prefix("OCFD")?.strip_suffix(".dat")?.parse().ok().filter(|&step| names::opencfd_state(step) == file)
}

/// Writes all but the values, and gives the offset at which each field starts.
pub(super) fn lay_out(frames: &FrameFormat, path: &Path, clock: Clock) -> io::Result<Vec<u64>> {
    let [nx, ny, nz] = frames.lattice.points.map(|points| points as u64);
    let (file, plane) = (File::create(path)?, size_of::<f64>() as u64 * nx * ny);
    let head = fortran::record(&[&fortran::integer(clock.step)?[..], &clock.time.to_le_bytes()].concat());
    file.write_all_at(&head, 0)?;
    let values = |record: u64| head.len() as u64 + record * (plane + MARKERS) + MARKER;
    for start in (0..frames.fields.len() as u64 * nz).map(values) {
        file.write_all_at(&fortran::integer(plane)?, start - MARKER)?;
        file.write_all_at(&fortran::integer(plane)?, start + plane)?;
    }
    Ok((0..frames.fields.len() as u64).map(|field| values(field * nz)).collect())
}

pub(super) fn write_metadata(folder: &Path, record: &FileRecord, frames: &FrameFormat) -> Result<()> {
    let metadata = json!({ "program": PROGRAM, "fields": frames.fields, "points": frames.lattice.points });
    record.write(&folder.join(names::OPENCFD_METADATA), format!("{metadata}\n"))
}

impl Destination {
    /// Refuses a folder in which these files might replace another program's.
    pub fn check_opencfd(&self) -> Result<()> {
        let is_taken = |(name, _): &(String, _)| step(name).is_some() || name == names::OPENCFD_METADATA;
        let is_ours = read_metadata(&self.path, names::OPENCFD_METADATA).is_some();
        let taken = entries(&self.path)?.into_iter().find(is_taken).filter(|_| !is_ours);
        taken.map_or(Ok(()), |(_, path)| Err(foreign_file_error(&path)))
    }
}
