//! Gives finished drafts their names, in the order in which they were begun. Rank 0 keeps it.
//!
//! A checkpoint gets its name only once all earlier output is on disk, so that a resumed run finds
//! no gap. Older checkpoints go only after that, and a spare one stays until the newest has proved good.

use super::image::Image;
use super::rest::Rest;
use super::xdmf::Xdmf;
use super::{Frames, Record, Series, aside, checkpoint, names, opencfd, raw};
use crate::domain::Clock;
use crate::error::{Context, Result};
use crate::math::Precision;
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
    record: Record,
    series: Vec<Page>,
    checkpoints_kept: usize,
    /// Small frames that came too fast for each to be synced.
    unsynced: Vec<PathBuf>,
    sync_rest: Rest,
    /// Once a file is lost, none that follows it gets its name.
    state: Result<()>,
}

struct Page {
    frames: Frames,
    index: Option<(Xdmf, names::Numbered)>,
    /// From its first small frame on.
    image: Option<Image>,
}

impl Ledger {
    pub fn open(folder: &Path, record: &Record, series: &[Frames], checkpoints_kept: usize) -> Result<Self> {
        let mut ledger = Self {
            folder: folder.to_owned(),
            record: record.clone(),
            series: Vec::new(),
            checkpoints_kept,
            unsynced: Vec::new(),
            sync_rest: Rest::over(),
            state: Ok(()),
        };
        series.iter().try_for_each(|frames| ledger.add_series(frames)).map(|()| ledger)
    }

    /// The series gets the next number even if its folder cannot be made.
    pub fn add_series(&mut self, frames: &Frames) -> Result<()> {
        let (folder, path) = (&self.folder, frames.folder(&self.folder));
        let made = fs::create_dir_all(&path).or_system(aside::cannot_write(&path));
        self.series.push(Page { frames: frames.clone(), index: frames.open_index(folder), image: None });
        made.and_then(|()| match frames.series {
            Series::Raw { steps } => raw::write_legend(folder, &self.record, frames, steps),
            Series::Opencfd => opencfd::write_legend(folder, &self.record, frames),
            Series::Snapshots | Series::Stream(_) | Series::Failed { .. } => Ok(()),
        })
    }

    /// Writes and names a small frame, whose `arrays` have this `precision`.
    pub fn enter_whole(&mut self, series: usize, clock: Clock, arrays: &[Vec<u8>], precision: Precision) -> Result<()> {
        self.state.clone()?;
        let path = self.series[series].frames.path(&self.folder, clock.step);
        let written = self.write_whole(&path, series, clock, (arrays, precision));
        self.state = self.record.publish(&path, written).and_then(|()| self.list(series, clock));
        self.state.clone()
    }

    fn write_whole(&mut self, path: &Path, series: usize, clock: Clock, values: (&[Vec<u8>], Precision)) -> Result<()> {
        let Page { frames, image, .. } = &mut self.series[series];
        let image = match image {
            Some(image) => image,
            None => image.insert(Image::new(frames, path)?),
        };
        let file = image.write(path, clock, values.0, values.1).or_system(aside::cannot_write(path))?;
        if self.sync_rest.is_over() {
            return self.sync_rest.after(|| file.sync_data()).or_system(aside::cannot_write(path));
        }
        self.unsynced.push(path.to_owned());
        Ok(())
    }

    /// Names the drafts of `files`, which hold the arrays with these `checksums`, or else removes them.
    pub fn enter(&mut self, files: &[(Role, PathBuf)], clock: Clock, checksums: &[u32]) -> Result<()> {
        for (role, path) in files {
            self.state = match (self.state.clone(), *role) {
                (Ok(()), Role::Frame(series)) => self.enter_frame(path, series, clock, checksums),
                (Ok(()), Role::Checkpoint) => self.enter_checkpoint(path, checksums),
                (lost, _) => self.record.publish(path, lost),
            };
        }
        self.state.clone()
    }

    fn enter_frame(&mut self, path: &Path, series: usize, clock: Clock, checksums: &[u32]) -> Result<()> {
        let draft = aside::draft_of(path);
        let sealed = self.series[series].frames.seal(&draft, checksums).or_system(aside::cannot_write(path));
        self.record.publish_laid_out(path, sealed.and_then(|layout| sync(&draft).map(|()| layout)))?;
        self.list(series, clock)
    }

    fn list(&mut self, series: usize, clock: Clock) -> Result<()> {
        self.series[series]
            .index
            .as_mut()
            .map_or(Ok(()), |(index, files)| index.add(&self.record, &files.path(clock.step), clock))
    }

    fn enter_checkpoint(&mut self, path: &Path, checksums: &[u32]) -> Result<()> {
        let seal = |()| checkpoint::seal(&aside::draft_of(path), checksums).or_system(aside::cannot_write(path));
        let sealed = self.secure_output().and_then(seal);
        self.record.publish(path, sealed)?;
        aside::sync_folder(&self.folder.join(names::CHECKPOINTS.folder));
        self.prune(1)
    }

    /// Leaves the checkpoints that are to be kept, and `spare` more.
    pub fn prune(&self, spare: usize) -> Result<()> {
        checkpoint::prune(&self.folder, &self.record, self.checkpoints_kept.saturating_add(spare))
    }

    fn secure_output(&mut self) -> Result<()> {
        self.flush()?;
        let tables = [names::SERIES, names::PROBES, names::SPECTRA, names::TRACES].map(|name| self.folder.join(name));
        self.unsynced.drain(..).chain(tables).filter(|path| path.exists()).try_for_each(|path| sync(&path))?;
        self.series.iter().for_each(|page| aside::sync_folder(&page.frames.folder(&self.folder)));
        aside::sync_folder(&self.folder);
        self.record.sync()
    }

    /// Brings the indexes up to date.
    pub fn flush(&mut self) -> Result<()> {
        self.series.iter_mut().flat_map(|page| &mut page.index).try_for_each(|(index, _)| index.flush(&self.record))
    }
}

fn sync(path: &Path) -> Result<()> {
    File::options().append(true).open(path).and_then(|file| file.sync_data()).or_system(aside::cannot_write(path))
}
