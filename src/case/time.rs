//! `[time]` and `[output]`: how a run steps, when it ends, and when it writes.

use super::document::{read, refusal};
use super::resolve::table;
use crate::error::Result;
use crate::grid::Pace;
use crate::math::formula::number::{Count, NonNegative, Positive, Whole};
use serde::Deserialize;
use toml::{Table, Value};

const DEFAULT_CFL: f64 = 0.4;
const DEFAULT_SERIES: Schedule = Schedule { steps: Some(10), time: None };
const LAST_STATE_ONLY: Schedule = Schedule { steps: None, time: None };

/// At least one of `steps` and `end` is given, and the first reached ends the run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Time {
    pub pace: Pace,
    pub steps: Option<u64>,
    pub end: Option<f64>,
    /// Whether the last step is shortened so as not to pass `end`.
    pub lands_on_end: bool,
}

/// `None` stands for an output that is switched off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Output {
    pub series: Option<Schedule>,
    pub snapshots: Option<Schedule>,
}

/// The intervals at which something is written. With neither, only the last state is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    pub steps: Option<u64>,
    pub time: Option<f64>,
}

impl Time {
    pub(super) fn read(given: Table) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            dt: Option<Positive>,
            cfl: Option<Positive>,
            steps: Option<Whole>,
            end: Option<NonNegative>,
            land_on_end: Option<bool>,
        }
        let Keys { dt, cfl, steps, end, land_on_end } = read("time", given)?;
        let pace = match (dt, cfl) {
            (Some(_), Some(_)) => return Err(refusal("time.cfl", "give either cfl or dt, not both")),
            (Some(dt), None) => Pace::Fixed(dt.0),
            (None, cfl) => Pace::Courant(cfl.map_or(DEFAULT_CFL, |cfl| cfl.0)),
        };
        if steps.is_none() && end.is_none() {
            return Err(refusal("time", "nothing ends the run; give time.steps, time.end or both"));
        }
        let (steps, end) = (steps.map(|steps| steps.0), end.map(|end| end.0));
        Ok(Self { pace, steps, end, lands_on_end: land_on_end.unwrap_or(true) })
    }

    pub(super) fn table(&self) -> Table {
        table([
            match self.pace {
                Pace::Fixed(dt) => ("dt", Some(dt.into())),
                Pace::Courant(cfl) => ("cfl", Some(cfl.into())),
            },
            ("steps", self.steps.map(integer)),
            ("end", self.end.map(Value::from)),
            ("land_on_end", Some(self.lands_on_end.into())),
        ])
    }
}

impl Output {
    pub(super) fn read(given: Table) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            series: Option<Value>,
            snapshots: Option<Value>,
            checkpoints: Option<Value>,
            streams: Option<Value>,
        }
        let Keys { series, snapshots, checkpoints, streams } = read("output", given)?;
        if checkpoints.is_some_and(|value| value.as_bool() != Some(false)) {
            return Err(refusal("output.checkpoints", "not supported by this version; only false is accepted"));
        }
        if streams.is_some() {
            return Err(refusal("output.streams", "not supported by this version; use output.snapshots"));
        }
        Ok(Self {
            series: Schedule::read("output.series", series, DEFAULT_SERIES)?,
            snapshots: Schedule::read("output.snapshots", snapshots, LAST_STATE_ONLY)?,
        })
    }

    pub(super) fn table(&self) -> Table {
        let value = |schedule: Option<Schedule>| Some(schedule.map_or(false.into(), Schedule::value));
        table([("series", value(self.series)), ("snapshots", value(self.snapshots))])
    }
}

impl Schedule {
    fn read(key: &str, given: Option<Value>, default: Self) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
        }
        match given.unwrap_or(true.into()) {
            Value::Boolean(wanted) => Ok(wanted.then_some(default)),
            Value::Table(intervals) => {
                let Keys { steps, time } = read(key, intervals)?;
                Ok(Some(Self { steps: steps.map(|steps| steps.0), time: time.map(|time| time.0) }))
            }
            other => Err(refusal(key, format!("must be {{ steps = N }}, {{ time = T }} or false, not {other}"))),
        }
    }

    fn value(self) -> Value {
        table([("steps", self.steps.map(integer)), ("time", self.time.map(Value::from))]).into()
    }
}

fn integer(count: u64) -> Value {
    Value::Integer(count as i64)
}
