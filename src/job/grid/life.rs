//! The life of a job on a grid, from a valid case to its summary.

use super::arrays::Arrays;
use super::recorder::Recorder;
use super::resume::{Resumption, Start};
use super::storage;
use super::summary::Summary;
use crate::case::Case;
use crate::comm::Communicator;
use crate::domain::Placement;
use crate::error::{ErrorKind, Result};
use crate::job::ending::{Ending, Status, conclude};
use crate::job::log;
use crate::job::progress::Progress;
use crate::job::schedule::{Moment, Occasion};
use crate::job::stop::{Limits, Lookout, Reason};
use crate::output::checkpoint::Settings;
use crate::output::{Claim, Destination, Earlier};
use crate::simulation::Simulation;
use std::time::{Duration, Instant};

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
    let stored = resumption.as_ref().map(|resumption| &resumption.checkpoint.header);
    let continued =
        stored.map(|header| case.with_stored_defaults(&header.case, header.position.clock.dt)).transpose()?;
    let case = continued.as_ref().unwrap_or(case);
    if let Some((destination, steps)) = destination.zip(case.output.raw) {
        comm.on_root(|| destination.check_raw(steps, resumption.is_some()))?;
    }

    if let Some(destination) = destination.filter(|_| case.output.opencfd.is_some()) {
        comm.on_root(|| destination.check_opencfd())?;
    }

    let mut simulation = Simulation::allocated(case, comm, placement)?;
    log::opening(&simulation);
    match &resumption {
        Some(resumption) => {
            resumption.log();
            simulation.resume(&resumption.checkpoint, resumption.new_changes())?
        }
        None => {
            if let Some(file) = case.initialize(&mut simulation.stepper)? {
                simulation.case.pin_ancestor(&file);
                inputs.push(file);
            }
            case.check_start(&mut simulation.stepper)?;
        }
    }
    simulation.prepare()?;
    simulation.prepare_series()?;
    log::kernel(&simulation);
    let mut recorder = Recorder::new(&simulation, resumption.as_ref())?;
    let budget = destination.map(|_| storage::affordable(&simulation)).transpose()?;

    let settings = match &resumption {
        Some(resumption) => Some(resumption.settings.clone()),
        None => destination.map(|_| simulation.case.settings_with_inputs(comm, &Settings::new())).transpose()?,
    };
    destination.map_or(Ok(()), |destination| limits.check_overwrite(comm, destination))?;
    // All input has proved good, so earlier results can go.
    let claim = |(destination, vacancy): (&Destination, _)| {
        let (case, rewind) = (simulation.case.resolved(), resumption.as_ref().map(Resumption::rewind));
        destination.claim(comm, &vacancy, Claim::new(&case, settings.unwrap_or_default(), &inputs, rewind))
    };
    let folder = destination.zip(vacancy).map(claim).transpose()?;
    let opened =
        folder.as_ref().zip(budget).map_or(Ok(()), |(folder, budget)| recorder.open(&simulation, folder, budget));
    let checkpoint_bytes = storage::state_bytes(case) as f64;
    let mut lookout = Lookout::new(&simulation.stepper.fields.machine, limits, folder.as_ref(), checkpoint_bytes);
    let (start_up, first_step) = (limits.started.elapsed(), simulation.steps());

    let outcome = opened.and_then(|()| step_to_end(&mut simulation, &mut recorder, &mut lookout));
    if let Some(error) = outcome.as_ref().err().filter(|error| error.kind() == ErrorKind::Solution) {
        recorder.record_failure(&mut simulation, error);
    }
    let finished = recorder.finish(comm);
    let outcome = outcome.and_then(|stop| finished.map(|()| stop));

    let times = (start_up, limits.started.elapsed());
    let summary = Summary::gather(&simulation, &recorder, resumption.as_ref(), &outcome, times);
    let idle_stop = summary.status.stop.filter(|_| summary.steps == first_step);
    let written = folder.as_ref().map_or(Ok(()), |folder| conclude(comm, folder, &summary, idle_stop));
    outcome.and(written)?;
    log::closing(&summary);
    let Summary { steps, time, status: Status { stop, .. }, phases, diagnostics, .. } = summary;
    Ok(Ending { step: steps, time, has_run: true, stop, phases, diagnostics })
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
        let next = end.or_sooner(recorder.next(simulation));
        let start = Instant::now();
        simulation.advance(look.stretch.min(next.step - clock.step), next.time, wall)?;
        latest_stretch = (simulation.steps() - clock.step, start.elapsed());
    }
}
