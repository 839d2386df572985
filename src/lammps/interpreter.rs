//! The order in which commands are carried out: `include`, `jump`, `label`, `next`, `if` and `quit`.

use super::files::{Files, Note};
use super::language::lines::{self, Line, Text};
use super::language::variables::{self, Variable};
use super::language::words::{Words, lacking};
use super::rehearsal::Guesses;
use super::script::Script;
use super::system::{Action, Mode, System};
use super::{commands, dumps};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::input::atom_files::potential;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

pub const CONTROL: [&str; 6] = ["include", "jump", "label", "next", "if", "quit"];
/// Of includes, and of `if` within `if`.
const DEEPEST: usize = 32;
/// Between two runs.
const MOST_COMMANDS: u64 = 500_000;

/// A file that is being read, or the chosen commands of an `if`.
#[derive(Clone)]
pub struct Frame {
    pub text: Rc<Text>,
    next: usize,
    is_file: bool,
}

#[derive(Clone)]
pub struct Interpreter {
    pub system: System,
    /// Of the latest command.
    pub place: String,
    /// The text of that command, before its variables were put in.
    pub(super) latest: String,
    pub(super) frames: Vec<Frame>,
    /// Whether `next` has used a variable up.
    pub(super) skips_jump: bool,
    pub(super) guesses: Guesses,
    /// Since the latest run.
    pub(super) commands: u64,
    /// The inputs that have been read since then, which a loop may come to many times.
    pub(super) known: HashMap<PathBuf, Rc<Text>>,
}

impl Interpreter {
    /// `results` is the output folder. Every rank calls this, and all the other methods.
    pub fn new(script: &Script, comm: &Communicator, results: &Path) -> Result<Self> {
        let folders = [script.folder.clone(), if script.writes_in_place { &script.folder } else { results }.into()];
        let inputs = script.path.iter().cloned().collect();
        let files = Files { folders, results: results.into(), inputs, echo: [false, true], ..Files::default() };
        let mut system = System::new(comm, files);
        system.journal.script.clone_from(&script.path);
        system.variables = script.variables.iter().map(|(name, all)| (name.clone(), Variable::index(all))).collect();
        system.passed_over.extend(script.passed_over.iter().cloned());
        system.molecules = script.molecules.clone();
        if let Some(name) = &script.log {
            let path = Some(system.output(name).map_err(|error| error.at("the log"))?);
            system.note(Note::Log { path, appends: false });
        }
        let frames = vec![Frame { text: script.text.clone(), next: 0, is_file: true }];
        Ok(Self {
            system,
            place: String::new(),
            latest: String::new(),
            frames,
            skips_jump: false,
            guesses: Guesses::default(),
            commands: 0,
            known: HashMap::new(),
        })
    }

    /// Makes `text` the script from here on, in place of any commands that are left. Messages call it `label`.
    pub fn replace_text(&mut self, label: &str, text: &str) -> Result<()> {
        self.frames = vec![Frame { text: Text::new(lines::commands(label, text)?), next: 0, is_file: true }];
        (self.skips_jump, self.commands, self.system.action) = (false, 0, None);
        self.known.clear();
        Ok(())
    }

    /// Carries commands out until there is something for the caller to do, or the script ends.
    pub fn next_action(&mut self) -> Result<Option<Action>> {
        loop {
            if !self.system.files.notes.is_empty() {
                return Ok(Some(Action::Notes(self.system.take_notes())));
            }
            if let Some(action) = self.system.action.take() {
                return Ok(Some(action));
            }
            if !self.step().map_err(|error| self.with_other_lacks(error))? {
                return Ok(None);
            }
        }
    }

    /// Carries one command out, if there is one.
    pub(super) fn step(&mut self) -> Result<bool> {
        while self.frames.pop_if(|frame| frame.next == frame.text.lines.len()).is_some() {}
        let Some(frame) = self.frames.last_mut() else { return Ok(false) };
        let Line { place, text } = frame.text.lines[frame.next].clone();
        frame.next += 1;
        (self.place, self.commands) = (place, self.commands + 1);
        self.system.engine.forget();
        self.system.journal.is_open = true;
        let result = self.execute(&text);
        self.latest = text;
        self.system.journal.is_open = false;
        if matches!(self.system.action, Some(Action::Run(_))) {
            self.commands = 0;
            self.known.clear();
        }
        result.map(|()| true).map_err(|error| error.at_place(&self.place))
    }

