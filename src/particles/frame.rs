//! The cell, as programs see it.

use super::program::{Sketch, Target, Value, floor};
use super::registry::{Registry, Slot};
use super::shape::ID;
use crate::domain::Cell;
use crate::math::{Matrix, Real, Vector};

/// The parameters that hold the cell.
#[derive(Clone, Copy)]
pub struct Frame(Slot);

pub const FRAME: Frame = Frame(Slot(0));

impl Frame {
    /// The first of every registry.
    pub const SLOTS: usize = 31;

    pub fn set(self, registry: &mut Registry, cell: &Cell) {
        let ([a, b, c], [i, j, k]) = (cell.edges(), cell.reciprocal());
        registry.set(
            self.0,
            [cell.low, cell.center(), a, b, c, i, j, k, cell.periodic.map(f64::from), cell.pivot()].as_flattened(),
        );
        registry.set(self.0.plus(Self::SLOTS - 1), &[cell.volume()]);
    }

    fn vector(self, sketch: &Sketch, number: usize) -> Vector<Value> {
        Vector(sketch.parameters(self.0.plus(3 * number)))
    }

    pub fn center(self, sketch: &Sketch) -> Vector<Value> {
        self.vector(sketch, 1)
    }

    pub fn pivot(self, sketch: &Sketch) -> Vector<Value> {
        self.vector(sketch, 9)
    }

    pub fn edges(self, sketch: &Sketch) -> Matrix<Value> {
        Vector([2, 3, 4].map(|number| self.vector(sketch, number)))
    }

    pub fn reciprocal(self, sketch: &Sketch) -> Matrix<Value> {
        Vector([5, 6, 7].map(|number| self.vector(sketch, number)))
    }

    pub fn volume(self, sketch: &Sketch) -> Value {
        sketch.parameter(self.0.plus(Self::SLOTS - 1))
    }

    pub fn fractional(self, sketch: &Sketch, position: Vector<Value>) -> Vector<Value> {
        self.reciprocal(sketch).times(position - self.vector(sketch, 0))
    }

    /// The image of a `difference` whose fractional coordinates are smallest.
    pub fn shortest(self, sketch: &Sketch, difference: Vector<Value>) -> Vector<Value> {
        let (fractional, is_periodic) = (self.reciprocal(sketch).times(difference), self.vector(sketch, 8));
        let turns = |edge: usize| is_periodic[edge] * floor(fractional[edge] + Value::of(0.5));
        (0..3).fold(difference, |difference, edge| difference.plus(self.edges(sketch)[edge], -turns(edge)))
    }

    /// Makes the atom's mark.
    pub fn mark(self, sketch: &Sketch, position: Vector<Value>, id: Option<Value>) {
        let [x, y, z] = (position - self.center(sketch)).0;
        (0..)
            .zip([x, y, z, id.unwrap_or_else(|| sketch.column(ID))])
            .for_each(|(part, value)| sketch.put(Target::Mark(part), value));
    }
}
