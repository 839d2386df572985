//! A pass is the work of one launch on each row, which is usually an atom. Its loops add to per-row accumulators, and
//! then its `finish` program turns those into outputs.

use super::layout::FIRST_NAMED;
use super::program::{AtomProgram, Input, KernelBuilder, Target, index_in};
use super::registry::{Registry, SPARE_COLUMNS, Slot};
use crate::codegen::graph::Node;
use crate::math::Precision;

/// The most accumulators that a pass has per row, and the most totals that it takes over all rows.
pub const MOST_SUMS: usize = 32;
/// The most tables in one pass.
pub const TABLE_SLOTS: usize = 20;
/// The pruned lists that a loop over neighbours can fill for later passes, and the numbers that they cache per pair.
pub const PRUNED_LISTS: usize = 2;
pub const CACHED_PER_PAIR: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Over {
    /// The atom's neighbours. Lists are padded with entries beyond every cutoff, which must add nothing.
    Neighbors,
    /// The neighbours in one pruned list. A program that reads cached numbers must add nothing where they are 0.
    Pruned(usize),
    /// The atom's bonded terms of one family. They are padded with terms of type -1, which must add nothing.
    Terms(usize),
    /// As many iterations as this parameter says.
    Count(Slot),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Loop {
    pub over: Over,
    pub program: AtomProgram,
}

impl Loop {
    /// Traces the `body` of a loop in f64.
    pub fn new(over: Over, body: &dyn Fn(&KernelBuilder)) -> Self {
        Self::in_precision(over, Precision::F64, body)
    }

    pub fn in_precision(over: Over, precision: Precision, body: &dyn Fn(&KernelBuilder)) -> Self {
        Self { over, program: AtomProgram::record(precision, body) }
    }

    /// A loop of one iteration, for what an atom adds to its sums by itself.
    pub fn once(registry: &mut Registry, body: &dyn Fn(&KernelBuilder)) -> Self {
        Self::new(Over::Count(registry.allot(&[1.0])), body)
    }

    /// A bit for each pruned list that the loop fills.
    pub fn pruned_lists(&self) -> u32 {
        self.program.targets().map(|target| if let Target::Keep(list) = target { 1 << list } else { 0 }).sum()
    }
}

/// A pass's programs refer to parameters and tables by indices into its lists, which hold the registry's numbers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Pass {
    pub loops: Vec<Loop>,
    pub finish: AtomProgram,
    pub parameters: Vec<usize>,
    pub tables: Vec<usize>,
}

impl Pass {
    pub fn plain(finish: impl FnOnce(&KernelBuilder)) -> Self {
        Self::new([], finish)
    }

    /// Traces `finish`, and strips the `loops` of the accumulators that it does not read.
    pub fn new<'a>(loops: impl IntoIterator<Item = &'a Loop>, finish: impl FnOnce(&KernelBuilder)) -> Self {
        Self::of_programs(&Vec::from_iter(loops), AtomProgram::record(Precision::F64, finish))
    }

    /// The same work as two passes, so that the `early` loops can run before what the rest needs is there. The first pass
    /// changes nothing but the spare columns, in which it leaves its sums for the second.
    pub fn in_two(early: &[&Loop], late: &[&Loop], finish: &dyn Fn(&KernelBuilder)) -> [Self; 2] {
        let needed = Self::new(early.iter().copied(), finish).loops;
        let is_summed =
            |&sum: &usize| needed.iter().any(|each| each.program.targets().any(|to| to == Target::Running(sum)));
        let sums = Vec::from_iter((0..MOST_SUMS).filter(is_summed));
        assert!(sums.len() <= FIRST_NAMED, "the sums do not fit the spare columns");
        let first = Self::new(early.iter().copied(), |kernel| {
            kernel.own_row(SPARE_COLUMNS).store_all(0, sums.iter().map(|&sum| kernel.get(Input::Gathered(sum))));
        });
        let second = Self::new(late.iter().copied(), |kernel| {
            kernel.carried.replace(sums);
            finish(kernel);
        });
        [first, second]
    }

    fn of_programs(loops: &[&Loop], mut finish: AtomProgram) -> Self {
        let wanted = |target| match target {
            Target::Running(number) => finish.inputs().any(|input| input == Input::Gathered(number)),
            _ => true,
        };
        let stripped = loops.iter().map(|each| Loop { over: each.over, program: each.program.with_targets(wanted) });
        let mut loops: Vec<_> = stripped.filter(|each| !each.program.outputs.is_empty()).collect();

        let mut tables = Vec::new();
        for program in loops.iter_mut().map(|each| &mut each.program).chain([&mut finish]) {
            program
                .addresses_mut()
                .for_each(|address| address.table.number = index_in(&mut tables, address.table.number));
        }
        assert!(tables.len() <= TABLE_SLOTS);
        Self { loops, finish, parameters: Vec::new(), tables }.listing_parameters(&|slot| slot)
    }

    /// Lists the parameters that the programs read, and numbers them by that list. `slot_of` takes their present numbers.
    fn listing_parameters(mut self, slot_of: &dyn Fn(usize) -> usize) -> Self {
        let mut renumber = |number: &mut usize| *number = index_in(&mut self.parameters, slot_of(*number));
        for each in &mut self.loops {
            if let Over::Count(Slot(number)) = &mut each.over {
                renumber(number);
            }
        }
        for program in self.loops.iter_mut().map(|each| &mut each.program).chain([&mut self.finish]) {
            for node in &mut program.nodes {
                match node {
                    Node::Input(Input::Parameter(number)) => renumber(number),
                    Node::Input(Input::Random { seed, offset, .. }) => {
                        [seed, offset].into_iter().for_each(&mut renumber)
                    }
                    _ => {}
                }
            }
        }
        self
    }

    /// Points the programs to where the devices hold the parameters that are resident.
    pub(super) fn with_resident_parameters(mut self, registry: &Registry) -> Self {
        for program in self.loops.iter_mut().map(|each| &mut each.program).chain([&mut self.finish]) {
            for node in &mut program.nodes {
                if let Node::Input(Input::Parameter(number)) = *node
                    && let Some(index) = registry.resident_index(Slot(self.parameters[number]))
                {
                    assert!(program.compiled.is_none(), "a compiled pair law reads the host's parameters");
                    *node = Node::Input(Input::Resident(index));
                }
            }
            for (target, _) in &mut program.outputs {
                if let Target::Resident(slot) = target {
                    *slot = registry.resident_index(Slot(*slot)).expect("only a resident parameter can be set");
                }
            }
        }
        let slots = std::mem::take(&mut self.parameters);
        self.listing_parameters(&|number| slots[number])
    }

    pub fn uses_pruned_lists(&self) -> bool {
        self.loops.iter().any(|each| matches!(each.over, Over::Pruned(_)) || each.pruned_lists() != 0)
    }

    pub fn totals(&self) -> PassTotals {
        self.finish.targets().fold(PassTotals::default(), |totals, target| match target {
            Target::Sum(n) => PassTotals { count: totals.count.max(n + 1), ..totals },
            Target::Largest(n) => PassTotals { count: totals.count.max(n + 1), largest: totals.largest | 1 << n },
            _ => totals,
        })
    }
}

/// The totals that a pass takes over all rows.
#[derive(Clone, Copy, Debug, Default)]
pub struct PassTotals {
    pub count: usize,
    /// A bit for each total that is a maximum and not a sum. A maximum is at least 0.
    pub largest: u32,
}

impl PassTotals {
    pub fn combine(self, number: usize, a: f64, b: f64) -> f64 {
        if self.largest >> number & 1 == 1 { a.max(b) } else { a + b }
    }
}
