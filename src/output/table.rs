//! `series.csv`, `probes.csv` and `spectra.csv`: rows of numbers that start with the step and the time.

use super::atomic_write::{self, cannot_write};
use super::record::GrowingFile;
use super::throttle::Throttle;
use super::{FileRecord, Folder, names};
use crate::domain::Clock;
use crate::error::{Context, Error, Result};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Whether a file that starts with this text is a table that Slabwise has written.
pub(super) fn is_ours(start: &str) -> bool {
    start.trim_start_matches('\u{feff}').starts_with("step,time,")
}

/// An open CSV file, which only rank 0 holds.
///
/// A grid's table has fixed columns, and a resumed run cuts it back by the step. The series of particles gains columns as
/// a script's runs ask for them, and is cut back by the number of rows, since a script can set its step back.
pub struct CsvTable {
    path: PathBuf,
    record: FileRecord,
    /// The columns after the step and the time.
    columns: Vec<String>,
    /// The series of particles has no file until it has a row.
    writer: Option<csv::Writer<GrowingFile>>,
    /// Rows that come in quick succession go to the file together.
    flush_throttle: Throttle,
    /// The number of rows in a series of particles.
    rows: u64,
    /// The step of the last row that an earlier job left in a grid's table.
    pub inherited_step: Option<u64>,
}

impl CsvTable {
    fn unopened(folder: &Folder, name: &str, columns: Vec<String>) -> Self {
        let (path, record) = (folder.path.join(name), folder.record.clone());
        Self { path, record, columns, writer: None, flush_throttle: Throttle::default(), rows: 0, inherited_step: None }
    }

    /// Continues with a grid's table `name`, or starts it. A file with other columns is moved aside, but a series that
    /// only gains columns at its end keeps its rows, with empty cells.
    pub fn open(folder: &Folder, name: &str, columns: &[String]) -> Result<Self> {
        let mut table = Self::unopened(folder, name, columns.to_vec());
        let (path, failure) = (&folder.path.join(name), &cannot_write(&table.path));
        if path.exists() {
            let found = KeptRows::of(path, u64::MAX).or_system(failure)?;
            let header = table.header().or_system(failure)?;
            let gained = header.trim_end().strip_prefix(found.header.trim_start_matches('\u{feff}').trim_end());
            if gained.is_some_and(|gained| gained.is_empty() || (name == names::SERIES && gained.starts_with(','))) {
                table.inherited_step = found.last_step;
            } else {
                let moved = folder.record.set_aside(path)?;
                tracing::warn!("the columns of {name} have changed, so its earlier rows are in {}", moved.display());
            }
            if gained == Some("") {
                return table.go_to_end().map(|()| table);
            }
        }
        table.rewrite(u64::MAX).map(|()| table)
    }

    /// Opens the series of a job of particles, and keeps the first `kept_rows` that an earlier job left.
    pub fn open_particle_series(folder: &Folder, kept_rows: u64) -> Result<Self> {
        let mut table = Self::unopened(folder, names::SERIES, vec!["dt".into()]);
        let Some(header) = lines(&table.path).next() else { return Ok(table) };
        let header = header.or_system(cannot_write(&table.path))?;
        table.columns = header.trim_end().split(',').skip(2).map(String::from).collect();
        if folder.has_changed && lines(&table.path).skip(1).nth(kept_rows as usize).is_some() {
            folder.record.keep_copy(&table.path)?;
        }
        table.rewrite(kept_rows).map(|()| table)
    }

    fn header(&self) -> io::Result<String> {
        let mut header = csv::Writer::from_writer(Vec::new());
        header.write_record(["step", "time"].into_iter().chain(self.columns.iter().map(String::as_str)))?;
        header.flush().map(|()| String::from_utf8_lossy(header.get_ref()).into_owned())
    }

    /// Replaces the file by one with the current header and its first `kept_rows`, padded with empty cells.
    fn rewrite(&mut self, kept_rows: u64) -> Result<()> {
        let (commas, mut rows) = (self.columns.len() + 1, 0);
        let written = atomic_write::write_draft(&self.path, &mut |draft| {
            let mut draft = BufWriter::new(draft);
            draft.write_all(self.header()?.as_bytes())?;
            for line in lines(&self.path).skip(1).take(kept_rows as usize) {
                let line = line?;
                writeln!(draft, "{line}{}", ",".repeat(commas.saturating_sub(line.matches(',').count())))?;
                rows += 1;
            }
            draft.flush()
        });
        self.rows = rows;
        self.record.publish(&self.path, written)?;
        self.go_to_end()
    }

    fn go_to_end(&mut self) -> Result<()> {
        self.record.extend(&self.path, 0).map(|file| self.writer = Some(csv::Writer::from_writer(file)))
    }

