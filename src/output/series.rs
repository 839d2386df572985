//! `series.csv`: one row of diagnostics per output.

use super::{Folder, aside};
use crate::error::{Context, Result};
use crate::grid::Clock;
use std::fs::File;
use std::path::PathBuf;

pub(super) const NAME: &str = "series.csv";
const CLOCK_COLUMNS: &str = "step,time,dt";

pub(super) fn is_ours(start: &str) -> bool {
    start.starts_with(CLOCK_COLUMNS)
}

/// The open file, which rank 0 alone holds.
pub struct Series {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl Series {
    pub fn create(folder: &Folder, names: &[&str]) -> Result<Self> {
        let path = folder.path.join(NAME);
        let failure = aside::cannot_write(&path);
        let mut series = Self { writer: csv::Writer::from_path(aside::draft_of(&path)).or_system(failure)?, path };
        let header = series.write(CLOCK_COLUMNS.split(',').chain(names.iter().copied()));
        aside::settle(&series.path, header).map(|()| series)
    }

    /// Seventeen digits give each number back exactly.
    pub fn append(&mut self, clock: Clock, values: &[f64]) -> Result<()> {
        let reals = [clock.time, clock.dt].into_iter().chain(values.iter().copied());
        self.write(std::iter::once(clock.step.to_string()).chain(reals.map(|value| format!("{value:.16e}"))))
    }

    fn write(&mut self, row: impl Iterator<Item: AsRef<[u8]>>) -> Result<()> {
        let written = self.writer.write_record(row).and_then(|()| Ok(self.writer.flush()?));
        written.or_system(aside::cannot_write(&self.path))
    }
}
