//! The job of a LAMMPS script. Each `run` or `minimize` is a segment, and the other commands come between them.

mod dumps;
mod plan;
mod prepare;
mod recorder;

pub use plan::plan;

use super::{Action, Interpreter, Run, Script, ScriptCheckpoint, System, TextOutput};
use crate::domain::Clock;
use crate::error::{Error, Result};
use crate::job::{DueAt, Job, LoopTimers, Pause, Segment, Summary, particles};
use crate::output::atoms::{PrintfFormat, PrintfValue};
use crate::particles::EngineStatistics;
use crate::simulation::health::DriftFailure;
use recorder::ScriptRecorder;
use std::path::PathBuf;
use std::time::{Duration, Instant};

type ResumedScript = particles::ResumeState<ScriptCheckpoint>;

struct ScriptJob<'a> {
    script: &'a Script,
    interpreter: Interpreter,
    recorder: ScriptRecorder<'a>,
    /// What the commands before the first action have printed, which had to wait until files could be written.
    held_text: Vec<TextOutput>,
    /// The first action that takes a step or writes a file. If it is a run, that is on the devices already.
    first_action: Option<Action>,
    is_resumed: bool,
    /// The number of runs in the script, for each path through its conditions that the dry run has tried.
    run_counts: Vec<u64>,
    run: ActiveRun,
}

#[derive(Default)]
struct ActiveRun {
    prints_report: bool,
    atoms: u64,
    first_step: u64,
    /// When the output of the first step had been written. LAMMPS leaves that out of its loop time too.
    began: Option<Instant>,
}

impl ScriptJob<'_> {
    /// Carries out one action of the script, and gives the segment if it is a run.
    fn perform(&mut self, action: Action, is_first: bool) -> Result<Option<Segment>> {
        let system = &mut self.interpreter.system;
        match action {
            Action::Text(text) => self.recorder.print(text, system.setup.clock.totals.steps)?,
            Action::WriteDump(dump) => self.recorder.dumps.write_once(system, &dump)?,
            Action::WriteData { path, coefficients } => self.recorder.write_data(system, &path, &coefficients)?,
            Action::Run(run) => {
                if !is_first {
                    system.launch(&self.recorder.observers.machine, self.script.arithmetic, &run, None)?;
                }
                return self.begin_run(&run, is_first && self.is_resumed).map(Some);
            }
        }
        Ok(None)
    }

    fn begin_run(&mut self, run: &Run, is_resumed: bool) -> Result<Segment> {
        let system = &mut self.interpreter.system;
        let (clock, atoms, statistics) = (system.setup.clock, system.atoms.count()?, system.dynamics().statistics());
        let (steps, is_final) = (clock.step..clock.span[1], self.run_counts.contains(&(clock.totals.runs + 1)));
        let segment = self.recorder.observers.begin_segment(statistics, atoms, steps, is_resumed, is_final);
        run.minimization.map_or(Ok(()), |criteria| system.start_minimizer(criteria))?;
        self.run = ActiveRun { prints_report: run.prints_report, atoms, first_step: clock.step, began: None };
        self.recorder.dumps.open_and_close(system)?;
        // The log of a resumed run has the heading already.
        let heading = TextOutput::Print { text: system.setup.thermo_header(), on_screen: true, in_log: !is_resumed };
        self.recorder.print(vec![heading], clock.totals.steps).map(|()| segment)
    }
}

