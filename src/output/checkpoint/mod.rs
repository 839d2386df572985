//! Checkpoints: all the state of a run in one file, which does not depend on ranks or devices. A grid's has this form:
//!
//! | bytes | content, little-endian |
//! | --- | --- |
//! | 8 | `SLABWISE` |
//! | 4 | the format's version |
//! | 4 | the length of the header |
//! | that length | the header as JSON, padded with spaces so that the fields start on a page |
//! | 4 | the CRC-32 of all the above, which every version keeps as it is |
//! | per field | its array, with x fastest |
//! | 4 per field | the CRC-32 of each array |

pub mod particles;
mod preamble;
mod read;
#[cfg(test)]
mod tests;

pub use read::{Checkpoint, CheckpointSearch};

use super::{FileRecord, names};
use crate::error::Result;
use crate::grid::{Ends, GridGeometry, StepperState};
use crate::math::Precision;
use crate::physics::invariants::DriftBaseline;
use preamble::Format;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

const FORMAT: Format = Format { signature: b"SLABWISE", version: 1 };
const WORD: usize = size_of::<u32>();

const _: () = assert!(cfg!(target_endian = "little"), "arrays are written as they lie in memory");

/// The values of a resolved case, by their dotted keys.
pub type CaseValues = BTreeMap<String, Value>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckpointHeader {
    pub position: StepperState,
    pub precision: Precision,
    pub dimensions: usize,
    pub points: [usize; 3],
    pub spacing: [f64; 3],
    pub origin: [f64; 3],
    /// The ends of the axes. The arrays include the absorbing layers that lie beyond them.
    #[serde(default)]
    pub ends: Ends,
    /// The checksum of a stretched or a curved grid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mesh: Option<u32>,
    pub fields: Vec<String>,
    pub case: CaseValues,
    /// What resumed jobs have changed of the case so far.
    pub changes: Vec<Change>,
    /// The tables that got a row at this step only because the run ended here.
    pub closed_tables: Vec<String>,
    /// What the drift of each conserved total is measured from.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub invariants: BTreeMap<String, DriftBaseline>,
}

/// A key of the case that has another value from some step on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub step: u64,
    pub key: String,
    pub from: Option<Value>,
    pub to: Option<Value>,
}

impl Change {
    /// The keys whose values differ between the settings `then` and `now`, from this `step` on.
    pub fn between(then: &CaseValues, now: &CaseValues, step: u64) -> Vec<Self> {
        let mut keys: Vec<&str> = then.keys().chain(now.keys()).map(String::as_str).collect();
        keys.sort_unstable();
        keys.dedup();
        let change =
            |key: &str| Self { step, key: key.into(), from: then.get(key).cloned(), to: now.get(key).cloned() };
        keys.into_iter().filter(|&key| then.get(key) != now.get(key)).map(change).collect()
    }

    /// Whether the change can affect what the run computes or writes. The checkpoints' schedule and the cut cannot.
    pub fn affects_results(&self) -> bool {
        !self.key.starts_with("output.checkpoints") && self.key != "grid.ranks"
    }

    /// Whether the change only moves the end of the run.
    pub fn is_of_end(&self) -> bool {
        ["time.steps", "time.end"].contains(&self.key.as_str())
    }
}

impl std::fmt::Display for Change {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|value| value.as_ref().map_or("nothing".into(), Value::to_string));
        write!(out, "{} changes from {from:.100} to {to:.100}", self.key)
    }
}

impl CheckpointHeader {
    pub fn geometry(&self) -> GridGeometry {
        let Self { dimensions, points, spacing, origin, ends, mesh, .. } = *self;
        GridGeometry { dimensions, points, spacing, origin, ends, is_mapped: mesh.is_some() }
    }

    /// Whether the header describes a grid that some valid case could have.
    fn is_valid(&self) -> bool {
        let fits = |axis: usize| {
            let most = if axis < self.dimensions { GridGeometry::MOST_POINTS_PER_AXIS as usize } else { 1 };
            (1..=most).contains(&self.points[axis]) && self.ends.layers[axis].iter().all(|&layer| layer < most)
        };
        (1..=3).contains(&self.dimensions) && (0..3).all(fits) && !self.fields.is_empty()
    }

    fn array_bytes(&self) -> u64 {
        let sizes = self.geometry().with_layers().size();
        sizes.iter().fold(self.precision.bytes() as u64, |bytes, &count| bytes.saturating_mul(count as u64))
    }

    /// Writes all but the arrays and their checksums, and gives the offset at which each array starts.
    pub(super) fn lay_out(&self, path: &Path) -> io::Result<Vec<u64>> {
        let bytes = FORMAT.preamble(self)?;
        let mut file = File::create(path)?;
        file.write_all(&bytes)?;
        let offset = |array: usize| bytes.len() as u64 + array as u64 * self.array_bytes();
        file.set_len(offset(self.fields.len()) + (self.fields.len() * WORD) as u64)?;
        Ok((0..self.fields.len()).map(offset).collect())
    }
}

/// Completes a file whose arrays all ranks have written.
pub(super) fn write_checksums(path: &Path, checksums: &[u32]) -> io::Result<()> {
    let (file, bytes) = (File::options().write(true).open(path)?, bytemuck::cast_slice(checksums));
    file.write_all_at(bytes, file.metadata()?.len().saturating_sub(bytes.len() as u64))?;
    file.sync_all()
}

/// Removes all but the `kept` newest checkpoints of an output `folder`.
pub fn prune(folder: &Path, record: &FileRecord, kept: usize) -> Result<()> {
    names::CHECKPOINTS.list(folder)?.into_iter().skip(kept).try_for_each(|(_, path)| record.remove(&path))
}
