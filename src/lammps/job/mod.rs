//! The job of a LAMMPS script. Each `run` or `minimize` is a segment, and the other commands are carried out between them.

mod dumps;
mod plan;
mod prepare;
mod recorder;
mod statement;

pub use plan::plan;

use super::{Action, Interpreter, Run, Script, TextOutput};
use crate::domain::{Clock, Machine};
use crate::error::{Error, Result};
use crate::job::particles::{self, Energy, EnergyMonitor, ParticleSummary};
use crate::job::{DueAt, Job, LoopTimers, Pause, Segment, Summary};
use crate::particles::Statistics;
use crate::simulation::health::DriftFailure;
use recorder::ScriptRecorder;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

struct ScriptJob<'a> {
    script: &'a Script,
    machine: Rc<Machine>,
    interpreter: Interpreter,
    recorder: ScriptRecorder<'a>,
    /// What the set-up has left for the time when files can be written.
    opening: Option<Opening>,
    /// The number of runs in the script, for each way through its conditions that the dry run has tried.
    run_counts: Vec<u64>,
    run: ActiveRun,
    energy: EnergyMonitor,
    /// The counts of the latest run.
    statistics: Statistics,
}

struct Opening {
    /// What the commands before the first action have printed.
    notes: Vec<TextOutput>,
    /// The first action that takes a step or writes a file. A run is on the devices already.
    action: Option<Action>,
    is_resumed: bool,
}

/// The `run` or `minimize` that is under way.
#[derive(Default)]
struct ActiveRun {
    /// Whether the run ends with a report on its speed and its neighbour lists.
    reports: bool,
    atoms: u64,
    first_step: u64,
    /// When the output of the first step had been written. LAMMPS leaves that out of its loop time too.
    began: Option<Instant>,
}

impl ScriptJob<'_> {
    /// Carries out one action of the script, and gives the segment if it is a run. The first run is launched already.
    fn act(&mut self, action: Action, is_launched: bool, is_resumed: bool) -> Result<Option<Segment>> {
        let system = &mut self.interpreter.system;
        match action {
            Action::Text(notes) => self.recorder.print(notes, system.setup.clock.totals.steps)?,
            Action::WriteDump(dump) => self.recorder.dumps.write_once(system, &dump)?,
            Action::WriteData { path, coefficients } => self.recorder.write_data(system, &path, &coefficients)?,
            Action::Run(run) => {
                if !is_launched {
                    system.launch(&self.machine, self.script.arithmetic, &run, None)?;
                }
                return self.begin_run(&run, is_resumed).map(Some);
            }
        }
        Ok(None)
    }

    fn begin_run(&mut self, run: &Run, is_resumed: bool) -> Result<Segment> {
        let system = &mut self.interpreter.system;
        let (first_step, last_step, atoms) =
            (system.setup.clock.step, system.setup.clock.span[1], system.atoms.count()?);
        let statistics = system.dynamics().statistics();
        particles::log_layout(atoms, &statistics, &self.statistics);
        self.statistics = statistics;
        run.goal.map_or(Ok(()), |goal| system.start_minimizer(goal))?;
        self.run = ActiveRun { reports: run.reports, atoms, first_step, began: None };
        self.recorder.dumps.follow(system)?;
        self.recorder.print_heading(system, is_resumed)?;
        let is_final = self.run_counts.contains(&(system.setup.clock.totals.runs + 1));
        let segment = particles::segment(atoms, last_step, is_resumed, is_final);
        self.energy.begin_segment(&segment, first_step);
        Ok(segment)
    }
}

