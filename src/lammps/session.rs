//! A script under a program's control: the program gives further commands and asks for steps, and no file is written.

use super::clock::LAST_STEP;
use super::{Action, Interpreter, Run, Script, System, TextOutput};
use crate::domain::{Clock, Machine};
use crate::error::{Error, Result};
use crate::particles::Arithmetic;
use crate::simulation::{MdDriver, MdSimulation};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

/// Steps that are asked for outside a command belong to an open run, which has no last step. The next command ends it.
pub struct ScriptSession {
    pub interpreter: Interpreter,
    machine: Rc<Machine>,
    arithmetic: Arithmetic,
    /// The steps between which the script's first run would have ramped its fixes. Open runs use the same ramp.
    ramp: Option<[u64; 2]>,
    /// The step of the current run's latest thermo row, once its table has begun.
    latest_row: Option<u64>,
    /// What a job would have printed on the screen.
    output: String,
}

impl ScriptSession {
    /// Carries `script` out as far as its first run with steps, and returns the number of those steps if there is one.
    pub fn open(script: &Script, machine: &Rc<Machine>) -> Result<(Self, Option<u64>)> {
        Self::open_changed(script, machine, &mut |_| Ok(()))
    }

    /// The same, but the system gets a `change` just before the first run or minimisation.
    pub fn open_changed(
        script: &Script,
        machine: &Rc<Machine>,
        change: &mut dyn FnMut(&mut System) -> Result<()>,
    ) -> Result<(Self, Option<u64>)> {
        let mut change = Some(change);
        let mut interpreter = Interpreter::new(script, &machine.comm, &Path::new("out").join(&script.name))?;
        interpreter.system.script.files.drops_outputs = true;
        interpreter.system.script.files.threads = machine.team.threads();
        let (machine, arithmetic, mut steps) = (machine.clone(), script.arithmetic, None);
        let mut session = Self { interpreter, machine, arithmetic, ramp: None, latest_row: None, output: "".into() };
        while let Some(run) = session.next_run()? {
            change.take().map_or(Ok(()), |change| change(session.system()))?;
            let clock = session.system().setup.clock;
            if run.minimization.is_none() && clock.span[1] > clock.step {
                (steps, session.ramp) = (Some(clock.span[1] - clock.step), Some(clock.ramp));
                break;
            }
            session.execute_run(&run)?;
        }
        session.system().setup.dumps.clear();
        for path in std::mem::take(&mut session.system().script.files.outputs) {
            session.output += &format!("{} is not written\n", path.display());
        }
        Ok((session, steps))
    }

    /// Begins an open run, unless one is under way.
    pub fn start(&mut self) -> Result<()> {
        if self.is_running() {
            return Ok(());
        }
        self.interpreter.replace_text("step", &format!("run {LAST_STEP} upto"))?;
        let run = self.next_run()?.expect("the command is a run");
        let system = &mut self.interpreter.system;
        system.setup.clock.ramp = self.ramp.unwrap_or([system.setup.clock.step; 2]);
        system.launch(&self.machine, self.arithmetic, &run, None)
    }

    fn system(&mut self) -> &mut System {
        &mut self.interpreter.system
    }

    fn is_running(&self) -> bool {
        self.md().is_some_and(MdSimulation::is_running)
    }

    /// Carries commands out until one is a run or a minimisation. What they would write to files is dropped.
    fn next_run(&mut self) -> Result<Option<Run>> {
        loop {
            match self.interpreter.next_action()? {
                Some(Action::Run(run)) => return Ok(Some(run)),
                Some(Action::Text(texts)) => self.keep_screen_text(texts),
                Some(Action::WriteDump(_) | Action::WriteData { .. }) => {}
                None => return Ok(None),
            }
        }
    }

    fn keep_screen_text(&mut self, texts: Vec<TextOutput>) {
        for text in texts {
            if let TextOutput::Print { text, on_screen: true, .. } = text {
                self.output += &text;
            }
        }
    }

    /// Takes a `run` or a `minimize` from its launch to its end.
    fn execute_run(&mut self, run: &Run) -> Result<()> {
        let system = &mut self.interpreter.system;
        let launched = system.launch(&self.machine, self.arithmetic, run, None);
        launched
            .and_then(|()| run.minimization.map_or(Ok(()), |criteria| system.start_minimizer(criteria)))
            .and_then(|()| self.advance_to(u64::MAX))
            .and_then(|()| self.end_run())
            .map_err(|error| error.at_place(&self.interpreter.place))
    }

