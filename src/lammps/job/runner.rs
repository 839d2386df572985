//! The runs and minimisations of a script, and what comes between them.

use super::recorder::Recorder;
use super::statement;
use crate::domain::{Clock, Machine};
use crate::error::Result;
use crate::job::particles::{Baseline, Course, Driver, Energy, log_layout};
use crate::job::stop::Reason;
use crate::lammps::{Action, Interpreter, Note, Run, Script, System};
use crate::particles::{Goal, Minimizer};
use std::rc::Rc;
use std::time::Instant;

pub struct Runner<'a> {
    pub script: &'a Script,
    pub machine: &'a Rc<Machine>,
    pub recorder: Recorder<'a>,
    pub driver: Driver<'a>,
    /// How many the script may have, as its conditions fall.
    pub runs: Vec<u64>,
}

/// One that is under way.
struct Running<'a, 'b> {
    system: &'a mut System,
    recorder: &'a mut Recorder<'b>,
    minimizer: Option<Minimizer>,
    criterion: Option<&'static str>,
}

pub fn clock(system: &System) -> Clock {
    Clock { step: system.clock.step, time: system.clock.time(), dt: system.clock.dt }
}

/// Every rank calls the methods.
impl Runner<'_> {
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
                Action::Notes(notes) => self.recorder.print(notes, system.clock.career.steps).map(|()| None),
                Action::WriteDump(dump) => self.recorder.dumps.write_once(system, &dump).map(|()| None),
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
        let (start, last, atoms) = (system.clock.step, system.clock.span[1], system.atoms()?);
        let (statistics, driver) = (system.dynamics().statistics(), &mut self.driver);
        log_layout(atoms, &statistics, &driver.account.statistics);
        driver.account.statistics = statistics;
        let minimizer = |goal| system.drive(|own| Minimizer::new(own, Goal { most_iterations: last - start, ..goal }));
        let minimizer = run.goal.map(minimizer).transpose()?;
        let is_final = self.runs.contains(&(system.clock.career.runs + 1));
        self.recorder.dumps.follow(system)?;
        self.recorder.heading(system, is_resumed)?;
        let mut running = Running { system, recorder: &mut self.recorder, minimizer, criterion: None };
        if !is_resumed {
            driver.record(&mut running)?;
        }

        let (began, saving) = (Instant::now(), driver.account.checkpoints);
        let stop = driver.drive(&mut running, atoms, last, is_final)?;
        let (has_row, Running { minimizer, criterion, .. }) = (running.has_row(), running);
        if stop.is_none() {
            self.recorder.dumps.write_due(system, minimizer.is_some())?;
            if !has_row {
                self.recorder.row(system)?;
            }
        }
        // The loop time is to compare with that of LAMMPS, which writes no checkpoint unasked.
        let looping = began.elapsed().saturating_sub(driver.account.checkpoints - saving);
        let seconds = (looping.as_secs_f64(), system.clock.step - start);
        driver.account.statistics = system.dynamics().statistics();
        let mut text = statement::loop_time(system, seconds, atoms);
        if run.reports {
            let minimization = minimizer.as_ref().zip(criterion);
            text += &statement::report(system, seconds, atoms, minimization, &driver.account.statistics)?;
        }
        self.recorder.print(vec![Note::everywhere(text)], system.clock.career.steps)?;
        if stop.is_none() {
            system.land()?;
        }
        Ok(stop)
    }
}

impl Running<'_, '_> {
    fn has_row(&self) -> bool {
        let (clock, every) = (self.system.clock, self.system.thermo.every);
        clock.step == clock.span[0] || (every > 0 && clock.step.is_multiple_of(every))
    }
}

impl Course for Running<'_, '_> {
    fn clock(&self) -> Clock {
        clock(self.system)
    }

    fn has_ended(&self) -> bool {
        let clock = self.system.clock;
        if self.minimizer.is_some() { self.criterion.is_some() } else { clock.step == clock.span[1] }
    }

    fn advance(&mut self, steps: u64) -> Result<()> {
        let steps = steps.min(self.recorder.next_step(self.system) - self.system.clock.step);
        match &mut self.minimizer {
            Some(minimizer) => {
                self.system.drive(|dynamics| minimizer.iterate(dynamics)).map(|own| self.criterion = own)
            }
            None => self.system.drive(|dynamics| dynamics.advance(steps)),
        }
    }

    fn record(&mut self) -> Result<()> {
        if self.minimizer.is_none() {
            self.system.sample()?;
            self.recorder.print(self.system.take_notes(), self.system.clock.career.steps)?;
        }
        self.recorder.dumps.write_due(self.system, false)?;
        if self.has_row() { self.recorder.row(self.system) } else { Ok(()) }
    }

    fn checkpoint(&mut self, kept: usize, energy: Option<Baseline>) -> Result<()> {
        self.recorder.checkpoint(self.system, kept, energy)
    }

    fn energy(&mut self) -> Result<Option<Energy>> {
        Ok(self.system.conserved_energy()?.map(|energy| Energy { total: energy.total, kinetic: energy.kinetic }))
    }
}