    pub(super) fn execute(&mut self, text: &str) -> Result<()> {
        if self.commands > MOST_COMMANDS {
            return Err(Error::input(format!(
                "{MOST_COMMANDS} commands have passed without a run; does a loop never end?"
            )));
        }
        let text = self.system.substituted(text)?;
        let [on_screen, in_log] = self.system.files.echo;
        if on_screen || in_log {
            self.system.note(Note::Say { text: format!("{text}\n"), on_screen, in_log });
        }
        let mut all = lines::split(&text)?;
        if self.system.mode == Mode::Rehearsal {
            self.guesses.fill_in(&mut all);
        }
        let mut words = Words::new(&all);
        let Ok(name) = words.word("the command") else { return Ok(()) };
        let result = if CONTROL.contains(&name.as_str()) {
            self.control(&name, &mut words)
        } else {
            let command = commands::find(&name)?;
            if commands::SHAPING.contains(&name.as_str()) {
                self.system.recorded(&text.split_whitespace().collect::<Vec<_>>().join(" "), 0.0)?;
            }
            self.system.passed_over.extend(commands::PASSED_OVER.contains(&name.as_str()).then(|| name.clone()));
            self.system.files.latest_inputs.clear();
            command(&mut self.system, &mut words).and_then(|()| self.enter_in_history(&all))
        };
        if matches!(self.system.action, Some(Action::Run(_))) {
            dumps::check_files(&self.system.dumps)?;
        }
        result.and_then(|()| words.finish()).map_err(|error| error.at(&name))
    }

    /// For a command of these `words` that has just been carried out.
    fn enter_in_history(&mut self, words: &[String]) -> Result<()> {
        let system = &mut self.system;
        if !system.keeps_history() {
            return Ok(());
        }
        if words[0] == "fix" && system.mode == Mode::Replay {
            let openings = system.files.notes.iter().filter(|note| note.writes_a_file()).cloned().collect();
            system.journal.openings.insert(words[1].clone(), openings);
        }
        let mut content = String::new();
        for path in std::mem::take(&mut system.files.latest_inputs) {
            content.extend(system.checksum(&potential::find(&path))?.map(|checksum| format!(", with the {checksum}")));
        }
        system.journal.history.enter(words, &content, system.clock.career.runs, &system.variables);
        Ok(())
    }

    fn control(&mut self, name: &str, words: &mut Words) -> Result<()> {
        match name {
            "include" => {
                let name = self.system.substituted(&words.word("the file")?)?;
                let text = self.read(&name)?;
                self.enter(Frame { text, next: 0, is_file: true })
            }
            "jump" => self.jump(&words.word("the file")?, words.word("the label").ok()),
            "label" => words.word("its name").map(drop),
            "next" => variables::next(&mut self.system, words).map(|has_run_out| self.skips_jump |= has_run_out),
            "if" => self.choose(words),
            _ => {
                if words.peek().is_some() && !words.take("0") {
                    let failure = Error::input("the script gives up here, with a status that is not 0");
                    // Whether it will is for the real run to find out.
                    self.system.is_live().then_some(failure).map_or(Ok(()), Err)?;
                    words.rest();
                }
                self.frames.clear();
                Ok(())
            }
        }
    }

    fn enter(&mut self, frame: Frame) -> Result<()> {
        if self.frames.len() >= DEEPEST {
            return Err(lacking(format_args!("a nesting of more than {DEEPEST} files")));
        }
        if self.frames.iter().chain([&frame]).map(|own| own.text.lines.len()).sum::<usize>() > lines::MOST_LINES {
            return Err(lines::too_many());
        }
        self.frames.push(frame);
        Ok(())
    }

    fn read(&mut self, name: &str) -> Result<Rc<Text>> {
        let path = self.system.input(name);
        if let Some(text) = self.known.get(&path) {
            return Ok(text.clone());
        }
        let text = Text::new(lines::commands(name, &self.system.text_of_file(name)?)?);
        self.known.extend((!self.system.has_written(&path)).then(|| (path, text.clone())));
        Ok(text)
    }

    fn jump(&mut self, file: &str, label: Option<String>) -> Result<()> {
        if std::mem::take(&mut self.skips_jump) {
            return Ok(());
        }
        let depth = self.frames.iter().rposition(|frame| frame.is_file).unwrap_or(0);
        let text = if file == "SELF" { self.frames[depth].text.clone() } else { self.read(file)? };
        let next = label.as_ref().map_or(Some(0), |label| text.labels.get(label).copied());
        let next =
            next.ok_or_else(|| Error::input(format!("{file} has no `label {:.60}`", label.unwrap_or_default())))?;
        self.frames.truncate(depth);
        self.enter(Frame { text, next, is_file: true })
    }

    fn choose(&mut self, words: &mut Words) -> Result<()> {
        let mut condition = Some(words.word("the condition")?);
        words.one_of("the word after the condition", &["then"])?;
        loop {
            let commands = words.until(&["elif", "else"]);
            if commands.is_empty() {
                return Err(Error::input("a branch has no command"));
            }
            let holds = condition.map_or(Ok(Some(true)), |own| self.system.holds(&own))?;
            if holds.unwrap_or_else(|| self.guesses.decide(&self.place)) {
                let line =
                    |text: &String| Line { place: self.place.clone(), text: lines::without_comment(text).into() };
                words.rest();
                let text = Text::new(commands.iter().map(line).collect());
                return self.enter(Frame { text, next: 0, is_file: false });
            }
            condition = match words.keyword(&["elif", "else"])? {
                Some("elif") => Some(words.word("the condition")?),
                Some(_) => None,
                None => return Ok(()),
            };
        }
    }
}
