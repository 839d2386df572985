//! All that a script's job writes: its thermo table, log, series, dumps and checkpoints.

use super::dumps::OpenDumps;
use crate::domain::Machine;
use crate::error::Result;
use crate::job::particles::{ParticleJobState, ParticleObservers};
use crate::job::stdout::show;
use crate::lammps::{DryRunReport, DumpDefinition, Script, System, TextOutput};
use crate::output::atoms::{DataFileWriter, DumpColumn, DumpSettings, DumpStyle};
use crate::output::checkpoint::CaseValues;
use crate::output::{Folder, PROGRAM, TextFiles, VERSION, names};
use crate::particles::Group;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Every rank calls the methods.
pub struct ScriptRecorder<'a> {
    script: &'a Script,
    pub observers: ParticleObservers<'a>,
    /// Only rank 0 uses the text files and the path of the log.
    texts: TextFiles,
    log: Option<PathBuf>,
    pub dumps: OpenDumps,
}

/// The values of the case, with the checksums of all files that the script has read. Every rank calls this.
pub fn settings_with_inputs(script: &Script, system: &mut System) -> Result<CaseValues> {
    let mut settings = script.settings();
    settings.extend(system.script.files.input_settings(&system.comm)?);
    Ok(settings)
}

impl<'a> ScriptRecorder<'a> {
    /// Opens the files. A `resumed` job continues with those of its checkpoint, at which `system` stands.
    pub fn open(
        script: &'a Script,
        machine: &Rc<Machine>,
        folder: &'a Folder,
        system: &System,
        dry_run: &DryRunReport,
        resumed: Option<&super::ResumedScript>,
    ) -> Result<Self> {
        let &Script { has_series, checkpoints, max_drift, .. } = script;
        let observers = ParticleObservers::open(machine, folder, has_series, checkpoints, max_drift, resumed)?;
        let text_lengths = match resumed.map(|resumed| &resumed.state) {
            // A checkpoint of version 0.1.0 has only the lengths of its text files, which are cut back to those.
            // Without a record nothing shows who has written the rest, so that moves to `previous-N`.
            Some(state) if state.record.is_none() => {
                let cut = |path: &PathBuf| {
                    let name = path.strip_prefix(&folder.path).unwrap_or(path).to_string_lossy();
                    state.texts.get(&*name).map_or(Ok(()), |&length| folder.record.cut(path, length, false))
                };
                machine.comm.on_root(|| dry_run.outputs.iter().try_for_each(cut)).map(|()| Default::default())?
            }
            state => state.map(|state| state.texts.clone()).unwrap_or_default(),
        };
        let mut dumps = OpenDumps::new(machine, folder);
        resumed.map_or(Ok(()), |resumed| dumps.resume(system, resumed))?;
        Ok(Self { script, observers, texts: TextFiles::new(&folder.record, text_lengths), log: None, dumps })
    }

    /// Writes `outputs` to the screen and to their files. `steps_made` counts the steps of all runs so far.
    pub fn print(&mut self, outputs: Vec<TextOutput>, steps_made: u64) -> Result<()> {
        if outputs.is_empty() {
            return Ok(());
        }
        for output in &outputs {
            if let TextOutput::Write { path, .. } = output {
                self.dumps.finish_file(path)?;
            }
        }
        let machine = self.observers.machine.clone();
        machine.comm.on_root(|| outputs.into_iter().try_for_each(|output| self.write_text(output, steps_made)))
    }

    fn write_text(&mut self, output: TextOutput, steps_made: u64) -> Result<()> {
        match output {
            TextOutput::Print { text, on_screen, in_log } => {
                self.log.iter().filter(|_| in_log).try_for_each(|log| self.texts.append(log, &text, steps_made))?;
                if on_screen { show(&text) } else { Ok(()) }
            }
            TextOutput::Log { path, appends } => {
                self.log = path;
                self.log.iter().try_for_each(|log| match appends {
                    true => self.texts.append(log, "", steps_made),
                    false => self.texts.start_stream(log, &format!("{PROGRAM} {VERSION}\n")),
                })
            }
            TextOutput::Write { path, text, appends: true } => self.texts.append(&path, &text, steps_made),
            TextOutput::Write { path, text, appends: false } => self.texts.replace(&path, &text),
            TextOutput::Start { path, text } => self.texts.start_stream(&path, &text),
        }
    }

    /// Adds a row to the thermo table and to the time series.
    pub fn write_row(&mut self, system: &mut System) -> Result<()> {
        self.observers.latest = system.output_evaluator().thermo_row()?;
        let clock = system.setup.clock;
        let text = system.setup.thermo.text(&self.observers.latest, clock.step, clock.seconds())?;
        let now = system.clock();
        system.comm.on_root(|| {
            self.write_text(TextOutput::everywhere(text), clock.totals.steps)?;
            self.observers.append_latest(now)
        })
    }

    /// Enters further input files in the record, which a branch that the dry run did not take may have read.
    pub fn record_inputs(&self, system: &mut System) -> Result<()> {
        let (settings, folder) = (settings_with_inputs(self.script, system)?, self.observers.folder);
        if settings == folder.settings { Ok(()) } else { system.comm.on_root(|| folder.set_settings(settings)) }
    }

    /// Flushes all other files to disk, and then writes a checkpoint.
    pub fn checkpoint(&mut self, system: &mut System) -> Result<()> {
        let (trajectories, case) = (self.dumps.sync()?, settings_with_inputs(self.script, system)?);
        let texts = system.comm.on_root(|| self.texts.sync())?;
        let state =
            ParticleJobState { case, trajectories, texts, ..self.observers.checkpoint_state(system.checkpoint())? };
        self.observers.write_checkpoint(state.memory.totals.steps, system.simulation().atoms_with_columns()?, &state)
    }

    /// Dumps the atoms of a solution that has failed, and gives the file's path.
    pub fn write_failed_state(&self, system: &mut System) -> Result<PathBuf> {
        const COLUMNS: [&str; 11] = ["id", "type", "x", "y", "z", "vx", "vy", "vz", "fx", "fy", "fz"];
        let style = DumpStyle::Custom(COLUMNS.into_iter().filter_map(DumpColumn::named).collect());
        let settings = Some(DumpSettings::new(&self.observers.folder.path, names::FAILED_DUMP, Group::ALL, style, 1));
        let dump = DumpDefinition { id: String::new(), serial: 0, settings, starts_at_once: true, delay: 0 };
        self.dumps.write_once(system, &dump).map(|()| self.observers.folder.path.join(names::FAILED_DUMP))
    }

    pub fn write_data(&self, system: &System, path: &Path, coefficients: &str) -> Result<()> {
        let (step, units, style) = (system.setup.clock.step, system.setup.units.name, system.setup.atom_style);
        let title = format!("LAMMPS data file via {PROGRAM} {VERSION}, timestep = {step}, units = {units}");
        let writer = DataFileWriter { atoms: system.atoms.host()?, style, title: &title, coefficients };
        writer.write(&self.observers.machine, &self.observers.folder.record.rewound(), path)
    }
}
