//! Arithmetic on one atom, or on one of its neighbours or terms, traced once for both back ends.

use super::registry::{Slot, Table};
use super::{Direct, Group};
use crate::codegen::graph::{Id, Node};
use crate::codegen::trace;
use crate::codegen::trace::Trace;
use crate::math::{Precision, Real, Vector};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// A traced number.
pub type Value = Trace;

/// An entry of a table, in the row that a node gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub table: Table,
    pub row: Id,
    pub entry: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Parameter(usize),
    Column(usize),
    Row,
    /// 1 or 0.
    Member(Group),
    /// Uniform in [0, 1), as a function of a seed, a stream, the step plus an offset, and the atom's id. The seed and
    /// the offset are parameters.
    Random {
        seed: usize,
        offset: usize,
        stream: u64,
    },
    Entry(Place),
    /// What the loops of the pass have added up.
    Gathered(usize),
    /// What this loop has added up so far.
    Running(usize),
    /// From the atom to the neighbour, or to a member of the term.
    Offset {
        member: usize,
        axis: usize,
    },
    OwnType,
    OwnScalar,
    OtherType,
    OtherScalar,
    /// That of the neighbour, or of a member of the term. It serves only to find a line of a table.
    RowOf(usize),
    /// What an earlier pass has noted of this entry of a kept list.
    Note(usize),
    /// The neighbour's label as a bonded partner (or 0), the type of the term, or the number of the turn.
    Label,
    /// Which member of the term the atom is.
    Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Running(usize),
    Column(usize),
    Store(Place),
    /// Adds the nearest integer to the entry, in any order.
    Deposit(Place),
    /// If not 0, the neighbour enters this kept list.
    Keep(usize),
    /// A loop writes all notes of an entry, or none.
    Note(usize),
    /// x, y, z, the scalar or the type of the atom's next site.
    Site(usize),
    /// x, y, z or the id of its mark.
    Mark(usize),
    /// A total over the rows.
    Sum(usize),
    Largest(usize),
    /// If not 0, the next step waits for new lists.
    Trigger,
    /// If not 0, the [`Fault`](super::faults::Fault) that ends the run.
    Fault,
}

/// Operands, and the rows of places, come before their users. All inputs are read before any target is written.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Program {
    pub single: bool,
    pub direct: Option<Direct>,
    pub nodes: Vec<Node<Input>>,
    pub outputs: Vec<(Target, Id)>,
}

impl Input {
    pub fn place_mut(&mut self) -> Option<&mut Place> {
        if let Self::Entry(place) = self { Some(place) } else { None }
    }
}

impl Target {
    pub fn place_mut(&mut self) -> Option<&mut Place> {
        if let Self::Store(place) | Self::Deposit(place) = self { Some(place) } else { None }
    }

    pub fn place(mut self) -> Option<Place> {
        self.place_mut().copied()
    }
}

/// The nodes that must be known before this one.
pub fn sources(node: &Node<Input>) -> &[Id] {
    match node {
        Node::Input(Input::Entry(place)) => std::slice::from_ref(&place.row),
        _ => node.operands(),
    }
}

impl Program {
    pub fn record(draw: impl FnOnce(&Sketch)) -> Self {
        Self::record_in(Precision::F64, draw)
    }

