//! What `[[wave.sources]]` and `[wave.receivers]` have in common: positions and files.

use crate::error::{Error, Result};
use crate::grid::Geometry;
use crate::input::columns::{Columns, Names};
use crate::input::document::{Document, is_wanted, refusal, table};
use crate::input::grid;
use crate::math::formula::number::Finite;
use crate::math::formula::{AXES, Constants};
use crate::physics::wave::{Survey, TOLERANCE};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use toml::{Table, Value};

/// A list of coordinates.
#[derive(Deserialize, Serialize)]
pub struct Position(Vec<Finite>);

/// What the keys refer to.
pub struct Site<'a> {
    pub geometry: &'a Geometry,
    pub constants: &'a Constants,
    pub document: &'a Document,
}

impl Site<'_> {
    /// From the values of `wave.sources` and `wave.receivers`, which it also gives as the resolved case has them.
    pub fn survey(&self, sources: Option<Value>, receivers: Option<Value>) -> Result<(Survey, Table)> {
        let mut survey = Survey::default();
        let sources = sources.filter(is_wanted).map(|given| self.sources(given, &mut survey)).transpose()?;
        let receivers = receivers.filter(is_wanted).map(|given| self.receivers(given, &mut survey)).transpose()?;
        Ok((survey, table([("sources", sources), ("receivers", receivers)])))
    }

    pub(super) fn position(&self, key: &str, Position(given): &Position) -> Result<[f64; 3]> {
        let position = grid::position(key, given, self.geometry)?;
        self.check_inside(position).map(|()| position).map_err(|error| error.at_key(key))
    }

    pub(super) fn check_inside(&self, position: [f64; 3]) -> Result<()> {
        for axis in (0..3).filter(|&axis| self.geometry.active()[axis]) {
            let (low, slack) = (self.geometry.origin[axis], TOLERANCE * self.geometry.spacing[axis]);
            let (high, name, place) = (low + self.geometry.length(axis), AXES[axis], position[axis]);
            if !(low - slack..=high + slack).contains(&place) {
                return Err(Error::input(format!("{name} = {place} is outside the grid, which spans {low} to {high}")));
            }
        }
        Ok(())
    }

    /// The path that the resolved case has.
    pub(super) fn absolute(&self, key: &str, file: &Path) -> Result<PathBuf> {
        let path = self.document.path_of(key, file)?;
        if path.to_str().is_some() { Ok(path) } else { Err(refusal(key, "the path must be valid UTF-8")) }
    }
}

/// Reads a file, and hands its rows to `check` one by one.
pub(super) fn rows(
    (key, path): (&str, &Path),
    (wanted, most): (&[Names], usize),
    mut check: impl FnMut([f64; 3]) -> Result<()>,
) -> Result<Vec<[f64; 3]>> {
    let columns = Columns::read(path, wanted, most).map_err(|error| error.at_key(key))?;
    for (number, &row) in columns.rows.iter().enumerate() {
        check(row).map_err(|error| error.at(columns.place(number)).at(path.display()).at_key(key))?;
    }
    Ok(columns.rows)
}

/// The entries of a list, each with its key. A table stands for a list of one.
pub(super) fn entries(key: &str, given: Value) -> Vec<(String, Value)> {
    match given {
        Value::Array(list) => list.into_iter().enumerate().map(|(n, entry)| (format!("{key}[{n}]"), entry)).collect(),
        single => vec![(key.into(), single)],
    }
}

pub(super) fn resolved(keys: impl Serialize) -> Value {
    Value::try_from(keys).expect("the keys came from TOML")
}
