//! The outputs that hold arrays: snapshots, streams and checkpoints.

use super::storage;
use crate::case::{Checkpoints, Schedule};
use crate::domain::Clock;
use crate::error::{Error, Result};
use crate::grid::{Lattice, Shares, Term};
use crate::job::schedule::{Alarm, Moment, Occasion};
use crate::output::checkpoint::{Change, Header, Settings};
use crate::output::{Budget, Folder, Frames, Haste, Series, Writer};
use crate::simulation::Simulation;
use std::time::{Duration, Instant};

/// Every rank makes the same calls.
pub struct Arrays {
    writer: Writer,
    /// In the order of the writer's series, in which the snapshots come last.
    streams: Vec<Selection>,
    /// What snapshots hold, with their alarm.
    state: Selection,
    /// What checkpoints hold, if that is more.
    full_state: Option<Selection>,
    checkpoints: Option<Checkpoints>,
    checkpoint_alarm: Alarm,
    /// When the latest checkpoint was begun, or else the job's steps.
    saved_at: Instant,
    saved_step: Option<u64>,
    /// The case and its inputs.
    settings: Settings,
    changes: Vec<Change>,
}

struct Selection {
    alarm: Alarm,
    /// Whether the last step is written even if it is not due.
    has_last_step: bool,
    shares: Shares,
    terms: Vec<Term>,
}

impl Arrays {
    /// A run that has `resumed` at some clock has written what was due then, and has had these `changes`.
    pub fn open(
        simulation: &Simulation,
        (folder, budget): (&Folder, Budget),
        resumed: Option<Clock>,
        changes: Vec<Change>,
    ) -> Result<Self> {
        let (case, fields) = (&simulation.case, &simulation.stepper.fields);
        let selection = |schedule, lattice, names: &[String]| Selection {
            alarm: Alarm::new(schedule, resumed),
            has_last_step: true,
            shares: Shares::new(fields, lattice),
            terms: simulation.terms(names),
        };
        let series = storage::series(case);
        let stream = |(schedule, frames): &(Schedule, Frames)| {
            let stream = selection(Some(*schedule), frames.lattice, &frames.fields);
            match frames.series {
                Series::Snapshots | Series::Failed { .. } => None,
                Series::Stream(_) => Some(stream),
                Series::Raw { .. } => Some(Selection { has_last_step: false, ..stream }),
                // The state that the run started from is there already.
                Series::Opencfd => {
                    Some(Selection { alarm: Alarm::new(Some(*schedule), Some(simulation.stepper.clock)), ..stream })
                }
            }
        };
        let streams = series.iter().filter_map(stream).collect();
        let series = series.into_iter().map(|(_, frames)| frames).collect();
        let (shown, stored) = (storage::placed(case, storage::shown_fields(case)), storage::stored_fields(case));
        let checkpoints = case.output.checkpoints;
        Ok(Self {
            writer: Writer::new(folder, fields, series, budget, checkpoints.unwrap_or(Checkpoints::DEFAULT).keep)?,
            streams,
            state: selection(case.output.snapshots, Lattice::whole(&case.geometry), &shown),
            full_state: (shown != stored).then(|| selection(None, Lattice::with_layers(&case.geometry), &stored)),
            checkpoints,
            checkpoint_alarm: Alarm::new(checkpoints.map(|own| own.schedule), Some(simulation.stepper.clock)),
            saved_at: Instant::now(),
            saved_step: resumed.map(|clock| clock.step),
            settings: folder.settings.clone(),
            changes,
        })
    }

    pub fn next(&self) -> Moment {
        let alarms = self.streams.iter().chain([&self.state]).map(|selection| selection.alarm.next);
        alarms.fold(self.checkpoint_alarm.next, Moment::or_sooner)
    }

    /// When the wall clock will call for a checkpoint. One that is still being written holds the next back.
    pub fn next_checkpoint(&self) -> Option<Instant> {
        Some(self.saved_at + self.checkpoints?.wall?).filter(|_| !self.writer.is_checkpointing())
    }

    /// The longest that one has taken.
    pub fn checkpoint_time(&self) -> Option<Duration> {
        self.writer.checkpoint_time
    }

