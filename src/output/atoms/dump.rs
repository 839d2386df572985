//! Writes the frames of a dump while the steps go on, and continues its file after a restart.
//!
//! One thread formats a frame, with a team of its own. Once all ranks have their shares, their main threads agree on
//! the offsets, and a second thread writes the share. So at most two frames are in flight, one in each stage.

use super::dump_file::DumpFile;
use super::share::TextShare;
use super::{DumpFrame, DumpSettings, DumpStyle, dcd};
use crate::comm::{Communicator, ReduceOperation, chunk_bytes};
use crate::device::host::ThreadTeam;
use crate::domain::Machine;
use crate::error::{Context, Error, Result, require};
use crate::output::FileRecord;
use crate::output::atomic_write::cannot_write;
use crate::output::background::{OutputThread, TaskResult};
use crate::particles::Group;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

/// The extent of a dump's file, which a checkpoint stores so that a resumed job can truncate the file to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DumpLength {
    /// The bytes and frames that this dump has written, without any that were in the file before.
    pub bytes: u64,
    pub frames: u64,
    /// The step and the number of atoms of the last frame.
    pub last_step: u64,
    pub atoms: u64,
}

/// A frame on its way into the file.
#[derive(Clone, Copy)]
struct FrameInFlight {
    steps_made: u64,
    /// The frames that the dump has with this one.
    length: DumpLength,
}

struct DumpThreads {
    formatter: OutputThread,
    team: Arc<ThreadTeam>,
    writer: OutputThread,
}

/// The writer of one dump. Every rank calls the methods that take a communicator or a machine.
pub struct DumpWriter {
    /// All settings but the path and the style may change while no frame is in flight.
    pub settings: DumpSettings,
    record: FileRecord,
    file: Option<DumpFile>,
    /// `None` until the file is open.
    length: Option<DumpLength>,
    /// The threads start with the first large frame.
    threads: Option<DumpThreads>,
    formatting: Option<(FrameInFlight, TaskResult<Result<TextShare>>)>,
    writing: Option<(FrameInFlight, TaskResult<io::Result<u32>>)>,
}

impl DumpWriter {
    pub fn new(settings: DumpSettings, record: &FileRecord) -> Self {
        let (file, length, threads, formatting, writing) = Default::default();
        Self { settings, record: record.rewound(), file, length, threads, formatting, writing }
    }

    /// Opens the file, and empties it unless the dump appends. Does nothing if it is open, or if its name has a `*`.
    pub fn open(&mut self, comm: &Communicator) -> Result<()> {
        if self.length.is_none() && !self.settings.has_many_files() {
            self.start_file(comm, 0)?;
            self.length = Some(DumpLength::default());
        }
        Ok(())
    }

    fn header_bytes(&self) -> u64 {
        if self.settings.style == DumpStyle::Dcd { dcd::HEADER_BYTES } else { 0 }
    }

    fn start_file(&mut self, comm: &Communicator, step: u64) -> Result<()> {
        let (path, appends) = (&self.settings.path_at(step), self.settings.append);
        let open = || if appends { self.record.append(path) } else { self.record.create(path, self.header_bytes()) };
        self.file = Some(DumpFile::open(comm, path.clone(), appends, open)?);
        Ok(())
    }

    /// Opens the file in a resumed job, and cuts it back to the `length` that it had at the checkpoint.
    /// A file that has been removed starts anew.
    pub fn reopen(&mut self, comm: &Communicator, length: DumpLength) -> Result<()> {
        if self.settings.has_many_files() {
            self.length = Some(length);
            return Ok(());
        }
        let (path, appends) = (self.settings.path_at(0), self.settings.append);
        let is_there = comm.on_root(|| {
            let Some(found) = path.metadata().ok().filter(|found| found.is_file()) else {
                if length.frames > 0 && !path.exists() {
                    let (path, step) = (path.display(), length.last_step);
                    tracing::warn!("{path} is gone, so it starts anew without the frames up to step {step}");
                }
                return Ok(false);
            };
            if appends {
                return Ok(true);
            }
            let refusal =
                |cause: String| Error::input(format!("{cause}; move it away to go on")).at_place(path.display());
            if found.len() < length.bytes {
                let (now, then) = (found.len(), length.bytes);
                return Err(refusal(format!("it has {now} bytes, but had {then} at the checkpoint")));
            }
            if self.record.is_changed_before(&path, length.bytes) {
                return Err(refusal("its frames are not those that this run has written".into()));
            }
            self.record.cut(&path, length.bytes, false).map(|()| true)
        })?;
        if !is_there {
            return self.open(comm);
        }
        let open = || if appends { self.record.append(&path) } else { self.record.extend(&path, self.header_bytes()) };
        (self.file, self.length) = (Some(DumpFile::open(comm, path.clone(), appends, open)?), Some(length));
        self.count_frames(comm, length)
    }

