//! `[initial]`: a number, a formula or a file for each field.

use super::array::ArrayFile;
use super::document::{Document, file_of, file_value, read, refusal};
use super::mesh::{Ground, Mesh};
use crate::error::{Result, suggestion};
use crate::grid::{Fields, Geometry};
use crate::math::formula::number::Finite;
use crate::math::formula::syntax::{Token, tokens};
use crate::math::formula::{AXES, Constants, Formula, Points, Variables};
use crate::physics;
use crate::physics::flow::{FIELDS, Profile};
use ndarray::Array3;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::{Table, Value};

/// The initial values of one field.
#[derive(Clone, Debug)]
pub struct Initial {
    key: String,
    field: String,
    values: Values,
}

#[derive(Clone, Debug)]
enum Values {
    Number(f64),
    Formula(String, Formula),
    /// An absolute path.
    File(PathBuf),
    Profile(Arc<Profile>),
}

/// One entry per field, and the names given for fields that the switches leave out.
pub fn read_all(
    mut given: Table,
    physics: &physics::Settings,
    constants: &Constants,
    document: &Document,
) -> Result<(Vec<Initial>, Vec<String>)> {
    let every_term = physics::Settings::Mhd(physics::mhd::Settings::with_every_field());
    let possible = if physics.name() == every_term.name() { every_term.fields() } else { physics.shown_fields() };
    check_names(&given, &possible, &possible.join(" "))?;
    let read_one =
        |field: &str| Initial::read(&key(field), field, given.remove(field).unwrap_or(0.into()), constants, document);
    let initial = physics.shown_fields().into_iter().map(read_one).collect::<Result<_>>()?;
    Ok((initial, given.keys().cloned().collect()))
}

/// Refuses a field that is none of the `possible` ones, which the message lists as `listed`.
pub fn check_names(given: &Table, possible: &[&str], listed: &str) -> Result<()> {
    let Some(name) = given.keys().find(|name| !possible.contains(&name.as_str())) else { return Ok(()) };
    let nearest = suggestion(name, possible.iter().copied().chain(["from"]));
    Err(refusal(&key(name), format!("unknown field{nearest} (the fields are {listed})")))
}

fn key(field: &str) -> String {
    format!("initial.{field}")
}

impl Values {
    fn read(key: &str, value: Value, constants: &Constants, document: &Document) -> Result<Self> {
        match value {
            Value::String(text) if text.ends_with(".npy") || text.ends_with(".h5") => {
                Err(refusal(key, format!("a file is given as {{ file = {text:?} }}")))
            }
            Value::String(text) => {
                let formula =
                    Formula::parse(&text, constants, Variables::Coordinates).map_err(|error| error.at_key(key))?;
                Ok(Self::Formula(text, formula))
            }
            Value::Table(_) => document.path_of(key, file_of(key, value)?).map(Self::File),
            Value::Integer(_) | Value::Float(_) => read(key, value).map(|Finite(number)| Self::Number(number)),
            _ => Err(refusal(key, "must be a number, a formula in quotes, or { file = \"...\" }")),
        }
    }
}

impl Initial {
    pub fn read(key: &str, field: &str, value: Value, constants: &Constants, document: &Document) -> Result<Self> {
        Ok(Self { key: key.into(), field: field.into(), values: Values::read(key, value, constants, document)? })
    }

    /// A field of a flow's `profile`.
    pub fn profile(key: &str, field: &str, profile: Arc<Profile>) -> Self {
        Self { key: key.into(), field: field.into(), values: Values::Profile(profile) }
    }

    pub fn is_profile(word: &str) -> bool {
        word.trim().eq_ignore_ascii_case("profile")
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Its value, if it is given as one number.
    pub fn number(&self) -> Option<f64> {
        if let Values::Number(value) = self.values { Some(value) } else { None }
    }

    /// Whether it may vary along `axis` by more than noise.
    pub fn may_slope_along(&self, axis: usize) -> bool {
        let is_coordinate = |token: &Token| matches!(token, Token::Name(name) if name.eq_ignore_ascii_case(AXES[axis]));
        match &self.values {
            Values::Number(_) => false,
            Values::Formula(text, _) => tokens(text).into_iter().flatten().any(|(token, _)| is_coordinate(&token)),
            _ => true,
        }
    }

    pub fn file(&self) -> Option<&Path> {
        match &self.values {
            Values::File(path) => Some(path),
            _ => None,
        }
    }

    /// Whether its file, if it has one, fits the grid. Only the header is read.
    pub fn check(&self, geometry: &Geometry) -> Result<()> {
        let Some(path) = self.file() else { return Ok(()) };
        ArrayFile::open(path, &self.field, geometry).map(drop).map_err(|error| error.at_key(&self.key))
    }

    /// Sets field `number`. Every rank calls this.
    pub fn fill(&self, fields: &mut Fields, number: usize, mesh: Option<&Mesh>) -> Result<()> {
        let geometry = fields.geometry;
        let ground = Ground { geometry, mesh };
        let filled = match &self.values {
            Values::Number(value) => fields.compute(number, |piece| Ok(Array3::from_elem(piece.shape(), *value))),
            Values::Formula(_, formula) => {
                // Keyed on the name, a field's noise does not depend on which other fields exist.
                let stream = crc32fast::hash(self.field.as_bytes()).into();
                fields.compute(number, |piece| {
                    let uniform = geometry.points_of(piece);
                    let mapped = mesh.map(|_| ground.coordinates(piece)).transpose()?;
                    Ok(formula
                        .evaluate(&Points { coordinates: mapped.unwrap_or(uniform.coordinates), ..uniform }, stream))
                })
            }
            Values::Profile(profile) => {
                let field = FIELDS.iter().position(|own| *own == self.field).expect("it is one of them");
                fields.compute(number, |piece| Ok(ground.profile(profile, piece)?.map(|own| own[field])))
            }
            Values::File(path) => {
                let comm = fields.machine.comm.clone();
                let file = comm.agree(ArrayFile::open(path, &self.field, &geometry));
                file.and_then(|file| file.verify(&comm).and_then(|()| fields.fill(number, |piece| file.read(piece))))
            }
        };
        filled.map_err(|error| error.at_key(&self.key))
    }

    /// Its line in the resolved case.
    pub fn entry(&self) -> (String, Value) {
        let value = match &self.values {
            Values::Number(value) => (*value).into(),
            Values::Formula(text, _) => text.as_str().into(),
            Values::Profile(_) => "profile".into(),
            Values::File(path) => file_value(path),
        };
        (self.field.clone(), value)
    }
}
