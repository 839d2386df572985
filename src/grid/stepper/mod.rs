//! Time stepping for any physics on the grid: the clock, the size of a step, and failed solutions.

mod leaps;
mod model;

pub use model::{Model, Step};

use super::chain::Chain;
use super::leapfrog::History;
use super::status::{Fault, STAMPS, Status};
use super::sweep::{Order, Passes, Sweeps};
use super::{Fields, Moment, Parameters, Reducer, View};
use crate::error::{Error, Result};
use leaps::Leaps;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

/// How long steps are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    Fixed(f64),
    Courant(f64),
}

/// Where a run stands. It is f64 whatever the precision of the fields.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Clock {
    pub step: u64,
    pub time: f64,
    /// The latest step's length.
    pub dt: f64,
}

impl Clock {
    /// The share of a step by which rounding may leave the clock short of a time.
    const TOLERANCE: f64 = 1e-6;

    /// The time, plus what rounding may have taken from it.
    pub fn time_reached(&self) -> f64 {
        self.time + Self::TOLERANCE * self.dt
    }
}

/// All that the next steps depend on, besides the fields and the model. Checkpoints store it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Position {
    pub clock: Clock,
    pace: Pace,
    anchor: (u64, f64),
    /// It comes from within the last step, so the fields cannot give it back.
    speed: Option<f64>,
    #[serde(default)]
    longest_dt: f64,
}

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
    /// Steps of a fixed length between looks at the status, each of which makes the host wait.
    pub const STEPS_UNCHECKED: u64 = 8;
    const LEAST_SHARE_OF_LONGEST_DT: f64 = 1e-6;

    pub fn new(fields: Fields, model: &dyn Model, pace: Pace) -> Self {
        let (clock, timers, parameters) = (Clock::default(), Timers::default(), model.parameters());
        Self {
            fields,
            clock,
            timers,
            leaps: Leaps::default(),
            min_dt: None,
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
        if let Some(scheme) = model.scheme() {
            return self.prepare_leaps(model, scheme);
        }
        self.fields.refresh_ghosts()?;
        let chosen = matches!(self.pace, Pace::Courant(_));
        if self.sweeps.is_none() {
            let precision = self.fields.shape.precision;
            let (passes, links, walls) = (model.passes(chosen), model.links(chosen, precision), model.walls(precision));
            let (count, mut idle) = (passes.len() + links.len(), self.parameters);
            assert!(count < STAMPS);
            if let Some(terms) = model.gauges(precision) {
                let moments = vec![Moment::Value; terms.stores];
                self.gauges = Some(Reducer::new(&self.fields, terms, moments)?);
            }
            model.prepare(Step { number: 0, time: 0.0, dt: 0.0, end: 0.0 }, count - 1, &mut idle);
            self.sweeps = Some(match links.is_empty() {
                true => Box::new(Sweeps::new(&self.fields, passes, (walls, model.slide()), &idle)?),
                false => Box::new(Chain::new(&self.fields, links, walls, &idle)?),
            });
        }
        if let Some(sweeps) = self.sweeps.as_mut().filter(|_| !self.is_settled) {
            let Clock { step: number, time, .. } = self.clock;
            model.prepare(Step { number, time, dt: 0.0, end: time }, sweeps.passes() - 1, &mut self.parameters);
            sweeps.settle(&mut self.fields, &self.parameters)?;
            self.is_settled = true;
            // Only a step fails on this, as the fields may yet be set again.
            if let Some(fault) = self.take_status()?.fault {
                self.failure = Some(self.not_finite(model, fault, "its formula does not suit these fields"));
            }
        }
        if chosen && self.speed.is_none() {
            let reducer = match self.speed_reducer.take() {
                Some(reducer) => reducer,
                None => Reducer::new(&self.fields, model.speed(self.fields.shape.precision), vec![Moment::Value])?,
            };
            self.speed = Some(self.reduce(&reducer)?[0].max);
            self.speed_reducer = Some(reducer);
        }
        Ok(())
    }

    /// The length of the next step, once [`Self::prepare`] has run.
    pub fn next_dt(&self, model: &dyn Model) -> f64 {
        match self.pace {
            Pace::Fixed(dt) => dt,
            Pace::Courant(cfl) => model.stable_step(cfl, self.speed.unwrap_or(f64::NAN)),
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
        let goes_on = |clock: &Clock| clock.step < last && clock.time_reached() < until;
        let stamped = (STAMPS - 1) / self.sweeps.as_ref().map_or(1, |sweeps| sweeps.passes());
        let batch = if matches!(self.pace, Pace::Fixed(_)) { Self::STEPS_UNCHECKED.min(stamped as u64) } else { 1 };
        let mut result = Ok(());
        while result.is_ok() && goes_on(&self.clock) {
            if let Some(scheme) = model.scheme() {
                result = self.leap(model, scheme, last, until, wall);
                continue;
            }
            let (first, mut clocks) = (self.clock.step, Vec::new());
            while result.is_ok() && goes_on(&self.clock) && self.clock.step - first < batch {
                result = self.step(model, first, wall);
                clocks.push(self.clock);
            }
            result = result.and_then(|()| self.check(model, &clocks)).and_then(|()| self.check_next_dt(model));
        }
        self.timers.stepping += start.elapsed();
        self.failure = result.clone().err();
        result
    }

    /// Queues one step. `first` is the step at which the status was last taken.
    fn step(&mut self, model: &dyn Model, first: u64, wall: f64) -> Result<()> {
        let Clock { step: number, time, .. } = self.clock;
        let mut dt = self.next_dt(model);
        let mut end = match self.pace {
            Pace::Fixed(_) => self.anchor.1 + (number + 1 - self.anchor.0) as f64 * dt,
            Pace::Courant(_) => time + dt,
        };
        if !end.is_finite() || end <= time {
            let speed = self.speed.map_or(String::new(), |speed| format!(", as the largest signal speed is {speed:e}"));
            return Err(Error::solution(format!(
                "step {}: a step of {dt:e} cannot advance the time {time}{speed}",
                number + 1
            )));
        }
        if end >= wall - Clock::TOLERANCE * dt {
            if end > wall + Clock::TOLERANCE * dt {
                dt = wall - time;
                self.anchor = (number + 1, wall);
            }
            end = wall;
        }
        if let Some(gauges) = &self.gauges {
            let found = gauges.reduce(&mut self.fields, &self.parameters)?;
            model.steer(&found, dt.max(self.clock.dt), &mut self.parameters);
        }
        let (sweeps, step) = (self.sweeps.as_mut().expect("`prepare` made them"), Step { number, time, dt, end });
        for pass in (0..sweeps.passes()).filter(|&pass| model.takes(step, pass)) {
            model.prepare(step, pass, &mut self.parameters);
            let stamp = (number - first) as usize * sweeps.passes() + pass;
            self.timers.halo_wait +=
                sweeps.run(&mut self.fields, Order { pass, parameters: &self.parameters, stamp })?;
        }
        self.clock = Clock { step: number + 1, time: end, dt };
        self.longest_dt = self.longest_dt.max(dt);
        Ok(())
    }

    /// A solution can blow up and stay finite, as its steps shrink.
    fn check_next_dt(&self, model: &dyn Model) -> Result<()> {
        let (Pace::Courant(_), Some(speed)) = (self.pace, self.speed) else { return Ok(()) };
        let (dt, longest) = (self.next_dt(model), self.longest_dt);
        let least = self.min_dt.unwrap_or(Self::LEAST_SHARE_OF_LONGEST_DT * longest);
        if dt >= least {
            return Ok(());
        }
        Err(Error::solution(format!(
            "step {}: the time step has fallen to {dt:.3e}, below time.min_dt = {least:.3e} (the longest was \
             {longest:.3e}), as the largest signal speed is {speed:.3e}; the flow may need more diffusion or more points",
            self.clock.step
        )))
    }

    /// Waits for the steps that ended at these `clocks`, and looks at what they reported.
    /// The clock goes back to a step that has failed.
    fn check(&mut self, model: &dyn Model, clocks: &[Clock]) -> Result<()> {
        let Status { speed, fault } = self.take_status()?;
        self.speed = matches!(self.pace, Pace::Courant(_)).then_some(speed);
        let Some(fault) = fault else { return Ok(()) };
        self.clock = clocks[fault.stamp / self.sweeps.as_ref().map_or(1, |sweeps| sweeps.passes())];
        let advice = match self.pace {
            Pace::Fixed(_) => "try a smaller time.dt, or time.cfl",
            Pace::Courant(_) => "the flow may need more diffusion or more points, or a smaller time.cfl",
        };
        Err(self.not_finite(model, fault, advice))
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
        let place = geometry.describe([index % nx, index / nx % ny, index / nx / ny]);
        Error::solution(format!("step {step}: {} at {place}; {advice}", model.fault(field)))
    }
}
