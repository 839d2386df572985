//! Parses the `key = value` lines of an `astaroth.conf`.

use crate::error::{Cause, Error, Result};
use crate::math::formula::{Constants, Formula};
use std::collections::HashMap;

/// The settings that the importer has not read yet.
pub struct Configuration {
    label: String,
    /// The last line, the spelling and the value of each key, which is in lower case here.
    values: HashMap<String, (usize, String, String)>,
    /// Lines with words that are neither a comment nor a setting.
    stray_lines: Vec<usize>,
}

/// A value, and where it was written.
pub struct ConfValue<T> {
    pub value: T,
    pub place: String,
}

impl Configuration {
    pub fn parse(text: &str, label: &str) -> Result<Self> {
        let mut settings = Self { label: label.into(), values: HashMap::new(), stray_lines: Vec::new() };
        for (number, line) in (1..).zip(without_comments(text, label)?.lines()) {
            let line = line.trim();
            let rest = line.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_');
            let key = &line[..line.len() - rest.len()];
            let value = rest.trim_start().strip_prefix('=').map(|value| value.trim_end_matches(';').trim());
            match value {
                Some(value) if !key.is_empty() && !value.contains('=') => {
                    settings.values.insert(key.to_lowercase(), (number, key.into(), value.into()));
                }
                _ if key.to_lowercase().starts_with("ac_") => {
                    let message = format!("expected one `key = value` on the line, found `{line:.100}`");
                    return Err(Error::new(Cause::Syntax, message).at_place(format_args!("{label}:{number}")));
                }
                // A line that starts with `*` belongs to a comment that has lost its `/`.
                _ if !line.starts_with('*') && line.contains(char::is_alphabetic) => settings.stray_lines.push(number),
                _ => {}
            }
        }
        Ok(settings)
    }

    pub fn take<T: Literal>(&mut self, key: &str) -> Result<Option<ConfValue<T>>> {
        let Some((line, _, text)) = self.values.remove(&key.to_lowercase()) else { return Ok(None) };
        let place = format!("{}:{line}: {key}", self.label);
        let message = format!("expected {}{}, found `{text:.100}`", T::SHAPE, T::EXPECTED);
        let value = T::parse(&text).ok_or_else(|| Error::new(Cause::Syntax, message).at_place(&place))?;
        Ok(Some(ConfValue { value, place }))
    }

    /// The keys that nothing has taken, in the order of their lines.
    pub fn remaining(&self) -> Vec<String> {
        let mut keys: Vec<_> = self.values.values().map(|(line, key, _)| (line, key.clone())).collect();
        keys.sort_unstable();
        keys.into_iter().map(|(_, key)| key).collect()
    }

    /// One warning that lists all keys and lines that were not taken.
    pub fn warning(&self) -> Option<String> {
        let lines = self.stray_lines.iter().map(|line| format!("the text on line {line}"));
        let unused: Vec<_> = self.remaining().into_iter().chain(lines).collect();
        (!unused.is_empty()).then(|| format!("{}: these keys are not used: {}", self.label, unused.join(", ")))
    }
}

/// Drops `/* */`, `//` and `#` comments, and keeps their line breaks.
fn without_comments(text: &str, label: &str) -> Result<String> {
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let length = if let Some(inside) = rest.strip_prefix("/*") {
            let Some(end) = inside.find("*/") else {
                let line = kept.matches('\n').count() + 1;
                return Err(Error::new(Cause::Syntax, "this `/*` has no `*/`").at_place(format_args!("{label}:{line}")));
            };
            kept.push(' ');
            kept.extend(inside[..end].matches('\n'));
            end + "/**/".len()
        } else if rest.starts_with("//") || (first == '#' && !rest.starts_with("#include")) {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            kept.push(first);
            first.len_utf8()
        };
        rest = &rest[length..];
    }
    Ok(kept)
}

pub trait Literal: Sized {
    /// What a message calls the type: `SHAPE`, and then `EXPECTED`.
    const EXPECTED: &'static str;
    const SHAPE: &'static str = "";
    fn parse(text: &str) -> Option<Self>;
}

impl Literal for f64 {
    const EXPECTED: &'static str = "a number";

    /// As in C, a number too large for its type, such as `1e666`, is infinite. Arithmetic such as `5./3.` is done
    /// in floating point.
    fn parse(text: &str) -> Option<Self> {
        let mut constants = Constants::new();
        constants.extend(["M_PI", "AC_REAL_PI"].map(|name| (name.into(), std::f64::consts::PI)));
        let value = text.parse().ok().or_else(|| Formula::constant(text, &constants).ok());
        value.filter(|value| !value.is_nan())
    }
}

/// Any value, as it is written.
impl Literal for String {
    const EXPECTED: &'static str = "a value";

    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

impl Literal for bool {
    const EXPECTED: &'static str = "True, False or an integer";

    fn parse(text: &str) -> Option<Self> {
        match text.to_lowercase().as_str() {
            "t" | "true" => Some(true),
            "f" | "false" => Some(false),
            integer => integer.parse().ok().map(|integer: i64| integer != 0),
        }
    }
}

impl<T: Literal> Literal for [T; 3] {
    const EXPECTED: &'static str = T::EXPECTED;
    const SHAPE: &'static str = "{x, y, z}, each ";

    fn parse(text: &str) -> Option<Self> {
        let items = text.strip_prefix(['{', '['])?.strip_suffix(['}', ']'])?.split(',');
        items.map(|item| T::parse(item.trim())).collect::<Option<Vec<_>>>()?.try_into().ok()
    }
}
