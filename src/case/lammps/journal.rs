//! How a script finds its way back to a checkpoint: it is replayed without atoms, and is told what it measured before.

use super::clock::{Career, LAST_STEP};
use super::random::Marsaglia;
use super::system::{Mode, System};
use crate::error::{Error, Result};
use crate::output::Mark;
use crate::particles::Roll;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Default)]
pub struct Journal {
    /// What each is, and the bits of its value.
    entries: Vec<(String, u64)>,
    replayed: usize,
    /// Whether a command is being carried out. What a run's outputs measure has no bearing on the script.
    pub is_open: bool,
}

/// What a checkpoint holds of a script, besides the atoms. Reals are bits, since JSON has no NaN.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub career: Career,
    pub step: u64,
    pub time: f64,
    pub age_of_lists: u64,
    journal: Vec<(String, u64)>,
    /// By id, the style and the state.
    fixes: BTreeMap<String, (String, Vec<u64>)>,
    stream: Option<Marsaglia>,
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

fn departure(then: Option<&str>, now: &str) -> Error {
    Error::input(format!(
        "cannot resume: the checkpoint was made with `{}` where the case now has `{now:.200}`",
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
        }
    }

    pub fn marks(&self) -> &BTreeMap<String, Vec<Mark>> {
        &self.marks
    }

    pub(super) fn start_replay(&mut self, memory: &Memory) {
        (self.mode, self.journal.entries) = (Mode::Replay, memory.journal.clone());
    }

    /// Ends a replay that has reached the run of `memory`. The atoms and marks may be on any rank.
    pub(super) fn restore(
        &mut self,
        memory: &Memory,
        saved: Roll,
        mut marks: BTreeMap<String, Vec<Mark>>,
    ) -> Result<()> {
        if let Some((then, _)) = self.journal.entries.get(self.journal.replayed) {
            return Err(departure(Some(then), "run"));
        }
        let roll = self.roll_mut()?;
        let types = |roll: &Roll| {
            format!("{} atom, {} bond and {} angle types", roll.types(), roll.bond_types, roll.angle_types)
        };
        if types(roll) != types(&saved) {
            return Err(departure(Some(&types(&saved)), &types(roll)));
        }
        (roll.atoms, roll.bonds, roll.angles) = (saved.atoms, saved.bonds, saved.angles);
        self.engine.first_cell = Some(std::mem::replace(&mut roll.cell, saved.cell));
        for (id, own) in &mut self.marks {
            *own = marks.remove(id).ok_or_else(|| departure(None, &format!("compute {id}")))?;
        }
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
