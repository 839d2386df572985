//! The front end for LAMMPS scripts, and for the case files of molecular dynamics.

use super::trial::{Trial, TrialResult};
use super::{CaseInput, PlanReport};
use crate::comm::Communicator;
use crate::domain::Machine;
use crate::error::{Error, Result};
use crate::input::document::Document;
use crate::job::grid::plan::Cluster;
use crate::job::{JobContext, Summary};
use crate::lammps::{Script, ScriptSession, job};
use crate::simulation::MdDriver;
use std::rc::Rc;
use std::time::Instant;

/// A valid script. It is kept as its keys, which unlike a [`Script`] can be shared between threads.
pub struct ScriptCase {
    document: Document,
    ignored_options: Vec<String>,
}

impl ScriptCase {
    pub fn new(document: Document, ignored_options: &[String]) -> Result<Self> {
        let case = Self { document, ignored_options: ignored_options.to_vec() };
        case.script().map(|_| case)
    }

    fn script(&self) -> Result<Script> {
        let mut script = Script::new(&self.document)?;
        script.passed_over.clone_from(&self.ignored_options);
        Ok(script)
    }
}

impl CaseInput for ScriptCase {
    fn document(&self) -> &Document {
        &self.document
    }

    fn run(&self, context: &JobContext) -> Result<Summary> {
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
        let (began, machine) = (Instant::now(), Rc::new(Machine::new(trial.comm, trial.placement)?));
        let (mut session, steps) =
            ScriptSession::open(&self.script()?, &machine).map_err(|error| error.at(trial.name))?;
        let steps = steps.ok_or_else(|| Error::input("the case has no run with steps to time").at(trial.name))?;
        if trial.copies() != [1; 3] {
            session.interpreter.system.replicate(trial.copies())?;
        }
        match session.start() {
            Ok(()) => trial.time_atoms(session.interpreter.system.dynamics(), began, steps),
            Err(error) => TrialResult::of_failed_start(error),
        }
    }

    fn set_up_atoms(&self, machine: &Rc<Machine>) -> Result<Box<dyn MdDriver>> {
        let (mut session, steps) = ScriptSession::open(&self.script()?, machine)?;
        steps.map_or(Ok(()), |_| session.start())?;
        Ok(Box::new(session))
    }
}
