//! All that a job of particles writes: its table, log, series, dumps and checkpoints.

use crate::case::lammps::{self, Memory, Note, Rehearsal, Script, System};
use crate::domain::Machine;
use crate::error::Result;
use crate::output::atoms::{Dump, Frame, Length, write_data};
use crate::output::checkpoint::{Change, particles};
use crate::output::{Folder, PROGRAM, Rows, Texts, VERSION};
use crate::run::atoms::{Past, State};
use crate::run::stdout::show;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Every rank calls its methods.
pub struct Recorder<'a> {
    script: &'a Script,
    machine: &'a Machine,
    folder: &'a Folder,
    changes: Vec<Change>,
    /// Rank 0 alone has these three.
    series: Option<Rows>,
    texts: Texts,
    log: Option<PathBuf>,
    /// By their serial numbers.
    dumps: BTreeMap<u64, Dump>,
    /// How far the dumps of an earlier job had got, until they are open again.
    inherited: BTreeMap<u64, Length>,
    /// The last row of the table.
    pub latest: Vec<(String, f64)>,
}

impl<'a> Recorder<'a> {
    /// Takes the files of an earlier job back to its checkpoint.
    pub fn open(
        script: &'a Script,
        machine: &'a Machine,
        folder: &'a Folder,
        rehearsal: &Rehearsal,
        past: &Past<Memory>,
    ) -> Result<Self> {
        let (mut series, mut texts) = (None, Texts::default());
        machine.comm.on_root(|| {
            series = script
                .has_series
                .then(|| Rows::open(folder, past.state.as_ref().map_or(0, |own| own.rows)))
                .transpose()?;
            texts.paths.clone_from(&rehearsal.appended);
            let length = |path: &Path| past.state.as_ref()?.texts.get(within(folder, path)).copied();
            rehearsal.outputs.iter().try_for_each(|path| length(path).map_or(Ok(()), |own| texts.cut_back(path, own)))
        })?;
        Ok(Self {
            script,
            machine,
            folder,
            changes: past.changes.clone(),
            series,
            texts,
            log: None,
            dumps: BTreeMap::new(),
            inherited: past.state.as_ref().map(|state| state.dumps.clone()).unwrap_or_default(),
            latest: Vec::new(),
        })
    }

    pub fn print(&mut self, notes: Vec<Note>) -> Result<()> {
        if notes.is_empty() {
            return Ok(());
        }
        self.machine.comm.on_root(|| notes.into_iter().try_for_each(|note| self.deliver(note)))
    }

    fn deliver(&mut self, note: Note) -> Result<()> {
        match note {
            Note::Say { text, on_screen, in_log } => {
                self.log.iter().filter(|_| in_log).try_for_each(|log| self.texts.write(log, &text, true))?;
                if on_screen { show(&text) } else { Ok(()) }
            }
            Note::Log { path, appends } => {
                self.log = path;
                let opening = if appends { String::new() } else { format!("{PROGRAM} {VERSION}\n") };
                self.log.iter().try_for_each(|log| self.texts.write(log, &opening, appends))
            }
            Note::Write { path, text, appends } => self.texts.write(&path, &text, appends),
        }
    }

    /// Prints the heading of the thermo table.
    pub fn heading(&mut self, system: &mut System) -> Result<()> {
        let columns = system.thermo_columns();
        self.print(vec![Note::everywhere(system.thermo.header(&columns))])
    }

    /// Adds a row to the table and to the series.
    pub fn row(&mut self, system: &mut System) -> Result<()> {
        self.latest = system.thermo_row()?;
        let clock = system.clock;
        let seconds = if clock.step == clock.started.1 { 0.0 } else { clock.started.0.elapsed().as_secs_f64() };
        let text = system.thermo.text(&self.latest, clock.step, seconds)?;
        let values = [vec![("time".into(), clock.time()), ("dt".into(), clock.dt)], self.latest.clone()].concat();
        self.machine.comm.on_root(|| {
            self.deliver(Note::everywhere(text))?;
            self.series.iter_mut().try_for_each(|series| series.append(clock.step, &values))
        })
    }

