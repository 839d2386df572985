//! `[wave]`, and what `[boundary]` and `[initial]` mean for waves.

mod receivers;
mod sources;
mod stored;
mod survey;

use crate::case::ancestor::Ancestor;
use crate::case::resolve::Particulars;
use crate::case::{Schedule, Time};
use crate::error::Result;
use crate::grid::Geometry;
use crate::grid::leapfrog::{History, Wall};
use crate::input::document::{Document, integer, is_wanted, read, refusal, section, table};
use crate::input::grid;
use crate::input::grid::Faces;
use crate::input::initial::{Initial, check_names};
use crate::math::formula::number::{Count, Positive};
use crate::math::formula::{AXES, Constants, Formula};
use crate::physics::wave::{DispersionLimit, Settings};
use serde::Deserialize;
use survey::Site;
use toml::{Table, Value};

const USUAL_ORDER: u64 = 8;
/// Ordinary surveys, with ten points per peak wavelength at order 8, are predicted at 0.05 to 0.1.
const USUAL_MAX_DISPERSION: f64 = 0.15;
const USUAL_WIDTH: u64 = 20;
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

/// Adds the absorbing layers to the `geometry`.
pub fn settings(
    document: &Document,
    faces: &Faces,
    geometry: &mut Geometry,
    constants: &Constants,
) -> Result<(Settings, Particulars)> {
    let keys: Keys = read("wave", section(document, "wave")?)?;
    let order = grid::order("wave.order", keys.order, USUAL_ORDER)?;
    let max_dispersion = Some(keys.max_dispersion.unwrap_or(USUAL_MAX_DISPERSION.into())).filter(is_wanted);
    let max_dispersion = max_dispersion.map(|given| read::<Positive>("wave.max_dispersion", given)).transpose()?;
    let width = keys.absorbing_width.map_or(USUAL_WIDTH, |own| own.0);
    if width > WIDEST {
        return Err(refusal("wave.absorbing_width", format!("may be at most {WIDEST} points, not {width}")));
    }
    let walls = walls(faces)?;
    for axis in (0..3).filter(|&axis| geometry.ends.bounded[axis]) {
        geometry.ends.layers[axis] = walls[axis].map(|wall| if wall == Wall::Absorbing { width as usize } else { 0 });
    }

    let given = keys.speed.unwrap_or(1.into());
    let model = Initial::read("wave.speed", "speed", given.clone(), constants, document)?;
    let varies = given.is_table() || given.as_str().is_some_and(|text| Formula::constant(text, constants).is_err());
    let speed = (!varies).then(|| read("wave.speed", given).map(|Positive(speed)| speed)).transpose()?;
    let mut table = table([
        ("speed", Some(speed.map_or_else(|| model.entry().1, Value::from))),
        ("order", Some(integer(order))),
        ("max_dispersion", Some(max_dispersion.map_or(false.into(), |own| own.0.into()))),
        ("absorbing_width", Some(integer(width))),
        ("steps_per_pass", keys.steps_per_pass.map(|own| integer(own.0))),
    ]);
    let steps_per_pass = keys.steps_per_pass.map(|own| own.0 as usize);
    let site = Site { geometry, constants, document };
    let (survey, survey_keys) = site.survey(keys.sources, keys.receivers)?;
    table.extend(survey_keys);
    let mut length_of_run = section(document, "time")?;
    length_of_run.retain(|key, _| key == "end" || key == "steps");
    let Time { end, steps, .. } = Time::read(length_of_run)?;
    let dispersion_limit = max_dispersion.map(|Positive(error)| DispersionLimit { error, end, steps });
    let settings =
        Settings { steps_per_pass, survey, dispersion_limit, ..Settings::new(speed, order as usize, walls, geometry) };
    Ok((
        settings,
        Particulars { coefficients: varies.then_some(model).into_iter().collect(), ..Particulars::of(table) },
    ))
}

/// A row of the series costs as much as tens of steps, or hundreds on a small grid.
pub fn usual_series(time: &Time) -> Schedule {
    Schedule { steps: Some(time.steps.map_or(0, |steps| steps / 1000).max(100)), time: None }
}

fn walls(faces: &Faces) -> Result<[[Wall; 2]; 3]> {
    let mut walls = [[Wall::Periodic; 2]; 3];
    for (axis, ends) in faces.iter().enumerate() {
        for (side, end) in ends.iter().flatten().enumerate() {
            let key = format!("boundary.{}", AXES[axis]);
            walls[axis][side] = read(&key, read::<String>(&key, end.clone())?.to_lowercase())?;
        }
    }
    Ok(walls)
}

/// Whether this value of `initial.u_previous` asks for a copy of `u`.
fn names_u(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.trim() == "u")
}

/// The values of `u` and, if they are given, those for the old level, with what they mean. Otherwise `u` starts at
/// rest, unless both levels come from an `ancestor`.
pub fn initial(
    (mut given, settings): (Table, &Settings),
    ancestor: Option<&mut Ancestor>,
    document: &Document,
    constants: &Constants,
) -> Result<(Vec<Initial>, Option<History>)> {
    const NAMES: [&str; 3] = ["u", "u_previous", "velocity"];
    check_names(&given, &NAMES, "u, and u_previous or velocity")?;
    let is_copy = given.get("u_previous").is_some_and(names_u) && !constants.contains_key("u");
    // Where nothing accelerates, a start at rest is a copy, which spares a pass over the grid.
    let is_still = given.get("u").is_none_or(|u| u.as_float() == Some(0.0) || u.as_integer() == Some(0))
        && settings.survey.sources.iter().all(|source| source.signal.starts_from_silence());
    let (old_level, history) = match NAMES.map(|name| given.contains_key(name)) {
        [_, true, true] => return Err(refusal("initial.velocity", "give either velocity or u_previous, not both")),
        [_, true, _] => (Some("u_previous"), if is_copy { History::Repeated } else { History::Step }),
        [_, _, true] => (Some("velocity"), History::Velocity),
        _ => (None, if is_still { History::Repeated } else { History::Unchanged }),
    };
    let is_inherited = ancestor.is_some() && given.is_empty();
    if let Some(ancestor) = ancestor.filter(|_| !is_inherited) {
        ancestor.overridden.push("u_previous".into());
    }
    // The stepper makes the copy. Until then the formula `u` stands for 0.
    let placeholder = Constants::from([("u".into(), 0.0)]);
    let read_one = |name: &str| {
        let constants = if is_copy && name == "u_previous" { &placeholder } else { constants };
        Initial::read(&format!("initial.{name}"), name, given.remove(name).unwrap_or(0.into()), constants, document)
    };
    Ok((["u"].into_iter().chain(old_level).map(read_one).collect::<Result<_>>()?, (!is_inherited).then_some(history)))
}
