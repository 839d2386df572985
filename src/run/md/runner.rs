//! The step loop of a run or a minimisation.

use super::recorder::Recorder;
use super::statement;
use crate::case::lammps::{Action, Interpreter, Note, Run, Script, System};
use crate::domain::Machine;
use crate::error::Result;
use crate::grid::Clock;
use crate::particles::{Goal, Minimizer, Statistics};
use crate::run::progress::Progress;
use crate::run::schedule::Moment;
use crate::run::stop::{Lookout, Reason};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// What this job has done, over all its runs.
#[derive(Default)]
pub struct Account {
    pub steps: u64,
    pub atom_steps: f64,
    pub stepping: Duration,
    /// Of the tables, dumps and fixes that sample.
    pub output: Duration,
    pub checkpoints: Duration,
    /// Of the latest run.
    pub statistics: Statistics,
}

pub struct Runner<'a> {
    script: &'a Script,
    pub machine: &'a Rc<Machine>,
    pub recorder: Recorder<'a>,
    lookout: Lookout<'a>,
    /// How many the script is expected to have.
    runs: u64,
    pub account: Account,
}

/// Every rank calls the methods.
impl<'a> Runner<'a> {
    pub fn new(
        script: &'a Script,
        machine: &'a Rc<Machine>,
        recorder: Recorder<'a>,
        lookout: Lookout<'a>,
        runs: u64,
    ) -> Self {
        Self { script, machine, recorder, lookout, runs, account: Account::default() }
    }

    /// Does the `first` action, which has been launched if it is a run, and all that follow.
    /// Gives the reason if it has stopped early.
    pub fn go_on(
        &mut self,
        interpreter: &mut Interpreter,
        first: Option<Action>,
        is_resumed: bool,
    ) -> Result<Option<Reason>> {
        let (mut action, mut is_first) = (first, true);
        while let Some(own) = action {
            let system = &mut interpreter.system;
            let done = match own {
                Action::Notes(notes) => self.recorder.print(notes).map(|()| None),
                Action::WriteDump(dump) => self.recorder.write_dump(system, &dump).map(|()| None),
                Action::WriteData { path, coefficients } => {
                    self.recorder.write_data(system, &path, &coefficients).map(|()| None)
                }
                Action::Run(run) if is_first => self.run(system, &run, is_resumed),
                Action::Run(run) => system
                    .launch(self.machine, self.script.arithmetic, &run, None)
                    .and_then(|()| self.run(system, &run, false)),
            };
            if let Some(reason) = done.map_err(|error| error.at(&interpreter.place))? {
                return Ok(Some(reason));
            }
            (action, is_first) = (interpreter.next_action()?, false);
        }
        Ok(None)
    }

    /// One that `is_resumed` has had the outputs of its present step.
    fn run(&mut self, system: &mut System, run: &Run, is_resumed: bool) -> Result<Option<Reason>> {
        let (start, [first, last], atoms) = (system.clock.step, system.clock.span, system.atoms()?);
        let statistics = system.dynamics().statistics();
        statement::log_layout(atoms, &statistics, &self.account.statistics);
        self.account.statistics = statistics;
        let minimizer = |goal| system.drive(|own| Minimizer::new(own, Goal { most_iterations: last - start, ..goal }));
        let (mut minimizer, mut criterion) = (run.goal.map(minimizer).transpose()?, None);
        self.recorder.follow_dumps(system)?;
        self.recorder.heading(system)?;
        let has_row = |step: u64, every: u64| step == first || (every > 0 && step.is_multiple_of(every));
        if !is_resumed {
            self.record(system, run, has_row(start, system.thermo.every))?;
        }

        let clock = |system: &System| Clock { step: system.clock.step, time: system.clock.time(), dt: system.clock.dt };
        // A bar would be in the way of the table.
        let mut progress = Progress::new(clock(system), Moment { step: last, ..Moment::NEVER }, false);
        let (mut began, mut latest_stretch) = (Instant::now(), (0, Duration::ZERO));
        let stop = loop {
            let step = system.clock.step;
            let look =
                self.lookout.look(latest_stretch, self.recorder.checkpoint_time, self.recorder.next_checkpoint())?;
            let has_ended = if minimizer.is_some() { criterion.is_some() } else { step == last };
            let stop = look.stop.filter(|_| !has_ended);
            // That of the last run lets a later job make it longer.
            let is_due = look.checkpoint
                || (has_ended && system.clock.career.runs + 1 == self.runs)
                || self.recorder.between_checkpoints(system).any(|every| step.is_multiple_of(every));
            if let Some(reason) = stop {
                tracing::info!("stopping at step {step} for {}, with a checkpoint", reason.name());
            }
            if stop.is_some() || (is_due && step > start && self.script.checkpoints.is_some()) {
                let saving = Instant::now();
                self.recorder.checkpoint(system)?;
                self.account.checkpoints += saving.elapsed();
                // The loop time is to compare with that of LAMMPS, which writes no checkpoint unasked.
                began += saving.elapsed();
            }
            if has_ended || stop.is_some() {
                break stop;
            }
            progress.show(clock(system));
            let (steps, stepping) =
                (look.stretch.min(last.min(self.recorder.next_step(system)) - step), Instant::now());
            match &mut minimizer {
                Some(minimizer) => criterion = system.drive(|dynamics| minimizer.iterate(dynamics))?,
                None => system.drive(|dynamics| dynamics.advance(steps))?,
            }
            latest_stretch = (system.clock.step - step, stepping.elapsed());
            self.account.steps += latest_stretch.0;
            self.account.atom_steps += latest_stretch.0 as f64 * atoms as f64;
            self.account.stepping += latest_stretch.1;
            if system.clock.step > step {
                self.record(system, run, has_row(system.clock.step, system.thermo.every))?;
            }
        };
        if stop.is_none() {
            self.recorder.frames(system, minimizer.is_some())?;
            if !has_row(system.clock.step, system.thermo.every) {
                self.recorder.row(system)?;
            }
        }
        let seconds = (began.elapsed().as_secs_f64(), system.clock.step - start);
        self.account.statistics = system.dynamics().statistics();
        let mut text = statement::loop_time(system, seconds, atoms);
        if run.reports {
            text += &statement::report(
                system,
                seconds,
                atoms,
                minimizer.as_ref().zip(criterion),
                &self.account.statistics,
            )?;
        }
        self.recorder.print(vec![Note::everywhere(text)])?;
        if stop.is_none() {
            system.land()?;
        }
        Ok(stop)
    }

    /// Writes what is due at the present step.
    fn record(&mut self, system: &mut System, run: &Run, has_row: bool) -> Result<()> {
        let start = Instant::now();
        if run.goal.is_none() {
            system.sample()?;
            self.recorder.print(system.take_notes())?;
        }
        self.recorder.frames(system, false)?;
        if has_row {
            self.recorder.row(system)?;
        }
        self.account.output += start.elapsed();
        Ok(())
    }
}
