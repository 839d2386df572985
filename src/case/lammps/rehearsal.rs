//! The check of a whole script before its first step: the rest of it is interpreted without atoms, runs or files.

use super::interpreter::{CONTROL, Interpreter};
use super::language::lines::{self, Line};
use super::language::substitution::UNKNOWN;
use super::language::words::is_lack;
use super::{Action, Note};
use super::{commands, computes, dumps, fixes};
use crate::error::{Error, Result};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

/// Loops that take more are not followed to their end.
const MOST_COMMANDS: usize = 100_000;
const MOST_LISTED: usize = 30;

/// What a rehearsal has had to assume about the results of runs.
#[derive(Default)]
pub struct Guesses {
    is_exact: bool,
    /// By the place of an `if`.
    visits: HashMap<String, u32>,
}

impl Guesses {
    /// Puts 1 in the place of each unknown argument. Variables and conditions can keep theirs.
    pub fn fill_in(&mut self, words: &mut [String]) {
        if !words.first().is_some_and(|name| ["variable", "if", "print"].contains(&name.as_str())) {
            for word in words.iter_mut().filter(|word| word.contains(UNKNOWN)) {
                (*word, self.is_exact) = (word.replace(UNKNOWN, "1"), false);
            }
        }
    }

    /// A condition fails twice and then holds, which gets through a loop whichever way it tests for its end.
    pub fn decide(&mut self, place: &str) -> bool {
        let visits = self.visits.entry(place.into()).or_default();
        (*visits, self.is_exact) = (*visits + 1, false);
        visits.is_multiple_of(3)
    }
}

pub struct Rehearsal {
    pub inputs: Vec<PathBuf>,
    pub outputs: BTreeSet<PathBuf>,
    /// The text files among them that keep what they held before.
    pub appended: BTreeSet<PathBuf>,
    /// In the whole script, if no measured value decides that.
    pub runs: u64,
    pub passed_over: Vec<String>,
}

impl Interpreter {
    /// Checks all that follows the `pending` action, and changes nothing.
    pub fn rehearse(&mut self, pending: Option<&Action>) -> Result<Rehearsal> {
        let mut double = Self {
            system: self.system.sketch(),
            place: self.place.clone(),
            frames: self.frames.clone(),
            skips_jump: self.skips_jump,
            guesses: Guesses { is_exact: true, ..Guesses::default() },
            commands: self.commands,
        };
        double.system.action = double.system.action.take().or(pending.cloned());
        let mut appended = BTreeSet::new();
        double.go_through(&mut appended)?;
        let system = double.system;
        Ok(Rehearsal {
            inputs: system.files.inputs.into_iter().collect(),
            outputs: system.files.outputs,
            appended,
            runs: system.clock.career.runs,
            passed_over: system.passed_over.into_iter().collect(),
        })
    }

    /// Goes to the first run without making an atom, and gives about how many there would be, and the cutoff.
    pub fn estimate(&mut self) -> Result<(f64, f64)> {
        self.system = self.system.sketch();
        self.rehearse(None)?;
        while self.next_action()?.is_some_and(|action| !matches!(action, Action::Run(_))) {}
        Ok((self.system.expected, self.system.forces.field.cutoff()))
    }

    fn go_through(&mut self, appended: &mut BTreeSet<PathBuf>) -> Result<()> {
        let mut files: Vec<_> = self.frames.iter().map(|frame| frame.lines.clone()).collect();
        let mut has_ended = false;
        for _ in 0..MOST_COMMANDS {
            if let Some(Action::Run(run)) = self.system.action.take() {
                // A minimisation may end at once, which no later `upto` could object to.
                let clock = &mut self.system.clock;
                clock.span[1] = clock.span[1].min(if run.goal.is_some() { clock.step + 1 } else { u64::MAX });
                self.system.land()?;
            }
            for note in self.system.take_notes() {
                if let Note::Write { path, appends: true, .. } | Note::Log { path: Some(path), appends: true } = note {
                    appended.insert(path);
                }
            }
            match self.step() {
                Ok(true) => {}
                Ok(false) => has_ended = true,
                Err(error) if is_lack(&error) => return Err(self.with_other_lacks(error)),
                // What follows a file that the script has yet to write cannot be known.
                Err(error) if self.names_own_output(&error) => break,
                Err(error) if self.guesses.is_exact => return Err(self.with_other_lacks(error)),
                // A guess may be to blame.
                Err(_) => {}
            }
            let newest = self.frames.last().map(|frame| &frame.lines);
            files.extend(
                newest
                    .filter(|&own| files.len() < 1000 && !files.iter().any(|old| old.first() == own.first()))
                    .cloned(),
            );
            if has_ended {
                break;
            }
        }
        if has_ended && self.guesses.is_exact {
            return Ok(());
        }
        let lacks: Vec<_> = files.iter().flat_map(|lines| lacks(lines, !self.guesses.is_exact)).collect();
        lacks.first().map_or(Ok(()), |first| Err(listed(Error::input(first), lacks.clone())))
    }

    fn names_own_output(&self, error: &Error) -> bool {
        let message = error.to_string();
        let is_read = ["read_data: ", "include: ", "jump: ", "molecule: ", "pair_coeff: "]
            .iter()
            .any(|own| message.contains(own));
        let names = |path: &PathBuf| {
            let path = path.to_string_lossy();
            path.split('*').all(|part| message.contains(part))
        };
        is_read && self.system.files.outputs.iter().any(names)
    }

    /// Adds to an error about something that is lacking all else in the open files that is, to be mended at one go.
    pub(super) fn with_other_lacks(&self, error: Error) -> Error {
        match is_lack(&error) {
            true => listed(error, self.frames.iter().flat_map(|frame| lacks(&frame.lines, false)).collect()),
            false => error,
        }
    }
}

fn listed(first: Error, others: Vec<String>) -> Error {
    let mut seen = BTreeSet::from([first.to_string()]);
    let others = others.into_iter().filter(|other| seen.insert(other.clone())).take(MOST_LISTED);
    Error::input(others.fold(first.to_string(), |all, other| format!("{all}\n       {other}")))
}

/// A message for each command or style that is unknown whatever the variables hold.
fn lacks(lines: &[Line], within_branches: bool) -> Vec<String> {
    let of_line = |line: &Line| {
        let words = lines::split(&line.text).unwrap_or_default();
        let has_branches = within_branches && words.first().is_some_and(|name| name == "if");
        let is_command = |pair: &&[String]| pair[0] != "elif" && !["elif", "else"].contains(&pair[1].as_str());
        let branches = words.windows(2).skip(2).filter(|_| has_branches).filter(is_command);
        let commands = branches.map(|pair| lines::split(&pair[1]).unwrap_or_default()).chain([words.clone()]);
        commands
            .filter_map(|words| check(&words).err())
            .map(|error| error.at(&line.place).to_string())
            .collect::<Vec<_>>()
    };
    lines.iter().flat_map(of_line).collect()
}

fn check(words: &[String]) -> Result<()> {
    let plain = |place: usize| words.get(place).map(String::as_str).filter(|word| !word.contains('$'));
    let Some(name) = plain(0).filter(|name| !CONTROL.contains(name)) else { return Ok(()) };
    commands::find(name)?;
    let checked = match (name, plain(1), plain(3)) {
        ("fix", _, Some(style)) => fixes::find(style).map(drop),
        ("compute", _, Some(style)) => computes::find(style).map(drop),
        ("dump", _, Some(style)) => dumps::check_style(style),
        (_, Some(style), _) => commands::check_style(name, style),
        _ => Ok(()),
    };
    checked.map_err(|error| error.at(name))
}
