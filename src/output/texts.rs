//! The text files of a script: its logs, and what `print` and fixes write.

use super::FileRecord;
use super::atomic_write::cannot_write;
use super::record::GrowingFile;
use crate::error::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The text files that a job has written to. Only rank 0 uses this.
///
/// A stream is a file that a log or a fix has started and goes on writing, so all of it is this run's. Any other file
/// that the script appends to may be shared with other jobs.
pub struct TextFiles {
    record: FileRecord,
    /// The streams, by their names in the record. One that an earlier job started has its length at the checkpoint,
    /// until it grows again.
    streams: BTreeMap<String, Option<u64>>,
    /// The files that have been written since the latest checkpoint.
    unsynced: BTreeSet<PathBuf>,
    /// The file that was written last, which stays open.
    open: Option<GrowingFile>,
}

impl TextFiles {
    /// A resumed job gives the `lengths` that its streams had at the checkpoint.
    pub fn new(record: &FileRecord, lengths: BTreeMap<String, u64>) -> Self {
        let mut streams = BTreeMap::new();
        streams.extend(lengths.into_iter().map(|(name, length)| (name, Some(length))));
        Self { record: record.rewound(), streams, unsynced: BTreeSet::new(), open: None }
    }

    pub fn replace(&mut self, path: &Path, text: &str) -> Result<()> {
        self.start_stream(path, text)?;
        self.streams.remove(&self.record.name(path));
        self.open = None;
        Ok(())
    }

    /// Makes `text` the start of a file that this run then appends to.
    pub fn start_stream(&mut self, path: &Path, text: &str) -> Result<()> {
        self.unsynced.insert(path.into());
        self.streams.insert(self.record.name(path), None);
        self.open.insert(self.record.create(path, 0)?).write_all(text.as_bytes()).or_system(cannot_write(path))
    }

    /// `steps_made` counts the steps of all runs so far.
    pub fn append(&mut self, path: &Path, text: &str, steps_made: u64) -> Result<()> {
        let file = match self.open.take().filter(|open| open.path == path) {
            Some(open) => open,
            None => self.reopen(path)?,
        };
        let file = self.open.insert(file);
        file.set_step(steps_made);
        file.write_all(text.as_bytes()).or_system(cannot_write(path))
    }

    fn reopen(&mut self, path: &Path) -> Result<GrowingFile> {
        self.unsynced.insert(path.into());
        let Some(inherited) = self.streams.get_mut(&self.record.name(path)) else { return self.record.append(path) };
        // Another job may have started its own file under this name, as the tasks of a sweep do with `log.lammps`.
        if let Some(length) = inherited.take().filter(|&length| !self.record.is_changed_before(path, length)) {
            self.record.cut(path, length, false)?;
        }
        self.record.extend(path, 0)
    }

    /// Puts all the files safely on disk, and gives the lengths of the streams.
    pub fn sync(&mut self) -> Result<BTreeMap<String, u64>> {
        self.open = None;
        for path in std::mem::take(&mut self.unsynced).into_iter().filter(|path| path.is_file()) {
            File::open(&path).and_then(|file| file.sync_data()).or_system(cannot_write(&path))?;
        }
        let length = |name: &str| self.record.path(name).metadata().map_or(0, |found| found.len());
        let mut lengths = BTreeMap::new();
        lengths.extend(self.streams.iter().map(|(name, known)| (name.clone(), known.unwrap_or_else(|| length(name)))));
        Ok(lengths)
    }
}
