//! `[wave]`, and what `[boundary]` and `[initial]` mean for waves.

mod receivers;
mod sources;
mod survey;

use super::ancestor::Ancestor;
use super::document::{Document, read, refusal};
use super::grid::{self, Faces};
use super::initial::{Initial, check_names};
use super::output::integer;
use super::resolve::{Particulars, section, table};
use super::{Schedule, Time};
use crate::error::Result;
use crate::grid::Geometry;
use crate::grid::leapfrog::{History, Wall};
use crate::math::formula::number::{Count, Positive};
use crate::math::formula::{AXES, Constants, Formula};
use crate::physics::wave::Settings;
use serde::Deserialize;
use survey::Site;
use toml::{Table, Value};

const USUAL_WIDTH: u64 = 20;
const WIDEST: u64 = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    speed: Option<Value>,
    order: Option<Count>,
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
    let order = grid::order("wave.order", keys.order, 2)?;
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
        ("absorbing_width", Some(integer(width))),
        ("steps_per_pass", keys.steps_per_pass.map(|own| integer(own.0))),
    ]);
    let steps_per_pass = keys.steps_per_pass.map(|own| own.0 as usize);
    let site = Site { geometry, constants, document };
    let (survey, survey_keys) = site.survey(keys.sources, keys.receivers)?;
    table.extend(survey_keys);
    let settings = Settings { steps_per_pass, survey, ..Settings::new(speed, order as usize, walls, geometry) };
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

/// The values of `u` and, if they are given, those for the old level, with what they mean. Otherwise the
/// old level is `u`, unless both come from an `ancestor`.
pub fn initial(
    mut given: Table,
    ancestor: Option<&mut Ancestor>,
    document: &Document,
    constants: &Constants,
) -> Result<(Vec<Initial>, Option<History>)> {
    const NAMES: [&str; 3] = ["u", "u_previous", "velocity"];
    check_names(&given, &NAMES, "u, and u_previous or velocity")?;
    let (old_level, history) = match NAMES.map(|name| given.contains_key(name)) {
        [_, true, true] => return Err(refusal("initial.velocity", "give either velocity or u_previous, not both")),
        [_, true, _] => (Some("u_previous"), History::Step),
        [_, _, true] => (Some("velocity"), History::Velocity),
        _ => (None, History::Unchanged),
    };
    let is_inherited = ancestor.is_some() && given.is_empty();
    if let Some(ancestor) = ancestor.filter(|_| !is_inherited) {
        ancestor.overridden.push("u_previous".into());
    }
    let read_one = |name: &str| {
        Initial::read(&format!("initial.{name}"), name, given.remove(name).unwrap_or(0.into()), constants, document)
    };
    Ok((["u"].into_iter().chain(old_level).map(read_one).collect::<Result<_>>()?, (!is_inherited).then_some(history)))
}
