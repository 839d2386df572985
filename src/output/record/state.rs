//! The record in memory, kept consistent with its journal.

use super::journal::{self, JournalEvent, JournalFile, RecordedRun, Written};
use super::version::WrittenRange;
use crate::error::{Context, Result};
use crate::output::atomic_write::cannot_write;
use crate::output::names;
use crate::output::previous::Previous;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{self, Path, PathBuf};

#[derive(Default)]
pub struct RecordState {
    /// The output folder and the working directory, as absolute paths.
    pub folder: PathBuf,
    working_directory: PathBuf,
    /// The run that the folder belongs to. A folder without a journal has none.
    pub run: Option<RecordedRun>,
    /// The files that the run has written, by [`Self::name`].
    pub files: BTreeMap<String, Written>,
    /// The files that this job has added to.
    pub grown: BTreeSet<String>,
    /// The journal is open once the job has taken the folder over.
    pub journal: Option<JournalFile>,
    pub previous: Previous,
    /// The epoch that writes belong to: one more than the checkpoints so far.
    pub epoch: u64,
    /// The number of appends so far to each shared file.
    pub appends: BTreeMap<String, u64>,
    /// The largest number that a replaced file has had.
    pub last_replaced: u64,
    /// How many files of other programs this job has moved out of its way.
    pub displaced: usize,
}

impl RecordState {
    pub fn load(folder: &Path, working_directory: &Path) -> Result<Self> {
        let absolute = |path: &Path| path::absolute(Path::new(".").join(path)).or_input(path.display());
        let (previous, working_directory) = (Previous::new(folder), absolute(working_directory)?);
        let mut state = Self { folder: absolute(folder)?, working_directory, previous, epoch: 1, ..Self::default() };
        let mut events = journal::read(&folder.join(names::RECORD))?;
        let last = events.pop().and_then(|last| state.completed_part(last));
        events.into_iter().chain(last).for_each(|event| state.apply(event));
        for name in Vec::from_iter(
            state.files.iter().filter(|(_, file)| file.version.reserved.is_some()).map(|(name, _)| name.clone()),
        ) {
            let path = state.path(&name);
            state.files.entry(name).or_default().version.settle_reservation(&path);
        }
        let replaced = state.files.values().flat_map(|written| &written.replaced);
        state.last_replaced = replaced.map(|old| old.number).max().unwrap_or(0);
        Ok(state)
    }

    /// A file's path from the output folder, or else `./` and its path from the working directory, or else its absolute
    /// path. So either folder can be moved or copied between two jobs.
    pub fn name(&self, path: &Path) -> String {
        let path = path::absolute(path).unwrap_or_else(|_| path.into());
        let inside = path.strip_prefix(&self.folder).ok().filter(|rest| !rest.starts_with("..")).map(Path::to_owned);
        let near = || path.strip_prefix(&self.working_directory).ok().map(|rest| Path::new(".").join(rest));
        inside.or_else(near).unwrap_or_else(|| path.clone()).to_string_lossy().into_owned()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("./").map_or_else(|| self.folder.join(name), |rest| self.working_directory.join(rest))
    }

    /// The part of the journal's last event that a job got done before it was killed.
    fn completed_part(&self, event: JournalEvent) -> Option<JournalEvent> {
        match event {
            JournalEvent::File { renames: Some(source), .. } if self.path(&source).exists() => None,
            JournalEvent::Growth { name, range, opening } => {
                let range = written_part(&self.path(&name), range, opening.as_bytes())?;
                Some(JournalEvent::Growth { name, range, opening })
            }
            event => Some(event),
        }
    }

    fn apply(&mut self, event: JournalEvent) {
        match event {
            JournalEvent::Format(_) => {}
            JournalEvent::Run(run) => self.run = Some(run),
            JournalEvent::File { name, written: Some(written), .. } => drop(self.files.insert(name, written)),
            JournalEvent::File { name, written: None, .. } => drop(self.files.remove(&name)),
            JournalEvent::Growth { name, range, .. } => self.files.entry(name).or_default().version.add(range),
            JournalEvent::Reservation { name, range } => {
                self.files.entry(name).or_default().version.reserved = Some(range)
            }
        }
    }

    /// Writes `event` to the journal, and then tries to `carry_out` what it describes. Gives whether that succeeded.
    pub fn attempt(&mut self, event: JournalEvent, carry_out: impl FnOnce() -> io::Result<bool>) -> io::Result<bool> {
        let journal = self.journal.as_mut().expect("the job has taken the folder over");
        let has_happened = journal.announce(&event, carry_out)?;
        if has_happened {
            let needs_compacting = journal.needs_compacting();
            self.apply(event);
            if needs_compacting {
                self.save().map_err(io::Error::other)?;
            }
        }
        Ok(has_happened)
    }

    pub fn set(&mut self, name: &str, written: Option<Written>) -> Result<()> {
        self.note(JournalEvent::File { name: name.into(), written, renames: None })
    }

    /// Journals an event that needs no action.
    pub fn note(&mut self, event: JournalEvent) -> Result<()> {
        self.attempt(event, || Ok(true)).map(drop).or_system(cannot_write(&self.folder.join(names::RECORD)))
    }

    /// Writes the journal anew, with one event for each file.
    pub fn save(&mut self) -> Result<()> {
        let file = |(name, written)| JournalEvent::File { name, written: Some(written), renames: None };
        let events =
            self.run.clone().map(JournalEvent::Run).into_iter().chain(self.files.clone().into_iter().map(file));
        self.journal = Some(JournalFile::write(&self.folder.join(names::RECORD), events)?);
        Ok(())
    }

    /// Whether the run has written every byte of the file at `path` from the offset `start` on.
    pub fn proves(&self, path: &Path, start: u64) -> bool {
        let has_no_bytes = path.metadata().is_ok_and(|found| found.is_file() && found.len() <= start);
        has_no_bytes || self.files.get(&self.name(path)).is_some_and(|written| written.version.proves(path, start))
    }
}

/// The part of a journaled write that has reached the file. A partial write must start with the `opening` bytes.
fn written_part(path: &Path, range: WrittenRange, opening: &[u8]) -> Option<WrittenRange> {
    let length = path.metadata().ok()?.len();
    if length >= range.end() {
        // Another program may have appended in its place.
        return range.is_in_file(path).then_some(range);
    }
    let written = length.checked_sub(range.offset).filter(|&written| written > 0)?;
    let mut found = vec![0; opening.len().min(written as usize)];
    File::open(path).ok()?.read_exact_at(&mut found, range.offset).ok()?;
    opening.starts_with(&found).then(|| range.shortened(path, length))
}
