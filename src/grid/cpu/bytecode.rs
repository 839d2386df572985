//! Translates a traced pass into instructions for the accumulator machine of `interpreter.rs`.
//!
//! The accumulator is one value in SIMD registers, which each instruction replaces. It is spilled to a slot in memory
//! only if something other than the next instruction needs it, and slots are reused as soon as they are free.

use crate::codegen::graph::{Graph, Node, NodeId, Operation};
use crate::grid::{GridAccess, TracedPass};
use std::collections::HashMap;
use std::ops::Range;

/// The comments give the new value of the accumulator, from the value `h` that it holds and the operands `a`, `b`, ...
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opcode {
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
    /// `(a - b) c`. This and the following opcodes are terms of finite differences: fields, and then a weight.
    Odd,
    /// `(a + b - 2 c) d`
    Even,
    /// `((a - b) - (c - d)) e`
    Crossed,
    /// The last three opcodes add the same terms to `h`.
    PlusOdd,
    PlusEven,
    PlusCrossed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Input(GridAccess),
    /// The bits of an f64.
    Constant(u64),
    Slot(usize),
    /// A field of the array being written.
    Target(usize),
}

#[derive(Default)]
pub struct Bytecode {
    pub opcodes: Vec<Opcode>,
    /// The distinct operands, whose addresses are worked out once for each tile.
    pub operands: Vec<Operand>,
    /// The operands of all instructions, one after the other, as indices into `operands`.
    pub references: Vec<usize>,
    /// The number of slots, each of which holds an intermediate value.
    pub slots: usize,
    pub stored: Range<usize>,
    /// The slot in which the signal speed is left.
    pub speed: Option<usize>,
}

/// One way to compute a node with one instruction.
struct InstructionForm {
    /// The node whose value must be in the accumulator when the instruction starts.
    held: Option<NodeId>,
    opcode: Opcode,
    operands: Vec<NodeId>,
}

impl InstructionForm {
    fn inputs(&self) -> impl Iterator<Item = NodeId> {
        self.held.iter().chain(&self.operands).copied()
    }
}

impl Bytecode {
    pub fn new(pass: &TracedPass) -> Self {
        let graph = &pass.graph;
        let instructions = instructions(graph);
        let mut uses = vec![0; graph.nodes.len()];
        instructions.iter().flat_map(|(_, forms)| forms[0].inputs()).for_each(|id| uses[id] += 1);
        let bytecode = Self { stored: pass.stored(), ..Self::default() };
        let (slots, free_slots, numbers) = (vec![None; graph.nodes.len()], Vec::new(), HashMap::new());
        let mut assembler = Assembler { graph, bytecode, numbers, uses, slots, free_slots, in_accumulator: None };
        instructions.iter().for_each(|(id, forms)| assembler.compute(*id, forms));
        // An output that is an input or a constant has no instruction yet.
        for &id in graph.outputs.iter().filter(|&&id| graph.nodes[id].operands().is_empty()) {
            assembler.push(Opcode::Load, &[id]);
            assembler.store_outputs(id);
        }
        assembler.bytecode
    }
}

/// The nodes that need an instruction of their own, in order, each with its forms, which all read the same nodes.
fn instructions(graph: &Graph<GridAccess>) -> Vec<(NodeId, Vec<InstructionForm>)> {
    let mut needed = vec![false; graph.nodes.len()];
    graph.outputs.iter().for_each(|&id| needed[id] = true);
    let mut instructions = Vec::new();
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        if let (Node::Apply(operation, operands), true) = (node, needed[id]) {
            let forms = difference_term(graph, *operation, operands).map(|form| vec![form]);
            let forms = forms.unwrap_or_else(|| forms_of(graph, *operation, operands));
            forms[0].inputs().for_each(|operand| needed[operand] = true);
            instructions.push((id, forms));
        }
    }
    instructions.reverse();
    instructions
}

/// The operands of a node, if it is this `operation`.
fn operands_of<const N: usize>(graph: &Graph<GridAccess>, id: NodeId, operation: Operation) -> Option<[NodeId; N]> {
    match &graph.nodes[id] {
        Node::Apply(applied, operands) if *applied == operation => operands[..].try_into().ok(),
        _ => None,
    }
}

fn forms_of(graph: &Graph<GridAccess>, operation: Operation, operands: &[NodeId]) -> Vec<InstructionForm> {
    let [a, b, c] = [0, 1, 2].map(|n| operands[n % operands.len()]);
    let holding =
        |held, opcode, operands: &[NodeId]| InstructionForm { held: Some(held), opcode, operands: operands.into() };
    let only = |opcode| vec![holding(a, opcode, &operands[1..])];
    let either = |opcode, reversed| vec![holding(a, opcode, &[b]), holding(b, reversed, &[a])];
    match operation {
        Operation::Add => either(Opcode::Add, Opcode::Add),
        Operation::Sub => either(Opcode::Sub, Opcode::SubFrom),
        Operation::Mul => either(Opcode::Mul, Opcode::Mul),
        Operation::Div => either(Opcode::Div, Opcode::DivInto),
        Operation::Less => either(Opcode::Less, Opcode::Greater),
        Operation::Neg => only(Opcode::Neg),
        Operation::Abs => only(Opcode::Abs),
        Operation::Sqrt => only(Opcode::Sqrt),
        Operation::Select => only(Opcode::Select),
        Operation::ShiftToExponent => only(Opcode::ShiftToExponent),
        Operation::ShiftFromExponent => only(Opcode::ShiftFromExponent),
        Operation::MulAdd => {
            let (a, scale, accumulate) = match operands_of(graph, a, Operation::Neg) {
                Some([a]) => (a, Opcode::ScaleNegated, Opcode::AccumulateNegated),
                None => (a, Opcode::Scale, Opcode::Accumulate),
            };
            vec![holding(c, accumulate, &[a, b]), holding(a, scale, &[b, c]), holding(b, scale, &[a, c])]
        }
    }
}

