//! The simulation cell as parameters of traced programs, so that a barostat can change it without any compilation.

use super::{KernelBuilder, Registry, Slot, Value, floor};
use crate::domain::Cell;
use crate::math::{Matrix, Real, Vector};

/// Reads and writes the cell, which has the first [`CellParameters::SLOTS`] parameters of every registry.
#[derive(Clone, Copy)]
pub struct CellParameters;

pub const CELL: CellParameters = CellParameters;

impl CellParameters {
    pub const SLOTS: usize = 31;

    /// Sets ten vectors, which the other methods read by their numbers, and then the volume.
    pub fn set(self, registry: &mut Registry, cell: &Cell) {
        let ([a, b, c], [i, j, k], periodic) = (cell.edges(), cell.reciprocal(), cell.periodic.map(f64::from));
        registry.set(Slot(0), [cell.low, cell.center(), a, b, c, i, j, k, periodic, cell.pivot()].as_flattened());
        registry.set(Slot(Self::SLOTS - 1), &[cell.volume()]);
    }

    fn vector(self, kernel: &KernelBuilder, number: usize) -> Vector<Value> {
        Vector(kernel.parameters(Slot(3 * number)))
    }

    pub fn center(self, kernel: &KernelBuilder) -> Vector<Value> {
        self.vector(kernel, 1)
    }

    /// The point that stays in place when the cell is scaled.
    pub fn pivot(self, kernel: &KernelBuilder) -> Vector<Value> {
        self.vector(kernel, 9)
    }

    pub fn edges(self, kernel: &KernelBuilder) -> Matrix<Value> {
        Vector([2, 3, 4].map(|number| self.vector(kernel, number)))
    }

    pub fn reciprocal(self, kernel: &KernelBuilder) -> Matrix<Value> {
        Vector([5, 6, 7].map(|number| self.vector(kernel, number)))
    }

    pub fn volume(self, kernel: &KernelBuilder) -> Value {
        kernel.parameter(Slot(Self::SLOTS - 1))
    }

    pub fn fractional(self, kernel: &KernelBuilder, position: Vector<Value>) -> Vector<Value> {
        self.reciprocal(kernel).times(position - self.vector(kernel, 0))
    }

    /// The `position` plus these `multiples` of the cell's edges.
    pub fn shifted(self, kernel: &KernelBuilder, position: Vector<Value>, multiples: Vector<Value>) -> Vector<Value> {
        (0..3).fold(position, |position, edge| position.plus(self.edges(kernel)[edge], multiples[edge]))
    }

    /// The periodic image of a `difference` whose fractional coordinates are smallest.
    pub fn shortest(self, kernel: &KernelBuilder, difference: Vector<Value>) -> Vector<Value> {
        let (fractional, is_periodic) = (self.reciprocal(kernel).times(difference), self.vector(kernel, 8));
        let multiples = [0, 1, 2].map(|edge| -(is_periodic[edge] * floor(fractional[edge] + Value::of(0.5))));
        self.shifted(kernel, difference, Vector(multiples))
    }
}
