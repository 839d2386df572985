//! A pass as an expression graph over named accesses to the grid.

use super::{Pass, Point};
use crate::math::graph::Graph;
use crate::math::real::with_float;
use crate::math::trace::{Trace, record};
use crate::math::{Float, Precision};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};

/// What a pass reads: see [`Point`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    Field {
        field: usize,
        offset: [i32; 3],
    },
    Previous(usize),
    Parameter(usize),
    Index(usize),
    /// A value that a marching kernel computed one plane earlier.
    Carried(usize),
}

#[derive(Clone, Debug)]
pub struct Traced {
    /// Its outputs are the stored values, in order, and then the speed if there is one.
    pub graph: Graph<Access>,
    pub stores: usize,
    pub precision: Precision,
}

impl Traced {
    pub fn of(pass: &impl Pass, precision: Precision) -> Self {
        with_float!(precision, F => Self::over::<F>(pass))
    }

    fn over<F: Float>(pass: &impl Pass) -> Self {
        let mut tracer = Tracer::<F> { inputs: RefCell::default(), stored: BTreeMap::new(), speed: None };
        let graph = record(|| {
            pass.evaluate(&mut tracer);
            tracer.stored.values().copied().chain(tracer.speed).collect()
        });
        assert!(tracer.stored.keys().copied().eq(0..tracer.stored.len()), "a pass stores each of its outputs");
        let names: HashMap<usize, Access> = tracer.inputs.take().into_iter().map(|(access, n)| (n, access)).collect();
        Self { graph: graph.map_inputs(|n| names[n]), stores: tracer.stored.len(), precision: F::PRECISION }
    }

    pub fn has_speed(&self) -> bool {
        self.graph.outputs.len() > self.stores
    }

    /// How far from its point the pass reads, along each axis.
    pub fn reach(&self) -> [usize; 3] {
        let along = |axis: usize| {
            let distances = self.graph.inputs().map(|access| match access {
                Access::Field { offset, .. } => offset[axis].unsigned_abs() as usize,
                _ => 0,
            });
            distances.max().unwrap_or(0)
        };
        [0, 1, 2].map(along)
    }
}

struct Tracer<F> {
    inputs: RefCell<HashMap<Access, usize>>,
    stored: BTreeMap<usize, Trace<F>>,
    speed: Option<Trace<F>>,
}

impl<F> Tracer<F> {
    fn input(&self, access: Access) -> Trace<F> {
        let mut inputs = self.inputs.borrow_mut();
        let next = inputs.len();
        Trace::input(*inputs.entry(access).or_insert(next))
    }
}

impl<F: Float> Point for Tracer<F> {
    type Real = Trace<F>;

    fn load(&self, field: usize, offset: [i32; 3]) -> Trace<F> {
        self.input(Access::Field { field, offset })
    }
    fn previous(&self, field: usize) -> Trace<F> {
        self.input(Access::Previous(field))
    }
    fn parameter(&self, slot: usize) -> Trace<F> {
        self.input(Access::Parameter(slot))
    }
    fn index(&self, axis: usize) -> Trace<F> {
        self.input(Access::Index(axis))
    }
    fn store(&mut self, output: usize, value: Trace<F>) {
        self.stored.insert(output, value);
    }
    fn speed(&mut self, value: Trace<F>) {
        self.speed = Some(value);
    }
}
