//! The per-atom arithmetic of preconditioned conjugate gradients with one round of dot products (Chronopoulos and Gear,
//! J. Comput. Appl. Math. 25, 153, 1989), for both sets of induced dipoles at once. The matrix is A = 1 / alpha - T, r
//! is the residual, z the preconditioned residual, and p the direction of the search.

use super::real_space::{BothSets, both_sets};
use super::reciprocal::ReciprocalSpace;
use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::{DeviceSystem, EntryType, GhostAtoms, KernelBuilder, Table, TableRow, Target, Value, gathered};

/// The columns of an atom's state. Up to [`ITERATIONS`], each quantity is there for one set and then for the other.
pub const SOLUTION: usize = 0;
pub const RESIDUAL: usize = 6;
const DIRECTION: usize = 12;
/// The products A p and A z.
const PRODUCT: usize = 18;
const NEW_PRODUCT: usize = 24;
/// r.z and p.A p of the last iteration.
const R_DOT_Z: usize = 30;
const CURVATURE: usize = 32;
const ITERATIONS: usize = 34;
pub const POLARIZABILITY: usize = 35;

/// The vectors of both sets, from the entry `first` on.
pub fn vectors(state: &TableRow, first: usize) -> BothSets {
    [0, 3].map(|set| state.vector(first + set))
}

pub fn store(row: &TableRow, first: usize, vectors: BothSets) {
    row.store_all(first, vectors.into_iter().flat_map(|vector| vector.0));
}

fn if_positive(condition: Value, value: Value) -> Value {
    Value::select(Value::of(0.0).less(condition), value, Value::of(0.0))
}

/// a / b, or 0 where b is 0.
fn quotient(a: Value, b: Value) -> Value {
    if_positive(b.abs(), a / b)
}

#[derive(Clone, Copy)]
pub struct SolverTables {
    /// For each atom and ghost: the dipoles whose field is wanted next, and alpha r.
    pub dipoles: Table,
    pub corrections: Table,
    pub state: Table,
}

impl SolverTables {
    /// Every rank calls this.
    pub fn new(system: &mut DeviceSystem, ghosts: &mut GhostAtoms) -> Result<Self> {
        let element = EntryType::of(system.layout.precision());
        let (dipoles, corrections) = (ghosts.table(system, element, 6)?, ghosts.table(system, element, 6)?);
        Ok(Self { dipoles, corrections, state: system.atom_columns(POLARIZABILITY + 1)? })
    }

    /// Stores the `dipoles` whose field the next pass over pairs and the next mesh sum compute.
    pub fn publish(&self, kernel: &KernelBuilder, reciprocal: Option<&ReciprocalSpace>, dipoles: BothSets) {
        store(&kernel.own_row(self.dipoles), 0, dipoles);
        reciprocal.inspect(|reciprocal| reciprocal.place_dipoles(kernel, dipoles));
    }

    /// The self-energy of polarization, mu_d.mu_p / 2 alpha, once [`Self::publish`] has stored the solution.
    pub fn work(&self, kernel: &KernelBuilder) -> Value {
        let [d, p] = both_sets(&kernel.own_row(self.dipoles));
        quotient(Value::of(0.5) * d.dot(p), kernel.own_row(self.state).get(POLARIZABILITY))
    }

    /// A times the published dipoles, less any further field that the loops of the pass have summed.
    pub fn product(&self, kernel: &KernelBuilder, reciprocal: Option<&ReciprocalSpace>) -> BothSets {
        let dipoles = both_sets(&kernel.own_row(self.dipoles));
        let alpha = kernel.own_row(self.state).get(POLARIZABILITY);
        [0, 1].map(|set| {
            let real_space = Vector(gathered(kernel, 3 * set));
            let field = reciprocal
                .map_or(real_space, |reciprocal| real_space + reciprocal.induced_field(kernel, set, dipoles[set]));
            (-field).plus(dipoles[set], quotient(Value::of(1.0), alpha))
        })
    }

    /// Stores the residuals, and totals their squares and the iterations. An atom that cannot be polarized has none.
    pub fn store_residuals(&self, kernel: &KernelBuilder, residuals: BothSets, iterations: Value) {
        let state = kernel.own_row(self.state);
        let alpha = state.get(POLARIZABILITY);
        let residuals = residuals.map(|residual| Vector(residual.0.map(|part| if_positive(alpha, part))));
        store(&state, RESIDUAL, residuals);
        store(&kernel.own_row(self.corrections), 0, residuals.map(|residual| residual * alpha));
        state.store(ITERATIONS, iterations);
        kernel.put_sums(residuals.map(Vector::squared));
        kernel.put(Target::Largest(2), iterations);
    }

    /// Stores A z. The totals of the pass are r.r, r.z and z.A z, for one set after the other.
    pub fn multiply(&self, kernel: &KernelBuilder, reciprocal: Option<&ReciprocalSpace>) {
        let (state, products) = (kernel.own_row(self.state), self.product(kernel, reciprocal));
        store(&state, NEW_PRODUCT, products);
        let (r, z) = (vectors(&state, RESIDUAL), both_sets(&kernel.own_row(self.dipoles)));
        kernel.put_sums((0..2).flat_map(|set| [r[set].squared(), r[set].dot(z[set]), z[set].dot(products[set])]));
    }

    /// Makes one iteration from the `totals` of [`Self::multiply`], unless an earlier one has met the `tolerance`.
    pub fn update(&self, kernel: &KernelBuilder, totals: [Value; 6], tolerance: Value) {
        let (state, z) = (kernel.own_row(self.state), both_sets(&kernel.own_row(self.dipoles)));
        let (done, one) = (state.get(ITERATIONS), Value::of(1.0));
        let is_active =
            Value::select(totals[0].larger(totals[3]).less(tolerance), Value::of(0.0), one).larger(one - done);
        let residuals = [0, 1].map(|set| {
            let (r_dot_z, earlier) = (totals[3 * set + 1], |column: usize| if_positive(done, state.get(column)));
            let beta = quotient(r_dot_z, earlier(R_DOT_Z + set));
            let curvature = totals[3 * set + 2] - beta * beta * earlier(CURVATURE + set);
            state.store(R_DOT_Z + set, r_dot_z);
            state.store(CURVATURE + set, curvature);
            let step = if_positive(is_active, quotient(r_dot_z, curvature));
            let [direction, product] = [(z[set], DIRECTION), (vectors(&state, NEW_PRODUCT)[set], PRODUCT)]
                .map(|(new, first)| new.plus(Vector([0, 1, 2].map(|axis| earlier(first + 3 * set + axis))), beta));
            let solution = vectors(&state, SOLUTION)[set].plus(direction, step);
            for (first, vector) in [(SOLUTION, solution), (DIRECTION, direction), (PRODUCT, product)] {
                state.store_all(first + 3 * set, vector.0);
            }
            vectors(&state, RESIDUAL)[set].plus(product, -step)
        });
        self.store_residuals(kernel, residuals, done + is_active);
    }
}
