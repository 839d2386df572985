//! The check of a whole script before its first step: the rest of it is interpreted without atoms, runs or files.

use super::Action;
use super::interpreter::Interpreter;
use super::lacks::{lacks, listed};
use super::language::substitution::UNKNOWN;
use super::language::variables::Variable;
use crate::error::{Cause, Error, Result};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;

/// Loops that take more are not followed to their end, if they hold a run or a guess.
const MOST_COMMANDS: u64 = 100_000;

/// What a rehearsal has had to assume about the results of runs.
#[derive(Clone, Default)]
pub struct Guesses {
    /// Whether the latest command had an unknown argument.
    is_in_command: bool,
    /// Whether the system may have come to differ from the real one in more than its numbers.
    has_strayed: bool,
    /// By the place of an `if`.
    visits: HashMap<String, u32>,
    /// Which of every three visits takes a branch.
    turn: u32,
}

impl Guesses {
    /// Puts 1 in the place of each unknown argument. Variables and conditions can keep theirs.
    pub fn fill_in(&mut self, words: &mut [String]) {
        self.is_in_command = words.iter().any(|word| word.contains(UNKNOWN));
        if !words.first().is_some_and(|name| ["variable", "if"].contains(&name.as_str())) {
            words.iter_mut().for_each(|word| *word = word.replace(UNKNOWN, "1"));
        }
    }

    /// A condition holds now and then, which gets through a loop whichever way it tests for its end.
    pub fn decide(&mut self, place: &str) -> bool {
        let visits = self.visits.entry(place.into()).or_default();
        (*visits, self.has_strayed) = (*visits + 1, true);
        *visits % 3 == self.turn
    }

    fn may_explain(&self, error: &Error) -> bool {
        match error.cause() {
            Cause::Unsupported => false,
            Cause::Syntax => self.is_in_command,
            _ => self.is_in_command || self.has_strayed,
        }
    }
}

#[derive(Default)]
pub struct Rehearsal {
    pub inputs: Vec<PathBuf>,
    pub outputs: BTreeSet<PathBuf>,
    /// How many the whole script has, for each way through it that has been tried.
    pub runs: Vec<u64>,
    /// Whether the pending run or a later one takes a step, whichever branches have been tried.
    pub has_steps: bool,
    pub passed_over: BTreeSet<String>,
}

impl Interpreter {
    /// Checks all that follows the `pending` action. The system only learns which inputs it is going to have.
    pub fn rehearse(&mut self, pending: Option<&Action>) -> Result<Rehearsal> {
        let mut found = Rehearsal { has_steps: true, ..Rehearsal::default() };
        // Unknown conditions first fail and then, in a second rehearsal, first hold.
        for turn in [0, 1] {
            let mut double = Self {
                system: self.system.sketch(),
                place: self.place.clone(),
                latest: String::new(),
                frames: self.frames.clone(),
                skips_jump: self.skips_jump,
                guesses: Guesses { turn, ..Guesses::default() },
                commands: self.commands,
                known: self.known.clone(),
            };
            double.system.action = double.system.action.take().or(pending.cloned());
            double.go_through()?;
            let system = double.system;
            found.has_steps &= system.clock.career.steps > self.system.clock.career.steps;
            self.system.files.environment.extend(system.files.environment);
            found.inputs.extend(system.files.inputs);
            found.outputs.extend(system.files.outputs);
            found.passed_over.extend(system.passed_over);
            found.runs.push(system.clock.career.runs);
            if double.guesses.visits.is_empty() {
                break;
            }
        }
        self.system.files.inputs.extend(found.inputs.iter().cloned());
        Ok(found)
    }

    /// Goes to the first run without making an atom, and gives about how many there would be, and the cutoff.
    pub fn estimate(&mut self) -> Result<(f64, f64)> {
        self.system = self.system.sketch();
        self.rehearse(None)?;
        while self.next_action()?.is_some_and(|action| !matches!(action, Action::Run(_))) {}
        Ok((self.system.expected, self.system.forces.cutoff()))
    }

    fn go_through(&mut self) -> Result<()> {
        let mut files = BTreeMap::new();
        for count in 0.. {
            // A long stretch without a run is followed up to the limit of the interpreter.
            if count >= MOST_COMMANDS && (self.guesses.has_strayed || self.commands < MOST_COMMANDS / 2) {
                break;
            }
            for text in self.frames.iter().map(|frame| &frame.text) {
                if let Some(first) = text.lines.first().filter(|first| !files.contains_key(&first.place)) {
                    files.insert(first.place.clone(), text.clone());
                }
            }
            if let Some(Action::Run(run)) = self.system.action.take() {
                // A minimisation may end at once, which no later `upto` could object to.
                let clock = &mut self.system.clock;
                clock.span[1] = clock.span[1].min(if run.goal.is_some() { clock.step + 1 } else { u64::MAX });
                self.system.land()?;
            }
            self.system.take_notes();
            (self.guesses.is_in_command, self.system.files.has_read_output) = (false, false);
            match self.step() {
                Ok(true) => {}
                Ok(false) if self.guesses.has_strayed => break,
                Ok(false) => return Ok(()),
                // What follows a file that the script has yet to write cannot be known.
                Err(_) if self.system.files.has_read_output => break,
                Err(error)
                    if self.guesses.may_explain(&error)
                        || (self.guesses.has_strayed && self.is_due_to_a_guessed_value(&error)) =>
                {
                    self.guesses.has_strayed = true
                }
                Err(error) => return Err(self.with_other_lacks(error)),
            }
        }
        // Some commands may not have had their turn.
        let mut lacks = files.values().flat_map(|text| lacks(&text.lines, self.guesses.has_strayed));
        lacks.next().map_or(Ok(()), |first| Err(listed(first, lacks)))
    }

    /// A guessed branch may have given a variable a value that the real run never has. The latest command's `error` is
    /// a mistake of the script only if it stays the same with other values.
    fn is_due_to_a_guessed_value(&mut self, error: &Error) -> bool {
        let differs = |value: &str| {
            let stand_ins = self.system.variables.keys().map(|name| (name.clone(), Variable::Equal(value.into())));
            let stand_ins = stand_ins.collect();
            let variables = std::mem::replace(&mut self.system.variables, stand_ins);
            let text = self.system.substituted_by(&self.latest, Some(value));
            let outcome = text.and_then(|text| self.execute(&text));
            self.system.variables = variables;
            outcome.err().is_none_or(|other| other.at_place(&self.place) != *error)
        };
        ["1", "2"].into_iter().any(differs)
    }

    /// Adds to an error about something that is lacking all else in the open files that is, to be mended at one go.
    pub(super) fn with_other_lacks(&self, error: Error) -> Error {
        let mut seen = HashSet::new();
        let open = self.frames.iter().filter(|frame| seen.insert(Rc::as_ptr(&frame.text)));
        match *error.cause() == Cause::Unsupported {
            true => listed(error, open.flat_map(|frame| lacks(&frame.text.lines, false))),
            false => error,
        }
    }
}
