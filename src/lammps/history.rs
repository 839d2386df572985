//! The commands that led to a checkpoint, by which a resumed job tells what it can make of an edited script.
//!
//! A setting such as `pair_coeff` or `fix` is *in force* until another replaces it, and an edit of it applies from the
//! checkpoint on. A command that has done its work, such as `velocity` or a finished `run`, is *spent*: editing it asks
//! for another run.

use super::commands::{PASSED_OVER, SHAPING};
use super::language::variables::Variable;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct History {
    /// By what each sets, such as `fix bath` or `pair_coeff 1 2`.
    in_force: BTreeMap<String, Command>,
    spent: Vec<Command>,
    /// The checksums of the dihedrals and impropers of each data file. A checkpoint of format 1 has none to compare.
    #[serde(default)]
    tuples: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Command {
    /// How many runs had ended before it.
    runs: u64,
    /// Its words with their variables put in, and then what they refer to.
    pub text: String,
    /// Whether it can change the atoms' motion, and not just what is measured or written.
    pub moves_atoms: bool,
}

/// How the commands of a resumed script differ from those before its checkpoint.
#[derive(Default)]
pub struct Edits {
    /// What each setting was and is. The length of the present run is none of them.
    pub applied: Vec<(Option<Command>, Option<Command>)>,
    /// Spent commands that only the checkpoint has, and those that only the script has.
    pub removed: Vec<Command>,
    pub added: Vec<Command>,
}

/// The key of the latest run or minimisation.
const RUN: &str = "run";

impl History {
    /// Enters a command of these `words`, which has been carried out after so many `runs`. The `content` of the files
    /// that it has read belongs to it.
    pub fn enter(&mut self, words: &[String], content: &str, runs: u64, variables: &BTreeMap<String, Variable>) {
        let word = |place: usize| words.get(place).map_or("", String::as_str);
        let key = |count: usize| words[..count.min(words.len())].join(" ");
        let name = word(0);
        let is_observer = match name {
            "fix" => word(3) == "print" || word(3).starts_with("ave/") || word(3) == "balance",
            _ => ["compute", "dump", "thermo", "write_", "print", "log"].iter().any(|start| name.starts_with(start)),
        };
        let plain = words.join(" ") + content;
        let text = if is_observer { plain.clone() } else { self.with_references(&plain, variables) };
        let sets = match name {
            "variable" | "echo" | "read_data" => return,
            "print" if words.len() < 4 => return,
            _ if PASSED_OVER.contains(&name) => return,
            // The journal compares their words already.
            _ if SHAPING.contains(&name) && text == plain => return,
            "clear" => return self.retire(runs, |_| true),
            "unfix" | "uncompute" | "undump" => {
                let (own, modified) = (format!("{} {}", &name[2..], word(1)), format!("dump_modify {} ", word(1)));
                return self.retire(runs, |key| key == own || (name == "undump" && key.starts_with(&modified)));
            }
            "run" | "minimize" => Some(RUN.into()),
            "pair_coeff" | "dump_modify" => Some(key(3)),
            "fix" | "compute" | "dump" | "mass" => Some(key(2)),
            _ if name.ends_with("_coeff") || name.ends_with("_modify") => Some(key(2)),
            _ if name.ends_with("_style") => {
                let coefficients = name.replace("_style", "_coeff ");
                let is_new_style =
                    self.in_force.get(name).is_some_and(|old| old.text.split(' ').nth(1) != Some(word(1)));
                self.retire(runs, |key| is_new_style && key.starts_with(&coefficients));
                Some(key(1))
            }
            "timestep" | "thermo" | "neighbor" | "dielectric" | "special_bonds" | "log" => Some(key(1)),
            _ => None,
        };
        self.enter_as(sets, Command { runs, text, moves_atoms: !is_observer });
    }

    /// Enters what a data file holds. Its `atoms` are spent at once, and its masses and `coefficients` are in force.
    pub fn enter_data(&mut self, atoms: String, coefficients: String, runs: u64) {
        self.enter_as(None, Command { runs, text: atoms, moves_atoms: true });
        self.enter_as(Some("read_data".into()), Command { runs, text: coefficients, moves_atoms: true });
    }

    /// Enters the `checksum` of a data file's tuples of one kind.
    pub fn enter_tuples(&mut self, checksum: String) {
        self.tuples.push(checksum);
    }

    fn enter_as(&mut self, key: Option<String>, command: Command) {
        let runs = command.runs;
        match key {
            Some(key) => self.spent.extend(self.in_force.insert(key, command).filter(|old| old.runs < runs)),
            None => self.spent.push(command),
        }
    }

    /// Takes the `chosen` keys out of force. A setting that no run has used leaves no trace.
    fn retire(&mut self, runs: u64, chosen: impl Fn(&str) -> bool) {
        let retired = self.in_force.extract_if(.., |key, _| chosen(key));
        self.spent.extend(retired.map(|(_, command)| command).filter(|command| command.runs < runs));
    }

    /// By key, what each observer in force measures and where it writes: its command, and the definitions of all that it
    /// refers to. Those may change after the command.
    pub fn observers(&self, variables: &BTreeMap<String, Variable>) -> BTreeMap<String, String> {
        let observers = self.in_force.iter().filter(|(_, command)| !command.moves_atoms);
        observers.map(|(key, command)| (key.clone(), self.with_references(&command.text, variables))).collect()
    }

    /// `text`, followed by the definition of each variable, compute and fix that it names, and that those name.
    fn with_references(&self, text: &str, variables: &BTreeMap<String, Variable>) -> String {
        let (mut whole, mut searched, mut seen) = (text.to_owned(), 0, BTreeSet::new());
        while searched < whole.len() {
            let part = whole[searched..].to_owned();
            searched = whole.len();
            // `group ... variable NAME` and `${NAME}` in quotes name a variable without its prefix.
            let has_bare_names = part.contains('$') || part.contains(" variable ");
            for token in part.split(|letter: char| !letter.is_alphanumeric() && letter != '_') {
                let command =
                    |kind: &str, id: &str| self.in_force.get(&format!("{kind} {id}")).map(|own| own.text.clone());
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

    /// How this history differs from the one that a checkpoint had `then`.
    pub fn edits_since(&self, then: &Self) -> Edits {
        let keys: BTreeSet<_> = then.in_force.keys().chain(self.in_force.keys()).filter(|key| *key != RUN).collect();
        let both = |key: &String| (then.in_force.get(key).cloned(), self.in_force.get(key).cloned());
        let text = |command: &Option<Command>| command.as_ref().map(|own| own.text.clone());
        let applied = keys.into_iter().map(both).filter(|(old, new)| text(old) != text(new)).collect();
        let (mut removed, mut added) = (then.spent_but_not_in(self), self.spent_but_not_in(then));
        for (old, new) in then.tuples.iter().zip(&self.tuples).filter(|(old, new)| old != new) {
            removed.push(Command { runs: 0, text: old.clone(), moves_atoms: true });
            added.push(Command { runs: 0, text: new.clone(), moves_atoms: true });
        }
        Edits { applied, removed, added }
    }

    fn spent_but_not_in(&self, other: &Self) -> Vec<Command> {
        let mut counts = BTreeMap::<&Command, usize>::new();
        other.spent.iter().chain(other.in_force.values()).for_each(|command| *counts.entry(command).or_default() += 1);
        let is_missing = |command: &&Command| match counts.get_mut(*command).filter(|count| **count > 0) {
            Some(count) => {
                *count -= 1;
                false
            }
            None => true,
        };
        self.spent.iter().filter(is_missing).cloned().collect()
    }
}

impl Edits {
    /// Whether the atoms move by other laws from the checkpoint on.
    pub fn change_the_motion(&self) -> bool {
        self.applied.iter().flat_map(|(old, new)| [old, new]).flatten().any(|command| command.moves_atoms)
    }
}
