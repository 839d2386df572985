//! `summary.json` and the last lines of the log: how a job has ended, where it ran, and where its time went.

use super::{Resumption, StopReason};
use crate::comm::Communicator;
use crate::device::host;
use crate::domain::{Clock, Machine};
use crate::error::Result;
use crate::output::checkpoint::Change;
use crate::output::{Folder, PROGRAM, VERSION};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};
use std::time::Duration;

/// The members are the keys of the file, in its order. [`Job::summarize`](super::Job::summarize) adds those that
/// depend on the kind of case.
#[derive(Default, Serialize)]
pub struct Summary {
    program: &'static str,
    version: &'static str,
    /// `finished`, `stopped` or `failed`. A job that finds nothing to do has `already finished`, and writes no file.
    pub status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<StopReason>,
    pub case: String,
    pub physics: &'static str,
    /// The keys that describe the problem, such as `precision` and `points`.
    #[serde(flatten, serialize_with = "as_map")]
    pub problem: Vec<(&'static str, Value)>,
    pub steps: u64,
    pub time: f64,
    dt: f64,
    resumed: Option<Resumption>,
    /// The changes to the case, in all jobs of the run. The times and speeds below are of this job alone.
    pub(super) changes: Vec<Change>,
    /// The time of a step without output, on the slowest rank.
    pub seconds_per_step: Option<f64>,
    pub(super) wall_seconds: f64,
    /// The longest time from the start of a checkpoint until it was safely on disk.
    pub(super) checkpoint_seconds: Option<f64>,
    pub(super) throughput: Value,
    pub(super) layout: Value,
    /// The keys that only some kinds of case have, such as `kernel` or `energy_drift`.
    #[serde(flatten, serialize_with = "as_map")]
    pub results: Vec<(&'static str, Value)>,
    #[serde(serialize_with = "as_map")]
    pub phases: Vec<(&'static str, RankSpread)>,
    memory: Value,
    /// The last row of the series.
    #[serde(serialize_with = "as_map")]
    pub diagnostics: Vec<(String, f64)>,
    /// The lines that close the log of a job that has not failed.
    #[serde(skip)]
    pub remarks: Vec<String>,
    /// This rank's time that belongs to no phase yet.
    #[serde(skip)]
    pub(super) unassigned: Duration,
}

/// The least, mean and greatest value of a time over the ranks, in seconds.
#[derive(Serialize, Deserialize)]
pub struct RankSpread {
    pub min: f64,
    pub mean: f64,
    pub max: f64,
}

impl RankSpread {
    pub fn gather(comm: &Communicator, time: Duration) -> Self {
        let values = comm.all_gather(time.as_secs_f64());
        let fold = |pick: fn(f64, f64) -> f64| values.iter().copied().fold(values[0], pick);
        Self { min: fold(f64::min), mean: values.iter().sum::<f64>() / values.len() as f64, max: fold(f64::max) }
    }
}

/// Every rank calls the methods.
impl Summary {
    pub(super) fn new(status: &'static str, Clock { step: steps, time, dt }: Clock) -> Self {
        Self { program: PROGRAM, version: VERSION, status, steps, time, dt, ..Self::default() }
    }

    pub(super) fn of_outcome(outcome: &Result<Option<StopReason>>, clock: Clock, resumed: Option<Resumption>) -> Self {
        let summary = match outcome {
            Ok(None) => Self::new("finished", clock),
            Ok(reason) => Self { stopped_by: *reason, ..Self::new("stopped", clock) },
            Err(error) => Self { error: Some(error.to_string()), ..Self::new("failed", clock) },
        };
        Self { changes: resumed.as_ref().map_or(Vec::new(), Resumption::all_changes), resumed, ..summary }
    }

    pub(super) fn add_phase(&mut self, comm: &Communicator, name: &'static str, time: Duration) {
        self.phases.push((name, RankSpread::gather(comm, time)));
        self.unassigned = self.unassigned.saturating_sub(time);
    }

    /// Sets and gives the seconds per step, if this rank has spent `stepping` on any `steps`.
    pub(super) fn set_speed(&mut self, comm: &Communicator, steps: u64, stepping: Duration) -> Option<f64> {
        self.seconds_per_step = (steps > 0).then_some(RankSpread::gather(comm, stepping).max / steps as f64);
        self.seconds_per_step
    }

    /// `device_bytes` is the memory of the fullest device.
    pub(super) fn set_machine(&mut self, machine: &Machine, device_bytes: Option<u64>) {
        self.layout = json!({
            "ranks": machine.ranks.len(),
            "hosts": machine.hosts(),
            "blocks": machine.blocks(),
            "halo": machine.route().name(),
            "halo_within_node": machine.transport.routes().node.name(),
            "seats": machine.ranks,
        });
        let host_bytes = machine.comm.all_gather(host::peak_memory()).into_iter().max();
        self.memory = json!({ "device_bytes": device_bytes, "host_bytes": host_bytes });
    }

    /// Writes the file. If the job was stopped before it took a step, this also leaves a `STOP` file, so that a chain of
    /// SLURM jobs submits no further one, which would make no progress either.
    pub(super) fn write(&self, comm: &Communicator, folder: &Folder, has_stepped: bool) -> Result<()> {
        comm.on_root(|| {
            folder.write_summary(self)?;
            let Some(reason) = self.stopped_by.filter(|_| !has_stepped) else { return Ok(()) };
            folder.end_chain(&format!("a job was stopped by {} before it made a step", reason.name()))
        })
    }

    /// Logs the remarks and the share of each phase in the wall time.
    pub(super) fn log(&self) {
        let Self { wall_seconds, phases, remarks, .. } = self;
        remarks.iter().for_each(|remark| tracing::info!("{remark}"));
        let share = |(name, seconds): &(&str, RankSpread)| {
            format!("{} {:.1}%", name.replace('_', " "), 100.0 * seconds.mean / wall_seconds)
        };
        tracing::info!("time: {wall_seconds:.2} s; {}", Vec::from_iter(phases.iter().map(share)).join(", "));
    }
}

/// Serialises pairs as a JSON object, in their order.
fn as_map<S: Serializer>(pairs: &[(impl Serialize, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}
