//! The reasons to stop a job early, and how all ranks come to act on one at the same step.

use super::deadline::{self, Deadline};
use crate::comm::{Communicator, HeldSignals, Operation};
use crate::domain::Machine;
use crate::error::{Context, Error, Result};
use crate::output::{Destination, Earlier, Folder};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook::low_level::emulate_default_handler;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

/// How often the run loop looks up from its steps, if they are short enough.
const BETWEEN_LOOKS: Duration = Duration::from_millis(250);

/// Of several, the greatest is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Walltime,
    Usr1,
    Terminate,
    Interrupt,
    StopFile,
}

impl Reason {
    const ALL: [Self; 5] = [Self::Walltime, Self::Usr1, Self::Terminate, Self::Interrupt, Self::StopFile];

    pub fn name(self) -> &'static str {
        ["walltime", "SIGUSR1", "SIGTERM", "SIGINT", "STOP"][self as usize]
    }
}

impl serde::Serialize for Reason {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// The first signal that this process has had. By default none is listened for.
#[derive(Clone, Default)]
pub struct Signals(Arc<OnceLock<(Reason, Instant)>>);

impl Signals {
    const HEEDED: [i32; 3] = [SIGTERM, SIGINT, SIGUSR1];

    /// For the time before [`Self::listen`] can be called.
    pub fn hold() -> HeldSignals {
        HeldSignals::new(&Self::HEEDED)
    }

    /// Call it once MPI has started, since MPICH sets a handler of its own.
    pub fn listen() -> Result<Self> {
        // Wrappers such as `timeout` deliver one signal twice, which is not a user who insists.
        const ECHO: Duration = Duration::from_secs(1);
        const FAILURE: &str = "cannot listen for signals";
        let mut arrivals = signal_hook::iterator::Signals::new(Self::HEEDED).or_system(FAILURE)?;
        let signals = Self::default();
        let first = signals.0.clone();
        let listen = move || {
            for signal in arrivals.forever() {
                let reason = match signal {
                    SIGINT => Reason::Interrupt,
                    SIGTERM => Reason::Terminate,
                    _ => Reason::Usr1,
                };
                let (earlier, since) = first.get_or_init(|| (reason, Instant::now()));
                if [reason, *earlier] == [Reason::Interrupt; 2] && since.elapsed() > ECHO {
                    let _ = emulate_default_handler(signal);
                }
            }
        };
        thread::Builder::new().name("signals".into()).spawn(listen).or_system(FAILURE).map(|_| signals)
    }

    fn received(&self) -> Option<Reason> {
        self.0.get().map(|(reason, _)| *reason)
    }
}

/// What may end a job before its run has finished. It applies only to a job that has a folder.
pub struct Limits {
    /// When the process began.
    pub started: Instant,
    pub walltime: Option<Duration>,
    pub signals: Signals,
}

impl Limits {
    /// For a job that is about to destroy earlier results: a signal may be the user taking the command back.
    /// Every rank calls this.
    pub(crate) fn check_overwrite(&self, comm: &Communicator, destination: &Destination) -> Result<()> {
        if destination.earlier != Earlier::Overwrite {
            return Ok(());
        }
        let refusal =
            |reason: Reason| Error::system(format!("stopped by {} while starting; nothing was changed", reason.name()));
        comm.agree(self.signals.received().map(refusal).map_or(Ok(()), Err))
    }

    /// For a job whose checkpoints take `bytes_per_host`.
    fn deadline(&self, bytes_per_host: f64) -> Option<Deadline> {
        let (end, source) = match self.walltime {
            Some(walltime) => (self.started + walltime, "--walltime"),
            None => (deadline::left_under_slurm().map(|left| Instant::now() + left)?, "SLURM"),
        };
        let now = Instant::now();
        let left = Duration::from_secs(end.saturating_duration_since(now).as_secs());
        tracing::info!("time limit: {} from now, set by {source}", humantime::format_duration(left));
        Some(Deadline::new(now, end, bytes_per_host))
    }
}

/// What the ranks have agreed on between two stretches of steps. It changes no result.
pub struct Look {
    pub stop: Option<Reason>,
    /// Whether the wall clock calls for a checkpoint.
    pub checkpoint: bool,
    /// The steps to take before the next look.
    pub stretch: u64,
}

/// Watches what lies outside the simulation. Only rank 0 heeds its clock and the folder.
pub struct Lookout<'a> {
    comm: Communicator,
    signals: Signals,
    folder: Option<&'a Folder>,
    deadline: Option<Deadline>,
    folder_seen: Option<Instant>,
}

impl<'a> Lookout<'a> {
    /// A checkpoint has about so many `bytes`.
    pub fn new(machine: &Machine, limits: &Limits, folder: Option<&'a Folder>, bytes: f64) -> Self {
        let watches_time = machine.comm.rank() == 0 && folder.is_some();
        let deadline = watches_time.then(|| limits.deadline(bytes / machine.hosts() as f64)).flatten();
        Self { comm: machine.comm.clone(), signals: limits.signals.clone(), folder, deadline, folder_seen: None }
    }

    /// The latest `steps` took `took`, and checkpoints have taken up to `checkpoint_time`.
    /// The next is due at `next_checkpoint`. Every rank calls this.
    pub fn look(
        &mut self,
        (steps, took): (u64, Duration),
        checkpoint_time: Option<Duration>,
        next_checkpoint: Option<Instant>,
    ) -> Result<Look> {
        let (mut stop, mut checkpoint, mut held) = (self.signals.received(), false, Ok(()));
        if let Some(folder) = self.folder.filter(|_| self.comm.rank() == 0) {
            let now = Instant::now();
            checkpoint = next_checkpoint.is_some_and(|due| due <= now);
            if let Some(deadline) = &mut self.deadline {
                stop = stop.max(deadline.is_near(now, checkpoint_time).then_some(Reason::Walltime));
                checkpoint |= deadline.wants_measurement(now, checkpoint_time);
            }
            // Each question costs a parallel file system a round trip.
            if self.folder_seen.is_none_or(|seen| now - seen >= BETWEEN_LOOKS) {
                self.folder_seen = Some(now);
                stop = stop.max(folder.has_stop_file().then_some(Reason::StopFile));
                held = folder.check_held();
            }
        }
        let own_stop = stop.map_or(-1, |reason| reason as i64);
        let mut words = [took.as_nanos() as i64, own_stop, checkpoint.into(), held.is_err().into()];
        self.comm.all_reduce(&mut words, Operation::Max);
        let [slowest, stop, checkpoint, is_lost] = words;
        if is_lost != 0 {
            self.comm.agree(held)?;
        }
        Ok(Look {
            stop: usize::try_from(stop).ok().map(|number| Reason::ALL[number]),
            checkpoint: checkpoint != 0,
            stretch: (steps * BETWEEN_LOOKS.as_nanos() as u64 / slowest.max(1) as u64).max(1),
        })
    }
}
