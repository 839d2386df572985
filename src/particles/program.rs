//! Traced arithmetic on one atom, or on one of its neighbours or bonded terms. A GPU compiles such a program into a
//! kernel, and the CPU interprets it. All values are reals, also those that stand for whole numbers or for yes and no.

use super::pass::MOST_SUMS;
use super::registry::SPARE_COLUMNS;
use super::{CompiledPairLoop, Group, Slot, Table};
use crate::codegen::graph::{Node, NodeId};
use crate::codegen::trace::{self, Trace};
use crate::math::elementary::rounder;
use crate::math::{Precision, Real, Vector};
use std::cell::RefCell;

pub type Value = Trace;

/// An entry of a table, in the row whose index the node `row` computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryAddress {
    pub table: Table,
    pub row: NodeId,
    pub entry: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Parameter(usize),
    /// A resident parameter, by its place among those. Compiling a pass turns the `Parameter`s that are resident into this.
    Resident(usize),
    Column(usize),
    /// The index of the pass's row, which is usually an atom.
    Row,
    /// 1 if the atom is in the group, and else 0.
    Member(Group),
    /// A random number in [0, 1), as a function of a seed, a stream, the step plus an offset, and the atom's id. The
    /// seed and the offset are the numbers of parameters.
    Random {
        seed: usize,
        offset: usize,
        stream: u64,
    },
    Entry(EntryAddress),
    /// An accumulator, after all loops of the pass.
    Gathered(usize),
    /// An accumulator, as far as this loop has added to it.
    Running(usize),
    /// A component of the vector from the atom to the neighbour, or to a member of the bonded term.
    Offset {
        member: usize,
        axis: usize,
    },
    /// The type, and the scalar that travels with the position (usually the charge), of the atom and of the neighbour.
    OwnType,
    OwnScalar,
    OtherType,
    OtherScalar,
    /// The row of the neighbour, or of a member of the bonded term. It serves only as an index into a table.
    RowOf(usize),
    /// A number that an earlier pass has cached for this pair of a pruned list.
    Cached(usize),
    /// The neighbour's label as a bonded partner (or 0), the type of the term, or the index of the iteration.
    Label,
    /// Which member of the bonded term the atom is: the last, if the term names it twice.
    Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Running(usize),
    Column(usize),
    /// A resident parameter, by its slot until the pass is compiled and by its place after that. One row may set it.
    Resident(usize),
    Store(EntryAddress),
    /// Adds the nearest integer to the entry. Such sums do not depend on the order.
    Deposit(EntryAddress),
    /// If the value is not 0, the neighbour enters this pruned list.
    Keep(usize),
    /// A number to cache for this pair of a pruned list. A loop writes all of a pair's numbers, or none.
    Cached(usize),
    /// x, y, z, the scalar or the type of the atom's next packed position.
    PackedPosition(usize),
    /// x, y, z or the id of the atom's search position, from which lists are built.
    SearchPosition(usize),
    /// A total of the pass: the sum over the rows, or their maximum.
    Sum(usize),
    Largest(usize),
    /// If the value is not 0, the next step waits for new lists.
    Rebuild,
    /// If the value is not 0, it is the [`AtomFault`](super::faults::AtomFault) that ends the run.
    Fault,
}

/// A graph whose nodes come after their operands and row indices. All inputs are read before any target is written.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct AtomProgram {
    pub is_f32: bool,
    /// Compiled code that the CPU may run in place of the nodes.
    pub compiled: Option<CompiledPairLoop>,
    pub nodes: Vec<Node<Input>>,
    pub outputs: Vec<(Target, NodeId)>,
}

impl Target {
    pub fn address_mut(&mut self) -> Option<&mut EntryAddress> {
        if let Self::Store(address) | Self::Deposit(address) = self { Some(address) } else { None }
    }

    pub fn address(mut self) -> Option<EntryAddress> {
        self.address_mut().copied()
    }
}

/// The nodes that a `node` reads: its operands, or the row index of a table's entry.
pub fn sources(node: &Node<Input>) -> &[NodeId] {
    match node {
        Node::Input(Input::Entry(address)) => std::slice::from_ref(&address.row),
        _ => node.operands(),
    }
}

impl AtomProgram {
    pub fn record(precision: Precision, write: impl FnOnce(&KernelBuilder)) -> Self {
        let mut write = Some(write);
        Self::trace(precision, &mut |kernel| write.take().expect("it is called once")(kernel))
    }

