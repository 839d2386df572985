//! Stepping by the stages of a Runge-Kutta scheme, whose steps may each have their own length.

use super::{Model, Pace, Step, Stepper};
use crate::domain::Clock;
use crate::error::{Error, Result};
use crate::grid::chain::Chain;
use crate::grid::status::{STAMPS, Status};
use crate::grid::sweep::{Order, Sweeps};
use crate::grid::{Moment, Reducer};

impl Stepper {
    /// Steps of a fixed length between looks at the status, each of which makes the host wait.
    pub const STEPS_UNCHECKED: u64 = 8;
    const LEAST_SHARE_OF_LONGEST_DT: f64 = 1e-6;

    pub(super) fn prepare_stages(&mut self, model: &dyn Model) -> Result<()> {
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

    /// Takes the steps up to the next look at the status, but none past the step `last` or the time `until`.
    pub(super) fn take_batch(&mut self, model: &dyn Model, last: u64, until: f64, wall: f64) -> Result<()> {
        let stamped = (STAMPS - 1) / self.sweeps.as_ref().map_or(1, |sweeps| sweeps.passes());
        let batch = if matches!(self.pace, Pace::Fixed(_)) { Self::STEPS_UNCHECKED.min(stamped as u64) } else { 1 };
        let (first, mut clocks) = (self.clock.step, Vec::new());
        while self.clock.is_before(last, until) && self.clock.step - first < batch {
            self.step(model, first, wall)?;
            clocks.push(self.clock);
        }
        self.check(model, &clocks)?;
        self.check_next_dt(model)
    }

    /// The length of the next step, once [`Self::prepare`] has run.
    fn next_dt(&self, model: &dyn Model) -> f64 {
        match self.pace {
            Pace::Fixed(dt) => dt,
            Pace::Courant(cfl) => model.stable_step(cfl, self.speed.unwrap_or(f64::NAN)),
        }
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
            let speed = match self.speed {
                Some(speed) => format!(", as the largest signal speed is {speed:e} at {}", self.fastest_place(model)?),
                None => String::new(),
            };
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
    fn check_next_dt(&mut self, model: &dyn Model) -> Result<()> {
        let (Pace::Courant(_), Some(speed)) = (self.pace, self.speed) else { return Ok(()) };
        let (dt, longest) = (self.next_dt(model), self.longest_dt);
        let least = self.min_dt.unwrap_or(Self::LEAST_SHARE_OF_LONGEST_DT * longest);
        if dt >= least {
            return Ok(());
        }
        let place = self.fastest_place(model)?;
        Err(Error::solution(format!(
            "step {}: the time step has fallen to {dt:.3e}, below time.min_dt = {least:.3e} (the longest was \
             {longest:.3e}), as the largest signal speed is {speed:.3e} at {place}; the flow may need more diffusion \
             or more points",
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
}
