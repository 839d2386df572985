//! The part of a thermostat or a barostat that responds to sums over the atoms. It is traced into a kernel, so that no
//! step waits for the host.

use super::{FixSlots, FixStep, PARAMETERS, Ramp};
use crate::math::Real;
use crate::particles::{Group, KernelBuilder, Registry, Slot, Value};
use std::cell::RefCell;
use std::collections::HashMap;

pub trait Feedback {
    /// The atoms whose kinetic energy is summed.
    fn watched(&self) -> Group;

    fn moves_cell(&self) -> bool {
        false
    }

    /// Called before the first step of a run, with the number of watched atoms and twice their kinetic energy.
    fn prepare(&mut self, now: &FixStep, members: f64, kinetic: f64, volume: f64, is_resumed: bool);

    /// The numbers that change from step to step. The devices hold them during a run.
    fn variables(&self) -> Vec<f64>;

    /// Takes the `variables` back from the devices, whenever the host stops between steps.
    fn update(&mut self, variables: &[f64], now: &FixStep, volume: f64);

    /// Advances by the first half of a step. Like [`Self::after_step`], it returns the factor that it has chosen for
    /// the velocities of its atoms, which a barostat later in the list allows for.
    fn before_step(&self, _fix: &mut TracedFeedback, _sums: &GroupSums) -> Value {
        Value::of(1.0)
    }

    fn after_step(&self, fix: &mut TracedFeedback, sums: &GroupSums) -> Value;

    /// Takes note of a kinetic energy that something else has changed since [`Self::after_step`].
    fn between_steps(&self, _fix: &mut TracedFeedback, _sums: &GroupSums) {}
}

/// The sums that a thermostat or a barostat responds to. Each kinetic member is a sum of m v^2, as an energy. Before a
/// step, only a barostat that integrates some of the atoms gets those.
pub struct GroupSums {
    pub kinetic: Value,
    /// The trace of the virial, if some fix moves the cell.
    pub virial: Value,
    pub volume: Value,
    /// The share of `kinetic`, before a step, of the atoms of a barostat that integrates only some.
    pub kinetic_of_moved: Value,
    /// For such a barostat, what the fixes before it in the list add to `kinetic` in the same half step.
    pub earlier_change: Value,
}

/// One fix, while its feedback is traced.
pub struct TracedFeedback<'a, 'b> {
    kernel: &'a KernelBuilder,
    registry: &'a RefCell<&'b mut Registry>,
    slots: FixSlots,
    /// The slot of each constant so far, by its bits.
    constants: RefCell<HashMap<u64, Slot>>,
    /// The time step and the units. The step's number and its progress are not those of any launch.
    pub run: FixStep,
    pub(in crate::particles) progress: Value,
    pub variables: Vec<Value>,
    /// The factor by which the fix stretches the cell in this step.
    pub dilation: Option<Value>,
}

impl<'a, 'b> TracedFeedback<'a, 'b> {
    pub(in crate::particles) fn load(
        kernel: &'a KernelBuilder,
        registry: &'a RefCell<&'b mut Registry>,
        slots: FixSlots,
        run: FixStep,
        progress: Value,
    ) -> Self {
        let variables = (0..slots.variable_count).map(|n| kernel.parameter(slots.variables.plus(n))).collect();
        Self { kernel, registry, slots, constants: RefCell::default(), run, progress, variables, dilation: None }
    }

    pub(in crate::particles) fn store(&self) {
        self.kernel.set_parameters(self.slots.variables, self.variables.iter().copied());
    }

    /// A number that is fixed for the run. It is a parameter, so that another value needs no other kernel.
    pub fn constant(&self, value: f64) -> Value {
        let allot = || self.registry.borrow_mut().allot(&[value]);
        self.kernel.parameter(*self.constants.borrow_mut().entry(value.to_bits()).or_insert_with(allot))
    }

    pub fn parameters(&self) -> [Value; PARAMETERS] {
        self.kernel.parameters(self.slots.parameters)
    }

    /// The value of a `ramp` in this step.
    pub fn target(&self, ramp: Ramp) -> Value {
        self.constant(ramp.start) + self.progress * self.constant(ramp.stop - ramp.start)
    }
}
