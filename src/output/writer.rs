//! Writes snapshots, streams and checkpoints while stepping goes on.
//!
//! The main thread copies each array to host memory and hands it to a thread that writes. Later the ranks agree that all
//! have written their shares, and a second thread of rank 0 gives the files their names. A small frame is rank 0's alone,
//! and all its file work is left to that second thread.

use super::background::{Background, Promise};
use super::checkpoint::Header;
use super::draft::{Draft, Share};
use super::ledger::{Ledger, Role};
use super::slots::{Budget, Slots};
use super::{Folder, Frames, aside, names};
use crate::comm::{Communicator, Operation, checksum};
use crate::device::Device;
use crate::domain::Clock;
use crate::error::{Context, Result};
use crate::grid::{Fields, Shares, Term, View};
use crate::math::Precision;
use std::collections::VecDeque;
use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Whether steps are waiting for a capture to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Haste {
    StepsFollow,
    Last,
}

/// The arrays of one step, as they lie on the devices.
#[derive(Clone, Copy)]
pub struct DeviceArrays<'a> {
    pub view: View<'a>,
    pub clock: Clock,
    /// The points that are wanted, and this rank's share of them.
    pub shares: &'a Shares,
    /// The stored or derived fields that are wanted.
    pub terms: &'a [Term],
}

/// Every rank makes the same calls.
pub struct Writer {
    comm: Communicator,
    folder: PathBuf,
    series: Vec<Frames>,
    slots: Slots,
    array_thread: Background,
    ledger_thread: Background,
    /// Rank 0 has it.
    ledger: Option<Arc<Mutex<Ledger>>>,
    writing: VecDeque<Capture>,
    /// Each gives the time that its checkpoint took, if it has one.
    naming: VecDeque<Promise<Result<Option<Duration>>>>,
    has_failed: bool,
    /// Begun, and not yet named.
    open_checkpoints: usize,
    /// The longest time from the start of a checkpoint until it had its name.
    pub checkpoint_time: Option<Duration>,
}

/// The arrays of one step, on their way into one or two files.
struct Capture {
    files: Vec<(Role, PathBuf)>,
    clock: Clock,
    start: Instant,
    /// Each gives what this rank's share contributes to the array's checksum.
    arrays: Vec<Promise<Result<u32>>>,
    synced: Option<Promise<Result<()>>>,
}

impl Writer {
    /// `series` lists the snapshots and streams, to which later calls refer by number.
    pub fn new(
        folder: &Folder,
        fields: &Fields,
        series: Vec<Frames>,
        budget: Budget,
        checkpoints_kept: usize,
    ) -> Result<Self> {
        let (comm, devices) = (fields.machine.comm.clone(), &fields.machine.devices);
        comm.agree(folder.check_reachable())?;
        let ledger = (comm.rank() == 0).then(|| Ledger::open(&folder.path, &folder.record, &series, checkpoints_kept));
        Ok(Self {
            ledger: comm.agree(ledger.transpose())?.map(|ledger| Arc::new(Mutex::new(ledger))),
            array_thread: comm.agree(Background::start())?,
            ledger_thread: comm.agree(Background::start())?,
            slots: Slots::new(devices.iter().find(|device| device.gpu().is_some()).unwrap_or(&Device::Cpu), budget),
            folder: folder.path.clone(),
            comm,
            series,
            writing: VecDeque::new(),
            naming: VecDeque::new(),
            has_failed: false,
            open_checkpoints: 0,
            checkpoint_time: None,
        })
    }

    /// Adds a series to those that the writer began with, and gives its number.
    pub fn add_series(&mut self, frames: Frames) -> usize {
        self.series.push(frames.clone());
        self.naming.push_back(self.with_ledger(move |ledger| ledger.add_series(&frames).map(|()| None)));
        self.series.len() - 1
    }

    /// That of the frame of a `series` at some `step`.
    pub fn path_of(&self, series: usize, step: u64) -> PathBuf {
        self.series[series].path(&self.folder, step)
    }

