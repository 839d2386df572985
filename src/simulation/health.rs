//! The diagnostics of a simulation, and the failures that they reveal: a blow-up, an instability or a drift.

use super::GridSimulation;
use super::drift::{Baselines, DriftMonitor};
use super::instability::InstabilityMonitor;
use crate::case::GridCase;
use crate::error::{Error, Result};
use crate::physics::invariants::SeriesRow;

/// What the monitors have seen since the fields or the case were last set from outside.
pub struct Health {
    pub drift: DriftMonitor,
    instability: InstabilityMonitor,
    /// The step of the latest row.
    measured_at: Option<u64>,
}

/// The failure of a run whose drift has exceeded `time.max_drift`.
pub struct DriftFailure {
    pub error: Error,
    /// Whether a checkpoint should be written, so that the run can be resumed with a larger limit.
    pub is_resumable: bool,
}

impl Health {
    pub fn new(case: &GridCase, inherited: Baselines) -> Self {
        let drift = DriftMonitor::new(case.physics.invariants(&case.geometry), inherited);
        Self { drift, instability: InstabilityMonitor::default(), measured_at: None }
    }
}

impl GridSimulation {
    /// Compiles the reduction of the series, unless that is done. Every rank calls this.
    pub fn prepare_series(&mut self) -> Result<()> {
        if self.series.is_none() {
            let diagnostics = self.equations.series(self.case.precision);
            self.series = Some((diagnostics.reducer(&self.stepper.fields)?, diagnostics));
        }
        Ok(())
    }

    /// The current row of the series, which the monitors see too. Fails if the solution has blown up.
    /// Every rank calls this.
    pub fn measure(&mut self) -> Result<SeriesRow> {
        self.prepare_series()?;
        let Self { case, stepper, series, health, .. } = self;
        let (reducer, diagnostics) = series.as_ref().expect("it was just prepared");
        let (step, values) = (stepper.clock.step, diagnostics.values(&stepper.reduce(reducer)?));
        if let Err(error) = diagnostics.check(&values, step) {
            let place = stepper.largest_value(&case.physics.shown_fields())?;
            return Err(error.followed_by(format_args!(" ({place})")));
        }
        let row = SeriesRow(diagnostics.names().into_iter().map(String::from).zip(values).collect());
        health.measured_at = Some(step);
        health.drift.observe(step, &row);
        if let Some(axes) = case.max_drift.limit().and(case.physics.instability_axes()) {
            health.instability.check(&case.physics.shown_fields(), axes, &row, stepper)?;
        }
        Ok(row)
    }

    fn is_monitored(&self) -> bool {
        !self.health.drift.invariants.is_empty() || self.case.physics.instability_axes().is_some()
    }

    /// Whether the monitors still need their first row, which later rows are compared with.
    pub fn lacks_baseline(&self) -> bool {
        self.is_monitored() && self.health.measured_at.is_none()
    }

    /// The first step, from the current one on, at which the monitors need a row even if no output is due.
    pub fn next_drift_check(&self) -> u64 {
        let earliest = self.steps() + u64::from(self.health.measured_at == Some(self.steps()));
        let next = earliest.checked_next_multiple_of(self.case.physics.steps_between_drift_checks());
        next.filter(|_| self.is_monitored()).unwrap_or(u64::MAX)
    }

    /// The failure, if the latest row has an invariant beyond the limit. Every rank calls this.
    pub fn drift_failure(&mut self) -> Result<Option<DriftFailure>> {
        let Some(excess) = self.case.max_drift.limit().and_then(|limit| self.health.drift.excess(limit)) else {
            return Ok(None);
        };
        let place = self.stepper.least_resolved_place(&*self.equations)?;
        let remedies = "try shorter steps, more viscosity or other diffusion, or more points";
        let advice = match excess.has_blown_up {
            true => format!("the solution has blown up; {remedies}"),
            false => format!("{}; or accept the error, and resume with a larger time.max_drift", excess.cure),
        };
        let error = Error::solution(format!("step {}: {}; {place}; {advice}", self.steps(), excess.cause));
        Ok(Some(DriftFailure { error, is_resumable: !excess.has_blown_up }))
    }
}
