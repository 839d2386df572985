//! What the readers of `[[wave.sources]]` and `[wave.receivers]` share: positions, lists and files.

use crate::error::{Error, Result};
use crate::grid::GridGeometry;
use crate::input::columns::{ColumnNames, Columns};
use crate::input::document::refusal;
use crate::input::grid;
use crate::input::reader::CaseReader;
use crate::math::formula::AXES;
use crate::math::formula::number::Finite;
use crate::physics::wave::sinc::TOLERANCE;
use std::path::{Path, PathBuf};
use toml::Value;

/// The position with the `given` coordinates, which must lie within the grid.
pub fn position(key: &str, given: &[Finite], geometry: &GridGeometry) -> Result<[f64; 3]> {
    let position = grid::position(key, given, geometry)?;
    check_inside(position, geometry).map(|()| position).map_err(|error| error.at_key(key))
}

pub fn check_inside(position: [f64; 3], geometry: &GridGeometry) -> Result<()> {
    for axis in (0..3).filter(|&axis| geometry.active()[axis]) {
        let (low, slack) = (geometry.origin[axis], TOLERANCE * geometry.spacing[axis]);
        let (high, name, place) = (low + geometry.length(axis), AXES[axis], position[axis]);
        if !(low - slack..=high + slack).contains(&place) {
            return Err(Error::input(format!("{name} = {place} is outside the grid, which spans {low} to {high}")));
        }
    }
    Ok(())
}

/// Makes the path of a `file` absolute, as the resolved case has it, and notes it among the case's inputs.
pub fn add_file(reader: &mut CaseReader, key: &str, file: &mut PathBuf) -> Result<()> {
    *file = reader.document.path_of(key, &file)?;
    reader.input.files.push(file.clone());
    file.to_str().map(drop).ok_or_else(|| refusal(key, "the path must be valid UTF-8"))
}

type RowCheck<'a> = &'a mut dyn FnMut([f64; 3]) -> Result<()>;

/// Reads the `wanted` columns of up to `most` rows, and hands the rows to `check` one by one.
pub fn rows(path: &Path, wanted: &[ColumnNames], most: usize, check: RowCheck) -> Result<Vec<[f64; 3]>> {
    let columns = Columns::read(path, wanted, most)?;
    for (number, &row) in columns.rows.iter().enumerate() {
        check(row).map_err(|error| error.at(columns.place(number)).at(path.display()))?;
    }
    Ok(columns.rows)
}

/// The entries of a list, each with its key. A table stands for a list of one.
pub fn entries(key: &str, given: Value) -> Vec<(String, Value)> {
    match given {
        Value::Array(list) => list.into_iter().enumerate().map(|(n, entry)| (format!("{key}[{n}]"), entry)).collect(),
        single => vec![(key.into(), single)],
    }
}
