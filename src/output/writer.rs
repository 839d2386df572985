//! Writes snapshots, streams and checkpoints while stepping goes on.
//!
//! The main thread copies each array to host memory (a *capture*) and hands it to a thread that writes. Later the ranks
//! agree that all have written their shares, and a second thread of rank 0 commits the files by renaming them. A small
//! frame is gathered on rank 0, where that second thread writes it.

use super::atomic_write::{cannot_write, draft_of};
use super::background::{OutputThread, TaskResult};
use super::buffers::{BufferBudget, BufferPools};
use super::checkpoint::CheckpointHeader;
use super::commit_queue::{CommitQueue, FileRole};
use super::draft::{ArrayShare, Draft};
use super::{Folder, FrameFormat, names};
use crate::comm::{Communicator, checksum};
use crate::device::{Device, HostBuffer};
use crate::domain::Clock;
use crate::error::{Context, Result};
use crate::grid::{Averager, FieldTerm, FieldView, Fields, FileShares, OutputLattice, Stepper, Stripes};
use crate::math::Precision;
use std::collections::VecDeque;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, io};

/// Some stored or derived fields on a lattice of points, and this rank's share of those points.
pub struct ArraySelection {
    shares: FileShares,
    terms: Vec<FieldTerm>,
    /// Only a lattice of means has this.
    averager: Option<Averager>,
}

impl ArraySelection {
    /// Every rank calls this.
    pub fn new(fields: &Fields, lattice: OutputLattice, terms: Vec<FieldTerm>) -> Result<Self> {
        let averager = lattice.averaged.contains(&true).then(|| Averager::new(fields, &terms)).transpose()?;
        Ok(Self { shares: FileShares::new(fields, lattice), terms, averager })
    }

    /// Fills `share` with this rank's part of the `array` with this number. Every rank calls this.
    fn gather(&self, view: FieldView, array: usize, shares: &FileShares, share: &mut HostBuffer) -> Result<()> {
        match &self.averager {
            Some(averager) => averager.gather(view, array, shares, share),
            None => shares.gather(view, &self.terms[array], share),
        }
    }
}

/// Every rank calls the methods.
pub struct ArrayWriter {
    comm: Communicator,
    folder: PathBuf,
    series: Vec<FrameFormat>,
    buffers: BufferPools,
    array_thread: OutputThread,
    commit_thread: OutputThread,
    /// Only rank 0 has the queue.
    queue: Option<Arc<Mutex<CommitQueue>>>,
    /// The captures whose arrays are being written, the oldest first.
    writing: VecDeque<Capture>,
    committing: VecDeque<TaskResult<Committed>>,
    has_failed: bool,
    /// Whether more steps follow the next captures. Only then is it worth allocating more buffers.
    pub has_more_steps: bool,
    /// The checkpoints that have been begun, and not yet committed.
    open_checkpoints: usize,
    /// The longest time from the start of a checkpoint until it was committed.
    pub checkpoint_time: Option<Duration>,
}

/// The result of a task of the commit queue: the time that its checkpoint took, if it has one.
type Committed = Result<Option<Duration>>;

/// The arrays of one step, on their way into one or two files.
struct Capture {
    files: Vec<(FileRole, PathBuf)>,
    clock: Clock,
    start: Instant,
    /// The writes of the arrays. Each gives what this rank's share contributes to the array's checksum.
    arrays: Vec<TaskResult<Result<u32>>>,
    synced: Option<TaskResult<Result<()>>>,
}

impl ArrayWriter {
    /// `series` lists the snapshots and streams, to which later calls refer by number.
    pub fn new(
        folder: &Folder,
        fields: &Fields,
        series: Vec<FrameFormat>,
        budget: BufferBudget,
        checkpoints_kept: usize,
    ) -> Result<Self> {
        let (comm, devices) = (fields.machine.comm.clone(), &fields.machine.devices);
        let gpu = devices.iter().find(|device| device.gpu().is_some());
        comm.agree(folder.check_reachable())?;
        let queue = (comm.rank() == 0).then(|| CommitQueue::open(folder, &series, checkpoints_kept));
        Ok(Self {
            queue: comm.agree(queue.transpose())?.map(|queue| Arc::new(Mutex::new(queue))),
            array_thread: comm.agree(OutputThread::start())?,
            commit_thread: comm.agree(OutputThread::start())?,
            buffers: BufferPools::new(&comm, gpu.unwrap_or(&Device::Cpu), budget),
            folder: folder.path.clone(),
            comm,
            series,
            writing: VecDeque::new(),
            committing: VecDeque::new(),
            has_failed: false,
            has_more_steps: true,
            open_checkpoints: 0,
            checkpoint_time: None,
        })
    }

    /// Writes the current `arrays` as the only frame of this `kind`, waits for the file, and gives its path.
    pub fn write_one(&mut self, stepper: &mut Stepper, arrays: &ArraySelection, kind: FrameFormat) -> Result<PathBuf> {
        let (series, path) = (self.series.len(), kind.path(&self.folder, stepper.clock.step));
        self.series.push(kind.clone());
        self.committing.push_back(self.with_queue(move |queue| queue.add_series(&kind).map(|()| None)));
        self.has_more_steps = false;
        self.capture(stepper, arrays, Some(series), None)?;
        self.wait().map(|()| path)
    }

