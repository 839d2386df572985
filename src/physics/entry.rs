//! An entry of the table [`PHYSICS`]: what is known of a physics before its keys are read.

use super::{PHYSICS, Physics};
use crate::error::{Cause, Error, Result};
use crate::grid::GridGeometry;
use crate::input::document::Document;
use crate::input::reader::{CaseReader, StoredSettings};
use crate::math::formula::Constants;
use std::sync::Arc;

pub struct PhysicsEntry {
    /// The value of the key `physics`, and the name of the table with the physics' own keys.
    pub name: &'static str,
    /// Reads that table, and what `[boundary]` says of the faces.
    pub read: fn(&mut CaseReader) -> Result<Arc<dyn Physics>>,
    pub features: &'static [Feature],
    /// Before anything but the constants is read, rewrites the physics' own spellings of keys that all physics share.
    pub normalize: fn(&mut Document, &Constants) -> Result<()>,
    /// Warns if a checkpoint of this physics, with these settings, grid and time, is a poor start for a new run.
    pub warn_of_new_start: fn(&StoredSettings, &GridGeometry, f64),
}

/// What only some physics can do. A case that asks another physics for it is refused.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    BoundedFaces,
    MappedGrids,
    StartTime,
    Spectra,
    OpenCfdFiles,
    /// A resumed run reads its case again, with [`CaseReader::earlier`].
    StoredDefaults,
}

impl PhysicsEntry {
    /// The entry of a physics without features.
    pub const fn new(name: &'static str, read: fn(&mut CaseReader) -> Result<Arc<dyn Physics>>) -> Self {
        Self { name, read, features: &[], normalize: |_, _| Ok(()), warn_of_new_start: |_, _, _| {} }
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        PHYSICS.iter().find(|entry| entry.name == name)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Refuses `key` unless the physics has the `feature`, which the message calls `what`.
    pub fn require(&self, feature: Feature, key: &str, what: &str) -> Result<()> {
        if self.has(feature) {
            return Ok(());
        }
        let able: Vec<_> = PHYSICS.iter().filter(|entry| entry.has(feature)).map(|entry| entry.name).collect();
        let message = format!("only physics = \"{}\" has {what}", able.join("\" or \""));
        Err(Error::new(Cause::Unsupported, message).at_key(key))
    }
}
