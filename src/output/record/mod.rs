//! The record of the files that a run has read and written, by path and content.
//!
//! Every write of a job goes through the record, which enforces one rule: bytes are truncated or removed only if the
//! record shows that this run wrote them. Any other file that is in the way moves to `previous-N`. The record lies in
//! the output folder, and only rank 0 has it. Each write has an *epoch*, the time between checkpoints (`rewind.rs`).

mod growing;
mod journal;
mod rewind;
mod state;
#[cfg(test)]
mod tests;
mod version;

pub use growing::GrowingFile;
pub use journal::RecordedRun;
pub use rewind::RecordPosition;
pub use version::{FileLayout, KnownBytes};

use super::atomic_write::{cannot_write, draft_of, write_draft};
use super::previous;
use crate::error::{Context, Result};
use journal::{JournalEvent, JournalFile, Written};
use state::RecordState;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use version::Version;

/// A handle to the record, which threads can share. The ranks after the first have the default, and never use it.
#[derive(Clone, Default)]
pub struct FileRecord {
    state: Arc<Mutex<RecordState>>,
    /// Whether [`Self::rewind`] undoes the writes made through this handle. Otherwise they have epoch 0, and their
    /// writer rewinds them itself, by the steps in the files' rows or names.
    is_undoable: bool,
}

impl FileRecord {
    /// Reads the record of an output `folder`, which need not have one. Changes nothing.
    /// The files of a script are relative to its `working_directory`.
    pub fn load(folder: &Path, working_directory: &Path) -> Result<Self> {
        Ok(Self { state: Arc::new(Mutex::new(RecordState::load(folder, working_directory)?)), is_undoable: false })
    }

    /// A handle whose writes [`Self::rewind`] will undo.
    pub fn rewound(&self) -> Self {
        Self { is_undoable: true, ..self.clone() }
    }

