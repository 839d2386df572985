//! What `--resume` makes of the output folder of a script.

use crate::case::lammps::{Memory, Script};
use crate::comm::Communicator;
use crate::error::Result;
use crate::output::atoms::Length;
use crate::output::checkpoint::particles::{self, Saved};
use crate::output::checkpoint::{Change, Search, Settings};
use crate::output::{Destination, Earlier};
use crate::run::job::Ending;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// What a checkpoint holds besides the atoms.
#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    pub memory: Memory,
    pub case: Settings,
    /// What resumed jobs have changed of the case so far.
    pub changes: Vec<Change>,
    /// Of the series.
    pub rows: u64,
    /// By their serial numbers.
    pub dumps: BTreeMap<u64, Length>,
    /// The length of each text file. Those in the output folder count from there.
    pub texts: BTreeMap<PathBuf, u64>,
}

/// What a job inherits.
#[derive(Default)]
pub struct Past {
    pub state: Option<State>,
    /// Of the case, in this job and all earlier ones.
    pub changes: Vec<Change>,
    /// What the summary says of the checkpoint.
    pub resumed: Value,
}

pub enum Start {
    Afresh,
    From(Box<Saved<State>>, Box<Past>),
    /// Nothing is left to do.
    Finished(Ending),
}

/// From the summary of the last job, unless that was killed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct EarlierJob {
    status: String,
    steps: u64,
    time: f64,
    case_checksum: u32,
}

pub fn checksum(script: &Script) -> u32 {
    crc32fast::hash(json!(script.settings()).to_string().as_bytes())
}

impl Start {
    /// Changes nothing. Every rank calls this.
    pub fn find(comm: &Communicator, script: &Script, destination: &Destination) -> Result<Self> {
        if destination.earlier != Earlier::Resume {
            return Ok(Self::Afresh);
        }
        let earlier: EarlierJob = comm.on_root(|| Ok(destination.earlier_summary().unwrap_or_default()))?;
        if earlier.status == "finished" && earlier.case_checksum == checksum(script) {
            return Ok(Self::Finished(Ending::already_finished(earlier.steps, earlier.time)));
        }
        let Search { found, skipped } = particles::search::<State>(comm, &destination.path)?.usable()?;
        let Some(saved) = found else { return Ok(Self::Afresh) };
        let (Memory { step, time, .. }, then, now) = (&saved.state.memory, &saved.state.case, &script.settings());
        skipped.iter().for_each(|damage| tracing::warn!("skipping {damage}"));
        tracing::info!("resuming at step {step}, time {time}, from {}", saved.path.display());
        let mut changes = saved.state.changes.clone();
        for key in then.keys().chain(now.keys()).filter(|key| then.get(*key) != now.get(*key)).collect::<BTreeSet<_>>()
        {
            let [from, to] = [then, now].map(|settings| settings.get(key).cloned());
            let shown = |value: &Option<Value>| value.as_ref().map_or("nothing".into(), Value::to_string);
            tracing::info!("{key} changes from {:.100} to {:.100}", shown(&from), shown(&to));
            changes.push(Change { step: *step, key: key.clone(), from, to });
        }
        let resumed = json!({ "step": step, "checkpoint": saved.path, "skipped": skipped });
        let past = Past { state: Some(saved.state.clone()), changes, resumed };
        Ok(Self::From(saved.into(), past.into()))
    }
}
