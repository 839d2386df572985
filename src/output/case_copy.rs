//! The resolved case in the output folder.
//!
//! Its first line holds a checksum of the rest, so a copy that the user has edited counts as theirs.

use super::PROGRAM;
use super::inventory::text_of;
use super::names::entries;
use crate::error::Result;
use std::path::Path;

/// The names to try, in order: the user's own case may have the first.
pub fn names() -> impl Iterator<Item = String> {
    let numbered = (2..).map(|number| format!("case.resolved-{number}.toml"));
    ["case.toml".into(), "case.resolved.toml".into()].into_iter().chain(numbered)
}

pub fn could_be_named(name: &str) -> bool {
    name == "case.toml" || (name.starts_with("case.resolved") && name.ends_with(".toml"))
}

pub fn sealed(case: &str) -> String {
    let checksum = crc32fast::hash(case.as_bytes());
    format!("{} (checksum {checksum:08x}).\n{case}", heading())
}

fn heading() -> String {
    format!("# The case as {PROGRAM} ran it, with defaults filled in")
}

/// Whether `text` began as a copy, whatever has become of it.
pub fn was_sealed(text: &str) -> bool {
    text.contains(&heading())
}

/// Whether the run that has left a copy in `folder` was of a case file with a table `[md]`.
pub fn is_of_particles(folder: &Path) -> Result<bool> {
    let copies = entries(folder)?.into_iter().filter(|(name, _)| could_be_named(name));
    Ok(copies.map(|(_, path)| text_of(&path, u64::MAX)).any(|text| was_sealed(&text) && text.contains("\n[md")))
}

pub fn is_sealed(text: &str) -> bool {
    text.split_once('\n').is_some_and(|(_, case)| sealed(case) == text)
}
