//! Reads `[wave]`, and what `[boundary]` and `[initial]` mean for waves.

mod receivers;
mod sources;

use super::sinc::TOLERANCE;
use super::time_step::divides;
use super::{DispersionLimit, Survey, Wave, WaveSettings};
use crate::error::Result;
use crate::grid::GridGeometry;
use crate::grid::blocking::{OldLevel, WaveFace};
use crate::input::columns::{ColumnNames, Columns};
use crate::input::document::{integer, is_wanted, read, refusal, require, table};
use crate::input::ensure;
use crate::input::grid::{self, FaceValues};
use crate::input::initial::{FieldInput, FieldValues, InitialState, check_names};
use crate::input::reader::CaseReader;
use crate::math::formula::number::{Count, Finite, NonNegative, Positive, Whole};
use crate::math::formula::{AXES, Constants, Formula, Variables};
use crate::physics::{Physics, Sampling};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use toml::{Table, Value};

const DEFAULT_ORDER: u64 = 8;
/// The predicted error of ordinary surveys, with ten points per peak wavelength at order 8, is 0.05 to 0.1.
const DEFAULT_MAX_DISPERSION: f64 = 0.15;
/// The default and the largest width of an absorbing layer, in points.
const DEFAULT_WIDTH: u64 = 20;
const WIDEST: u64 = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    speed: Option<Value>,
    order: Option<Count>,
    max_dispersion: Option<Value>,
    absorbing_width: Option<Count>,
    steps_per_pass: Option<Count>,
    #[serde(alias = "source")]
    sources: Option<Value>,
    receivers: Option<Value>,
}

/// The keys of `[time]` on which the settings of waves depend. The case checks that table as a whole.
#[derive(Deserialize)]
pub struct TimeKeys {
    dt: Option<Positive>,
    cfl: Option<Positive>,
    end: Option<NonNegative>,
    pub steps: Option<Whole>,
}

impl TimeKeys {
    pub fn read(reader: &CaseReader) -> Result<Self> {
        read("time", reader.section("time")?)
    }

    /// Whether the resumed run has chosen its step by the same `dt` or `cfl`.
    fn has_stored_step(&self, reader: &CaseReader) -> bool {
        match self.dt {
            Some(Positive(dt)) => reader.stored("time.dt") == Some(dt.into()),
            None => reader.stored("time.cfl") == Some(self.cfl.map_or(grid::DEFAULT_CFL, |cfl| cfl.0).into()),
        }
    }
}

/// Reads `[wave]`, and adds the absorbing layers to the reader's geometry.
pub fn settings(reader: &mut CaseReader) -> Result<Arc<dyn Physics>> {
    let mut given = reader.section("wave")?;
    // A resumed run keeps the defaults that it began with.
    if let Some(order) = reader.stored("wave.order") {
        given.entry("order").or_insert(order);
        given.entry("max_dispersion").or_insert(reader.stored("wave.max_dispersion").unwrap_or(false.into()));
    }
    let keys: Keys = read("wave", given)?;
    let order = grid::order("wave.order", keys.order, DEFAULT_ORDER)?;
    let max_dispersion = Some(keys.max_dispersion.unwrap_or(DEFAULT_MAX_DISPERSION.into())).filter(is_wanted);
    let max_dispersion = max_dispersion.map(|given| read::<Positive>("wave.max_dispersion", given)).transpose()?;
    let width = keys.absorbing_width.map_or(DEFAULT_WIDTH, |width| width.0);
    require(width <= WIDEST, "wave.absorbing_width", format_args!("may be at most {WIDEST} points, not {width}"))?;
    let (walls, ends) = (walls(&reader.faces)?, &mut reader.geometry.ends);
    for axis in (0..3).filter(|&axis| ends.bounded[axis]) {
        ends.layers[axis] = walls[axis].map(|wall| if wall == WaveFace::Absorbing { width as usize } else { 0 });
    }

    let given = keys.speed.unwrap_or(1.into());
    let speed_field = FieldInput::read(reader, "wave", "speed", given.clone())?;
    let is_constant = |text| Formula::constant(text, reader.constants).is_ok();
    let varies = given.is_table() || !given.as_str().is_none_or(is_constant);
    let speed = (!varies).then(|| read("wave.speed", given).map(|Positive(speed)| speed)).transpose()?;
    let mut survey = Survey::default();
    let sources = keys.sources.filter(is_wanted).map(|given| sources::add(reader, given, &mut survey)).transpose()?;
    let receivers = keys.receivers.filter(is_wanted).map(|given| receivers::add(reader, given, &mut survey));
    let receivers = receivers.transpose()?;
    reader.input.table = table([
        ("speed", Some(speed.map_or_else(|| speed_field.entry().1, Value::from))),
        ("order", Some(integer(order))),
        ("max_dispersion", Some(max_dispersion.map_or(false.into(), |limit| limit.0.into()))),
        ("absorbing_width", Some(integer(width))),
        ("steps_per_pass", keys.steps_per_pass.map(|steps| integer(steps.0))),
        ("sources", sources),
        ("receivers", receivers),
    ]);
    reader.input.coefficients.extend(varies.then_some(speed_field));

    let time = TimeKeys::read(reader)?;
    // A run of version 0.1.0 may have an interval that is no multiple of its step. Its traces go on as they began.
    if let (Sampling::Interval(interval), Some(earlier)) = (survey.sampling, reader.earlier)
        && reader.stored("wave.receivers.interval") == Some(interval.into())
    {
        survey.rounds_interval = time.has_stored_step(reader) && !divides(earlier.dt, interval);
    }
    let (end, steps) = (time.end.map(|end| end.0), time.steps.map(|steps| steps.0));
    let settings = WaveSettings {
        steps_per_pass: keys.steps_per_pass.map(|steps| steps.0 as usize),
        survey,
        dispersion_limit: max_dispersion.map(|Positive(error)| DispersionLimit { error, end, steps }),
        ..WaveSettings::new(speed, order as usize, walls, &reader.geometry)
    };
    if let Some((Positive(dt), speed)) = time.dt.zip(speed) {
        Wave::new(&settings, &reader.geometry).check_step(dt, speed, reader.precision)?;
    }
    sources::check_silent(reader, &settings)?;
    Ok(Arc::new(settings))
}

