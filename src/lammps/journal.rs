//! How a script finds its way back to a checkpoint: it is replayed without atoms, and is told what it measured before.

use super::clock::{Career, LAST_STEP};
use super::files::Note;
use super::history::History;
use super::random::Marsaglia;
use super::system::{Mode, System};
use crate::error::{Context, Error, Result};
use crate::particles::{BondedKind, Roll, TypeFamily};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Clone, Default)]
pub struct Journal {
    /// What each is, and the bits of its value.
    entries: Vec<(String, u64)>,
    replayed: usize,
    /// What the script has read of files that it had written itself, and how many of those a replay has had.
    own_files: Vec<Value>,
    own_files_replayed: usize,
    pub history: History,
    /// In a replay, by id, what each fix has written when it was defined.
    pub openings: BTreeMap<String, Vec<Note>>,
    /// The file of the script, whose text is part of the case.
    pub script: Option<PathBuf>,
    /// Of the input files.
    pub checksums: BTreeMap<PathBuf, Option<String>>,
    /// Whether a command is being carried out. What a run's outputs measure has no bearing on the script.
    pub is_open: bool,
}

/// What a checkpoint holds of a script, besides the atoms. Reals are bits, since JSON has no NaN.
#[derive(Clone, Serialize, Deserialize)]
pub struct Memory {
    pub career: Career,
    pub step: u64,
    pub time: f64,
    pub age_of_lists: u64,
    journal: Vec<(String, u64)>,
    /// By id, the style and the state.
    fixes: BTreeMap<String, (String, Vec<u64>)>,
    stream: Option<Marsaglia>,
    /// The first release had none of what follows.
    #[serde(default)]
    pub(super) history: Option<History>,
    #[serde(default)]
    own_files: Vec<Value>,
    /// See [`History::observers`].
    #[serde(default)]
    pub(super) observers: BTreeMap<String, String>,
}

impl Memory {
    /// Refuses what no run could have left.
    pub(super) fn check(&self) -> Result<()> {
        if [self.step, self.age_of_lists, self.career.runs].iter().any(|&count| count > LAST_STEP) {
            return Err(Error::input("cannot resume: the checkpoint has a count of steps or runs above 2^53"));
        }
        if !self.stream.iter().all(Marsaglia::is_sound) {
            return Err(Error::input("cannot resume: the checkpoint's state of the random numbers is not valid"));
        }
        Ok(())
    }
}

pub(super) fn departure(then: Option<&str>, now: &str) -> Error {
    Error::input(format!(
        "cannot resume: the checkpoint was made with `{:.200}` where the case now has `{now:.200}`; that is another run, \
         which needs another --output, or --overwrite",
        then.unwrap_or("its run")
    ))
}

impl System {
    /// Notes `value` down, or in a replay gives the one that was noted.
    pub(super) fn recorded(&mut self, what: &str, value: f64) -> Result<f64> {
        let journal = &mut self.journal;
        match self.mode {
            Mode::Live => journal.entries.push((what.into(), value.to_bits())),
            Mode::Rehearsal => {}
            Mode::Replay => {
                let entry = journal.entries.get(journal.replayed);
                journal.replayed += 1;
                return match entry {
                    Some((then, bits)) if then == what => Ok(f64::from_bits(*bits)),
                    other => Err(departure(other.map(|(then, _)| then.as_str()), what)),
                };
            }
        }
        Ok(value)
    }

    /// A value that depends on the atoms. A rehearsal only tries whether `measure` fails.
    pub(super) fn measured(&mut self, what: &str, measure: impl FnOnce(&mut Self) -> Result<f64>) -> Result<f64> {
        let is_open = std::mem::take(&mut self.journal.is_open);
        let value = if self.mode == Mode::Replay { Ok(0.0) } else { measure(self) };
        self.journal.is_open = is_open;
        match self.mode {
            Mode::Rehearsal => value.map(|_| f64::NAN),
            _ if is_open => self.recorded(what, value?),
            _ => value,
        }
    }

    /// What `read` makes of the file at `path`. A file that the script has written itself may hold something else by
    /// the time of a replay, so that gets what was read before.
    pub(super) fn content_of<T: Serialize + DeserializeOwned>(
        &mut self,
        path: &Path,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        if !self.has_written(path) || !self.keeps_history() {
            return read(self);
        }
        let journal = &mut self.journal;
        if let Some(known) = journal.own_files.get(journal.own_files_replayed).filter(|_| self.mode == Mode::Replay) {
            journal.own_files_replayed += 1;
            return T::deserialize(known).or_input("cannot resume: the checkpoint's script has read another file here");
        }
        let content = read(self)?;
        self.journal.own_files.push(serde_json::to_value(&content).expect("a file's content is plain data"));
        self.journal.own_files_replayed += 1;
        Ok(content)
    }

