//! `summary.json`: how a run ended, where it ran, and where its time went.

use super::arrays::Arrays;
use super::recorder::Recorder;
use super::resume::Resumption;
use crate::domain::Seat;
use crate::error::Result;
use crate::grid::footprint::Footprint;
use crate::grid::{Fields, Timers};
use crate::job::ending::{Spread, Status, as_map, host_bytes};
use crate::job::resumed::Resumed;
use crate::job::stop::Reason;
use crate::math::Precision;
use crate::math::formula::AXES;
use crate::output::checkpoint::Change;
use crate::simulation::Simulation;
use serde::Serialize;
use std::time::Duration;

#[derive(Serialize)]
pub struct Summary {
    #[serde(flatten)]
    pub status: Status,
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
    /// The share by which each invariant has drifted, over all jobs of the run.
    #[serde(serialize_with = "as_map")]
    pub drifts: Vec<(String, f64)>,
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
        let spread = |own: Duration| Spread::gather(comm, own);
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
        let layout = Layout::of(&stepper.fields);
        Self {
            status: Status::of(outcome),
            case: case.name.clone(),
            physics: case.physics.name(),
            precision: case.precision,
            points: geometry.points[..geometry.dimensions].to_vec(),
            steps: stepper.clock.step,
            time: stepper.clock.time,
            dt: stepper.clock.dt,
            resumed: resumption.map(|resumption| resumption.resumed.clone()),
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
            memory: Memory { device_bytes: Memory::fullest_device(&stepper.fields), host_bytes: host_bytes(comm) },
            diagnostics: recorder.tables.latest.clone(),
            drifts: simulation.health.drift.drifts(),
        }
    }
}

impl Layout {
    pub fn of(Fields { machine, cut, geometry, .. }: &Fields) -> Self {
        Self {
            ranks: cut.ranks(),
            hosts: machine.hosts(),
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
