//! The `KEY = values` lines of an `opencfd-scu.in`.

use crate::case::text::{lines, real};
use crate::error::{Error, Result};
use std::collections::BTreeMap;

/// The lines that nothing has taken yet.
pub struct Lines {
    label: String,
    /// By key, in upper case: the number and the rest of its last line.
    values: BTreeMap<String, (usize, String)>,
}

pub struct Line {
    /// The file, the line and the key.
    pub place: String,
    text: String,
}

impl Lines {
    pub fn parse(text: &str, label: &str) -> Self {
        let entry = |(number, line): (usize, &str)| {
            let (key, rest) = line.split_once('=')?;
            let is_key =
                key.trim().chars().all(|own| own.is_ascii_alphanumeric() || own == '_') && !key.trim().is_empty();
            is_key.then(|| (key.trim().to_uppercase(), (number, rest.to_owned())))
        };
        Self { label: label.into(), values: (1..).zip(lines(text)).filter_map(entry).collect() }
    }

    pub fn take(&mut self, key: &str) -> Option<Line> {
        self.values.remove(key).map(|(number, text)| Line { place: format!("{}:{number}: {key}", self.label), text })
    }

    pub fn need(&mut self, key: &str) -> Result<Line> {
        self.take(key).ok_or_else(|| Error::input(format!("{key} is missing")).at(&self.label))
    }

    /// Takes the lines whose keys start with `prefix`, each with the rest of its key.
    pub fn take_all(&mut self, prefix: &str) -> Vec<(String, Line)> {
        let mut ends: Vec<_> =
            self.values.keys().filter_map(|key| key.strip_prefix(prefix)).map(String::from).collect();
        ends.sort_by_key(String::len);
        ends.into_iter().filter_map(|end| self.take(&format!("{prefix}{end}")).map(|line| (end, line))).collect()
    }

    /// One message about all that was not taken.
    pub fn warning(&self) -> Option<String> {
        let keys: Vec<_> = self.values.iter().map(|(key, (line, _))| format!("{key} (line {line})")).collect();
        (!keys.is_empty()).then(|| format!("{}: these keys are not used: {}", self.label, keys.join(", ")))
    }
}

impl Line {
    pub fn refusal(&self, message: impl std::fmt::Display) -> Error {
        Error::input(message).at(&self.place)
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        self.refusal(format_args!("{what} is not supported by this version"))
    }

    /// Any text may follow the values.
    fn words(&self) -> impl Iterator<Item = &str> {
        let values = ["#", "//", "!"].iter().fold(&self.text[..], |text, mark| text.split(mark).next().unwrap_or(text));
        values.split_whitespace().map(|word| word.trim_end_matches([',', ';']))
    }

    pub fn word(&self) -> String {
        self.words().next().unwrap_or_default().to_uppercase()
    }

    pub fn reals<const N: usize>(&self) -> Result<[f64; N]> {
        let found: Vec<_> = self.words().take(N).map_while(real).collect();
        found.try_into().map_err(|_| self.refusal(format!("expected {N} number(s), found `{:.100}`", self.text.trim())))
    }

    pub fn integers<const N: usize>(&self) -> Result<[i64; N]> {
        let reals = self.reals::<N>()?;
        match reals.iter().find(|own| own.fract() != 0.0 || own.abs() > i32::MAX.into()) {
            Some(value) => Err(self.refusal(format!("expected a whole number below 2^31, found {value:?}"))),
            None => Ok(reals.map(|own| own as i64)),
        }
    }

    pub fn flags<const N: usize>(&self) -> Result<[bool; N]> {
        let numbers = self.integers::<N>()?;
        match numbers.iter().find(|own| !(0..=1).contains(*own)) {
            Some(value) => Err(self.refusal(format!("expected 0 or 1, found {value}"))),
            None => Ok(numbers.map(|own| own == 1)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::case::tests::repeatable())]

        #[test]
        fn the_last_line_of_a_key_gives_its_numbers_back(
            values in [-1e30..1e30, -1.0..1.0], gap in "[ \t]{1,3}", end in "\r\n|\n|\r", key in "[Dd][Tt]", tail in "( x| 7|#.|//=)?"
        ) {
            let text = format!("DT = 1 2{end}{end}{gap}{key}={gap}{:e}{gap}{}{tail}{end}#DT = 3 4", values[0], values[1]);
            let line = Lines::parse(&text, "in").need("DT").unwrap();
            prop_assert_eq!((line.reals::<2>().unwrap(), line.place), (values, "in:3: DT".into()));
        }

        #[test]
        fn any_text_gives_numbers_or_an_error_with_a_place(text in "(A ?=)?[-0-2Aad.,=# \t\r\né]{0,20}") {
            let found = Lines::parse(&text, "in").need("A").and_then(|line| line.flags::<2>());
            prop_assert!(found.err().is_none_or(|error| error.to_string().starts_with("in:")));
        }
    }
}
