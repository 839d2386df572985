//! Detects a launcher that does not match the MPI library, which would start N jobs of one rank each.

use super::Communicator;
use crate::error::{Error, Result};
use std::env;

/// The variables in which launchers give the number of processes. The innermost launcher comes first, since `mpirun`
/// may itself run within a step of SLURM's.
const TASK_COUNTS: [&str; 4] = ["OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// The number of processes that the launcher started, and the variable that says so, if it started several.
fn several_tasks() -> Option<(&'static str, usize)> {
    let count = TASK_COUNTS.into_iter().find_map(|name| Some((name, env::var(name).ok()?.parse().ok()?)));
    count.filter(|&(_, tasks)| tasks > 1)
}

fn refusal(variable: &str, tasks: usize) -> Error {
    Error::input(format!(
        "the launcher started {tasks} tasks, but MPI cannot join them, so each would run the whole case in the same \
         folder; use `srun --mpi=pmix` (`srun --mpi=list` shows the choices), or the mpirun of the MPI that the \
         solver was built with. For separate runs, give each its own --output and unset {variable}"
    ))
}

/// Refuses a launch in which Open MPI would find no process manager, as version 4 then aborts as it starts.
pub fn check_launcher() -> Result<()> {
    let has_manager = env::vars_os().any(|(name, _)| {
        ["OMPI_COMM_WORLD_", "PMI_", "PMIX_RANK"].iter().any(|start| name.to_string_lossy().starts_with(start))
    });
    let is_open_mpi = || mpi::environment::library_version().is_ok_and(|version| version.contains("Open MPI"));
    several_tasks()
        .filter(|_| !has_manager && is_open_mpi())
        .map_or(Ok(()), |(variable, tasks)| Err(refusal(variable, tasks)))
}

impl Communicator {
    /// Refuses to be one of several jobs that the launcher meant to be one.
    pub(crate) fn check_joined(&self) -> Result<()> {
        several_tasks().filter(|_| self.size() == 1).map_or(Ok(()), |(variable, tasks)| Err(refusal(variable, tasks)))
    }
}