    fn state(&self) -> MutexGuard<'_, RecordState> {
        self.state.lock().expect("a panic ends the job")
    }

    fn epoch_of_writes(&self, state: &RecordState) -> u64 {
        if self.is_undoable { state.epoch } else { 0 }
    }

    /// The name that a file has in the record. It stays the same when the run's folders are moved.
    pub fn name(&self, path: &Path) -> String {
        self.state().name(path)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.state().path(name)
    }

    pub fn run(&self) -> Option<RecordedRun> {
        self.state().run.clone()
    }

    /// Whether the run has written to this path, whatever has become of the file.
    pub fn knows(&self, path: &Path) -> bool {
        let state = self.state();
        state.files.contains_key(&state.name(path))
    }

    /// Whether the record proves that this run wrote every byte of the file.
    pub fn proves(&self, path: &Path) -> bool {
        self.state().proves(path, 0)
    }

    /// Whether the bytes before the offset `end` are known not to be those that the run wrote.
    pub fn is_changed_before(&self, path: &Path, end: u64) -> bool {
        let state = self.state();
        state.files.get(&state.name(path)).is_some_and(|written| written.version.is_changed_before(path, end))
    }

    /// Opens the record for writing, once the job has the folder to itself.
    pub(super) fn open(&self) -> Result<()> {
        self.state().save()
    }

    pub fn set_run(&self, run: RecordedRun) -> Result<()> {
        self.state().note(JournalEvent::Run(run))
    }

    /// Ends the earlier run, whose writes can then no longer be rewound. If its files `may_be_replaced`, the new run
    /// overwrites them without keeping copies.
    pub(super) fn end_run(&self, may_be_replaced: bool) -> Result<()> {
        let mut state = self.state();
        if state.files.is_empty() {
            return Ok(());
        }
        state.drop_replaced(u64::MAX)?;
        state.files.retain(|_, written| may_be_replaced && written.version.created.is_some());
        state.files.values_mut().for_each(|written| written.version.make_permanent());
        state.save()
    }

    /// Exempts the files that a finished run has created outside its folder after `position` from the next rewind. They
    /// are whole results, and stay until the changed case writes them again.
    pub(super) fn exempt_last_files(&self, position: &RecordPosition) {
        let mut state = self.state();
        let is_outside = |name: &str| name.starts_with("./") || name.starts_with('/');
        for (_, Written { version, replaced }) in state.files.iter_mut().filter(|(name, _)| is_outside(name)) {
            if version.created > Some(position.epoch) && replaced.iter().all(|old| old.epoch <= position.epoch) {
                version.make_permanent();
                version.is_of_earlier_case = true;
            }
        }
    }

    /// Undoes what has been written through [`Self::rewound`] since a checkpoint.
    pub(super) fn rewind(&self, position: &RecordPosition, has_changed: bool) -> Result<()> {
        self.state().rewind(position, has_changed)
    }

    /// Ends the epoch, for a checkpoint that is about to be written. The `kept` newest checkpoints stay usable.
    pub fn end_epoch(&self, kept: usize) -> Result<RecordPosition> {
        let mut state = self.state();
        let position = RecordPosition { epoch: state.epoch, appends: state.appends.clone() };
        state.epoch += 1;
        state.drop_replaced(position.epoch.saturating_sub(kept as u64))?;
        state.journal.iter().try_for_each(JournalFile::sync).map(|()| position)
    }

    pub fn sync(&self) -> Result<()> {
        self.state().journal.iter().try_for_each(JournalFile::sync)
    }

    /// Ends the job's writes: notes the times of the files that have grown, and writes the journal in its compact form.
    pub(super) fn close(&self) -> Result<()> {
        let mut state = self.state();
        for name in std::mem::take(&mut state.grown) {
            let path = state.path(&name);
            state.files.get_mut(&name).into_iter().for_each(|written| written.version.close(&path));
        }
        state.save()
    }

    /// Writes a file that appears whole or not at all.
    pub fn write(&self, path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
        self.publish(path, write_draft(path, &mut |draft| draft.write_all(content.as_ref())))
    }

    /// Writes a copy of the file `source`, which appears whole or not at all.
    pub fn copy(&self, source: &Path, path: &Path) -> Result<()> {
        self.publish(path, write_draft(path, &mut |draft| io::copy(&mut File::open(source)?, draft).map(drop)))
    }

    /// Replaces a symbolic link by a copy of its target. The copy does not count as written by this run.
    pub fn replace_link_by_copy(&self, link: &Path) -> Result<()> {
        previous::copy_from(link, 0, link).or_system(cannot_write(link))
    }

    /// Counts a file as one that the run has written, since its content is safe elsewhere.
    pub fn adopt(&self, path: &Path) -> Result<()> {
        let version = Version::of_whole_file(path, &FileLayout::default(), 0);
        let version = version.or_input(format_args!("cannot read {}", path.display()))?;
        let mut state = self.state();
        let name = state.name(path);
        state.set(&name, Some(Written { version, replaced: Vec::new() }))
    }

    /// Renames the draft of `path` to that path if it was `written`, and otherwise removes it.
    pub fn publish(&self, path: &Path, written: Result<()>) -> Result<()> {
        self.publish_laid_out(path, written.map(|()| FileLayout::default()))
    }

    /// Publishes a draft whose writer knows something of its layout, so that less of it must be read for its checksum.
    pub fn publish_laid_out(&self, path: &Path, written: Result<FileLayout>) -> Result<()> {
        let draft = draft_of(path);
        let publish = |layout: FileLayout| {
            let epoch = self.epoch_of_writes(&self.state());
            let version = Version::of_whole_file(&draft, &layout, epoch).or_system(cannot_write(path))?;
            let mut state = self.state();
            // Nothing is lost by replacing a file with its own content.
            if epoch > 0 || !(path.is_file() && version.modified.is_none() && version.proves(path, 0)) {
                self.preserve(&mut state, path)?;
            }
            let name = state.name(path);
            let (written, renames) = (Some(state.with_version(&name, version)), Some(state.name(&draft)));
            let rename = || fs::rename(&draft, path).map(|()| true);
            state.attempt(JournalEvent::File { name, written, renames }, rename).map(drop).or_system(cannot_write(path))
        };
        written.and_then(publish).inspect_err(|_| drop(fs::remove_file(&draft)))
    }

    /// Starts a file that this run alone writes. Its first `header_bytes` may be rewritten as it grows.
    pub fn create(&self, path: &Path, header_bytes: u64) -> Result<GrowingFile> {
        if path.metadata().ok().is_none_or(|found| found.is_file()) {
            let mut state = self.state();
            self.preserve(&mut state, path)?;
            if path.is_file() {
                if has_hard_links(path) {
                    fs::remove_file(previous::link_target(path)).or_input(cannot_write(path))?;
                }
                File::create(path).or_input(cannot_write(path))?;
            }
            let name = state.name(path);
            let version = Version { created: Some(self.epoch_of_writes(&state)), header_bytes, ..Version::default() };
            let written = state.with_version(&name, version);
            state.set(&name, Some(written))?;
        }
        self.extend(path, header_bytes)
    }

    /// Continues at the end of a file that this run alone writes.
    pub fn extend(&self, path: &Path, header_bytes: u64) -> Result<GrowingFile> {
        GrowingFile::open(self, path, Some(header_bytes)).or_input(cannot_write(path))
    }

    /// Opens a file that other programs may append to as well.
    pub fn append(&self, path: &Path) -> Result<GrowingFile> {
        GrowingFile::open(self, path, None).or_input(cannot_write(path))
    }

    /// Saves whatever is at `path` and must not be lost, so that the caller may replace it.
    fn preserve(&self, state: &mut RecordState, path: &Path) -> Result<()> {
        if !path.is_file() {
            return Ok(());
        }
        // A link stays, so that the new file goes where the user has pointed it.
        let (name, target) = (state.name(path), previous::link_target(path));
        if !state.proves(path, 0) {
            return state.discard(&target, false, true);
        }
        let Some(version) = state.files.get(&name).map(|written| &written.version) else { return Ok(()) };
        let first_epoch = version.ranges.iter().map(|range| range.epoch).find(|&epoch| epoch > 0);
        let is_in_checkpoint = self.is_undoable && first_epoch.is_some_and(|epoch| epoch < state.epoch);
        if version.is_of_earlier_case {
            let copy = state.previous.copy(&target, None)?;
            tracing::info!("{} of the earlier case is now {}", path.display(), copy.display());
        }
        if is_in_checkpoint { state.keep_for_checkpoints(&name, &target) } else { Ok(()) }
    }

    /// Removes a file if the run has written it, and otherwise moves it to `previous-N`.
    pub fn remove(&self, path: &Path) -> Result<()> {
        self.remove_or_keep(path, false)
    }

    /// Removes a file as [`Self::remove`] does, or with `must_keep` moves it to `previous-N` whoever has written it.
    pub fn remove_or_keep(&self, path: &Path, must_keep: bool) -> Result<()> {
        let mut state = self.state();
        let (name, is_own) = (state.name(path), must_keep || state.proves(path, 0));
        state.discard(path, is_own, must_keep)?;
        state.set(&name, None)
    }

    /// Moves a file to `previous-N`, and gives that folder.
    pub fn set_aside(&self, path: &Path) -> Result<PathBuf> {
        self.remove_or_keep(path, true).map(|()| self.state().previous.folder())
    }

    /// Puts a copy of a file into `previous-N`, and gives that folder.
    pub fn keep_copy(&self, path: &Path) -> Result<PathBuf> {
        let mut state = self.state();
        state.previous.copy(path, None).map(|_| state.previous.folder())
    }

    /// Cuts a file to a `length`. What follows goes to `previous-N` with `must_keep`, or if the run has not written it.
    pub fn cut(&self, path: &Path, length: u64, must_keep: bool) -> Result<()> {
        if !path.metadata().is_ok_and(|found| found.is_file() && found.len() > length) {
            return Ok(());
        }
        let mut state = self.state();
        let (name, must_keep) = (state.name(path), must_keep || !state.proves(path, length));
        let mut written = state.files.get(&name).cloned();
        written.iter_mut().for_each(|written| written.version.cut(path, length));
        state.cut_file(path, length, must_keep)?;
        state.set(&name, written)
    }
}

