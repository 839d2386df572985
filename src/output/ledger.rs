//! Gives finished drafts their names, in the order in which they were begun. Rank 0 keeps it.
//!
//! A checkpoint gets its name only once all earlier output is on disk, so that a resumed run finds
//! no gap. Older checkpoints go only after that, and a spare one stays until the newest has proved good.

use super::folder::remove;
use super::xdmf::Xdmf;
use super::{Frames, aside, checkpoint, names};
use crate::error::{Context, Result};
use crate::grid::Clock;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

/// What a file is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// By the number of its time series.
    Frame(usize),
    Checkpoint,
}

pub struct Ledger {
    folder: PathBuf,
    /// Each with the folder of its files.
    indexes: Vec<(Xdmf, PathBuf, names::Numbered)>,
    checkpoints_kept: usize,
    /// Once a file is lost, none that follows it gets its name.
    state: Result<()>,
}

impl Ledger {
    pub fn open(folder: &Path, series: &[Frames], checkpoints_kept: usize) -> Result<Self> {
        let index = |frames: &Frames| {
            let (home, files) = frames.home(folder);
            let path = home.join(files.folder);
            fs::create_dir_all(&path).or_system(aside::cannot_write(&path))?;
            Ok((frames.open_index(folder), path, files))
        };
        let indexes = series.iter().map(index).collect::<Result<_>>()?;
        Ok(Self { folder: folder.to_owned(), indexes, checkpoints_kept, state: Ok(()) })
    }

    /// Names the drafts of `files`, which hold the arrays with these `checksums`, or else removes them.
    pub fn enter(&mut self, files: &[(Role, PathBuf)], clock: Clock, checksums: &[u32]) -> Result<()> {
        for (role, path) in files {
            self.state = match (self.state.clone(), *role) {
                (Ok(()), Role::Frame(series)) => self.enter_frame(path, series, clock),
                (Ok(()), Role::Checkpoint) => self.enter_checkpoint(path, checksums),
                (lost, _) => aside::settle(path, lost),
            };
        }
        self.state.clone()
    }

    fn enter_frame(&mut self, path: &Path, series: usize, clock: Clock) -> Result<()> {
        // Rank 0 wrote the outline, and may have had no share.
        aside::settle(path, sync(&aside::draft_of(path)))?;
        let (index, _, files) = &mut self.indexes[series];
        index.add(&files.path(clock.step), clock)
    }

    fn enter_checkpoint(&mut self, path: &Path, checksums: &[u32]) -> Result<()> {
        let seal = |()| checkpoint::seal(&aside::draft_of(path), checksums).or_system(aside::cannot_write(path));
        aside::settle(path, self.secure_output().and_then(seal))?;
        aside::sync_folder(&self.folder.join(names::CHECKPOINTS.folder));
        self.prune(1)
    }

    /// Leaves the checkpoints that are to be kept, and `spare` more.
    pub fn prune(&self, spare: usize) -> Result<()> {
        let older =
            names::CHECKPOINTS.list(&self.folder)?.into_iter().skip(self.checkpoints_kept.saturating_add(spare));
        remove(&older.map(|(_, path)| path).collect::<Vec<_>>())
    }

    fn secure_output(&mut self) -> Result<()> {
        self.flush()?;
        let tables = [names::SERIES, names::PROBES].map(|name| self.folder.join(name));
        tables.iter().filter(|path| path.exists()).try_for_each(|path| sync(path))?;
        self.indexes.iter().for_each(|(_, files, _)| aside::sync_folder(files));
        aside::sync_folder(&self.folder);
        Ok(())
    }

    /// Brings the indexes up to date.
    pub fn flush(&mut self) -> Result<()> {
        self.indexes.iter_mut().try_for_each(|(index, ..)| index.flush())
    }
}

fn sync(path: &Path) -> Result<()> {
    File::options().append(true).open(path).and_then(|file| file.sync_data()).or_system(aside::cannot_write(path))
}
