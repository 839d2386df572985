//! A program as steps on registers, each of which holds a batch of rows.

use super::Direct;
use crate::codegen::graph::{Node, Operation};
use crate::particles::pass::NOTES;
use crate::particles::program::{Input, Place, Program, Target, sources};
use crate::particles::registry::Table;

pub type Register = usize;

#[derive(Clone, Copy)]
pub enum Step {
    Constant(f64, Register),
    Input(Input, Register),
    /// Finds the rows of a table that the indices in a register name, for the entries that follow.
    Seek(Table, Register),
    /// The same for the atoms' own rows, and for those of a member of the items.
    SeekOwn,
    SeekMember(usize),
    Entry(Table, usize, Register),
    Apply(Operation, [Register; 3], Register),
}

/// The registers that a loop fills before each turn. Those that the program does not read are absent.
#[derive(Default)]
pub struct Item {
    /// By member.
    pub offsets: Vec<[Register; 3]>,
    pub other_type: Option<Register>,
    pub other_scalar: Option<Register>,
    pub label: Option<Register>,
    pub role: Option<Register>,
    pub notes: [Option<Register>; NOTES],
}

pub struct Tape {
    pub single: bool,
    pub direct: Option<Direct>,
    pub registers: usize,
    /// The first of one more register for each running sum.
    pub spare: Register,
    /// What is the same in every turn of a loop.
    pub before: Vec<Step>,
    pub each: Vec<Step>,
    pub item: Item,
    /// What is gathered under which number. A sum stays in one register through all turns.
    pub running: Vec<(usize, Register)>,
    /// The other targets, whose places have the registers of their rows.
    pub outputs: Vec<(Target, Register)>,
}

impl Tape {
    /// An item has this many `members`. Without a loop, everything is done once, as `each`.
    pub fn new(program: &Program, members: Option<usize>) -> Self {
        let count = program.nodes.len();
        let (varies, mut last_use) = (members.map_or_else(|| vec![true; count], |_| program.varying()), vec![0; count]);
        for (id, node) in program.nodes.iter().enumerate() {
            sources(node).iter().for_each(|&source| last_use[source] = id);
        }
        for &(target, id) in &program.outputs {
            [id].into_iter().chain(target.place().map(|place| place.row)).for_each(|id| last_use[id] = count);
        }

        let offsets: Vec<_> = (0..members.unwrap_or(0)).map(|member| [0, 1, 2].map(|axis| 3 * member + axis)).collect();
        let mut tape = Self {
            single: program.single,
            direct: program.direct.clone(),
            registers: 3 * offsets.len(),
            spare: 0,
            before: Vec::new(),
            each: Vec::new(),
            item: Item { offsets, ..Item::default() },
            running: Vec::new(),
            outputs: Vec::new(),
        };
        let mut sought = [None; 2];
        let (mut homes, mut is_loaned, mut free) = (vec![0; count], vec![false; count], Vec::new());
        for (id, node) in program.nodes.iter().enumerate() {
            if let Some(register) = tape.filled_by_loop(node) {
                homes[id] = register;
                continue;
            }
            let sum = tape
                .running
                .iter()
                .find(|sum| program.outputs.contains(&(Target::Running(sum.0), id)))
                .map(|sum| sum.1);
            is_loaned[id] = varies[id] && sum.is_none();
            homes[id] = sum.or_else(|| varies[id].then(|| free.pop()).flatten()).unwrap_or_else(|| tape.fresh());
            let step = match node {
                Node::Constant(bits) => Step::Constant(f64::from_bits(*bits), homes[id]),
                &Node::Input(Input::Entry(Place { table, row, entry })) => {
                    if sought[usize::from(varies[id])].replace((table, row)) != Some((table, row)) {
                        let seek = match program.nodes[row] {
                            Node::Input(Input::Row) => Step::SeekOwn,
                            Node::Input(Input::RowOf(member)) => Step::SeekMember(member),
                            _ => Step::Seek(table, homes[row]),
                        };
                        if varies[id] { &mut tape.each } else { &mut tape.before }.push(seek);
                    }
                    Step::Entry(table, entry, homes[id])
                }
                &Node::Input(input) => Step::Input(input, homes[id]),
                Node::Apply(operation, operands) => {
                    Step::Apply(*operation, [0, 1, 2].map(|n| homes[operands[n % operands.len()]]), homes[id])
                }
            };
            if varies[id] { &mut tape.each } else { &mut tape.before }.push(step);
            for &source in sources(node).iter().filter(|&&source| last_use[source] == id) {
                free.extend(std::mem::take(&mut is_loaned[source]).then_some(homes[source]));
            }
        }
        for (mut target, id) in program.outputs.iter().copied().filter(|output| !matches!(output.0, Target::Running(_)))
        {
            target.place_mut().into_iter().for_each(|place| place.row = homes[place.row]);
            tape.outputs.push((target, homes[id]));
        }
        tape.spare = tape.registers;
        tape.registers += tape.running.len();
        tape
    }

    fn fresh(&mut self) -> Register {
        self.registers += 1;
        self.registers - 1
    }

    fn filled_by_loop(&mut self, node: &Node<Input>) -> Option<Register> {
        let (Node::Input(input), fresh) = (node, self.registers) else { return None };
        match *input {
            Input::Offset { member, axis } => return Some(self.item.offsets[member][axis]),
            Input::Running(number) => self.running.push((number, fresh)),
            Input::OtherType => self.item.other_type = Some(fresh),
            Input::OtherScalar => self.item.other_scalar = Some(fresh),
            Input::Label => self.item.label = Some(fresh),
            Input::Role => self.item.role = Some(fresh),
            Input::Note(number) => self.item.notes[number] = Some(fresh),
            Input::RowOf(_) => {}
            _ => return None,
        }
        Some(self.fresh())
    }
}
