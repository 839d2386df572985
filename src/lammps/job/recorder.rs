//! All that a job of particles writes: its table, log, series, dumps and checkpoints.

use super::dumps::Dumps;
use crate::domain::Machine;
use crate::error::Result;
use crate::job::particles::{Baseline, Past, State, log_failed_state};
use crate::job::stdout::show;
use crate::lammps;
use crate::lammps::{Memory, Note, Rehearsal, Script, System};
use crate::output::atoms::{Column, DataFileWriter, DumpSettings, DumpStyle};
use crate::output::checkpoint::{Change, Settings, particles};
use crate::output::{Folder, PROGRAM, Rows, Texts, VERSION, names};
use crate::particles::Group;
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
    /// Those that earlier jobs have left in the series, even if this one writes none.
    inherited_rows: u64,
    pub dumps: Dumps<'a>,
    /// The last row of the table.
    pub latest: Vec<(String, f64)>,
}

/// The case and all its inputs. Every rank calls this.
pub fn settings(script: &Script, system: &mut System) -> Result<Settings> {
    Ok(script.settings().into_iter().chain(system.inputs()?).collect())
}

/// For a checkpoint from before the record, which has only the lengths of the text files. Nothing shows who has written
/// what follows them, so that moves to `previous-N`.
fn cut_unrecorded_texts(state: &State<Memory>, folder: &Folder, rehearsal: &Rehearsal) -> Result<()> {
    rehearsal.outputs.iter().try_for_each(|path| {
        let name = path.strip_prefix(&folder.path).unwrap_or(path).to_string_lossy();
        state.texts.get(&*name).map_or(Ok(()), |&length| folder.record.cut(path, length, false))
    })
}

impl<'a> Recorder<'a> {
    /// Goes on with the files of an earlier job from its checkpoint, at which a resumed `system` stands.
    pub fn open(
        script: &'a Script,
        machine: &'a Machine,
        folder: &'a Folder,
        system: &System,
        rehearsal: &Rehearsal,
        past: &Past<Memory>,
    ) -> Result<Self> {
        let (mut series, inherited_rows) = (None, past.state.as_ref().map_or(0, |state| state.rows));
        let streams = machine.comm.on_root(|| {
            series = script.has_series.then(|| Rows::open(folder, inherited_rows)).transpose()?;
            match &past.state {
                Some(state) if state.record.is_none() => {
                    cut_unrecorded_texts(state, folder, rehearsal).map(|()| BTreeMap::new())
                }
                state => Ok(state.as_ref().map(|state| state.texts.clone()).unwrap_or_default()),
            }
        })?;
        let mut dumps = Dumps::new(machine, folder);
        past.state.iter().try_for_each(|state| dumps.resume(system, state, past))?;
        Ok(Self {
            script,
            machine,
            folder,
            changes: past.changes(),
            series,
            texts: Texts::new(&folder.record, streams),
            log: None,
            inherited_rows,
            dumps,
            latest: Vec::new(),
        })
    }

    /// Writes `notes` out, when the run has made so many steps.
    pub fn print(&mut self, notes: Vec<Note>, steps_made: u64) -> Result<()> {
        if notes.is_empty() {
            return Ok(());
        }
        self.machine.comm.on_root(|| notes.into_iter().try_for_each(|note| self.deliver(note, steps_made)))
    }

    fn deliver(&mut self, note: Note, steps_made: u64) -> Result<()> {
        match note {
            Note::Say { text, on_screen, in_log } => {
                self.log.iter().filter(|_| in_log).try_for_each(|log| self.texts.append(log, &text, steps_made))?;
                if on_screen { show(&text) } else { Ok(()) }
            }
            Note::Log { path, appends } => {
                self.log = path;
                self.log.iter().try_for_each(|log| match appends {
                    true => self.texts.append(log, "", steps_made),
                    false => self.texts.start_stream(log, &format!("{PROGRAM} {VERSION}\n")),
                })
            }
            Note::Write { path, text, appends: true } => self.texts.append(&path, &text, steps_made),
            Note::Write { path, text, appends: false } => self.texts.replace(&path, &text),
            Note::Start { path, text } => self.texts.start_stream(&path, &text),
        }
    }

