//! Observes a simulation, and writes each output when it falls due.

use super::Simulation;
use super::schedule::{Alarm, Moment};
use crate::error::Result;
use crate::grid::Reducer;
use crate::output::{Folder, Series, Snapshots};
use crate::physics::Diagnostics;
use std::time::{Duration, Instant};

pub struct Recorder {
    series_alarm: Alarm,
    snapshot_alarm: Alarm,
    diagnostics: Option<(Diagnostics, Reducer)>,
    series: Option<Series>,
    snapshots: Option<Snapshots>,
    /// The latest row of the series, by name.
    pub latest: Vec<(String, f64)>,
    pub series_time: Duration,
    pub snapshot_time: Duration,
}

impl Recorder {
    /// Touches no file. Every rank calls this.
    pub fn new(simulation: &Simulation) -> Result<Self> {
        let (case, fields) = (&simulation.case, &simulation.stepper.fields);
        let with_reducer = |diagnostics: Diagnostics| diagnostics.reducer(fields).map(|reducer| (diagnostics, reducer));
        let diagnostics = case.output.series.map(|_| simulation.equations.series(case.precision));
        Ok(Self {
            series_alarm: Alarm::new(case.output.series),
            snapshot_alarm: Alarm::new(case.output.snapshots),
            diagnostics: diagnostics.map(with_reducer).transpose()?,
            series: None,
            snapshots: None,
            latest: Vec::new(),
            series_time: Duration::ZERO,
            snapshot_time: Duration::ZERO,
        })
    }

    /// From now on what is recorded goes to `folder`. Every rank calls this.
    pub fn open(&mut self, folder: &Folder, simulation: &Simulation) -> Result<()> {
        let fields = &simulation.stepper.fields;
        tracing::info!("output: {}, with the resolved case in {}", folder.path.display(), folder.case_name);
        if let Some((diagnostics, _)) = &self.diagnostics {
            let create = || Series::create(folder, &diagnostics.names()).map(|series| self.series = Some(series));
            fields.machine.comm.on_root(create)?;
        }
        if simulation.case.output.snapshots.is_some() {
            self.snapshots = Some(Snapshots::create(folder, fields, &simulation.equations.fields())?);
        }
        Ok(())
    }

    /// When something is next due.
    pub fn next(&self) -> Moment {
        self.series_alarm.next.or_sooner(self.snapshot_alarm.next)
    }

    /// Writes what is due now. Every rank calls this.
    pub fn record(&mut self, simulation: &mut Simulation, is_last: bool) -> Result<()> {
        let stepper = &mut simulation.stepper;
        let clock = stepper.clock;
        if self.series_alarm.rings(clock, is_last)
            && let Some((diagnostics, reducer)) = &self.diagnostics
        {
            let start = Instant::now();
            let values = diagnostics.values(&stepper.reduce(reducer)?);
            stepper
                .fields
                .machine
                .comm
                .agree(self.series.as_mut().map_or(Ok(()), |file| file.append(clock, &values)))?;
            self.latest = diagnostics.names().into_iter().map(String::from).zip(values).collect();
            self.series_time += start.elapsed();
        }
        if self.snapshot_alarm.rings(clock, is_last)
            && let Some(snapshots) = &mut self.snapshots
        {
            let start = Instant::now();
            snapshots.write(&stepper.fields, clock)?;
            self.snapshot_time += start.elapsed();
        }
        Ok(())
    }

    /// Completes the files, however the run has ended. Rank 0 calls this.
    pub fn finish(&mut self) -> Result<()> {
        self.snapshots.as_mut().map_or(Ok(()), Snapshots::finish)
    }
}
