//! Time stepping for any physics on the grid: what its two kinds of scheme share.

mod clock;
mod leaps;
mod model;
mod places;
mod stages;

pub use clock::{Pace, Position};
pub use model::{Model, Step};
pub use places::Locator;

use super::leapfrog::History;
use super::status::{Fault, Status};
use super::sweep::Passes;
use super::{Fields, Parameters, Reducer, View};
use crate::domain::Clock;
use crate::error::{Error, Result};
use leaps::Leaps;
use std::time::{Duration, Instant};

/// Where this rank's time in `advance` went.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timers {
    pub stepping: Duration,
    /// The part in which its devices had nothing to do but wait for halos.
    pub halo_wait: Duration,
    /// The part in which ranks agreed on the step and on failures.
    pub agreement: Duration,
}

pub struct Stepper {
    pub fields: Fields,
    pub clock: Clock,
    pub timers: Timers,
    pub leaps: Leaps,
    /// A chosen step below this is a failure. By default it is a share of the longest.
    pub min_dt: Option<f64>,
    /// A uniform grid needs none.
    pub locator: Option<Locator>,
    /// Of the steps taken at this pace.
    longest_dt: f64,
    pace: Pace,
    /// The step and time from which fixed steps are counted, so that rounding cannot build up.
    anchor: (u64, f64),
    parameters: Parameters,
    sweeps: Option<Box<dyn Passes>>,
    speed_reducer: Option<Reducer>,
    gauges: Option<Reducer>,
    /// The largest signal speed, unless the fields or parameters changed since it was found.
    speed: Option<f64>,
    /// Whether [`Passes::settle`] has run since the fields, the parameters or the clock were set from outside.
    is_settled: bool,
    failure: Option<Error>,
}

impl Stepper {
    pub fn new(fields: Fields, model: &dyn Model, pace: Pace) -> Self {
        let (clock, timers, parameters) = (Clock::default(), Timers::default(), model.parameters());
        Self {
            fields,
            clock,
            timers,
            leaps: Leaps::default(),
            min_dt: None,
            locator: None,
            longest_dt: 0.0,
            pace,
            anchor: (0, 0.0),
            parameters,
            sweeps: None,
            speed_reducer: None,
            gauges: None,
            speed: None,
            is_settled: false,
            failure: None,
        }
    }

    /// Takes new numbers from a model with the same passes, and a pace of the same kind.
    pub fn update(&mut self, model: &dyn Model, pace: Pace) -> Result<()> {
        self.complete()?;
        (self.parameters, self.leaps.engine) = (model.parameters(), None);
        (self.speed, self.is_settled) = (None, false);
        if std::mem::replace(&mut self.pace, pace) != pace {
            self.anchor = (self.clock.step, self.clock.time);
            self.longest_dt = 0.0;
        }
        Ok(())
    }

    /// Sets the clock of a run that has taken no step.
    pub fn start_at(&mut self, step: u64, time: f64) {
        (self.clock, self.anchor, self.is_settled) = (Clock { step, time, dt: 0.0 }, (step, time), false);
    }

    /// Where the run stands, unless it is a place from which no step can be taken.
    pub fn position(&self) -> Option<Position> {
        let Self { clock, pace, anchor, speed, longest_dt, .. } = *self;
        (self.failure.is_none() && speed.is_none_or(f64::is_finite)).then_some(Position {
            clock,
            pace,
            anchor,
            speed,
            longest_dt,
        })
    }

    /// Goes on from where a stepper with these fields stood, whose pace may have been another.
    pub fn restore(&mut self, Position { clock, pace, anchor, speed, longest_dt }: Position, is_same_model: bool) {
        (self.clock, self.is_settled) = (clock, false);
        (self.leaps.history, self.leaps.has_begun) = (History::Lag(clock.dt), true);
        self.longest_dt = if pace == self.pace { longest_dt } else { 0.0 };
        self.anchor = if pace == self.pace { anchor } else { (clock.step, clock.time) };
        self.speed = speed.filter(|_| is_same_model && matches!(self.pace, Pace::Courant(_)));
    }

    /// The fields, to be sampled. Every rank calls this.
    pub fn view(&mut self) -> Result<View<'_>> {
        self.complete()?;
        self.fields.refresh_ghosts()?;
        Ok(View { fields: &self.fields, parameters: &self.parameters })
    }

    /// The fields, to be changed from outside.
    pub fn fields_mut(&mut self) -> Result<&mut Fields> {
        (self.speed, self.failure, self.is_settled) = (None, None, false);
        self.complete().map(|()| &mut self.fields)
    }

    pub fn reduce(&mut self, reducer: &Reducer) -> Result<Vec<super::Statistics>> {
        self.complete()?;
        reducer.reduce(&mut self.fields, &self.parameters)
    }

    /// A line about the GPU kernel in use.
    pub fn kernel(&self) -> Option<String> {
        self.leaps.engine.as_ref().map_or_else(|| self.sweeps.as_ref()?.describe(), |engine| engine.describe())
    }

    /// Does all that the next step needs done first, such as compiling. Every rank calls this.
    pub fn prepare(&mut self, model: &dyn Model) -> Result<()> {
        match model.scheme() {
            Some(scheme) => self.prepare_leaps(model, scheme),
            None => self.prepare_stages(model),
        }
    }

    /// Takes `steps` steps, or fewer if the time `until` is reached first. A step that would pass
    /// the time `wall` is shortened to end there. Every rank calls this.
    pub fn advance(&mut self, model: &dyn Model, steps: u64, until: f64, wall: f64) -> Result<()> {
        if self.failure.is_none() {
            self.prepare(model)?;
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let start = Instant::now();
        let last = self.clock.step.saturating_add(steps);
        let mut result = Ok(());
        while result.is_ok() && self.clock.is_before(last, until) {
            result = match model.scheme() {
                Some(scheme) => self.leap(model, scheme, last, until, wall),
                None => self.take_batch(model, last, until, wall),
            };
        }
        self.timers.stepping += start.elapsed();
        self.failure = result.clone().err();
        result
    }

    fn take_status(&mut self) -> Result<Status> {
        let own = self.fields.take_own_status()?;
        let start = Instant::now();
        let status = self.fields.combine_status(own);
        self.timers.agreement += start.elapsed();
        Ok(status)
    }

    fn not_finite(&self, model: &dyn Model, Fault { field, index, .. }: Fault, advice: &str) -> Error {
        let (step, geometry) = (self.clock.step, &self.fields.geometry);
        let [nx, ny, _] = geometry.points;
        let place = self.describe([index % nx, index / nx % ny, index / nx / ny]);
        Error::solution(format!("step {step}: {} at {place}; {advice}", model.fault(field)))
    }
}