    /// Advances the current run to the step `end`, or to its own end if that comes first.
    fn advance_to(&mut self, end: u64) -> Result<()> {
        if self.latest_row.is_none() {
            self.output += &self.interpreter.system.setup.thermo_header();
            self.observe()?;
        }
        loop {
            let system = self.system();
            let clock = system.setup.clock;
            if clock.step >= end || system.has_run_ended() {
                return Ok(());
            }
            system.advance(system.next_row_or_sample().min(end).min(clock.span[1]) - clock.step)?;
            self.observe()?;
        }
    }

    /// Lets the fixes sample the current step, and adds a row to the thermo table if the step has one.
    fn observe(&mut self) -> Result<()> {
        let system = self.system();
        system.sample()?;
        let (texts, has_row) = (system.script.files.take_text(), system.has_thermo_row());
        self.keep_screen_text(texts);
        if has_row { self.add_row() } else { Ok(()) }
    }

    fn add_row(&mut self) -> Result<()> {
        let system = &mut self.interpreter.system;
        let (row, clock) = (system.output_evaluator().thermo_row()?, system.setup.clock);
        self.output += &system.setup.thermo.text(&row, clock.step, clock.seconds())?;
        self.latest_row = Some(clock.step);
        Ok(())
    }

    /// Ends the current run, if there is one, and adds its last thermo row.
    fn end_run(&mut self) -> Result<()> {
        if self.is_running() {
            if self.latest_row.is_some_and(|step| step != self.clock().step) {
                self.add_row()?;
            }
            self.system().finish_run()?;
        }
        self.latest_row = None;
        // No checkpoint will need the journal, which would grow with every call.
        self.system().atoms.journal().map(std::mem::take);
        Ok(())
    }

    /// Takes the atoms off the devices after a failure, so that they can be set anew.
    fn abandon_run(&mut self) {
        // If even the download fails, the host keeps the atoms that it has.
        let _ = self.system().atoms.current();
        self.system().atoms.invalidate_forces();
        self.latest_row = None;
    }

    fn execute_to_end(&mut self) -> Result<()> {
        while let Some(run) = self.next_run()? {
            self.execute_run(&run)?;
        }
        // The dry run may not have taken the same branches.
        refuse_files(&self.system().script.files.outputs)
    }
}

fn refuse_files(outputs: &BTreeSet<PathBuf>) -> Result<()> {
    let refusal = |path: &PathBuf| Error::input("a simulation writes no files; `solver` does").at(path.display());
    outputs.first().map(refusal).map_or(Ok(()), Err)
}

impl MdDriver for ScriptSession {
    fn md(&self) -> Option<&MdSimulation> {
        self.interpreter.system.atoms.simulation.as_ref()
    }

    fn md_mut(&mut self) -> Option<&mut MdSimulation> {
        self.system().atoms.simulation.as_mut()
    }

    fn clock(&self) -> Clock {
        self.interpreter.system.clock()
    }

    /// A dry run finds most mistakes while the open run can still go on. A later failure is undone from a copy.
    fn command(&mut self, lines: &str) -> Result<()> {
        self.interpreter.replace_text("command", lines)?;
        refuse_files(&self.interpreter.dry_run(None)?.outputs)?;
        self.end_run().inspect_err(|_| self.abandon_run())?;
        let (before, printed) = (self.interpreter.clone(), self.output.len());
        self.execute_to_end().inspect_err(|_| {
            (self.interpreter, self.latest_row) = (before, None);
            self.output.truncate(printed);
        })
    }

    fn step(&mut self, count: u64) -> Result<()> {
        self.start()?;
        self.advance_to(self.clock().step.saturating_add(count)).inspect_err(|_| self.abandon_run())
    }

    fn suspend(&mut self) -> Result<()> {
        self.end_run().inspect_err(|_| self.abandon_run()).map(|()| self.system().atoms.invalidate_forces())
    }

    fn forces(&mut self) -> Result<Vec<[f64; 3]>> {
        self.start()?;
        self.system().simulation().gather(|_, atom| atom.force)
    }

    fn thermo(&mut self, name: &str) -> Result<f64> {
        self.start()?;
        self.system().output_evaluator().scalar(name)
    }

    fn take_output(&mut self) -> String {
        std::mem::take(&mut self.output)
    }
}
