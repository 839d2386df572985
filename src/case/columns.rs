//! Small tables of numbers, from a `.npy` file or from text such as CSV.

use super::{array, text};
use crate::error::{Context, Error, Result};
use std::fs::File;
use std::io::Read;
use std::path::Path;

const MOST_BYTES: u64 = 64 << 20;

/// The names by which a header may call a column, the usual one first.
pub type Names<'a> = &'a [&'a str];

/// Up to `N` columns of finite numbers.
#[derive(Debug)]
pub struct Columns<const N: usize> {
    pub rows: Vec<[f64; N]>,
    /// The line of each row, in a text.
    lines: Vec<usize>,
}

impl<const N: usize> Columns<N> {
    /// The `wanted` columns of at least one and at most `most` rows.
    pub fn read(path: &Path, wanted: &[Names], most: usize) -> Result<Self> {
        let read = || {
            // Opening a pipe would wait for a writer.
            let found = path.metadata().or_input("cannot open it")?;
            if !found.is_file() || found.len() > MOST_BYTES {
                return Err(Error::input(format!("this is not a file of at most {} MiB", MOST_BYTES >> 20)));
            }
            let (mut file, mut bytes) = (File::open(path).or_input("cannot open it")?, Vec::new());
            file.read_to_end(&mut bytes).or_input("cannot read it")?;
            let columns = match bytes.starts_with(b"\x93NUM") {
                true => Self::of_array(file, wanted, most)?,
                false => Self::of_text(&String::from_utf8_lossy(&bytes), wanted, most)?,
            };
            match columns.rows.iter().position(|row| !row.iter().all(|value| value.is_finite())) {
                Some(row) => Err(Error::input("a number is not finite").at(columns.place(row))),
                None if columns.rows.is_empty() => Err(Error::input("it holds no numbers")),
                None => Ok(columns),
            }
        };
        read().map_err(|error| error.at(path.display()))
    }

    /// Names a row for a message.
    pub fn place(&self, row: usize) -> String {
        self.lines.get(row).map_or(format!("row {row}"), |line| format!("line {line}"))
    }

    fn of_array(file: File, wanted: &[Names], most: usize) -> Result<Self> {
        let rows = |shape: &[usize]| match *shape {
            [rows, ..] if rows > most => Err(too_long(most)),
            [rows] if wanted.len() == 1 => Ok(rows),
            [rows, width] if width == wanted.len() => Ok(rows),
            _ => Err(Error::input(format!("the array has the shape {shape:?}, but a row must be {}", listed(wanted)))),
        };
        let values = array::table(file, |shape| Ok([wanted.len(), rows(shape)?, 1]))?;
        let row = |given: &[f64]| std::array::from_fn(|column| given.get(column).copied().unwrap_or(0.0));
        Ok(Self { rows: values.chunks(wanted.len()).map(row).collect(), lines: Vec::new() })
    }

    /// Of the lines above the first number, the last may name the columns.
    fn of_text(text: &str, wanted: &[Names], most: usize) -> Result<Self> {
        if text.contains('\0') {
            return Err(Error::input("this is neither a .npy file nor UTF-8 text"));
        }
        let lines = || text::lines(text).map(without_comment);
        let last = lines().rfind(|line| line.contains(|c: char| c.is_ascii_digit())).unwrap_or_default();
        let separator = [';', ','].into_iter().find(|&separator| last.contains(separator));

        let (mut columns, mut header, mut layout) = (Self { rows: Vec::new(), lines: Vec::new() }, Vec::new(), None);
        for (line, text) in (1..).zip(lines()) {
            let at_line = |error: Error| error.at(format_args!("line {line}"));
            text::check_length(text.len()).map_err(at_line)?;
            let cells = cells(text, separator);
            if cells.is_empty() {
                continue;
            }
            let numeric = cells.iter().filter(|cell| is_numeric(cell)).count();
            // A title may hold a number or two, but far fewer than a row.
            if layout.is_none() && !is_numeric(cells[0]) && 2 * numeric < wanted.len() {
                if numeric == 0 && !is_zone(text) {
                    header = variables(text).unwrap_or(cells);
                }
                continue;
            }
            if columns.rows.len() == most {
                return Err(too_long(most));
            }
            let (width, chosen) = match &layout {
                Some(layout) => layout,
                None => layout.insert(choose(&header, cells.len(), wanted).map_err(at_line)?),
            };
            columns.rows.push(numbers(&cells, *width, chosen).map_err(at_line)?);
            columns.lines.push(line);
        }
        Ok(columns)
    }
}

/// What a spreadsheet leaves in place of a number is no comment, or its row would be lost.
fn without_comment(line: &str) -> &str {
    const FAILURES: [&str; 7] = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];
    match line.split_once('#') {
        Some((before, rest)) if !FAILURES.iter().any(|failure| rest.starts_with(failure)) => before,
        _ => line,
    }
}

