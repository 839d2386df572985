//! The table of front ends, and all that the command line, the tools and the public types ask of a case.
//!
//! A front end reads the cases of its physics into a [`CaseInput`]. A new one is a file here and a line of [`FRONT_ENDS`].

mod emulated;
mod emulated_atoms;
mod grid;
mod lammps;
mod tinker;
pub mod trial;

use crate::case::{GridCase, resolve};
use crate::comm::Communicator;
use crate::domain::{Machine, RankCounts};
use crate::error::{Error, Result};
use crate::input::document::Document;
use crate::job::grid::plan::Cluster;
use crate::job::{JobContext, Summary};
use crate::simulation::MdDriver;
use crate::tinker::case::AmoebaCase;
use lammps::ScriptCase;
use serde::Serialize;
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;
use trial::{Trial, TrialResult};

type ReadCase = fn(Document, &[String]) -> Result<Arc<dyn CaseInput>>;

/// The front ends by the value of the key `physics`. Any other case is one for a grid.
const FRONT_ENDS: [(&str, ReadCase); 2] = [
    ("md", |document, lammps_options| Ok(Arc::new(ScriptCase::new(document, lammps_options)?))),
    ("amoeba", |document, _| Ok(Arc::new(AmoebaCase::new(document)?))),
];

/// Validates a case, without a look at the files that it names. The `lammps_options` are those options of the command
/// line that affect only the speed of LAMMPS, which a run of a script warns of.
pub fn read(document: Document, lammps_options: &[String]) -> Result<Arc<dyn CaseInput>> {
    let physics = document.table.get("physics").and_then(toml::Value::as_str);
    match FRONT_ENDS.iter().find(|(name, _)| Some(*name) == physics) {
        Some((_, read)) => read(document, lammps_options),
        None => Ok(Arc::new(resolve::case(document)?)),
    }
}

/// A valid case. Every rank calls the methods that take a communicator.
pub trait CaseInput: Send + Sync {
    /// The keys of the case, from which it can be read again.
    fn document(&self) -> &Document;

    fn name(&self) -> &str {
        &self.document().name
    }

    /// What the case holds that will have no effect.
    fn warnings(&self) -> &[String] {
        &[]
    }

    /// Checks the headers of the arrays that the case starts from. A resumed run does not need them.
    fn check_files(&self) -> Result<()> {
        Ok(())
    }

    fn grid(&self) -> Option<&GridCase> {
        None
    }

    /// Sets up a case of atoms for a `ParticleSimulation`.
    fn set_up_atoms(&self, _: &Rc<Machine>) -> Result<Box<dyn MdDriver>> {
        Err(Error::input("the case has a grid and no atoms; give it to `Simulation::new`"))
    }

    /// Runs the whole job, with its files.
    fn run(&self, context: &JobContext) -> Result<Summary>;

    /// What the case would need on `cluster`, for `solver plan`.
    fn plan(&self, comm: &Communicator, cluster: Cluster) -> Result<PlanReport>;

    /// Checks that a scaling study can time the case, and returns the text of the case that it times.
    fn study_case(&self, is_weak: bool) -> Result<String>;

    /// The text of the case for a trial with these counts of ranks and devices, if it differs from that of the study.
    fn trial_case(&self, _: RankCounts, _is_weak: bool) -> Result<Option<String>> {
        Ok(None)
    }

    /// Refuses a job with these counts that cannot be emulated, as far as that is known before any trial.
    fn check_emulation(&self, _: RankCounts, _is_weak: bool) -> Result<()> {
        Ok(())
    }

    /// Sets the case up, warms it up and times some steps. It writes no files.
    fn time_trial(&self, trial: &Trial) -> Result<TrialResult>;

    /// The same for a job with these `counts`, of which this process plays one rank.
    fn emulate_trial(&self, counts: RankCounts, trial: &Trial) -> Result<TrialResult>;
}

/// A plan in the two forms that `solver plan` prints.
pub struct PlanReport {
    pub text: String,
    pub json: String,
}

impl PlanReport {
    fn of(plan: impl Serialize + Display) -> Self {
        Self { text: plan.to_string(), json: serde_json::to_string_pretty(&plan).expect("a plan is plain data") }
    }
}
