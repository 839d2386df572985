//! Reads `[output]`: what a run writes, and when.

use super::samples::{ProbeSettings, SampleReader, StreamSettings};
use crate::error::Result;
use crate::grid::Shells;
use crate::input::document::{integer, is_wanted, read, refusal, require, table};
use crate::input::grid;
use crate::math::formula::AXES;
use crate::math::formula::number::{Count, Positive};
use serde::Deserialize;
use std::time::Duration;
use toml::{Table, Value};

pub const EVERY_TENTH_STEP: OutputInterval = OutputInterval { steps: Some(10), time: None };
const LAST_STATE_ONLY: OutputInterval = OutputInterval { steps: None, time: None };

/// The outputs of a run. `None` stands for one that is switched off.
#[derive(Clone, Debug, PartialEq)]
pub struct OutputSettings {
    pub series: Option<OutputInterval>,
    pub snapshots: Option<OutputInterval>,
    pub checkpoints: Option<CheckpointSettings>,
    pub streams: Vec<StreamSettings>,
    pub probes: Option<ProbeSettings>,
    pub spectra: Option<SpectraSettings>,
    /// The steps from one raw file to the next.
    pub raw: Option<u64>,
    /// When states are written in the format of OpenCFD-SCU.
    pub opencfd: Option<OutputInterval>,
}

/// The intervals, in steps and in time, at which an output is written. If both are `None`, only the last state is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OutputInterval {
    pub steps: Option<u64>,
    pub time: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CheckpointSettings {
    pub schedule: OutputInterval,
    /// The longest wall time that a job runs without a checkpoint.
    pub wall: Option<Duration>,
    pub keep: usize,
}

impl OutputSettings {
    pub fn read(given: Table, reader: &SampleReader) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            series: Option<Value>,
            snapshots: Option<Value>,
            checkpoints: Option<Value>,
            streams: Option<Value>,
            probes: Option<Value>,
            spectra: Option<Value>,
            raw: Option<Value>,
            opencfd: Option<Value>,
        }
        let Keys { series, snapshots, checkpoints, streams, probes, spectra, raw, opencfd } = read("output", given)?;
        let snapshots = OutputInterval::read("output.snapshots", snapshots, LAST_STATE_ONLY)?;
        Ok(Self {
            series: OutputInterval::read("output.series", series, EVERY_TENTH_STEP)?,
            snapshots,
            checkpoints: CheckpointSettings::read(checkpoints)?,
            streams: streams.filter(is_wanted).map_or(Ok(Vec::new()), |streams| reader.streams(streams))?,
            probes: probes.filter(is_wanted).map(|probes| reader.probes(probes)).transpose()?,
            spectra: spectra.filter(is_wanted).map(|spectra| SpectraSettings::read(spectra, reader)).transpose()?,
            raw: raw.filter(is_wanted).map(|raw| raw_interval(raw, snapshots)).transpose()?,
            opencfd: OutputInterval::read("output.opencfd", opencfd.or(Some(false.into())), LAST_STATE_ONLY)?,
        })
    }

    pub fn table(&self) -> Table {
        let table_or_false = |given: Option<Table>| Some(given.map_or(false.into(), Value::Table));
        let streams: Table = self.streams.iter().map(|stream| (stream.name.clone(), stream.table().into())).collect();
        table([
            ("series", table_or_false(self.series.map(OutputInterval::table))),
            ("snapshots", table_or_false(self.snapshots.map(OutputInterval::table))),
            ("checkpoints", table_or_false(self.checkpoints.map(CheckpointSettings::table))),
            ("streams", (!streams.is_empty()).then(|| streams.into())),
            ("probes", self.probes.as_ref().map(|probes| probes.table().into())),
            ("spectra", self.spectra.map(|spectra| spectra.table().into())),
            ("raw", self.raw.map(|steps| OutputInterval::every(steps).table().into())),
            ("opencfd", self.opencfd.map(|schedule| schedule.table().into())),
        ])
    }
}

/// Reads `output.raw`, where `true` stands for the interval of the `snapshots`.
fn raw_interval(given: Value, snapshots: Option<OutputInterval>) -> Result<u64> {
    const KEY: &str = "output.raw";
    match OutputInterval::read(KEY, Some(given), snapshots.unwrap_or(LAST_STATE_ONLY))? {
        Some(OutputInterval { steps: Some(steps), time: None }) => Ok(steps),
        _ => Err(refusal(KEY, "give { steps = N }, as the files are numbered by that interval")),
    }
}

impl OutputInterval {
    pub fn every(steps: u64) -> Self {
        Self { steps: Some(steps), time: None }
    }

