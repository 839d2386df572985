//! The simulation cell as parameters of traced programs, so that a barostat can change it without any compilation.

use super::{KernelBuilder, Registry, Slot, Value, floor};
use crate::domain::Cell;
use crate::math::{Matrix, Real, Vector};

/// The first of the parameters that hold the cell.
#[derive(Clone, Copy)]
pub struct CellParameters(Slot);

/// The cell has the first [`Frame::SLOTS`] parameters of every registry.
pub const CELL: CellParameters = CellParameters(Slot(0));

impl CellParameters {
    pub const SLOTS: usize = 31;

    /// Sets ten vectors, which the other methods read by their numbers, and then the volume.
    pub fn set(self, registry: &mut Registry, cell: &Cell) {
        let ([a, b, c], [i, j, k], periodic) = (cell.edges(), cell.reciprocal(), cell.periodic.map(f64::from));
        registry.set(self.0, [cell.low, cell.center(), a, b, c, i, j, k, periodic, cell.pivot()].as_flattened());
        registry.set(self.0.plus(Self::SLOTS - 1), &[cell.volume()]);
    }

    fn vector(self, sketch: &KernelBuilder, number: usize) -> Vector<Value> {
        Vector(sketch.parameters(self.0.plus(3 * number)))
    }

    pub fn center(self, sketch: &KernelBuilder) -> Vector<Value> {
        self.vector(sketch, 1)
    }

    /// The point that stays in place when the cell is scaled.
    pub fn pivot(self, sketch: &KernelBuilder) -> Vector<Value> {
        self.vector(sketch, 9)
    }

    pub fn edges(self, sketch: &KernelBuilder) -> Matrix<Value> {
        Vector([2, 3, 4].map(|number| self.vector(sketch, number)))
    }

    pub fn reciprocal(self, sketch: &KernelBuilder) -> Matrix<Value> {
        Vector([5, 6, 7].map(|number| self.vector(sketch, number)))
    }

    pub fn volume(self, sketch: &KernelBuilder) -> Value {
        sketch.parameter(self.0.plus(Self::SLOTS - 1))
    }

    pub fn fractional(self, sketch: &KernelBuilder, position: Vector<Value>) -> Vector<Value> {
        self.reciprocal(sketch).times(position - self.vector(sketch, 0))
    }

    /// The `position` plus these `multiples` of the cell's edges.
    pub fn shifted(self, sketch: &KernelBuilder, position: Vector<Value>, multiples: Vector<Value>) -> Vector<Value> {
        (0..3).fold(position, |position, edge| position.plus(self.edges(sketch)[edge], multiples[edge]))
    }

    /// The periodic image of a `difference` whose fractional coordinates are smallest.
    pub fn shortest(self, sketch: &KernelBuilder, difference: Vector<Value>) -> Vector<Value> {
        let (fractional, is_periodic) = (self.reciprocal(sketch).times(difference), self.vector(sketch, 8));
        let multiples = [0, 1, 2].map(|edge| -(is_periodic[edge] * floor(fractional[edge] + Value::of(0.5))));
        self.shifted(sketch, difference, Vector(multiples))
    }
}
