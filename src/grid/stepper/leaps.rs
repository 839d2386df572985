//! Stepping by a leapfrog, whose steps all have one length.

use super::{Model, Pace, Stepper};
use crate::domain::Clock;
use crate::error::{Error, Result};
use crate::grid::leapfrog::{Batch, Cadence, Engine, Fit, History, Sample, Scheme, Speeds, check_interval};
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
    /// Those for which the step was chosen and checked.
    speeds: Option<Speeds>,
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
        let uniform = scheme.uniform_speed().map(|speed| Speeds { slowest: speed, fastest: speed });
        let speeds = uniform.map_or_else(|| self.speeds(model), Ok)?;
        // A new model or pace drops the engine. New values of `u` alone need no new step.
        let has_step = self.leaps.engine.is_some() && self.leaps.speeds == Some(speeds) && self.clock.dt > 0.0;
        let dt = match has_step {
            true => self.clock.dt,
            false => self.fields.machine.comm.on_root(|| self.step_length(model, scheme, speeds))?,
        };
        self.leaps.speeds = Some(speeds);
        if dt != self.clock.dt {
            self.anchor = (self.clock.step, self.clock.time);
        }
        let history = if self.leaps.history == History::Lag(dt) { History::Step } else { self.leaps.history };
        self.parameters = scheme.numbers(dt, speeds.fastest, history);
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

    fn speeds(&mut self, model: &dyn Model) -> Result<Speeds> {
        let reducer = Reducer::new(&self.fields, model.speed(self.fields.shape.precision), vec![Moment::Value])?;
        match self.reduce(&reducer)?[0] {
            found if found.min > 0.0 => Ok(Speeds { slowest: found.min, fastest: found.max }),
            found => Err(Error::input(format!(
                "wave.speed: must be positive everywhere, but its least value is {}",
                found.min
            ))),
        }
    }

    /// The given step or a chosen one, unless it is unstable, misses the receivers' interval or spoils a source.
    fn step_length(&self, model: &dyn Model, scheme: &dyn Scheme, speeds: Speeds) -> Result<f64> {
        let interval = scheme.signals().interval();
        let dt = match self.pace {
            Pace::Fixed(dt) => {
                scheme.check_step(dt, speeds.fastest, self.fields.shape.precision)?;
                interval.map_or(Ok(()), |interval| check_interval(interval, dt))?;
                dt
            }
            Pace::Courant(cfl) => {
                let longest = scheme.accurate_step(model.stable_step(cfl, speeds.fastest), speeds);
                let latest = (self.longest_dt > 0.0).then_some(self.clock.dt);
                Fit { longest, latest, now: self.clock.time, end: self.leaps.end, interval }.step()
            }
        };
        scheme.check_sources(dt, speeds).map(|()| dt)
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
        let cadence = Cadence::new(signals, dt, self.anchor);
        self.timers.halo_wait += engine.run(
            &mut self.fields,
            signals,
            &Batch { taken, last, dt, cadence, time: &time },
            &self.parameters,
        )?;
        self.clock = clock(last);

        let steps_per_pass = engine.steps_per_pass as u64;
        if let Some(fault) = self.take_status()?.fault {
            self.clock = clock(last.min(taken + (fault.stamp as u64 + 1) * steps_per_pass));
            return Err(self.not_finite(model, fault, "the initial state or a source is too large for this precision"));
        }
        let (sampled, began) = (cadence.steps_between(taken, last), Instant::now());
        let engine = self.leaps.engine.as_ref().expect("`prepare` made it");
        let received = engine.received(&self.fields, signals, sampled.clone().count())?;
        let sample = |(step, values)| Sample { step, time: clock(step).time, values };
        self.leaps.samples.extend(sampled.zip(received).map(sample));
        self.timers.agreement += began.elapsed();
        Ok(())
    }
}
