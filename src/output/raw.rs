//! `data/NNNNN.dat`: the fields as bare f64, numbered in order.
//!
//! Such a file says nothing of itself, so `data.json` describes the files, and marks them as written by Slabwise.

use super::inventory::{foreign_file_error, read_metadata};
use super::names::{self, entries};
use super::{Destination, FileRecord, FrameFormat, PROGRAM};
use crate::error::Result;
use crate::input::document::require;
use serde_json::json;
use std::path::Path;

pub(super) fn name(number: u64) -> String {
    format!("{number:05}.dat")
}

pub(super) fn number(file: &str) -> Option<u64> {
    file.strip_suffix(".dat")?.parse().ok().filter(|&number| name(number) == file)
}

pub(super) fn write_metadata(folder: &Path, record: &FileRecord, frames: &FrameFormat, steps: u64) -> Result<()> {
    let (fields, shape) = (&frames.fields, frames.geometry.array_shape());
    let metadata = json!({ "program": PROGRAM, "steps": steps, "fields": fields, "shape": shape, "dtype": "<f8" });
    record.write(&folder.join(names::RAW_METADATA), format!("{metadata}\n"))
}

/// The steps from one file to the next, if Slabwise has written the files in `folder`.
pub(super) fn interval(folder: &Path) -> Option<u64> {
    read_metadata(folder, names::RAW_METADATA)?["steps"].as_u64()
}

impl Destination {
    /// Refuses a folder in which files written every `steps` would replace another program's, or, in a run that
    /// `is_resumed`, be numbered otherwise than the earlier ones.
    pub fn check_raw(&self, steps: u64, is_resumed: bool) -> Result<()> {
        let data = self.path.join(names::RAW);
        let Some(earlier) = interval(&self.path) else {
            let files = entries(&data)?.into_iter().filter(|(name, _)| number(name).is_some());
            let mut candidates = files.map(|(_, path)| path).chain([self.path.join(names::RAW_METADATA)]);
            let taken = candidates.find(|path| path.symlink_metadata().is_ok());
            return taken.map_or(Ok(()), |path| Err(foreign_file_error(&path)));
        };
        let cause = format!("the files in {} are numbered by {earlier} steps, so it cannot change", data.display());
        require(!is_resumed || earlier == steps, "output.raw.steps", cause)
    }
}