    pub(super) fn keeps_history(&self) -> bool {
        self.mode != Mode::Rehearsal
    }

    /// Starts those fixes anew that measure something else than at the checkpoint of `memory`, and gives the heads of
    /// their files. With `restarts_averages` the others forget their samples too.
    pub(super) fn restart_observers(&mut self, memory: &Memory, restarts_averages: bool) -> Vec<Note> {
        let (observers, mut openings) = (self.journal.history.observers(&self.variables), Vec::new());
        for fix in self.fixes.iter_mut().filter(|fix| !fix.moves()) {
            let key = format!("fix {}", fix.id);
            let is_new = memory.history.is_some() && memory.observers.get(&key) != observers.get(&key);
            if is_new {
                openings.extend(self.journal.openings.remove(&fix.id).unwrap_or_default());
            }
            if (is_new || restarts_averages) && !std::mem::take(&mut fix.state).is_empty() {
                tracing::warn!(
                    "the average of fix {} starts anew, since the case has changed what it measures",
                    fix.id
                );
            }
        }
        openings
    }

    /// During a run.
    pub fn memory(&mut self) -> Memory {
        let bits = |state: &[f64]| state.iter().map(|value| value.to_bits()).collect();
        Memory {
            career: self.clock.career,
            step: self.clock.step,
            time: self.clock.time(),
            age_of_lists: self.dynamics().age_of_lists(),
            journal: self.journal.entries.clone(),
            fixes: self.fixes.iter().map(|fix| (fix.id.clone(), (fix.command.clone(), bits(&fix.state)))).collect(),
            stream: self.stream.clone(),
            history: Some(self.journal.history.clone()),
            own_files: self.journal.own_files.clone(),
            observers: self.journal.history.observers(&self.variables),
        }
    }

    pub(super) fn start_replay(&mut self, memory: &Memory) {
        (self.mode, self.journal.entries) = (Mode::Replay, memory.journal.clone());
        self.journal.own_files.clone_from(&memory.own_files);
    }

    /// Ends a replay that has reached the run of `memory`. The atoms and their columns may be on any rank.
    pub(super) fn restore(&mut self, memory: &Memory, mut saved: Roll) -> Result<()> {
        if let Some((then, _)) = self.journal.entries.get(self.journal.replayed) {
            return Err(departure(Some(then), "run"));
        }
        let has_style = BondedKind::ALL.map(|kind| self.forces.has_style(kind));
        let roll = self.roll_mut()?;
        for family in TypeFamily::all() {
            let [then, now] =
                [&saved, &*roll].map(|roll| format!("{} {} types", roll.type_count(family), family.name()));
            match family {
                _ if then == now => {}
                TypeFamily::Bonded(kind)
                    if saved.type_count(family) == 0
                        && !BondedKind::OF_FIRST_RELEASE.contains(&kind)
                        && !has_style[kind as usize] =>
                {
                    tracing::warn!(
                        "the run goes on without its {}, which checkpoints of format 1 did not keep",
                        kind.plural()
                    )
                }
                _ => return Err(departure(Some(&then), &now)),
            }
        }
        (roll.atoms, roll.topology) = (saved.atoms, saved.topology);
        for (id, column) in &mut roll.columns {
            *column = saved.columns.remove(id).ok_or_else(|| departure(None, &format!("compute {id}")))?;
        }
        // The columns of fixes have a space in their names. The others belong to computes that the script has lost.
        roll.columns.extend(saved.columns.into_iter().filter(|(name, _)| name.contains(' ')));
        self.engine.first_cell = Some(std::mem::replace(&mut roll.cell, saved.cell));
        for fix in &mut self.fixes {
            let state = memory.fixes.get(&fix.id).filter(|(command, _)| *command == fix.command);
            fix.state = state.into_iter().flat_map(|(_, bits)| bits).map(|&bits| f64::from_bits(bits)).collect();
        }
        if memory.step < self.clock.step {
            let steps = [memory.step, self.clock.step].map(|step| format!("a run at step {step}"));
            return Err(departure(Some(&steps[0]), &steps[1]));
        }
        (self.mode, self.stream) = (Mode::Live, memory.stream.clone());
        (self.clock.step, self.clock.career.steps) = (memory.step, memory.career.steps);
        self.clock.span[1] = self.clock.span[1].max(memory.step);
        // Only another `timestep` needs this, which would otherwise change the last bits of the time.
        if self.clock.time() != memory.time {
            self.clock.set_time(memory.time);
        }
        self.engine.forget();
        self.settle()
    }
}
