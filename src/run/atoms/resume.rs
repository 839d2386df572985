//! What `--resume` makes of the output folder of a job of particles.

use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::output::atoms::Length;
use crate::output::checkpoint::particles::{self, Saved};
use crate::output::checkpoint::{Change, Search, Settings};
use crate::output::{Destination, Earlier, Rewind};
use crate::run::ending::Ending;
use crate::run::resumed::Resumed;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

/// What a checkpoint holds besides the atoms.
#[derive(Clone, Serialize, Deserialize)]
pub struct State<M> {
    /// What the physics keeps.
    pub memory: M,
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
pub struct Past<M> {
    pub state: Option<State<M>>,
    /// Of the case, in this job and all earlier ones.
    pub changes: Vec<Change>,
    pub resumed: Option<Resumed>,
}

impl<M> Default for Past<M> {
    fn default() -> Self {
        Self { state: None, changes: Vec::new(), resumed: None }
    }
}

impl<M> Past<M> {
    /// How a resumed job takes the folder back to this `step`. The recorders cut back their own tables.
    pub fn rewind(&self, step: u64) -> Option<Rewind<'static>> {
        self.state.as_ref().map(|_| Rewind { step, closed_tables: &[], cuts_tables: false })
    }
}

pub enum Start<M> {
    Afresh,
    From(Box<Saved<State<M>>>, Box<Past<M>>),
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

pub fn checksum(case: &Settings) -> u32 {
    crc32fast::hash(json!(case).to_string().as_bytes())
}

impl<M: Clone + Serialize + DeserializeOwned> Start<M> {
    /// `place` gives the step and the time of a checkpoint, and whether the case `now` is known to end by then, or
    /// else refuses it. Changes nothing. Every rank calls this.
    pub fn find(
        comm: &Communicator,
        now: &Settings,
        destination: &Destination,
        place: impl FnOnce(&M) -> Result<(u64, f64, bool)>,
    ) -> Result<Self> {
        if destination.earlier != Earlier::Resume {
            return Ok(Self::Afresh);
        }
        let earlier: EarlierJob = comm.on_root(|| Ok(destination.earlier_summary().unwrap_or_default()))?;
        if earlier.status == "finished" && earlier.case_checksum == checksum(now) {
            return Ok(Self::Finished(Ending::already_finished(earlier.steps, earlier.time)));
        }
        let Search { found, skipped } = particles::search::<State<M>>(comm, &destination.path)?.usable()?;
        let Some(saved) = found else { return Ok(Self::Afresh) };
        let refused = |error: Error| error.at(format_args!("cannot resume from {}", saved.path.display()));
        let ((step, time, has_ended), then) = (place(&saved.state.memory).map_err(refused)?, &saved.state.case);
        if earlier.status == "finished" && has_ended && skipped.is_empty() {
            return Ok(Self::Finished(Ending::already_finished(earlier.steps, earlier.time)));
        }
        let keys = then.keys().chain(now.keys()).filter(|key| then.get(*key) != now.get(*key));
        let change =
            |key: &String| Change { step, key: key.clone(), from: then.get(key).cloned(), to: now.get(key).cloned() };
        let new: Vec<_> = BTreeSet::from_iter(keys).into_iter().map(change).collect();
        let resumed = Resumed { step, checkpoint: saved.path.clone(), skipped };
        resumed.log(time, &new);
        let changes = [saved.state.changes.clone(), new].concat();
        let past = Past { state: Some(saved.state.clone()), changes, resumed: Some(resumed) };
        Ok(Self::From(saved.into(), past.into()))
    }
}
