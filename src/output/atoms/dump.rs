//! Writes the frames of a dump, and continues its file after a restart.

use super::ordered::OrderedWriter;
use super::{DumpSettings, DumpStyle, dcd, text, tinker};
use crate::comm::{Communicator, ReduceOperation};
use crate::device::host::ThreadTeam;
use crate::error::{Context, Error, Result, require};
use crate::output::FileRecord;
use crate::output::atomic_write::cannot_write;
use crate::output::record::GrowingFile;
use crate::particles::HostAtoms;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

const BUFFER_BYTES: usize = 1 << 16;
/// In a file that other jobs may append to, a frame up to this size is one write, and so stays in one piece.
const SHARED_BUFFER_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct DumpFrame<'a> {
    /// The atoms, which must be at their home ranks.
    pub atoms: &'a HostAtoms,
    pub step: u64,
    /// The steps taken since the job first started. Unlike `step`, this count is never reset.
    pub steps_made: u64,
    pub time: f64,
    pub dt: f64,
    /// The values of each extra column in turn, one for each of this rank's atoms.
    pub extras: &'a [&'a [f64]],
}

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

/// The writer of one dump. Every rank calls the methods that take a communicator, and rank 0 alone touches the file.
pub struct DumpWriter {
    /// All settings but the path and the style may change between frames.
    pub settings: DumpSettings,
    record: FileRecord,
    file: Option<GrowingFile>,
    /// `None` until the file is open.
    length: Option<DumpLength>,
}

impl DumpWriter {
    pub fn new(settings: DumpSettings, record: &FileRecord) -> Self {
        Self { settings, record: record.rewound(), file: None, length: None }
    }

    /// Opens the file, and empties it unless the dump appends. Does nothing if it is open, or if its name has a `*`.
    pub fn open(&mut self, comm: &Communicator) -> Result<()> {
        if self.length.is_some() || self.settings.has_many_files() { Ok(()) } else { self.start_file(comm, 0) }
    }

    fn header_bytes(&self) -> u64 {
        if self.settings.style == DumpStyle::Dcd { dcd::HEADER_BYTES } else { 0 }
    }

    fn start_file(&mut self, comm: &Communicator, step: u64) -> Result<()> {
        let path = self.settings.path_at(step);
        let (record, header_bytes) = (&self.record, self.header_bytes());
        let open = || if self.settings.append { record.append(&path) } else { record.create(&path, header_bytes) };
        comm.on_root(|| open().map(|file| self.file = Some(file)))?;
        self.length = Some(DumpLength::default());
        Ok(())
    }

    /// Opens the file in a resumed job, and cuts it back to the `length` that it had at the checkpoint.
    /// A file that has been removed starts anew.
    pub fn reopen(&mut self, comm: &Communicator, length: DumpLength) -> Result<()> {
        if self.settings.has_many_files() {
            self.length = Some(length);
            return Ok(());
        }
        let path = self.settings.path_at(0);
        self.length = comm.on_root(|| {
            let Some(found) = path.metadata().ok().filter(|found| found.is_file()) else {
                if length.frames > 0 && !path.exists() {
                    let (path, step) = (path.display(), length.last_step);
                    tracing::warn!("{path} is gone, so it starts anew without the frames up to step {step}");
                }
                return Ok(None);
            };
            if self.settings.append {
                self.file = Some(self.record.append(&path)?);
                return Ok(Some(length));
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
            self.record.cut(&path, length.bytes, false)?;
            self.file = Some(self.record.extend(&path, self.header_bytes())?);
            self.count_frames(length).or_system(cannot_write(&path)).map(|()| Some(length))
        })?;
        self.open(comm)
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

    fn count_frames(&self, length: DumpLength) -> std::io::Result<()> {
        let file = self.file.as_ref().filter(|_| self.settings.style == DumpStyle::Dcd && length.frames > 0);
        file.map_or(Ok(()), |file| dcd::count_frames(&file.file, length))
    }

    /// The length is the same on all ranks.
    pub fn length(&self) -> DumpLength {
        self.length.unwrap_or_default()
    }

    /// Flushes the frames to disk, which must happen before a checkpoint refers to them.
    pub fn sync(&self, comm: &Communicator) -> Result<()> {
        comm.agree(self.file.iter().try_for_each(GrowingFile::sync).or_system(cannot_write(&self.settings.path_at(0))))
    }

    /// Appends a frame. After an error, no part of it stays in the file.
    pub fn write(&mut self, comm: &Communicator, team: &ThreadTeam, frame: &DumpFrame) -> Result<()> {
        let path = self.settings.path_at(frame.step);
        self.settings.check(frame.atoms.types()).map_err(|error| error.at_place(path.display()))?;
        if self.settings.has_many_files() { self.start_file(comm, frame.step) } else { self.open(comm) }?;
        let (settings, before) = (&self.settings, self.length());
        let mut atoms = [frame.atoms.atoms.iter().filter(|atom| settings.group.has(atom)).count() as i64];
        comm.all_reduce(&mut atoms, ReduceOperation::Sum);
        let after = DumpLength { frames: before.frames + 1, last_step: frame.step, atoms: atoms[0] as u64, ..before };

        let start = self.file.as_ref().and_then(|file| file.file.metadata().ok()).map_or(0, |found| found.len());
        let capacity = if settings.append { SHARED_BUFFER_BYTES } else { BUFFER_BYTES };
        self.file.iter_mut().for_each(|file| file.set_step(frame.steps_made));
        let mut buffered = self.file.as_mut().map(|file| BufWriter::with_capacity(capacity, file));
        let mut writer = OrderedWriter::new(comm, team, buffered.as_mut().map(|file| file as &mut dyn Write));
        if settings.style == DumpStyle::Dcd {
            check_atoms(before, after.atoms).map_err(|error| error.at_place(path.display()))?;
            if before.frames == 0 {
                writer.put(dcd::header(settings, frame, after.atoms));
            }
            dcd::write_frame(&mut writer, settings, frame, after.atoms);
        } else if let DumpStyle::Tinker(labels) = &settings.style {
            labels.write_frame(&mut writer, frame.atoms, tinker::DIGITS_IN_ARCHIVES);
        } else {
            if settings.header {
                writer.put(text::header(settings, frame, after.atoms, before.frames == 0)?);
            }
            text::write_rows(&mut writer, settings, frame)?;
        }
        let added = writer.finish(&path);
        // Dropping the writer itself would flush what a failed write has left in its buffer.
        drop(buffered.map(BufWriter::into_parts));
        let added = added.inspect_err(|_| self.file.iter_mut().for_each(|file| drop(file.take_back(start))))?;
        self.length = Some(DumpLength { bytes: before.bytes + added, ..after });
        comm.agree(self.count_frames(after).or_system(cannot_write(&path)))
    }
}

fn check_atoms(before: DumpLength, atoms: u64) -> Result<()> {
    require(atoms <= dcd::MOST_ATOMS, format_args!("a DCD file holds at most {} atoms", dcd::MOST_ATOMS))?;
    let is_same_count = before.frames == 0 || before.atoms == atoms;
    require(is_same_count, format_args!("a DCD file of {} atoms cannot take a frame of {atoms}", before.atoms))
}
