//! What one launch does for each row: loops that gather sums, and a program that uses them.

use super::program::{Input, Program, Sketch, Target};
use super::registry::{Registry, Slot};
use crate::codegen::graph::Node;
use crate::math::Precision;

/// The most sums that a pass gathers for one atom, and the most totals that it takes over all.
pub const MOST_SUMS: usize = 32;
pub const TABLE_SLOTS: usize = 20;
/// The shorter lists that a loop over neighbours can keep for later passes, and the notes on each of their entries.
pub const KEPT_LISTS: usize = 2;
pub const NOTES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Over {
    /// A list is filled up with entries that lie beyond every cutoff, for which the program must add nothing.
    Neighbors,
    /// The neighbours in one of the kept lists. A program that reads notes must add nothing where they are 0.
    Kept(usize),
    /// Those of one family. A row may be filled up with terms of type -1, for which the program must add nothing.
    Terms(usize),
    /// As many as this parameter says.
    Turns(Slot),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loop {
    pub over: Over,
    pub program: Program,
}

impl Loop {
    /// Traces one `turn` of a loop in f64.
    pub fn new(over: Over, turn: &dyn Fn(&Sketch)) -> Self {
        Self::in_precision(over, Precision::F64, turn)
    }

    pub fn in_precision(over: Over, precision: Precision, turn: &dyn Fn(&Sketch)) -> Self {
        Self { over, program: Program::record_in(precision, turn) }
    }

    /// A loop of one turn, for what an atom adds to its sums by itself.
    pub fn once(registry: &mut Registry, turn: &dyn Fn(&Sketch)) -> Self {
        Self::new(Over::Turns(registry.allot(&[1.0])), turn)
    }

    /// A bit for each list that it keeps.
    pub fn kept(&self) -> u32 {
        self.program.targets().map(|target| if let Target::Keep(list) = target { 1 << list } else { 0 }).sum()
    }
}

/// Its programs number parameters and tables by their places in the lists here.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pass {
    pub loops: Vec<Loop>,
    pub finish: Program,
    pub parameters: Vec<usize>,
    pub tables: Vec<usize>,
}

impl Pass {
    pub fn plain(finish: impl FnOnce(&Sketch)) -> Self {
        Self::new([], finish)
    }

    /// The loops compute only what `finish` asks for.
    pub fn new<'a>(loops: impl IntoIterator<Item = &'a Loop>, finish: impl FnOnce(&Sketch)) -> Self {
        let mut finish = Program::record(finish);
        let wanted = |target| match target {
            Target::Running(number) => finish.inputs().any(|input| input == Input::Gathered(number)),
            _ => true,
        };
        let pruned = loops.into_iter().map(|each| Loop { over: each.over, program: each.program.keeping(wanted) });
        let mut loops: Vec<_> = pruned.filter(|each| !each.program.outputs.is_empty()).collect();

        let (mut parameters, mut tables) = (Vec::new(), Vec::new());
        for each in &mut loops {
            if let Over::Turns(Slot(number)) = &mut each.over {
                renumber(&mut parameters, number);
            }
        }
        for program in loops.iter_mut().map(|each| &mut each.program).chain([&mut finish]) {
            for node in &mut program.nodes {
                match node {
                    Node::Input(Input::Parameter(number)) => renumber(&mut parameters, number),
                    Node::Input(Input::Random { seed, offset, .. }) => {
                        [seed, offset].into_iter().for_each(|number| renumber(&mut parameters, number));
                    }
                    _ => {}
                }
            }
            program.places_mut().for_each(|place| renumber(&mut tables, &mut place.table.number));
        }
        assert!(tables.len() <= TABLE_SLOTS);
        Self { loops, finish, parameters, tables }
    }

    /// Whether it makes kept lists or goes over them.
    pub fn sifts(&self) -> bool {
        self.loops.iter().any(|each| matches!(each.over, Over::Kept(_)) || each.kept() != 0)
    }

    pub fn publishes(&self) -> bool {
        self.finish.targets().any(|target| matches!(target, Target::Site(_)))
    }

    pub fn totals(&self) -> Totals {
        self.finish.targets().fold(Totals::default(), |totals, target| match target {
            Target::Sum(n) => Totals { count: totals.count.max(n + 1), ..totals },
            Target::Largest(n) => Totals { count: totals.count.max(n + 1), largest: totals.largest | 1 << n },
            _ => totals,
        })
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub count: usize,
    /// A bit for each that is a maximum, which is at least 0, and not a sum.
    pub largest: u32,
}

impl Totals {
    pub fn combine(self, number: usize, a: f64, b: f64) -> f64 {
        if self.largest >> number & 1 == 1 { a.max(b) } else { a + b }
    }
}

fn renumber(known: &mut Vec<usize>, number: &mut usize) {
    *number = known.iter().position(|known| known == number).unwrap_or_else(|| {
        known.push(*number);
        known.len() - 1
    });
}
