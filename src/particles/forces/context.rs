//! What a force law reads of an atom and its partners, and the per-atom accumulators that it adds to.
//!
//! The numbers below are those of the accumulators of a force pass. A stage numbers those of its own passes as it likes.

use super::TENSOR;
use crate::math::vector::each_axis;
use crate::math::{Precision, Real, Vector};
use crate::particles::{CompiledPairLoop, Input, KernelBuilder, Loop, Over, Slot, Table, Value};

pub const FORCE_SUM: usize = 0;
pub const VIRIAL_SUM: usize = 3;
/// The forces that r-RESPA applies only in its outer steps.
pub const SLOW_FORCE_SUM: usize = 9;
/// The pair energy that the atom would have if all its pairs lay just inside their cutoffs.
pub const AT_CUTOFFS_SUM: usize = 12;
pub(super) const FIRST_ENERGY_SUM: usize = 13;

/// The accumulator of one energy, from [`ForceBuilder::energy`](super::ForceBuilder::energy).
#[derive(Clone, Copy)]
pub struct EnergySum(pub(super) usize);

/// One iteration of a loop over an atom's neighbours or bonded terms, whether it is traced or runs in SIMD lanes.
pub trait ForceContext {
    type R: Real;

    fn parameter(&self, slot: Slot) -> Self::R;
    fn get(&self, input: Input) -> Self::R;
    /// The first `N` entries of a row of a constant table. The row is chosen as by [`KernelBuilder::row`].
    fn entries<const N: usize>(&self, table: Table, index: Self::R) -> [Self::R; N];
    /// The first `N` entries of that row and of the next, which must exist.
    #[inline(always)]
    fn two_rows<const N: usize>(&self, table: Table, index: Self::R) -> [[Self::R; N]; 2] {
        [self.entries(table, index), self.entries(table, index + Real::of(1.0))]
    }
    /// Adds `a * b` to the accumulator of this `number`.
    fn add(&self, number: usize, a: Self::R, b: Self::R);

    /// The vector from the atom to its neighbour (`member` 0), or to a member of the bonded term.
    #[inline(always)]
    fn offset(&self, member: usize) -> Vector<Self::R> {
        each_axis!(axis => self.get(Input::Offset { member, axis }))
    }

    #[inline(always)]
    fn add_force(&self, direction: Vector<Self::R>, size: Self::R) {
        each_axis!(axis => self.add(FORCE_SUM + axis, direction[axis], size));
    }

    /// Adds the atom's `share` of the virial of a `force` that acts at the end of an `arm`.
    #[inline(always)]
    fn add_virial(&self, arm: Vector<Self::R>, force: Vector<Self::R>, share: f64) {
        for (component, &[a, b]) in TENSOR.iter().enumerate() {
            self.add(VIRIAL_SUM + component, arm[a] * Real::of(share), force[b]);
        }
    }

    #[inline(always)]
    fn add_energy(&self, sum: EnergySum, energy: Self::R, share: f64) {
        self.add(sum.0, energy, Real::of(share));
    }

    /// Adds the central force from an atom at this `offset`, and half of its virial. `slope_over_r` is (dE/dr) / r.
    #[inline(always)]
    fn add_central(&self, offset: Vector<Self::R>, slope_over_r: Self::R) {
        self.add_force(offset, slope_over_r);
        self.add_virial(offset, offset * slope_over_r, -0.5);
    }
}

#[inline(always)]
pub fn parameters<C: ForceContext, const N: usize>(context: &C, first: Slot) -> [C::R; N] {
    let mut values = [context.parameter(first); N];
    for (n, value) in values.iter_mut().enumerate() {
        *value = context.parameter(first.plus(n));
    }
    values
}

impl ForceContext for KernelBuilder {
    type R = Value;

    fn parameter(&self, slot: Slot) -> Value {
        self.parameter(slot)
    }
    fn get(&self, input: Input) -> Value {
        self.get(input)
    }
    fn entries<const N: usize>(&self, table: Table, index: Value) -> [Value; N] {
        self.row(table, index).first()
    }
    fn add(&self, number: usize, a: Value, b: Value) {
        let sum = &mut self.running.borrow_mut()[number];
        *sum = Some(a.mul_add(b, sum.unwrap_or_else(|| self.get(Input::Running(number)))));
    }
}

/// A loop over neighbours that is also compiled for the CPU, where that is several times as fast as interpreting it.
/// Each law costs a copy of the loop per precision and instruction set, so most pair terms use [`Loop::in_precision`].
pub trait PairLaw: Copy + Send + Sync + 'static {
    /// Whether the law's dependency chain is too long for out-of-order execution to overlap two neighbours.
    const IS_LONG: bool = true;

    /// Adds one neighbour's contribution. It and all that it calls must be `#[inline(always)]`, so no closures.
    fn accumulate<C: ForceContext>(&self, pair: &C);
}

impl Loop {
    pub fn compiled(law: impl PairLaw, precision: Precision) -> Self {
        let mut traced = Self::in_precision(Over::Neighbors, precision, &|kernel| law.accumulate(kernel));
        traced.program.compiled = Some(CompiledPairLoop::of(law));
        traced
    }
}
