//! The interface through which a physics describes itself to the stepper.

use super::StepSchedule;
use crate::grid::{FieldShape, Parameters, TermStatistics, TracedPass};
use crate::math::Precision;

/// A system of equations with its time scheme.
///
/// A checkpoint holds only the stored fields and the stepper's state. So whatever else a step hands on to the next,
/// such as an old time level or a running mean, must be one of those fields.
pub trait GridModel {
    /// The names of the stored fields, in order.
    fn fields(&self) -> Vec<&str>;
    /// The operations of one step. `with_speed` asks for a stencil that also reports the signal speed. If none does,
    /// the stepper reduces [`Self::speed`] after each step, which costs two more sweeps over the grid.
    fn schedule(&self, precision: Precision, with_speed: bool) -> StepSchedule;
    /// The storage that the schedule needs. This traces all of its stencils.
    fn shape(&self, precision: Precision) -> FieldShape {
        self.schedule(precision, false).shape
    }
    /// The parameters that hold for every step.
    fn parameters(&self) -> Parameters {
        Parameters::default()
    }
    /// Writes the parameters that depend on the step and the phase, such as Runge-Kutta weights.
    fn write_phase_parameters(&self, _: TimeStep, _phase: usize, _: &mut Parameters) {}
    /// Whether this step runs an optional phase.
    fn runs_phase(&self, _: TimeStep, _phase: usize) -> bool {
        true
    }
    /// Writes the parameters that depend on the results of a [reduction](super::GridOperation::Reduce) in the phase.
    fn apply_feedback(&self, _: TimeStep, _phase: usize, _: &[TermStatistics], _: &mut Parameters) {}
    /// The signal speed at a point, as a pass with one output.
    fn speed(&self, precision: Precision) -> TracedPass;
    /// The time step at the Courant number `cfl`, given the largest signal speed.
    fn stable_step(&self, cfl: f64, speed: f64) -> f64;
    /// The phrase with which an error message reports a non-finite value of this field.
    fn fault(&self, field: usize) -> String {
        format!("{} is not finite", self.fields()[field])
    }
}

/// A time step that is about to be taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeStep {
    /// The number of steps taken before this one.
    pub number: u64,
    pub time: f64,
    pub dt: f64,
    /// The time after the step, which may differ from `time + dt` by rounding.
    pub end: f64,
    /// The length of the step before this one, or 0.
    pub previous_dt: f64,
}
