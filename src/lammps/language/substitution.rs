//! `$x`, `${name}` and `$(formula:format)`.

use super::lines::{LONGEST_LINE, find_unquoted, too_long};
use crate::error::{Error, Result};
use crate::lammps::System;

/// What a rehearsal puts in for a value that only a run can tell.
pub const UNKNOWN: &str = "NotYetMeasured";

/// The length of `text` up to the bracket that closes the one it starts with.
pub fn bracketed(text: &str, [open, close]: [char; 2]) -> Result<usize> {
    let mut depth = 0;
    let closes = |letter: char| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0
    };
    text.find(closes).ok_or_else(|| Error::input(format!("a `{open}` is never closed")))
}

impl System {
    /// `text` with the values of its variables, except within quotes.
    pub(in crate::lammps) fn substituted(&mut self, text: &str) -> Result<String> {
        self.substituted_by(text, None)
    }

    /// The same, with a `stand_in` for every value if one is given.
    pub(in crate::lammps) fn substituted_by(&mut self, text: &str, stand_in: Option<&str>) -> Result<String> {
        let (mut text, mut start) = (text.to_owned(), 0);
        // A value is searched again, so one that names itself would never end.
        for _ in 0..LONGEST_LINE / 16 {
            let Some(dollar) = find_unquoted(&text, start, '$') else { return Ok(text) };
            let rest = &text[dollar + 1..];
            let (length, value) = match rest.chars().next() {
                Some('{') => {
                    let end = bracketed(rest, ['{', '}'])?;
                    (end + 1, self.text_of(&rest[1..end])?)
                }
                Some('(') => {
                    let end = bracketed(rest, ['(', ')'])?;
                    let format = rest[..end].rfind(":%");
                    let formula = &rest[1..format.unwrap_or(end)];
                    (end + 1, self.printed(formula, format.map_or("%.20g", |colon| &rest[colon + 1..end]))?)
                }
                Some(letter) => (letter.len_utf8(), self.text_of(&rest[..letter.len_utf8()])?),
                None => return Err(Error::input("a variable's name must follow `$`")),
            };
            text.replace_range(dollar..dollar + 1 + length, stand_in.unwrap_or(&value));
            if text.len() > LONGEST_LINE {
                return Err(too_long());
            }
            start = dollar;
        }
        Err(Error::input("the variables of this command name each other without end"))
    }
}
