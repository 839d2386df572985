//! The first guess at the induced dipoles, extrapolated from those of earlier steps.

use super::{Polarization, real_space::BothSets};
use crate::math::{Real, Vector};
use crate::particles::{DeviceSystem, EntryType, ForceBuilder, KernelBuilder, Slot, Table, TracedVector, Value};

/// The steps that the predictor looks back on.
const DEPTH: usize = 16;
/// The per-atom columns for one step: x, y and z of both sets of dipoles.
const COLUMNS: usize = 6;

/// The weights of a number of earlier `steps`, the latest first, in the always stable predictor (Kolafa, J. Comput.
/// Chem. 25, 335, 2004). The error is nearly the same forwards and backwards in time, and so drains no energy.
fn weights(steps: usize) -> impl Iterator<Item = f64> {
    let k = steps as f64;
    (1..=steps).map(|j| j as f64).scan(0.0, move |weight, j| {
        *weight =
            if j == 1.0 { (4.0 * k - 2.0) / (k + 1.0) } else { -*weight * j / (j - 1.0) * (k - j + 1.0) / (k + j) };
        Some(*weight)
    })
}

/// The name of a vector of the ring buffer. Checkpoints store it.
fn column_name(number: usize) -> String {
    format!("dipoles {number:03}")
}

/// The ring buffer of earlier dipoles in the atoms' named columns.
#[derive(Clone, Copy)]
pub struct DipoleHistory {
    first_column: usize,
    depth: usize,
    /// The steps that have been written to the ring, up to the current one. It has room for `depth` of them.
    pub steps: u64,
}

impl DipoleHistory {
    /// Adds the ring's per-atom columns. A resumed run has already written this many `steps` to them.
    pub fn add(builder: &mut ForceBuilder, polarization: Option<&Polarization>, steps: u64) -> Self {
        let predicts = polarization.is_some_and(|term| term.is_mutual && term.predicts) && !builder.settings.minimizing;
        let depth = if predicts { DEPTH } else { polarization.is_some().into() };
        let first_column = builder.columns.end();
        (0..2 * depth).for_each(|number| _ = builder.columns.add(column_name(number)));
        // If the checkpoint's ring has another depth, the history starts anew.
        Self { first_column, depth, steps: if builder.host.columns.len() == 2 * depth { steps } else { 0 } }
    }

    /// The index in the ring of the dipoles of this `age`. The latest have the age 1, and the next to be written 0.
    fn ring_index(&self, age: usize) -> usize {
        ((self.steps - age as u64) % self.depth as u64) as usize
    }

    /// The names of the columns with the latest dipoles of both sets.
    pub fn latest_names(&self) -> [String; 2] {
        [0, 1].map(|set| column_name(2 * self.ring_index(1) + set))
    }
}

pub struct Predictor {
    pub history: DipoleHistory,
    /// The weight of each step in the ring.
    weights: Slot,
    /// The table that is bound to the columns that are written next.
    next: Table,
    latest_step: u64,
}

impl Predictor {
    pub fn new(system: &mut DeviceSystem, history: DipoleHistory) -> Self {
        let weights = system.registry.allot(&vec![0.0; history.depth]);
        let next = system.registry.table(EntryType::F64, 1);
        Self { history, weights, next, latest_step: system.step }
    }

    /// False if the ring already holds the current step: at the start of a resumed run, and in a barostat's trial move.
    pub fn is_new_step(&self, system: &DeviceSystem) -> bool {
        self.history.steps == 0 || system.step != self.latest_step
    }

    /// Sets the parameters of [`Self::guess`], and the table of [`Self::remember`].
    pub fn set_weights(&self, system: &mut DeviceSystem) {
        let DipoleHistory { steps, depth, .. } = self.history;
        let known = if self.is_new_step(system) { steps.min(depth as u64) as usize } else { 1 };
        let mut all = [0.0; DEPTH];
        (1..).zip(weights(known)).for_each(|(age, weight)| all[self.history.ring_index(age)] = weight);
        system.registry.set(self.weights, &all[..depth]);
        let first = self.history.first_column + COLUMNS * self.history.ring_index(0);
        system.blocks.iter_mut().for_each(|block| block.store.bind_columns(self.next, first));
    }

    pub fn guess(&self, kernel: &KernelBuilder) -> BothSets {
        [0, 3].map(|set| {
            let earlier = |index| kernel.vector(self.history.first_column + COLUMNS * index + set);
            let add = |sum: TracedVector, index| sum.plus(earlier(index), kernel.parameter(self.weights.plus(index)));
            (0..self.history.depth).fold(Vector([Value::of(0.0); 3]), add)
        })
    }

    /// Writes the `dipoles` into the ring. Each launch of that pass must be followed by [`Self::count_step`].
    pub fn remember(&self, kernel: &KernelBuilder, dipoles: BothSets) {
        kernel.own_row(self.next).store_all(0, dipoles.into_iter().flat_map(|dipole| dipole.0));
    }

    pub fn count_step(&mut self, system: &DeviceSystem) {
        (self.history.steps, self.latest_step) = (self.history.steps + 1, system.step);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_straight_line_is_followed() {
        assert!(weights(1).eq([1.0]) && weights(3).eq([2.5, -2.0, 0.5]));
        for steps in 2..=DEPTH {
            let guess: f64 = (1..).zip(weights(steps)).map(|(age, weight)| weight * (3.0 - f64::from(age))).sum();
            assert!((guess - 3.0).abs() < 1e-12);
        }
    }
}
