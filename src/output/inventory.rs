//! Lists the files in a folder that are named like a run's results. The [`FileRecord`] says which the run wrote.

use super::names::{self, entries};
use super::{FileRecord, PROGRAM, atomic_write, case_copy, opencfd, raw, table, traces, xdmf};
use crate::error::{Error, Result};
use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// The kinds of output file, in the order of removal. If a job is killed while it removes files, no remaining file
/// depends on a removed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    Summary,
    Checkpoint(u64),
    Index,
    Snapshot(u64),
    Table,
    Traces,
    /// One of [`names::MD_ATOM_FILES`] or [`names::AMOEBA_ATOM_FILES`].
    AtomFile,
    /// A metadata file for data without a header: receiver traces, raw snapshots, or output for OpenCFD-SCU.
    Metadata,
    CaseCopy,
    /// A partly written file under its temporary name, left by a job that was killed.
    Draft,
    /// A `STOP` file that a job wrote (not the user), which tells the batch script not to submit another job.
    EndOfChain,
}

impl FileKind {
    /// Whether the file holds no results, so that any job may remove it.
    pub fn is_temporary(self) -> bool {
        matches!(self, Self::Draft | Self::EndOfChain)
    }
}

pub struct Inventory {
    pub files: Vec<(FileKind, PathBuf)>,
    /// The [`identity`] of each input of the run.
    inputs: HashSet<(u64, u64)>,
}

impl Inventory {
    /// Lists `folder`. Fails if another program's file there has a name that a run needs.
    pub fn of(folder: &Path, inputs: &[PathBuf], record: &FileRecord) -> Result<Self> {
        let inputs = inputs.iter().filter_map(|path| identity(path)).collect();
        let mut inventory = Self { files: Vec::new(), inputs };
        let has_opencfd = read_metadata(folder, names::OPENCFD_METADATA).is_some();
        let atom_names = atom_files(folder, record)?;
        for (name, path) in entries(folder)? {
            if case_copy::could_be_named(&name) {
                let is_ours = !inventory.is_input(&path) && case_copy::is_unedited(&text_of(&path, u64::MAX));
                inventory.files.extend(is_ours.then_some((FileKind::CaseCopy, path)));
            } else if name == names::STOP {
                let is_ours = text_of(&path, 256).starts_with(&format!("{PROGRAM}: "));
                inventory.files.extend(is_ours.then_some((FileKind::EndOfChain, path)));
            } else if atom_names.contains(&name.as_str()) {
                inventory.files.push((FileKind::AtomFile, path));
            } else if name == names::RAW_METADATA {
                inventory.files.extend(raw::interval(folder).map(|_| (FileKind::Metadata, path)));
            } else if name == names::OPENCFD_METADATA {
                inventory.files.extend(has_opencfd.then_some((FileKind::Metadata, path)));
            } else {
                let state = |name: &str| opencfd::step(name).filter(|_| has_opencfd).map(FileKind::Snapshot);
                inventory.add(&name, path, &|name| top_level_kind(name).or_else(|| state(name)))?;
            }
        }
        let checkpoint = |name: &str| names::CHECKPOINTS.step(name).map(FileKind::Checkpoint);
        let snapshot = |name: &str| names::SNAPSHOTS.step(name).map(FileKind::Snapshot);
        inventory.add_folder(&folder.join(names::CHECKPOINTS.folder), &checkpoint)?;
        inventory.add_folder(&folder.join(names::SNAPSHOTS.folder), &snapshot)?;
        if let Some(steps) = raw::interval(folder) {
            let kind = |name: &str| Some(FileKind::Snapshot(raw::number(name)?.saturating_mul(steps)));
            inventory.add_folder(&folder.join(names::RAW), &kind)?;
        }
        for (stream, folder) in entries(&folder.join(names::STREAMS))?.into_iter().filter(|(_, path)| path.is_dir()) {
            let index = names::stream_index(&stream);
            let frame = |name: &str| names::STREAM_FRAMES.step(name).map(FileKind::Snapshot);
            let kind = |name: &str| frame(name).or((name == index).then_some(FileKind::Index));
            inventory.add_folder(&folder, &kind)?;
        }
        inventory.files.sort_unstable();
        Ok(inventory)
    }

