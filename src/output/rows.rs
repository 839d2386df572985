//! The `series.csv` of a script, whose runs may have different columns and may set the step back.

use super::record::GrowingFile;
use super::{Folder, Record, aside, names};
use crate::error::{Context, Result};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

/// Rank 0 alone holds it. A row leaves the columns that its run lacks empty.
pub struct Rows {
    path: PathBuf,
    record: Record,
    /// Those after the step. Their names need no quotes.
    columns: Vec<String>,
    file: Option<GrowingFile>,
    pub count: u64,
}

impl Rows {
    /// Keeps the first `count` rows that an earlier job left.
    pub fn open(folder: &Folder, count: u64) -> Result<Self> {
        let path = folder.path.join(names::SERIES);
        let mut rows =
            Self { path, record: folder.record.clone(), columns: vec!["time".into(), "dt".into()], file: None, count };
        if let Some(header) = rows.lines().next() {
            let header = header.or_system(aside::cannot_write(&rows.path))?;
            rows.columns = header.trim_end().split(',').skip(1).map(String::from).collect();
            if folder.has_changed && rows.lines().skip(1).nth(count as usize).is_some() {
                folder.record.keep_copy(&rows.path)?;
            }
            rows.rewrite()?;
        } else {
            rows.count = 0;
        }
        Ok(rows)
    }

    fn lines(&self) -> impl Iterator<Item = io::Result<String>> + use<> {
        File::open(&self.path).into_iter().flat_map(|file| BufReader::new(file).lines())
    }

    /// Gives the rows that count the present columns.
    fn rewrite(&mut self) -> Result<()> {
        let mut count = 0;
        let mut copy = || {
            let mut draft = BufWriter::new(File::create(aside::draft_of(&self.path))?);
            writeln!(draft, "step,{}", self.columns.join(","))?;
            for line in self.lines().skip(1).take(self.count as usize) {
                let line = line?;
                writeln!(draft, "{line}{}", ",".repeat(self.columns.len().saturating_sub(line.matches(',').count())))?;
                count += 1;
            }
            draft.into_inner()?.sync_data()
        };
        let copied = copy();
        self.count = count;
        self.record.publish(&self.path, copied.or_system(aside::cannot_write(&self.path)))?;
        self.record.extend(&self.path, 0).map(|file| self.file = Some(file))
    }

    /// The `values` include the time and dt. Seventeen digits give each back exactly.
    pub fn append(&mut self, step: u64, values: &[(String, f64)]) -> Result<()> {
        let known = self.columns.len();
        for (name, _) in values {
            if name != "step" && !self.columns.contains(name) {
                self.columns.push(name.clone());
            }
        }
        if self.file.is_none() || self.columns.len() > known {
            self.rewrite()?;
        }
        let cell = |column: &String| {
            values.iter().find(|own| own.0 == *column).map_or(",".into(), |own| format!(",{:.16e}", own.1))
        };
        let row = format!("{step}{}\n", self.columns.iter().map(cell).collect::<String>());
        self.count += 1;
        self.file
            .iter_mut()
            .try_for_each(|file| file.write_all(row.as_bytes()))
            .or_system(aside::cannot_write(&self.path))
    }

    pub fn sync(&self) -> Result<()> {
        self.file.iter().try_for_each(GrowingFile::sync).or_system(aside::cannot_write(&self.path))
    }
}
