//! What `--resume` makes of the output folder of a job on a grid.

use super::summary::Layout;
use crate::case::Case;
use crate::case::changes::flattened;
use crate::comm::Communicator;
use crate::domain::Clock;
use crate::error::Result;
use crate::job::resumed::Resumed;
use crate::job::schedule::Moment;
use crate::output::checkpoint::{Change, Checkpoint, Search, Settings};
use crate::output::{Destination, Rewind, RewindBy};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub enum Start {
    Afresh,
    From(Box<Resumption>),
    /// Nothing is left to do.
    Finished(Clock),
}

pub struct Resumption {
    pub checkpoint: Checkpoint,
    /// The case and its inputs.
    pub settings: Settings,
    /// Of the case, in this job and all earlier ones.
    pub changes: Vec<Change>,
    pub resumed: Resumed,
    earlier: EarlierJob,
}

/// From the summary of the last job, unless that was killed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct EarlierJob {
    status: String,
    steps: u64,
    time: f64,
    dt: f64,
    physics: String,
    precision: String,
    points: Vec<usize>,
    layout: Map<String, Value>,
    changes: Vec<Change>,
}

impl Start {
    /// Changes nothing. Every rank calls this.
    pub fn find(comm: &Communicator, case: &Case, destination: &Destination) -> Result<Self> {
        let Search { found, skipped } = Search::of(comm, &destination.path)?.usable()?;
        let earlier = comm.on_root(|| {
            let mut earlier: EarlierJob = destination.earlier_summary().unwrap_or_default();
            earlier.layout.remove("seats");
            Ok(earlier)
        })?;
        let Some(checkpoint) = found else { return Self::without_checkpoint(comm, case, destination, &earlier) };
        let place = format!("cannot resume from {}", checkpoint.path.display());
        let (settings, new) = case.changes_since(comm, &checkpoint.header).map_err(|error| error.at(place))?;
        let resumed = Resumed { step: checkpoint.step(), checkpoint: checkpoint.path.clone(), skipped };

        let finish = earlier.end_of(case).filter(|_| resumed.skipped.is_empty());
        if finish.is_some() || Moment::end_of(case).has_come(checkpoint.header.position.clock) {
            // The job that finished the run may have had a later case than the checkpoint's.
            let latest = comm.on_root(|| destination.earlier_settings())?.filter(|_| finish.is_some());
            let changes =
                latest.map_or_else(|| new.clone(), |then| case.changes_between(&then, &settings, resumed.step));
            match changes.iter().find(|change| needs_steps(change, finish.is_some())) {
                Some(_) if finish.is_some_and(|end| end.step > resumed.step) => {}
                Some(change) => return Err(resumed.too_late_for(change)),
                None => {
                    if let Some(clock) = finish {
                        return Ok(Self::Finished(clock));
                    }
                }
            }
        }
        let changes = checkpoint.header.changes.iter().cloned().chain(new).collect();
        Ok(Self::From(Box::new(Resumption { checkpoint, settings, changes, resumed, earlier })))
    }

    /// A run without checkpoints has finished if the job before has finished the same case.
    fn without_checkpoint(
        comm: &Communicator,
        case: &Case,
        destination: &Destination,
        earlier: &EarlierJob,
    ) -> Result<Self> {
        let Some(clock) = earlier.end_of(case) else { return Ok(Self::Afresh) };
        let of_case_copy = || destination.earlier_case().map(|table| flattened(&table));
        let Some(then) = comm.on_root(|| Ok(destination.earlier_settings()?.or_else(of_case_copy)))? else {
            return Ok(Self::Afresh);
        };
        let now = case.with_stored_defaults(&then, clock.dt)?.settings_with_inputs(comm, &then)?;
        let changes = case.changes_between(&then, &now, clock.step);
        Ok(if changes.iter().any(|change| needs_steps(change, true)) { Self::Afresh } else { Self::Finished(clock) })
    }
}

/// Whether a job that takes no step would ignore this change. One that has yet to end its run writes the last output.
fn needs_steps(change: &Change, is_finished: bool) -> bool {
    // The checksum of a file is a key of its own, so its path does not matter.
    let is_path = change.key.ends_with(".file") || change.key == "initial.from";
    let is_applied = !is_finished && (change.key.starts_with("output.") || change.key == "time.max_drift");
    change.affects_results() && !(change.is_of_end() || is_path || is_applied)
}

impl EarlierJob {
    /// Its last step, if it has finished a run that `case` would not take further.
    fn end_of(&self, case: &Case) -> Option<Clock> {
        let clock = Clock { step: self.steps, time: self.time, dt: self.dt };
        let is_alike = self.physics == case.physics.name()
            && self.precision == case.precision.name()
            && self.points == case.geometry.points[..case.geometry.dimensions];
        (self.status == "finished" && is_alike && Moment::end_of(case).has_come(clock)).then_some(clock)
    }
}

impl Resumption {
    /// Those that this job makes.
    pub fn new_changes(&self) -> &[Change] {
        &self.changes[self.checkpoint.header.changes.len()..]
    }

    pub fn rewind(&self) -> Rewind<'_> {
        let by = RewindBy::Steps { closed_tables: &self.checkpoint.header.closed_tables };
        let has_changed = self.new_changes().iter().any(|change| change.affects_results() && !change.is_of_end());
        Rewind { step: self.checkpoint.step(), has_changed, by }
    }

    pub fn log(&self) {
        self.resumed.log(self.checkpoint.header.position.clock.time, self.new_changes());
    }

    /// The changes of the case, and those of the layout, which only summaries hand on.
    pub fn all_changes(&self, layout: &Layout) -> Vec<Change> {
        const TABLE: &str = "layout.";
        let (step, layout) = (self.checkpoint.step(), serde_json::to_value(layout).expect("a layout is plain data"));
        let earlier = self.earlier.changes.iter().filter(|change| change.key.starts_with(TABLE) && change.step <= step);
        let change = |(name, from): (&String, &Value)| {
            let to = layout.get(name).filter(|&to| to != from)?;
            Some(Change { step, key: format!("{TABLE}{name}"), from: Some(from.clone()), to: Some(to.clone()) })
        };
        let mut all: Vec<_> = self.changes.iter().chain(earlier).cloned().collect();
        all.extend(self.earlier.layout.iter().filter_map(change));
        all.sort_by_key(|change| change.step);
        all
    }
}
