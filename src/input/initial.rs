//! The values of a field, as `[initial]` and coefficients give them: a number, a formula or a file.

use super::array::ArrayFile;
use super::document::{file_of, file_value, read, refusal};
use super::mesh::{MappedGrid, Mesh};
use super::reader::CaseReader;
use crate::domain::{Global, Region};
use crate::error::{Result, suggestion};
use crate::grid::blocking::OldLevel;
use crate::grid::{Fields, GridGeometry};
use crate::math::formula::number::Finite;
use crate::math::formula::syntax::{Token, tokens};
use crate::math::formula::{AXES, Formula, PointBox, Variables};
use ndarray::Array3;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::{Table, Value};

/// What `[initial]` says of the fields.
#[derive(Clone, Debug, Default)]
pub struct InitialState {
    /// The values of the first stored fields, in order.
    pub fields: Vec<FieldInput>,
    /// The fields that `[initial]` lists. They keep these values even if `initial.from` names another run.
    pub explicit: Vec<String>,
    /// What the old time level of a leapfrog holds, unless all fields come from another run.
    pub history: OldLevel,
}

/// The values of one field.
#[derive(Clone, Debug)]
pub struct FieldInput {
    pub key: String,
    pub field: String,
    pub values: FieldValues,
}

#[derive(Clone, Debug)]
pub enum FieldValues {
    Number(f64),
    /// The text of a formula, and its parsed form.
    Formula(String, Formula),
    /// The absolute path of an array file.
    File(PathBuf),
    /// Values that the physics computes: the word that asks for them in a case, and their generator.
    Generated(&'static str, Arc<dyn FieldGenerator>),
}

/// Computes fields from the settings of a physics, such as a flow's boundary layer.
pub trait FieldGenerator: std::fmt::Debug + Send + Sync {
    fn values(&self, field: &str, grid: MappedGrid, region: &Region<Global>) -> Result<Array3<f64>>;
}

impl InitialState {
    /// Reads the fields with these `names` from the `given` table. A field that it leaves out is 0.
    pub fn read(reader: &CaseReader, mut given: Table, names: &[&str]) -> Result<Self> {
        check_names(&given, names, &names.join(" "))?;
        let explicit = given.keys().cloned().collect();
        let field = |name: &&str| FieldInput::read(reader, "initial", name, given.remove(*name).unwrap_or(0.into()));
        Ok(Self { fields: names.iter().map(field).collect::<Result<_>>()?, explicit, ..Self::default() })
    }
}

/// Refuses a field of `[initial]` that is none of the `possible` ones, which the message gives as `listed`.
pub fn check_names(given: &Table, possible: &[&str], listed: &str) -> Result<()> {
    let Some(name) = given.keys().find(|name| !possible.contains(&name.as_str())) else { return Ok(()) };
    let nearest = suggestion(name, possible.iter().copied().chain(["from"]));
    Err(refusal(&format!("initial.{name}"), format!("unknown field{nearest} (the fields are {listed})")))
}

impl FieldInput {
    pub fn initial(field: &str, values: FieldValues) -> Self {
        Self { key: format!("initial.{field}"), field: field.into(), values }
    }

    /// Reads the `value` of the key `table.field`.
    pub fn read(reader: &CaseReader, table: &str, field: &str, value: Value) -> Result<Self> {
        let key = format!("{table}.{field}");
        let values = match value {
            Value::String(text) if text.ends_with(".npy") || text.ends_with(".h5") => {
                Err(refusal(&key, format!("a file is given as {{ file = {text:?} }}")))
            }
            Value::String(text) => {
                let formula = Formula::parse(&text, reader.constants, Variables::Coordinates);
                Ok(FieldValues::Formula(text, formula.map_err(|error| error.at_key(&key))?))
            }
            Value::Table(_) => reader.document.path_of(&key, file_of(&key, value)?).map(FieldValues::File),
            Value::Integer(_) | Value::Float(_) => read(&key, value).map(|Finite(number)| FieldValues::Number(number)),
            _ => Err(refusal(&key, "must be a number, a formula in quotes, or { file = \"...\" }")),
        }?;
        Ok(Self { key, field: field.into(), values })
    }

    pub fn number(&self) -> Option<f64> {
        if let FieldValues::Number(value) = self.values { Some(value) } else { None }
    }

    /// Whether the field may vary along `axis` by more than noise: it comes from a file or a generator, or its formula
    /// names that coordinate.
    pub fn may_slope_along(&self, axis: usize) -> bool {
        let is_axis = |token: &Token| matches!(token, Token::Name(name) if name.eq_ignore_ascii_case(AXES[axis]));
        match &self.values {
            FieldValues::Number(_) => false,
            FieldValues::Formula(text, _) => tokens(text).into_iter().flatten().any(|(token, _)| is_axis(&token)),
            FieldValues::File(_) | FieldValues::Generated(..) => true,
        }
    }

    pub fn file(&self) -> Option<&Path> {
        if let FieldValues::File(path) = &self.values { Some(path) } else { None }
    }

    /// Refuses a file that does not fit the grid. Only its header is read.
    pub fn check(&self, geometry: &GridGeometry) -> Result<()> {
        let Some(path) = self.file() else { return Ok(()) };
        let opened = ArrayFile::open(path, &self.field, geometry);
        opened.map(drop).map_err(|error| error.at(path.display()).at_key(&self.key))
    }

    /// Sets the stored field with this `number`. Every rank calls this.
    pub fn fill(&self, fields: &mut Fields, number: usize, mesh: Option<&Mesh>) -> Result<()> {
        let geometry = fields.geometry;
        let grid = MappedGrid { geometry, mesh };
        let filled = match &self.values {
            FieldValues::Number(value) => fields.compute(number, |piece| Ok(Array3::from_elem(piece.shape(), *value))),
            FieldValues::Formula(_, formula) => {
                // The random stream is chosen by the field's name, so its noise does not depend on which other fields
                // exist.
                let stream = crc32fast::hash(self.field.as_bytes()).into();
                fields.compute(number, |piece| {
                    let uniform = geometry.points_of(piece);
                    let mapped = mesh.map(|_| grid.coordinates(piece)).transpose()?;
                    let points = PointBox { coordinates: mapped.unwrap_or(uniform.coordinates), ..uniform };
                    Ok(formula.evaluate(&points, stream))
                })
            }
            FieldValues::Generated(_, source) => {
                fields.compute(number, |piece| source.values(&self.field, grid, piece))
            }
            FieldValues::File(path) => {
                let file = ArrayFile::open(path, &self.field, &geometry).map_err(|error| error.at(path.display()));
                fields.machine.comm.agree(file).and_then(|file| file.fill(fields, number, path))
            }
        };
        filled.map_err(|error| error.at_key(&self.key))
    }

    /// The field's name and value in the resolved case.
    pub fn entry(&self) -> (String, Value) {
        let value = match &self.values {
            FieldValues::Number(value) => (*value).into(),
            FieldValues::Formula(text, _) => text.as_str().into(),
            FieldValues::Generated(word, _) => (*word).into(),
            FieldValues::File(path) => file_value(path),
        };
        (self.field.clone(), value)
    }
}
