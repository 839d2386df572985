//! The front end for LAMMPS scripts, and for the case files of molecular dynamics.

use super::trial::{Trial, TrialResult};
use super::{FrontEnd, Input, PlanReport};
use crate::comm::Communicator;
use crate::domain::Machine;
use crate::error::{Error, Result};
use crate::input::document::Document;
use crate::job::grid::plan::Cluster;
use crate::job::{Ending, JobContext};
use crate::lammps::{Action, Interpreter, Run, Script, job};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

pub(super) const FRONT_END: FrontEnd = FrontEnd {
    takes: |physics| physics == "md",
    read: |document, options| {
        let case = ScriptCase { document, ignored_options: options.to_vec() };
        case.script()?;
        Ok(Arc::new(case))
    },
};

/// A valid script. It is kept as its keys, which unlike a [`Script`] can be shared between threads.
struct ScriptCase {
    document: Document,
    ignored_options: Vec<String>,
}

impl ScriptCase {
    fn script(&self) -> Result<Script> {
        let mut script = Script::new(&self.document)?;
        script.passed_over.clone_from(&self.ignored_options);
        Ok(script)
    }
}

impl Input for ScriptCase {
    fn document(&self) -> &Document {
        &self.document
    }

    fn run(&self, context: &JobContext) -> Result<Ending> {
        crate::job::run(&self.script()?, context)
    }

    fn plan(&self, comm: &Communicator, cluster: Cluster) -> Result<PlanReport> {
        job::plan(&self.script()?, comm, cluster.ranks, cluster.devices_per_rank).map(PlanReport::of)
    }

    fn study_case(&self, _: bool) -> Result<String> {
        let script = self.script()?;
        job::plan(&script, &Communicator::single(), 1, 1).map(|_| script.resolved())
    }

    /// Times the first run that has steps.
    fn time_trial(&self, trial: &Trial) -> Result<TrialResult> {
        let (script, began) = (self.script()?, Instant::now());
        let machine = Rc::new(Machine::new(trial.comm, trial.placement)?);
        let mut interpreter = Interpreter::new(&script, trial.comm, self.document.folder())?;
        let run = reach_run(&mut interpreter, &script, &machine).map_err(|error| error.at(trial.name))?;
        let system = &mut interpreter.system;
        if trial.copies() != [1; 3] {
            system.replicate(trial.copies())?;
        }
        let [first, last] = system.setup.clock.span;
        system.setup.clock.ramp[1] = system.setup.clock.ramp[1].max(first + trial.warm_up_steps + trial.steps);
        match system.launch(&machine, script.arithmetic, &Run { continues: false, ..run }, None) {
            Ok(()) => trial.time_atoms(system.dynamics(), began, last - first),
            Err(error) => TrialResult::of_failed_start(error),
        }
    }
}

/// Carries out all that comes before that run.
fn reach_run(interpreter: &mut Interpreter, script: &Script, machine: &Rc<Machine>) -> Result<Run> {
    loop {
        let action =
            interpreter.next_action()?.ok_or_else(|| Error::input("the case has no run with steps to time"))?;
        let (Action::Run(run), system) = (action, &mut interpreter.system) else { continue };
        if run.goal.is_none() && system.setup.clock.span[1] > system.setup.clock.span[0] {
            return Ok(run);
        }
        system.launch(machine, script.arithmetic, &run, None)?;
        if let Some(goal) = run.goal {
            system.start_minimizer(goal)?;
            while !system.has_run_ended() {
                system.advance(1)?;
            }
        }
        system.finish_run()?;
    }
}
