//! Carries out a script's commands in the order that `include`, `jump`, `label`, `next`, `if` and `quit` give them.

use super::commands::{self, Effect, Handler};
use super::dry_run::Guesses;
use super::files::Files;
use super::language::lines::{self, Listing, SourceLine};
use super::language::variables::{Variable, next};
use super::language::words::{Words, malformed, refuse_if};
use super::system::ScriptState;
use super::{Action, Atoms, Script, Setup, System, TextOutput};
use crate::comm::Communicator;
use crate::error::{Error, Result, require};
use crate::input::atom_files::potential;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// The commands of control flow, which the interpreter carries out itself.
pub const CONTROL: [&str; 6] = ["include", "jump", "label", "next", "if", "quit"];
/// The deepest nesting of includes, and of `if` within `if`.
const MAX_FRAMES: usize = 32;
/// The number of commands between two runs at which a loop is taken to be endless.
const MAX_COMMANDS: u64 = 500_000;

/// A file that is being read, or the chosen commands of an `if`.
#[derive(Clone)]
pub struct CallFrame {
    pub listing: Rc<Listing>,
    next_line: usize,
    is_file: bool,
}

/// Every rank calls the methods. A clone has nothing on the devices.
#[derive(Clone)]
pub struct Interpreter {
    pub system: System,
    /// The file and the line of the latest command.
    pub place: String,
    /// The text of the latest command, before substitution.
    pub(super) latest_text: String,
    pub(super) frames: Vec<CallFrame>,
    /// Whether `next` has exhausted a variable, so that the next `jump` is skipped.
    pub(super) skips_jump: bool,
    /// What a dry run has assumed in place of the results of runs. The real script assumes nothing.
    pub(super) guesses: Option<Guesses>,
    pub(super) commands_since_run: u64,
    /// The scripts that have been read since the latest run, since a loop may come to them many times.
    pub(super) listings: HashMap<PathBuf, Rc<Listing>>,
}

impl Interpreter {
    pub fn new(script: &Script, comm: &Communicator, job_folder: &Path) -> Result<Self> {
        let mut files = Files {
            input_folder: script.folder.clone(),
            output_folder: if script.writes_in_place { &script.folder } else { job_folder }.into(),
            job_folder: job_folder.into(),
            script: script.path.clone(),
            echo: [false, true],
            ..Files::default()
        };
        files.inputs.extend(script.path.clone());
        if let Some(name) = &script.log {
            let path = Some(files.output(comm, name).map_err(|error| error.at("the log"))?);
            files.emit(TextOutput::Log { path, appends: false });
        }
        let mut state = ScriptState { variables: Default::default(), random: None, files, action: None };
        state.variables.extend(script.variables.iter().map(|(name, values)| (name.clone(), Variable::index(values))));
        let mut setup = Setup { molecules: script.molecules.clone(), ..Setup::default() };
        setup.passed_over.extend(script.passed_over.iter().cloned());
        let system = System { comm: comm.clone(), script: state, setup, atoms: Atoms::live(comm), first_cell: None };
        let frames = vec![CallFrame { listing: script.listing.clone(), next_line: 0, is_file: true }];
        let (place, latest_text, skips_jump, guesses, commands_since_run, listings) = Default::default();
        Ok(Self { system, place, latest_text, frames, skips_jump, guesses, commands_since_run, listings })
    }

    /// Makes `text` the script from here on, in place of any commands that are left. Messages call it `label`.
    pub fn replace_text(&mut self, label: &str, text: &str) -> Result<()> {
        let listing = Listing::new(lines::commands(label, text)?);
        self.frames = vec![CallFrame { listing, next_line: 0, is_file: true }];
        (self.skips_jump, self.commands_since_run, self.system.script.action, self.listings) = Default::default();
        Ok(())
    }

    /// Carries commands out until there is something for the caller to do, or the script ends.
    pub fn next_action(&mut self) -> Result<Option<Action>> {
        loop {
            let script = &mut self.system.script;
            if !script.files.pending_text.is_empty() {
                return Ok(Some(Action::Text(script.files.take_text())));
            }
            if let Some(action) = script.action.take() {
                return Ok(Some(action));
            }
            if !self.step().map_err(|error| self.with_other_unsupported(error))? {
                return Ok(None);
            }
        }
    }

    /// Carries one command out, and returns whether there was one.
    pub(super) fn step(&mut self) -> Result<bool> {
        while self.frames.pop_if(|frame| frame.next_line == frame.listing.lines.len()).is_some() {}
        let Some(frame) = self.frames.last_mut() else { return Ok(false) };
        let SourceLine { place, text } = frame.listing.lines[frame.next_line].clone();
        frame.next_line += 1;
        (self.place, self.commands_since_run) = (place, self.commands_since_run + 1);
        let System { script, atoms, .. } = &mut self.system;
        (atoms.cache, script.files.latest_inputs, script.files.has_read_output) = Default::default();
        let result = self.execute(&text);
        self.latest_text = text;
        if matches!(self.system.script.action, Some(Action::Run(_))) {
            (self.commands_since_run, self.listings) = Default::default();
        }
        result.map(|()| true).map_err(|error| error.at_place(&self.place))
    }