    /// Starts to write `arrays` to a frame of one of the `series`, to a checkpoint, or to both.
    pub fn capture(
        &mut self,
        arrays: DeviceArrays,
        series: Option<usize>,
        checkpoint: Option<&Header>,
        haste: Haste,
    ) -> Result<()> {
        let DeviceArrays { view, clock, shares, terms } = arrays;
        let precision = view.fields.shape.precision;
        let small = series.and_then(|series| Some((series, self.series[series].small_bytes(precision)?)));
        if let (Some((series, bytes)), None) = (small, checkpoint) {
            return self.capture_small(arrays, series, bytes);
        }
        let mut capture = Capture { files: Vec::new(), clock, start: Instant::now(), arrays: Vec::new(), synced: None };
        let drafts = self.open_drafts(&mut capture, shares, series, checkpoint);
        let frames = series.map(|series| &self.series[series]);
        let is_stream = frames.is_some_and(|frames| !frames.is_state());
        // A snapshot that shares its arrays with a checkpoint has the precision of that.
        let checked_in = frames.map_or(Some(precision), |frames| frames.is_hdf5().then_some(frames.precision));
        let share = Share { region: shares.own, points: shares.lattice.points, precision };
        let queued = drafts.map(Arc::new).and_then(|drafts| {
            for (array, term) in terms.iter().enumerate() {
                let mut slot =
                    self.comm.agree(self.slots.take(shares.bytes(), is_stream, haste == Haste::StepsFollow))?;
                shares.gather(view, term, slot.buffer())?;
                let drafts = drafts.clone();
                capture.arrays.push(self.array_thread.run(move || {
                    let bytes = slot.buffer().bytes();
                    drafts.iter().try_for_each(|draft| draft.write(array, share, bytes))?;
                    Ok(checked_in.map_or(0, |stored| share.checksum(stored, bytes)))
                }));
            }
            capture.synced = Some(self.array_thread.run(move || drafts.iter().try_for_each(Draft::sync)));
            Ok(())
        });
        self.open_checkpoints += usize::from(checkpoint.is_some());
        if queued.is_ok() {
            self.writing.push_back(capture)
        } else {
            self.abandon(capture)
        }
        queued
    }

    /// Copies a frame of this many `bytes`, which is rank 0's alone, and leaves all work on its file to a thread.
    fn capture_small(&mut self, arrays: DeviceArrays, series: usize, bytes: usize) -> Result<()> {
        let DeviceArrays { view, clock, shares, terms } = arrays;
        while self.naming.len() >= Budget::small_frames(bytes) {
            let oldest = self.naming.pop_front().expect("some are waiting");
            self.await_name(oldest)?;
        }
        let is_stream = !self.series[series].is_state();
        let mut slot = self.comm.agree(self.slots.take(shares.bytes(), is_stream, false))?;
        let mut copy = |term| {
            shares.gather(view, term, slot.buffer())?;
            Ok(slot.buffer().bytes()[..shares.bytes()].to_vec())
        };
        let (arrays, precision) =
            (terms.iter().map(&mut copy).collect::<Result<Vec<_>>>()?, view.fields.shape.precision);
        let enter = move |ledger: &mut Ledger| ledger.enter_whole(series, clock, &arrays, precision).map(|()| None);
        self.naming.push_back(self.with_ledger(enter));
        Ok(())
    }

    /// Only the ranks with a share open the files.
    fn open_drafts(
        &self,
        capture: &mut Capture,
        shares: &Shares,
        series: Option<usize>,
        checkpoint: Option<&Header>,
    ) -> Result<Vec<Draft>> {
        let (clock, mut drafts) = (capture.clock, Vec::new());
        let mut open =
            |role, path: PathBuf, format: (Precision, u64), lay_out: &dyn Fn(PathBuf) -> Result<Vec<u64>, String>| {
                capture.files.push((role, path.clone()));
                let offsets =
                    self.comm.on_root(|| lay_out(aside::draft_of(&path)).or_system(aside::cannot_write(&path)))?;
                let draft = (shares.bytes() > 0).then(|| Draft::open(&path, offsets, format));
                self.comm.agree(draft.transpose()).map(|draft| drafts.extend(draft))
            };
        if let Some((number, frames)) = series.map(|number| (number, &self.series[number])) {
            let lay_out = |draft: PathBuf| frames.lay_out(&draft, clock);
            open(
                Role::Frame(number),
                frames.path(&self.folder, clock.step),
                (frames.precision, frames.gap()),
                &lay_out,
            )?;
        }
        if let Some(header) = checkpoint {
            let home = self.folder.join(names::CHECKPOINTS.folder);
            let lay_out = |draft: PathBuf| {
                fs::create_dir_all(&home).and_then(|()| header.lay_out(&draft)).map_err(|cause| cause.to_string())
            };
            open(
                Role::Checkpoint,
                self.folder.join(names::CHECKPOINTS.path(clock.step)),
                (header.precision, 0),
                &lay_out,
            )?;
        }
        Ok(drafts)
    }