    /// Adds a grid's `rows`. If they are numbered, each gets its index in the first column after the time.
    pub fn append(&mut self, clock: Clock, rows: Vec<Vec<f64>>, is_numbered: bool) -> Result<()> {
        for (index, values) in rows.into_iter().enumerate() {
            let label = is_numbered.then(|| index.to_string());
            self.write_row(clock, label.into_iter().chain(values.into_iter().map(cell)).collect())?;
        }
        if self.flush_throttle.is_open() { self.flush() } else { Ok(()) }
    }

    /// Adds a row to the series of particles. A new name adds a column, and columns without a value stay empty.
    pub fn append_named(&mut self, clock: Clock, values: &[(String, f64)]) -> Result<()> {
        let known = self.columns.len();
        for (name, _) in values {
            if name != "step" && name != "time" && !self.columns.contains(name) {
                self.columns.push(name.clone());
            }
        }
        if self.writer.is_none() || self.columns.len() > known {
            self.rewrite(self.rows)?;
        }
        let value_in = |column: &String| match column.as_str() {
            "dt" => Some(clock.dt),
            _ => values.iter().find(|(name, _)| name == column).map(|(_, value)| *value),
        };
        let cells = self.columns.iter().map(|column| value_in(column).map_or(String::new(), cell)).collect();
        self.write_row(clock, cells)?;
        self.rows += 1;
        self.flush()
    }

    fn write_row(&mut self, clock: Clock, cells: Vec<String>) -> Result<()> {
        let row = [clock.step.to_string(), cell(clock.time)].into_iter().chain(cells);
        let written = self.writer.as_mut().expect("the file is open").write_record(row);
        written.map_err(|cause| Error::system(cause).at(cannot_write(&self.path)))
    }

    pub fn flush(&mut self) -> Result<()> {
        let flushed = self.flush_throttle.run(|| self.writer.iter_mut().try_for_each(csv::Writer::flush));
        flushed.or_system(cannot_write(&self.path))
    }

    /// Flushes the series of particles to disk, and gives its number of rows.
    pub fn sync(&self) -> Result<u64> {
        let synced = self.writer.iter().try_for_each(|writer| writer.get_ref().sync());
        synced.or_system(cannot_write(&self.path)).map(|()| self.rows)
    }
}

/// Seventeen significant digits give every f64 back exactly.
fn cell(value: f64) -> String {
    format!("{value:.16e}")
}

/// The lines of a file that are not empty. A missing file has none.
fn lines(path: &Path) -> impl Iterator<Item = io::Result<String>> + use<> {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).lines());
    lines.filter(|line| !line.as_ref().is_ok_and(String::is_empty))
}

/// Removes the rows from step `first_removed` on, and a half-written row. With `must_keep` they go to `previous-N`.
pub(super) fn cut_back(record: &FileRecord, path: &Path, first_removed: u64, must_keep: bool) -> Result<()> {
    let KeptRows { bytes, ends_line, .. } = KeptRows::of(path, first_removed).or_system(cannot_write(path))?;
    record.cut(path, bytes, must_keep)?;
    if ends_line { Ok(()) } else { record.extend(path, 0)?.write_all(b"\n").or_system(cannot_write(path)) }
}

/// The part of a file that is kept: the header, and the complete rows before some step.
struct KeptRows {
    header: String,
    bytes: u64,
    last_step: Option<u64>,
    ends_line: bool,
}

impl KeptRows {
    fn of(path: &Path, before: u64) -> io::Result<Self> {
        let (mut file, mut header, mut line) = (BufReader::new(File::open(path)?), String::new(), Vec::new());
        let mut position = file.read_line(&mut header)? as u64;
        let commas = |line: &[u8]| line.iter().filter(|&&byte| byte == b',').count();
        let mut kept = Self { bytes: position, last_step: None, ends_line: header.ends_with('\n'), header };
        while file.read_until(b'\n', &mut line)? > 0 {
            position += line.len() as u64;
            let first = line.split(|&byte| byte == b',').next().unwrap_or_default();
            // Another program may have saved the steps as reals.
            let step = String::from_utf8_lossy(first).trim().parse::<f64>().ok().map(|step| step as u64);
            let ends_line = line.ends_with(b"\n");
            let is_whole = ends_line || commas(&line) == commas(kept.header.as_bytes());
            // A machine that crashes can leave zeros in place of what it had not stored.
            if step >= Some(before) || !is_whole || line.contains(&0) {
                break;
            }
            (kept.bytes, kept.last_step, kept.ends_line) = (position, step.or(kept.last_step), ends_line);
            line.clear();
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(text: &str, first_removed: u64) -> String {
        let (folder, record) = FileRecord::for_test();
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
