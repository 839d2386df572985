//! Files that appear whole or not at all: each is written as a draft under a hidden name, synced, and then renamed.

use crate::error::{Context, Result};
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

const SUFFIX: &str = ".partial";

pub type Fill<'a> = &'a mut dyn FnMut(&mut File) -> io::Result<()>;

/// Where the file for `path` lies while it is being written.
pub fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}{SUFFIX}", path.file_name().unwrap_or_default().display()))
}

/// The name that the draft `name` is meant to get, if it is a draft.
pub fn final_name(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(SUFFIX)
}

/// Without the sync, a crash just after the renaming could leave the new name with no content.
fn create_synced(draft: &Path, fill: Fill) -> io::Result<()> {
    let mut file = File::create(draft)?;
    fill(&mut file).and_then(|()| file.sync_data())
}

/// Writes the draft of `path`, which the record's `publish` then renames.
pub fn write_draft(path: &Path, fill: Fill) -> Result<()> {
    create_synced(&draft_of(path), fill).or_system(cannot_write(path))
}

/// Replaces the file at `path` by way of this `draft`, without asking the record.
pub fn replace(path: &Path, draft: &Path, fill: Fill) -> io::Result<()> {
    create_synced(draft, fill).and_then(|()| fs::rename(draft, path)).inspect_err(|_| drop(fs::remove_file(draft)))
}

/// Replaces a small file outside any job's record. Each writer has a draft with a random name, so that a reader finds one
/// whole version or another even if several processes write at once.
pub fn write_whole(path: &Path, text: &str) -> Result<()> {
    let draft = draft_of(&path.with_extension(format!("{:016x}", RandomState::new().hash_one(path))));
    replace(path, &draft, &mut |file| file.write_all(text.as_bytes())).or_system(cannot_write(path))
}

/// Flushes a folder's entries to disk. Some file systems need no such call, and refuse it.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
