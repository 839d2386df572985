//! What `--resume` makes of the output folder of a job of particles.

use super::Baseline;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::job::ending::Ending;
use crate::job::resumed::Resumed;
use crate::output::atoms::{Dump, Length};
use crate::output::checkpoint::particles::{self, Saved};
use crate::output::checkpoint::{Change, Search, Settings};
use crate::output::{Destination, Earlier, RecordPosition, Rewind, RewindBy};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeMap;

/// What a checkpoint holds besides the atoms.
#[derive(Clone, Serialize, Deserialize)]
pub struct State<M> {
    /// What the physics keeps.
    pub memory: M,
    /// With the checksums of its input files.
    pub case: Settings,
    /// What resumed jobs have changed of the case so far.
    pub changes: Vec<Change>,
    /// Of the series.
    pub rows: u64,
    /// AMOEBA's trajectories, by their formats. A script's checkpoint without a `record` has its dumps here, by their
    /// serial numbers.
    pub dumps: BTreeMap<u64, Length>,
    /// The dumps of a script, open or closed, by the record's names of their files.
    #[serde(default)]
    pub trajectories: BTreeMap<String, Trajectory>,
    /// The lengths of a script's logs and of its fixes' files, by the same names.
    pub texts: BTreeMap<String, u64>,
    /// The first release kept no record of its files.
    #[serde(default)]
    pub record: Option<RecordPosition>,
    /// What the drift of the energy is measured from, in a run that must conserve it.
    #[serde(default)]
    pub energy: Option<Baseline>,
}

/// How far a dump's file has got.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trajectory {
    pub length: Length,
    pub frame_layout: String,
    /// The steps between frames.
    #[serde(default)]
    pub every: u64,
}

/// What a job inherits.
pub struct Past<M> {
    pub state: Option<State<M>>,
    /// Those that this job makes to the case.
    pub new_changes: Vec<Change>,
    pub resumed: Option<Resumed>,
    /// How the job before has ended, if it has finished the run.
    pub finish: Option<Ending>,
}

impl<M> Default for Past<M> {
    fn default() -> Self {
        Self { state: None, new_changes: Vec::new(), resumed: None, finish: None }
    }
}

impl<M> Past<M> {
    /// Whether a `dump` can go on in its file, with steps of `dt`. The checkpoint may know the steps that it had
    /// between frames, which a script can change on its own. Every rank calls this.
    pub fn continues(&self, comm: &Communicator, dump: &Dump, dt: f64, earlier_every: Option<u64>) -> Result<bool> {
        let new_dt = self.new_changes.iter().any(|change| change.key == "time.dt").then_some(dt);
        let is_as_before = new_dt.is_none() && earlier_every == Some(dump.settings.every);
        Ok(self.new_changes.is_empty() || is_as_before || !dump.is_respaced(comm, new_dt)?)
    }

    /// Of the case, in this job and all earlier ones.
    pub fn changes(&self) -> Vec<Change> {
        self.state.iter().flat_map(|state| &state.changes).chain(&self.new_changes).cloned().collect()
    }

    /// How a resumed job takes its files back to this `step`. The recorders cut back their own tables.
    pub fn rewind(&self, step: u64) -> Option<Rewind<'static>> {
        let has_changed = self.new_changes.iter().any(Change::affects_results);
        let by = RewindBy::Record(self.state.as_ref()?.record.clone().unwrap_or_default());
        Some(Rewind { step, has_changed, by })
    }

    /// What the drift of the energy is measured from, unless a change may have altered the energy.
    pub fn energy(&self) -> Option<Baseline> {
        let keeps_energy =
            |change: &Change| !change.affects_results() || change.is_of_end() || change.key == "time.max_drift";
        self.state.as_ref()?.energy.filter(|_| self.new_changes.iter().all(keeps_energy))
    }

    pub fn log(&self, time: f64) {
        self.resumed.iter().for_each(|resumed| resumed.log(time, &self.new_changes));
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

/// Of a case without its inputs.
pub fn checksum(case: &Settings) -> u32 {
    crc32fast::hash(json!(case).to_string().as_bytes())
}

impl<M: Clone + Serialize + DeserializeOwned> Start<M> {
    /// `inputs` gives the present values of the inputs that some earlier settings have, and `step_of` the step of a
    /// checkpoint, or else refuses it. Changes nothing. Every rank calls this.
    pub fn find(
        comm: &Communicator,
        case: &Settings,
        destination: &Destination,
        mut inputs: impl FnMut(&Settings) -> Result<Settings>,
        step_of: impl FnOnce(&M) -> Result<u64>,
    ) -> Result<Self> {
        if destination.earlier != Earlier::Resume {
            return Ok(Self::Afresh);
        }
        let mut changes_since = |then: &Settings, step: u64| {
            let now = case.clone().into_iter().chain(inputs(then)?).collect();
            Ok::<_, Error>(Change::between(then, &now, step))
        };
        let earlier: EarlierJob = comm.on_root(|| Ok(destination.earlier_summary().unwrap_or_default()))?;
        let finish = (earlier.status == "finished").then(|| Ending::already_finished(earlier.steps, earlier.time));
        let latest_changes = comm.on_root(|| destination.earlier_settings())?.map(|then| changes_since(&then, 0));
        let latest_changes = latest_changes.transpose()?;
        let is_same_run = latest_changes
            .as_ref()
            .map_or(earlier.case_checksum == checksum(case), |changes| !changes.iter().any(Change::affects_results));
        let finish = match finish {
            Some(ending) if is_same_run => return Ok(Self::Finished(ending)),
            finish => finish,
        };

        let Search { found, skipped } = particles::search::<State<M>>(comm, &destination.path)?.usable()?;
        let Some(saved) = found else { return Ok(Self::Afresh) };
        let refused = |error: Error| error.at(format_args!("cannot resume from {}", saved.path.display()));
        let step = step_of(&saved.state.memory).map_err(refused)?;
        let mut new_changes = changes_since(&saved.state.case, step)?;
        // A job that has written files after the checkpoint may have had yet another case, or have read further inputs.
        let is_new = |change: &Change| new_changes.iter().all(|known| known.key != change.key);
        let since: Vec<_> = latest_changes.into_iter().flatten().filter(is_new).collect();
        new_changes.extend(since.into_iter().map(|change| Change { step, ..change }));
        let finish = finish.filter(|_| skipped.is_empty());
        let resumed = Some(Resumed { step, checkpoint: saved.path.clone(), skipped });
        let past = Past { state: Some(saved.state.clone()), new_changes, resumed, finish };
        Ok(Self::From(saved.into(), past.into()))
    }
}
