//! `summary.json`: how a run ended, where it ran, and where its time went.

use super::Simulation;
use super::arrays::Arrays;
use super::recorder::Recorder;
use super::resume::{Resumed, Resumption};
use super::stop::Reason;
use crate::device::host;
use crate::error::Result;
use crate::grid::footprint::Footprint;
use crate::grid::{Fields, Seat, Timers};
use crate::math::Precision;
use crate::math::formula::AXES;
use crate::output::checkpoint::Change;
use crate::output::{PROGRAM, VERSION};
use serde::{Serialize, Serializer};
use std::collections::BTreeSet;
use std::time::Duration;

#[derive(Serialize)]
pub struct Summary {
    program: &'static str,
    version: &'static str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(rename = "stopped_by", skip_serializing_if = "Option::is_none")]
    pub stop: Option<Reason>,
    case: String,
    physics: &'static str,
    precision: Precision,
    points: Vec<usize>,
    pub steps: u64,
    pub time: f64,
    /// Of the last step.
    dt: f64,
    resumed: Option<Resumed>,
    /// Over all jobs of the run. All that follows is of this job alone.
    changes: Vec<Change>,
    /// Of stepping alone, on the slowest rank.
    pub seconds_per_step: Option<f64>,
    pub wall_seconds: f64,
    /// The longest from the start of one until it was safe.
    checkpoint_seconds: Option<f64>,
    pub throughput: Option<Throughput>,
    layout: Layout,
    kernel: Option<String>,
    /// In seconds.
    #[serde(serialize_with = "as_map")]
    pub phases: Vec<(&'static str, Spread)>,
    memory: Memory,
    /// The last row of the series.
    #[serde(serialize_with = "as_map")]
    pub diagnostics: Vec<(String, f64)>,
}

#[derive(Serialize)]
pub struct Throughput {
    pub points_per_second: f64,
    pub nanoseconds_per_point: f64,
}

#[derive(Serialize)]
pub struct Layout {
    pub ranks: usize,
    pub hosts: usize,
    pub blocks: usize,
    pub cut_axis: &'static str,
    /// Along each axis.
    pub rank_grid: Vec<usize>,
    pub halo: &'static str,
    pub overlap: bool,
    pub seats: Vec<Seat>,
}

#[derive(Serialize)]
pub struct Memory {
    /// On the device that holds most.
    device_bytes: u64,
    /// The peak resident size of the largest rank.
    host_bytes: u64,
}

/// Over the ranks.
#[derive(Serialize)]
pub struct Spread {
    min: f64,
    pub mean: f64,
    pub max: f64,
}

impl Summary {
    /// Every rank calls this.
    pub fn gather(
        simulation: &Simulation,
        recorder: &Recorder,
        resumption: Option<&Resumption>,
        outcome: &Result<Option<Reason>>,
        (start_up, wall): (Duration, Duration),
    ) -> Self {
        let (case, stepper) = (&simulation.case, &simulation.stepper);
        let (comm, geometry) = (&stepper.fields.machine.comm, case.geometry);
        let spread = |own: Duration| Spread::of(&comm.all_gather(own.as_secs_f64()));
        let Timers { stepping, halo_wait, agreement } = stepper.timers;
        let phases = [
            ("start_up", start_up),
            ("computing", stepping.saturating_sub(halo_wait + agreement)),
            ("halo_wait", halo_wait),
            ("agreement", agreement),
            ("series", recorder.table_time),
            ("snapshots", recorder.array_time),
        ];
        let steps = stepper.clock.step - resumption.map_or(simulation.case.time.first.0, |own| own.checkpoint.step());
        let seconds_per_step = (steps > 0).then_some(spread(stepping).max / steps as f64);
        let throughput = seconds_per_step.map(|seconds| Throughput {
            points_per_second: geometry.count() as f64 / seconds,
            nanoseconds_per_point: 1e9 * seconds / geometry.count() as f64,
        });
        let host_bytes = comm.all_gather(host::peak_memory()).into_iter().max().unwrap_or(0);
        let layout = Layout::of(&stepper.fields);
        Self {
            program: PROGRAM,
            version: VERSION,
            status: match outcome {
                Ok(None) => "finished",
                Ok(Some(_)) => "stopped",
                Err(_) => "failed",
            },
            stop: outcome.clone().unwrap_or(None),
            error: outcome.as_ref().err().map(ToString::to_string),
            case: case.name.clone(),
            physics: case.physics.name(),
            precision: case.precision,
            points: geometry.points[..geometry.dimensions].to_vec(),
            steps: stepper.clock.step,
            time: stepper.clock.time,
            dt: stepper.clock.dt,
            resumed: resumption.map(Resumption::summary),
            changes: resumption.map_or(Vec::new(), |resumption| resumption.all_changes(&layout)),
            checkpoint_seconds: recorder
                .arrays
                .as_ref()
                .and_then(Arrays::checkpoint_time)
                .map(|time| time.as_secs_f64()),
            seconds_per_step,
            wall_seconds: spread(wall).max,
            throughput,
            layout,
            kernel: stepper.kernel(),
            phases: phases.map(|(name, own)| (name, spread(own))).into(),
            memory: Memory { device_bytes: Memory::fullest_device(&stepper.fields), host_bytes },
            diagnostics: recorder.tables.latest.clone(),
        }
    }
}

impl Layout {
    pub fn of(Fields { machine, cut, geometry, .. }: &Fields) -> Self {
        Self {
            ranks: cut.ranks(),
            hosts: machine.seats.iter().map(|seat| &seat.host).collect::<BTreeSet<_>>().len(),
            blocks: cut.blocks(),
            cut_axis: AXES[cut.axis],
            rank_grid: cut.arrangement.ranks[..geometry.dimensions].to_vec(),
            halo: machine.route.name(),
            overlap: machine.placement.overlap,
            seats: machine.seats.clone(),
        }
    }
}

impl Memory {
    /// The bytes of the largest block, with its message buffers.
    pub fn fullest_device(Fields { cut, shape, .. }: &Fields) -> u64 {
        let footprints = (0..cut.blocks()).map(|block| Footprint::of(cut, *shape, block));
        footprints.map(|block| (block.arrays + block.messages) as u64).max().unwrap_or(0)
    }
}

impl Spread {
    pub fn of(values: &[f64]) -> Self {
        let fold = |pick: fn(f64, f64) -> f64| values.iter().copied().fold(values[0], pick);
        Self { min: fold(f64::min), mean: values.iter().sum::<f64>() / values.len() as f64, max: fold(f64::max) }
    }
}

pub fn as_map<S: Serializer>(pairs: &[(impl Serialize, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}
