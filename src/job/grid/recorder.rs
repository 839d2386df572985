//! Observes a simulation, and writes each output when it falls due.

use super::arrays::Arrays;
use super::resume::Resumption;
use super::tables::Tables;
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::job::schedule::{Moment, Occasion};
use crate::output::{Budget, Folder};
use crate::simulation::Simulation;
use std::time::{Duration, Instant};

/// Every rank makes the same calls.
pub struct Recorder<'a> {
    resumption: Option<&'a Resumption>,
    pub tables: Tables,
    /// A run without a folder has none.
    pub arrays: Option<Arrays>,
    /// For how long the series and the probes have held up the steps.
    pub table_time: Duration,
    /// The same for snapshots, streams and checkpoints.
    pub array_time: Duration,
}

impl<'a> Recorder<'a> {
    /// Touches no file.
    pub fn new(simulation: &Simulation, resumption: Option<&'a Resumption>) -> Result<Self> {
        let tables = Tables::new(simulation, resumption.map(|_| simulation.stepper.clock))?;
        Ok(Self { resumption, tables, arrays: None, table_time: Duration::ZERO, array_time: Duration::ZERO })
    }

    /// From now on what is recorded goes to `folder`.
    pub fn open(&mut self, simulation: &Simulation, folder: &Folder, budget: Budget) -> Result<()> {
        tracing::info!("output: {}, with the resolved case in {}", folder.path.display(), folder.case_name);
        self.tables.open(simulation, folder)?;
        let resumed = self.resumption.map(|_| simulation.stepper.clock);
        let changes = self.resumption.map_or(Vec::new(), |resumption| resumption.changes.clone());
        self.arrays = Some(Arrays::open(simulation, (folder, budget), resumed, changes)?);
        Ok(())
    }

    /// When something is next due.
    pub fn next(&self, simulation: &Simulation) -> Moment {
        let drift_check = Moment { step: simulation.next_drift_check(), ..Moment::NEVER };
        self.tables.next().or_sooner(self.arrays.as_ref().map_or(Moment::NEVER, Arrays::next)).or_sooner(drift_check)
    }

    /// Writes what is due now. A checkpoint comes last, as it stands for all output up to its step.
    /// A drift beyond the limit is a failure that leaves one, as a stop does.
    pub fn record(&mut self, simulation: &mut Simulation, occasion: Occasion) -> Result<()> {
        let start = Instant::now();
        let (clock, is_last) = (simulation.stepper.clock, occasion == Occasion::End);
        let is_saved = self.arrays.as_ref().is_some_and(|arrays| arrays.wants_checkpoint(clock, occasion));
        let is_checked = simulation.lacks_baseline() || simulation.next_drift_check() == clock.step;
        self.tables.record(simulation, is_last, is_last || is_saved || is_checked)?;
        let failure = simulation.drift_failure()?;
        if is_saved || failure.is_some() {
            self.tables.flush(&simulation.stepper.fields.machine.comm)?;
        }
        self.table_time += start.elapsed();
        let closed_tables = self.tables.closed();
        let Some(failure) = failure else {
            return self.with_arrays(|arrays| arrays.record(simulation, occasion, closed_tables));
        };
        if failure.is_resumable {
            self.with_arrays(|arrays| arrays.record(simulation, Occasion::Stop, closed_tables))?;
        }
        Err(failure.error)
    }

    /// Writes the state in which the solution has failed with this `error`. That stays the run's error, so a file that
    /// cannot be written is only logged.
    pub fn record_failure(&mut self, simulation: &mut Simulation, error: &Error) {
        if let Err(cause) = self.with_arrays(|arrays| arrays.record_failure(simulation, error)) {
            tracing::warn!("the failed state is not saved: {cause}");
        }
    }

    /// Completes the files, however the run has ended.
    pub fn finish(&mut self, comm: &Communicator) -> Result<()> {
        let flushed = self.tables.flush(comm);
        self.with_arrays(Arrays::finish).and(flushed)
    }

    fn with_arrays(&mut self, action: impl FnOnce(&mut Arrays) -> Result<()>) -> Result<()> {
        let start = Instant::now();
        let result = self.arrays.as_mut().map_or(Ok(()), action);
        self.array_time += start.elapsed();
        result
    }
}
