//! Turns a traced pass into instructions for the machine of `interpreted.rs`.
//!
//! That machine holds one value in registers, and each instruction replaces it. A value goes to a slot in memory
//! only if something other than the next instruction needs it, and slots are used again as soon as they are free.

use crate::codegen::graph::{Graph, Id, Node, Operation};
use crate::grid::Traced;
use crate::grid::traced::Access;
use std::ops::Range;

/// What becomes of the held value `h`, given the operands `a`, `b` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// `a`
    Load,
    /// Copies `h` to the slot `a`.
    Keep,
    /// Copies `h` to the field `a`.
    Store,
    Neg,
    Abs,
    Sqrt,
    ShiftToExponent,
    ShiftFromExponent,
    Add,
    Sub,
    /// `a - h`
    SubFrom,
    Mul,
    Div,
    /// `a / h`
    DivInto,
    Less,
    Greater,
    /// `h a + b`
    Scale,
    /// `-h a + b`
    ScaleNegated,
    /// `a b + h`
    Accumulate,
    /// `-a b + h`
    AccumulateNegated,
    /// `h ? a : b`
    Select,
    /// `(a - b) c`, where `c` is the same at all points, as the last operand of all that follow is.
    Odd,
    /// `(a + b - 2 c) d`
    Even,
    /// `((a - b) - (c - d)) e`
    Crossed,
    /// These add the same terms to `h`.
    PlusOdd,
    PlusEven,
    PlusCrossed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Input(Access),
    Constant(f64),
    Slot(usize),
    /// A field of the array being written.
    Target(usize),
}

pub struct Script {
    pub codes: Vec<Code>,
    /// Those of all instructions, one after the other.
    pub operands: Vec<Operand>,
    pub slots: usize,
    pub stored: Range<usize>,
    /// The slot in which the signal speed is left.
    pub speed: Option<usize>,
}

/// One way to compute a node: the node that must be held, if any, then the instruction and its operands.
type Way = (Option<Id>, Code, Vec<Id>);

impl Script {
    pub fn new(pass: &Traced) -> Self {
        let graph = &pass.graph;
        let steps = steps(graph);
        let mut uses = vec![0; graph.nodes.len()];
        for (held, _, operands) in steps.iter().map(|(_, ways)| &ways[0]) {
            held.iter().chain(operands).for_each(|&id| uses[id] += 1);
        }
        let script = Self { codes: Vec::new(), operands: Vec::new(), slots: 0, stored: pass.stored(), speed: None };
        let mut writer =
            Writer { graph, script, uses, slots: vec![None; graph.nodes.len()], free: Vec::new(), held: None };
        steps.iter().for_each(|(id, ways)| writer.compute(*id, ways));
        for &id in graph.outputs.iter().filter(|&&id| is_leaf(graph, id)) {
            writer.push(Code::Load, &[id]);
            writer.put_out(id);
        }
        writer.script
    }
}

fn is_leaf(graph: &Graph<Access>, id: Id) -> bool {
    graph.nodes[id].operands().is_empty()
}

/// The nodes that need an instruction of their own, in order, each with its ways. All ways use the same nodes.
fn steps(graph: &Graph<Access>) -> Vec<(Id, Vec<Way>)> {
    let mut needed = vec![false; graph.nodes.len()];
    graph.outputs.iter().for_each(|&id| needed[id] = true);
    let mut steps = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if let (Node::Apply(operation, operands), true) = (node, needed[id]) {
            let ways = weighted_difference(graph, *operation, operands).map(|way| vec![way]);
            let ways = ways.unwrap_or_else(|| ways_of(graph, *operation, operands));
            ways[0].0.iter().chain(&ways[0].2).for_each(|&operand| needed[operand] = true);
            steps.push((id, ways));
        }
    }
    steps.reverse();
    steps
}

/// The operands of a node, if it is this `operation`.
fn operands_of<const N: usize>(graph: &Graph<Access>, id: Id, operation: Operation) -> Option<[Id; N]> {
    match &graph.nodes[id] {
        Node::Apply(own, operands) if *own == operation => operands[..].try_into().ok(),
        _ => None,
    }
}

