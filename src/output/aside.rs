//! Files that appear whole or not at all: each is written under a hidden name and then renamed.

use crate::error::{Context, Result};
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

const SUFFIX: &str = ".partial";

/// Where the file for `path` lies while it is being written.
pub fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}{SUFFIX}", path.file_name().unwrap_or_default().display()))
}

/// The name that a draft would have got, if `name` is a draft's.
pub fn final_name(name: &str) -> Option<&str> {
    name.strip_prefix('.')?.strip_suffix(SUFFIX)
}

/// Writes the draft of `path`.
pub fn write_draft(path: &Path, content: &[u8]) -> Result<()> {
    // Without the sync, a crash could leave the new name with no content.
    let write = |mut file: File| file.write_all(content).and_then(|()| file.sync_data());
    File::create(draft_of(path)).and_then(write).or_system(cannot_write(path))
}

/// Replaces the file at `path` without asking the record, so it is for the record's own file.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let draft = draft_of(path);
    let rename = |()| fs::rename(&draft, path).or_system(cannot_write(path));
    write_draft(path, content).and_then(rename).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Makes the names in a folder outlast a crash. Some file systems need no such call, and refuse it.
pub fn sync_folder(folder: &Path) {
    let _ = File::open(folder).and_then(|folder| folder.sync_all());
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