    /// Whether this is a DCD dump whose header states another time between frames than the settings and `new_dt` give
    /// (`None`: the same time step). DCD frames carry no times, so such a file cannot be continued.
    pub fn is_respaced(&self, comm: &Communicator, new_dt: Option<f64>) -> Result<bool> {
        let differs = |(every, dt): (u64, f64)| {
            (self.settings.every as f64 * new_dt.unwrap_or(dt) / (every as f64 * dt) - 1.0).abs() > 1e-6
        };
        let is_dcd = self.settings.style == DumpStyle::Dcd;
        comm.on_root(|| Ok(is_dcd && dcd::spacing(&self.settings.path_at(0)).is_ok_and(differs)))
    }

    /// Corrects the frame count in a DCD file that a resumed job has truncated to `length` and may never extend.
    pub fn recount(path: &Path, length: DumpLength) -> Result<()> {
        let is_cut_back = length.frames > 0 && path.metadata().is_ok_and(|found| found.len() == length.bytes);
        let mend = || dcd::count_frames(&File::options().write(true).open(path)?, length);
        if is_cut_back { mend().or_system(cannot_write(path)) } else { Ok(()) }
    }

    fn file(&mut self) -> &mut DumpFile {
        self.file.as_mut().expect("the file is open")
    }

    fn count_frames(&mut self, comm: &Communicator, length: DumpLength) -> Result<()> {
        if self.settings.style != DumpStyle::Dcd || length.frames == 0 {
            return Ok(());
        }
        comm.agree(self.file().with_root(|own| dcd::count_frames(&own.file, length)))
    }

    /// The length is the same on all ranks. It counts the frames in flight, but not always their bytes.
    pub fn length(&self) -> DumpLength {
        self.length.unwrap_or_default()
    }

    /// Completes the frames and flushes them to disk, which must happen before a checkpoint refers to them.
    pub fn sync(&mut self, machine: &Machine) -> Result<()> {
        self.finish(machine)?;
        self.file.iter_mut().try_for_each(|file| file.sync(&machine.comm))
    }

    /// Appends a frame, and waits until it is in the file. After an error, no part of it stays there.
    pub fn write(&mut self, machine: &Machine, frame: DumpFrame) -> Result<()> {
        self.finish(machine)?;
        let started = self.count_frame(&machine.comm, &frame)?;
        let text = frame.format(&machine.team, machine.comm.rank(), &self.settings, started.length);
        self.begin_writing(machine, started, text)?;
        self.finish(machine)
    }

    /// Starts to append a frame, which later calls complete. A small one is written at once, and so is one for a pipe
    /// or a device, which may carry other output too.
    pub fn start(&mut self, machine: &Machine, frame: DumpFrame) -> Result<()> {
        let is_small = machine.comm.holds_everywhere(frame.atoms.atoms.len() < chunk_bytes() / 1024);
        self.open(&machine.comm)?;
        if is_small || self.file.as_ref().is_some_and(|file| !file.is_regular) {
            return self.write(machine, frame);
        }
        self.release_atoms(machine)?;
        let started = self.count_frame(&machine.comm, &frame)?;
        let (settings, rank, threads) = (self.settings.clone(), machine.comm.rank(), self.threads(machine)?);
        let team = threads.team.clone();
        let task = threads.formatter.run(move || frame.format(&team, rank, &settings, started.length));
        self.formatting = Some((started, task));
        Ok(())
    }

    /// Takes each frame in flight to its next stage if all ranks are ready for that, and reports what has gone wrong.
    pub fn poll(&mut self, machine: &Machine) -> Result<()> {
        let comm = &machine.comm;
        if self.writing.as_mut().is_some_and(|(_, task)| comm.holds_everywhere(task.is_ready())) {
            self.end_writing(comm)?;
        }
        let waiting = self.formatting.as_mut().filter(|_| self.writing.is_none());
        if waiting.is_some_and(|(_, task)| comm.holds_everywhere(task.is_ready())) {
            self.release_atoms(machine)?;
        }
        Ok(())
    }

