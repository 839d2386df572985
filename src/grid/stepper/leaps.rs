//! Stepping by a leapfrog, whose steps all have one length.

use super::{Clock, Model, Pace, Stepper};
use crate::error::{Error, Result};
use crate::grid::leapfrog::{Batch, Engine, History, Sample, Scheme};
use crate::grid::{Moment, Reducer};
use std::time::Instant;

/// What only a leapfrog needs.
#[derive(Default)]
pub struct Leaps {
    /// Of the present fields.
    pub history: History,
    /// The time that a chosen step divides.
    pub end: Option<f64>,
    pub(super) engine: Option<Engine>,
    /// Whether the sample of step 0 has been taken, by this job or an earlier one.
    pub(super) has_begun: bool,
    samples: Vec<Sample>,
}

impl Stepper {
    /// What the receivers have heard since the last call, on rank 0.
    pub fn take_samples(&mut self) -> Vec<Sample> {
        std::mem::take(&mut self.leaps.samples)
    }

    /// Lets the old time level be read and written as a field.
    pub fn complete(&self) -> Result<()> {
        let completed = self.leaps.engine.as_ref().map_or(Ok(()), |engine| engine.complete(&self.fields));
        self.fields.machine.comm.or_abort(completed)
    }

    pub(super) fn prepare_leaps(&mut self, model: &dyn Model, scheme: &dyn Scheme) -> Result<()> {
        if self.is_settled {
            return Ok(());
        }
        let speed = scheme.uniform_speed().map_or_else(|| self.largest_speed(model), Ok)?;
        let dt = self.step_length(model, scheme, speed)?;
        if dt != self.clock.dt {
            self.anchor = (self.clock.step, self.clock.time);
        }
        let history = if self.leaps.history == History::Lag(dt) { History::Step } else { self.leaps.history };
        self.parameters = scheme.numbers(dt, speed, history);
        let engine =
            self.leaps.engine.take().map_or_else(|| Engine::new(&self.fields, scheme, &self.parameters), Ok)?;
        let engine = self.leaps.engine.insert(engine);
        engine.settle(&mut self.fields, scheme, (history, Clock { dt, ..self.clock }), &self.parameters)?;
        (self.leaps.history, self.clock.dt, self.longest_dt, self.is_settled) = (History::Lag(dt), dt, dt, true);
        if !std::mem::replace(&mut self.leaps.has_begun, true) {
            self.fields.machine.comm.or_abort(engine.listen(&self.fields, 0))?;
            let received = engine.received(&self.fields, scheme.signals(), 1)?;
            self.leaps.samples.extend(received.into_iter().map(|values| Sample { step: 0, time: 0.0, values }));
        }
        Ok(())
    }

    fn largest_speed(&mut self, model: &dyn Model) -> Result<f64> {
        let reducer = Reducer::new(&self.fields, model.speed(self.fields.shape.precision), vec![Moment::Value])?;
        match self.reduce(&reducer)?[0] {
            found if found.min > 0.0 => Ok(found.max),
            found => Err(Error::input(format!(
                "wave.speed: must be positive everywhere, but its least value is {}",
                found.min
            ))),
        }
    }

    fn step_length(&self, model: &dyn Model, scheme: &dyn Scheme, speed: f64) -> Result<f64> {
        const ROUNDING: f64 = 1e-14;
        let wanted = match self.pace {
            Pace::Fixed(dt) => return scheme.check_step(dt, speed, self.fields.shape.precision).map(|()| dt),
            Pace::Courant(cfl) => model.stable_step(cfl, speed),
        };
        let (latest, left) = (self.clock.dt, self.leaps.end.map_or(0.0, |end| end - self.clock.time).max(0.0));
        let still_fits = self.longest_dt > 0.0
            && latest <= wanted * (1.0 + 2.0 * ROUNDING)
            && (left / latest - (left / latest).round()).abs() < Clock::TOLERANCE;
        Ok(match (still_fits, left > 0.0) {
            (true, _) => latest,
            (false, true) => left / (left / wanted * (1.0 - ROUNDING)).ceil(),
            (false, false) => wanted,
        })
    }

    /// Takes one batch of the steps up to the step `last` or the time `until`.
    pub(super) fn leap(
        &mut self,
        model: &dyn Model,
        scheme: &dyn Scheme,
        last: u64,
        until: f64,
        wall: f64,
    ) -> Result<()> {
        let engine = self.leaps.engine.as_ref().expect("`prepare` made it");
        let (Clock { step: taken, dt, .. }, (first, start), signals) = (self.clock, self.anchor, scheme.signals());
        let time = |step: u64| start + (step - first) as f64 * dt;
        let clock = |step: u64| {
            let is_at_wall = (time(step) - wall).abs() <= Clock::TOLERANCE * dt;
            Clock { step, time: if is_at_wall { wall } else { time(step) }, dt }
        };
        let most = last.min(taken + engine.steps_per_batch as u64);
        let last = (taken + 1..most).find(|&step| clock(step).time_reached() >= until).unwrap_or(most);
        self.timers.halo_wait +=
            engine.run(&mut self.fields, signals, &Batch { taken, last, dt, time: &time }, &self.parameters)?;
        self.clock = clock(last);

        let steps_per_pass = engine.steps_per_pass as u64;
        if let Some(fault) = self.take_status()?.fault {
            self.clock = clock(last.min(taken + (fault.stamp as u64 + 1) * steps_per_pass));
            return Err(self.not_finite(model, fault, "the initial state or a source is too large for this precision"));
        }
        let (every, began) = (signals.steps_per_sample(dt), Instant::now());
        let numbers = taken / every + 1..last / every + 1;
        let engine = self.leaps.engine.as_ref().expect("`prepare` made it");
        let received = engine.received(&self.fields, signals, (numbers.end - numbers.start) as usize)?;
        let sample = |(number, values)| Sample { step: number * every, time: clock(number * every).time, values };
        self.leaps.samples.extend(numbers.zip(received).map(sample));
        self.timers.agreement += began.elapsed();
        Ok(())
    }
}
