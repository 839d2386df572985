//! Reads `[[wave.sources]]`: a position and a signal for each source.

use super::{add_file, entries, position, rows};
use crate::error::{Cause, Error, Result};
use crate::input::columns::ColumnNames;
use crate::input::document::{read, refusal, require, table_of};
use crate::input::ensure;
use crate::input::reader::CaseReader;
use crate::math::formula::number::{Finite, Positive};
use crate::math::formula::{Constants, Formula, Variables};
use crate::physics::wave::{Signal, Survey, WaveSettings, WaveSource, sinc};
use serde::{Deserialize, Serialize};
use std::collections::hash_map::{Entry, HashMap};
use std::path::{Path, PathBuf};
use toml::Value;

const KEY: &str = "wave.sources";
const MOST_SOURCES: usize = 10_000;
const MOST_SAMPLES: usize = 4_000_000;

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    position: Vec<Finite>,
    amplitude: Option<Finite>,
    ricker: Option<Value>,
    formula: Option<String>,
    file: Option<PathBuf>,
    /// The time between the values of a file that has no times.
    interval: Option<Positive>,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Ricker {
    frequency: Positive,
    delay: Option<Finite>,
}

/// Adds the sources to `survey`. Returns their keys with the defaults filled in.
pub fn add(reader: &mut CaseReader, given: Value, survey: &mut Survey) -> Result<Value> {
    let geometry = reader.geometry;
    let (given, mut known) = (entries(KEY, given), HashMap::new());
    require(given.len() <= MOST_SOURCES, KEY, format_args!("a case may have at most {MOST_SOURCES}"))?;
    let source = |(key, given): (String, Value)| {
        let mut keys: Keys = read(&key, given)?;
        let position = position(&format!("{key}.position"), &keys.position, &geometry)?;
        let is_allowed = keys.interval.is_none() || keys.file.is_some();
        require(is_allowed, &format!("{key}.interval"), "this is the time between the values of a `file`")?;
        let signal = match (&mut keys.ricker, &keys.formula, &mut keys.file) {
            (Some(given), None, None) => ricker(&format!("{key}.ricker"), given)?,
            (None, Some(text), None) => formula(&format!("{key}.formula"), text, reader.constants)?,
            (None, None, Some(file)) => {
                let (key, interval) = (format!("{key}.file"), keys.interval.map(|interval| interval.0));
                add_file(reader, &key, file)?;
                match known.entry((file.clone(), interval.map(f64::to_bits))) {
                    Entry::Occupied(signal) => Signal::clone(signal.get()),
                    Entry::Vacant(new) => new.insert(samples(file, interval).map_err(|e| e.at_key(key))?).clone(),
                }
            }
            _ => return Err(refusal(&key, "give one of `ricker` (its peak frequency), `formula` and `file`")),
        };
        survey.sources.push(WaveSource { position, amplitude: keys.amplitude.get_or_insert(Finite(1.0)).0, signal });
        Ok(table_of(&keys).into())
    };
    given.into_iter().map(source).collect::<Result<_>>().map(Value::Array)
}

fn formula(key: &str, text: &str, constants: &Constants) -> Result<Signal> {
    let formula = Formula::parse(text, constants, Variables::Time).map_err(|error| error.at_key(key))?;
    let start = formula.value(&[0.0]);
    require(start.is_finite(), key, format_args!("it is {start} at t = 0")).map(|()| Signal::Formula(formula))
}

/// Warns of a source on a fixed face, where `u` stays 0. A line of sources may well end there, but not all may lie there.
pub fn check_silent(reader: &mut CaseReader, settings: &WaveSettings) -> Result<()> {
    let (sources, geometry) = (&settings.survey.sources, reader.geometry);
    let is_silent = |source: &WaveSource| sinc::touches_nothing(source.position, &geometry, &settings.storage.walls);
    let Some(number) = sources.iter().position(is_silent) else { return Ok(()) };
    let cause = "every source lies on a fixed face, where u stays 0; move it into the grid, or make the face a mirror";
    require(!sources.iter().all(is_silent), KEY, cause)?;
    reader.warn(&format!("{KEY}[{number}]"), "it lies on a fixed face, and so is silent".into());
    Ok(())
}

/// Reads a Ricker wavelet from a frequency or a table, and leaves the table with its defaults in `given`.
fn ricker(key: &str, given: &mut Value) -> Result<Signal> {
    let mut keys = match given.clone() {
        table @ Value::Table(_) => read(key, table)?,
        frequency => Ricker { frequency: read(key, frequency)?, delay: None },
    };
    let frequency = keys.frequency.0;
    let delay = keys.delay.get_or_insert(Finite(Signal::RICKER_DELAY / frequency)).0;
    *given = table_of(&keys).into();
    Ok(Signal::Ricker { frequency, delay })
}

fn samples(path: &Path, interval: Option<f64>) -> Result<Signal> {
    const TIMED: &[ColumnNames] = &[&["time", "t"], &["value", "amplitude"]];
    let samples: Vec<_> = if let Some(interval) = interval {
        let values = rows(path, &TIMED[1..], MOST_SAMPLES, &mut |_| Ok(()))?;
        values.iter().enumerate().map(|(number, row)| [number as f64 * interval, row[0]]).collect()
    } else {
        let mut latest = f64::NEG_INFINITY;
        let mut rises = |[time, ..]: [f64; 3]| {
            let before = std::mem::replace(&mut latest, time);
            ensure(before < time, format_args!("the times must rise, but {time} follows {before}"))
        };
        let advise = |error: Error| match error.cause() {
            Cause::Syntax => error.followed_by("; for values alone, give their `interval`"),
            _ => error,
        };
        rows(path, TIMED, MOST_SAMPLES, &mut rises).map_err(advise)?.iter().map(|row| [row[0], row[1]]).collect()
    };
    ensure(samples.len() >= 2, "a signal needs two rows or more").map_err(|error| error.at(path.display()))?;
    Ok(Signal::Samples(samples.into()))
}
