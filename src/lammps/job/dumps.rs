//! The open dumps of a script, and how a resumed job finds their files again.

use crate::domain::Machine;
use crate::error::Result;
use crate::job::particles::DumpProgress;
use crate::lammps::{DumpDefinition, System};
use crate::output::atoms::{DumpFrame, DumpLength, DumpSettings, DumpWriter};
use crate::output::{FileRecord, Folder};
use crate::particles::MovingVectors;
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

/// Every rank calls the methods.
pub struct OpenDumps {
    machine: Rc<Machine>,
    record: FileRecord,
    /// The open dumps by serial number, each with the name that its file has in the record.
    open: BTreeMap<u64, (String, DumpWriter)>,
    /// The length of every dump file at the latest checkpoint, by name. A later job may switch a dump on again.
    files: BTreeMap<String, DumpProgress>,
}

impl OpenDumps {
    pub fn new(machine: &Rc<Machine>, folder: &Folder) -> Self {
        Self { machine: machine.clone(), record: folder.record.clone(), open: BTreeMap::new(), files: BTreeMap::new() }
    }

    fn name_of(&self, settings: &DumpSettings) -> Result<String> {
        self.machine.comm.on_root(|| Ok(self.record.name(&settings.path_at(0))))
    }

    /// Opens the dumps that a resumed `system` has. Each continues with what its file held at the checkpoint.
    /// The script may have other dumps than it had then.
    pub fn resume(&mut self, system: &System, resumed: &super::ResumedScript) -> Result<()> {
        let (comm, state) = (&self.machine.comm, &resumed.state);
        self.files.clone_from(&state.trajectories);
        comm.on_root(|| {
            let mut of_dcd = self.files.iter().filter(|(_, file)| file.frame_layout.starts_with("dcd"));
            of_dcd.try_for_each(|(name, file)| DumpWriter::recount(&self.record.path(name), file.length))
        })?;
        for (serial, settings) in dumps_with_files(system) {
            let (name, mut dump) = (self.name_of(&settings)?, DumpWriter::new(settings, &self.record));
            let has_same_layout = |file: &&DumpProgress| file.frame_layout == dump.settings.frame_layout();
            let length = match &state.record {
                Some(_) => self.files.get(&name).filter(has_same_layout).map(|file| file.length),
                // A checkpoint of version 0.1.0 has only serial numbers, which are valid if the number of dumps is
                // unchanged. Otherwise a file is matched by its length. It is truncated here.
                None => comm.on_root(|| {
                    let path = dump.settings.path_at(0);
                    let fits = |length: &&DumpLength| path.metadata().is_ok_and(|found| found.len() == length.bytes);
                    let is_unchanged = system.setup.clock.totals.dumps == state.memory.totals.dumps;
                    let length = if is_unchanged { state.dumps.get(&serial) } else { state.dumps.values().find(fits) };
                    let cut = |length: &DumpLength| self.record.cut(&path, length.bytes, false).map(|()| *length);
                    length.filter(|_| !dump.settings.has_many_files()).map(cut).transpose()
                })?,
            };
            let every = self.files.get(&name).map(|file| file.every);
            let continues = resumed.continues(comm, &dump, system.setup.clock.dt, every)?;
            length.filter(|_| continues).map_or(Ok(()), |length| dump.reopen(comm, length))?;
            self.open.insert(serial, (name, dump));
        }
        Ok(())
    }

    /// Opens the dumps that the script has defined since the last run, and closes those that it has dropped.
    pub fn open_and_close(&mut self, system: &System) -> Result<()> {
        let is_dropped = |serial: &u64| system.setup.dumps.iter().all(|dump| dump.serial != *serial);
        for (_, (name, mut dump)) in self.open.extract_if(.., |serial, _| is_dropped(serial)) {
            dump.sync(&self.machine)?;
            self.files.insert(name, progress(&dump));
        }
        for (serial, settings) in dumps_with_files(system) {
            if !self.open.contains_key(&serial) {
                self.open.insert(serial, (self.name_of(&settings)?, DumpWriter::new(settings.clone(), &self.record)));
            }
            let (_, dump) = self.open.get_mut(&serial).expect("it has just been added");
            dump.settings = settings;
            dump.open(&self.machine.comm)?;
        }
        Ok(())
    }

