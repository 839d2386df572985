//! The files in a folder that have the names of a run's results. The record says which of them the run has written.

use super::names::{self, Numbered, entries};
use super::{PROGRAM, Record, aside, case_copy, opencfd, raw, table, traces, xdmf};
use crate::error::{Error, Result};
use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// In the order in which files may go: a job that is killed meanwhile leaves none that counts on a lost one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Summary,
    Checkpoint(u64),
    Index,
    Snapshot(u64),
    Table,
    Traces,
    /// One of [`names::OF_PARTICLES`] or [`names::OF_AMOEBA`].
    OfParticles,
    /// What describes the traces, the raw files or OpenCFD-SCU's.
    Legend,
    CaseCopy,
    /// Left by a job that was killed while it wrote.
    Draft,
    /// A file `STOP` that a job has left, not the user.
    EndOfChain,
}

impl Kind {
    /// Whether it is no result, so that any job may remove it.
    pub fn is_litter(self) -> bool {
        matches!(self, Self::Draft | Self::EndOfChain)
    }
}

pub struct Inventory {
    pub files: Vec<(Kind, PathBuf)>,
    inputs: HashSet<(u64, u64)>,
}

impl Inventory {
    /// Refuses a folder in which another program's file has a name that a run needs.
    pub fn of(folder: &Path, inputs: &[PathBuf], record: &Record) -> Result<Self> {
        let mut inventory =
            Self { files: Vec::new(), inputs: inputs.iter().filter_map(|path| identity(path)).collect() };
        let has_opencfd = opencfd::are_ours(folder);
        let of_particles = files_of_particles(folder, record)?;
        for (name, path) in entries(folder)? {
            if case_copy::could_be_named(&name) {
                let is_ours = !inventory.is_input(&path) && case_copy::is_sealed(&text_of(&path, u64::MAX));
                inventory.files.extend(is_ours.then_some((Kind::CaseCopy, path)));
            } else if name == names::STOP {
                let is_ours = text_of(&path, 256).starts_with(&format!("{PROGRAM}: "));
                inventory.files.extend(is_ours.then_some((Kind::EndOfChain, path)));
            } else if of_particles.contains(&name.as_str()) {
                inventory.files.push((Kind::OfParticles, path));
            } else if name == names::RAW_LEGEND {
                inventory.files.extend(raw::interval(folder).map(|_| (Kind::Legend, path)));
            } else if name == names::OPENCFD_LEGEND {
                inventory.files.extend(has_opencfd.then_some((Kind::Legend, path)));
            } else {
                let state = |name: &str| opencfd::step(name).filter(|_| has_opencfd).map(Kind::Snapshot);
                inventory.add(&name, path, |name| kind_at_top(name).or_else(|| state(name)))?;
            }
        }
        inventory.add_numbered(folder, names::CHECKPOINTS, Kind::Checkpoint)?;
        inventory.add_numbered(folder, names::SNAPSHOTS, Kind::Snapshot)?;
        if let Some(steps) = raw::interval(folder) {
            let kind = |name: &str| Some(Kind::Snapshot(raw::number(name)?.saturating_mul(steps)));
            entries(&folder.join(names::RAW))?
                .into_iter()
                .try_for_each(|(name, path)| inventory.add(&name, path, kind))?;
        }
        for (stream, folder) in entries(&folder.join(names::STREAMS))?.into_iter().filter(|(_, path)| path.is_dir()) {
            let index = names::stream_index(&stream);
            let kind = |name: &str| {
                names::STREAM_FRAMES.step(name).map(Kind::Snapshot).or((name == index).then_some(Kind::Index))
            };
            entries(&folder)?.into_iter().try_for_each(|(name, path)| inventory.add(&name, path, kind))?;
        }
        inventory.files.sort();
        Ok(inventory)
    }

    fn add_numbered(&mut self, parent: &Path, files: Numbered, kind: fn(u64) -> Kind) -> Result<()> {
        let found = entries(&parent.join(files.folder))?;
        found.into_iter().try_for_each(|(name, path)| self.add(&name, path, |name| files.step(name).map(kind)))
    }

    fn add(&mut self, name: &str, path: PathBuf, kind_of: impl Fn(&str) -> Option<Kind>) -> Result<()> {
        let Some(kind) = kind_of(name).or_else(|| kind_of(aside::final_name(name)?).map(|_| Kind::Draft)) else {
            return Ok(());
        };
        let start = || text_of(&path, 256);
        let is_ours = match kind {
            Kind::Summary => start().contains(&format!("\"program\": \"{PROGRAM}\"")),
            Kind::Table => table::is_ours(&start()),
            Kind::Traces | Kind::Legend => traces::is_ours(&path),
            Kind::Index => xdmf::is_ours(&start()),
            _ => true,
        };
        if !is_ours {
            return Err(foreign(&path));
        }
        self.files.push((kind, path));
        Ok(())
    }

    fn is_input(&self, path: &Path) -> bool {
        !self.inputs.is_empty() && identity(path).is_some_and(|file| self.inputs.contains(&file))
    }

    /// The files of the `chosen` kinds, for removing or moving. None may be an input.
    pub fn dispensable(&self, chosen: impl Fn(Kind) -> bool) -> Result<Vec<PathBuf>> {
        let paths: Vec<_> = self.files.iter().filter(|(kind, _)| chosen(*kind)).map(|(_, path)| path.clone()).collect();
        match paths.iter().find(|path| self.is_input(path)) {
            Some(input) => Err(refusal(input, "is an input of this run")),
            None => Ok(paths),
        }
    }
}

/// The names in `folder` that are the files of atoms of a case file's run. Those that a script names are the user's.
pub fn files_of_particles(folder: &Path, record: &Record) -> Result<Vec<&'static str>> {
    let Some(run) = record.run() else { return case_copy::files_of_particles(folder).map(Vec::from) };
    let names = names::OF_PARTICLES.into_iter().chain(names::OF_AMOEBA);
    let names =
        names.filter(|_| !run.settings.contains_key("script.text")).chain([names::FAILED_DUMP, names::FAILED_XYZ]);
    Ok(names.filter(|name| record.knows(&folder.join(name))).collect())
}

fn kind_at_top(name: &str) -> Option<Kind> {
    match name {
        names::SUMMARY => Some(Kind::Summary),
        names::SERIES | names::PROBES | names::SPECTRA => Some(Kind::Table),
        names::TRACES => Some(Kind::Traces),
        names::TRACE_POSITIONS | names::RAW_LEGEND | names::OPENCFD_LEGEND => Some(Kind::Legend),
        names::INDEX => Some(Kind::Index),
        names::STOP => Some(Kind::EndOfChain),
        // A run that resumes takes back its failure, even from a checkpoint of the same step.
        _ if names::is_failed_state(name) => Some(Kind::Snapshot(u64::MAX)),
        _ => case_copy::could_be_named(name).then_some(Kind::CaseCopy),
    }
}

/// What all the names of one file share.
pub fn identity(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|file| (file.dev(), file.ino()))
}

pub fn foreign(path: &Path) -> Error {
    refusal(path, &format!("was not written by {PROGRAM}"))
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::input(format!("{} {why}, and is never replaced; choose another --output", path.display()))
}

/// Up to `limit` bytes of a plain file. What cannot be read is empty, and so is not recognised.
pub fn text_of(path: &Path, limit: u64) -> String {
    let mut bytes = Vec::new();
    if path.is_file() {
        let _ = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
