//! Small tables of numbers, from a `.npy` file or from text such as CSV.

mod cells;
mod header;
mod rows;
#[cfg(test)]
mod tests;

use super::{array, ensure};
use crate::error::{Cause, Context, Error, Result};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const MOST_BYTES: u64 = 64 << 20;

/// The names by which a header may call a column, the usual one first.
pub type ColumnNames<'a> = &'a [&'a str];

/// Up to `N` columns of finite numbers.
#[derive(Debug)]
pub struct Columns<const N: usize> {
    pub rows: Vec<[f64; N]>,
    /// The number of each row's line, if the file is a text.
    lines: Vec<usize>,
}

impl<const N: usize> Columns<N> {
    /// Reads the `wanted` columns of a table, which must have from one to `most` rows.
    pub fn read(path: &Path, wanted: &[ColumnNames], most: usize) -> Result<Self> {
        let read = || {
            let (mut file, mut bytes) = (array::plain_file(path)?, Vec::new());
            let length = file.metadata().or_input("cannot read it")?.len();
            ensure(length <= MOST_BYTES, format_args!("this is not a file of at most {} MiB", MOST_BYTES >> 20))?;
            file.read_to_end(&mut bytes).or_input("cannot read it")?;
            let columns = match bytes.starts_with(b"\x93NUM") {
                true => Self::of_array(file, wanted, most)?,
                false => rows::read(&String::from_utf8_lossy(&bytes), wanted, most)?,
            };
            match columns.rows.iter().position(|row| !row.iter().all(|value| value.is_finite())) {
                Some(row) => Err(Error::input("a number is not finite").at(columns.place(row))),
                None if columns.rows.is_empty() => Err(Error::input("it holds no numbers")),
                None => Ok(columns),
            }
        };
        read().map_err(|error| error.at(path.display()))
    }

    /// Where a row stands, for a message: its line in a text, or else its index.
    pub fn place(&self, row: usize) -> String {
        self.lines.get(row).map_or(format!("row {row}"), |line| format!("line {line}"))
    }

    fn of_array(file: File, wanted: &[ColumnNames], most: usize) -> Result<Self> {
        let rows = |shape: &[usize]| match *shape {
            [rows, ..] if rows > most => Err(too_long(most)),
            [rows] if wanted.len() == 1 => Ok(rows),
            [rows, width] if width == wanted.len() => Ok(rows),
            _ => Err(wrong_columns(format!("the array has the shape {shape:?}, but a row must be"), wanted)),
        };
        let values = array::table(file, &|shape| Ok([wanted.len(), rows(shape)?, 1]))?;
        let row = |given: &[f64]| std::array::from_fn(|column| given.get(column).copied().unwrap_or(0.0));
        Ok(Self { rows: values.chunks(wanted.len()).map(row).collect(), lines: Vec::new() })
    }
}

/// The error for a table whose columns are not the `wanted` ones. No other error of a table has this cause.
fn wrong_columns(finding: String, wanted: &[ColumnNames]) -> Error {
    Error::new(Cause::Syntax, format!("{finding} {}", listed(wanted)))
}

fn listed(wanted: &[ColumnNames]) -> String {
    format!("({})", wanted.iter().map(|names| names[0]).collect::<Vec<_>>().join(", "))
}

fn too_long(most: usize) -> Error {
    Error::input(format!("it may have at most {most} rows"))
}
