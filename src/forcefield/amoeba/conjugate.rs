//! What an atom holds and computes in conjugate gradients with one round of dot products (Chronopoulos and Gear,
//! J. Comput. Appl. Math. 25, 153, 1989), for both sets of induced dipoles.

use super::coupling::both;
use super::geometry::Point;
use super::reciprocal::Reciprocal;
use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::program::{Line, Sketch, Target, Value};
use crate::particles::registry::{Element, Table};
use crate::particles::{Ghosts, System, gathered};

/// The columns of the state: vectors of both sets, then two numbers of each set, and one of each of the last two.
pub const SOLUTION: usize = 0;
pub const RESIDUAL: usize = 6;
const DIRECTION: usize = 12;
/// The matrix times the direction, and times the preconditioned residual.
const IMAGE: usize = 18;
const NEW_IMAGE: usize = 24;
/// r.z and p.A p of the last iteration.
const OVERLAP: usize = 30;
const CURVATURE: usize = 32;
const ITERATIONS: usize = 34;
pub const POLARIZABILITY: usize = 35;

pub fn vectors(state: &Line, first: usize) -> [Point; 2] {
    [0, 3].map(|set| state.vector(first + set))
}

pub fn store(line: &Line, first: usize, vectors: [Point; 2]) {
    line.store_all(first, vectors.into_iter().flat_map(|vector| vector.0));
}

fn if_positive(condition: Value, value: Value) -> Value {
    Value::select(Value::of(0.0).less(condition), value, Value::of(0.0))
}

fn quotient(a: Value, b: Value) -> Value {
    if_positive(b.abs(), a / b)
}

/// What its passes refer to.
#[derive(Clone, Copy)]
pub struct Tables {
    /// By atom and ghost: the dipoles whose field is wanted, and alpha times the residuals.
    pub dipoles: Table,
    pub corrections: Table,
    pub state: Table,
}

impl Tables {
    /// Every rank calls this.
    pub fn new(system: &mut System, ghosts: &mut Ghosts) -> Result<Self> {
        let element = Element::of(system.shape.precision());
        Ok(Self {
            dipoles: ghosts.table(system, element, 6)?,
            corrections: ghosts.table(system, element, 6)?,
            state: system.atom_columns(POLARIZABILITY + 1)?,
        })
    }

    pub fn publish(&self, sketch: &Sketch, reciprocal: Option<&Reciprocal>, dipoles: [Point; 2]) {
        store(&sketch.own(self.dipoles), 0, dipoles);
        reciprocal.inspect(|reciprocal| reciprocal.place_dipoles(sketch, dipoles));
    }

    /// mu_d.mu_p / 2 alpha, of the solution.
    pub fn work(&self, sketch: &Sketch) -> Value {
        let [d, p] = both(&sketch.own(self.dipoles));
        quotient(Value::of(0.5) * d.dot(p), sketch.own(self.state).get(POLARIZABILITY))
    }

    /// (1 / alpha - T) times the published dipoles, less all else that the loops have gathered.
    pub fn image(&self, sketch: &Sketch, reciprocal: Option<&Reciprocal>) -> [Point; 2] {
        let (dipoles, alpha) = (both(&sketch.own(self.dipoles)), sketch.own(self.state).get(POLARIZABILITY));
        [0, 1].map(|set| {
            let near = Vector(gathered(sketch, 3 * set));
            let field =
                reciprocal.map_or(near, |reciprocal| near + reciprocal.induced_field(sketch, set, dipoles[set]));
            (-field).plus(dipoles[set], quotient(Value::of(1.0), alpha))
        })
    }

    /// Stores the residuals, and totals their squares and the iterations. An atom that cannot be polarized has none.
    pub fn judge(&self, sketch: &Sketch, residuals: [Point; 2], iterations: Value) {
        let state = sketch.own(self.state);
        let alpha = state.get(POLARIZABILITY);
        let residuals = residuals.map(|residual| Vector(residual.0.map(|part| if_positive(alpha, part))));
        store(&state, RESIDUAL, residuals);
        store(&sketch.own(self.corrections), 0, residuals.map(|residual| residual * alpha));
        state.store(ITERATIONS, iterations);
        (0..2).for_each(|set| sketch.put(Target::Sum(set), residuals[set].squared()));
        sketch.put(Target::Largest(2), iterations);
    }

    /// Its totals are r.r, r.z and z.A z, for one set after the other.
    pub fn multiply(&self, sketch: &Sketch, reciprocal: Option<&Reciprocal>) {
        let (state, images) = (sketch.own(self.state), self.image(sketch, reciprocal));
        store(&state, NEW_IMAGE, images);
        for (set, z) in both(&sketch.own(self.dipoles)).into_iter().enumerate() {
            let residual = vectors(&state, RESIDUAL)[set];
            (3 * set..)
                .zip([residual.squared(), residual.dot(z), z.dot(images[set])])
                .for_each(|(number, part)| sketch.put(Target::Sum(number), part));
        }
    }

    pub fn update(&self, sketch: &Sketch, totals: [Value; 6], tolerance: Value) {
        let (state, z) = (sketch.own(self.state), both(&sketch.own(self.dipoles)));
        let (done, one) = (state.get(ITERATIONS), Value::of(1.0));
        let is_active =
            Value::select(totals[0].larger(totals[3]).less(tolerance), Value::of(0.0), one).larger(one - done);
        let parts = [0, 1].map(|set| {
            let (overlap, earlier) = (totals[3 * set + 1], |column: usize| if_positive(done, state.get(column)));
            let memory = quotient(overlap, earlier(OVERLAP + set));
            let curvature = totals[3 * set + 2] - memory * memory * earlier(CURVATURE + set);
            state.store(OVERLAP + set, overlap);
            state.store(CURVATURE + set, curvature);
            let length = if_positive(is_active, quotient(overlap, curvature));
            let [direction, image] = [(z[set], DIRECTION), (vectors(&state, NEW_IMAGE)[set], IMAGE)]
                .map(|(new, first)| new.plus(Vector([0, 1, 2].map(|axis| earlier(first + 3 * set + axis))), memory));
            [
                vectors(&state, SOLUTION)[set].plus(direction, length),
                direction,
                image,
                vectors(&state, RESIDUAL)[set].plus(image, -length),
            ]
        });
        (0..)
            .zip([SOLUTION, DIRECTION, IMAGE])
            .for_each(|(part, first)| store(&state, first, parts.map(|set| set[part])));
        self.judge(sketch, parts.map(|set| set[3]), done + is_active);
    }
}