    fn trace(precision: Precision, write: &mut dyn FnMut(&KernelBuilder)) -> Self {
        let kernel = KernelBuilder::default();
        let graph = trace::record(precision, || {
            write(&kernel);
            let sums = (0..).zip(kernel.running.take()).filter_map(|(n, sum)| Some((Target::Running(n), sum?)));
            kernel.outputs.borrow_mut().extend(sums);
            let (rows, outputs) = (kernel.rows.borrow(), kernel.outputs.borrow());
            rows.iter().copied().chain(outputs.iter().map(|&(_, value)| value)).collect()
        });
        let (rows, values) = graph.outputs.split_at(kernel.rows.borrow().len());
        let nodes = graph.map_inputs(|&number| kernel.inputs.borrow()[number]).nodes;
        let outputs = kernel.outputs.take().iter().map(|&(target, _)| target).zip(values.iter().copied()).collect();
        let mut program = Self { is_f32: precision == Precision::F32, compiled: None, nodes, outputs };
        program.addresses_mut().for_each(|address| address.row = rows[address.row]);
        program.with_targets(|_| true)
    }

    pub fn inputs(&self) -> impl Iterator<Item = Input> {
        self.nodes.iter().filter_map(|node| if let Node::Input(input) = node { Some(*input) } else { None })
    }

    pub fn targets(&self) -> impl Iterator<Item = Target> {
        self.outputs.iter().map(|&(target, _)| target)
    }

    pub fn addresses_mut(&mut self) -> impl Iterator<Item = &mut EntryAddress> {
        let nodes = self.nodes.iter_mut();
        let read = nodes.filter_map(|node| if let Node::Input(Input::Entry(at)) = node { Some(at) } else { None });
        read.chain(self.outputs.iter_mut().filter_map(|(target, _)| target.address_mut()))
    }

    /// For each node, whether it changes from one iteration of a loop to the next.
    pub fn varying(&self) -> Vec<bool> {
        use Input::{Cached, Label, Offset, OtherScalar, OtherType, Role, RowOf, Running};
        let mut varies = Vec::new();
        for node in &self.nodes {
            let is_per_iteration = matches!(
                node,
                Node::Input(Running(_) | Offset { .. } | OtherType | OtherScalar | RowOf(_) | Cached(_) | Label | Role)
            );
            varies.push(is_per_iteration || sources(node).iter().any(|&source| varies[source]));
        }
        varies
    }

    /// The program with only the `wanted` targets, and the nodes that they need.
    pub fn with_targets(&self, wanted: impl Fn(Target) -> bool) -> Self {
        let mut outputs: Vec<_> = self.outputs.iter().copied().filter(|&(target, _)| wanted(target)).collect();
        let mut needed = vec![false; self.nodes.len()];
        for &(target, id) in &outputs {
            [id].into_iter().chain(target.address().map(|address| address.row)).for_each(|id| needed[id] = true);
        }
        for (id, node) in self.nodes.iter().enumerate().rev() {
            sources(node).iter().for_each(|&source| needed[source] |= needed[id]);
        }
        let (mut nodes, mut renamed) = (Vec::new(), vec![0; needed.len()]);
        for id in (0..needed.len()).filter(|&id| needed[id]) {
            renamed[id] = nodes.len();
            nodes.push(self.nodes[id].map(|input| *input, |operand| renamed[operand]));
        }
        outputs.iter_mut().for_each(|(_, id)| *id = renamed[*id]);
        let compiled_sums =
            self.targets().filter(|target| CompiledPairLoop::SUMS.map(Target::Running).contains(target));
        let compiled = self.compiled.clone().filter(|_| compiled_sums.eq(outputs.iter().map(|&(target, _)| target)));
        let mut kept = Self { is_f32: self.is_f32, compiled, nodes, outputs };
        kept.addresses_mut().for_each(|address| address.row = renamed[address.row]);
        kept
    }
}

/// A program while it is being traced: force terms and fixes read their inputs from it, and put their results into it.
#[derive(Default)]
pub struct KernelBuilder {
    inputs: RefCell<Vec<Input>>,
    rows: RefCell<Vec<Value>>,
    outputs: RefCell<Vec<(Target, Value)>>,
    /// The accumulators that an earlier pass has begun, in the order of the spare columns that hold them.
    pub(super) carried: RefCell<Vec<usize>>,
    pub(super) running: RefCell<[Option<Value>; MOST_SUMS]>,
}

pub struct TableRow<'a> {
    kernel: &'a KernelBuilder,
    table: Table,
    row: NodeId,
}

impl KernelBuilder {
    pub fn get(&self, input: Input) -> Value {
        let value = Value::input(index_in(&mut self.inputs.borrow_mut(), input));
        let column = self.carried.borrow().iter().position(|&sum| input == Input::Gathered(sum));
        column.map_or(value, |column| self.own_row(SPARE_COLUMNS).get(column) + value)
    }

