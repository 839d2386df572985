//! Lines with any ending, and the words of Fortran's free format.

use crate::error::{Context, Error, Result};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

const LONGEST_LINE: usize = 1 << 16;

pub struct Lines<R> {
    reader: R,
    pub name: String,
    pub line: String,
    /// From 1.
    pub number: usize,
    follows_return: bool,
}

impl Lines<BufReader<File>> {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).or_input(format_args!("cannot read {}", path.display()))?;
        Ok(Self::new(&path.display().to_string(), BufReader::with_capacity(1 << 16, file)))
    }
}

impl<R: BufRead> Lines<R> {
    pub fn new(name: &str, reader: R) -> Self {
        Self { reader, name: name.into(), line: String::new(), number: 0, follows_return: false }
    }

    /// Goes to the next line that has more than a comment, if there is one.
    pub fn advance(&mut self) -> Result<bool> {
        while self.next_line().map_err(|error| self.locate(error))? {
            if words(&self.line).next().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn next_line(&mut self) -> Result<bool> {
        let mut bytes = std::mem::take(&mut self.line).into_bytes();
        bytes.clear();
        let mut has_ended = false;
        while !has_ended && bytes.len() <= LONGEST_LINE {
            let buffer = self.reader.fill_buf().or_input("cannot read it")?;
            let Some(&first) = buffer.first() else { break };
            let start = usize::from(self.follows_return && first == b'\n');
            let end = buffer[start..].iter().position(|byte| matches!(byte, b'\n' | b'\r')).map(|end| start + end);
            bytes.extend(&buffer[start..end.unwrap_or(buffer.len())]);
            (has_ended, self.follows_return) = (end.is_some(), end.is_some_and(|end| buffer[end] == b'\r'));
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.reader.consume(used);
        }
        if !has_ended && bytes.is_empty() {
            return Ok(false);
        }
        self.number += 1;
        if bytes.contains(&0) {
            return Err(Error::input("this is not plain text; unpack a compressed file, and save UTF-16 as UTF-8"));
        }
        if bytes.len() > LONGEST_LINE {
            return Err(Error::input("a line may have at most 64 KiB"));
        }
        self.line = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        if self.line.starts_with('\u{feff}') {
            self.line.remove(0);
        }
        Ok(true)
    }

    /// Puts the file and the present line before an error.
    pub fn locate(&self, error: Error) -> Error {
        match self.number {
            0 => error.at(&self.name),
            number => error.at(format_args!("{}:{number}", self.name)),
        }
    }
}

/// The words before any comment.
pub struct Words<'a>(&'a str);

pub fn words(text: &str) -> Words<'_> {
    Words(text)
}

impl<'a> Words<'a> {
    /// What follows the last word, as it is written.
    pub fn rest(&self) -> &'a str {
        self.0.trim()
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        // Old DOS editors end a file with control-Z.
        let is_gap = |c: char| c.is_whitespace() || c == ',' || c == '\x1a';
        let text = self.0.trim_start_matches(is_gap);
        // A negative number that fills its column touches the one before. An exponent has no point.
        let starts_column = |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
        let is_end = |&(at, c): &(usize, char)| {
            is_gap(c) || c == '#' || c == '!' || (c == '-' && at > 0 && starts_column(&text[at + 1..]))
        };
        let word;
        (word, self.0) = text.split_at(text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at));
        (!word.is_empty()).then_some(word)
    }
}

/// Whether a word is meant as a number, well formed or not.
pub fn is_numeric(word: &str) -> bool {
    let digits = word.trim_start_matches(['+', '-', '\u{2212}', '.']);
    digits.starts_with(|c: char| c.is_ascii_digit()) || word.parse::<f64>().is_ok()
}
