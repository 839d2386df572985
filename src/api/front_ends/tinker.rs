//! The front end for AMOEBA cases, which Tinker's commands are translated to.

use super::emulated_atoms::{self, strong_grid, weak_grid};
use super::trial::{Trial, TrialResult};
use super::{CaseInput, PlanReport};
use crate::comm::Communicator;
use crate::domain::{Machine, RankCounts};
use crate::error::{Error, Result};
use crate::forcefield::amoeba::UNITS;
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
        job::plan(self, cluster.ranks, cluster.devices_per_rank).map(|plan| PlanReport::of(plan.predicted(cluster)))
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

    /// A strong study takes fewer copies of the system, or else a smaller cube of the built-in water.
    fn emulate_trial(&self, counts: RankCounts, trial: &Trial) -> Result<TrialResult> {
        let whole = job::plan(self, 1, 1)?;
        let found = if trial.is_weak {
            Some((weak_grid(counts), self.clone()))
        } else {
            let ranks = strong_grid(&whole, counts)?;
            let by_copies =
                [ranks, weak_grid(counts)].into_iter().find_map(|ranks| Some((ranks, self.with_fewer_copies(ranks)?)));
            by_copies.or_else(|| Some((weak_grid(counts), self.with_less_water(counts.ranks)?)))
        };
        let Some((ranks, share)) = found else {
            let need = "amoeba.water, or an amoeba.replicate that gives each rank whole copies";
            return Ok(TrialResult::DoesNotFit(Error::input(format!("a rank's share needs {need}. Use --weak"))));
        };
        let atom_ratio =
            if trial.is_weak { 1.0 } else { counts.ranks as f64 * share.growth_from(self).iter().product::<f64>() };
        if let Some(work) = whole.work {
            let width = work.cell.stretched(share.growth_from(self)).widths().into_iter().fold(f64::MAX, f64::min);
            let cutoff = work.ghost_width - UNITS.skin;
            if width < 2.0 * cutoff {
                return Ok(TrialResult::DoesNotFit(Error::input(format!(
                    "a rank's share is {width:.1} angstrom wide, less than twice the cutoff of {cutoff:.1}. Enlarge \
                     the system with amoeba.water or amoeba.replicate, or use --weak"
                ))));
            }
        }
        if let Err(error) = job::plan(&share, 1, 1) {
            return TrialResult::of_failed_start(error.at("a rank's share"));
        }
        emulated_atoms::time_trial(ranks, trial, &|trial| Ok((share.time_trial(trial)?, atom_ratio)))
    }
}
