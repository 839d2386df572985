//! A pass as an expression graph over named accesses to the grid.

use super::{Pass, Point};
use crate::codegen::graph::{Builder, Graph};
use crate::codegen::trace::{Trace, record};
use crate::math::Precision;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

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

#[derive(Clone, Debug, PartialEq)]
pub struct Traced {
    /// Its outputs are the stored values, in order, and then the speed if there is one.
    pub graph: Graph<Access>,
    /// A sweep stores `stores` fields, from the `first` on.
    pub first: usize,
    pub stores: usize,
    /// Whether a sweep stores them in the array that it reads. It must then read none of them.
    pub in_place: bool,
    pub precision: Precision,
}

impl Traced {
    pub fn of(pass: &impl Pass, precision: Precision) -> Self {
        let mut tracer = Tracer { inputs: RefCell::default(), stored: BTreeMap::new(), speed: None };
        let graph = record(precision, || {
            pass.evaluate(&mut tracer);
            tracer.stored.values().copied().chain(tracer.speed).collect()
        });
        assert!(tracer.stored.keys().copied().eq(0..tracer.stored.len()), "a pass stores each of its outputs");
        let names: HashMap<usize, Access> = tracer.inputs.take().into_iter().map(|(access, n)| (n, access)).collect();
        let (graph, stores) = (graph.map_inputs(|n| names[n]), tracer.stored.len());
        Self { graph, first: 0, stores, in_place: false, precision }
    }

    /// The pass that stores only these of its `outputs`.
    pub fn only(&self, outputs: Range<usize>) -> Self {
        let mut builder = Builder::default();
        // The nodes all differ, so they keep their numbers.
        self.graph.nodes.iter().for_each(|node| _ = builder.add(node.clone()));
        Self { stores: outputs.len(), graph: builder.finish(self.graph.outputs[outputs].into()), ..*self }
    }

    pub fn stored(&self) -> Range<usize> {
        self.first..self.first + self.stores
    }

    /// Whether a sweep stays within a block of `fields` with these `ghosts`, and reads nothing that it writes.
    pub fn fits(&self, fields: usize, ghosts: [usize; 3]) -> bool {
        let is_readable = |access: &Access| match *access {
            Access::Field { field, .. } => field < fields && !(self.in_place && self.stored().contains(&field)),
            Access::Previous(field) => self.first == 0 && field < self.stores,
            _ => true,
        };
        let within_ghosts = (0..3).all(|axis| self.reach()[axis] <= ghosts[axis]);
        within_ghosts && self.stored().end <= fields && self.graph.inputs().all(is_readable)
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

struct Tracer {
    inputs: RefCell<HashMap<Access, usize>>,
    stored: BTreeMap<usize, Trace>,
    speed: Option<Trace>,
}

impl Tracer {
    #[inline(never)]
    fn input(&self, access: Access) -> Trace {
        let mut inputs = self.inputs.borrow_mut();
        let next = inputs.len();
        Trace::input(*inputs.entry(access).or_insert(next))
    }
}

impl Point for Tracer {
    type Real = Trace;

    fn load(&self, field: usize, offset: [i32; 3]) -> Trace {
        self.input(Access::Field { field, offset })
    }
    fn previous(&self, field: usize) -> Trace {
        self.input(Access::Previous(field))
    }
    fn parameter(&self, slot: usize) -> Trace {
        self.input(Access::Parameter(slot))
    }
    fn index(&self, axis: usize) -> Trace {
        self.input(Access::Index(axis))
    }
    fn store(&mut self, output: usize, value: Trace) {
        self.stored.insert(output, value);
    }
    fn speed(&mut self, value: Trace) {
        self.speed = Some(value);
    }
}