    /// Starts to write the frames that are due, or with `is_forced` those of all dumps, but never two of one step.
    /// Earlier frames move on towards their files.
    pub fn write_due(&mut self, system: &mut System, is_forced: bool) -> Result<()> {
        let (machine, step) = (&self.machine, system.setup.clock.step);
        let is_due = |definition: &&DumpDefinition| {
            let Some((_, dump)) = self.open.get(&definition.serial) else { return false };
            let DumpLength { frames, last_step, .. } = dump.length();
            let is_due =
                is_forced || step.is_multiple_of(dump.settings.every) || (frames == 0 && definition.starts_at_once);
            is_due && step >= definition.delay && (frames == 0 || last_step != step)
        };
        let due = Vec::from_iter(system.setup.dumps.iter().filter(is_due).cloned());
        for (_, dump) in self.open.values_mut() {
            dump.poll(machine)?;
            // The host's atoms would have to be copied if a frame still showed them.
            if !due.is_empty() {
                dump.release_atoms(machine)?;
            }
        }
        for (definition, frame) in due.iter().zip(frames_of(system, &due)?) {
            self.open.get_mut(&definition.serial).expect("it is open").1.start(machine, frame)?;
        }
        Ok(())
    }

    pub fn write_once(&self, system: &mut System, definition: &DumpDefinition) -> Result<()> {
        let Some(settings) = definition.settings.clone() else { return Ok(()) };
        let frame = frames_of(system, std::slice::from_ref(definition))?.remove(0);
        DumpWriter::new(settings, &self.record).write(&self.machine, frame)
    }

    /// Waits until all frames are in their files. The failure of one dump leaves the others complete.
    pub fn finish(&mut self) -> Result<()> {
        self.open.values_mut().map(|(_, dump)| dump.finish(&self.machine)).fold(Ok(()), Result::and)
    }

    /// Waits for the frames of a dump to the file at `path`, to which the script is about to add other text. Its
    /// folder may be spelt in several ways, so only the file's name is compared.
    pub fn finish_file(&mut self, path: &Path) -> Result<()> {
        let mut dumps =
            self.open.values_mut().filter(|(_, dump)| dump.settings.path_at(0).file_name() == path.file_name());
        dumps.try_for_each(|(_, dump)| dump.finish(&self.machine))
    }

    /// The first step after `step` that is a multiple of the interval of an open dump.
    pub fn next_frame(&self, step: u64) -> u64 {
        let next = self.open.values().filter_map(|(_, dump)| (step + 1).checked_next_multiple_of(dump.settings.every));
        next.min().unwrap_or(u64::MAX)
    }

    /// Flushes the frames so far to disk, and gives what a checkpoint must hold of them.
    pub fn sync(&mut self) -> Result<BTreeMap<String, DumpProgress>> {
        for (name, dump) in self.open.values_mut() {
            dump.sync(&self.machine)?;
            self.files.insert(name.clone(), progress(dump));
        }
        Ok(self.files.clone())
    }
}

fn dumps_with_files(system: &System) -> impl Iterator<Item = (u64, DumpSettings)> {
    system.setup.dumps.iter().filter_map(|dump| Some((dump.serial, dump.settings.clone()?)))
}

fn progress(dump: &DumpWriter) -> DumpProgress {
    DumpProgress { length: dump.length(), frame_layout: dump.settings.frame_layout(), every: dump.settings.every }
}

/// The frames of some `dumps` at the current step. They share one download of the vectors that any of them shows.
fn frames_of(system: &mut System, dumps: &[DumpDefinition]) -> Result<Vec<DumpFrame>> {
    let extras = dumps.iter().map(|dump| dump.extra_columns(&mut system.output_evaluator()));
    let (extras, clock) = (extras.collect::<Result<Vec<_>>>()?, system.setup.clock);
    let shown = dumps.iter().flat_map(|dump| &dump.settings).map(DumpSettings::vectors);
    let shown = shown.fold(MovingVectors::NONE, MovingVectors::with);
    let (step, steps_made, time, dt) = (clock.step, clock.totals.steps, clock.time(), clock.dt);
    let frame =
        |extras| Ok(DumpFrame { atoms: system.simulation().shared_atoms(shown)?, step, steps_made, time, dt, extras });
    extras.into_iter().map(frame).collect()
}