    pub fn record_in(precision: Precision, draw: impl FnOnce(&Sketch)) -> Self {
        let sketch = Sketch {
            inputs: RefCell::default(),
            rows: RefCell::default(),
            outputs: RefCell::default(),
            running: RefCell::default(),
        };
        let graph = trace::record(precision, || {
            draw(&sketch);
            sketch.running.borrow().iter().for_each(|(&number, &sum)| sketch.put(Target::Running(number), sum));
            sketch.rows.borrow().iter().copied().chain(sketch.outputs.borrow().iter().map(|output| output.1)).collect()
        });
        let (rows, values) = graph.outputs.split_at(sketch.rows.borrow().len());
        let mut program = Self {
            single: precision == Precision::F32,
            direct: None,
            nodes: graph.map_inputs(|&number| sketch.inputs.borrow()[number]).nodes,
            outputs: sketch.outputs.take().iter().map(|output| output.0).zip(values.iter().copied()).collect(),
        };
        program.places_mut().for_each(|place| place.row = rows[place.row]);
        program.keeping(|_| true)
    }

    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.nodes.iter().filter_map(|node| if let Node::Input(input) = node { Some(*input) } else { None })
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.outputs.iter().map(|output| output.0)
    }

    pub fn places_mut(&mut self) -> impl Iterator<Item = &mut Place> {
        let read = self
            .nodes
            .iter_mut()
            .filter_map(|node| if let Node::Input(input) = node { input.place_mut() } else { None });
        read.chain(self.outputs.iter_mut().filter_map(|output| output.0.place_mut()))
    }

    /// By node, whether it changes from one turn of a loop to the next.
    pub fn varying(&self) -> Vec<bool> {
        use Input::{Label, Note, Offset, OtherScalar, OtherType, Role, RowOf, Running};
        let mut varies = Vec::new();
        for node in &self.nodes {
            let is_of_item = matches!(
                node,
                Node::Input(Running(_) | Offset { .. } | OtherType | OtherScalar | RowOf(_) | Note(_) | Label | Role)
            );
            varies.push(is_of_item || sources(node).iter().any(|&source| varies[source]));
        }
        varies
    }

    /// With the `wanted` targets alone, and the nodes that they need.
    pub fn keeping(&self, wanted: impl Fn(Target) -> bool) -> Self {
        let mut outputs: Vec<_> = self.outputs.iter().copied().filter(|output| wanted(output.0)).collect();
        let mut needed = vec![false; self.nodes.len()];
        for &(target, id) in &outputs {
            [id].into_iter().chain(target.place().map(|place| place.row)).for_each(|id| needed[id] = true);
        }
        for id in (0..needed.len()).rev() {
            if needed[id] {
                sources(&self.nodes[id]).iter().for_each(|&source| needed[source] = true);
            }
        }
        let (mut nodes, mut renamed) = (Vec::new(), vec![0; needed.len()]);
        for id in (0..needed.len()).filter(|&id| needed[id]) {
            renamed[id] = nodes.len();
            nodes.push(self.nodes[id].map(|input| *input, |operand| renamed[operand]));
        }
        outputs.iter_mut().for_each(|output| output.1 = renamed[output.1]);
        let direct_sums = self.targets().filter(|target| Direct::SUMS.map(Target::Running).contains(target));
        let direct = self.direct.clone().filter(|_| direct_sums.eq(outputs.iter().map(|output| output.0)));
        let mut kept = Self { single: self.single, direct, nodes, outputs };
        kept.places_mut().for_each(|place| place.row = renamed[place.row]);
        kept
    }
}

/// A program that is being traced.
pub struct Sketch {
    inputs: RefCell<Vec<Input>>,
    rows: RefCell<Vec<Trace>>,
    outputs: RefCell<Vec<(Target, Trace)>>,
    running: RefCell<BTreeMap<usize, Trace>>,
}

/// A row of a table.
pub struct Line<'a> {
    sketch: &'a Sketch,
    table: Table,
    row: Id,
}

impl Sketch {
    pub fn get(&self, input: Input) -> Trace {
        let mut inputs = self.inputs.borrow_mut();
        let known = inputs.iter().position(|&known| known == input);
        Trace::input(known.unwrap_or_else(|| {
            inputs.push(input);
            inputs.len() - 1
        }))
    }

    pub fn put(&self, target: Target, value: Trace) {
        self.outputs.borrow_mut().push((target, value));
    }

    pub fn parameter(&self, slot: Slot) -> Trace {
        self.get(Input::Parameter(slot.0))
    }

