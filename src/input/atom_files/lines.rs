//! Reads a text file line by line, and parses the words of a line with errors that quote them.

use crate::error::{Cause, Context, Error, Result};
use crate::input::text::{self, LONGEST_LINE};
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Cursor, Read};
use std::ops::RangeInclusive;
use std::path::Path;
use std::str::FromStr;

const LONGEST_QUOTE: usize = 60;

/// A reader that holds the current line of a file. Lines may end with LF, CR LF or CR.
pub struct LineReader {
    reader: BufReader<Box<dyn Read>>,
    pub name: String,
    pub line: String,
    /// The number of the current line, from 1.
    pub number: usize,
    follows_return: bool,
    /// Whether the next call of [`Self::next_line`] stays at the current line.
    is_held: bool,
}

impl LineReader {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let missing = |reason| Error::new(Cause::MissingFile(path.into()), reason).at(format!("cannot read {name}"));
        Ok(Self::buffered(&name, 1 << 16, Box::new(File::open(path).map_err(missing)?)))
    }

    pub fn new(name: &str, text: &[u8]) -> Self {
        Self::buffered(name, 1 << 16, Box::new(Cursor::new(text.to_vec())))
    }

    pub fn buffered(name: &str, capacity: usize, source: Box<dyn Read>) -> Self {
        let reader = BufReader::with_capacity(capacity, source);
        Self { reader, name: name.into(), line: String::new(), number: 0, follows_return: false, is_held: false }
    }

    /// Goes to the next line, and returns whether there is one.
    pub fn next_line(&mut self) -> Result<bool> {
        if std::mem::take(&mut self.is_held) {
            return Ok(true);
        }
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        let mut has_ended = false;
        while !has_ended && bytes.len() <= LONGEST_LINE {
            let buffer = self.reader.fill_buf().or_input("cannot read it")?;
            let Some(&first) = buffer.first() else { break };
            let start = usize::from(self.follows_return && first == b'\n');
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|end| start + end);
            bytes.extend(&buffer[start..end.unwrap_or(buffer.len())]);
            (has_ended, self.follows_return) = (end.is_some(), end.is_some_and(|end| buffer[end] == b'\r'));
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.reader.consume(used);
        }
        if !has_ended && bytes.is_empty() {
            return Ok(false);
        }
        self.number += 1;
        if memchr::memchr(0, &bytes).is_some() {
            return Err(malformed("this is not plain text; unpack a compressed file, and save UTF-16 as UTF-8"));
        }
        text::check_length(bytes.len())?;
        self.line = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        if self.line.starts_with('\u{feff}') {
            self.line.remove(0);
        }
        Ok(true)
    }

    /// Goes to the next line that has more than a comment, if there is one.
    pub fn next_content(&mut self) -> Result<bool> {
        while self.next_line()? {
            if !self.content().is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Does as [`Self::next_content`], but so that the next call of that stays at the same line.
    pub fn peek_content(&mut self) -> Result<()> {
        self.next_content().map(|has_content| self.is_held = has_content)
    }

    /// Skips the `count` title lines with which a file starts, and returns the first that is not blank. Blank lines
    /// count as titles only where a line of numbers would otherwise be taken for one.
    pub fn titles(&mut self, count: usize) -> Result<String> {
        let mut titles = Vec::new();
        while titles.len() < count && self.next_line()? {
            let has_number = self.content().split_whitespace().next().and_then(text::real).is_some();
            if has_number && self.number > count {
                self.is_held = true;
                break;
            }
            titles.extend((!self.line.trim().is_empty()).then(|| self.line.clone()));
        }
        Ok(titles.into_iter().next().unwrap_or_default())
    }

    /// The line without its comment, or nothing at the end of the file.
    pub fn content(&self) -> &str {
        self.line[..memchr::memchr(b'#', self.line.as_bytes()).unwrap_or(self.line.len())].trim()
    }

    pub fn words(&self) -> Vec<&str> {
        let (mut words, text) = (Vec::with_capacity(10), self.content());
        // Splitting bytes is much faster than splitting characters, but does not count a vertical tab as a blank.
        if text.is_ascii() && !text.as_bytes().contains(&0x0b) {
            words.extend(text.split_ascii_whitespace())
        } else {
            words.extend(text.split_whitespace())
        }
        words
    }

    /// The first word of the line's comment, which names the style in `Atoms # full`.
    pub fn hint(&self) -> Option<&str> {
        self.line.split_once('#')?.1.split_whitespace().next()
    }

    /// Puts the file and the current line before an error.
    pub fn locate(&self, error: Error) -> Error {
        match self.number {
            0 => error.at_place(&self.name),
            number => error.at_place(format_args!("{}:{number}", self.name)),
        }
    }
}

/// A syntax error: one in the layout of a file, and not in its values.
pub fn malformed(message: impl Display) -> Error {
    Error::new(Cause::Syntax, message)
}

/// Whether the `words` start with those of `phrase`, in any letter case.
pub fn spells(words: &[&str], phrase: &str) -> bool {
    let mut words = words.iter();
    phrase.split(' ').all(|wanted| words.next().is_some_and(|word| word.eq_ignore_ascii_case(wanted)))
}

/// The entry of a `table` whose name is just these `words`, in any letter case.
pub fn heading<'a, T: Copy>(words: &[&str], table: &'a [(String, T)]) -> Option<(&'a str, T)> {
    let found = table.iter().find(|(name, _)| spells(words, name) && name.split(' ').count() == words.len());
    found.map(|(name, value)| (name.as_str(), *value))
}

/// `text` in backquotes, shortened to fit a message.
pub fn quoted(text: &str) -> String {
    let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_QUOTE));
    format!("`{}{}`", shown.replace(char::is_control, " "), if rest.is_empty() { "" } else { "..." })
}

/// Parses a finite number, which may have Fortran's form `1.0D-3`. `what` names it in an error.
pub fn real(word: &str, what: &str) -> Result<f64> {
    text::real(word).ok_or_else(|| malformed(format!("{what} must be a finite number, not {}", quoted(word))))
}

pub fn positive(word: &str, what: &str) -> Result<f64> {
    let value = real(word, what)?;
    if value > 0.0 { Ok(value) } else { Err(Error::input(format!("{what} must be positive, not {}", quoted(word)))) }
}

pub fn vector(words: &[&str], what: &str) -> Result<[f64; 3]> {
    Ok([real(words[0], what)?, real(words[1], what)?, real(words[2], what)?])
}

pub fn integer<T: FromStr + PartialOrd + Display>(word: &str, what: &str, range: RangeInclusive<T>) -> Result<T> {
    word.parse().ok().filter(|value| range.contains(value)).ok_or_else(|| {
        let (least, most) = (range.start(), range.end());
        let cause = if word.parse::<f64>().is_ok() { Cause::Value } else { Cause::Syntax };
        Error::new(cause, format!("{what} must be a whole number from {least} to {most}, not {}", quoted(word)))
    })
}
