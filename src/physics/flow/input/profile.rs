//! Reads `[flow.profile]`: a boundary layer from a table, or the laminar similarity solution.

use crate::error::{Error, Result};
use crate::input::columns::Columns;
use crate::input::document::{read, refusal, require, table_of};
use crate::input::reader::CaseReader;
use crate::math::formula::number::Positive;
use crate::physics::flow::similarity::Similarity;
use crate::physics::flow::{FlowSettings, Profile};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use toml::Value;

const KEY: &str = "flow.profile";
const MOST_ROWS: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    file: Option<PathBuf>,
    by_index: Option<bool>,
    displacement_thickness: Option<Positive>,
    wall_temperature: Option<Positive>,
}

pub fn profile(reader: &mut CaseReader, given: Value, settings: &FlowSettings) -> Result<Profile> {
    let mut keys: Keys = read(KEY, given)?;
    require(reader.geometry.ends.bounded[1], KEY, "it lies over the low face of y, so the case needs boundary.y")?;
    let profile = match &mut keys {
        Keys { file: Some(file), by_index, displacement_thickness: None, wall_temperature: None } => {
            *file = reader.document.path_of(KEY, &file)?;
            let by_index = (*by_index == Some(true)).then_some(reader.geometry.points[1]);
            let rows = rows(file, by_index).map_err(|error| error.at_key("flow.profile.file"))?;
            Profile::Table { rows, is_by_index: by_index.is_some() }
        }
        Keys { file: None, by_index: None, displacement_thickness: Some(thickness), wall_temperature } => {
            let reynolds = settings.reynolds.ok_or_else(|| refusal(KEY, "a boundary layer needs flow.reynolds"))?.0;
            let layer = Similarity::new(settings, wall_temperature.map(|wall| wall.0))
                .ok_or_else(|| refusal(KEY, "no similarity solution was found for this gas and this wall"))?;
            Profile::Laminar { distance: reynolds * (thickness.0 / layer.displacement).powi(2), layer, reynolds }
        }
        _ => return Err(refusal(KEY, "give either `file`, or `displacement_thickness` and maybe `wall_temperature`")),
    };
    reader.input.table.insert("profile".into(), table_of(&keys).into());
    reader.input.files.extend(keys.file);
    Ok(profile)
}

/// Reads rows of height, `rho`, `u`, `v` and `T`. With `indices`, that many rows stand for the grid's points along y.
pub fn rows(path: &Path, indices: Option<usize>) -> Result<Vec<[f64; 5]>> {
    let names: [&[_]; 5] = [&["y"], &["rho", "d", "density", "dens"], &["u"], &["v"], &["t", "temperature", "temp"]];
    let columns = Columns::<5>::read(path, &names, MOST_ROWS)?;
    let (rows, refuse) = (&columns.rows, |message: String| Err(Error::input(message).at(path.display())));
    if let Some(row) = rows.iter().position(|row| row[1] <= 0.0 || row[4] <= 0.0) {
        return refuse(format!("{}: rho and T must be positive", columns.place(row)));
    }
    let found = rows.len();
    match (indices, (1..found).find(|&row| rows[row][0] <= rows[row - 1][0])) {
        (Some(count), _) if found < count => refuse(format!("it has {found} rows, but the grid has {count}")),
        (None, Some(row)) => refuse(format!("{}: y must rise from row to row", columns.place(row))),
        _ => Ok(rows[..indices.unwrap_or(found)].to_vec()),
    }
}
