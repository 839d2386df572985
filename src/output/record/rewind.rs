//! Takes the files of a script back to one of its checkpoints.
//!
//! A script can write, replace and append to any file at any step, and can set the step back. So its writes are ordered
//! by epochs: the nth checkpoint ends epoch n, and a job that resumes from it undoes all later ones. Writes of epoch 0
//! are never undone.

use super::journal::{JournalEvent, Replaced, Written};
use super::state::RecordState;
use super::version::{Append, Version};
use crate::error::{Context, Result};
use crate::output::atomic_write::cannot_write;
use crate::output::{names, previous};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The place of a checkpoint in the record. The default is the start of the run.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecordPosition {
    pub(super) epoch: u64,
    /// The number of appends to each shared file, up to the checkpoint.
    pub(super) appends: BTreeMap<String, u64>,
}

impl RecordState {
    fn replaced_path(&self, number: u64) -> PathBuf {
        self.folder.join(names::REPLACED).join(number.to_string())
    }

    /// Moves the run's own file at `path` to where a rewind finds it again.
    pub fn keep_for_checkpoints(&mut self, name: &str, path: &Path) -> Result<()> {
        let Written { version, mut replaced } = self.files[name].clone();
        self.last_replaced += 1;
        let number = self.last_replaced;
        replaced.push(Replaced { version, epoch: self.epoch, number });
        let written = Some(Written { version: Version::default(), replaced });
        let event = JournalEvent::File { name: name.into(), written, renames: Some(name.into()) };
        let target = self.replaced_path(number);
        let moved = self.attempt(event, || previous::move_file(path, &target).map(|()| true));
        moved.map(drop).or_system(format_args!("cannot move {} to {}", path.display(), target.display()))
    }

    /// Removes the versions that were replaced in `epoch` or before.
    pub fn drop_replaced(&mut self, epoch: u64) -> Result<()> {
        let is_old = |old: &Replaced| old.epoch <= epoch;
        let old = self.files.iter().filter(|(_, written)| written.replaced.iter().any(is_old));
        for (name, mut written) in old.map(|(name, written)| (name.clone(), written.clone())).collect::<Vec<_>>() {
            for Replaced { number, .. } in written.replaced.extract_if(.., |old| is_old(old)) {
                // A job that was killed here may have removed it already.
                let _ = fs::remove_file(self.replaced_path(number));
            }
            self.set(&name, Some(written))?;
        }
        let _ = fs::remove_dir(self.folder.join(names::REPLACED));
        Ok(())
    }

    /// Undoes the writes after `position`. A job that is killed meanwhile leaves the rest to the next.
    /// If the case `has_changed`, they might never be made again, and what is undone moves to `previous-N`.
    pub fn rewind(&mut self, position: &RecordPosition, has_changed: bool) -> Result<()> {
        let is_later = |epoch: u64| epoch > position.epoch;
        for name in self.files.keys().cloned().collect::<Vec<_>>() {
            let (path, before) = (self.path(&name), &self.files[&name]);
            let has_later_ranges = before.version.ranges.last().is_some_and(|last| is_later(last.epoch));
            let is_replaced = before.replaced.iter().any(|old| is_later(old.epoch));
            if !(has_later_ranges || is_replaced || before.version.created.is_some_and(is_later)) {
                continue;
            }
            self.restore(&name, &path, position.epoch, has_changed)?;
            let mut written = self.files[&name].clone();
            if written.version.created.is_some_and(is_later) {
                // A file that another program has changed since is no longer the run's to take back.
                if self.proves(&path, 0) {
                    self.discard(&previous::link_target(&path), true, has_changed)?;
                }
                written.version = Version::default();
            } else {
                self.cut_later_ranges(&path, &mut written.version, position.epoch, has_changed)?;
            }
            self.set(&name, Some(written))?;
        }
        let has_content = |version: &Version| version.created.is_some() || !version.ranges.is_empty();
        self.files.retain(|_, file| has_content(&file.version) || !file.replaced.is_empty());
        for version in self.files.values_mut().map(|written| &mut written.version).filter(|_| has_changed) {
            version.is_of_earlier_case |= version.created > Some(0);
            version.ranges.iter_mut().for_each(|range| range.last_append = None);
        }
        (self.epoch, self.appends) = (position.epoch + 1, position.appends.clone());
        self.save()
    }

    /// Brings back the versions of a file that were replaced after `epoch`, the newest first.
    fn restore(&mut self, name: &str, path: &Path, epoch: u64, has_changed: bool) -> Result<()> {
        let mut written = self.files[name].clone();
        while let Some(Replaced { version, number, .. }) = written.replaced.pop_if(|old| old.epoch > epoch) {
            let (kept, target) = (self.replaced_path(number), previous::link_target(path));
            if kept.exists() {
                self.discard(&target, self.proves(path, 0), has_changed)?;
                previous::move_file(&kept, &target).or_system(cannot_write(path))?;
            }
            written.version = version;
            self.set(name, Some(written.clone()))?;
        }
        Ok(())
    }

    /// Cuts off what the run has added after `epoch`, as long as that is the end of the file. Bytes that are
    /// followed by another program's appends stay where they are, since that program may be writing or may resume too.
    fn cut_later_ranges(&mut self, path: &Path, version: &mut Version, epoch: u64, has_changed: bool) -> Result<()> {
        let first_later = version.ranges.iter().rposition(|range| range.epoch <= epoch).map_or(0, |place| place + 1);
        let mut later = version.ranges.split_off(first_later);
        later.retain(|range| range.is_in_file(path));
        let length = path.metadata().map_or(0, |found| found.len());
        let mut end = length;
        while let Some(last) = later.pop_if(|last| last.end() == end) {
            end = last.offset;
        }
        if end < length {
            self.cut_file(path, end, has_changed)?;
        }
        if has_changed && later.iter().any(|range| range.last_append.is_some()) {
            tracing::warn!("{} keeps what the earlier case appended, as other lines follow that", path.display());
        }
        later.iter_mut().for_each(|range| range.epoch = 0);
        version.ranges.extend(later);
        version.modified = None;
        Ok(())
    }

    pub fn next_append_number(&mut self, name: &str) -> u64 {
        let count = self.appends.entry(name.into()).or_default();
        *count += 1;
        *count
    }

    /// Whether an earlier job has made this `append`, and a rewind has had to leave it in the file.
    pub fn has_append(&self, name: &str, append: Append) -> bool {
        let latest = self.files.get(name).and_then(|written| written.version.ranges.last()?.last_append);
        latest.is_some_and(|latest| append.number <= latest.number && append.step <= latest.step)
    }
}
