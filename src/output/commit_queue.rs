//! Commits a grid's finished drafts: rank 0 renames them, in the order in which they were begun.
//!
//! A checkpoint is committed only once all earlier output is on disk, so that a resumed run finds no gap. Older
//! checkpoints are removed only after that, and a spare one stays until the run has gone on from the newest.

use super::atomic_write::{self, cannot_write, draft_of};
use super::template::FileTemplate;
use super::throttle::Throttle;
use super::xdmf::Xdmf;
use super::{FileRecord, Folder, FrameFormat, SeriesKind, checkpoint, names, opencfd, raw};
use crate::domain::Clock;
use crate::error::{Context, Result};
use crate::math::Precision;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileRole {
    /// A frame of the time series with this number.
    Frame(usize),
    Checkpoint,
}

pub struct CommitQueue {
    folder: PathBuf,
    record: FileRecord,
    series: Vec<TimeSeries>,
    checkpoints_kept: usize,
    /// Small frames that have not been flushed to disk, because they came too quickly to flush each one.
    unsynced: Vec<PathBuf>,
    sync_throttle: Throttle,
    /// The first failure. Once a file is lost, no later one is committed.
    outcome: Result<()>,
}

struct TimeSeries {
    frames: FrameFormat,
    index: Option<(Xdmf, names::Numbered)>,
    /// The template, which is made for the first small frame.
    template: Option<FileTemplate>,
}

impl CommitQueue {
    pub fn open(folder: &Folder, series: &[FrameFormat], checkpoints_kept: usize) -> Result<Self> {
        let (folder, record) = (folder.path.clone(), folder.record.clone());
        let (unsynced, sync_throttle, outcome) = (Vec::new(), Throttle::default(), Ok(()));
        let mut queue = Self { folder, record, series: Vec::new(), checkpoints_kept, unsynced, sync_throttle, outcome };
        series.iter().try_for_each(|frames| queue.add_series(frames)).map(|()| queue)
    }

    /// The series gets the next number even if its folder cannot be made.
    pub fn add_series(&mut self, frames: &FrameFormat) -> Result<()> {
        let (folder, path) = (&self.folder, frames.folder(&self.folder));
        let made = fs::create_dir_all(&path).or_system(cannot_write(&path));
        self.series.push(TimeSeries { frames: frames.clone(), index: frames.open_index(folder), template: None });
        made.and_then(|()| match frames.series {
            SeriesKind::Raw { steps } => raw::write_metadata(folder, &self.record, frames, steps),
            SeriesKind::Opencfd => opencfd::write_metadata(folder, &self.record, frames),
            SeriesKind::Snapshots | SeriesKind::Stream(_) | SeriesKind::Failed { .. } => Ok(()),
        })
    }

    /// Writes and commits a small frame, whose `arrays` have the precision `given`.
    pub fn commit_small(&mut self, series: usize, clock: Clock, arrays: &[Vec<u8>], given: Precision) -> Result<()> {
        self.outcome.clone()?;
        let path = self.series[series].frames.path(&self.folder, clock.step);
        let written = self.write_small(series, clock, arrays, given);
        self.outcome = self.record.publish(&path, written).and_then(|()| self.add_to_index(series, clock));
        self.outcome.clone()
    }

    fn write_small(&mut self, series: usize, clock: Clock, arrays: &[Vec<u8>], given: Precision) -> Result<()> {
        let TimeSeries { frames, template, .. } = &mut self.series[series];
        let path = &frames.path(&self.folder, clock.step);
        let template = match template {
            Some(template) => template,
            None => template.insert(FileTemplate::new(frames, path)?),
        };
        let file = template.write(path, clock, arrays, given).or_system(cannot_write(path))?;
        if self.sync_throttle.is_open() {
            return self.sync_throttle.run(|| file.sync_data()).or_system(cannot_write(path));
        }
        self.unsynced.push(path.to_owned());
        Ok(())
    }

    /// Commits the drafts of `files`, whose arrays have these `checksums`. After a failure it removes them instead.
    pub fn commit(&mut self, files: &[(FileRole, PathBuf)], clock: Clock, checksums: &[u32]) -> Result<()> {
        for (role, path) in files {
            self.outcome = match (self.outcome.clone(), *role) {
                (Ok(()), FileRole::Frame(series)) => self.commit_frame(path, series, clock, checksums),
                (Ok(()), FileRole::Checkpoint) => self.commit_checkpoint(path, checksums),
                (failure, _) => self.record.publish(path, failure),
            };
        }
        self.outcome.clone()
    }

    fn commit_frame(&mut self, path: &Path, series: usize, clock: Clock, checksums: &[u32]) -> Result<()> {
        let draft = draft_of(path);
        let completed = self.series[series].frames.write_checksums(&draft, checksums).or_system(cannot_write(path));
        self.record.publish_laid_out(path, completed.and_then(|layout| sync(&draft).map(|()| layout)))?;
        self.add_to_index(series, clock)
    }

    fn add_to_index(&mut self, series: usize, clock: Clock) -> Result<()> {
        let Some((index, files)) = &mut self.series[series].index else { return Ok(()) };
        index.add(&self.record, &files.path(clock.step), clock)
    }

    fn commit_checkpoint(&mut self, path: &Path, checksums: &[u32]) -> Result<()> {
        let complete = |()| checkpoint::write_checksums(&draft_of(path), checksums).or_system(cannot_write(path));
        let completed = self.sync_output().and_then(complete);
        self.record.publish(path, completed)?;
        atomic_write::sync_folder(&self.folder.join(names::CHECKPOINTS.folder));
        self.prune(1)
    }

    /// Leaves the checkpoints that are to be kept, and `spare` more.
    pub fn prune(&self, spare: usize) -> Result<()> {
        checkpoint::prune(&self.folder, &self.record, self.checkpoints_kept.saturating_add(spare))
    }

    /// Puts all output so far on disk, as a checkpoint requires before it is committed.
    fn sync_output(&mut self) -> Result<()> {
        self.flush_indexes()?;
        let tables = [names::SERIES, names::PROBES, names::SPECTRA, names::TRACES].map(|name| self.folder.join(name));
        self.unsynced.drain(..).chain(tables).filter(|path| path.exists()).try_for_each(|path| sync(&path))?;
        self.series.iter().for_each(|series| atomic_write::sync_folder(&series.frames.folder(&self.folder)));
        atomic_write::sync_folder(&self.folder);
        self.record.sync()
    }

    pub fn flush_indexes(&mut self) -> Result<()> {
        self.series.iter_mut().flat_map(|series| &mut series.index).try_for_each(|(index, _)| index.flush(&self.record))
    }
}

fn sync(path: &Path) -> Result<()> {
    File::options().append(true).open(path).and_then(|file| file.sync_data()).or_system(cannot_write(path))
}