    /// Starts to write the current `arrays` to a frame of one of the `series`, to a checkpoint, or to both.
    pub fn capture(
        &mut self,
        stepper: &mut Stepper,
        arrays: &ArraySelection,
        series: Option<usize>,
        checkpoint: Option<&CheckpointHeader>,
    ) -> Result<()> {
        let (clock, view) = (stepper.clock, stepper.view()?);
        let precision = view.fields.shape.precision;
        if let Some(small) = series.filter(|_| checkpoint.is_none())
            && self.series[small].small_bytes(precision).is_some()
        {
            return self.capture_small(view, clock, arrays, small);
        }
        let mut capture = Capture { files: Vec::new(), clock, start: Instant::now(), arrays: Vec::new(), synced: None };
        let drafts = self.open_drafts(&mut capture, &arrays.shares, series, checkpoint);
        let frames = series.map(|series| &self.series[series]);
        let is_stream = frames.is_some_and(|frames| !frames.is_state());
        // A snapshot that shares its arrays with a checkpoint has the checkpoint's precision.
        let checksum_precision = frames.map_or(Some(precision), |frames| frames.is_hdf5().then_some(frames.precision));
        let queued = drafts.and_then(|(drafts, stripes)| {
            let (drafts, mut written) = (Arc::new(drafts), 0);
            for (array, stripes) in stripes.into_iter().enumerate() {
                let shares = FileShares::aligned(view.fields, arrays.shares.lattice, stripes);
                let mut lent = self.comm.agree(self.buffers.take(shares.bytes(), is_stream, self.has_more_steps))?;
                arrays.gather(view, array, &shares, lent.buffer())?;
                written += shares.bytes();
                let (drafts, share) = (drafts.clone(), ArrayShare::of(&shares, precision));
                capture.arrays.push(self.array_thread.run(move || {
                    let bytes = lent.buffer().bytes();
                    drafts.iter().try_for_each(|draft| draft.write(array, &share, bytes))?;
                    Ok(checksum_precision.map_or(0, |stored| share.checksum(stored, bytes)))
                }));
            }
            capture.synced =
                Some(self.array_thread.run(move || drafts.iter().try_for_each(|draft| draft.sync(written))));
            Ok(())
        });
        self.open_checkpoints += usize::from(checkpoint.is_some());
        match queued {
            Ok(()) => self.writing.push_back(capture),
            Err(_) => self.abandon(&capture),
        }
        queued
    }

    /// Gathers a small frame on rank 0, and queues the writing of its file.
    fn capture_small(&mut self, view: FieldView, clock: Clock, wanted: &ArraySelection, series: usize) -> Result<()> {
        let (ArraySelection { shares, terms, .. }, precision) = (wanted, view.fields.shape.precision);
        while self.committing.len() >= BufferBudget::most_waiting_frames(self.series[series].bytes(precision)) {
            let oldest = self.committing.pop_front().expect("some are waiting");
            self.await_commit(oldest)?;
        }
        let is_stream = !self.series[series].is_state();
        let mut lent = self.comm.agree(self.buffers.take(shares.bytes(), is_stream, false))?;
        let mut copy = |array| {
            wanted.gather(view, array, shares, lent.buffer())?;
            Ok(lent.buffer().bytes()[..shares.bytes()].to_vec())
        };
        let arrays = (0..terms.len()).map(&mut copy).collect::<Result<Vec<_>>>()?;
        let task = move |queue: &mut CommitQueue| queue.commit_small(series, clock, &arrays, precision).map(|()| None);
        self.committing.push_back(self.with_queue(task));
        Ok(())
    }

