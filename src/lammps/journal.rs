//! The journal of a script, and what a checkpoint holds of it.
//!
//! A resumed job replays the script without atoms, and the journal gives it back each value that the script measured.
//! The labels of those values are compared with a checkpoint's, so they are part of the file format.

use super::clock::{LAST_STEP, Totals};
use super::history::History;
use super::random::Marsaglia;
use super::{System, TextOutput};
use crate::error::{Context, Error, Result, require};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::Path;

#[derive(Clone, Default)]
pub struct Journal {
    /// The label of each measurement and the bits of its value, and how many of them a replay has taken.
    pub entries: Vec<(String, u64)>,
    pub entries_replayed: usize,
    /// What the script has read from files that it had written itself, and how many of those it has read so far.
    pub own_files: Vec<Value>,
    pub own_files_read: usize,
    pub history: History,
    /// The heading that each fix wrote to its file when it was defined, keyed by the fix's id.
    pub fix_headings: BTreeMap<String, Vec<TextOutput>>,
}

/// What a checkpoint holds of a script, besides the atoms. Reals are stored as bits, since JSON has no NaN.
#[derive(Clone, Serialize, Deserialize)]
pub struct ScriptCheckpoint {
    #[serde(rename = "career")]
    pub totals: Totals,
    pub step: u64,
    pub time: f64,
    pub age_of_lists: u64,
    pub journal: Vec<(String, u64)>,
    /// The signature and the state of each fix, keyed by the fix's id.
    pub fixes: BTreeMap<String, (String, Vec<u64>)>,
    #[serde(rename = "stream")]
    pub random: Option<Marsaglia>,
    /// Checkpoints of version 0.1.0 lack this and the members after it.
    #[serde(default)]
    pub history: Option<History>,
    #[serde(default)]
    pub own_files: Vec<Value>,
    /// See [`History::observers`].
    #[serde(default)]
    pub observers: BTreeMap<String, String>,
}

impl ScriptCheckpoint {
    /// Refuses a damaged checkpoint, whose values no run could have produced.
    pub(super) fn check(&self) -> Result<()> {
        let are_exact = [self.step, self.age_of_lists, self.totals.runs].iter().all(|&count| count <= LAST_STEP);
        require(are_exact, "cannot resume: the checkpoint has a count of steps or runs above 2^53")?;
        let is_valid = self.random.iter().all(Marsaglia::is_valid);
        require(is_valid, "cannot resume: the checkpoint's state of the random numbers is not valid")
    }
}

/// The error for a resumed script that has the command or value `now`, where its checkpoint has `then`.
pub fn mismatch(then: Option<&str>, now: &str) -> Error {
    Error::input(format!(
        "cannot resume: the checkpoint was made with `{:.200}` where the case now has `{now:.200}`; that is another run, \
         which needs another --output, or --overwrite",
        then.unwrap_or("its run")
    ))
}

impl System {
    /// What `read` makes of the file at `path`. A file that the script has written itself may hold something else by
    /// the time of a replay, which therefore gets what was read the first time.
    pub(super) fn content_of<T: Serialize + DeserializeOwned>(
        &mut self,
        path: &Path,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let Some(journal) = self.atoms.journal().filter(|_| self.script.files.outputs.contains(path)) else {
            return read(self);
        };
        journal.own_files_read += 1;
        if let Some(known) = journal.own_files.get(journal.own_files_read - 1) {
            return T::deserialize(known).or_input("cannot resume: the checkpoint's script has read another file here");
        }
        let content = read(self)?;
        let value = serde_json::to_value(&content).expect("a file's content is plain data");
        self.atoms.journal().expect("it was there above").own_files.push(value);
        Ok(content)
    }

    /// The state of the script at the current step of a run.
    pub(super) fn checkpoint(&mut self) -> ScriptCheckpoint {
        let (age_of_lists, clock) = (self.dynamics().age_of_lists(), self.setup.clock);
        let journal = self.atoms.journal().expect("a run has a journal");
        let mut fixes = BTreeMap::new();
        for fix in &self.setup.fixes {
            let bits = fix.state.iter().map(|value| value.to_bits()).collect();
            fixes.insert(fix.id.clone(), (fix.signature.clone(), bits));
        }
        ScriptCheckpoint {
            totals: clock.totals,
            step: clock.step,
            time: clock.time(),
            age_of_lists,
            journal: journal.entries.clone(),
            fixes,
            random: self.script.random.clone(),
            history: Some(journal.history.clone()),
            own_files: journal.own_files.clone(),
            observers: journal.history.observers(&self.script.variables),
        }
    }
}
