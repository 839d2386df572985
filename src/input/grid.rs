//! Reads `[grid]`, and which axes `[boundary]` leaves periodic.

use super::document::{self, read, refusal, require};
use crate::domain::RequestedRanks;
use crate::error::Result;
use crate::grid::{GridGeometry, INDICES};
use crate::math::formula::AXES;
use crate::math::formula::number::{Count, Finite, Positive};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::f64::consts::TAU;
use toml::{Table, Value};

/// The Courant number of a case that gives neither `time.cfl` nor `time.dt`.
pub const DEFAULT_CFL: f64 = 0.4;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Grid {
    points: Vec<Count>,
    spacing: Option<Value>,
    size: Option<Value>,
    origin: Option<Value>,
    ranks: Option<Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BoundaryKeys {
    x: Option<Value>,
    y: Option<Value>,
    z: Option<Value>,
}

/// The values that `[boundary]` gives the low and the high face of each axis that is not periodic. Each physics reads
/// them for itself.
pub type FaceValues = [Option<[Value; 2]>; 3];

pub fn geometry(table: Table, faces: &FaceValues) -> Result<(GridGeometry, RequestedRanks)> {
    let grid: Grid = read("grid", table)?;
    let (dimensions, points) = (grid.points.len(), points(&grid.points)?);
    let mut geometry = GridGeometry::unit(dimensions, points);
    geometry.ends.bounded = [0, 1, 2].map(|axis| faces[axis].is_some() && points[axis] > 1);
    if let Some(axis) = (dimensions..3).find(|&axis| faces[axis].is_some()) {
        return Err(refusal(&format!("boundary.{}", AXES[axis]), "the grid does not have this axis"));
    }
    let (key, given, is_size) = match (grid.spacing, grid.size) {
        (Some(_), Some(_)) => return Err(refusal("grid.size", "give either size or spacing, not both")),
        (Some(spacing), None) => ("grid.spacing", spacing, false),
        (None, size) => ("grid.size", size.unwrap_or(TAU.into()), true),
    };
    let spacing = |(axis, Positive(given))| if is_size { given / geometry.intervals(axis) as f64 } else { given };
    let spacing: Vec<f64> = per_axis(key, given, dimensions)?.into_iter().enumerate().map(spacing).collect();
    if let Some(extreme) = spacing.iter().find(|&&h| !(h * h).is_normal()) {
        return Err(refusal(key, format!("a spacing of {extreme:e} cannot be squared; choose other units")));
    }
    let origin: Vec<Finite> = per_axis("grid.origin", grid.origin.unwrap_or(0.into()), dimensions)?;
    for axis in 0..dimensions {
        (geometry.spacing[axis], geometry.origin[axis]) = (spacing[axis], origin[axis].0);
    }
    Ok((geometry, grid.ranks.map_or(Ok([None; 3]), |given| ranks(given, dimensions))?))
}

fn points(given: &[Count]) -> Result<[usize; 3]> {
    let (key, axes, limit) = ("grid.points", given.len(), GridGeometry::MOST_POINTS_PER_AXIS);
    require((1..=3).contains(&axes), key, format_args!("needs one, two or three entries, not {axes}"))?;
    for &Count(points) in given {
        require(points <= limit, key, format_args!("an axis may have at most {limit} points, not {points}"))?;
    }
    let (total, most) = (given.iter().fold(1u64, |all, count| all.saturating_mul(count.0)), GridGeometry::MOST_POINTS);
    require(total > 1, key, "some axis must have more than one point")?;
    require(total <= most, key, format_args!("a grid may have at most 2^{} points", most.ilog2()))?;
    Ok([0, 1, 2].map(|axis| given.get(axis).map_or(1, |count| count.0 as usize)))
}

/// Reads a list with one entry per axis, or one value for all axes.
pub fn per_axis<T: DeserializeOwned + Clone>(key: &str, value: Value, dimensions: usize) -> Result<Vec<T>> {
    match value.as_array().map(Vec::len) {
        None => Ok(vec![read(key, value)?; dimensions]),
        Some(length) => check_entries(key, length, dimensions).and_then(|()| read(key, value)),
    }
}

fn check_entries(key: &str, length: usize, dimensions: usize) -> Result<()> {
    require(length == dimensions, key, format_args!("has {length} entries, but grid.points has {dimensions}"))
}

/// A position from one coordinate for each axis of the grid. Those of the other axes are 0.
pub fn position(key: &str, given: &[Finite], geometry: &GridGeometry) -> Result<[f64; 3]> {
    check_entries(key, given.len(), geometry.dimensions)?;
    Ok([0, 1, 2].map(|axis| given.get(axis).map_or(0.0, |place| place.0)))
}

/// Checks the order of central differences.
pub fn order(key: &str, given: Option<Count>, default: u64) -> Result<u64> {
    let order = given.map_or(default, |order| order.0);
    require([2, 4, 6, 8].contains(&order), key, format_args!("must be 2, 4, 6 or 8, not {order}")).map(|()| order)
}

/// Whether each axis is among the `names`, as x, y, z or as i, j, k.
pub fn axes(key: &str, names: &[String], geometry: &GridGeometry) -> Result<[bool; 3]> {
    let is_named =
        |name: &String, axis: usize| [AXES[axis], INDICES[axis]].contains(&name.trim().to_lowercase().as_str());
    match names.iter().find(|name| !(0..geometry.dimensions).any(|axis| is_named(name, axis))) {
        Some(name) => Err(refusal(key, format!("the grid has no axis `{name:.40}`"))),
        None => Ok([0, 1, 2].map(|axis| names.iter().any(|name| is_named(name, axis)))),
    }
}

/// Reads the ranks along each axis: a count, or `"auto"`.
fn ranks(given: Value, dimensions: usize) -> Result<RequestedRanks> {
    let key = "grid.ranks";
    let is_auto = |value: &Value| value.as_str().is_some_and(|word| word.eq_ignore_ascii_case("auto"));
    let message = "must be \"auto\", or a list with a count or \"auto\" for each axis";
    require(given.is_array() || is_auto(&given), key, message)?;
    let mut wanted = [None; 3];
    for (axis, value) in per_axis::<Value>(key, given, dimensions)?.into_iter().enumerate() {
        if !is_auto(&value) {
            wanted[axis] = Some(read::<Count>(key, value)?.0 as usize);
        }
    }
    Ok(wanted)
}

pub fn faces(table: Table) -> Result<FaceValues> {
    let BoundaryKeys { x, y, z } = read("boundary", table)?;
    let mut faces = FaceValues::default();
    for (axis, value) in [x, y, z].into_iter().enumerate() {
        let key = format!("boundary.{}", AXES[axis]);
        let ends: [Value; 2] = match value {
            Some(Value::Array(ends)) => {
                ends.try_into().map_err(|_| refusal(&key, "give one value for both ends, or [low, high]"))?
            }
            Some(both) => [both.clone(), both],
            None => continue,
        };
        let is_periodic = |end: &Value| end.as_str().is_some_and(|word| word.eq_ignore_ascii_case("periodic"));
        let [low, high] = ends.each_ref().map(is_periodic);
        require(low == high, &key, "an axis is periodic at both ends or at neither")?;
        faces[axis] = (!low).then_some(ends);
    }
    Ok(faces)
}

pub fn table(geometry: &GridGeometry) -> Table {
    let axes = ..geometry.dimensions;
    document::table([
        ("points", Some(geometry.points.map(|count| count as i64)[axes].to_vec().into())),
        ("spacing", Some(geometry.spacing[axes].to_vec().into())),
        ("origin", Some(geometry.origin[axes].to_vec().into())),
    ])
}

pub fn boundary_table(geometry: &GridGeometry, faces: &FaceValues) -> Table {
    let entry = |axis: usize| faces[axis].clone().map_or("periodic".into(), |ends| Value::Array(ends.into()));
    document::table((0..geometry.dimensions).map(|axis| (AXES[axis], Some(entry(axis)))))
}
