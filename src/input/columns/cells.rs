//! Splits the lines of a table into cells.

use crate::error::Result;
use crate::input::text;
use csv::{ReaderBuilder, StringRecord, Terminator};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delimiter {
    Semicolon = b';' as isize,
    Tab = b'\t' as isize,
    Comma = b',' as isize,
    /// Any run of spaces and tabs.
    Blanks = b' ' as isize,
}

impl Delimiter {
    /// If two delimiters fit a line equally well, the earlier one is taken, since a comma may be a decimal mark.
    pub const ALL: [Self; 4] = [Self::Semicolon, Self::Tab, Self::Comma, Self::Blanks];

    /// The delimiter that most of the last rows have. Titles and headers may have another.
    pub fn of_table(lines: &[&str]) -> Self {
        const VOTERS: usize = 25;
        let rows = || lines.iter().filter(|line| !is_comment(line)).map(|line| without_remark(line));
        let votes: Vec<_> = rows().rev().take(4 * VOTERS).filter_map(Self::of_row).take(VOTERS).collect();
        let count = |delimiter: &Self| votes.iter().filter(|&vote| vote == delimiter).count();
        let has_spaced_numbers =
            |cell: &str| cell.trim().contains(' ') && cell.split_whitespace().all(|word| word.parse::<f64>().is_ok());
        match votes.iter().copied().rev().max_by_key(count) {
            Some(Self::Tab) if rows().flat_map(|row| row.split('\t')).any(has_spaced_numbers) => Self::Blanks,
            chosen => chosen.unwrap_or(Self::Blanks),
        }
    }

    /// The delimiter that splits a line into the most numbers. Blanks are the last resort, since names may contain
    /// them.
    fn of_row(line: &str) -> Option<Self> {
        let numbers = |delimiter: &Self| {
            let cells = delimiter.split(line);
            let is_clean = |cell: &&String| cell.replacen(',', ".", 1).parse::<f64>().is_ok() || number(cell).is_some();
            if cells.len() > 1 || *delimiter == Self::Blanks { cells.iter().filter(is_clean).count() } else { 0 }
        };
        let marked = Self::ALL[..3].iter().copied().rev().max_by_key(numbers);
        marked.into_iter().chain([Self::Blanks]).find(|delimiter| numbers(delimiter) > 0)
    }

    /// The cells of a single line.
    pub fn split(self, line: &str) -> Vec<String> {
        let mut cells = Vec::new();
        let mut keep = |_, found: Vec<&str>| {
            cells = found.into_iter().map(String::from).collect();
            Ok(())
        };
        self.for_each_record(&[line], &mut keep).expect("`keep` never fails");
        cells
    }

    /// Hands `take` the cells of each record, and the index of the line on which it starts.
    pub fn for_each_record(self, lines: &[&str], take: &mut dyn FnMut(usize, Vec<&str>) -> Result<()>) -> Result<()> {
        let mut text = lines.join("\n") + "\n";
        if self == Self::Blanks {
            text = text.replace(|letter: char| letter != '\n' && letter.is_whitespace(), " ");
        }
        let mut format = ReaderBuilder::new();
        format.delimiter(self as u8).terminator(Terminator::Any(b'\n')).has_headers(false).flexible(true);
        let (mut reader, mut record) = (format.from_reader(text.as_bytes()), StringRecord::new());
        while reader.read_record(&mut record).expect("the text is UTF-8, in memory, and of any width") {
            // A record's own position is that of the empty lines before it. Its end is exact, and counts from 1.
            let lines_spanned = 1 + record.as_slice().matches('\n').count();
            let index = (reader.position().line() as usize - 1).saturating_sub(lines_spanned);
            let cells = record.iter().filter(|cell| self != Self::Blanks || !(cell.is_empty() || is_unit(cell)));
            take(index, cells.map(|cell| cell.trim().trim_matches('"').trim()).collect())?;
        }
        Ok(())
    }
}

/// Whether a word is a unit in brackets, as in `x [m]`.
pub fn is_unit(word: &str) -> bool {
    word.starts_with(['(', '[']) && word.ends_with([')', ']']) && !word[1..].starts_with(|c: char| c.is_ascii_digit())
}

/// Whether `text` starts with a spreadsheet's error code. Taking that for a comment would silently drop its row.
fn is_spreadsheet_error(text: &str) -> bool {
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"].iter().any(|code| text.starts_with(code))
}

pub fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#') && !is_spreadsheet_error(line.trim_start())
}

pub fn comment_start(text: &str) -> Option<usize> {
    text.find('#').filter(|&start| !is_spreadsheet_error(&text[start..]))
}

/// A line without the comment that follows a number. A `#` after a word may belong to a name.
pub fn without_remark(line: &str) -> &str {
    let follows_number =
        |before: &&str| before.rsplit([' ', '\t', ',', ';']).find(|word| !word.is_empty()).is_some_and(is_numeric);
    comment_start(line).map(|start| &line[..start]).filter(follows_number).unwrap_or(line)
}

pub fn number(cell: &str) -> Option<f64> {
    cell.parse().ok().or_else(|| text::real(cell))
}

/// Whether a cell is meant as a number, so that a mistyped row is not taken for a title.
pub fn is_numeric(cell: &str) -> bool {
    text::is_numeric(cell) || is_spreadsheet_error(cell)
}

pub fn count_numeric(cells: &[impl AsRef<str>]) -> usize {
    cells.iter().filter(|cell| is_numeric(cell.as_ref())).count()
}