    pub fn new(steps: Option<Count>, time: Option<Positive>) -> Self {
        Self { steps: steps.map(|steps| steps.0), time: time.map(|time| time.0) }
    }

    /// The intervals as numbers of steps, in a run whose steps all have the length `dt`.
    pub fn in_steps(self, dt: f64) -> Vec<u64> {
        self.steps.into_iter().chain(self.time.map(|time| ((time / dt).round() as u64).clamp(1, 1 << 53))).collect()
    }

    /// Whether the output is written during the run, and not only at its end.
    pub fn repeats(self) -> bool {
        self != LAST_STATE_ONLY
    }

    pub fn read(key: &str, given: Option<Value>, default: Self) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
        }
        match given.unwrap_or(true.into()) {
            Value::Boolean(wanted) => Ok(wanted.then_some(default)),
            Value::Table(intervals) => read(key, intervals).map(|Keys { steps, time }| Some(Self::new(steps, time))),
            other => Err(refusal(key, format!("must be {{ steps = N }}, {{ time = T }} or false, not {other}"))),
        }
    }

    pub fn table(self) -> Table {
        table([("steps", self.steps.map(integer)), ("time", self.time.map(Value::from))])
    }
}

impl CheckpointSettings {
    pub const DEFAULT: Self = Self { schedule: LAST_STATE_ONLY, wall: Some(Duration::from_secs(3600)), keep: 3 };

    pub fn read(given: Option<Value>) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
            wall: Option<Value>,
            keep: Option<Count>,
        }
        const KEY: &str = "output.checkpoints";
        const CHOICES: &str = r#"{ steps = N }, { wall = "30m" } or false"#;
        let Keys { steps, time, wall, keep } = match given.unwrap_or(true.into()) {
            Value::Boolean(wanted) => return Ok(wanted.then_some(Self::DEFAULT)),
            Value::Table(keys) => read(KEY, keys)?,
            other => return Err(refusal(KEY, format!("must be {CHOICES}, not {other}"))),
        };
        let duration = |value: Value| {
            let text = value.as_str().map_or_else(|| value.to_string(), String::from);
            crate::input::duration::duration(&text).map_err(|error| error.at_key(format_args!("{KEY}.wall")))
        };
        let schedule = OutputInterval::new(steps, time);
        let wall = wall.map(duration).transpose()?.or(Self::DEFAULT.wall.filter(|_| !schedule.repeats()));
        Ok(Some(Self { schedule, wall, keep: keep.map_or(Self::DEFAULT.keep, |keep| keep.0 as usize) }))
    }

    pub fn table(self) -> Table {
        let wall = self.wall.map(|wall| humantime::format_duration(wall).to_string().into());
        let others = table([("wall", wall), ("keep", Some(integer(self.keep as u64)))]);
        self.schedule.table().into_iter().chain(others).collect()
    }
}

/// When spectra are written, and the shells of wave number over which they are summed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpectraSettings {
    pub schedule: OutputInterval,
    pub shells: Shells,
    /// The number of spectra that the physics has.
    pub count: usize,
}

impl SpectraSettings {
    fn read(given: Value, reader: &SampleReader) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Keys {
            steps: Option<Count>,
            time: Option<Positive>,
            axes: Option<Vec<String>>,
        }
        const KEY: &str = "output.spectra";
        let Keys { steps, time, axes } = read(KEY, if given.is_bool() { Table::new().into() } else { given })?;
        let (geometry, count) = (&reader.grid.geometry, reader.equations.spectra(reader.precision).len());
        let periodic = [0, 1, 2].map(|a| geometry.active()[a] && !geometry.ends.bounded[a]);
        let key = &format!("{KEY}.axes");
        let axes = axes.map_or(Ok(periodic), |names| grid::axes(key, &names, geometry))?;
        if let Some(axis) = (0..3).find(|&axis| axes[axis] && !periodic[axis]) {
            return Err(refusal(key, format!("{} has walls or a single point", AXES[axis])));
        }
        require(axes.contains(&true), KEY, "a spectrum needs a periodic axis")?;
        let offset_slot = reader.equations.schedule(reader.precision, false).shear_offset_slot();
        let shells = Shells::new(geometry, axes, offset_slot).map_err(|error| error.at_key(KEY))?;
        Ok(Self { schedule: OutputInterval::new(steps, time), shells, count })
    }

    fn table(self) -> Table {
        let axes: Vec<_> = (0..3).filter(|&axis| self.shells.axes[axis]).map(|axis| AXES[axis]).collect();
        self.schedule.table().into_iter().chain([("axes".into(), axes.into())]).collect()
    }
}