    /// Whether [`Self::record`] would write one.
    pub fn wants_checkpoint(&self, clock: Clock, occasion: Occasion) -> bool {
        let (are_on, is_saved) = (self.checkpoints.is_some(), self.saved_step == Some(clock.step));
        self.checkpoint_alarm.next.has_come(clock)
            || match occasion {
                Occasion::Passing { checkpoint } => checkpoint && are_on && !is_saved,
                Occasion::Stop => !is_saved,
                Occasion::End => are_on,
            }
    }

    /// Starts to write what is due now. See [`Header`] for the `closed_tables`.
    pub fn record(
        &mut self,
        simulation: &mut Simulation,
        occasion: Occasion,
        closed_tables: Vec<String>,
    ) -> Result<()> {
        let (clock, is_last) = (simulation.stepper.clock, occasion == Occasion::End);
        let haste = if matches!(occasion, Occasion::Passing { .. }) { Haste::StepsFollow } else { Haste::Last };
        self.writer.poll()?;
        for (number, Selection { alarm, has_last_step, shares, terms }) in self.streams.iter_mut().enumerate() {
            if alarm.rings(clock, is_last && *has_last_step) {
                self.writer.capture(
                    (simulation.stepper.view()?, clock),
                    (shares, terms),
                    (Some(number), None),
                    haste,
                )?;
            }
        }
        let is_wanted = self.wants_checkpoint(clock, occasion);
        self.checkpoint_alarm.rings(clock, is_last);
        let header = is_wanted.then(|| self.header(simulation, closed_tables)).flatten();
        if header.is_some() {
            (self.saved_at, self.saved_step) = (Instant::now(), Some(clock.step));
            // Steps have gone on from all earlier ones, and have led to a sound state.
            self.writer.prune();
        }
        let snapshot = self.state.alarm.rings(clock, is_last).then_some(self.streams.len());
        let captures = match &self.full_state {
            Some(full) => [(&self.state, (snapshot, None)), (full, (None, header.as_ref()))],
            // A snapshot and a checkpoint of one step are written from the same copy.
            None => [(&self.state, (snapshot, header.as_ref())), (&self.state, (None, None))],
        };
        captures.into_iter().try_for_each(|(Selection { shares, terms, .. }, files)| match files {
            (None, None) => Ok(()),
            files => self.writer.capture((simulation.stepper.view()?, clock), (shares, terms), files, haste),
        })?;
        if is_last {
            self.writer.wait()?;
            self.writer.prune();
        }
        Ok(())
    }

    /// Writes the fields of a snapshot to a file that is marked with the `error` of the solution, and waits for it.
    pub fn record_failure(&mut self, simulation: &mut Simulation, error: &Error) -> Result<()> {
        let clock = simulation.stepper.clock;
        let frames = storage::snapshot_frames(&simulation.case, Series::Failed { error: error.to_string() });
        let (series, Selection { shares, terms, .. }) = (self.writer.add_series(frames), &self.state);
        self.writer.capture((simulation.stepper.view()?, clock), (shares, terms), (Some(series), None), Haste::Last)?;
        self.writer.wait()?;
        tracing::info!("the failed state is in {}", self.writer.path_of(series, clock.step).display());
        Ok(())
    }

    /// A state from which no step can be taken has none.
    fn header(&self, simulation: &Simulation, closed_tables: Vec<String>) -> Option<Header> {
        let (case, geometry) = (&simulation.case, simulation.case.geometry);
        Some(Header {
            position: simulation.stepper.position()?,
            precision: case.precision,
            dimensions: geometry.dimensions,
            points: geometry.points,
            spacing: geometry.spacing,
            origin: geometry.origin,
            ends: geometry.ends,
            mesh: case.grid().1,
            fields: storage::stored_fields(case),
            case: self.settings.clone(),
            changes: self.changes.clone(),
            closed_tables,
            invariants: simulation.health.drift.baselines().clone(),
        })
    }

    /// Waits for all files, however the run has ended.
    pub fn finish(&mut self) -> Result<()> {
        self.writer.finish()
    }
}
