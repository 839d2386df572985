//! The rule by which an atom asks for new neighbour lists: it has moved by half the skin since their build.

use super::Neighbors;
use crate::math::{Real, Vector};
use crate::particles::{CELL, DeviceSystem, KernelBuilder, Registry, Slot, Target, Value};

/// Asks for new lists before the next step if an atom's squared `displacement` since the build exceeds `threshold`.
pub fn trigger_rebuild(kernel: &KernelBuilder, displacement: Vector<Value>, threshold: Value) {
    kernel.put(Target::Rebuild, Value::select(threshold.less(displacement.squared()), Value::of(1.0), Value::of(0.0)));
}

/// (skin / 2)^2. A barostat scales the positions at the build with the cell, so its strain shrinks or widens the skin.
/// The longest list loses most as the cell shrinks, and the shortest gains least as it grows.
fn threshold<R: Real>([skin, shortest, longest, built_length]: [R; 4], length: R) -> R {
    let strain = length / built_length - R::of(1.0);
    let half = R::of(0.5) * (skin + (longest * strain).smaller(shortest * strain));
    R::select(half.less(R::of(0.0)), R::of(-1.0), half * half)
}

impl Neighbors {
    fn threshold_inputs(&self) -> [f64; 4] {
        [self.settings.skin, self.cutoffs.shortest, self.cutoffs.longest, self.built_length]
    }

    /// The squared displacement since the latest build that triggers a new one, in the cell that the host knows.
    pub fn threshold(&self, system: &DeviceSystem) -> f64 {
        threshold(self.threshold_inputs(), system.cell().lengths()[0])
    }
}

/// The trigger in the kernels of a time step. Its parameters are the host's threshold, and what that follows from.
#[derive(Clone, Copy)]
pub struct ListTrigger(Slot);

impl ListTrigger {
    pub fn new(registry: &mut Registry) -> Self {
        Self(registry.allot(&[0.0; 5]))
    }

    /// Sets the parameters for the drift to the next step. If that may not have new lists, the skin is infinite.
    pub fn set(self, system: &mut DeviceSystem, neighbors: &Neighbors) {
        let mut inputs = neighbors.threshold_inputs();
        if !neighbors.settings.may_rebuild(neighbors.age(system) + 1) {
            inputs[0] = f64::INFINITY;
        }
        let on_host = threshold(inputs, system.cell().lengths()[0]);
        system.registry.set(self.0, &[on_host]);
        system.registry.set(self.0.plus(1), &inputs);
    }

    pub fn trace(self, kernel: &KernelBuilder, system: &DeviceSystem, displacement: Vector<Value>) {
        let on_device = || threshold(kernel.parameters(self.0.plus(1)), CELL.edges(kernel)[0][0]);
        trigger_rebuild(
            kernel,
            displacement,
            if system.has_resident_cell() { on_device() } else { kernel.parameter(self.0) },
        );
    }
}
