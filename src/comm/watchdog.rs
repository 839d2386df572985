//! Ends a job in which some rank has stopped answering, and names that rank.
//!
//! One stalled rank soon has all the others waiting. Each of them reports to rank 0 once it has
//! waited too long, so the ranks that rank 0 does not hear from are the stalled ones. If the job
//! outlives the time for those reports, rank 0 is itself stalled, and rank 1 says so.

use super::abort::abort;
use super::message::{Peer, Request, WATCHDOG_TAG};
use crate::error::Error;
use mpi::ffi;
use std::cell::Cell;
use std::time::{Duration, Instant};

pub struct Watchdog {
    world: ffi::MPI_Comm,
    rank: usize,
    size: usize,
    pub timeout: Cell<Duration>,
}

/// How long one wait has lasted, and whether rank 0 has been told of it.
#[derive(Default)]
pub struct WaitTimer {
    last_check: Option<Instant>,
    waited: Duration,
    reported: bool,
}

impl Watchdog {
    pub fn new(world: ffi::MPI_Comm, rank: usize, size: usize) -> Self {
        Self { world, rank, size, timeout: Cell::new(Duration::from_secs(600)) }
    }

    /// Tells rank 0 that this rank is alive and waiting.
    fn report(&self) {
        // SAFETY: the message is empty, so it has no memory, and its request may be left unfinished.
        let request = unsafe { Request::send(Peer { communicator: self.world, rank: 0, tag: WATCHDOG_TAG }, 0, 0) };
        std::mem::ManuallyDrop::new(request).is_done();
    }

    fn silent_ranks(&self) -> Vec<usize> {
        let has_reported = |rank: usize| {
            let mut found = 0;
            // SAFETY: the call writes one integer.
            unsafe { ffi::MPI_Iprobe(rank as i32, WATCHDOG_TAG, self.world, &mut found, ffi::RSMPI_STATUS_IGNORE) };
            found != 0
        };
        (1..self.size).filter(|&rank| !has_reported(rank)).collect()
    }

    fn end_job(&self, silent: &[usize]) -> ! {
        const MOST_NAMED: usize = 16;
        let named: Vec<_> = silent.iter().take(MOST_NAMED).map(|rank| format!("rank {rank}")).collect();
        let culprit = match silent.len() {
            0 => "every rank is waiting, so a GPU or the network has stalled".into(),
            1..=MOST_NAMED => format!("{} stalled", named.join(", ")),
            count => format!("{count} ranks stalled, among them {}", named.join(", ")),
        };
        let timeout = humantime::format_duration(self.timeout.get());
        abort(&Error::system(format!("no progress for {timeout}: {culprit} (--stall-timeout sets the limit)")))
    }

    /// Counts the time since the last call, and ends the job if the wait has become too long.
    pub fn check(&self, timer: &mut WaitTimer) {
        let now = Instant::now();
        // A long gap between two calls means that this process was itself suspended, so it counts as one second.
        let elapsed = timer.last_check.replace(now).map_or(Duration::ZERO, |last| now - last);
        timer.waited += elapsed.min(Duration::from_secs(1));
        let timeout = self.timeout.get();
        let Some(overdue) = timer.waited.checked_sub(timeout) else { return };
        let time_for_reports = (timeout / 10).max(Duration::from_secs(1));
        match self.rank {
            0 if overdue > time_for_reports => self.end_job(&self.silent_ranks()),
            0 => {}
            _ if !timer.reported => {
                self.report();
                timer.reported = true;
            }
            1 if overdue > 3 * time_for_reports => self.end_job(&[0]),
            // Rank 1 may have stalled as well. If not, the launcher needs some seconds to act on its abort.
            _ if overdue > 3 * time_for_reports + Duration::from_secs(10) => self.end_job(&[0]),
            _ => {}
        }
    }
}
