//! How a job has ended, whether of a grid or of particles: the parts that their summaries share.

use super::stop::Reason;
use crate::comm::Communicator;
use crate::device::host;
use crate::error::Result;
use crate::output::{Folder, PROGRAM, VERSION};
use serde::{Serialize, Serializer};
use std::time::Duration;

pub struct Ending {
    pub step: u64,
    pub time: f64,
    /// Otherwise an earlier job had finished the run, and nothing was changed.
    pub has_run: bool,
    pub stop: Option<Reason>,
    /// In seconds.
    pub phases: Vec<(&'static str, Spread)>,
    /// The last row of the series.
    pub diagnostics: Vec<(String, f64)>,
}

impl Ending {
    pub(crate) fn already_finished(step: u64, time: f64) -> Self {
        Self { step, time, has_run: false, stop: None, phases: Vec::new(), diagnostics: Vec::new() }
    }
}

/// The first keys of a summary.
#[derive(Serialize)]
pub struct Status {
    program: &'static str,
    version: &'static str,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(rename = "stopped_by", skip_serializing_if = "Option::is_none")]
    pub stop: Option<Reason>,
}

impl Status {
    pub fn of(outcome: &Result<Option<Reason>>) -> Self {
        let (status, error, stop) = match outcome {
            Ok(None) => ("finished", None, None),
            Ok(stop) => ("stopped", None, *stop),
            Err(error) => ("failed", Some(error.to_string()), None),
        };
        Self { program: PROGRAM, version: VERSION, status, error, stop }
    }
}

/// In seconds, over the ranks.
#[derive(Serialize)]
pub struct Spread {
    min: f64,
    pub mean: f64,
    pub max: f64,
}

impl Spread {
    /// Every rank calls this.
    pub fn gather(comm: &Communicator, own: Duration) -> Self {
        let values = comm.all_gather(own.as_secs_f64());
        let fold = |pick: fn(f64, f64) -> f64| values.iter().copied().fold(values[0], pick);
        Self { min: fold(f64::min), mean: values.iter().sum::<f64>() / values.len() as f64, max: fold(f64::max) }
    }
}

/// The peak resident size of the largest rank. Every rank calls this.
pub fn host_bytes(comm: &Communicator) -> u64 {
    comm.all_gather(host::peak_memory()).into_iter().max().unwrap_or(0)
}

pub fn as_map<S: Serializer>(pairs: &[(impl Serialize, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

/// Writes the summary. A job that had an `idle_stop`, before its first step, ends its chain. Every rank calls this.
pub(crate) fn conclude(
    comm: &Communicator,
    folder: &Folder,
    summary: &impl Serialize,
    idle_stop: Option<Reason>,
) -> Result<()> {
    comm.on_root(|| {
        folder.write_summary(summary)?;
        let end_chain =
            |reason: Reason| folder.end_chain(&format!("a job was stopped by {} before it made a step", reason.name()));
        idle_stop.map_or(Ok(()), end_chain)
    })
}
