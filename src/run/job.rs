//! The life of a job, from a valid case to its summary.

use super::Simulation;
use super::log;
use super::progress::Progress;
use super::recorder::Recorder;
use super::schedule::Moment;
use super::summary::Summary;
use crate::case::Case;
use crate::comm::{Communicator, Operation};
use crate::error::Result;
use crate::grid::Placement;
use crate::output::Destination;
use std::time::{Duration, Instant};

/// Runs `case` to its end. Without a `destination` no file is written. Every rank calls this.
pub fn run(
    case: &Case,
    comm: &Communicator,
    placement: &Placement,
    destination: Option<&Destination>,
) -> Result<Summary> {
    let start = Instant::now();
    let inputs = case.input_files();
    comm.on_root(|| destination.map(|destination| destination.check(&inputs)).transpose())?;

    let mut simulation = Simulation::placed(case, comm, placement)?;
    log::opening(&simulation);
    simulation.prepare()?;
    log::kernel(&simulation);
    let mut recorder = Recorder::new(&simulation)?;

    // All input has proved good, so earlier results can go.
    let folder = comm.on_root(|| destination.map(|place| place.claim(&inputs, &case.resolved())).transpose())?;
    let opened = folder.as_ref().map_or(Ok(()), |folder| recorder.open(folder, &simulation));
    let start_up = start.elapsed();

    let outcome = opened.and_then(|()| step_to_end(&mut simulation, &mut recorder, comm));
    let outcome = outcome.and(comm.on_root(|| recorder.finish()));

    let summary = Summary::gather(&simulation, &recorder, &outcome, start_up, start.elapsed());
    let written = comm.on_root(|| folder.map(|folder| folder.write_summary(&summary)).transpose());
    outcome.and(written)?;
    log::closing(&summary);
    Ok(summary)
}

fn step_to_end(simulation: &mut Simulation, recorder: &mut Recorder, comm: &Communicator) -> Result<()> {
    let time = &simulation.case.time;
    let end = Moment { step: time.steps.unwrap_or(u64::MAX), time: time.end.unwrap_or(f64::INFINITY) };
    let wall = if time.lands_on_end { end.time } else { f64::INFINITY };
    let mut progress = Progress::new(end, comm.rank() == 0);
    let mut stretch = 1;
    loop {
        let clock = simulation.stepper.clock;
        let is_last = end.has_come(clock);
        recorder.record(simulation, is_last)?;
        progress.show(clock);
        if is_last {
            return Ok(());
        }
        let next = end.or_sooner(recorder.next());
        let start = Instant::now();
        simulation.advance(stretch.min(next.step - clock.step), next.time, wall)?;
        stretch = next_stretch(comm, simulation.stepper.clock.step - clock.step, start.elapsed());
    }
}

/// The steps to take before the loop looks up again, given how long the last ones took.
/// All ranks get the same number. It changes no result.
fn next_stretch(comm: &Communicator, steps: u64, took: Duration) -> u64 {
    const BETWEEN_LOOKS: Duration = Duration::from_millis(250);
    let mut slowest = [took.as_nanos() as i64];
    comm.all_reduce(&mut slowest, Operation::Max);
    (steps * BETWEEN_LOOKS.as_nanos() as u64 / slowest[0].max(1) as u64).max(1)
}
