//! A dump's file from frame to frame, and across a restart.

use super::sink::Sink;
use super::{DumpSettings, DumpStyle, dcd, text, tinker};
use crate::comm::{Communicator, Operation};
use crate::device::host::Team;
use crate::error::{Context, Error, Result};
use crate::output::aside::cannot_write;
use crate::particles::Roll;
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::io::{Seek, SeekFrom};
use std::path::Path;

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    /// A settled one.
    pub roll: &'a Roll,
    pub step: u64,
    pub time: f64,
    pub dt: f64,
    /// For each extra column in turn, a value for each of `roll.atoms`.
    pub extras: &'a [&'a [f64]],
}

/// How far a dump's file has got, which a checkpoint records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Length {
    pub bytes: u64,
    /// Those that this dump has written.
    pub frames: u64,
    /// Of the last frame.
    pub last_step: u64,
    pub atoms: u64,
}

/// Every rank calls the methods that take a communicator. Rank 0 alone touches the file.
pub struct Dump {
    /// They may change between frames, but for the path and the style.
    pub settings: DumpSettings,
    file: Option<File>,
    /// Of the file that is open.
    length: Option<Length>,
}

impl Dump {
    /// It touches no file yet.
    pub fn new(settings: DumpSettings) -> Self {
        Self { settings, file: None, length: None }
    }

    /// Creates the file, or empties it unless the dump appends. It does nothing again, or for a name with `*`.
    pub fn open(&mut self, comm: &Communicator) -> Result<()> {
        if self.length.is_some() || self.settings.has_many_files() { Ok(()) } else { self.start_file(comm, 0) }
    }

    fn start_file(&mut self, comm: &Communicator, step: u64) -> Result<()> {
        let (path, append) = (self.settings.path_at(step), self.settings.append);
        let bytes = comm.on_root(|| {
            let file = File::options().create(true).write(true).append(append).truncate(!append).open(&path);
            let file = self.file.insert(file.or_input(cannot_write(&path))?);
            Ok(file.metadata().or_system(cannot_write(&path))?.len())
        })?;
        self.length = Some(Length { bytes, ..Length::default() });
        Ok(())
    }

    /// In place of [`Self::open`]: cuts the file back to an earlier `length`, and goes on from there.
    /// A file that has been removed starts anew.
    pub fn reopen(&mut self, comm: &Communicator, length: Length) -> Result<()> {
        if self.settings.has_many_files() {
            return Ok(());
        }
        let path = self.settings.path_at(0);
        self.length = comm.on_root(|| {
            let Some(found) = path.metadata().ok().filter(|found| found.is_file()) else { return Ok(None) };
            if found.len() < length.bytes {
                let (found, bytes) = (found.len(), length.bytes);
                let cause = format!("it has {found} bytes, but had {bytes} at the checkpoint; move it away to go on");
                return Err(Error::input(cause).at(path.display()));
            }
            self.file = Some(File::options().write(true).open(&path).or_input(cannot_write(&path))?);
            self.cut(length).or_system(cannot_write(&path)).map(|()| Some(length))
        })?;
        self.open(comm)
    }

    fn cut(&self, length: Length) -> std::io::Result<()> {
        let Some(mut file) = self.file.as_ref() else { return Ok(()) };
        file.set_len(length.bytes)?;
        file.seek(SeekFrom::Start(length.bytes))?;
        self.count_frames(file, length)
    }

    fn count_frames(&self, file: &File, length: Length) -> std::io::Result<()> {
        if self.settings.style == DumpStyle::Dcd && length.frames > 0 {
            dcd::count_frames(file, length)
        } else {
            Ok(())
        }
    }

    /// It is the same on all ranks.
    pub fn length(&self) -> Length {
        self.length.unwrap_or_default()
    }

    /// Makes the frames so far outlast a crash of the node, before a checkpoint counts on them.
    pub fn sync(&self, comm: &Communicator) -> Result<()> {
        let file = self.file.as_ref().filter(|file| file.metadata().is_ok_and(|found| found.is_file()));
        comm.agree(file.map_or(Ok(()), File::sync_data).or_system(cannot_write(Path::new(&self.settings.path))))
    }

    /// Adds a whole frame, or after an error none.
    pub fn write(&mut self, comm: &Communicator, team: &Team, frame: &Frame) -> Result<()> {
        let path = self.settings.path_at(frame.step);
        self.settings.check(frame.roll.types()).map_err(|error| error.at(path.display()))?;
        if self.settings.has_many_files() { self.start_file(comm, frame.step) } else { self.open(comm) }?;
        let (settings, before) = (&self.settings, self.length());
        let mut atoms = [frame.roll.atoms.iter().filter(|atom| settings.group.has(atom)).count() as i64];
        comm.all_reduce(&mut atoms, Operation::Sum);
        let after = Length { frames: before.frames + 1, last_step: frame.step, atoms: atoms[0] as u64, ..before };

        let mut sink = Sink::new(comm, team, self.file.as_ref());
        if settings.style == DumpStyle::Dcd {
            check_atoms(before, after.atoms).map_err(|error| error.at(path.display()))?;
            if before.frames == 0 {
                sink.put(dcd::header(settings, frame, after.atoms));
            }
            dcd::write_frame(&mut sink, settings, frame, after.atoms);
        } else if let DumpStyle::Tinker(labels) = &settings.style {
            labels.write_frame(&mut sink, frame.roll, tinker::DIGITS_IN_ARCHIVES);
        } else {
            if settings.header {
                sink.put(text::header(settings, frame, after.atoms, before.frames == 0)?);
            }
            text::write_rows(&mut sink, settings, frame)?;
        }
        let added =
            sink.finish(&path, |file| self.count_frames(file, after)).inspect_err(|_| drop(self.cut(before)))?;
        self.length = Some(Length { bytes: before.bytes + added, ..after });
        Ok(())
    }
}

fn check_atoms(before: Length, atoms: u64) -> Result<()> {
    if atoms > dcd::MOST_ATOMS {
        return Err(Error::input(format!("a DCD file holds at most {} atoms", dcd::MOST_ATOMS)));
    }
    if before.frames > 0 && before.atoms != atoms {
        return Err(Error::input(format!("a DCD file of {} atoms cannot take a frame of {atoms}", before.atoms)));
    }
    Ok(())
}