/// A hard link, such as a backup's, must keep its content. So a file that has one is never changed in place.
fn has_hard_links(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.nlink() > 1)
}

impl RecordState {
    /// The record's entry for a file that gets a new `version`. It keeps the list of replaced versions.
    fn with_version(&self, name: &str, version: Version) -> Written {
        Written { version, replaced: self.files.get(name).map_or(Vec::new(), |written| written.replaced.clone()) }
    }

    /// Removes a file that `is_own`, unless the caller `must_keep` it. Any other goes to `previous-N`.
    fn discard(&mut self, path: &Path, is_own: bool, must_keep: bool) -> Result<()> {
        if is_own && !must_keep {
            return match fs::remove_file(path) {
                Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
                removed => removed.or_system(format_args!("cannot remove {}", path.display())),
            };
        }
        let Some(moved) = self.previous.take(path)?.filter(|_| !is_own) else { return Ok(()) };
        const MOST_NAMED: usize = 5;
        self.displaced += 1;
        if self.displaced <= MOST_NAMED {
            let others = if self.displaced == MOST_NAMED { "; any more such files go there too" } else { "" };
            let (path, moved) = (path.display(), moved.display());
            tracing::warn!("{path} is not known to be this run's, so it has been moved to {moved}{others}");
        }
        Ok(())
    }

    fn cut_file(&mut self, path: &Path, length: u64, must_keep: bool) -> Result<()> {
        if must_keep {
            let tail = self.previous.copy(path, Some(length))?;
            tracing::info!("what {} had gained after the checkpoint is now in {}", path.display(), tail.display());
        }
        if has_hard_links(path) {
            previous::copy_from(path, 0, &previous::link_target(path)).or_system(cannot_write(path))?;
        }
        File::options().write(true).open(path).and_then(|file| file.set_len(length)).or_system(cannot_write(path))
    }
}