    /// Has rank 0 lay the files out. Only the ranks with a share open them. Also gives how each array lies in the
    /// stripes of the last file.
    fn open_drafts(
        &self,
        capture: &mut Capture,
        shares: &FileShares,
        series: Option<usize>,
        checkpoint: Option<&CheckpointHeader>,
    ) -> Result<(Vec<Draft>, Vec<Stripes>)> {
        // A larger stripe would make the shares too uneven.
        const LONGEST_STRIPE: u64 = 64 << 20;
        let (clock, mut drafts, mut stripes) = (capture.clock, Vec::new(), Vec::new());
        let mut open =
            |role, path: PathBuf, precision: Precision, gap, lay_out: &dyn Fn(&Path) -> io::Result<Vec<u64>>| {
                capture.files.push((role, path.clone()));
                // Lustre and GPFS give the size of a stripe as the file's block size.
                let lay_out = |draft: &Path| -> io::Result<_> { Ok((lay_out(draft)?, draft.metadata()?.blksize())) };
                let (offsets, stripe) =
                    self.comm.on_root(|| lay_out(&draft_of(&path)).or_system(cannot_write(&path)))?;
                let (length, element) = (stripe.clamp(1, LONGEST_STRIPE), precision.bytes() as u64);
                stripes = offsets.iter().map(|&start| Stripes { length, start, element }).collect();
                let draft = (shares.bytes() > 0).then(|| Draft::open(&path, offsets, precision, gap));
                self.comm.agree(draft.transpose()).map(|draft| drafts.extend(draft))
            };
        if let Some((number, frames)) = series.map(|number| (number, &self.series[number])) {
            let path = frames.path(&self.folder, clock.step);
            open(FileRole::Frame(number), path, frames.precision, frames.gap(), &|draft| frames.lay_out(draft, clock))?;
        }
        if let Some(header) = checkpoint {
            let path = self.folder.join(names::CHECKPOINTS.path(clock.step));
            let parent = self.folder.join(names::CHECKPOINTS.folder);
            let lay_out = |draft: &Path| fs::create_dir_all(&parent).and_then(|()| header.lay_out(draft));
            open(FileRole::Checkpoint, path, header.precision, 0, &lay_out)?;
        }
        Ok((drafts, stripes))
    }

    pub fn is_checkpointing(&self) -> bool {
        self.open_checkpoints > 0
    }

    /// Commits the files that all ranks have finished with, and reports what has gone wrong.
    pub fn poll(&mut self) -> Result<()> {
        self.commit(false)
    }

    pub fn wait(&mut self) -> Result<()> {
        self.commit(true)
    }

    /// Starts to remove the spare checkpoint. Call it once the run has gone on from the newest, or has ended.
    pub fn prune(&mut self) {
        self.committing.push_back(self.with_queue(|queue| queue.prune(0).map(|()| None)));
    }

    /// Waits for all files, however the run has ended. After a failure only their drafts are removed.
    pub fn finish(&mut self) -> Result<()> {
        let committed = if self.has_failed { Ok(()) } else { self.commit(true) };
        // The writes that are still queued must end before their drafts are removed.
        self.array_thread.run(|| ()).wait(&self.comm);
        std::mem::take(&mut self.writing).iter().for_each(|capture| self.abandon(capture));
        let flush = self.with_queue(|queue| queue.flush_indexes().map(|()| None));
        committed.and(self.comm.on_root(|| flush.wait(&self.comm).map(drop)))
    }

    fn commit(&mut self, waits: bool) -> Result<()> {
        let comm = self.comm.clone();
        let all_ranks = |is_ready: bool| comm.holds_everywhere(is_ready);
        let is_written =
            |capture: &mut Capture| waits || all_ranks(capture.synced.as_mut().is_none_or(TaskResult::is_ready));
        while let Some(capture) = self.writing.pop_front_if(is_written) {
            self.queue_commit(capture).inspect_err(|_| self.has_failed = true)?;
        }
        while let Some(task) = self.committing.pop_front_if(|task| waits || all_ranks(task.is_ready())) {
            self.await_commit(task)?;
        }
        Ok(())
    }

    fn await_commit(&mut self, task: TaskResult<Committed>) -> Result<()> {
        let took = self.comm.on_root(|| task.wait(&self.comm)).inspect_err(|_| self.has_failed = true)?;
        self.open_checkpoints -= usize::from(took.is_some());
        self.checkpoint_time = self.checkpoint_time.max(took);
        Ok(())
    }

    fn queue_commit(&mut self, mut capture: Capture) -> Result<()> {
        let parts = capture.arrays.drain(..).map(|task| task.wait(&self.comm)).collect::<Result<Vec<_>>>();
        let synced = capture.synced.take().map_or(Ok(()), |task| task.wait(&self.comm));
        let parts =
            self.comm.agree(parts.and_then(|parts| synced.map(|()| parts))).inspect_err(|_| self.abandon(&capture))?;
        let Capture { files, clock, start, .. } = capture;
        let has_checkpoint = files.iter().any(|(role, _)| *role == FileRole::Checkpoint);
        let checksums = checksum::combine(&self.comm, &parts);
        let took = move |()| has_checkpoint.then(|| start.elapsed());
        let task = move |queue: &mut CommitQueue| queue.commit(&files, clock, &checksums).map(took);
        self.committing.push_back(self.with_queue(task));
        Ok(())
    }

    /// Queues `task` behind the earlier ones. It does nothing on ranks other than 0.
    fn with_queue(&self, task: impl FnOnce(&mut CommitQueue) -> Committed + Send + 'static) -> TaskResult<Committed> {
        let queue = self.queue.clone();
        let run = move |queue: Arc<Mutex<CommitQueue>>| task(&mut queue.lock().expect("one thread uses the queue"));
        self.commit_thread.run(move || queue.map_or(Ok(None), run))
    }

    /// Removes the drafts of a capture that has failed.
    fn abandon(&self, capture: &Capture) {
        if self.comm.rank() == 0 {
            capture.files.iter().for_each(|(_, path)| drop(fs::remove_file(draft_of(path))));
        }
    }
}
