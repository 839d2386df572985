//! Measures how much the writing of snapshots slows the steps down.

use super::{Bench, Measurement};
use crate::error::{Context, Result};
use crate::job::grid::{ArrayObservers, storage};
use crate::job::{Occasion, Pause, RankSpread};
use crate::output::{Destination, EarlierResults, FolderClaim};
use crate::simulation::GridSimulation;
use std::time::{Duration, Instant};
use tempfile::TempDir;

const INTERVAL: u64 = 1000;
/// The timed intervals follow one that is not timed, in which the buffers are allocated.
const TIMED_INTERVALS: u64 = 3;
const STEPS_PER_PAUSE: u64 = 50;

impl Bench<'_> {
    /// A temporary folder in the working directory, whose file system is the one to time. Rank 0 gets its guard.
    pub(super) fn scratch_folder(&self) -> Result<(Option<TempDir>, Destination)> {
        let mut scratch = None;
        let path = self.comm.on_root(|| {
            let folder = tempfile::Builder::new().prefix("bench-output-").tempdir_in(".");
            Ok(scratch.insert(folder.or_system("cannot make a folder in the working directory")?).path().to_owned())
        })?;
        Ok((scratch, Destination { path, earlier: EarlierResults::Overwrite }))
    }
}

pub(super) fn measure(bench: &Bench) -> Result<Measurement> {
    let (_scratch, destination) = bench.scratch_folder()?;
    let mut simulation = bench.start_mhd(&["output.series=false"])?;
    let measurement = bench.time(&mut simulation)?;
    let (without, _) = time_intervals(bench, simulation, &destination)?;
    let simulation = bench.start_mhd(&["output.series=false", &format!("output.snapshots.steps={INTERVAL}")])?;
    let (with, pause) = time_intervals(bench, simulation, &destination)?;
    Ok(measurement.with_time(with).with("times_no_output", with / without).with("seconds_paused_per_snapshot", pause))
}

/// The seconds per step with all pauses, and the seconds of pause per interval.
fn time_intervals(bench: &Bench, mut simulation: GridSimulation, destination: &Destination) -> Result<(f64, f64)> {
    let comm = bench.comm;
    let (case, settings) = (simulation.case.resolved(), simulation.case.settings());
    let claim = FolderClaim { case, settings, ..FolderClaim::default() };
    let folder = destination.claim(comm, &comm.on_root(|| destination.check(&[]))?, claim)?;
    let mut arrays = ArrayObservers::open(&simulation, &folder, storage::buffer_budget(&simulation)?, None)?;
    let pause = Pause { occasion: Occasion::MidSegment, is_new_step: true, has_checkpoint: false };
    let first_timed = (simulation.steps() + INTERVAL / 2).next_multiple_of(INTERVAL);
    let mut run_to = |step: u64| -> Result<[f64; 2]> {
        let (start, mut paused) = (Instant::now(), Duration::ZERO);
        while simulation.steps() < step {
            let halted = Instant::now();
            arrays.observe(&mut simulation, pause, Vec::new())?;
            paused += halted.elapsed();
            simulation.step(STEPS_PER_PAUSE - simulation.steps() % STEPS_PER_PAUSE)?;
        }
        Ok([start.elapsed(), paused].map(|time| RankSpread::gather(comm, time).max))
    };
    let timed = run_to(first_timed).and_then(|_| run_to(first_timed + TIMED_INTERVALS * INTERVAL));
    arrays.writer.finish()?;
    let [all, paused] = timed?.map(|seconds| seconds / TIMED_INTERVALS as f64);
    Ok((all / INTERVAL as f64, paused))
}
