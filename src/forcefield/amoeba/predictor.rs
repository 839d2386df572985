//! The first guess at the dipoles, from those of earlier steps, which each atom keeps in a ring of columns.

use crate::math::{Real, Vector};
use crate::particles::System;
use crate::particles::forces::geometry::TracedVector;
use crate::particles::program::{Sketch, Value};
use crate::particles::registry::{Element, Slot, Table};

/// The steps that it looks back on.
pub const DEPTH: usize = 16;
/// Those of both sets at one step.
const COLUMNS: usize = 6;

/// Of each of so many earlier steps, the latest first, in the always stable predictor (Kolafa, J. Comput. Chem. 25, 335,
/// 2004). Its error is nearly the same forwards and backwards in time, and so drains no energy.
fn weights(steps: usize) -> impl Iterator<Item = f64> {
    let k = steps as f64;
    (1..=steps).map(|j| j as f64).scan(0.0, move |weight, j| {
        *weight =
            if j == 1.0 { (4.0 * k - 2.0) / (k + 1.0) } else { -*weight * j / (j - 1.0) * (k - j + 1.0) / (k + j) };
        Some(*weight)
    })
}

/// The ring of earlier dipoles in the atoms' named columns.
#[derive(Clone, Copy)]
pub struct History {
    pub first_column: usize,
    /// The steps that the ring has room for.
    pub depth: usize,
    /// The steps that have been written to it, up to the present one.
    pub steps: u64,
}

pub struct Predictor {
    depth: usize,
    first_column: usize,
    /// By place in the ring.
    weights: Slot,
    /// The place that is written next.
    next: Table,
    /// The solutions that it has been given, and the step of the latest.
    pub steps: u64,
    latest: u64,
}

impl Predictor {
    pub fn new(system: &mut System, History { first_column, depth, steps }: History) -> Self {
        let registry = &mut system.registry;
        Self {
            depth,
            first_column,
            weights: registry.allot(&vec![0.0; depth]),
            next: registry.table(Element::F64, 1),
            steps,
            latest: system.step,
        }
    }

    fn place(&self, age: usize) -> usize {
        ((self.steps - age as u64) % self.depth as u64) as usize
    }

    pub fn latest_column(&self) -> usize {
        self.first_column + COLUMNS * self.place(1)
    }

    /// Not if it is that of a resumed run, or of a trial move.
    pub fn is_new(&self, system: &System) -> bool {
        self.steps == 0 || system.step != self.latest
    }

    /// Sets the parameters and the table of the passes of a solution.
    pub fn arm(&self, system: &mut System) {
        let known = if self.is_new(system) { self.steps.min(self.depth as u64) as usize } else { 1 };
        let mut all = [0.0; DEPTH];
        (1..).zip(weights(known)).for_each(|(age, weight)| all[self.place(age)] = weight);
        system.registry.set(self.weights, &all[..self.depth]);
        system.bind_columns(self.next, self.first_column + COLUMNS * self.place(0));
    }

    pub fn guess(&self, kernel: &Sketch) -> [TracedVector; 2] {
        [0, 3].map(|set| {
            let add = |sum: TracedVector, place| {
                sum.plus(
                    kernel.vector(self.first_column + COLUMNS * place + set),
                    kernel.parameter(self.weights.plus(place)),
                )
            };
            (0..self.depth).fold(Vector([Value::of(0.0); 3]), add)
        })
    }

    /// A pass that does this must be followed by [`Self::count`].
    pub fn remember(&self, kernel: &Sketch, dipoles: [TracedVector; 2]) {
        kernel.own(self.next).store_all(0, dipoles.into_iter().flat_map(|dipole| dipole.0));
    }

    pub fn count(&mut self, system: &System) {
        (self.steps, self.latest) = (self.steps + 1, system.step);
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
