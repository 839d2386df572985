//! The one error type, and the exit code that goes with each kind.

use serde::{Deserialize, Serialize};
use std::fmt::Display;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The case, a file or an option is wrong, or asks for more than the machine has.
    Input,
    /// The solution failed, for instance by ceasing to be finite.
    Solution,
    /// Anything else: the file system, the driver, MPI.
    System,
}

/// A failure, with a message that names its cause and place.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// The result of everything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub(crate) fn input(message: impl Display) -> Self {
        Self { kind: ErrorKind::Input, message: message.to_string() }
    }

    pub(crate) fn solution(message: impl Display) -> Self {
        Self { kind: ErrorKind::Solution, message: message.to_string() }
    }

    pub(crate) fn system(message: impl Display) -> Self {
        Self { kind: ErrorKind::System, message: message.to_string() }
    }

    /// Puts the place before the cause.
    pub(crate) fn at(self, place: impl Display) -> Self {
        Self { kind: self.kind, message: format!("{place}: {}", self.message) }
    }

    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn exit_code(&self) -> u8 {
        match self.kind {
            ErrorKind::System => 1,
            ErrorKind::Input => 2,
            ErrorKind::Solution => 3,
        }
    }
}

/// An [`Error`] on its way to other ranks. It keeps serde out of the public interface.
#[derive(Serialize, Deserialize)]
pub(crate) enum SentError {
    Input(String),
    Solution(String),
    System(String),
}

impl SentError {
    pub(crate) fn new(error: Error) -> Self {
        match error.kind {
            ErrorKind::Input => Self::Input(error.message),
            ErrorKind::Solution => Self::Solution(error.message),
            ErrorKind::System => Self::System(error.message),
        }
    }

    pub(crate) fn received(self) -> Error {
        match self {
            Self::Input(message) => Error::input(message),
            Self::Solution(message) => Error::solution(message),
            Self::System(message) => Error::system(message),
        }
    }
}

/// Turns another library's error into ours, after a phrase that says what was being done.
pub(crate) trait Context<T> {
    fn or_input(self, doing: impl Display) -> Result<T>;
    fn or_system(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_input(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::input(cause).at(doing))
    }

    fn or_system(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::system(cause).at(doing))
    }
}

/// The end of a message about an unknown `word`: the nearest of the `known` ones, or nothing if none is near.
///
/// A word is near if one or two slips of typing lead to it, or if it is an abbreviation, the long form, or the first
/// word of a name with hyphens. Letter case does not count.
pub(crate) fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LONGEST_COMPARED: usize = 64;
    const SHORTEST_WITH_TWO_SLIPS: usize = 7;
    const SHORTEST_ABBREVIATION: usize = 3;
    let word: String = word.to_lowercase().chars().take(LONGEST_COMPARED).collect();
    // `temp` is short for `temperature`, but `nve/limit` is another thing than `nve`.
    let abbreviates = |short: &str, long: &str| {
        short.len() >= SHORTEST_ABBREVIATION
            && long.strip_prefix(short).is_some_and(|rest| !rest.contains(['/', '_', '-', '.']))
    };
    let near = known.into_iter().filter_map(|name| {
        let lowered = name.to_lowercase();
        let most_slips = match word.len().max(lowered.len()) {
            ..=1 => 0,
            SHORTEST_WITH_TWO_SLIPS.. => 2,
            _ => 1,
        };
        let slips = strsim::osa_distance(&word, &lowered);
        let is_first_word = lowered.split('-').next() == Some(&word);
        let is_near =
            slips <= most_slips || is_first_word || abbreviates(&word, &lowered) || abbreviates(&lowered, &word);
        is_near.then(|| (name, slips, strsim::jaro_winkler(&word, &lowered)))
    });
    let nearest = near.min_by(|(_, slips, likeness), (_, other_slips, other_likeness)| {
        slips.cmp(other_slips).then(other_likeness.total_cmp(likeness))
    });
    nearest.map_or(String::new(), |(name, ..)| format!("; the nearest valid one is `{name}`"))
}