    /// Opens the dumps that the script has defined since the last run, and closes those that it has dropped.
    pub fn follow_dumps(&mut self, system: &System) -> Result<()> {
        self.dumps.retain(|serial, _| system.dumps.iter().any(|dump| dump.serial == *serial));
        for (serial, settings) in system.dumps.iter().filter_map(|dump| Some((dump.serial, dump.settings.clone()?))) {
            let dump = self.dumps.entry(serial).or_insert_with(|| Dump::new(settings.clone()));
            dump.settings = settings;
            match self.inherited.remove(&serial) {
                Some(length) => dump.reopen(&system.comm, length),
                None => dump.open(&system.comm),
            }?;
        }
        Ok(())
    }

    /// Writes the frames that are due, or with `is_forced` those of all dumps, but never two of one step.
    pub fn frames(&mut self, system: &mut System, is_forced: bool) -> Result<()> {
        let step = system.clock.step;
        for wanted in system.dumps.clone() {
            let Some(dump) = self.dumps.get_mut(&wanted.serial) else { continue };
            let Length { frames, last_step, .. } = dump.length();
            let is_due =
                is_forced || step.is_multiple_of(dump.settings.every) || (frames == 0 && wanted.starts_at_once);
            if is_due && step >= wanted.delay && (frames == 0 || last_step != step) {
                frame(self.machine, system, &wanted, dump)?;
            }
        }
        Ok(())
    }

    /// The first step after the present one at which something is written.
    pub fn next_step(&self, system: &System) -> u64 {
        let step = system.clock.step;
        let intervals = self.dumps.values().map(|dump| dump.settings.every);
        let intervals = intervals.chain([system.thermo.every]);
        let next = intervals.filter(|&every| every > 0).map(|every| (step + 1).next_multiple_of(every));
        next.fold(system.next_sample(step + 1), u64::min)
    }

    pub fn checkpoint(&mut self, system: &mut System, kept: usize) -> Result<()> {
        let comm = &self.machine.comm;
        self.dumps.values().try_for_each(|dump| dump.sync(comm))?;
        let (rows, texts) = comm.on_root(|| {
            self.series.iter().try_for_each(Rows::sync)?;
            let texts = self.texts.sync()?.into_iter().map(|(path, length)| (within(self.folder, path).into(), length));
            Ok((self.series.as_ref().map_or(0, |series| series.count), texts.collect()))
        })?;
        let dumps = self.dumps.iter().map(|(serial, dump)| (*serial, dump.length())).collect();
        let (case, changes) = (self.script.settings(), self.changes.clone());
        let state = State { memory: system.memory(), case, changes, rows, dumps, texts };
        system.present()?;
        particles::write(comm, self.folder, (system.clock.career.steps, kept), (system.roll()?, system.marks()), &state)
    }

    pub fn write_dump(&self, system: &mut System, wanted: &lammps::Dump) -> Result<()> {
        wanted.settings.iter().try_for_each(|own| frame(self.machine, system, wanted, &mut Dump::new(own.clone())))
    }

    pub fn write_data(&self, system: &System, path: &Path, coefficients: &str) -> Result<()> {
        let (step, units) = (system.clock.step, system.units.name);
        let title = format!("LAMMPS data file via {PROGRAM} {VERSION}, timestep = {step}, units = {units}");
        write_data(&system.comm, &self.machine.team, path, system.roll()?, system.style, &title, coefficients)
    }
}

fn frame(machine: &Machine, system: &mut System, wanted: &lammps::Dump, dump: &mut Dump) -> Result<()> {
    let (extras, clock) = (wanted.extras(system)?, system.clock);
    let extras = &extras.iter().map(Vec::as_slice).collect::<Vec<_>>();
    let frame = Frame { roll: system.present()?, step: clock.step, time: clock.time(), dt: clock.dt, extras };
    dump.write(&machine.comm, &machine.team, &frame)
}

/// So that the folder can be moved between two jobs.
fn within<'a>(folder: &Folder, path: &'a Path) -> &'a Path {
    path.strip_prefix(&folder.path).unwrap_or(path)
}
