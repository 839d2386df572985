//! A line of a key or parameter file, and its values.

use super::text::{FortranWords, is_numeric, words};
use crate::error::{Cause, Error, Result};
use crate::forcefield::amoeba::AtomIndex;
use crate::input::atom_files::lines::{integer, positive, quoted, real};
use std::fmt::Display;
use std::iter::Peekable;
use std::ops::RangeInclusive;
use std::str::FromStr;
use std::sync::Arc;

/// The source of a line. Each layer overrides those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layer {
    Parameters,
    Key,
    /// Lines from the case file or the command line.
    Extra,
}

#[derive(Clone, Debug)]
pub struct KeywordLine {
    pub word: &'static str,
    /// What follows the keyword.
    pub text: String,
    /// The lines of numbers below a `multipole` or `tortors`.
    pub rows: Vec<KeywordLine>,
    pub file: Arc<str>,
    pub line: usize,
    pub layer: Layer,
    /// The number of parameter files that were read before the line's own.
    pub file_number: usize,
}

impl KeywordLine {
    /// The sort key of lines: a later line, which overrides an earlier one, has a greater key.
    pub fn order(&self) -> (Layer, usize, usize) {
        (self.layer, self.file_number, self.line)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }

    /// An error whose message starts with the place and the keyword.
    pub fn error(&self, what: impl Display) -> Error {
        self.error_of(Cause::Value, what)
    }

    pub fn unsupported(&self, what: impl Display) -> Error {
        self.error_of(Cause::Unsupported, what)
    }

    pub fn error_of(&self, cause: Cause, what: impl Display) -> Error {
        Error::new(cause, format_args!("`{}` {what}", self.word)).at_place(self.place())
    }

    pub fn values(&self) -> LineValues<'_> {
        self.values_of(&self.text)
    }

    /// A reader of the values in a `part` of the line's text.
    pub fn values_of<'a>(&'a self, part: &'a str) -> LineValues<'a> {
        LineValues { record: self, words: words(part).peekable() }
    }

    /// The values of a keyword that takes one number. A decimal comma is refused, as it would cut the number short.
    pub fn single(&self) -> Result<LineValues<'_>> {
        let first = self.text.split_whitespace().next().unwrap_or_default();
        match first.split_once(',') {
            Some((whole, fraction)) if is_numeric(whole) && is_numeric(fraction) => {
                Err(self.error_of(Cause::Syntax, format_args!("needs a decimal point in {}", quoted(first))))
            }
            _ => Ok(self.values()),
        }
    }

    /// The first value in lower case.
    pub fn option(&self) -> Option<String> {
        words(&self.text).next().map(str::to_lowercase)
    }

    /// The first value, which must be one of the `choices`.
    pub fn choice(&self, choices: &[&'static str]) -> Result<&'static str> {
        let option = self.values().word("a value")?;
        choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(option)).ok_or_else(|| {
            self.unsupported(format_args!("{} is not supported; it may be {}", quoted(option), choices.join(", ")))
        })
    }

    /// Whether a negative number makes this the record of one atom, not of a type.
    pub fn is_for_one_atom(&self) -> bool {
        words(&self.text).next().is_some_and(|word| word.starts_with('-'))
    }
}

pub struct LineValues<'a> {
    pub record: &'a KeywordLine,
    words: Peekable<FortranWords<'a>>,
}

impl<'a> LineValues<'a> {
    pub fn peek(&mut self) -> Option<&'a str> {
        self.words.peek().copied()
    }

    /// Whether a number comes next. Text after the last number is a comment.
    pub fn has_number(&mut self) -> bool {
        self.peek().is_some_and(is_numeric)
    }

    pub fn word(&mut self, what: &str) -> Result<&'a str> {
        self.words.next().ok_or_else(|| self.record.error_of(Cause::Syntax, format_args!("lacks {what}")))
    }

    fn parse<T>(&mut self, what: &str, parse: impl FnOnce(&str, &str) -> Result<T>) -> Result<T> {
        let KeywordLine { word, .. } = self.record;
        parse(self.word(what)?, what).map_err(|error| error.at(format_args!("`{word}`")).at_place(self.record.place()))
    }

    pub fn real(&mut self, what: &str) -> Result<f64> {
        self.parse(what, real)
    }

    pub fn reals<const N: usize>(&mut self, what: &str) -> Result<[f64; N]> {
        self.array(|values| values.real(what))
    }

    pub fn optional(&mut self, what: &str) -> Result<Option<f64>> {
        self.has_number().then(|| self.real(what)).transpose()
    }

    pub fn positive(&mut self, what: &str) -> Result<f64> {
        self.parse(what, positive)
    }

    pub fn not_negative(&mut self, what: &str) -> Result<f64> {
        let value = self.real(what)?;
        if value < 0.0 { Err(self.record.error(format_args!("cannot have {value:?} as {what}"))) } else { Ok(value) }
    }

    pub fn whole<T: FromStr + PartialOrd + Display>(&mut self, what: &str, range: RangeInclusive<T>) -> Result<T> {
        self.parse(what, |word, what| integer(word, what, range))
    }

    pub fn class(&mut self) -> Result<u32> {
        self.whole("a type or class", 0..=u32::MAX)
    }

    /// Reads the number of an atom, from 1 to `atoms` and with any sign, and returns its index from 0.
    pub fn atom(&mut self, atoms: usize) -> Result<AtomIndex> {
        let number = |word: &str, what: &str| integer(word.strip_prefix('-').unwrap_or(word), what, 1..=atoms);
        Ok(self.parse("an atom's number", number)? as AtomIndex - 1)
    }

    pub fn array<const N: usize, T: Copy + Default>(&mut self, one: impl Fn(&mut Self) -> Result<T>) -> Result<[T; N]> {
        let mut all = [T::default(); N];
        for value in &mut all {
            *value = one(self)?;
        }
        Ok(all)
    }
}