fn walls(faces: &FaceValues) -> Result<[[WaveFace; 2]; 3]> {
    let mut walls = [[WaveFace::Periodic; 2]; 3];
    for (axis, ends) in faces.iter().enumerate() {
        for (side, end) in ends.iter().flatten().enumerate() {
            walls[axis][side] = read(&format!("boundary.{}", AXES[axis]), end.clone())?;
        }
    }
    Ok(walls)
}

/// Reads `u`, and `u_previous` or `velocity` for the old time level. Without either, `u` starts at rest.
pub fn initial(settings: &WaveSettings, reader: &CaseReader, mut given: Table) -> Result<InitialState> {
    const NAMES: [&str; 3] = ["u", "u_previous", "velocity"];
    check_names(&given, &NAMES, "u, and u_previous or velocity")?;
    // The two time levels belong together, so `initial.from` gives `u_previous` only if the case gives no field.
    let explicit = given.keys().cloned().chain((!given.is_empty()).then(|| "u_previous".into())).collect();
    let text_of_u = given.get("u_previous").and_then(Value::as_str).filter(|text| text.trim() == "u").map(String::from);
    // Checkpoints of version 0.1.0 have no key for an old level that repeats `u`.
    if text_of_u.is_some() && reader.stored("wave.order").is_some() && reader.stored("initial.u_previous").is_none() {
        given.remove("u_previous");
    }
    let copy = text_of_u.filter(|_| !reader.constants.contains_key("u"));
    // Where nothing accelerates, a start at rest is a copy, which spares a pass over the grid.
    let starts_at_zero = given.get("u").is_none_or(|u| u.as_float() == Some(0.0) || u.as_integer() == Some(0))
        && settings.survey.sources.iter().all(|source| source.signal.starts_from_silence());
    let (old_level, history) = match NAMES.map(|name| given.contains_key(name)) {
        [_, true, true] => return Err(refusal("initial.velocity", "give either velocity or u_previous, not both")),
        [_, true, _] => (Some("u_previous"), if copy.is_some() { OldLevel::Repeated } else { OldLevel::Step }),
        [_, _, true] => (Some("velocity"), OldLevel::Velocity),
        _ => (None, if starts_at_zero { OldLevel::Repeated } else { OldLevel::Unchanged }),
    };
    let field = |name: &str| match copy.clone().filter(|_| name == "u_previous") {
        // The stepper makes the copy. Until then the formula `u` stands for 0.
        Some(text) => Formula::parse(&text, &Constants::from([("u".into(), 0.0)]), Variables::Coordinates)
            .map(|zero| FieldInput::initial(name, FieldValues::Formula(text, zero))),
        None => FieldInput::read(reader, "initial", name, given.remove(name).unwrap_or(0.into())),
    };
    let fields = ["u"].into_iter().chain(old_level).map(field).collect::<Result<_>>()?;
    Ok(InitialState { fields, explicit, history })
}

/// The position with the `given` coordinates, which must lie within the grid.
fn position(key: &str, given: &[Finite], geometry: &GridGeometry) -> Result<[f64; 3]> {
    let position = grid::position(key, given, geometry)?;
    check_inside(position, geometry).map(|()| position).map_err(|error| error.at_key(key))
}

fn check_inside(position: [f64; 3], geometry: &GridGeometry) -> Result<()> {
    for axis in (0..3).filter(|&axis| geometry.active()[axis]) {
        let (low, slack) = (geometry.origin[axis], TOLERANCE * geometry.spacing[axis]);
        let (high, name, place) = (low + geometry.length(axis), AXES[axis], position[axis]);
        let is_inside = (low - slack..=high + slack).contains(&place);
        ensure(is_inside, format_args!("{name} = {place} is outside the grid, which spans {low} to {high}"))?;
    }
    Ok(())
}

/// Makes the path of a `file` absolute, as the resolved case has it, and notes it among the case's inputs.
fn add_file(reader: &mut CaseReader, key: &str, file: &mut PathBuf) -> Result<()> {
    *file = reader.document.path_of(key, &file)?;
    reader.input.files.push(file.clone());
    file.to_str().map(drop).ok_or_else(|| refusal(key, "the path must be valid UTF-8"))
}

type RowCheck<'a> = &'a mut dyn FnMut([f64; 3]) -> Result<()>;

/// Reads the `wanted` columns of up to `most` rows, and hands the rows to `check` one by one.
fn rows(path: &Path, wanted: &[ColumnNames], most: usize, check: RowCheck) -> Result<Vec<[f64; 3]>> {
    let columns = Columns::read(path, wanted, most)?;
    for (number, &row) in columns.rows.iter().enumerate() {
        check(row).map_err(|error| error.at(columns.place(number)).at(path.display()))?;
    }
    Ok(columns.rows)
}

/// The entries of a list, each with its key. A table stands for a list of one.
fn entries(key: &str, given: Value) -> Vec<(String, Value)> {
    match given {
        Value::Array(list) => list.into_iter().enumerate().map(|(n, entry)| (format!("{key}[{n}]"), entry)).collect(),
        single => vec![(key.into(), single)],
    }
}