fn ways_of(graph: &Graph<Access>, operation: Operation, operands: &[Id]) -> Vec<Way> {
    let [a, b, c] = [0, 1, 2].map(|n| operands[n % operands.len()]);
    let only = |code| vec![(Some(a), code, operands[1..].to_vec())];
    let either = |code, reversed| vec![(Some(a), code, vec![b]), (Some(b), reversed, vec![a])];
    match operation {
        Operation::Add => either(Code::Add, Code::Add),
        Operation::Sub => either(Code::Sub, Code::SubFrom),
        Operation::Mul => either(Code::Mul, Code::Mul),
        Operation::Div => either(Code::Div, Code::DivInto),
        Operation::Less => either(Code::Less, Code::Greater),
        Operation::Neg => only(Code::Neg),
        Operation::Abs => only(Code::Abs),
        Operation::Sqrt => only(Code::Sqrt),
        Operation::Select => only(Code::Select),
        Operation::ShiftToExponent => only(Code::ShiftToExponent),
        Operation::ShiftFromExponent => only(Code::ShiftFromExponent),
        Operation::MulAdd => {
            let (a, scale, accumulate) = match operands_of(graph, a, Operation::Neg) {
                Some([a]) => (a, Code::ScaleNegated, Code::AccumulateNegated),
                None => (a, Code::Scale, Code::Accumulate),
            };
            vec![(Some(c), accumulate, vec![a, b]), (Some(a), scale, vec![b, c]), (Some(b), scale, vec![a, c])]
        }
    }
}

/// One instruction for a term of an operator of `operators.rs`, if the node adds or starts one.
fn weighted_difference(graph: &Graph<Access>, operation: Operation, operands: &[Id]) -> Option<Way> {
    let (term, weight, sum) = match (operation, operands) {
        (Operation::Mul, &[term, weight]) => (term, weight, None),
        (Operation::MulAdd, &[term, weight, sum]) => (term, weight, Some(sum)),
        _ => return None,
    };
    let odd = |id| operands_of::<2>(graph, id, Operation::Sub);
    let is_field = |id: &Id| matches!(graph.nodes[*id], Node::Input(Access::Field { .. } | Access::Previous(_)));
    let crossed = || {
        let [first, second] = odd(term)?;
        Some(([Code::Crossed, Code::PlusCrossed], [odd(first)?, odd(second)?].concat()))
    };
    let even = || {
        let [centre, factor, pair] = operands_of(graph, term, Operation::MulAdd)?;
        let [a, b] = operands_of(graph, pair, Operation::Add)?;
        let is_even = graph.nodes[factor] == Node::Constant((-2f64).to_bits());
        is_even.then(|| ([Code::Even, Code::PlusEven], vec![a, b, centre]))
    };
    let (codes, mut read) =
        crossed().or_else(even).or_else(|| Some(([Code::Odd, Code::PlusOdd], odd(term)?.into())))?;
    let fits = read.iter().all(is_field) && matches!(graph.nodes[weight], Node::Input(Access::Parameter(_)));
    read.push(weight);
    fits.then(|| (sum, codes[usize::from(sum.is_some())], read))
}

struct Writer<'a> {
    graph: &'a Graph<Access>,
    script: Script,
    /// By node: how many instructions to come read it, and where it is kept.
    uses: Vec<usize>,
    slots: Vec<Option<usize>>,
    free: Vec<usize>,
    held: Option<Id>,
}

impl Writer<'_> {
    fn compute(&mut self, id: Id, ways: &[Way]) {
        let (wanted, code, operands) = ways.iter().find(|way| way.0 == self.held).unwrap_or(&ways[0]);
        let is_held = wanted.is_some() && *wanted == self.held;
        if let Some(held) = self.held {
            self.uses[held] -= usize::from(is_held);
            if self.uses[held] > 0 {
                self.slots[held] = Some(self.keep());
            }
        }
        if let Some(wanted) = wanted.filter(|_| !is_held) {
            self.push(Code::Load, &[wanted]);
        }
        self.push(*code, operands);
        self.held = Some(id);
        self.put_out(id);
    }

    fn keep(&mut self) -> usize {
        let slot = self.free.pop().unwrap_or(self.script.slots);
        self.script.slots = self.script.slots.max(slot + 1);
        self.script.codes.push(Code::Keep);
        self.script.operands.push(Operand::Slot(slot));
        slot
    }

    fn push(&mut self, code: Code, operands: &[Id]) {
        self.script.codes.push(code);
        for &id in operands {
            self.script.operands.push(match self.graph.nodes[id] {
                Node::Constant(bits) => Operand::Constant(f64::from_bits(bits)),
                Node::Input(access) => Operand::Input(access),
                Node::Apply(..) => {
                    let slot = self.slots[id].expect("a value that is still needed was kept");
                    self.uses[id] -= 1;
                    self.free.extend((self.uses[id] == 0).then_some(slot));
                    Operand::Slot(slot)
                }
            });
        }
    }

    /// Sends the held node wherever the pass has it as an output.
    fn put_out(&mut self, id: Id) {
        for (output, _) in self.graph.outputs.iter().enumerate().filter(|(_, own)| **own == id) {
            if output < self.script.stored.len() {
                self.script.codes.push(Code::Store);
                self.script.operands.push(Operand::Target(self.script.stored.start + output));
            } else {
                self.script.speed = Some(self.keep());
            }
        }
    }
}
