//! What `--resume` makes of the output folder of a job on a grid.

use super::resumed::Resumed;
use super::schedule::Moment;
use super::summary::Layout;
use crate::case::Case;
use crate::comm::Communicator;
use crate::error::Result;
use crate::grid::Clock;
use crate::output::checkpoint::{Change, Checkpoint, Search};
use crate::output::{Destination, Rewind};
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
        let changes = found.as_ref().map(|found| {
            let place = format_args!("cannot resume from {}", found.path.display());
            case.changes_since(&found.header).map_err(|error| error.at(place))
        });
        let changes = changes.transpose()?.unwrap_or_default();
        let earlier = comm.on_root(|| {
            let mut earlier: EarlierJob = destination.earlier_summary().unwrap_or_default();
            earlier.layout.remove("seats");
            Ok(earlier)
        })?;

        if let Some(clock) = earlier.end_of(case).filter(|_| skipped.is_empty()) {
            return Ok(Self::Finished(clock));
        }
        let Some(checkpoint) = found else { return Ok(Self::Afresh) };
        let changes = checkpoint.header.changes.iter().cloned().chain(changes).collect();
        let resumed = Resumed { step: checkpoint.step(), checkpoint: checkpoint.path.clone(), skipped };
        Ok(Self::From(Box::new(Resumption { checkpoint, changes, resumed, earlier })))
    }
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
        Rewind { step: self.checkpoint.step(), closed_tables: &self.checkpoint.header.closed_tables, cuts_tables: true }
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
