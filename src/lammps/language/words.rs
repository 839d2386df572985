//! Reads the arguments of a command one by one, and makes the errors for those that are wrong or not supported.

use crate::error::{Cause, Error, Result, suggestion};
use crate::output::atoms::{ColumnFormats, PrintfFormat, PrintfKind};
use std::collections::{BTreeMap, VecDeque};
use std::fmt::Display;
use std::ops::RangeInclusive;

/// Commands, styles, thermo keywords and functions of LAMMPS 22 Jul 2025 that look like a misspelling of a supported
/// one. They are refused without a suggestion.
const LOOKALIKES: &str = "fix_modify group2ndx region2vmd sph coul/tt eim meam lj96/cut nm/cut/coul/cut nm/cut/coul/long \
    nphug nvk adf dpd/atom pod/atom timeremain logfreq logfreq2 logfreq3";

/// The error for a `word` that is none of the `known` ones. `what` is a phrase such as `the fix style`.
pub fn unknown<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let error = unsupported(format_args!("{what} `{word:.60}`"));
    if LOOKALIKES.split(' ').any(|name| name == word) { error } else { error.followed_by(suggestion(word, known)) }
}

/// The error for a feature that LAMMPS has and Slabwise lacks.
pub fn unsupported(feature: impl Display) -> Error {
    Error::new(Cause::Unsupported, format_args!("{feature} is not supported"))
}

/// The error for a command that is wrong whatever the commands before it have set up.
pub fn malformed(message: impl Display) -> Error {
    Error::new(Cause::Syntax, message)
}

/// Refuses a `feature` of LAMMPS as unsupported if the script `asks` for it.
pub fn refuse_if(asks: bool, feature: impl Display) -> Result<()> {
    if asks { Err(unsupported(feature)) } else { Ok(()) }
}

pub fn undefined<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    Error::input(format!("there is no {what} `{name:.60}`{}", suggestion(name, known)))
}

/// What the script has defined under this `name`. `what` is a noun such as `group`.
pub fn by_name<'a, T>(what: &str, name: &str, all: &'a BTreeMap<String, T>) -> Result<&'a T> {
    all.get(name).ok_or_else(|| undefined(what, name, all.keys().map(String::as_str)))
}

pub fn look_up<T: Copy>(what: &str, word: &str, table: &[(&str, T)]) -> Result<T> {
    let found = table.iter().find(|(name, _)| *name == word).map(|(_, value)| *value);
    found.ok_or_else(|| unknown(what, word, table.iter().map(|(name, _)| *name)))
}

/// A style's name without the suffix of one of LAMMPS's accelerator packages.
pub fn unsuffixed(style: &str) -> &str {
    const SUFFIXES: [&str; 7] = ["/kk/device", "/kk/host", "/kk", "/gpu", "/omp", "/opt", "/intel"];
    SUFFIXES.iter().find_map(|suffix| style.strip_suffix(suffix)).unwrap_or(style)
}

/// Like [`look_up`], for a `style` that may have an accelerator suffix. The error lists the styles if they are few.
pub fn look_up_style<T: Copy>(what: &str, style: &str, table: &[(&str, T)]) -> Result<T> {
    const MAX_LISTED: usize = 12;
    let list = || format!(" (supported: {})", Vec::from_iter(table.iter().map(|(name, _)| *name)).join(" "));
    let found = look_up(what, unsuffixed(style), table);
    found.map_err(|error| if table.len() > MAX_LISTED { error } else { error.followed_by(list()) })
}

pub fn number(word: &str) -> Option<f64> {
    word.parse().ok().filter(|value: &f64| value.is_finite())
}

/// The numbers that `2`, `*`, `2*`, `*4` or `2*4` stands for, where `*` alone is `all`.
pub fn span(word: &str, all: RangeInclusive<u64>) -> Option<RangeInclusive<u64>> {
    let end = |text: &str, open: u64| if text.is_empty() { Some(open) } else { text.parse().ok() };
    let (first, last) = word.split_once('*').unwrap_or((word, word));
    let (first, last) = (end(first, *all.start())?, end(last, *all.end())?);
    (!word.is_empty() && all.contains(&first) && all.contains(&last) && first <= last).then_some(first..=last)
}

fn refusal(cause: Cause, what: &str, wanted: &str, word: &str) -> Error {
    match word.starts_with("v_") {
        true => unsupported(format_args!("`{word:.60}` as {what}, which would vary during a run,")),
        false => Error::new(cause, format_args!("{what} must be {wanted}, not `{word:.60}`")),
    }
}

/// The words of a command that have not been read yet.
pub struct Words(VecDeque<String>);

impl Words {
    pub fn new(words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self(words.into_iter().map(Into::into).collect())
    }

    pub fn peek(&self) -> Option<&str> {
        self.0.front().map(String::as_str)
    }

    pub fn left(&self) -> usize {
        self.0.len()
    }

    /// Takes the next word if it equals `word`, and returns whether it did.
    pub fn take(&mut self, word: &str) -> bool {
        self.0.pop_front_if(|next| next == word).is_some()
    }

    /// Takes the next word. Here and below, `what` names the argument in messages, as in `the cutoff`.
    pub fn word(&mut self, what: &str) -> Result<String> {
        self.0.pop_front().ok_or_else(|| malformed(format_args!("{what} is missing")))
    }

    pub fn rest(&mut self) -> Vec<String> {
        self.0.drain(..).collect()
    }