    fn add_folder(&mut self, folder: &Path, kind_of: &dyn Fn(&str) -> Option<FileKind>) -> Result<()> {
        entries(folder)?.into_iter().try_for_each(|(name, path)| self.add(&name, path, kind_of))
    }

    fn add(&mut self, name: &str, path: PathBuf, kind_of: &dyn Fn(&str) -> Option<FileKind>) -> Result<()> {
        let as_draft = || kind_of(atomic_write::final_name(name)?).map(|_| FileKind::Draft);
        let Some(kind) = kind_of(name).or_else(as_draft) else { return Ok(()) };
        let start = || text_of(&path, 256);
        let is_ours = match kind {
            FileKind::Summary => start().contains(&format!("\"program\": \"{PROGRAM}\"")),
            FileKind::Table => table::is_ours(&start()),
            FileKind::Traces | FileKind::Metadata => traces::is_ours(&path),
            FileKind::Index => xdmf::is_ours(&start()),
            _ => true,
        };
        if !is_ours {
            return Err(foreign_file_error(&path));
        }
        self.files.push((kind, path));
        Ok(())
    }

    fn is_input(&self, path: &Path) -> bool {
        !self.inputs.is_empty() && identity(path).is_some_and(|file| self.inputs.contains(&file))
    }

    /// The files of the `chosen` kinds, which the caller will remove or move. Fails if one is an input of the run.
    pub fn removable(&self, chosen: impl Fn(FileKind) -> bool) -> Result<Vec<PathBuf>> {
        let paths: Vec<_> = self.files.iter().filter(|(kind, _)| chosen(*kind)).map(|(_, path)| path.clone()).collect();
        match paths.iter().find(|path| self.is_input(path)) {
            Some(input) => Err(refusal(input, "is an input of this run")),
            None => Ok(paths),
        }
    }
}

/// The names of the trajectory and structure files in `folder` that a run of a case file has written. The files that a
/// LAMMPS script names count as the user's.
pub fn atom_files(folder: &Path, record: &FileRecord) -> Result<Vec<&'static str>> {
    let Some(run) = record.run() else { return case_copy::atom_files(folder).map(Vec::from) };
    let is_script = run.settings.contains_key("script.text");
    let names = names::MD_ATOM_FILES.into_iter().chain(names::AMOEBA_ATOM_FILES).filter(|_| !is_script);
    let names = names.chain([names::FAILED_DUMP, names::FAILED_XYZ]);
    Ok(names.filter(|name| record.knows(&folder.join(name))).collect())
}

fn top_level_kind(name: &str) -> Option<FileKind> {
    match name {
        names::SUMMARY => Some(FileKind::Summary),
        names::SERIES | names::PROBES | names::SPECTRA => Some(FileKind::Table),
        names::TRACES => Some(FileKind::Traces),
        names::TRACE_POSITIONS | names::RAW_METADATA | names::OPENCFD_METADATA => Some(FileKind::Metadata),
        names::INDEX => Some(FileKind::Index),
        names::STOP => Some(FileKind::EndOfChain),
        // A failure's snapshot counts as the latest, so a resume removes it even from a checkpoint of the same step.
        _ if names::is_failed_state(name) => Some(FileKind::Snapshot(u64::MAX)),
        _ => case_copy::could_be_named(name).then_some(FileKind::CaseCopy),
    }
}

/// The device and inode numbers of a file, which are the same for all paths and links to it.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

pub fn foreign_file_error(path: &Path) -> Error {
    refusal(path, &format!("was not written by {PROGRAM}"))
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::input(format!("{} {why}, and is never replaced; choose another --output", path.display()))
}

/// Reads the JSON metadata file `name`, which describes files without a header, if Slabwise has written it.
pub fn read_metadata(folder: &Path, name: &str) -> Option<serde_json::Value> {
    let metadata = serde_json::from_str::<serde_json::Value>(&text_of(&folder.join(name), 1 << 16));
    metadata.ok().filter(|metadata| metadata["program"] == PROGRAM)
}

/// Up to `limit` bytes of a regular file. An unreadable file gives empty text, and so is not recognised as ours.
pub fn text_of(path: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
