//! What a physics gives the stepper.

use crate::grid::chain::Link;
use crate::grid::leapfrog::Scheme;
use crate::grid::{Parameters, Program, Statistics, Traced, Wall};
use crate::math::Precision;

/// A system of equations with its time scheme.
///
/// A checkpoint holds the stored fields and the [`Position`](super::Position), so whatever else a step hands on to the next,
/// such as an old time level or a running mean, must be one of those fields.
pub trait Model {
    /// The stored fields, in order.
    fn fields(&self) -> Vec<&str>;
    /// The leapfrog that takes its steps. It then needs no passes, walls or parameters.
    fn scheme(&self) -> Option<&dyn Scheme> {
        None
    }
    /// The passes of one step. With `with_speed` one of them offers the signal speed.
    fn passes(&self, _with_speed: bool) -> Vec<Box<dyn Program>> {
        Vec::new()
    }
    /// In their place, the links of a step that stays within one array.
    fn links(&self, _with_speed: bool, _: Precision) -> Vec<Link> {
        Vec::new()
    }
    /// How often in a step the blocks exchange [`Shape::sent_fields`](crate::grid::Shape::sent_fields).
    fn stages(&self) -> usize {
        self.passes(false).len().max(1)
    }
    /// What it means that a value of this field is not finite.
    fn fault(&self, field: usize) -> String {
        format!("{} is not finite", self.fields()[field])
    }
    /// What sets the fields on bounded faces and beyond them, in the order in which it must be done.
    fn walls(&self, _: Precision) -> Vec<Wall> {
        Vec::new()
    }
    /// If the box's images along x slide along y, the slot that says by how many spacings the next has moved.
    fn slide(&self) -> Option<usize> {
        None
    }
    /// The numbers that hold for every step.
    fn parameters(&self) -> Parameters {
        Parameters::default()
    }
    /// Writes the numbers that depend on the step and the pass.
    fn prepare(&self, _: Step, _pass: usize, _: &mut Parameters) {}
    /// Whether this step has this pass.
    fn takes(&self, _: Step, _pass: usize) -> bool {
        true
    }
    /// Terms that are reduced before each step, which makes the host wait.
    fn gauges(&self, _: Precision) -> Option<Traced> {
        None
    }
    /// Writes the numbers that depend on them. `dt` is the longer of the last step and the next.
    fn steer(&self, _gauges: &[Statistics], _dt: f64, _: &mut Parameters) {}
    /// The signal speed as a term of its own, for when no step has offered it.
    fn speed(&self, precision: Precision) -> Traced;
    /// The step at Courant number `cfl`, given the largest signal speed.
    fn stable_step(&self, cfl: f64, speed: f64) -> f64;
}

/// A step about to be taken.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The steps taken before it.
    pub number: u64,
    pub time: f64,
    pub dt: f64,
    /// What the clock will show after it, which may differ from `time + dt` by rounding.
    pub end: f64,
}