    pub fn one_or_more(&mut self, what: &str) -> Result<Vec<String>> {
        Ok([vec![self.word(what)?], self.rest()].concat())
    }

    /// Takes the words before the first of the `keywords`.
    pub fn until(&mut self, keywords: &[&str]) -> Vec<String> {
        std::iter::from_fn(|| self.0.pop_front_if(|next| !keywords.contains(&next.as_str()))).collect()
    }

    /// Refuses any word that is left.
    pub fn finish(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |word| Err(unsupported(format_args!("the further argument `{word:.60}`"))))
    }

    /// A name that the script gives to something.
    pub fn name(&mut self, what: &str) -> Result<String> {
        let is_name = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
        self.parsed(what, "made of letters, digits and `_`", |word| is_name(word).then(|| word.into()))
    }

    /// The next word as `parse` reads it. `wanted` describes the words that it accepts, such as `yes or no`.
    pub fn parsed<T>(&mut self, what: &str, wanted: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let word = self.word(what)?;
        parse(&word).ok_or_else(|| refusal(Cause::Syntax, what, wanted, &word))
    }

    /// Like [`Self::parsed`], where earlier commands decide which words are valid, as they do for a type or a column.
    pub fn defined<T>(&mut self, what: &str, wanted: &str, find: impl FnOnce(&str) -> Option<T>) -> Result<T> {
        let word = self.word(what)?;
        find(&word).ok_or_else(|| refusal(Cause::Value, what, wanted, &word))
    }

    pub fn number(&mut self, what: &str) -> Result<f64> {
        self.parsed(what, "a finite number", number)
    }

    pub fn positive(&mut self, what: &str) -> Result<f64> {
        self.parsed(what, "a positive number", |word| number(word).filter(|&value| value > 0.0))
    }

    pub fn non_negative(&mut self, what: &str) -> Result<f64> {
        self.parsed(what, "a number that is not negative", |word| number(word).filter(|&value| value >= 0.0))
    }

    pub fn fraction(&mut self, what: &str) -> Result<f64> {
        self.parsed(what, "from 0 to 1", |word| number(word).filter(|value| (0.0..=1.0).contains(value)))
    }

    pub fn integer(&mut self, what: &str, range: RangeInclusive<i64>) -> Result<i64> {
        let whole = |word: &str| number(word).filter(|value| value.fract() == 0.0).map(|value| value as i64);
        let wanted = format!("a whole number from {} to {}", range.start(), range.end());
        self.parsed(what, &wanted, |word| whole(word).filter(|value| range.contains(value)))
    }

    /// A whole number from `least` to 2^53, up to which an `f64` holds them all.
    pub fn whole(&mut self, what: &str, least: u64) -> Result<u64> {
        self.integer(what, least as i64..=1 << 53).map(|value| value as u64)
    }

    pub fn seed(&mut self) -> Result<u32> {
        self.integer("the seed", 1..=i32::MAX.into()).map(|seed| seed as u32)
    }

    pub fn three<T>(&mut self, mut one: impl FnMut(&mut Self) -> Result<T>) -> Result<[T; 3]> {
        Ok([one(self)?, one(self)?, one(self)?])
    }

    pub fn vector(&mut self, what: &str) -> Result<[f64; 3]> {
        self.three(|words| words.number(what))
    }

    pub fn or_null<T>(&mut self, value: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.take("NULL") { Ok(None) } else { value(self).map(Some) }
    }

    pub fn yes_or_no(&mut self, what: &str) -> Result<bool> {
        self.parsed(what, "yes or no", |word| match word {
            "yes" | "on" | "true" | "1" => Some(true),
            "no" | "off" | "false" | "0" => Some(false),
            _ => None,
        })
    }

    /// Reads the `yes` or `no` after a keyword, and refuses all but the `supported` answer.
    pub fn only(&mut self, keyword: &str, supported: bool) -> Result<()> {
        let other = if supported { "no" } else { "yes" };
        refuse_if(self.yes_or_no(keyword)? != supported, format_args!("`{keyword} {other}`"))
    }

    pub fn choice<T: Copy>(&mut self, what: &str, table: &[(&str, T)]) -> Result<T> {
        look_up(what, &self.word(what)?, table)
    }

    pub fn one_of(&mut self, what: &str, known: &[&'static str]) -> Result<&'static str> {
        let word = self.word(what)?;
        known.iter().copied().find(|name| *name == word).ok_or_else(|| unknown(what, &word, known.iter().copied()))
    }

    /// Reads what follows the keyword `format`. `column` reads the name or number of a column, and gives its index.
    pub fn format(&mut self, formats: &mut ColumnFormats, column: &dyn Fn(&mut Self) -> Result<usize>) -> Result<()> {
        if self.take("none") {
            *formats = ColumnFormats::default();
        } else if self.take("line") {
            formats.line = PrintfFormat::line(&self.word("the format")?)?;
        } else if self.take("int") {
            formats.integer = Some(PrintfFormat::of(PrintfKind::Integer, &self.word("the format")?)?);
        } else if self.take("float") {
            formats.float = Some(PrintfFormat::of(PrintfKind::Float, &self.word("the format")?)?);
        } else {
            formats.by_column.insert(column(self)?, PrintfFormat::new(&self.word("the format")?)?);
        }
        Ok(())
    }

    /// The next of the optional keywords, unless the command ends here.
    pub fn keyword(&mut self, known: &[&'static str]) -> Result<Option<&'static str>> {
        self.peek().is_some().then(|| self.one_of("the keyword", known)).transpose()
    }
}
