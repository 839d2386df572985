//! The tracer: a `Real` that computes nothing, and records the operations on it as a [`Graph`].

use super::graph::{Graph, GraphBuilder, Node, NodeId, Operation};
use crate::math::{Precision, Real};
use std::cell::RefCell;
use std::ops::{Add, Div, Mul, Neg, Sub};

pub(super) struct Recording {
    pub graph: GraphBuilder<usize>,
    precision: Precision,
}

thread_local! {
    /// The recording is global to the thread, since `Real::of` has no argument that could carry it.
    static RECORDING: RefCell<Option<Recording>> = RefCell::default();
}

/// A value in the graph that this thread is recording.
#[derive(Clone, Copy)]
pub struct Trace(pub(super) NodeId);

/// Runs `compute`, and returns the graph that leads from its numbered inputs to the values that it returns.
/// Constants are rounded to `precision`.
pub fn record(precision: Precision, compute: impl FnOnce() -> Vec<Trace>) -> Graph<usize> {
    let outer = RECORDING.replace(Some(Recording { graph: GraphBuilder::default(), precision }));
    let outputs = compute().iter().map(|value| value.0).collect();
    RECORDING.replace(outer).expect("it was begun above").graph.finish(outputs)
}

pub(super) fn with_recording<T>(work: impl FnOnce(&mut Recording) -> T) -> T {
    RECORDING.with_borrow_mut(|slot| work(slot.as_mut().expect("a traced value is made within its recording")))
}

// `Trace`'s methods are never inlined. An equation calls them thousands of times, and would take minutes to compile.
impl Trace {
    pub fn input(number: usize) -> Self {
        Self::new(Node::Input(number))
    }

    #[inline(never)]
    fn new(node: Node<usize>) -> Self {
        Self(with_recording(|recording| recording.graph.add(node)))
    }

    #[inline(never)]
    fn apply(operation: Operation, operands: &[Self]) -> Self {
        Self::new(Node::Apply(operation, operands.iter().map(|operand| operand.0).collect()))
    }
}

/// Defines methods that each record one operation.
macro_rules! recorded {
    ($($operation:ident $method:ident($($other:ident),*);)*) => {$(
        fn $method(self $(, $other: Self)*) -> Self {
            Self::apply(Operation::$operation, &[self $(, $other)*])
        }
    )*};
}

impl Real for Trace {
    type Mask = Self;

    #[inline(never)]
    fn precision() -> Precision {
        with_recording(|recording| recording.precision)
    }
    #[inline(never)]
    fn of(value: f64) -> Self {
        let rounded = if Self::precision() == Precision::F32 { f64::from(value as f32) } else { value };
        Self::new(Node::Constant(rounded.to_bits()))
    }
    recorded! { MulAdd mul_add(factor, addend); Abs abs(); Sqrt sqrt(); Less less(other); }
    recorded! { ShiftToExponent shift_to_exponent(); ShiftFromExponent shift_from_exponent(onto); }
    fn select(mask: Self, then: Self, otherwise: Self) -> Self {
        Self::apply(Operation::Select, &[mask, then, otherwise])
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident($($other:ident)?);)*) => {$(
        impl $operator for Trace {
            type Output = Self;
            recorded! { $operator $method($($other)?); }
        }
    )*};
}
operators! { Add add(other); Sub sub(other); Mul mul(other); Div div(other); Neg neg(); }
