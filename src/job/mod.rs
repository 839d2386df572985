//! The life of a job, which is the same for a grid, a LAMMPS script and a Tinker command.
//!
//! A *run* is one case, taken from its initial state to its end. A *job* is one start of the program: it carries a run
//! out, or a part of one, and a later job can resume from its checkpoints. [`run`] shows a job from top to bottom.
//! [`JobInput`] and [`Job`] are what it asks of each kind of case.

mod checkpoints;
mod deadline;
pub mod grid;
mod interface;
pub mod log;
pub mod particles;
mod progress;
mod resume;
mod schedule;
pub mod stdout;
mod step_loop;
mod stop;
mod summary;
pub mod trace;

pub use interface::{Job, JobContext, JobInput, JobStart, Occasion, Pause, PreparedJob, Segment};
pub use resume::{EarlierJob, Resumption};
pub use schedule::DueAt;
pub use step_loop::LoopTimers;
pub use stop::{JobLimits, StopReason, StopSignals};
pub use summary::{RankSpread, Summary};

use crate::error::{ErrorKind, Result};
use checkpoints::CheckpointPolicy;
use step_loop::StepLoop;
use stop::StopMonitor;

/// Runs `input` until its run ends or the job has to stop. Every rank calls this.
///
/// The order matters: step 3 can delete a user's earlier results, so all that can be refused is refused before it.
pub fn run(input: &dyn JobInput, context: &JobContext) -> Result<Summary> {
    let &JobContext { comm, destination, limits, .. } = context;
    // The folder is declared first, so that its lock outlives the job's open files.
    let mut folder = None;

    // 1. Look at the output folder. No other job may be using it, and `--resume` reads what the last one has left.
    let unlocked =
        comm.on_root(|| destination.map(|destination| destination.check(&input.known_inputs())).transpose())?;
    let earlier = EarlierJob::read(comm, destination)?;

    // 2. Check all input, and put the initial state or that of a checkpoint on the devices.
    let PreparedJob { claim, resumption, checkpoints, checkpoint_bytes_per_host, open } =
        match input.prepare(context, earlier)? {
            JobStart::AlreadyFinished(clock) => return Ok(Summary::new("already finished", clock)),
            JobStart::Ready(prepared) => prepared,
        };

    // 3. Lock the folder, and clear it or take it back to the checkpoint. Only then can the job open its files.
    if let Some((destination, unlocked)) = destination.zip(unlocked) {
        limits.check_overwrite(comm, destination)?;
        folder = Some(destination.claim(comm, &unlocked, claim)?);
    }
    let mut job = open(folder.as_ref())?;
    let monitor = StopMonitor::new(comm, limits, folder.as_ref(), checkpoint_bytes_per_host)?;
    let mut step_loop = StepLoop::new(monitor, CheckpointPolicy::new(checkpoints.filter(|_| folder.is_some())));
    let start_up = limits.started.elapsed();

    // 4. Take the steps of each segment, with the output and the checkpoints that fall among them.
    let outcome = step_loop.run(&mut *job);

    // 5. Complete the files, however the steps have ended. The first failure is the one that is reported.
    if let Some(error) = outcome.as_ref().err().filter(|error| error.kind() == ErrorKind::Solution) {
        match job.save_failed_state(error) {
            Ok(path) => path.iter().for_each(|path| tracing::info!("the failed state is in {}", path.display())),
            Err(cause) => tracing::warn!("the failed state is not saved: {cause}"),
        }
    }
    let closed = step_loop.close(&mut *job);
    let outcome = outcome.and_then(|stop| closed.map(|()| stop));

    // 6. Write the summary, which tells the next job how this one has ended.
    let mut summary = Summary::of_outcome(&outcome, job.clock(), resumption);
    summary.unassigned = limits.started.elapsed();
    summary.wall_seconds = RankSpread::gather(comm, summary.unassigned).max;
    summary.add_phase(comm, "start_up", start_up);
    summary.checkpoint_seconds = step_loop.timers.longest_checkpoint.map(|time| time.as_secs_f64());
    job.summarize(&mut summary, &step_loop.timers);
    let written = folder.as_ref().map_or(Ok(()), |folder| summary.write(comm, folder, step_loop.has_stepped));
    outcome.and(written)?;
    summary.log();
    Ok(summary)
}