impl Job for ScriptJob<'_> {
    fn next_segment(&mut self) -> Result<Option<Segment>> {
        if let Some(Opening { notes, action, is_resumed }) = self.opening.take() {
            self.recorder.print(notes, self.interpreter.system.setup.clock.totals.steps)?;
            let Some(action) = action else {
                return self.recorder.note_inputs(&mut self.interpreter.system).map(|()| None);
            };
            if let Some(segment) = self.act(action, true, is_resumed).map_err(|error| self.locate(error))? {
                return Ok(Some(segment));
            }
        }
        while let Some(action) = self.interpreter.next_action()? {
            if let Some(segment) = self.act(action, false, false).map_err(|error| self.locate(error))? {
                return Ok(Some(segment));
            }
        }
        self.recorder.note_inputs(&mut self.interpreter.system).map(|()| None)
    }

    fn clock(&self) -> Clock {
        self.interpreter.system.clock()
    }

    fn has_ended(&self) -> bool {
        self.interpreter.system.has_run_ended()
    }

    fn observe(&mut self, pause: Pause) -> Result<Option<DriftFailure>> {
        let system = &mut self.interpreter.system;
        if pause.is_new_step {
            if !system.setup.clock.is_minimizing {
                system.sample()?;
                self.recorder.print(system.script.files.take_text(), system.setup.clock.totals.steps)?;
            }
            self.recorder.dumps.write_due(system, false)?;
            if system.has_thermo_row() {
                self.recorder.write_row(system)?;
            }
        }
        self.run.began.get_or_insert_with(Instant::now);
        let step = system.setup.clock.step;
        let energy = if self.energy.is_due(step, pause) { system.conserved_energy()? } else { None };
        Ok(energy.and_then(|energy| self.energy.check(Energy { total: energy.total, kinetic: energy.kinetic }, step)))
    }

    fn save(&mut self, pause: Pause) -> Result<()> {
        if pause.has_checkpoint {
            self.recorder.checkpoint(&mut self.interpreter.system, self.energy.baseline)
        } else {
            Ok(())
        }
    }

    fn next_output(&self) -> DueAt {
        let system = &self.interpreter.system;
        self.energy.next(system.setup.clock.step).or_sooner(DueAt::step(self.recorder.next_step(system)))
    }

    fn advance(&mut self, steps: u64, _: f64) -> Result<()> {
        self.interpreter.system.advance(steps)
    }

    fn end_segment(&mut self, is_stopping: bool, saving: Duration) -> Result<()> {
        let system = &mut self.interpreter.system;
        let ActiveRun { reports, atoms, first_step, began } = std::mem::take(&mut self.run);
        self.energy.end_segment();
        if !is_stopping {
            self.recorder.dumps.write_due(system, system.setup.clock.is_minimizing)?;
            if !system.has_thermo_row() {
                self.recorder.write_row(system)?;
            }
        }
        // The loop time is to compare with that of LAMMPS, which writes no checkpoint unasked.
        let seconds = began.map_or(0.0, |began| began.elapsed().saturating_sub(saving).as_secs_f64());
        let timing = statement::LoopTiming { seconds, steps: system.setup.clock.step - first_step, atoms };
        self.statistics = system.dynamics().statistics();
        let mut text = timing.line(system);
        if reports {
            text += &timing.report(system, &self.statistics)?;
        }
        self.recorder.print(vec![TextOutput::everywhere(text)], system.setup.clock.totals.steps)?;
        if is_stopping { self.recorder.note_inputs(system) } else { system.finish_run() }
    }

    fn locate(&self, error: Error) -> Error {
        error.at_place(&self.interpreter.place)
    }

    fn save_failed_state(&mut self, _: &Error) -> Result<Option<PathBuf>> {
        self.recorder.write_failed_state(&mut self.interpreter.system).map(Some)
    }

    fn summarize(&mut self, summary: &mut Summary, timers: &LoopTimers) {
        let (script, system) = (self.script, &mut self.interpreter.system);
        (summary.case, summary.physics) = (script.name.clone(), "md");
        summary.diagnostics = self.recorder.latest.clone();
        summary.results.push(("runs", system.setup.clock.totals.runs.into()));
        let particles = ParticleSummary {
            settings: script.settings(),
            precision: script.arithmetic,
            units: system.setup.units.name,
            atoms: system.atoms.count().unwrap_or(0),
            energy: &self.energy,
            statistics: &self.statistics,
            remainder: "between_runs",
        };
        particles.add_to(summary, &self.machine, timers);
    }
}