    /// Prints the heading of the thermo table. The log of a run that `is_resumed` has it already.
    pub fn heading(&mut self, system: &mut System, is_resumed: bool) -> Result<()> {
        let columns = system.thermo_columns();
        let heading = Note::Say { text: system.thermo.header(&columns), on_screen: true, in_log: !is_resumed };
        self.print(vec![heading], system.clock.career.steps)
    }

    /// Adds a row to the table and to the series.
    pub fn row(&mut self, system: &mut System) -> Result<()> {
        self.latest = system.thermo_row()?;
        let clock = system.clock;
        let seconds = if clock.step == clock.started.1 { 0.0 } else { clock.started.0.elapsed().as_secs_f64() };
        let text = system.thermo.text(&self.latest, clock.step, seconds)?;
        let values = [vec![("time".into(), clock.time()), ("dt".into(), clock.dt)], self.latest.clone()].concat();
        self.machine.comm.on_root(|| {
            self.deliver(Note::everywhere(text), clock.career.steps)?;
            self.series.iter_mut().try_for_each(|series| series.append(clock.step, &values))
        })
    }

    /// The first step after the present one at which something is written.
    pub fn next_step(&self, system: &System) -> u64 {
        let step = system.clock.step;
        let intervals = self.dumps.intervals().chain([system.thermo.every]);
        let next = intervals.filter(|&every| every > 0).map(|every| (step + 1).next_multiple_of(every));
        next.fold(system.next_sample(step + 1), u64::min)
    }

    pub fn checkpoint(&mut self, system: &mut System, kept: usize, energy: Option<Baseline>) -> Result<()> {
        let (comm, trajectories, case) = (&self.machine.comm, self.dumps.sync()?, settings(self.script, system)?);
        let (rows, texts, record) = comm.on_root(|| {
            self.series.iter().try_for_each(Rows::sync)?;
            let rows = self.series.as_ref().map_or(self.inherited_rows, |series| series.count);
            Ok((rows, self.texts.sync()?, Some(self.folder.record.end_epoch(kept)?)))
        })?;
        let (memory, changes, dumps) = (system.memory(), self.changes.clone(), BTreeMap::new());
        let state = State { memory, case, changes, rows, dumps, trajectories, texts, record, energy };
        system.present()?;
        particles::write(comm, self.folder, system.clock.career.steps, kept, system.roll()?, &state)
    }

    /// Saves the state in which the solution has failed. That failure stays the run's, so any other is only logged.
    pub fn write_failed_state(&self, system: &mut System) {
        const COLUMNS: [&str; 11] = ["id", "type", "x", "y", "z", "vx", "vy", "vz", "fx", "fy", "fz"];
        let style = DumpStyle::Custom(COLUMNS.into_iter().filter_map(Column::named).collect());
        let settings = Some(DumpSettings::new(&self.folder.path, names::FAILED_DUMP, Group::ALL, style, 1));
        let dump = lammps::Dump { id: String::new(), serial: 0, settings, starts_at_once: true, delay: 0 };
        log_failed_state(self.dumps.write_once(system, &dump), &self.folder.path.join(names::FAILED_DUMP));
    }

    pub fn write_data(&self, system: &System, path: &Path, coefficients: &str) -> Result<()> {
        let (step, units) = (system.clock.step, system.units.name);
        let title = format!("LAMMPS data file via {PROGRAM} {VERSION}, timestep = {step}, units = {units}");
        let writer = DataFileWriter { roll: system.roll()?, style: system.style, title: &title, coefficients };
        writer.write(&system.comm, &self.machine.team, &self.folder.record.rewound(), path)
    }
}
