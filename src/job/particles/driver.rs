//! The step loop of a run or a minimisation.

use super::energy::{Baseline, Energy, EnergyWatch};
use crate::case::Checkpoints;
use crate::domain::{Clock, Machine};
use crate::error::{Error, Result};
use crate::job::progress::Progress;
use crate::job::schedule::Moment;
use crate::job::stop::{Limits, Lookout, Reason};
use crate::output::Folder;
use crate::particles::Statistics;
use std::time::{Duration, Instant};

/// The steps of the shortest run whose energy is watched.
const SHORTEST_WATCHED: u64 = 50;

/// A run or a minimisation, with its outputs. Every rank calls the methods.
pub trait Course {
    fn clock(&self) -> Clock;
    fn has_ended(&self) -> bool;
    /// Takes so many steps, or fewer if an output falls due.
    fn advance(&mut self, steps: u64) -> Result<()>;
    /// Writes what is due at the present step.
    fn record(&mut self) -> Result<()>;
    /// That of the atoms, if they must conserve it.
    fn energy(&mut self) -> Result<Option<Energy>>;
    /// Leaves the `kept` newest.
    fn checkpoint(&mut self, kept: usize, energy: Option<Baseline>) -> Result<()>;
}

/// What this job has done, over all its runs.
#[derive(Default)]
pub struct Account {
    pub steps: u64,
    pub atom_steps: f64,
    pub stepping: Duration,
    /// Of the tables, dumps and fixes that sample.
    pub output: Duration,
    pub checkpoints: Duration,
    pub longest_checkpoint: Option<Duration>,
    /// The largest drift of a conserved energy, as a share of the kinetic and potential ones.
    pub energy_drift: Option<f64>,
    /// Of the latest run.
    pub statistics: Statistics,
}

pub struct Driver<'a> {
    lookout: Lookout<'a>,
    checkpoints: Option<Checkpoints>,
    /// When the latest checkpoint was made, or else the job's steps began.
    saved_at: Instant,
    watch: EnergyWatch,
    pub account: Account,
}

/// Every rank calls the methods.
impl<'a> Driver<'a> {
    /// A checkpoint has about so many `bytes`.
    pub fn new(
        machine: &Machine,
        folder: &'a Folder,
        limits: &Limits,
        checkpoints: Option<Checkpoints>,
        bytes: f64,
    ) -> Self {
        let lookout = Lookout::new(machine, limits, Some(folder), bytes);
        let (watch, account) = Default::default();
        Self { lookout, checkpoints, saved_at: Instant::now(), watch, account }
    }

    /// Makes a drift of the energy beyond the `limit` a failure. The first run of a resumed job may have its `baseline`.
    pub fn watching(self, limit: Option<f64>, baseline: Option<Baseline>) -> Self {
        Self { watch: EnergyWatch { limit, baseline, largest_drift: None }, ..self }
    }

    /// Gives the failure of a run whose energy has drifted too far.
    fn check_energy(&mut self, course: &mut impl Course, atoms: u64) -> Result<Option<Error>> {
        let failure = course.energy()?.and_then(|energy| self.watch.check(energy, atoms, course.clock().step).err());
        self.account.energy_drift = self.watch.largest_drift;
        Ok(failure)
    }

    /// Steps so many `atoms` until the course has ended, at the `last` step or before, or gives the reason to stop.
    /// If it `is_final`, its end gets a checkpoint, which lets a later job make it longer.
    pub fn drive(&mut self, course: &mut impl Course, atoms: u64, last: u64, is_final: bool) -> Result<Option<Reason>> {
        let start = course.clock();
        let schedule = self.checkpoints.map(|own| own.schedule);
        let intervals = schedule.map_or(Vec::new(), |own| own.in_steps(start.dt));
        // A bar would be in the way of the table.
        let mut progress = Progress::new(start, Moment { step: last, ..Moment::NEVER }, false);
        let mut latest_stretch = (0, Duration::ZERO);
        // Checks would slow a loop of very short runs.
        let is_watched = self.watch.baseline.is_some() || last - start.step >= SHORTEST_WATCHED;
        loop {
            let (step, has_ended) = (course.clock().step, course.has_ended());
            let next_checkpoint = self.checkpoints.and_then(|own| Some(self.saved_at + own.wall?));
            let look = self.lookout.look(latest_stretch, self.account.longest_checkpoint, next_checkpoint)?;
            let stop = look.stop.filter(|_| !has_ended);
            let is_checked =
                is_watched && (step == start.step || has_ended || step.is_multiple_of(EnergyWatch::INTERVAL));
            let drift_failure = if is_checked { self.check_energy(course, atoms)? } else { None };
            let is_due =
                look.checkpoint || (has_ended && is_final) || intervals.iter().any(|&own| step.is_multiple_of(own));
            if let Some(reason) = stop {
                tracing::info!("stopping at step {step} for {}, with a checkpoint", reason.name());
            }
            if stop.is_some()
                || (step > start.step && (drift_failure.is_some() || (is_due && self.checkpoints.is_some())))
            {
                let saving = Instant::now();
                course.checkpoint(self.checkpoints.unwrap_or(Checkpoints::DEFAULT).keep, self.watch.baseline)?;
                self.saved_at = Instant::now();
                self.account.checkpoints += saving.elapsed();
                self.account.longest_checkpoint = self.account.longest_checkpoint.max(Some(saving.elapsed()));
            }
            drift_failure.map_or(Ok(()), Err)?;
            if has_ended || stop.is_some() {
                self.watch.baseline = None;
                return Ok(stop);
            }
            progress.show(course.clock());
            let next = intervals
                .iter()
                .chain(&[EnergyWatch::INTERVAL])
                .map(|&every| (step + 1).next_multiple_of(every))
                .fold(last, u64::min);
            let stepping = Instant::now();
            course.advance(look.stretch.min(next - step))?;
            latest_stretch = (course.clock().step - step, stepping.elapsed());
            self.account.steps += latest_stretch.0;
            self.account.atom_steps += latest_stretch.0 as f64 * atoms as f64;
            self.account.stepping += latest_stretch.1;
            if latest_stretch.0 > 0 {
                self.record(course)?;
            }
        }
    }

    pub fn record(&mut self, course: &mut impl Course) -> Result<()> {
        let start = Instant::now();
        course.record().map(|()| self.account.output += start.elapsed())
    }
}
