//! The view of a case from which a physics reads its own keys.

use super::document::{Document, read, section, table_of};
use super::grid::FaceValues;
use super::initial::FieldInput;
use super::mesh::{MappedGrid, Mesh};
use crate::error::Result;
use crate::grid::GridGeometry;
use crate::math::Precision;
use crate::math::formula::Constants;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::path::PathBuf;
use toml::{Table, Value};

/// A case whose constants and grid have been read.
pub struct CaseReader<'a> {
    pub document: &'a Document,
    pub constants: &'a Constants,
    pub precision: Precision,
    /// The grid, to which a physics may add absorbing layers.
    pub geometry: GridGeometry,
    pub mesh: Option<Mesh>,
    pub faces: FaceValues,
    /// The run that is being resumed, if the physics takes defaults from it.
    pub earlier: Option<EarlierRun<'a>>,
    pub input: PhysicsInput,
    pub warnings: Vec<String>,
}

/// What a case keeps of the table of its physics, besides the physics itself.
#[derive(Clone, Debug, Default)]
pub struct PhysicsInput {
    /// The table with its defaults filled in, for the resolved case.
    pub table: Table,
    /// The values of the coefficient fields, which are stored right after the fields that snapshots show.
    pub coefficients: Vec<FieldInput>,
    /// Any other files that the table names.
    pub files: Vec<PathBuf>,
}

/// The values of a resolved case by their dotted keys, as a checkpoint stores them.
pub type StoredSettings = BTreeMap<String, serde_json::Value>;

#[derive(Clone, Copy)]
pub struct EarlierRun<'a> {
    pub settings: &'a StoredSettings,
    pub dt: f64,
}

impl CaseReader<'_> {
    pub fn section(&self, key: &str) -> Result<Table> {
        section(self.document, key)
    }

    /// Reads the `given` keys of the physics' table `name`, and keeps them with their defaults for the resolved case.
    pub fn settings<T: DeserializeOwned + Serialize>(&mut self, name: &str, given: Table) -> Result<T> {
        read(name, given).inspect(|settings| self.input.table = table_of(settings))
    }

    pub fn grid(&self) -> MappedGrid<'_> {
        MappedGrid { geometry: self.geometry, mesh: self.mesh.as_ref() }
    }

    /// The value that `key` had in the [`earlier`](Self::earlier) run.
    pub fn stored(&self, key: &str) -> Option<Value> {
        Value::try_from(self.earlier?.settings.get(key)?).ok()
    }

    pub fn warn(&mut self, key: &str, message: String) {
        self.warnings.push(format!("{}: {key}: {message}", self.document.place(key)));
    }
}
