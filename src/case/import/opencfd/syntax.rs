//! Parses the `KEY = values` lines of an `opencfd-scu.in`.

use crate::error::{Cause, Error, Result, suggestion};
use crate::input::text::{lines, real};
use std::collections::HashMap;

/// All keys of OpenCFD-SCU. A number may follow those that end in `#`.
const KEYS: &str = "GRID_3D PARALLEL_3D LAP MSG_BLOCK_SIZE STREAM TEST IPERIODIC JAC_BOUND DIF_BOUND NON_REFLETION \
    SCHEME_INVIS SCHEME_VIS RE AMA GAMMA PR T_REF EPSL_SW DT END_TIME KSTEP_SHOW KSTEP_SAVE INIT_STAT IBC BC_NPARA \
    BC_RPARA CHARTERIC HY_DP_INTV HY_STYLE HY_SMOOTH_DP HY_PATCH_ZONE HY_ZONE# FILTER_NPARA# FILTER_RPARA# ANA_EVENT# \
    ANA_NPARA# ANA_RPARA#";
/// The keys that choose the scheme. They may be repeated, and the last line counts, as it does in OpenCFD-SCU.
const REPEATABLE: [&str; 3] = ["SCHEME_INVIS", "SCHEME_VIS", "CHARTERIC"];

/// The lines that the importer has not read yet.
pub struct Lines {
    label: String,
    /// The lines of each key, which is in upper case here: their numbers, and the text after the `=`.
    values: HashMap<String, Vec<(usize, String)>>,
    /// The error for the first key that was taken and has lines with different values.
    pub conflict: Option<Error>,
}

pub struct Line {
    /// The file, the line and the key.
    pub place: String,
    text: String,
}

impl Lines {
    /// Skips comments, titles and other prose, but refuses what is meant as a key and would have no effect.
    pub fn parse(text: &str, label: &str) -> Result<Self> {
        let mut values = HashMap::<_, Vec<_>>::new();
        for (number, line) in (1..).zip(lines(text)) {
            let line = line.trim_start();
            if !line.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
                continue;
            }
            let refuse =
                |message: String| Err(Error::new(Cause::Syntax, message).at_place(format_args!("{label}:{number}")));
            let is_word = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
            match line.split_once('=').map(|(name, rest)| (name.trim().to_uppercase(), rest)) {
                Some((key, rest)) if is_key(&key) => values.entry(key).or_default().push((number, rest.to_owned())),
                Some((name, _)) if is_word(&name) || is_key(&name.replace([' ', '-'], "_")) => {
                    let nearest = suggestion(&name, KEYS.split(' ').map(|key| key.trim_end_matches('#')));
                    let advice = "a `#` before it makes the line a comment";
                    return refuse(format!("{name:.40}: unknown key{nearest}; {advice}"));
                }
                _ => {
                    let mut words = line.split([' ', '\t', ':']).filter(|word| !word.is_empty());
                    if let Some((key, _)) = words.next().filter(|key| is_key(key)).zip(words.next().and_then(real)) {
                        return refuse(format!("{key}: an `=` must follow the key"));
                    }
                }
            }
        }
        Ok(Self { label: label.into(), values, conflict: None })
    }

    pub fn take(&mut self, key: &str) -> Option<Line> {
        let mut given = self.values.remove(key)?;
        let (number, text) = given.pop()?;
        let last = Line { place: format!("{}:{number}: {key}", self.label), text };
        let differs = |(_, text): &&(usize, String)| !words(text).map(real).eq(words(&last.text).map(real));
        if let Some((earlier, _)) = given.iter().find(differs).filter(|_| !REPEATABLE.contains(&key)) {
            let message = format!("line {earlier} gives it another value; remove one of them");
            self.conflict.get_or_insert(last.refusal(message));
        }
        Some(last)
    }

    pub fn need(&mut self, key: &str) -> Result<Line> {
        self.take(key).ok_or_else(|| Error::new(Cause::Syntax, format!("{key} is missing")).at_place(&self.label))
    }

    /// Takes the lines whose keys start with `prefix`, each with the rest of its key.
    pub fn take_all(&mut self, prefix: &str) -> Vec<(String, Line)> {
        let mut ends = Vec::from_iter(self.values.keys().filter_map(|key| key.strip_prefix(prefix).map(String::from)));
        ends.sort_unstable_by_key(|end| (end.len(), end.clone()));
        ends.into_iter().filter_map(|end| self.take(&format!("{prefix}{end}")).map(|line| (end, line))).collect()
    }
}