/// The single instruction for a node that starts the sum of a finite difference (`operators.rs`), or adds a term to it.
fn difference_term(graph: &Graph<GridAccess>, operation: Operation, operands: &[NodeId]) -> Option<InstructionForm> {
    let (term, weight, sum) = match (operation, operands) {
        (Operation::Mul, &[term, weight]) => (term, weight, None),
        (Operation::MulAdd, &[term, weight, sum]) => (term, weight, Some(sum)),
        _ => return None,
    };
    let odd = |id| operands_of::<2>(graph, id, Operation::Sub);
    let is_field =
        |id: &NodeId| matches!(graph.nodes[*id], Node::Input(GridAccess::Field { .. } | GridAccess::Previous(_)));
    let crossed = || {
        let [first, second] = odd(term)?;
        Some(([Opcode::Crossed, Opcode::PlusCrossed], [odd(first)?, odd(second)?].concat()))
    };
    let even = || {
        let [centre, factor, pair] = operands_of(graph, term, Operation::MulAdd)?;
        let [a, b] = operands_of(graph, pair, Operation::Add)?;
        let is_even = graph.nodes[factor] == Node::Constant((-2f64).to_bits());
        is_even.then(|| ([Opcode::Even, Opcode::PlusEven], vec![a, b, centre]))
    };
    let (opcodes, mut read) =
        crossed().or_else(even).or_else(|| Some(([Opcode::Odd, Opcode::PlusOdd], odd(term)?.into())))?;
    let fits = read.iter().all(is_field) && matches!(graph.nodes[weight], Node::Input(GridAccess::Parameter(_)));
    read.push(weight);
    fits.then(|| InstructionForm { held: sum, opcode: opcodes[usize::from(sum.is_some())], operands: read })
}

struct Assembler<'a> {
    graph: &'a Graph<GridAccess>,
    bytecode: Bytecode,
    /// The index of each of the bytecode's operands.
    numbers: HashMap<Operand, usize>,
    /// For each node, how many of the remaining instructions read it, and the slot in which it is kept.
    uses: Vec<usize>,
    slots: Vec<Option<usize>>,
    free_slots: Vec<usize>,
    in_accumulator: Option<NodeId>,
}

impl Assembler<'_> {
    /// Emits the instruction for a node. A form that uses the accumulator as it is saves a spill and a load.
    fn compute(&mut self, id: NodeId, forms: &[InstructionForm]) {
        let InstructionForm { held: wanted, opcode, operands } =
            forms.iter().find(|form| form.held == self.in_accumulator).unwrap_or(&forms[0]);
        let is_held = wanted.is_some() && *wanted == self.in_accumulator;
        if let Some(held) = self.in_accumulator {
            self.uses[held] -= usize::from(is_held);
            if self.uses[held] > 0 {
                self.slots[held] = Some(self.spill());
            }
        }
        if let Some(wanted) = wanted.filter(|_| !is_held) {
            self.push(Opcode::Load, &[wanted]);
        }
        self.push(*opcode, operands);
        self.in_accumulator = Some(id);
        self.store_outputs(id);
    }

    /// Spills the accumulator to a free slot, and returns that slot.
    fn spill(&mut self) -> usize {
        let slot = self.free_slots.pop().unwrap_or(self.bytecode.slots);
        self.bytecode.slots = self.bytecode.slots.max(slot + 1);
        self.bytecode.opcodes.push(Opcode::Keep);
        self.refer_to(Operand::Slot(slot));
        slot
    }

    fn refer_to(&mut self, operand: Operand) {
        let Bytecode { operands, references, .. } = &mut self.bytecode;
        references.push(*self.numbers.entry(operand).or_insert_with(|| {
            operands.push(operand);
            operands.len() - 1
        }));
    }

    /// Emits an instruction, and frees the slot of each operand that it is the last to read.
    fn push(&mut self, opcode: Opcode, operands: &[NodeId]) {
        self.bytecode.opcodes.push(opcode);
        for &id in operands {
            let operand = match self.graph.nodes[id] {
                Node::Constant(bits) => Operand::Constant(bits),
                Node::Input(access) => Operand::Input(access),
                Node::Apply(..) => {
                    let slot = self.slots[id].expect("a value that is still needed was kept");
                    self.uses[id] -= 1;
                    self.free_slots.extend((self.uses[id] == 0).then_some(slot));
                    Operand::Slot(slot)
                }
            };
            self.refer_to(operand);
        }
    }

    /// Emits a store for each output of the pass that is the node `id`, which must be in the accumulator.
    fn store_outputs(&mut self, id: NodeId) {
        for (output, _) in self.graph.outputs.iter().enumerate().filter(|(_, output)| **output == id) {
            if output < self.bytecode.stored.len() {
                self.bytecode.opcodes.push(Opcode::Store);
                self.refer_to(Operand::Target(self.bytecode.stored.start + output));
            } else {
                self.bytecode.speed = Some(self.spill());
            }
        }
    }
}