    pub fn parameters<const N: usize>(&self, first: Slot) -> [Trace; N] {
        std::array::from_fn(|n| self.parameter(first.plus(n)))
    }

    pub fn column(&self, column: usize) -> Trace {
        self.get(Input::Column(column))
    }

    pub fn vector(&self, first_column: usize) -> Vector<Trace> {
        Vector([0, 1, 2].map(|axis| self.column(first_column + axis)))
    }

    pub fn put_vector(&self, first_column: usize, vector: Vector<Trace>) {
        (0..3).for_each(|axis| self.put(Target::Column(first_column + axis), vector[axis]));
    }

    /// `then` for an atom of the group, and else `otherwise`.
    pub fn within(&self, group: Group, then: Trace, otherwise: Trace) -> Trace {
        if group == Group::ALL {
            then
        } else {
            Real::select(Trace::of(0.0).less(self.get(Input::Member(group))), then, otherwise)
        }
    }

    /// The row that is the whole part of `index`, or the nearest that the table has.
    pub fn line(&self, table: Table, index: Trace) -> Line<'_> {
        self.rows.borrow_mut().push(index);
        Line { sketch: self, table, row: self.rows.borrow().len() - 1 }
    }

    /// The atom's row of a table that has one for each.
    pub fn own(&self, table: Table) -> Line<'_> {
        self.line(table, self.get(Input::Row))
    }

    /// That of the neighbour, or of the first member of the term.
    pub fn other(&self, table: Table) -> Line<'_> {
        self.line(table, self.get(Input::RowOf(0)))
    }

    /// In a loop, adds `a * b` to what the pass gathers under this `number`.
    pub fn add(&self, number: usize, a: Trace, b: Trace) {
        let mut running = self.running.borrow_mut();
        let sum = running.entry(number).or_insert_with(|| self.get(Input::Running(number)));
        *sum = a.mul_add(b, *sum);
    }
}

impl Line<'_> {
    fn place(&self, entry: usize) -> Place {
        Place { table: self.table, row: self.row, entry }
    }

    pub fn get(&self, entry: usize) -> Trace {
        self.sketch.get(Input::Entry(self.place(entry)))
    }

    pub fn first<const N: usize>(&self) -> [Trace; N] {
        std::array::from_fn(|entry| self.get(entry))
    }

    pub fn vector(&self, first: usize) -> Vector<Trace> {
        Vector([0, 1, 2].map(|axis| self.get(first + axis)))
    }

    pub fn store_all(&self, first: usize, values: impl IntoIterator<Item = Trace>) {
        (first..).zip(values).for_each(|(entry, value)| self.store(entry, value));
    }

    pub fn store(&self, entry: usize, value: Trace) {
        self.sketch.put(Target::Store(self.place(entry)), value);
    }

    pub fn deposit(&self, entry: usize, value: Trace) {
        self.sketch.put(Target::Deposit(self.place(entry)), value);
    }
}

/// For numbers below 2^51, or 2^22 in f32.
#[inline(always)]
pub fn floor<R: Real>(x: R) -> R {
    let rounder = R::of(1.5 * (1u64 << R::precision().mantissa_bits()) as f64);
    let nearest = (x + rounder) - rounder;
    R::select(x.less(nearest), nearest - R::of(1.0), nearest)
}

/// The quotient and remainder of whole numbers.
pub fn divide<R: Real>(number: R, divisor: R) -> (R, R) {
    let quotient = floor((number + R::of(0.5)) / divisor);
    (quotient, (-quotient).mul_add(divisor, number))
}

/// The one of the `values` whose place is the whole number `index`.
#[inline(always)]
pub fn choose<R: Real>(index: R, values: &[R]) -> R {
    let mut chosen = values[0];
    for (n, &value) in values.iter().enumerate().skip(1) {
        chosen = R::select(index.less(R::of(n as f64 - 0.5)), chosen, value);
    }
    chosen
}
