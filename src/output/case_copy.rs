//! The copy of the resolved case that a job leaves in its output folder.
//!
//! The first line of the copy holds a checksum of the rest. A copy that the user has edited counts as the user's file.

use super::inventory::text_of;
use super::names::{AMOEBA_ATOM_FILES, MD_ATOM_FILES, entries};
use crate::error::Result;
use std::path::Path;

const HEADING: &str = concat!("# The case as ", env!("CARGO_PKG_NAME"), " ran it, with defaults filled in");

/// The names that the copy may have, in order of preference. The user's own case may have taken the first.
pub fn names() -> impl Iterator<Item = String> {
    let numbered = (2..).map(|number| format!("case.resolved-{number}.toml"));
    ["case.toml".into(), "case.resolved.toml".into()].into_iter().chain(numbered)
}

pub fn could_be_named(name: &str) -> bool {
    name == "case.toml" || (name.starts_with("case.resolved") && name.ends_with(".toml"))
}

pub fn with_checksum(case: &str) -> String {
    format!("{HEADING} (checksum {:08x}).\n{case}", crc32fast::hash(case.as_bytes()))
}

/// Whether `text` was written as such a copy, even if it has been edited since.
pub fn has_heading(text: &str) -> bool {
    text.contains(HEADING)
}

/// The names of the trajectory and structure files that a run may have written in `folder`, judged by its copy of the
/// case. This serves folders without a record.
pub fn atom_files(folder: &Path) -> Result<&'static [&'static str]> {
    let of_case = |text: String| {
        let case = text.parse::<toml::Table>().ok().filter(|_| has_heading(&text))?;
        let is_amoeba = case.get("physics").and_then(toml::Value::as_str) == Some("amoeba");
        // A LAMMPS script has the physics `md` too, but names its own files, and has no table `[md]`.
        if is_amoeba { Some(&AMOEBA_ATOM_FILES[..]) } else { case.contains_key("md").then_some(&MD_ATOM_FILES[..]) }
    };
    let mut copies = entries(folder)?.into_iter().filter(|(name, _)| could_be_named(name));
    Ok(copies.find_map(|(_, path)| of_case(text_of(&path, u64::MAX))).unwrap_or_default())
}

pub fn is_unedited(text: &str) -> bool {
    text.split_once('\n').is_some_and(|(_, case)| with_checksum(case) == text)
}