/// Without a `separator`, white space parts them, and a unit in brackets is no cell.
fn cells(line: &str, separator: Option<char>) -> Vec<&str> {
    let is_unit = |word: &&str| word.starts_with(['(', '[']) && !word.contains(|c: char| c.is_ascii_digit());
    let parts: Vec<_> = match separator {
        Some(separator) => line.split(separator).collect(),
        None => line.split_whitespace().filter(|word| !is_unit(word)).collect(),
    };
    let mut cells: Vec<_> = parts.into_iter().map(|cell| cell.trim().trim_matches('"').trim()).collect();
    while cells.pop_if(|cell| cell.is_empty()).is_some() {}
    cells
}

/// The names in Tecplot's `variables = "y", "u"`, whatever parts the numbers below.
fn variables(line: &str) -> Option<Vec<&str>> {
    let (_, names) = line.split_once('=').filter(|(key, _)| key.trim().eq_ignore_ascii_case("variables"))?;
    Some(cells(names, names.contains(',').then_some(',')))
}

/// Tecplot's `zone i=240`, which follows the names.
fn is_zone(line: &str) -> bool {
    line.contains('=') && line.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("zone"))
}

/// Whether it is meant as a number, so that a mistyped row is not taken for a header.
fn is_numeric(cell: &str) -> bool {
    cell.parse::<f64>().is_ok() || cell.starts_with(|c: char| c.is_ascii_digit() || "+-.#\u{2212}".contains(c))
}

/// The width of the table, and which of its columns are the `wanted` ones: by name, or else in order.
fn choose(header: &[&str], width: usize, wanted: &[Names]) -> Result<(usize, Vec<usize>)> {
    let header = if header.len() >= width { header } else { &[] };
    let find = |names: &Names| {
        let word = |cell: &str| cell.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default().to_lowercase();
        let mut found = (0..header.len()).filter(|&column| names.contains(&word(header[column]).as_str()));
        match (found.next(), found.next()) {
            (_, Some(_)) => Err(Error::input(format!("the header above names two columns `{}`", names[0]))),
            (first, None) => Ok(first),
        }
    };
    let named = wanted.iter().map(find).collect::<Result<Vec<_>>>()?;
    if let Some(chosen) = named.iter().copied().collect() {
        return Ok((header.len(), chosen));
    }
    if width != wanted.len() {
        return Err(Error::input(format!("there are {width} columns, but a row must be {}", listed(wanted))));
    }
    let mut others = (0..width).filter(|&column| !named.contains(&Some(column)));
    Ok((width, named.iter().filter_map(|column| column.or_else(|| others.next())).collect()))
}