impl Job for ScriptJob<'_> {
    fn next_segment(&mut self) -> Result<Option<Segment>> {
        self.recorder.print(std::mem::take(&mut self.held_text), self.interpreter.system.setup.clock.totals.steps)?;
        let mut is_first = self.first_action.is_some();
        while let Some(action) = if is_first { self.first_action.take() } else { self.interpreter.next_action()? } {
            if let Some(segment) = self.perform(action, is_first).map_err(|error| self.locate(error))? {
                return Ok(Some(segment));
            }
            is_first = false;
        }
        self.recorder.record_inputs(&mut self.interpreter.system).map(|()| None)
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
            system.sample()?;
            self.recorder.print(system.script.files.take_text(), system.setup.clock.totals.steps)?;
            self.recorder.dumps.write_due(system, false)?;
            if system.has_thermo_row() {
                self.recorder.write_row(system)?;
            }
        }
        self.run.began.get_or_insert_with(Instant::now);
        self.recorder.observers.energy.observe(system.setup.clock.step, pause, || system.conserved_energy())
    }

    fn save(&mut self, pause: Pause) -> Result<()> {
        if pause.has_checkpoint { self.recorder.checkpoint(&mut self.interpreter.system) } else { Ok(()) }
    }

    fn next_output(&self) -> DueAt {
        let (system, step) = (&self.interpreter.system, self.clock().step);
        let row_or_frame = system.next_row_or_sample().min(self.recorder.dumps.next_frame(step));
        self.recorder.observers.energy.next(step).or_sooner(DueAt::step(row_or_frame))
    }

    fn advance(&mut self, steps: u64, _: f64) -> Result<()> {
        self.interpreter.system.advance(steps)
    }

    fn end_segment(&mut self, is_stopping: bool, saving: Duration) -> Result<()> {
        let system = &mut self.interpreter.system;
        if !is_stopping {
            self.recorder.dumps.write_due(system, system.setup.clock.is_minimizing)?;
            if !system.has_thermo_row() {
                self.recorder.write_row(system)?;
            }
        }
        self.recorder.dumps.finish()?;
        // The loop time is to compare with that of LAMMPS, which writes no checkpoint unasked.
        let seconds = self.run.began.map_or(0.0, |began| began.elapsed().saturating_sub(saving).as_secs_f64());
        let statistics = system.dynamics().statistics();
        let text = closing_lines(system, &self.run, seconds, &statistics)?;
        self.recorder.observers.end_segment(statistics);
        self.recorder.print(vec![TextOutput::everywhere(text)], system.setup.clock.totals.steps)?;
        if is_stopping { self.recorder.record_inputs(system) } else { system.finish_run() }
    }

    fn locate(&self, error: Error) -> Error {
        error.at_place(&self.interpreter.place)
    }

    fn save_failed_state(&mut self, _: &Error) -> Result<Option<PathBuf>> {
        self.recorder.write_failed_state(&mut self.interpreter.system).map(Some)
    }

    fn close(&mut self) -> Result<()> {
        self.recorder.dumps.finish()
    }

    fn summarize(&mut self, summary: &mut Summary, timers: &LoopTimers) {
        let (script, system) = (self.script, &mut self.interpreter.system);
        (summary.case, summary.physics) = (script.name.clone(), "md");
        summary.results.push(("runs", system.setup.clock.totals.runs.into()));
        let atoms = system.atoms.count().unwrap_or(0);
        summary.problem = particles::problem(&script.settings(), script.arithmetic, system.setup.units.name, atoms);
        self.recorder.observers.summarize(summary, timers, "between_runs");
    }
}

/// The lines after the thermo table of a `run` that has taken `seconds`. Other programs look for LAMMPS's wording.
fn closing_lines(system: &System, run: &ActiveRun, seconds: f64, statistics: &EngineStatistics) -> Result<String> {
    const SECONDS_PER_DAY: f64 = 86_400.0;
    let (ranks, atoms, steps) = (system.comm.size(), run.atoms, system.setup.clock.step - run.first_step);
    let mut text = format!("Loop time of {seconds:.6} on {ranks} procs for {steps} steps with {atoms} atoms\n\n");
    if !run.prints_report {
        return Ok(text);
    }
    let minimization = system.atoms.simulation.as_ref().and_then(|md| md.minimizer().zip(md.stop_criterion()));
    if let Some((minimizer, criterion)) = minimization {
        let format = PrintfFormat::new("%18.15g")?;
        let divisor = if system.setup.prints_per_atom() { atoms.max(1) as f64 } else { 1.0 };
        let energies = minimizer.energies.map(|energy| format.text(PrintfValue::Float(energy / divisor))).join(" ");
        text += &format!(
            "Minimization stats:\n  Stopping criterion = {criterion}\n  Energy initial, next-to-last, final = \n    {energies}\n  \
             Force two-norm initial, final = {:.7e} {:.7e}\n  Iterations, force evaluations = {} {}\n\n",
            minimizer.force_norms[0], minimizer.force_norms[1], minimizer.iterations, minimizer.evaluations
        );
    } else if steps > 0 {
        let rate = steps as f64 / seconds;
        let per_day = rate * system.setup.clock.dt * SECONDS_PER_DAY;
        let in_nanoseconds = |per_day: f64| format!("{per_day:.3} ns/day, {:.3} hours/ns", 24.0 / per_day);
        let speed = match system.setup.units.name {
            "real" => in_nanoseconds(per_day * 1e-6),
            "metal" => in_nanoseconds(per_day * 1e-3),
            _ => format!("{per_day:.3} tau/day"),
        };
        let millions = 1e-6 * rate * atoms as f64;
        text += &format!("Performance: {speed}, {rate:.3} timesteps/s, {millions:.3} Matom-step/s\n\n");
    }
    let dangerous =
        if system.setup.lists.check { format!("= {}", statistics.dangerous_builds) } else { "not checked".into() };
    Ok(format!("{text}Neighbor list builds = {}\nDangerous builds {dangerous}\n", statistics.list_builds))
}
