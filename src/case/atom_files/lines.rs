//! A text file, line by line, and the numbers in it.

use crate::error::{Context, Error, Result};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::RangeInclusive;
use std::path::Path;

const LONGEST_LINE: usize = 1 << 20;
const LONGEST_QUOTE: usize = 60;

pub struct Lines {
    reader: BufReader<File>,
    name: String,
    bytes: Vec<u8>,
    line: String,
    /// From 1.
    number: usize,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).or_input(format_args!("cannot read {name}"))?;
        let reader = BufReader::with_capacity(1 << 16, file);
        Ok(Self { reader, name, bytes: Vec::new(), line: String::new(), number: 0 })
    }

    /// Goes to the next line, if there is one.
    pub fn next_line(&mut self) -> Result<bool> {
        self.bytes.clear();
        self.line.clear();
        let mut reader = self.reader.by_ref().take(LONGEST_LINE as u64 + 1);
        if reader.read_until(b'\n', &mut self.bytes).or_input("cannot read it")? == 0 {
            return Ok(false);
        }
        self.number += 1;
        if self.bytes.contains(&0) {
            return Err(Error::input("this is not UTF-8 text; a compressed file must be unpacked first"));
        }
        if !self.bytes.ends_with(b"\n") && self.bytes.trim_ascii().contains(&b'\r') {
            return Err(Error::input("lines must end with LF or CR LF, not with CR alone"));
        }
        if self.bytes.len() > LONGEST_LINE {
            return Err(Error::input("a line may have at most 1 MiB"));
        }
        self.line += String::from_utf8_lossy(&self.bytes).trim_start_matches('\u{feff}');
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

    pub fn whole(&self) -> &str {
        &self.line
    }

    /// The line without its comment. It is empty at the end of the file.
    pub fn content(&self) -> &str {
        self.line.split_once('#').map_or(&*self.line, |(content, _)| content).trim()
    }

    pub fn words(&self) -> Vec<&str> {
        let mut words = Vec::with_capacity(10);
        words.extend(self.content().split_whitespace());
        words
    }

    /// The first word of the comment.
    pub fn hint(&self) -> Option<&str> {
        self.line.split_once('#')?.1.split_whitespace().next()
    }

    pub fn number(&self) -> usize {
        self.number
    }

    /// Puts the file and the present line before an error.
    pub fn locate(&self, error: Error) -> Error {
        match self.number {
            0 => error.at(&self.name),
            number => error.at(format_args!("{}:{number}", self.name)),
        }
    }
}

/// Short enough for a message.
pub fn quoted(text: &str) -> String {
    let (shown, rest) = text.split_at(text.floor_char_boundary(LONGEST_QUOTE));
    format!("`{}{}`", shown.replace(char::is_control, " "), if rest.is_empty() { "" } else { "..." })
}

/// Fortran's `1.0D-3` will do.
pub fn real(word: &str, what: &str) -> Result<f64> {
    let value = word.parse().or_else(|_| word.replace(['d', 'D'], "e").parse::<f64>());
    let finite = value.ok().filter(|value| value.is_finite());
    finite.ok_or_else(|| Error::input(format!("{what} must be a finite number, not {}", quoted(word))))
}

pub fn positive(word: &str, what: &str) -> Result<f64> {
    match real(word, what)? {
        value if value > 0.0 => Ok(value),
        _ => Err(Error::input(format!("{what} must be positive, not {}", quoted(word)))),
    }
}

/// The first three of the `words`.
pub fn vector(words: &[&str], what: &str) -> Result<[f64; 3]> {
    Ok([real(words[0], what)?, real(words[1], what)?, real(words[2], what)?])
}

pub fn integer<T>(word: &str, what: &str, range: RangeInclusive<T>) -> Result<T>
where
    T: std::str::FromStr + PartialOrd + std::fmt::Display,
{
    word.parse().ok().filter(|value| range.contains(value)).ok_or_else(|| {
        let (least, most) = (range.start(), range.end());
        Error::input(format!("{what} must be a whole number from {least} to {most}, not {}", quoted(word)))
    })
}
