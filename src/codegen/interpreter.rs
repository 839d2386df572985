//! Evaluates a [`Graph`] on the CPU, one operation at a time over a batch of points.

use super::graph::{Graph, Node, Operation};
use crate::math::Real;
use crate::math::lanes::Lanes;

/// Points per batch: enough to hide the cost of interpreting, few enough to stay in cache.
pub const BATCH: usize = 64;

/// One node's values at a batch of points.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Batch<F>(pub [F; BATCH]);

/// Fills `values`, which has one entry per node. `input` supplies the inputs.
#[inline(always)]
pub fn evaluate<L: Lanes, I>(
    graph: &Graph<I>,
    values: &mut [Batch<L::Element>],
    mut input: impl FnMut(&I, &mut [L::Element; BATCH]),
) {
    for (id, node) in graph.nodes.iter().enumerate() {
        let (earlier, rest) = values.split_at_mut(id);
        let result = &mut rest[0].0;
        match node {
            Node::Constant(bits) => result.fill(Real::of(f64::from_bits(*bits))),
            Node::Input(name) => input(name, result),
            Node::Apply(operation, operands) => {
                let operands = [0, 1, 2].map(|n| earlier[operands[n % operands.len()]].0.as_ptr());
                // SAFETY: the operands are whole batches of `earlier`, and the result is borrowed mutably.
                unsafe { apply::<L>(*operation, operands, result.as_mut_ptr()) };
            }
        }
    }
}

/// Applies an `operation` to one batch. It ignores the `operands` that it does not need.
///
/// # Safety
/// Each address must be that of a batch that nothing else uses meanwhile. The result may be one of the operands.
#[inline(always)]
pub unsafe fn apply<L: Lanes>(operation: Operation, operands: [*const L::Element; 3], result: *mut L::Element) {
    macro_rules! each_lane {
        ($($operand:ident)* => $value:expr) => {
            for i in 0..BATCH / L::COUNT {
                let [$($operand,)* ..] = operands;
                // SAFETY: the lanes lie in the batches, and each slice is gone before the next is made.
                unsafe {
                    $(let $operand = L::load(std::slice::from_raw_parts($operand.add(i * L::COUNT), L::COUNT));)*
                    $value.store(std::slice::from_raw_parts_mut(result.add(i * L::COUNT), L::COUNT));
                }
            }
        };
    }
    match operation {
        Operation::Add => each_lane!(a b => a + b),
        Operation::Sub => each_lane!(a b => a - b),
        Operation::Mul => each_lane!(a b => a * b),
        Operation::Div => each_lane!(a b => a / b),
        Operation::Neg => each_lane!(a => -a),
        Operation::MulAdd => each_lane!(a b c => a.mul_add(b, c)),
        Operation::Abs => each_lane!(a => a.abs()),
        Operation::Sqrt => each_lane!(a => a.sqrt()),
        Operation::Less => each_lane!(a b => L::select(a.less(b), L::of(1.0), L::of(0.0))),
        Operation::Select => each_lane!(a b c => L::select(L::of(0.0).less(a), b, c)),
        Operation::ShiftToExponent => each_lane!(a => a.shift_to_exponent()),
        Operation::ShiftFromExponent => each_lane!(a b => a.shift_from_exponent(b)),
    }
}
