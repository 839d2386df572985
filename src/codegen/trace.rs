//! The `Real` that computes nothing and records a [`Graph`].

use super::graph::{Builder, Graph, Id, Node, Operation};
use crate::math::{Float, Precision, Real};
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Sub};

thread_local! {
    /// `Real::of` has no argument that could carry the graph.
    static RECORDING: RefCell<Option<Builder<usize>>> = RefCell::default();
}

/// A value of precision `F` in the graph that this thread is recording.
#[derive(Clone, Copy)]
pub struct Trace<F>(Id, PhantomData<F>);

/// The graph of the values that `compute` returns, over the numbered inputs that it used.
pub fn record<F>(compute: impl FnOnce() -> Vec<Trace<F>>) -> Graph<usize> {
    let outer = RECORDING.replace(Some(Builder::default()));
    let outputs = compute().iter().map(|value| value.0).collect();
    RECORDING.replace(outer).expect("it was begun above").finish(outputs)
}

pub(super) fn with_recording<T>(work: impl FnOnce(&mut Builder<usize>) -> T) -> T {
    RECORDING.with_borrow_mut(|graph| work(graph.as_mut().expect("a traced value is made within its recording")))
}

// Equations are inlined into one function, which would take minutes to compile if these were inlined too.
#[inline(never)]
fn recorded(node: Node<usize>) -> Id {
    with_recording(|graph| graph.add(node))
}

#[inline(never)]
fn constant(value: f64) -> Id {
    recorded(Node::Constant(value.to_bits()))
}

#[inline(never)]
fn applied(operation: Operation, operands: [Id; 3], count: usize) -> Id {
    recorded(Node::Apply(operation, operands[..count].into()))
}

impl<F> Trace<F> {
    pub fn input(number: usize) -> Self {
        Self(recorded(Node::Input(number)), PhantomData)
    }

    pub(super) fn at(id: Id) -> Self {
        Self(id, PhantomData)
    }

    pub(super) fn id(&self) -> Id {
        self.0
    }

    fn apply(operation: Operation, operands: &[Self]) -> Self {
        let id = |n: usize| operands[n.min(operands.len() - 1)].0;
        Self(applied(operation, [id(0), id(1), id(2)], operands.len()), PhantomData)
    }
}

impl<F: Float> Real for Trace<F> {
    const PRECISION: Precision = F::PRECISION;
    type Mask = Self;

    fn of(value: f64) -> Self {
        Self(constant(F::of(value).widen()), PhantomData)
    }
    fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self::apply(Operation::MulAdd, &[self, factor, addend])
    }
    fn abs(self) -> Self {
        Self::apply(Operation::Abs, &[self])
    }
    fn sqrt(self) -> Self {
        Self::apply(Operation::Sqrt, &[self])
    }
    fn less(self, other: Self) -> Self {
        Self::apply(Operation::Less, &[self, other])
    }
    fn select(mask: Self, then: Self, otherwise: Self) -> Self {
        Self::apply(Operation::Select, &[mask, then, otherwise])
    }
    fn shift_to_exponent(self) -> Self {
        Self::apply(Operation::ShiftToExponent, &[self])
    }
    fn shift_from_exponent(self, onto: Self) -> Self {
        Self::apply(Operation::ShiftFromExponent, &[self, onto])
    }
}

macro_rules! binary {
    ($($operator:ident $method:ident),*) => {$(
        impl<F> $operator for Trace<F> {
            type Output = Self;
            fn $method(self, other: Self) -> Self {
                Self::apply(Operation::$operator, &[self, other])
            }
        }
    )*};
}
binary!(Add add, Sub sub, Mul mul, Div div);

impl<F> Neg for Trace<F> {
    type Output = Self;
    fn neg(self) -> Self {
        Self::apply(Operation::Neg, &[self])
    }
}