fn is_key(name: &str) -> bool {
    let is_numbered =
        |stem: &str| name.strip_prefix(stem).is_some_and(|rest| rest.chars().all(|letter| letter.is_ascii_digit()));
    KEYS.split(' ').any(|key| key.strip_suffix('#').map_or(key == name, is_numbered))
}

/// The words of a line's values, up to a comment.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let values = ["#", "//", "!"].iter().fold(text, |text, mark| text.split(mark).next().unwrap_or(text));
    values.split_whitespace().map(|word| word.trim_end_matches([',', ';'])).filter(|word| !word.is_empty())
}

/// Whether a word after the values starts a remark, and cannot be meant as more of the last value, as it is in
/// `1 600`, `1.6 e3`, `1.6 x 10^3` or `2 million`.
fn starts_remark(word: &str) -> bool {
    let word = word.trim_start_matches(['(', '[']);
    let is_factor =
        ["x", "e", "k", "M", "thousand", "million", "pi"].contains(&word) || real(&format!("1{word}")).is_some();
    word.starts_with(char::is_alphabetic) && !is_factor
}

impl Line {
    pub fn refusal(&self, message: impl std::fmt::Display) -> Error {
        Error::input(message).at_place(&self.place)
    }

    pub fn require(&self, holds: bool, message: impl std::fmt::Display) -> Result<()> {
        if holds { Ok(()) } else { Err(self.refusal(message)) }
    }

    pub fn unsupported(&self, what: impl std::fmt::Display) -> Error {
        Error::new(Cause::Unsupported, format!("{what} is not supported by this version")).at_place(&self.place)
    }

    /// The name of a scheme, in upper case.
    pub fn word(&self) -> Result<String> {
        let mut words = words(&self.text);
        let name = words.next().unwrap_or_default().to_uppercase();
        // The second half of a name, as in `WENO7 SYMBO`, or a second name.
        let is_name = |word: &str| word == word.to_uppercase() || ["symbo", "lim"].contains(&word);
        let has_more = words.next().is_some_and(|extra| is_name(extra) || !starts_remark(extra));
        if has_more { Err(self.too_much("one name")) } else { Ok(name) }
    }

    pub fn reals<const N: usize>(&self) -> Result<[f64; N]> {
        if words(&self.text).nth(N).is_some_and(|extra| !starts_remark(extra)) {
            return Err(self.too_much(&format!("{N} number(s)")));
        }
        let found: Vec<_> = words(&self.text).take(N).map_while(real).collect();
        found.try_into().map_err(|_| self.refusal(format!("expected {N} number(s), found `{:.100}`", self.text.trim())))
    }

    fn too_much(&self, expected: &str) -> Error {
        self.refusal(format!("expected {expected}, found `{:.100}`; start a comment with `#`", self.text.trim()))
    }

    pub fn integers<const N: usize>(&self) -> Result<[i64; N]> {
        let reals = self.reals::<N>()?;
        let wrong = reals.iter().find(|value| value.fract() != 0.0 || value.abs() > i32::MAX.into());
        let Some(value) = wrong else { return Ok(reals.map(|value| value as i64)) };
        Err(self.refusal(format!("expected a whole number below 2^31, found {value:?}")))
    }

    pub fn flags<const N: usize>(&self) -> Result<[bool; N]> {
        let numbers = self.integers::<N>()?;
        let Some(value) = numbers.iter().find(|n| !(0..=1).contains(*n)) else { return Ok(numbers.map(|n| n == 1)) };
        Err(self.refusal(format!("expected 0 or 1, found {value}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::repeatable())]

        #[test]
        fn the_last_line_of_a_key_gives_its_numbers_back(
            values in [-1e30..1e30, -1.0..1.0], gap in "[ \t]{1,3}", end in "\r\n|\n|\r", key in "[Dd][Tt]", tail in "( step| [(]s[)]|#.|//=)?"
        ) {
            let text = format!("DT = 1 2{end}{end}{gap}{key}={gap}{:e}{gap}{}{tail}{end}#DT = 3 4", values[0], values[1]);
            let line = Lines::parse(&text, "in").unwrap().need("DT").unwrap();
            prop_assert_eq!((line.reals::<2>().unwrap(), line.place), (values, "in:3: DT".into()));
        }

        #[test]
        fn any_text_gives_numbers_or_an_error_with_a_place(text in "(PR ?=)?[-0-2PRd.,=# \t\r\né]{0,20}") {
            let found = Lines::parse(&text, "in").and_then(|mut lines| lines.need("PR")?.flags::<2>());
            prop_assert!(found.err().is_none_or(|error| error.place().is_some()));
        }
    }
}
