//! Splits a line of one of Tinker's files into words, as Fortran's free format does.

pub use crate::input::atom_files::lines::LineReader;
pub use crate::input::text::is_numeric;

use crate::error::Result;

impl LineReader {
    /// Goes to the next line that has a word outside a comment, if there is one.
    pub fn next_with_word(&mut self) -> Result<bool> {
        while self.next_line()? {
            if words(&self.line).next().is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// An iterator over the words of a line, up to any comment.
pub struct FortranWords<'a>(&'a str);

pub fn words(text: &str) -> FortranWords<'_> {
    FortranWords(text)
}

impl<'a> FortranWords<'a> {
    /// The text that follows the words taken so far, as it is written.
    pub fn rest(&self) -> &'a str {
        self.0.trim()
    }
}

impl<'a> Iterator for FortranWords<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        // Old DOS editors end a file with control-Z.
        let is_gap = |c: char| c.is_whitespace() || c == ',' || c == '\x1a';
        let text = self.0.trim_start_matches(is_gap);
        // A negative number may touch the one before. An exponent differs in having no decimal point.
        let starts_column = |rest: &str| rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('.');
        let is_end = |&(at, c): &(usize, char)| {
            is_gap(c) || c == '#' || c == '!' || (c == '-' && at > 0 && starts_column(&text[at + 1..]))
        };
        let word;
        (word, self.0) = text.split_at(text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at));
        (!word.is_empty()).then_some(word)
    }
}
