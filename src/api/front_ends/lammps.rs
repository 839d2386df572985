//! The front end for LAMMPS scripts, and for the case files of molecular dynamics.

use super::emulated_atoms::{self, check_atom_ratio, check_periodic, strong_grid, weak_grid};
use super::trial::{Trial, TrialResult};
use super::{CaseInput, PlanReport};
use crate::comm::Communicator;
use crate::domain::{Machine, RankCounts};
use crate::error::{Error, Result};
use crate::input::document::Document;
use crate::job::grid::plan::Cluster;
use crate::job::{JobContext, Summary};
use crate::lammps::{Script, ScriptSession, System, job};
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

    /// Times the first run that has steps. The system gets a `change` before the first run or minimisation.
    fn time(&self, trial: &Trial, change: &mut dyn FnMut(&mut System) -> Result<()>) -> Result<TrialResult> {
        let (began, machine) = (Instant::now(), Rc::new(Machine::new(trial.comm, trial.placement)?));
        let (mut session, steps) =
            ScriptSession::open_changed(&self.script()?, &machine, change).map_err(|error| error.at(trial.name))?;
        let steps = steps.ok_or_else(|| Error::input("the case has no run with steps to time").at(trial.name))?;
        if trial.copies() != [1; 3] {
            session.interpreter.system.replicate(trial.copies())?;
        }
        match session.start() {
            Ok(()) => trial.time_atoms(session.interpreter.system.dynamics(), began, steps),
            Err(error) => TrialResult::of_failed_start(error),
        }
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
        job::plan(&self.script()?, comm, cluster.ranks, cluster.devices_per_rank)
            .map(|plan| PlanReport::of(plan.predicted(cluster)))
    }

    fn study_case(&self, _: bool) -> Result<String> {
        let script = self.script()?;
        job::plan(&script, &Communicator::single(), 1, 1).map(|_| script.resolved())
    }

    fn time_trial(&self, trial: &Trial) -> Result<TrialResult> {
        self.time(trial, &mut |_| Ok(()))
    }

    fn check_emulation(&self, counts: RankCounts, is_weak: bool) -> Result<()> {
        let Some(work) = job::plan(&self.script()?, &Communicator::single(), 1, 1)?.work else { return Ok(()) };
        let ranks = if is_weak { weak_grid(counts) } else { work.grid(&counts).ranks };
        check_periodic(&work.cell, ranks.map(|count| count > 1))
    }

    /// A strong study cuts the share out before the first run or minimisation, so the whole never reaches a device.
    fn emulate_trial(&self, counts: RankCounts, trial: &Trial) -> Result<TrialResult> {
        if trial.is_weak || counts.ranks == 1 {
            return emulated_atoms::time_trial(weak_grid(counts), trial, &|trial| Ok((self.time_trial(trial)?, 1.0)));
        }
        let ranks = strong_grid(&job::plan(&self.script()?, trial.comm, 1, 1)?, counts)?;
        emulated_atoms::time_trial(ranks, trial, &|trial| {
            let mut atom_ratio = 1.0;
            let timed = self.time(trial, &mut |system| {
                let host = system.atoms.host_mut()?;
                let even_share = host.atoms.len() as f64 / counts.ranks as f64;
                host.keep_periodic_share(ranks);
                atom_ratio = host.atoms.len() as f64 / even_share;
                check_atom_ratio(atom_ratio, ranks).and_then(|()| system.atoms.redistribute())
            });
            match check_atom_ratio(atom_ratio, ranks) {
                Ok(()) => Ok((timed?, atom_ratio)),
                Err(error) => Ok((TrialResult::DoesNotFit(error), atom_ratio)),
            }
        })
    }

    fn set_up_atoms(&self, machine: &Rc<Machine>) -> Result<Box<dyn MdDriver>> {
        let (mut session, steps) = ScriptSession::open(&self.script()?, machine)?;
        steps.map_or(Ok(()), |_| session.start())?;
        Ok(Box::new(session))
    }
}
