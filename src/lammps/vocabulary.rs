//! Looks up the names of commands and styles, and words the error for one that is not supported.

use super::language::words::{self, unsupported};
use crate::error::{Error, Result};

/// Commands, styles, thermo keywords and functions of LAMMPS 22 Jul 2025 that look like a misspelling of a supported
/// one. They are refused without a suggestion.
const LOOKALIKES: &str = "fix_modify group2ndx region2vmd sph coul/tt eim meam lj96/cut nm/cut/coul/cut nm/cut/coul/long \
    nphug nvk adf dpd/atom pod/atom timeremain logfreq logfreq2 logfreq3";

/// A longer list of the supported names would bury the message.
const MAX_LISTED: usize = 12;

/// The suffixes of the styles of LAMMPS's accelerator packages.
const SUFFIXES: [&str; 7] = ["/kk/device", "/kk/host", "/kk", "/gpu", "/omp", "/opt", "/intel"];

pub fn unsuffixed(style: &str) -> &str {
    SUFFIXES.iter().find_map(|suffix| style.strip_suffix(suffix)).unwrap_or(style)
}

/// The entry of `table` for `word`. `what` is a phrase such as `the fix style`.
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
        true => unsupported(format_args!("{what} `{word}`")),
        false => words::unknown(what, word, known),
    }
}

/// The error of [`unknown`], with a list of the `known` words if they are few.
fn refusal(what: &str, word: &str, known: &[&str]) -> Error {
    let error = unknown(what, word, known.iter().copied());
    if known.len() > MAX_LISTED { error } else { error.followed_by(format_args!(" (supported: {})", known.join(" "))) }
}
