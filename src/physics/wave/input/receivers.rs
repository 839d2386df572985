//! Reads `[wave.receivers]`: where the traces are recorded, and how often.

use super::{add_file, check_inside, entries, position, rows};
use crate::error::Result;
use crate::grid::GridGeometry;
use crate::input::columns::{ColumnNames, Columns};
use crate::input::document::{read, refusal, require, table_of};
use crate::input::reader::CaseReader;
use crate::math::formula::number::{Count, Finite, Positive};
use crate::physics::Sampling;
use crate::physics::wave::Survey;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use toml::Value;

const KEY: &str = "wave.receivers";
const MOST_RECEIVERS: usize = 100_000;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    points: Option<Vec<Vec<Finite>>>,
    #[serde(alias = "line")]
    lines: Option<Value>,
    file: Option<PathBuf>,
    #[serde(alias = "time")]
    interval: Option<Positive>,
    steps: Option<Count>,
}

/// A line of evenly spaced receivers, with one at each end.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct ReceiverLine {
    #[serde(alias = "start")]
    from: Vec<Finite>,
    #[serde(alias = "end")]
    to: Vec<Finite>,
    count: Count,
}

/// The names of the columns of a file of receivers. The second axis of a plane is often the depth.
fn column_names(dimensions: usize) -> &'static [ColumnNames<'static>] {
    const X: ColumnNames = &["x", "rx", "gx", "easting"];
    match dimensions {
        1 => &[X],
        2 => &[X, &["y", "ry", "gy", "northing", "z", "rz", "depth"]],
        _ => &[X, &["y", "ry", "gy", "northing"], &["z", "rz", "depth"]],
    }
}

/// Whether a table whose x and y are `found` has the depth in a third column, and 0 for y.
fn lies_in_xz_plane(file: &Path, found: &[[f64; 3]]) -> bool {
    let has_depth = |all: Columns<3>| all.rows.iter().any(|[_, _, z]| *z != 0.0);
    found.iter().all(|[_, y, _]| *y == 0.0) && Columns::read(file, column_names(3), MOST_RECEIVERS).is_ok_and(has_depth)
}

/// Adds the points, the lines and the file to `survey` in this order. Returns the keys with their defaults filled in.
pub fn add(reader: &mut CaseReader, given: Value, survey: &mut Survey) -> Result<Value> {
    let geometry = reader.geometry;
    require(given.is_table(), KEY, "must be one table, [wave.receivers], with `points`, `lines` or a `file`")?;
    let mut keys: Keys = read(KEY, given)?;
    let point = |(number, given): (usize, &Vec<Finite>)| position(&format!("{KEY}.points[{number}]"), given, &geometry);
    let mut positions = keys.points.iter().flatten().enumerate().map(point).collect::<Result<Vec<_>>>()?;
    if let Some(given) = keys.lines.take() {
        let lines = entries(&format!("{KEY}.lines"), given).into_iter();
        let lines = lines.map(|(key, given)| line(&key, given, geometry, &mut positions));
        keys.lines = Some(Value::Array(lines.collect::<Result<_>>()?));
    }
    if let Some(file) = &mut keys.file {
        let (key, wanted) = (format!("{KEY}.file"), column_names(geometry.dimensions));
        add_file(reader, &key, file)?;
        let found = rows(file, wanted, MOST_RECEIVERS, &mut |row| check_inside(row, &geometry));
        let found = found.map_err(|error| error.at_key(&key))?;
        let is_ambiguous = geometry.dimensions == 2 && lies_in_xz_plane(file, &found);
        let cause = "its y is 0 and its z is not, so either may be the grid's second axis; remove the other column";
        require(!is_ambiguous, &key, format_args!("{}: {cause}", file.display()))?;
        positions.extend(found);
    }
    let message = format_args!("give from 1 to {MOST_RECEIVERS} as `points`, `lines` or a `file`");
    require((1..=MOST_RECEIVERS).contains(&positions.len()), KEY, message)?;
    survey.receivers = positions.into();
    survey.sampling = match (keys.interval, keys.steps) {
        (Some(_), Some(_)) => return Err(refusal(&format!("{KEY}.steps"), "give either steps or interval")),
        (Some(interval), None) => Sampling::Interval(interval.0),
        (None, _) => Sampling::Steps(keys.steps.get_or_insert(Count(1)).0),
    };
    Ok(table_of(&keys).into())
}

fn line(key: &str, given: Value, geometry: GridGeometry, positions: &mut Vec<[f64; 3]>) -> Result<Value> {
    let line: ReceiverLine = read(key, given)?;
    let from = position(&format!("{key}.from"), &line.from, &geometry)?;
    let to = position(&format!("{key}.to"), &line.to, &geometry)?;
    let count = line.count.0 as usize;
    let rule = format!("a line has 2 receivers or more, and a case at most {MOST_RECEIVERS}");
    require(count >= 2 && positions.len() + count <= MOST_RECEIVERS, &format!("{key}.count"), rule)?;
    let along = |n: usize, axis: usize| from[axis] + (to[axis] - from[axis]) * n as f64 / (count - 1) as f64;
    positions.extend((0..count - 1).map(|n| [0, 1, 2].map(|axis| along(n, axis))).chain([to]));
    Ok(table_of(&line).into())
}