    pub fn is_checkpointing(&self) -> bool {
        self.open_checkpoints > 0
    }

    /// Moves on the files that all ranks have finished with, and reports what has gone wrong.
    pub fn poll(&mut self) -> Result<()> {
        self.settle(false)
    }

    /// Waits until all files have their names.
    pub fn wait(&mut self) -> Result<()> {
        self.settle(true)
    }

    /// Starts to remove the spare checkpoint. Call it once the newest has proved good.
    pub fn prune(&mut self) {
        self.naming.push_back(self.with_ledger(|ledger| ledger.prune(0).map(|()| None)));
    }

    /// Waits for all files, however the run has ended. After a failure only their drafts are removed.
    pub fn finish(&mut self) -> Result<()> {
        let settled = if self.has_failed { Ok(()) } else { self.settle(true) };
        // The writes that are still queued must end before their drafts are removed.
        self.array_thread.run(|| ()).wait();
        std::mem::take(&mut self.writing).into_iter().for_each(|capture| self.abandon(capture));
        let flush = self.with_ledger(Ledger::flush);
        settled.and(self.comm.on_root(|| flush.wait()))
    }

    fn settle(&mut self, waits: bool) -> Result<()> {
        let comm = self.comm.clone();
        let everywhere = |is_kept: bool| {
            let mut lagging = [i64::from(!is_kept)];
            comm.all_reduce(&mut lagging, Operation::Max);
            lagging == [0]
        };
        let is_written =
            |capture: &mut Capture| waits || everywhere(capture.synced.as_mut().is_none_or(Promise::is_kept));
        while let Some(capture) = self.writing.pop_front_if(is_written) {
            self.name(capture).inspect_err(|_| self.has_failed = true)?;
        }
        while let Some(named) = self.naming.pop_front_if(|named| waits || everywhere(named.is_kept())) {
            self.await_name(named)?;
        }
        Ok(())
    }

    fn await_name(&mut self, named: Promise<Result<Option<Duration>>>) -> Result<()> {
        let took = self.comm.on_root(|| named.wait()).inspect_err(|_| self.has_failed = true)?;
        self.open_checkpoints -= usize::from(took.is_some());
        self.checkpoint_time = self.checkpoint_time.max(took);
        Ok(())
    }

    fn name(&mut self, mut capture: Capture) -> Result<()> {
        let own = capture.arrays.drain(..).map(Promise::wait).collect::<Result<Vec<_>>>();
        let synced = capture.synced.take().map_or(Ok(()), Promise::wait);
        let own = match self.comm.agree(own.and_then(|own| synced.map(|()| own))) {
            Ok(own) => own,
            Err(error) => {
                self.abandon(capture);
                return Err(error);
            }
        };
        let Capture { files, clock, start, .. } = capture;
        let has_checkpoint = files.iter().any(|(role, _)| *role == Role::Checkpoint);
        let checksums = checksum::combine(&self.comm, &own);
        let enter = move |ledger: &mut Ledger| {
            ledger.enter(&files, clock, &checksums).map(|()| has_checkpoint.then(|| start.elapsed()))
        };
        self.naming.push_back(self.with_ledger(enter));
        Ok(())
    }

    /// Queues `task` behind the earlier ones. Ranks without the ledger have nothing to do.
    fn with_ledger<T: Default + Send + 'static>(
        &self,
        task: impl FnOnce(&mut Ledger) -> Result<T> + Send + 'static,
    ) -> Promise<Result<T>> {
        let ledger = self.ledger.clone();
        let run = move |ledger: Arc<Mutex<Ledger>>| task(&mut ledger.lock().expect("one thread uses the ledger"));
        self.ledger_thread.run(move || ledger.map_or(Ok(T::default()), run))
    }

    fn abandon(&self, capture: Capture) {
        if self.comm.rank() == 0 {
            capture.files.iter().for_each(|(_, path)| drop(fs::remove_file(aside::draft_of(path))));
        }
    }
}