    /// Waits until no frame needs its atoms any more, and another can start.
    pub fn release_atoms(&mut self, machine: &Machine) -> Result<()> {
        let Some((frame, task)) = self.formatting.take() else { return Ok(()) };
        self.end_writing(&machine.comm)?;
        self.begin_writing(machine, frame, task.wait(&machine.comm))
    }

    /// Waits until all frames are in the file.
    pub fn finish(&mut self, machine: &Machine) -> Result<()> {
        self.release_atoms(machine)?;
        self.end_writing(&machine.comm)
    }

    fn threads(&mut self, machine: &Machine) -> Result<&DumpThreads> {
        if self.threads.is_none() {
            let start = || {
                // One core stays free for the main thread, which keeps the GPUs busy.
                let team = Arc::new(ThreadTeam::new(machine.team.threads() - 1)?);
                Ok(DumpThreads { formatter: OutputThread::start()?, team, writer: OutputThread::start()? })
            };
            self.threads = Some(machine.comm.agree(start())?);
        }
        Ok(self.threads.as_ref().expect("they have been started"))
    }

    /// Checks a new frame, and counts it in the length. Before the first frame of a DCD file it writes the header.
    fn count_frame(&mut self, comm: &Communicator, frame: &DumpFrame) -> Result<FrameInFlight> {
        let (path, group, host) = (self.settings.path_at(frame.step), self.settings.group, &frame.atoms);
        self.settings.check(host.types()).map_err(|error| error.at_place(path.display()))?;
        self.open(comm)?;
        let members = || host.atoms.iter().filter(|atom| group.has(atom)).count();
        let mut atoms = [if group == Group::ALL { host.atoms.len() } else { members() } as i64];
        comm.all_reduce(&mut atoms, ReduceOperation::Sum);
        let before = if self.settings.has_many_files() { DumpLength::default() } else { self.length() };
        let mut length =
            DumpLength { frames: before.frames + 1, last_step: frame.step, atoms: atoms[0] as u64, ..before };
        if self.settings.style == DumpStyle::Dcd {
            check_atoms(before, length.atoms).map_err(|error| error.at_place(path.display()))?;
            if before.frames == 0 {
                let header = dcd::header(&self.settings, frame, length.atoms);
                comm.agree(self.file().with_root(|file| file.write_all(&header)))?;
                length.bytes += dcd::HEADER_BYTES;
            }
        }
        self.length = Some(length);
        Ok(FrameInFlight { steps_made: frame.steps_made, length })
    }

    /// Starts to write a frame that has been formatted. No other frame may be in flight.
    fn begin_writing(&mut self, machine: &Machine, frame: FrameInFlight, text: Result<TextShare>) -> Result<()> {
        // An error of the format depends on the settings alone, so all ranks have it.
        let text = text?.place(&machine.comm);
        if self.settings.has_many_files() {
            self.start_file(&machine.comm, frame.length.last_step)?;
        }
        self.length.iter_mut().for_each(|length| length.bytes += text.total_bytes());
        let Some(write) = self.file().begin_frame(machine, text, frame.steps_made)? else {
            return self.count_frames(&machine.comm, frame.length);
        };
        self.writing = Some((frame, self.threads(machine)?.writer.run(write)));
        Ok(())
    }

    fn end_writing(&mut self, comm: &Communicator) -> Result<()> {
        let Some((frame, task)) = self.writing.take() else { return Ok(()) };
        // After a frame has been lost, the next one would leave a gap.
        self.file().end_frame(comm, task.wait(comm)).inspect_err(|_| self.formatting = None)?;
        self.count_frames(comm, frame.length)
    }
}

fn check_atoms(before: DumpLength, atoms: u64) -> Result<()> {
    require(atoms <= dcd::MOST_ATOMS, format_args!("a DCD file holds at most {} atoms", dcd::MOST_ATOMS))?;
    let is_same_count = before.frames == 0 || before.atoms == atoms;
    require(is_same_count, format_args!("a DCD file of {} atoms cannot take a frame of {atoms}", before.atoms))
}
