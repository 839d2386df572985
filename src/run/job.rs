//! The life of a job, from a valid case to its summary.

use super::arrays::Arrays;
use super::deadline::{self, Deadline};
use super::progress::Progress;
use super::recorder::Recorder;
use super::resume::{Resumption, Start};
use super::schedule::{Moment, Occasion};
use super::stop::{Lookout, Reason, Signals};
use super::summary::{Layout, Spread, Summary};
use super::{Simulation, log, storage};
use crate::case::Case;
use crate::comm::Communicator;
use crate::error::Result;
use crate::grid::Placement;
use crate::output::{Destination, Earlier, Folder};
use serde::Serialize;
use std::time::{Duration, Instant};

/// What may end a job before its run has finished. It applies only to a job that has a folder.
pub struct Limits {
    /// When the process began.
    pub started: Instant,
    pub walltime: Option<Duration>,
    pub signals: Signals,
}

pub struct Ending {
    pub step: u64,
    pub time: f64,
    /// Otherwise an earlier job had finished the run, and nothing was changed.
    pub has_run: bool,
    pub stop: Option<Reason>,
    /// In seconds.
    pub phases: Vec<(&'static str, Spread)>,
    /// The last row of the series.
    pub diagnostics: Vec<(String, f64)>,
}

impl Ending {
    pub(super) fn already_finished(step: u64, time: f64) -> Self {
        Self { step, time, has_run: false, stop: None, phases: Vec::new(), diagnostics: Vec::new() }
    }
}

/// Runs `case` until it ends or has to stop. Without a `destination` no file is written. Every rank calls this.
pub fn run(
    case: &Case,
    comm: &Communicator,
    placement: &Placement,
    destination: Option<&Destination>,
    limits: &Limits,
) -> Result<Ending> {
    let mut inputs = case.input_files();
    let vacancy = comm.on_root(|| destination.map(|destination| destination.check(&inputs)).transpose())?;
    let resumed = destination.filter(|destination| destination.earlier == Earlier::Resume);
    let resumption = match resumed.map_or(Ok(Start::Afresh), |destination| Start::find(comm, case, destination))? {
        Start::Finished(clock) => return Ok(Ending::already_finished(clock.step, clock.time)),
        Start::From(resumption) => Some(*resumption),
        Start::Afresh => comm.on_root(|| case.check_files()).map(|()| None)?,
    };
    if let Some((destination, steps)) = destination.zip(case.output.raw) {
        comm.on_root(|| destination.check_raw(steps, resumption.is_some()))?;
    }

    if let Some(destination) = destination.filter(|_| case.output.opencfd.is_some()) {
        comm.on_root(|| destination.check_opencfd())?;
    }

    let mut simulation = Simulation::allocated(case, comm, placement)?;
    log::opening(&simulation);
    match &resumption {
        Some(resumption) => simulation.resume(resumption)?,
        None => {
            if let Some(file) = case.initialize(&mut simulation.stepper)? {
                simulation.case.pin_ancestor(&file);
                inputs.push(file);
            }
        }
    }
    simulation.prepare()?;
    log::kernel(&simulation);
    let mut recorder = Recorder::new(&simulation, resumption.as_ref())?;
    let budget = destination.map(|_| storage::affordable(&simulation)).transpose()?;

    if destination.is_some_and(|destination| destination.earlier == Earlier::Overwrite) {
        comm.agree(limits.signals.check_none())?;
    }
    // All input has proved good, so earlier results can go.
    let claim = |(destination, vacancy): (&Destination, _)| {
        destination.claim(
            comm,
            &vacancy,
            (&simulation.case.resolved(), &inputs),
            resumption.as_ref().map(Resumption::rewind),
        )
    };
    let folder = destination.zip(vacancy).map(claim).transpose()?;
    let opened =
        folder.as_ref().zip(budget).map_or(Ok(()), |(folder, budget)| recorder.open(&simulation, folder, budget));
    let bytes_per_host = storage::state_bytes(case) as f64 / Layout::of(&simulation.stepper.fields).hosts as f64;
    let deadline = (comm.rank() == 0 && folder.is_some()).then(|| limits.deadline(bytes_per_host)).flatten();
    let mut lookout = Lookout::new(comm, &limits.signals, folder.as_ref(), deadline);
    let (start_up, first_step) = (limits.started.elapsed(), simulation.steps());

    let outcome = opened.and_then(|()| step_to_end(&mut simulation, &mut recorder, &mut lookout));
    let finished = recorder.finish();
    let outcome = outcome.and_then(|stop| finished.map(|()| stop));

    let times = (start_up, limits.started.elapsed());
    let summary = Summary::gather(&simulation, &recorder, resumption.as_ref(), &outcome, times);
    let idle_stop = summary.stop.filter(|_| summary.steps == first_step);
    let written = folder.as_ref().map_or(Ok(()), |folder| conclude(comm, folder, &summary, idle_stop));
    outcome.and(written)?;
    log::closing(&summary);
    let Summary { steps, time, stop, phases, diagnostics, .. } = summary;
    Ok(Ending { step: steps, time, has_run: true, stop, phases, diagnostics })
}

/// Writes the summary. A job that had an `idle_stop`, before its first step, ends its chain. Every rank calls this.
pub(super) fn conclude(
    comm: &Communicator,
    folder: &Folder,
    summary: &impl Serialize,
    idle_stop: Option<Reason>,
) -> Result<()> {
    comm.on_root(|| {
        folder.write_summary(summary)?;
        let end_chain =
            |reason: Reason| folder.end_chain(&format!("a job was stopped by {} before it made a step", reason.name()));
        idle_stop.map_or(Ok(()), end_chain)
    })
}

/// Gives the reason if it has stopped early.
fn step_to_end(simulation: &mut Simulation, recorder: &mut Recorder, lookout: &mut Lookout) -> Result<Option<Reason>> {
    let end = Moment::end_of(&simulation.case);
    let wall = if simulation.case.time.lands_on_end { end.time } else { f64::INFINITY };
    let mut progress = Progress::new(simulation.stepper.clock, end, simulation.stepper.fields.machine.comm.rank() == 0);
    let mut latest_stretch = (0, Duration::ZERO);
    loop {
        let (clock, arrays) = (simulation.stepper.clock, recorder.arrays.as_ref());
        let look = lookout.look(
            latest_stretch,
            arrays.and_then(Arrays::checkpoint_time),
            arrays.and_then(Arrays::next_checkpoint),
        )?;
        if end.has_come(clock) {
            return recorder.record(simulation, Occasion::End).map(|()| None);
        }
        // A state that no checkpoint can hold is about to be reported as a failure.
        if let Some(reason) = look.stop.filter(|_| simulation.stepper.position().is_some()) {
            drop(progress);
            tracing::info!("stopping at step {} for {}, with a checkpoint", clock.step, reason.name());
            return recorder.record(simulation, Occasion::Stop).map(|()| Some(reason));
        }
        recorder.record(simulation, Occasion::Passing { checkpoint: look.checkpoint })?;
        progress.show(clock);
        let next = end.or_sooner(recorder.next());
        let start = Instant::now();
        simulation.advance(look.stretch.min(next.step - clock.step), next.time, wall)?;
        latest_stretch = (simulation.steps() - clock.step, start.elapsed());
    }
}

impl Limits {
    /// For a job whose checkpoints take `bytes_per_host`.
    pub(super) fn deadline(&self, bytes_per_host: f64) -> Option<Deadline> {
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
