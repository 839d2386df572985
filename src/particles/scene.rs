//! What a force law sees of an atom and its surroundings, whether it is traced or runs in SIMD lanes.

use super::Direct;
use super::interactions::{Account, GATHERED_ENERGY, GATHERED_FORCE, GATHERED_VIRIAL, TENSOR};
use super::pass::{Loop, Over};
use super::program::{Input, Program, Sketch};
use super::registry::{Slot, Table};
use crate::codegen::trace::Trace;
use crate::math::vector::each_axis;
use crate::math::{Precision, Real, Vector};

pub trait Scene {
    type R: Real;

    fn parameter(&self, slot: Slot) -> Self::R;
    fn get(&self, input: Input) -> Self::R;
    /// The first of a constant table's row, as [`Sketch::line`] finds it.
    fn entries<const N: usize>(&self, table: Table, index: Self::R) -> [Self::R; N];
    /// The same of that row and of the next, which must exist.
    #[inline(always)]
    fn two_rows<const N: usize>(&self, table: Table, index: Self::R) -> [[Self::R; N]; 2] {
        [self.entries(table, index), self.entries(table, index + Real::of(1.0))]
    }
    /// Adds `a * b` to what the pass gathers under this `number`.
    fn add(&self, number: usize, a: Self::R, b: Self::R);

    #[inline(always)]
    fn offset(&self, member: usize) -> Vector<Self::R> {
        each_axis!(axis => self.get(Input::Offset { member, axis }))
    }

    /// Adds the force `direction * size` to the atom.
    #[inline(always)]
    fn add_force(&self, direction: Vector<Self::R>, size: Self::R) {
        each_axis!(axis => self.add(GATHERED_FORCE + axis, direction[axis], size));
    }

    /// Adds the atom's `share` of the virial of a `force` at the end of an `arm`.
    #[inline(always)]
    fn add_virial(&self, arm: Vector<Self::R>, force: Vector<Self::R>, share: f64) {
        for (part, &[a, b]) in TENSOR.iter().enumerate() {
            self.add(GATHERED_VIRIAL + part, arm[a] * Real::of(share), force[b]);
        }
    }

    #[inline(always)]
    fn add_energy(&self, account: Account, energy: Self::R, share: f64) {
        self.add(GATHERED_ENERGY + account as usize, energy, Real::of(share));
    }

    /// Adds a central force between the atom and another at an `offset`. `pull` is dE/dr over r.
    #[inline(always)]
    fn add_central(&self, offset: Vector<Self::R>, pull: Self::R) {
        self.add_force(offset, pull);
        self.add_virial(offset, offset * pull, -0.5);
    }
}

#[inline(always)]
pub fn parameters<S: Scene, const N: usize>(scene: &S, first: Slot) -> [S::R; N] {
    let mut values = [scene.parameter(first); N];
    for (n, value) in values.iter_mut().enumerate() {
        *value = scene.parameter(first.plus(n));
    }
    values
}

impl Scene for Sketch {
    type R = Trace;

    fn parameter(&self, slot: Slot) -> Trace {
        self.parameter(slot)
    }
    fn get(&self, input: Input) -> Trace {
        self.get(input)
    }
    fn entries<const N: usize>(&self, table: Table, index: Trace) -> [Trace; N] {
        self.line(table, index).first()
    }
    fn add(&self, number: usize, a: Trace, b: Trace) {
        self.add(number, a, b);
    }
}

/// What an atom gets from one neighbour.
pub trait PairLaw: Send + Sync + 'static {
    /// Whether its chain of operations is too long for a processor to start on the next neighbour by itself.
    const IS_LONG: bool = true;

    /// Like all that it calls, it must be `#[inline(always)]`, and so can have no closures.
    fn draw<S: Scene>(&self, scene: &S);
}

impl Loop {
    pub fn over_neighbors(law: impl PairLaw, precision: Precision) -> Self {
        let program = Program::record_in(precision, |sketch| law.draw(sketch));
        Self { over: Over::Neighbors, program: Program { direct: Some(Direct::of(law)), ..program } }
    }
}
