//! Files that appear whole or not at all: each is written under a hidden name and then renamed.

use crate::error::{Context, Result};
use std::fs;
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

/// Renames the draft of `path` if it was `written`, and otherwise removes it.
pub fn settle(path: &Path, written: Result<()>) -> Result<()> {
    let draft = draft_of(path);
    let settled = written.and_then(|()| fs::rename(&draft, path).or_system(cannot_write(path)));
    settled.inspect_err(|_| drop(fs::remove_file(&draft)))
}

pub fn write(path: &Path, text: &str) -> Result<()> {
    settle(path, fs::write(draft_of(path), text).or_system(cannot_write(path)))
}

pub fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}