    pub fn put(&self, target: Target, value: Value) {
        self.outputs.borrow_mut().push((target, value));
    }

    /// Sums each of the `values` over the rows, into the pass's totals 0, 1, and so on.
    pub fn put_sums(&self, values: impl IntoIterator<Item = Value>) {
        (0..).zip(values).for_each(|(number, value)| self.put(Target::Sum(number), value));
    }

    pub fn parameter(&self, slot: Slot) -> Value {
        self.get(Input::Parameter(slot.0))
    }

    pub fn parameters<const N: usize>(&self, first: Slot) -> [Value; N] {
        std::array::from_fn(|n| self.parameter(first.plus(n)))
    }

    /// Sets resident parameters from the `first` on, in a pass with one row.
    pub fn set_parameters(&self, first: Slot, values: impl IntoIterator<Item = Value>) {
        (first.0..).zip(values).for_each(|(slot, value)| self.put(Target::Resident(slot), value));
    }

    pub fn column(&self, column: usize) -> Value {
        self.get(Input::Column(column))
    }

    pub fn vector(&self, first_column: usize) -> Vector<Value> {
        Vector([0, 1, 2].map(|axis| self.column(first_column + axis)))
    }

    pub fn put_vector(&self, first_column: usize, vector: Vector<Value>) {
        (0..3).for_each(|axis| self.put(Target::Column(first_column + axis), vector[axis]));
    }

    /// Gives `then` for an atom of the group, and else `otherwise`.
    pub fn within(&self, group: Group, then: Value, otherwise: Value) -> Value {
        let is_member = || Value::of(0.0).less(self.get(Input::Member(group)));
        if group == Group::ALL { then } else { Value::select(is_member(), then, otherwise) }
    }

    /// The row whose index is the whole part of `index`, or the nearest one that the table has.
    pub fn row(&self, table: Table, index: Value) -> TableRow<'_> {
        self.rows.borrow_mut().push(index);
        TableRow { kernel: self, table, row: self.rows.borrow().len() - 1 }
    }

    /// The atom's row of a per-atom table.
    pub fn own_row(&self, table: Table) -> TableRow<'_> {
        self.row(table, self.get(Input::Row))
    }

    /// The row of the neighbour, or of the first member of the bonded term.
    pub fn other_row(&self, table: Table) -> TableRow<'_> {
        self.row(table, self.get(Input::RowOf(0)))
    }
}

impl TableRow<'_> {
    fn address(&self, entry: usize) -> EntryAddress {
        EntryAddress { table: self.table, row: self.row, entry }
    }

    pub fn get(&self, entry: usize) -> Value {
        self.kernel.get(Input::Entry(self.address(entry)))
    }

    pub fn first<const N: usize>(&self) -> [Value; N] {
        std::array::from_fn(|entry| self.get(entry))
    }

    pub fn vector(&self, first: usize) -> Vector<Value> {
        Vector([0, 1, 2].map(|axis| self.get(first + axis)))
    }

    pub fn store_all(&self, first: usize, values: impl IntoIterator<Item = Value>) {
        (first..).zip(values).for_each(|(entry, value)| self.store(entry, value));
    }

    pub fn store(&self, entry: usize, value: Value) {
        self.kernel.put(Target::Store(self.address(entry)), value);
    }

    pub fn deposit(&self, entry: usize, value: Value) {
        self.kernel.put(Target::Deposit(self.address(entry)), value);
    }
}

/// The index of `item` in the list of `known` ones, to which it is added if it is new.
pub fn index_in<T: PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    known.iter().position(|other| *other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}

/// Rounds down. The number must be below 2^51 in size, or 2^22 in f32.
#[inline(always)]
pub fn floor<R: Real>(x: R) -> R {
    let rounder = R::of(rounder::<R>());
    let nearest = (x + rounder) - rounder;
    R::select(x.less(nearest), nearest - R::of(1.0), nearest)
}

/// The quotient and remainder of whole numbers.
pub fn divide<R: Real>(number: R, divisor: R) -> (R, R) {
    let quotient = floor((number + R::of(0.5)) / divisor);
    (quotient, (-quotient).mul_add(divisor, number))
}

/// The element of `values` at the whole number `index`.
#[inline(always)]
pub fn choose<R: Real>(index: R, values: &[R]) -> R {
    let mut chosen = values[0];
    for (n, &value) in values.iter().enumerate().skip(1) {
        chosen = R::select(index.less(R::of(n as f64 - 0.5)), chosen, value);
    }
    chosen
}
