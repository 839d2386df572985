//! A traced program as instructions for the CPU's interpreter. Each register holds one value for each row of a batch.

use super::CompiledPairLoop;
use crate::codegen::graph::{Node, Operation};
use crate::particles::Table;
use crate::particles::pass::CACHED_PER_PAIR;
use crate::particles::program::{AtomProgram, EntryAddress, Input, Target, sources};

pub type Register = usize;

#[derive(Clone, Copy)]
pub enum Instruction {
    Constant(f64, Register),
    Input(Input, Register),
    /// Selects the rows of a table whose indices a register holds, for the `Entry` instructions that follow.
    SelectRows(Table, Register),
    /// Selects the atoms' own rows, or those of their neighbours or of one member of their bonded terms.
    SelectOwnRows,
    SelectMemberRows(usize),
    /// Loads one entry of the selected rows.
    Entry(Table, usize, Register),
    Apply(Operation, [Register; 3], Register),
}

/// The registers that a loop fills before each iteration. An input that the program does not read has none.
#[derive(Default)]
pub struct LoopInputs {
    /// The vector from the atom to the neighbour, or to each member of the bonded term.
    pub offsets: Vec<[Register; 3]>,
    pub other_type: Option<Register>,
    pub other_scalar: Option<Register>,
    pub label: Option<Register>,
    pub role: Option<Register>,
    pub cached: [Option<Register>; CACHED_PER_PAIR],
}

#[derive(Default)]
pub struct Tape {
    pub is_f32: bool,
    /// The compiled form of a pair law, which runs in place of the instructions.
    pub compiled: Option<CompiledPairLoop>,
    pub registers: usize,
    /// The first register for saving the running sums while some lanes are past the ends of their lists.
    pub saved_sums: Register,
    /// The instructions whose results are the same in every iteration of a loop, and those that run in each iteration.
    pub invariant: Vec<Instruction>,
    pub body: Vec<Instruction>,
    pub inputs: LoopInputs,
    /// The number of each accumulator that a loop adds to, and the register that holds it through all iterations.
    pub running: Vec<(usize, Register)>,
    /// The other outputs. If one stores to a table, its `row` is the register that holds the index.
    pub outputs: Vec<(Target, Register)>,
}

impl Tape {
    /// In a loop, each iteration has this many `members` beside the atom. Without a loop, all instructions are in `body`.
    pub fn new(program: &AtomProgram, members: Option<usize>) -> Self {
        let count = program.nodes.len();
        let (varies, mut last_use) = (members.map_or_else(|| vec![true; count], |_| program.varying()), vec![0; count]);
        for (id, node) in program.nodes.iter().enumerate() {
            sources(node).iter().for_each(|&source| last_use[source] = id);
        }
        for &(target, id) in &program.outputs {
            [id].into_iter().chain(target.address().map(|place| place.row)).for_each(|id| last_use[id] = count);
        }

        let offsets: Vec<_> = (0..members.unwrap_or(0)).map(|member| [0, 1, 2].map(|axis| 3 * member + axis)).collect();
        let mut tape = Self {
            is_f32: program.is_f32,
            compiled: program.compiled.clone(),
            registers: 3 * offsets.len(),
            inputs: LoopInputs { offsets, ..LoopInputs::default() },
            ..Self::default()
        };
        // The table and the row that `invariant` and `body` have selected last.
        let mut selected = [None; 2];
        // The register of each node. A temporary one becomes free after the node's last use.
        let (mut register_of, mut is_temporary, mut free) = (vec![0; count], vec![false; count], Vec::new());
        for (id, node) in program.nodes.iter().enumerate() {
            if let Some(register) = tape.filled_by_loop(node) {
                register_of[id] = register;
                continue;
            }
            let mut sums = tape.running.iter().copied();
            let sum = sums.find_map(|(n, sum)| program.outputs.contains(&(Target::Running(n), id)).then_some(sum));
            is_temporary[id] = varies[id] && sum.is_none();
            register_of[id] =
                sum.or_else(|| varies[id].then(|| free.pop()).flatten()).unwrap_or_else(|| tape.new_register());
            let to = register_of[id];
            let instruction = match node {
                Node::Constant(bits) => Instruction::Constant(f64::from_bits(*bits), to),
                &Node::Input(Input::Entry(EntryAddress { table, row, entry })) => {
                    if selected[usize::from(varies[id])].replace((table, row)) != Some((table, row)) {
                        let select = match program.nodes[row] {
                            Node::Input(Input::Row) => Instruction::SelectOwnRows,
                            Node::Input(Input::RowOf(member)) => Instruction::SelectMemberRows(member),
                            _ => Instruction::SelectRows(table, register_of[row]),
                        };
                        if varies[id] { &mut tape.body } else { &mut tape.invariant }.push(select);
                    }
                    Instruction::Entry(table, entry, to)
                }
                &Node::Input(input) => Instruction::Input(input, to),
                Node::Apply(operation, ids) => {
                    Instruction::Apply(*operation, [0, 1, 2].map(|n| register_of[ids[n % ids.len()]]), to)
                }
            };
            if varies[id] { &mut tape.body } else { &mut tape.invariant }.push(instruction);
            for &source in sources(node).iter().filter(|&&source| last_use[source] == id) {
                free.extend(std::mem::take(&mut is_temporary[source]).then_some(register_of[source]));
            }
        }
        for &(mut target, id) in program.outputs.iter().filter(|output| !matches!(output.0, Target::Running(_))) {
            target.address_mut().into_iter().for_each(|place| place.row = register_of[place.row]);
            tape.outputs.push((target, register_of[id]));
        }
        tape.saved_sums = tape.registers;
        tape.registers += tape.running.len();
        tape
    }

    fn new_register(&mut self) -> Register {
        self.registers += 1;
        self.registers - 1
    }

    /// The register of a `node` that a loop fills before each iteration.
    fn filled_by_loop(&mut self, node: &Node<Input>) -> Option<Register> {
        let (Node::Input(input), next) = (node, self.registers) else { return None };
        match *input {
            Input::Offset { member, axis } => return Some(self.inputs.offsets[member][axis]),
            Input::Running(number) => self.running.push((number, next)),
            Input::OtherType => self.inputs.other_type = Some(next),
            Input::OtherScalar => self.inputs.other_scalar = Some(next),
            Input::Label => self.inputs.label = Some(next),
            Input::Role => self.inputs.role = Some(next),
            Input::Cached(number) => self.inputs.cached[number] = Some(next),
            Input::RowOf(_) => {}
            _ => return None,
        }
        Some(self.new_register())
    }
}
