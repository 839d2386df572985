//! The replay of a script up to the run of its checkpoint, and what that finds of the script's edits.

use super::history::{Command, Edits};
use super::journal::{Memory, departure};
use super::{Action, Interpreter, Note};
use crate::error::{Error, Result};
use crate::output::checkpoint::Change;
use crate::particles::Roll;
use serde_json::Value;

/// What a resumed job must know once the script has reached its checkpoint.
#[derive(Debug, Default)]
pub struct Replay {
    /// The settings that differ from the checkpoint's, and apply from there on.
    pub changes: Vec<Change>,
    /// Commands before the checkpoint that would have written something, and that its script did not have.
    pub unwritten: Vec<String>,
    /// Whether the present run was to end before the checkpoint's step.
    pub is_past_end: bool,
    /// The heads of the files of the fixes that start anew.
    pub openings: Vec<Note>,
}

impl Interpreter {
    /// Goes straight to the run that a checkpoint was made in, which becomes the next action. A checkpoint without a
    /// history cannot tell whether its averages fit the script, so the caller says if it `doubts_averages`.
    pub fn resume(&mut self, memory: &Memory, roll: Roll, doubts_averages: bool) -> Result<Replay> {
        memory.check()?;
        self.system.start_replay(memory);
        self.replay_to_run(memory.career.runs)?;
        let is_past_end = self.system.clock.span[1] < memory.step;
        let edits = memory.history.as_ref().map(|then| self.system.journal.history.edits_since(then));
        self.system.restore(memory, roll).map_err(|error| error.at(&self.place))?;

        let restarts_averages = edits.as_ref().map_or(doubts_averages, Edits::change_the_motion);
        let Edits { applied, removed, added } = edits.unwrap_or_default();
        let first = |commands: &[Command]| commands.iter().find(|own| own.moves_atoms).map(|own| own.text.clone());
        match (first(&removed), first(&added)) {
            (None, None) => {}
            (then, now) => {
                return Err(departure(then.as_deref().or(Some("nothing")), now.as_deref().unwrap_or("nothing")));
            }
        }
        let text = |command: Option<Command>| command.map(|own| own.text);
        let mut edited: Vec<_> = applied.into_iter().map(|(old, new)| (text(old), text(new))).collect();
        // An observer's command may be the same, and a variable that it names be another.
        for (key, now) in self.system.journal.history.observers(&self.system.variables) {
            let is_listed = edited.iter().any(|(_, new)| new.as_ref().is_some_and(|new| now.starts_with(new)));
            let then = memory.observers.get(&key).filter(|then| **then != now && !is_listed);
            edited.extend(then.map(|then| (Some(then.clone()), Some(now))));
        }
        let change = |(old, new): (Option<String>, Option<String>)| Change {
            step: memory.step,
            key: "command".into(),
            from: old.map(Value::from),
            to: new.map(Value::from),
        };
        Ok(Replay {
            changes: edited.into_iter().map(change).collect(),
            unwritten: added.into_iter().map(|command| command.text).collect(),
            is_past_end,
            openings: self.system.restart_observers(memory, restarts_averages),
        })
    }

    /// Skips so many `runs`, and all that the script would write meanwhile.
    fn replay_to_run(&mut self, runs: u64) -> Result<()> {
        let mut log = None;
        loop {
            match self.next_action()? {
                Some(Action::Notes(notes)) => {
                    log = notes.into_iter().rfind(|own| matches!(own, Note::Log { .. })).or(log)
                }
                Some(run @ Action::Run(_)) if self.system.clock.career.runs == runs => {
                    self.system.action = Some(run);
                    break;
                }
                Some(Action::Run(_)) => self.system.land().map_err(|error| error.at(&self.place))?,
                Some(_) => {}
                None => {
                    let (then, now) = (runs + 1, self.system.clock.career.runs);
                    return Err(Error::input(format!(
                        "cannot resume: the checkpoint is of run {then}, but the case has {now}"
                    )));
                }
            }
        }
        if let Some(Note::Log { path, .. }) = log {
            self.system.note(Note::Log { path, appends: true });
        }
        Ok(())
    }
}
