//! Takes the steps of a leapfrog, which all have one length, and collects what the receivers record.

use super::Stepper;
use crate::domain::Clock;
use crate::error::Result;
use crate::grid::GridModel;
use crate::grid::blocking::{LeapfrogExecutor, LeapfrogScheme, OldLevel, StepBatch, StepRequest, WaveSpeeds};
use crate::grid::signals::{ReceiverSample, SampleCadence};
use std::rc::Rc;
use std::time::Instant;

#[derive(Default)]
pub struct LeapfrogState {
    /// What the field of the old time level holds at present.
    pub old_level: OldLevel,
    /// The end time of the run. A step that follows from a Courant number is shortened to divide the time until then.
    pub end: Option<f64>,
    pub(super) scheme: Option<Rc<dyn LeapfrogScheme>>,
    pub(super) executor: Option<LeapfrogExecutor>,
    /// The wave speeds for which the time step was chosen and checked.
    speeds: Option<WaveSpeeds>,
    /// Whether the receivers have been sampled at step 0, by this job or an earlier one.
    pub(super) has_first_sample: bool,
    samples: Vec<ReceiverSample>,
}

impl Stepper {
    /// What the receivers have recorded since the last call, on rank 0.
    pub fn take_samples(&mut self) -> Vec<ReceiverSample> {
        std::mem::take(&mut self.leapfrog.samples)
    }

    /// Puts the old time level of a leapfrog into its field, so that it can be read and written from outside.
    pub fn export_time_levels(&self) -> Result<()> {
        let exported = self.leapfrog.executor.as_ref().map_or(Ok(()), |executor| executor.export_levels(&self.fields));
        self.fields.machine.comm.or_abort(exported)
    }

    pub(super) fn prepare_leapfrog(&mut self, model: &dyn GridModel, scheme: Rc<dyn LeapfrogScheme>) -> Result<()> {
        if self.has_fresh_boundaries {
            return Ok(());
        }
        let speeds = match scheme.uniform_speed() {
            Some(speed) => WaveSpeeds { slowest: speed, fastest: speed },
            None => self.reduce_speed(model).map(|found| WaveSpeeds { slowest: found.min, fastest: found.max })?,
        };
        let Self { fields, leapfrog: state, clock, .. } = self;
        // A new model or control drops the executor. New values of `u` alone need no new time step.
        if state.executor.is_none() || state.speeds != Some(speeds) || clock.dt <= 0.0 {
            let (control, precision) = (self.control, fields.shape.precision);
            let latest_dt = (self.longest_dt > 0.0).then_some(clock.dt);
            let request = StepRequest { control, speeds, precision, latest_dt, time: clock.time, end_time: state.end };
            let dt = fields.machine.comm.on_root(|| scheme.time_step(request))?;
            if dt != clock.dt {
                (self.anchor, clock.dt) = (*clock, dt);
            }
            state.speeds = Some(speeds);
        }
        let old_level = if state.old_level == OldLevel::Lag(clock.dt) { OldLevel::Step } else { state.old_level };
        self.parameters = scheme.parameters(clock.dt, speeds.fastest, old_level);
        let executor =
            state.executor.take().map_or_else(|| LeapfrogExecutor::new(fields, scheme, &self.parameters), Ok)?;
        let executor = state.executor.insert(executor);
        executor.import_levels(fields, old_level, *clock, &self.parameters)?;
        (state.old_level, self.longest_dt, self.has_fresh_boundaries) = (OldLevel::Lag(clock.dt), clock.dt, true);
        if !std::mem::replace(&mut state.has_first_sample, true) {
            fields.machine.comm.or_abort(executor.sample_receivers(fields, 0))?;
            let received = executor.receiver_values(fields, 1)?;
            state.samples.extend(received.into_iter().map(|values| ReceiverSample { step: 0, time: 0.0, values }));
        }
        Ok(())
    }

    /// Takes one batch of the steps up to the step `last` or the time `until`.
    pub(super) fn run_leapfrog(&mut self, model: &dyn GridModel, last: u64, until: f64, end_time: f64) -> Result<()> {
        let executor = self.leapfrog.executor.as_ref().expect("`prepare` made it");
        let (Clock { step: taken, dt, .. }, anchor) = (self.clock, self.anchor);
        let time = |step: u64| anchor.time + (step - anchor.step) as f64 * dt;
        let clock = |step: u64| {
            let is_at_end = (time(step) - end_time).abs() <= Clock::TOLERANCE * dt;
            Clock { step, time: if is_at_end { end_time } else { time(step) }, dt }
        };
        let most = last.min(taken + executor.steps_per_batch as u64);
        let last = (taken + 1..most).find(|&step| clock(step).time_reached() >= until).unwrap_or(most);
        let cadence = SampleCadence::new(executor.scheme.signals(), Clock { dt, ..anchor });
        let batch = StepBatch { taken, last, dt, cadence, time: &time };
        self.timers.halo_wait += executor.run(&mut self.fields, &batch, &self.parameters)?;
        self.clock = clock(last);

        let steps_per_pass = executor.steps_per_pass as u64;
        if let Some(fault) = self.take_status()?.fault {
            self.clock = clock(last.min(taken + (fault.stamp as u64 + 1) * steps_per_pass));
            return Err(self.not_finite(model, fault, "the initial state or a source is too large for this precision"));
        }
        let (sampled, start) = (cadence.steps_between(taken, last), Instant::now());
        let executor = self.leapfrog.executor.as_ref().expect("`prepare` made it");
        let received = executor.receiver_values(&self.fields, sampled.clone().count())?;
        let samples =
            sampled.zip(received).map(|(step, values)| ReceiverSample { step, time: clock(step).time, values });
        self.leapfrog.samples.extend(samples);
        self.timers.agreement += start.elapsed();
        Ok(())
    }
}