    pub(super) fn execute(&mut self, text: &str) -> Result<()> {
        let may_go_on = self.commands_since_run <= MAX_COMMANDS;
        require(may_go_on, format_args!("{MAX_COMMANDS} commands have passed without a run; does a loop never end?"))?;
        let text = self.system.evaluator().substituted(text)?;
        let [on_screen, in_log] = self.system.script.files.echo;
        if on_screen || in_log {
            self.system.script.files.emit(TextOutput::Print { text: format!("{text}\n"), on_screen, in_log });
        }
        let mut all = lines::split(&text)?;
        self.guesses.iter_mut().for_each(|guesses| guesses.fill_in(&mut all));
        let mut words = Words::new(&all);
        let Ok(name) = words.word("the command") else { return Ok(()) };
        let result = if CONTROL.contains(&name.as_str()) {
            self.control(&name, &mut words)
        } else {
            let command = commands::find(&name)?;
            if command.effect == Effect::Builds {
                self.system.atoms.journaled(&Vec::from_iter(text.split_whitespace()).join(" "), 0.0)?;
            }
            self.system.setup.passed_over.extend((command.effect == Effect::PassedOver).then(|| name.clone()));
            let result = match command.handler {
                Handler::Setup(run) => run(&mut self.system.setup, &mut words),
                Handler::System(run) => run(&mut self.system, &mut words),
            };
            result.and_then(|()| self.enter_in_history(&all, command.effect))
        };
        result.and_then(|()| words.finish()).map_err(|error| error.at(&name))
    }

    /// Adds the command that has just been carried out to the history that checkpoints store.
    fn enter_in_history(&mut self, words: &[String], mut effect: Effect) -> Result<()> {
        let System { comm, script, setup, atoms, .. } = &mut self.system;
        let Some(journal) = atoms.journal() else { return Ok(()) };
        if words[0] == "fix" && !setup.fix(&words[1])?.acts_on_atoms {
            let headings = script.files.pending_text.iter().filter(|text| text.writes_a_file());
            journal.fix_headings.insert(words[1].clone(), headings.cloned().collect());
            effect = Effect::Observes(2);
        }
        let mut checksums = String::new();
        for path in std::mem::take(&mut script.files.latest_inputs) {
            let checksum = script.files.checksum(comm, &potential::find(&path))?;
            checksums.extend(checksum.map(|checksum| format!(", with the {checksum}")));
        }
        journal.history.enter(words, effect, &checksums, setup.clock.totals.runs, &script.variables);
        Ok(())
    }

    fn control(&mut self, name: &str, words: &mut Words) -> Result<()> {
        match name {
            "include" => {
                let name = self.system.evaluator().substituted(&words.word("the file")?)?;
                let listing = self.read(&name)?;
                self.push_frame(CallFrame { listing, next_line: 0, is_file: true })
            }
            "jump" => self.jump(&words.word("the file")?, words.word("the label").ok()),
            "label" => words.word("its name").map(drop),
            "next" => next(&mut self.system.script.variables, words).map(|has_run_out| self.skips_jump |= has_run_out),
            "if" => self.branch(words),
            _ => {
                // Only the real script can tell whether it comes to a `quit` that fails.
                let fails = words.rest().first().is_some_and(|status| status != "0") && self.guesses.is_none();
                require(!fails, "the script gives up here, with a status that is not 0")?;
                self.frames.clear();
                Ok(())
            }
        }
    }

    fn push_frame(&mut self, frame: CallFrame) -> Result<()> {
        refuse_if(self.frames.len() >= MAX_FRAMES, format_args!("a nesting of more than {MAX_FRAMES} files"))?;
        if self.frames.iter().chain([&frame]).map(|frame| frame.listing.lines.len()).sum::<usize>() > lines::MAX_LINES {
            return Err(lines::too_many());
        }
        self.frames.push(frame);
        Ok(())
    }

    fn read(&mut self, name: &str) -> Result<Rc<Listing>> {
        let path = self.system.script.files.input(&self.system.comm, name)?;
        if let Some(listing) = self.listings.get(&path) {
            return Ok(listing.clone());
        }
        let listing = Listing::new(lines::commands(name, &self.system.text_of_file(name)?)?);
        self.listings.extend((!self.system.script.files.outputs.contains(&path)).then(|| (path, listing.clone())));
        Ok(listing)
    }

    fn jump(&mut self, file: &str, label: Option<String>) -> Result<()> {
        if std::mem::take(&mut self.skips_jump) {
            return Ok(());
        }
        let depth = self.frames.iter().rposition(|frame| frame.is_file).unwrap_or(0);
        let listing = if file == "SELF" { self.frames[depth].listing.clone() } else { self.read(file)? };
        let line = label.as_ref().map_or(Some(0), |label| listing.labels.get(label).copied());
        let next_line =
            line.ok_or_else(|| Error::input(format!("{file} has no `label {:.60}`", label.unwrap_or_default())))?;
        self.frames.truncate(depth);
        self.push_frame(CallFrame { listing, next_line, is_file: true })
    }

    /// Enters the first branch of an `if` whose condition holds.
    fn branch(&mut self, words: &mut Words) -> Result<()> {
        let mut condition = Some(words.word("the condition")?);
        words.one_of("the word after the condition", &["then"])?;
        loop {
            let commands = words.until(&["elif", "else"]);
            if commands.is_empty() {
                return Err(malformed("a branch has no command"));
            }
            let holds = condition.map_or(Ok(Some(true)), |condition| self.system.evaluator().holds(&condition))?;
            if holds.unwrap_or_else(|| self.guesses.as_mut().is_some_and(|guesses| guesses.decide(&self.place))) {
                let line = |text| SourceLine { place: self.place.clone(), text: lines::without_comment(text).into() };
                words.rest();
                let listing = Listing::new(commands.iter().map(String::as_str).map(line).collect());
                return self.push_frame(CallFrame { listing, next_line: 0, is_file: false });
            }
            condition = match words.keyword(&["elif", "else"])? {
                Some("elif") => Some(words.word("the condition")?),
                Some(_) => None,
                None => return Ok(()),
            };
        }
    }
}
