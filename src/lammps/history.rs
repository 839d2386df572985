//! The commands that led to a checkpoint. A resumed job compares them with its script, to find and judge any edits.
//!
//! A setting such as `pair_coeff` or `fix` is *in force* until another replaces it, and an edit of it applies from the
//! checkpoint on. A command that has done its work, such as `velocity` or a finished `run`, is *spent*: editing it asks
//! for another run. An *observer* only measures or writes. Checkpoints store these types, with their members' names.

use super::commands::Effect;
use super::language::variables::{Variable, VariableTable};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// The settings, keyed by what each sets, such as `fix bath` or `pair_coeff 1 2`.
    in_force: BTreeMap<String, PastCommand>,
    spent: Vec<PastCommand>,
    /// The checksums of the dihedrals and impropers of each data file. A checkpoint of format 1 has none to compare.
    #[serde(default)]
    tuples: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PastCommand {
    /// The number of runs that had ended before the command.
    runs: u64,
    /// The command's words after substitution, followed by the definitions that they refer to.
    pub text: String,
    /// Whether the command can change the atoms' motion, and not just what is measured or written.
    pub moves_atoms: bool,
}

/// How the commands of a resumed script differ from those before its checkpoint.
#[derive(Default)]
pub struct Edits {
    /// The old and the new form of each edited setting. The length of the current run does not count as one.
    pub applied: Vec<[Option<PastCommand>; 2]>,
    /// The spent commands that only the checkpoint has, and those that only the script has.
    pub removed: Vec<PastCommand>,
    pub added: Vec<PastCommand>,
}

/// The key of the latest run or minimisation.
const RUN: &str = "run";

impl History {
    /// Enters a command of these `words`, before which `runs` runs had ended. `checksums` describes the files it read.
    pub fn enter(&mut self, words: &[String], effect: Effect, checksums: &str, runs: u64, variables: &VariableTable) {
        let word = |index: usize| words.get(index).map_or("", String::as_str);
        let (name, plain) = (word(0), words.join(" ") + checksums);
        let moves_atoms = !matches!(effect, Effect::Observes(_) | Effect::Writes);
        let text = if moves_atoms { self.with_references(&plain, variables) } else { plain.clone() };
        if let Some(family) = name.strip_suffix("_style") {
            let is_new_style = self.in_force.get(name).is_some_and(|old| old.text.split(' ').nth(1) != Some(word(1)));
            self.retire(runs, &|key| is_new_style && key.starts_with(&format!("{family}_coeff ")));
        }
        let key = match effect {
            Effect::Untracked | Effect::PassedOver => return,
            // A `print` without a file leaves nothing behind.
            Effect::Writes if name == "print" && words.len() < 4 => return,
            // The journal compares the words of these commands already.
            Effect::Builds if text == plain => return,
            Effect::Clears => return self.retire(runs, &|_| true),
            Effect::Removes(command) => {
                let (defined, modified) = (format!("{command} {}", word(1)), format!("{command}_modify {} ", word(1)));
                return self.retire(runs, &|key| key == defined || key.starts_with(&modified));
            }
            Effect::Runs => Some(RUN.into()),
            Effect::Sets(count) | Effect::Observes(count) => Some(words[..count.min(words.len())].join(" ")),
            Effect::Builds | Effect::Acts | Effect::Writes => None,
        };
        self.enter_as(key, PastCommand { runs, text, moves_atoms });
    }

    /// Enters the checksums of a data file. Its `atoms` and `tuples` are spent, and its `coefficients` are in force.
    pub fn enter_data(&mut self, atoms: String, tuples: Vec<String>, coefficients: String, runs: u64) {
        self.enter_as(None, PastCommand { runs, text: atoms, moves_atoms: true });
        self.enter_as(Some("read_data".into()), PastCommand { runs, text: coefficients, moves_atoms: true });
        self.tuples.extend(tuples);
    }

    fn enter_as(&mut self, key: Option<String>, entry: PastCommand) {
        let runs = entry.runs;
        match key {
            Some(key) => self.spent.extend(self.in_force.insert(key, entry).filter(|old| old.runs < runs)),
            None => self.spent.push(entry),
        }
    }

    /// Takes the `chosen` keys out of force. A setting that no run has used leaves no trace.
    fn retire(&mut self, runs: u64, chosen: &dyn Fn(&str) -> bool) {
        let retired = self.in_force.extract_if(.., |key, _| chosen(key));
        self.spent.extend(retired.map(|(_, entry)| entry).filter(|entry| entry.runs < runs));
    }

    /// What each observer in force measures and where it writes, by its key: its command, and the current definitions
    /// of all that it refers to. Those definitions may have changed since the command.
    pub fn observers(&self, variables: &VariableTable) -> BTreeMap<String, String> {
        let observers = self.in_force.iter().filter(|(_, entry)| !entry.moves_atoms);
        let mut texts = BTreeMap::new();
        texts.extend(observers.map(|(key, entry)| (key.clone(), self.with_references(&entry.text, variables))));
        texts
    }

    /// `text`, followed by the definition of each variable, compute and fix that it names, and that those name.
    fn with_references(&self, text: &str, variables: &VariableTable) -> String {
        let (mut whole, mut searched, mut seen) = (text.to_owned(), 0, HashSet::new());
        let command = |kind: &str, id: &str| self.in_force.get(&format!("{kind} {id}")).map(|entry| entry.text.clone());
        while searched < whole.len() {
            let part = whole[searched..].to_owned();
            searched = whole.len();
            // `group ... variable NAME` and `${NAME}` in quotes name a variable without its prefix.
            let has_bare_names = part.contains('$') || part.contains(" variable ");
            for token in part.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
                let definition = match token.split_at_checked(2) {
                    Some(("c_", id)) => command("compute", id),
                    Some(("f_", id)) => command("fix", id),
                    Some(("v_", name)) => variables.get(name).map(Variable::definition),
                    _ => variables.get(token).filter(|_| has_bare_names).map(Variable::definition),
                };
                if let Some(definition) = definition.filter(|_| seen.insert(token.to_owned())) {
                    whole += &format!(", with {token}: {definition}");
                }
            }
        }
        whole
    }

    pub fn edits_since(&self, then: &Self) -> Edits {
        let new_keys = self.in_force.keys().filter(|key| !then.in_force.contains_key(*key));
        let mut keys = Vec::from_iter(then.in_force.keys().chain(new_keys).filter(|key| *key != RUN));
        keys.sort_unstable();
        let both = keys.into_iter().map(|key| [then, self].map(|history| history.in_force.get(key).cloned()));
        let applied = both.filter(|[old, new]| old.as_ref().map(|old| &old.text) != new.as_ref().map(|new| &new.text));
        let (mut removed, mut added) = (then.spent_but_not_in(self), self.spent_but_not_in(then));
        for (old, new) in then.tuples.iter().zip(&self.tuples).filter(|(old, new)| old != new) {
            removed.push(PastCommand { runs: 0, text: old.clone(), moves_atoms: true });
            added.push(PastCommand { runs: 0, text: new.clone(), moves_atoms: true });
        }
        Edits { applied: applied.collect(), removed, added }
    }

    fn spent_but_not_in(&self, other: &Self) -> Vec<PastCommand> {
        let mut counts = HashMap::<&PastCommand, isize>::new();
        other.spent.iter().chain(other.in_force.values()).for_each(|entry| *counts.entry(entry).or_default() += 1);
        // Each entry of the other history cancels one equal entry.
        let missing = self.spent.iter().filter(|&entry| *counts.entry(entry).and_modify(|n| *n -= 1).or_insert(-1) < 0);
        missing.cloned().collect()
    }
}
