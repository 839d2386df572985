//! Looks up the names of commands, styles and the like. One that LAMMPS has is no slip of typing, however near to one of ours.

use super::language::words::{self, lacking};
use crate::error::{Error, Result};

/// The commands, styles, thermo keywords and functions of LAMMPS 22 Jul 2025 that could be taken for a misspelling of a supported one.
const LOOKALIKES: &str = "fix_modify group2ndx region2vmd sph coul/tt eim meam lj96/cut nm/cut/coul/cut nm/cut/coul/long \
    nphug nvk adf dpd/atom pod/atom timeremain logfreq logfreq2 logfreq3";

/// A longer list of the supported names would bury the message.
const MOST_LISTED: usize = 12;

/// `what` is such as `the fix style`.
pub fn look_up<T: Copy>(what: &str, word: &str, table: &[(&str, T)]) -> Result<T> {
    let found = table.iter().find(|(name, _)| *name == word).map(|(_, value)| *value);
    found.ok_or_else(|| refusal(what, word, &Vec::from_iter(table.iter().map(|(name, _)| *name))))
}

pub fn one_of(what: &str, word: &str, known: &[&'static str]) -> Result<&'static str> {
    known.iter().copied().find(|name| *name == word).ok_or_else(|| refusal(what, word, known))
}

/// The error for a `word` that is none of the `known` ones.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    match LOOKALIKES.split_whitespace().any(|name| name == word) {
        true => lacking(format_args!("{what} `{word}`")),
        false => words::unknown(what, word, known),
    }
}

/// The same, with a list of the `known` ones if they are few.
fn refusal(what: &str, word: &str, known: &[&str]) -> Error {
    let error = unknown(what, word, known.iter().copied());
    if known.len() > MOST_LISTED { error } else { error.followed_by(format_args!(" (supported: {})", known.join(" "))) }
}