fn numbers<const N: usize>(cells: &[&str], width: usize, chosen: &[usize]) -> Result<[f64; N]> {
    if cells.len() > width || chosen.iter().any(|&column| column >= cells.len()) {
        return Err(Error::input(format!("there are {} columns here, but {width} above", cells.len())));
    }
    let mut row = [0.0; N];
    for (value, cell) in row.iter_mut().zip(chosen.iter().map(|&column| cells[column])) {
        let hint = if cell.contains(',') { "; write decimals with a point" } else { "" };
        let number = cell.parse().ok().or_else(|| text::real(cell));
        *value = number.ok_or_else(|| Error::input(format!("`{cell:.40}` is not a number{hint}")))?;
    }
    Ok(row)
}

fn listed(wanted: &[Names]) -> String {
    format!("({})", wanted.iter().map(|names| names[0]).collect::<Vec<_>>().join(", "))
}

fn too_long(most: usize) -> Error {
    Error::input(format!("it may have at most {most} rows"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn read(text: &str) -> Result<Vec<[f64; 3]>> {
        Columns::of_text(text, &[&["x"], &["y"]], 10).map(|columns| columns.rows)
    }

    #[test]
    fn a_table_reads_the_same_however_it_was_saved() {
        for text in [
            "1.5 -2\n30 4e1",
            "\u{feff}x,y\r\n1.5,-2\r\n\r\n30,40\r\n,\r\n",
            "# stations\r  1.5\t-2  # the first\r+30\t\t40.\r",
            "Line A\n\"Y (m)\";\"name\";\"X (m)\"\n\"-2\";a;\"1.5\";\n40;;30\n",
            "z [m]  x [m]\n-2 1.5\n40 30\n",
            "VARIABLES = \"y\",\"x\"\nZONE I=2\n-0.2D+01 0.15D+01\n40 30\n",
            ",x,y,note\n0,1.5,-2,\n1,30,40,loose\n",
        ] {
            assert_eq!(read(text).unwrap(), [[1.5, -2.0, 0.0], [30.0, 40.0, 0.0]], "{text:?}");
        }
    }

    #[test]
    fn a_title_may_hold_a_number() {
        let read = |text| Columns::<3>::of_text(text, &[&["x"], &["y"], &["z"]], 10).map(|columns| columns.rows);
        assert_eq!(read("Layer at Mach 2.9\n1 2 3").unwrap(), [[1.0, 2.0, 3.0]]);
        assert_eq!(read("O 2 3\n1 2 3").unwrap_err().to_string(), "line 1: `O` is not a number");
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        for (text, message) in [
            ("1,5;2\n", "line 1: `1,5` is not a number; write decimals with a point"),
            ("x,y\n1,5,2\n", "line 2: there are 3 columns, but a row must be (x, y)"),
            ("1O 2O\n3 4\n", "line 1: `1O` is not a number"),
            ("#REF!,#REF!\n3,4\n", "line 1: `#REF!` is not a number"),
            ("1 2\n\n3\n", "line 3: there are 1 columns here, but 2 above"),
            ("x,y,X\n1,2,3\n", "line 2: the header above names two columns `x`"),
            (&"1,".repeat(1 << 20), "line 1: a line may have at most 1 MiB"),
            (&"1 2\n".repeat(11), "it may have at most 10 rows"),
        ] {
            assert_eq!(read(text).unwrap_err().to_string(), message);
        }
    }

    proptest! {
        #![proptest_config(crate::case::tests::repeatable())]

        #[test]
        fn printed_numbers_come_back(rows in prop::collection::vec([-1e30..1e30, -1.0..1.0], 1..10), gap in "[,;\t ] ?") {
            let text: String = rows.iter().map(|[x, y]: &[f64; 2]| format!("{x:e}{gap}{y}\n")).collect();
            prop_assert_eq!(read(&text).unwrap(), rows.iter().map(|&[x, y]| [x, y, 0.0]).collect::<Vec<_>>());
        }

        #[test]
        fn any_text_gives_rows_or_an_error_with_a_line(text in "[-0-2xy.,;\"#( \t\r\né]{0,20}") {
            prop_assert!(read(&text).err().is_none_or(|error| error.to_string().starts_with("line ")));
        }
    }
}
