//! `series.csv`, `probes.csv` and `spectra.csv`: rows of numbers that start with the clock.

use super::record::GrowingFile;
use super::rest::Rest;
use super::{Folder, Record, aside, names};
use crate::domain::Clock;
use crate::error::{Context, Result};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

pub(super) fn is_ours(start: &str) -> bool {
    start.trim_start_matches('\u{feff}').starts_with("step,time,")
}

/// An open file, which rank 0 alone holds.
pub struct Table {
    path: PathBuf,
    writer: csv::Writer<GrowingFile>,
    /// Rows that come in quick succession go to the file together.
    flush_rest: Rest,
    /// The step of the last row that an earlier job left.
    pub inherited: Option<u64>,
}

impl Table {
    /// Goes on with the file `name`, or starts it. One with other columns is moved aside, but a series
    /// that only gains columns at its end keeps its rows, with empty cells.
    pub fn open(folder: &Folder, name: &str, columns: &[String]) -> Result<Self> {
        let path = folder.path.join(name);
        let failure = &aside::cannot_write(&path);
        let mut header = csv::Writer::from_writer(Vec::new());
        header
            .write_record(["step", "time"].into_iter().chain(columns.iter().map(String::as_str)))
            .or_system(failure)?;
        let header = String::from_utf8_lossy(&header.into_inner().or_system(failure)?).into_owned();

        let mut inherited = None;
        if path.exists() {
            let found = Extent::of(&path, u64::MAX).or_system(failure)?;
            let gained = header.trim_end().strip_prefix(found.header.trim_start_matches('\u{feff}').trim_end());
            if gained == Some("") {
                inherited = found.last_step;
            } else if let Some(gained) = gained.filter(|rest| name == names::SERIES && rest.starts_with(',')) {
                let (earlier, cells) =
                    (fs::read_to_string(&path).or_system(failure)?, ",".repeat(gained.matches(',').count()));
                let rows = earlier.lines().skip(1).filter(|row| !row.is_empty()).map(|row| format!("{row}{cells}\n"));
                folder.record.write(&path, rows.fold(header.clone(), |text, row| text + &row))?;
                inherited = found.last_step;
            } else {
                let moved = folder.record.set_aside(&path)?;
                tracing::warn!("the columns of {name} have changed, so its earlier rows are in {}", moved.display());
            }
        }
        if !path.exists() {
            folder.record.write(&path, &header)?;
        }
        let writer = csv::Writer::from_writer(folder.record.extend(&path, 0)?);
        Ok(Self { path, writer, flush_rest: Rest::over(), inherited })
    }

    /// Each row has a label or none, and then its numbers. Seventeen digits give each back exactly.
    pub fn append(&mut self, clock: Clock, rows: impl IntoIterator<Item = (Option<usize>, Vec<f64>)>) -> Result<()> {
        let real = |value: f64| format!("{value:.16e}");
        let written = rows.into_iter().try_for_each(|(label, values)| {
            let start = [clock.step.to_string(), real(clock.time)].into_iter().chain(label.map(|n| n.to_string()));
            self.writer.write_record(start.chain(values.into_iter().map(real)))
        });
        written.or_system(aside::cannot_write(&self.path))?;
        if self.flush_rest.is_over() { self.flush() } else { Ok(()) }
    }

    /// Writes the rows that are still held back.
    pub fn flush(&mut self) -> Result<()> {
        self.flush_rest.after(|| self.writer.flush()).or_system(aside::cannot_write(&self.path))
    }
}

/// Removes the rows of step `first_removed` and later, and a row that was only half written. With `keeps` they go to
/// `previous-N`.
pub(super) fn cut_back(record: &Record, path: &Path, first_removed: u64, keeps: bool) -> Result<()> {
    let Extent { bytes, ends_line, .. } = Extent::of(path, first_removed).or_system(aside::cannot_write(path))?;
    record.cut(path, bytes, keeps)?;
    if ends_line { Ok(()) } else { record.extend(path, 0)?.write_all(b"\n").or_system(aside::cannot_write(path)) }
}

/// The start of a file, up to its last whole row before some step.
struct Extent {
    header: String,
    bytes: u64,
    last_step: Option<u64>,
    ends_line: bool,
}

impl Extent {
    fn of(path: &Path, before: u64) -> io::Result<Self> {
        let (mut file, mut header, mut line) = (BufReader::new(File::open(path)?), String::new(), Vec::new());
        let mut position = file.read_line(&mut header)? as u64;
        let commas = |line: &[u8]| line.iter().filter(|&&byte| byte == b',').count();
        let mut extent = Self { bytes: position, last_step: None, ends_line: header.ends_with('\n'), header };
        while file.read_until(b'\n', &mut line)? > 0 {
            position += line.len() as u64;
            let first = line.split(|&byte| byte == b',').next().unwrap_or_default();
            // Another program may have saved the steps as reals.
            let step = String::from_utf8_lossy(first).trim().parse::<f64>().ok().map(|step| step as u64);
            let ends_line = line.ends_with(b"\n");
            let is_whole = ends_line || commas(&line) == commas(extent.header.as_bytes());
            // A machine that crashes can leave zeros in place of what it had not stored.
            if step >= Some(before) || !is_whole || line.contains(&0) {
                break;
            }
            (extent.bytes, extent.last_step, extent.ends_line) = (position, step.or(extent.last_step), ends_line);
            line.clear();
        }
        Ok(extent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str, first_removed: u64) -> String {
        let (folder, record) = Record::for_test();
        let file = folder.path().join("series.csv");
        std::fs::write(&file, text).unwrap();
        cut_back(&record, &file, first_removed, false).unwrap();
        std::fs::read_to_string(&file).unwrap()
    }

    #[test]
    fn a_file_that_ends_anywhere_after_the_kept_rows_is_cut_back_to_them() {
        let (kept, lost) = ("step,time,a\n0,0e0,1e0\n12,1e0,2e0\n", "120,2e0,3e0\n130,3e0,4e0\n");
        for (length, tail) in (0..=lost.len()).flat_map(|length| [(length, ""), (length, "\0\0\0")]) {
            assert_eq!(cut(&[kept, &lost[..length], tail].concat(), 13), kept);
        }
    }

    #[test]
    fn an_editor_costs_no_row() {
        assert_eq!(cut("step,time\r\n0,0\r\n\r\n5,1\r\n9,2\r\n", 6), "step,time\r\n0,0\r\n\r\n5,1\r\n");
        assert_eq!(cut("step,time\n0.0,0\n5e0,1\n# a note\n9.0,2\n", 6), "step,time\n0.0,0\n5e0,1\n# a note\n");
        assert_eq!(cut("step,time\n0,0\n5,1", 6), "step,time\n0,0\n5,1\n");
    }
}
