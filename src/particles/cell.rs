//! The simulation cell as parameters of traced programs, so that a barostat can change it without any compilation.

use super::{KernelBuilder, Registry, Slot, Value, floor};
use crate::domain::{Cell, CellShape};
use crate::math::{Matrix, Real, Vector};

/// Reads and writes the cell, which has the first [`CellParameters::SLOTS`] parameters of every registry.
#[derive(Clone, Copy)]
pub struct CellParameters;

pub const CELL: CellParameters = CellParameters;

impl CellParameters {
    pub const SLOTS: usize = 34;
    const VOLUME: Slot = Slot(Self::SLOTS - 1);

    /// Eleven vectors, which the other methods read by their numbers, and then the volume.
    fn values<R: Real>(self, shape: CellShape<R>, is_periodic: [R; 3]) -> Vec<R> {
        let ([a, b, c], [i, j, k], [lx, ly, lz]) = (shape.edges(), shape.reciprocal(), shape.lengths());
        let center = [0, 1, 2].map(|axis| shape.low[axis] + R::of(0.5) * (a[axis] + b[axis] + c[axis]));
        let vectors = [shape.low, center, a, b, c, i, j, k, is_periodic, shape.pivot(), shape.high];
        [vectors.as_flattened(), &[lx * ly * lz]].concat()
    }

    fn shape<R: Real>(self, value: impl Fn(usize) -> R) -> CellShape<R> {
        let [low, b, c, high] = [0, 3, 4, 10].map(|number| [0, 1, 2].map(|axis| value(3 * number + axis)));
        CellShape { low, high, tilt: [b[0], c[0], c[1]] }
    }

    pub fn set(self, registry: &mut Registry, cell: &Cell) {
        registry.set(Slot(0), &self.values(cell.shape(), cell.periodic.map(f64::from)));
    }

    /// The `cell` with the shape that the `registry` has.
    pub fn get(self, registry: &Registry, cell: Cell) -> Cell {
        cell.with_shape(self.shape(|slot| registry.values[slot]))
    }

    /// Hands the cell over to the devices, for [`Self::dilate`].
    pub fn make_resident(self, registry: &mut Registry) {
        registry.make_resident(Slot(0), Self::SLOTS);
    }

    /// Stretches the cell about its pivot, in a pass with one row.
    pub fn dilate(self, kernel: &KernelBuilder, factor: Value) {
        let shape = self.shape(|slot| kernel.parameter(Slot(slot))).dilated(factor);
        kernel.set_parameters(Slot(0), self.values(shape, self.vector(kernel, 8).0));
    }

    /// The first of the nine components of the edges.
    pub fn edges_slot(self) -> Slot {
        Slot(6)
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
        kernel.parameter(Self::VOLUME)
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
