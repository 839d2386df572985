//! The set of ranks, and the start and end of MPI.

use super::abort::{abort, end_job_on_panic};
use super::watchdog::Watchdog;
use crate::error::{Error, Result};
use mpi::ffi;
use mpi::traits::{AsRaw, Communicator as _};
use std::fmt;
use std::rc::Rc;
use std::time::Duration;

/// Process managers tell each rank who it is through variables with these prefixes.
const LAUNCHER_VARIABLES: [&str; 7] =
    ["OMPI_COMM_WORLD_", "PMI_", "PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "MV2_COMM_WORLD_", "SLURM_STEP_NUM_TASKS"];

/// This process's rank as its launcher gives it, without starting MPI; 0 if there is no launcher.
pub fn launcher_rank() -> usize {
    const NAMES: [&str; 7] = [
        "OMPI_COMM_WORLD_RANK",
        "PMIX_RANK",
        "PMI_RANK",
        "PALS_RANKID",
        "ALPS_APP_PE",
        "MV2_COMM_WORLD_RANK",
        "SLURM_PROCID",
    ];
    NAMES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok()).unwrap_or(0)
}

/// The processes that share a simulation.
///
/// MPI starts once per process, so make one communicator and lend it to each simulation.
/// MPI ends when the last clone is dropped. A communicator stays on the thread that made it.
#[derive(Clone)]
pub struct Communicator {
    pub(super) world: Option<Rc<World>>,
    rank: usize,
    size: usize,
}

pub(super) struct World {
    pub handle: ffi::MPI_Comm,
    pub watchdog: Watchdog,
    _universe: mpi::environment::Universe,
}

impl fmt::Debug for Communicator {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.debug_struct("Communicator").field("rank", &self.rank).field("size", &self.size).finish_non_exhaustive()
    }
}

impl Communicator {
    /// This process alone. MPI is never started.
    pub fn single() -> Self {
        Self { world: None, rank: 0, size: 1 }
    }

    /// All the ranks that `mpirun` or `srun` started, or this process alone if neither did.
    ///
    /// Under a launcher this starts MPI, and from then on a panic on any thread ends the whole job.
    ///
    /// # Errors
    /// If this process has started MPI before.
    pub fn world() -> Result<Self> {
        let from_launcher = |name: &std::ffi::OsStr| {
            LAUNCHER_VARIABLES.iter().any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        if !std::env::vars_os().any(|(name, _)| from_launcher(&name)) {
            return Ok(Self::single());
        }
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
            .ok_or_else(|| Error::system("MPI starts once per process: clone the first communicator"))?;
        let ranks = universe.world();
        let (rank, size) = (ranks.rank() as usize, ranks.size() as usize);
        end_job_on_panic(rank);
        let watchdog = Watchdog::new(ranks.as_raw(), rank, size);
        Ok(Self { world: Some(Rc::new(World { handle: ranks.as_raw(), watchdog, _universe: universe })), rank, size })
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of processes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// Whether a launcher started this process, so that MPI is running.
    pub(crate) fn has_mpi(&self) -> bool {
        self.world.is_some()
    }

    /// Sets how long a rank waits for another before it ends the job. The default is 10 minutes.
    pub fn set_stall_timeout(&self, timeout: Duration) {
        if let Some(world) = &self.world {
            world.watchdog.set_timeout(timeout);
        }
    }

    /// Polls until `done`, under the watchdog.
    pub(crate) fn wait_until(&self, mut done: impl FnMut() -> Result<bool>) -> Result<()> {
        let mut vigil = self.world.as_ref().map(|world| world.watchdog.vigil());
        // MPI moves a fragment per poll, so little may come between two.
        const POLLS_PER_YIELD: usize = 32;
        let mut polls = 0usize;
        while !done()? {
            polls += 1;
            if !polls.is_multiple_of(POLLS_PER_YIELD) {
                continue;
            }
            // Ranks may outnumber cores, and the one waited for may need this core.
            std::thread::yield_now();
            if let Some(vigil) = &mut vigil {
                vigil.tick();
            }
        }
        Ok(())
    }

    /// For an error in the middle of an exchange, when the other ranks cannot be brought to agree:
    /// ends the job, unless this rank is alone.
    pub(crate) fn or_abort<T>(&self, result: Result<T>) -> Result<T> {
        match result {
            Err(error) if self.size > 1 => abort(&error.at(format_args!("rank {}", self.rank))),
            result => result,
        }
    }
}
