//! The front end for AMOEBA cases, which Tinker's commands are translated to.

use super::trial::{Trial, TrialResult};
use super::{CaseInput, PlanReport};
use crate::comm::Communicator;
use crate::domain::Machine;
use crate::error::{Error, Result};
use crate::input::document::Document;
use crate::job::grid::plan::Cluster;
use crate::job::{JobContext, Summary};
use crate::simulation::MdDriver;
use crate::tinker::case::AmoebaCase;
use crate::tinker::job;
use crate::tinker::simulation::{AmoebaSession, AmoebaSimulation};
use std::rc::Rc;
use std::time::Instant;

impl CaseInput for AmoebaCase {
    fn document(&self) -> &Document {
        &self.document
    }

    fn set_up_atoms(&self, machine: &Rc<Machine>) -> Result<Box<dyn MdDriver>> {
        Ok(Box::new(AmoebaSession::open(self, machine)?))
    }

    fn run(&self, context: &JobContext) -> Result<Summary> {
        crate::job::run(self, context)
    }

    fn plan(&self, _: &Communicator, cluster: Cluster) -> Result<PlanReport> {
        job::plan(self, cluster.ranks, cluster.devices_per_rank).map(PlanReport::of)
    }

    fn study_case(&self, is_weak: bool) -> Result<String> {
        let setup = self.sample().0.load(&Communicator::single())?;
        if setup.method.is_none() || (is_weak && setup.geometry.cell.is_none()) {
            return Err(Error::input("a study needs a [time], and a weak one a cell to replicate"));
        }
        Ok(self.text())
    }

    fn time_trial(&self, trial: &Trial) -> Result<TrialResult> {
        let (began, machine) = (Instant::now(), Rc::new(Machine::new(trial.comm, trial.placement)?));
        let setup = self.multiplied(trial.copies()).load(trial.comm)?;
        let mut simulation = match AmoebaSimulation::new(&machine, &Rc::new(setup)) {
            Ok(simulation) => simulation,
            Err(error) => return TrialResult::of_failed_start(error),
        };
        simulation.relax()?;
        let steps_of_case = simulation.end_step;
        trial.time_atoms(simulation.dynamics(), began, steps_of_case)
    }
}
