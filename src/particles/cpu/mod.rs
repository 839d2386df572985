//! The CPU back end. A team of threads shares a block's rows in batches of [`BATCH`], with one atom in each SIMD lane.
//!
//! # Safety
//! An unsafe function here that states no contract of its own has that of [`ParticleBackend`], for one batch. The arrays
//! have room for whole batches, and no other thread has the batch's rows. Tapes, registers and lists are those of the
//! pass and of the batch, and any other row is one that those lists name.
#![expect(unsafe_op_in_unsafe_fn, reason = "calls that only hand this contract on need no argument of their own")]

mod batch;
mod bins;
mod finish;
mod lists;
mod loops;
pub mod memory;
mod pair_laws;
mod positions;
mod pruned;
mod send_list;
mod tape;

pub use pair_laws::CompiledPairLoop;

use super::backend::{Bins, BlockStatus, GhostPacking, NeighborSearch, ParticleBackend, PassLaunch, RegionSelection};
use super::pass::{MOST_SUMS, Over, PRUNED_LISTS, Pass, PassTotals};
use super::{AtomLayout, AtomStore};
use crate::codegen::interpreter::{BATCH, Batch};
use crate::device::host::ThreadTeam;
use crate::domain::Machine;
use crate::error::Result;
use crate::math::Float;
use crate::math::lanes::{Lanes, SimdLoop, SimdWidth};
use batch::RowBatch;
use finish::FinishJob;
use lists::{BatchLists, ListJob};
use loops::LoopJob;
use memory::RawArray;
use positions::{Encoding, F64Position, FixedPosition};
use pruned::PrunedList;
use send_list::SendEntry;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use tape::Tape;

/// The rows of one task, in a pass with loops and in lighter work.
const HEAVY_TASK: usize = 2 * BATCH;
const LIGHT_TASK: usize = 32 * BATCH;

/// A [`SimdLoop`] on one batch that is unsafe to run, because it holds raw addresses.
trait BatchJob<F: Float>: Sized {
    unsafe fn run<L: Lanes<Element = F>>(self);

    #[inline(always)]
    unsafe fn dispatch(self, width: SimdWidth) {
        struct Trusted<J>(J);
        impl<F: Float, J: BatchJob<F>> SimdLoop<F> for Trusted<J> {
            type Output = ();
            #[inline(always)]
            fn run<L: Lanes<Element = F>>(self) {
                // SAFETY: only `dispatch` makes this wrapper, and its caller is responsible for the job.
                unsafe { self.0.run::<L>() }
            }
        }
        width.dispatch::<F, _>(Trusted(self))
    }
}

struct CpuPass {
    loops: Vec<(Over, Tape)>,
    finish: Tape,
    totals: PassTotals,
    /// The place in the registry of each parameter.
    slots: Vec<usize>,
}

struct Scratch {
    /// The registers of tapes in f64 and in f32.
    doubles: Vec<Batch<f64>>,
    floats: Vec<Batch<f32>>,
    /// The accumulators of loops. They are all 0 between batches.
    gathered: [Batch<f64>; MOST_SUMS],
    candidates: Vec<(u32, f32)>,
}

thread_local! {
    static SCRATCH: RefCell<Box<Scratch>> =
        RefCell::new(Box::new(Scratch { doubles: vec![], floats: vec![], gathered: [Batch([0.0; BATCH]); MOST_SUMS], candidates: vec![] }));
}

pub struct CpuBackend {
    machine: Rc<Machine>,
    layout: AtomLayout,
    passes: Vec<CpuPass>,
    /// The parameters of the pass that is running.
    parameters: Vec<f64>,
    /// The totals of each task of a launch. They are added in order, so that no bit depends on the threads.
    partial_sums: Vec<[f64; MOST_SUMS]>,
    /// The entries that each task of the latest count has found.
    selected: Vec<Vec<SendEntry>>,
    counts: Vec<u32>,
    sorter: bins::BinSorter,
    /// The neighbour lists and the pruned lists of each batch.
    lists: Vec<BatchLists>,
    pruned: Vec<[PrunedList; PRUNED_LISTS]>,
}

impl CpuBackend {
    pub fn new(machine: &Rc<Machine>, layout: &AtomLayout) -> Self {
        let (passes, parameters, partial_sums, selected, counts, sorter, lists, pruned) = Default::default();
        let (machine, layout) = (machine.clone(), layout.clone());
        Self { machine, layout, passes, parameters, partial_sums, selected, counts, sorter, lists, pruned }
    }
}

/// Cuts `rows` into ranges of this `size`, and lets the team run a `task` with the number and the range of each.
fn in_tasks(team: &ThreadTeam, rows: Range<usize>, size: usize, task: impl Fn(usize, Range<usize>) + Sync) {
    let range = |number: usize| rows.start + number * size..rows.end.min(rows.start + (number + 1) * size);
    team.for_each(rows.len().div_ceil(size), |number| task(number, range(number)), || {});
}

fn sized<'a, F: Float>(scratch: &'a mut Vec<Batch<F>>, tape: &Tape) -> &'a mut [Batch<F>] {
    scratch.resize(scratch.len().max(tape.registers), Batch([F::of(0.0); BATCH]));
    scratch
}

impl ParticleBackend for CpuBackend {
    fn compile(&mut self, pass: &Pass) -> Result<()> {
        let members = |over| match over {
            Over::Neighbors | Over::Pruned(_) => 1,
            Over::Terms(family) => self.layout.families[family].members,
            Over::Count(_) => 0,
        };
        let loops = pass.loops.iter().map(|each| (each.over, Tape::new(&each.program, Some(members(each.over)))));
        let (loops, finish) = (loops.collect(), Tape::new(&pass.finish, None));
        self.passes.push(CpuPass { loops, finish, totals: pass.totals(), slots: pass.parameters.clone() });
        Ok(())
    }

    unsafe fn run(&mut self, store: &AtomStore, pass: usize, launch: &PassLaunch, registry: &[f64]) -> Result<()> {
        let status = RawArray::<BlockStatus>::at(launch.status);
        // SAFETY: the caller is responsible for the address, and no launch is under way that could write the status.
        if unsafe { status.get(0) }.rebuild_step <= launch.step {
            return Ok(());
        }
        let (pass, layout, all_lists, team) = (&self.passes[pass], &self.layout, &self.lists, &self.machine.team);
        self.parameters.clear();
        self.parameters.extend(pass.slots.iter().map(|&slot| registry[slot]));
        let (parameters, all_rows) = (&self.parameters[..], launch.first_row as usize..launch.end_row as usize);
        assert!(all_rows.start.is_multiple_of(BATCH));
        let size = if pass.loops.is_empty() { LIGHT_TASK } else { HEAVY_TASK };
        let tasks = if pass.totals.count > 0 { all_rows.len().div_ceil(size) } else { 0 };
        self.partial_sums.resize(tasks, [0.0; MOST_SUMS]);
        let (partial_sums, all_pruned) = (RawArray::of(&mut self.partial_sums), RawArray::of(&mut self.pruned));
        let (width, no_lists, is_threaded) = (self.machine.placement.width, BatchLists::default(), team.threads() > 1);
        let (encoding, tables) = (Encoding::new(layout, launch.unit, launch.per_unit), &store.tables[..]);
        let run_batch = |first, count, Scratch { doubles, floats, gathered, .. }: &mut Scratch, totals: &mut _| {
            let rows =
                &mut RowBatch { launch, parameters, registry, tables, encoding, is_threaded, first, count, gathered };
            let mut no_pruned = Default::default();
            let (lists, pruned) = match all_lists.get(first / BATCH) {
                // SAFETY: there are pruned lists for each batch with lists, and only one task has this batch.
                Some(lists) => (lists, unsafe { all_pruned.get_mut(first / BATCH) }),
                None => (&no_lists, &mut no_pruned),
            };
            for &(over, ref tape) in &pass.loops {
                if let Some(compiled) = &tape.compiled {
                    compiled.run(width, rows, lists);
                } else if tape.is_f32 {
                    LoopJob { rows, over, tape, layout, lists, pruned, registers: sized(floats, tape) }.dispatch(width);
                } else {
                    LoopJob { rows, over, tape, layout, lists, pruned, registers: sized(doubles, tape) }
                        .dispatch(width);
                }
            }
            FinishJob { rows, tape: &pass.finish, registers: sized(doubles, &pass.finish), totals }.dispatch(width);
            pass.loops.iter().flat_map(|(_, tape)| &tape.running).for_each(|&(sum, _)| gathered[sum].0.fill(0.0));
        };
        in_tasks(team, all_rows, size, |task, rows| {
            let mut totals = [0.0; MOST_SUMS];
            for first in rows.clone().step_by(BATCH) {
                SCRATCH.with_borrow_mut(|scratch| run_batch(first, BATCH.min(rows.end - first), scratch, &mut totals));
            }
            if pass.totals.count > 0 {
                // SAFETY: each task has its own element.
                unsafe { *partial_sums.get_mut(task) = totals };
            }
        });
        // SAFETY: the caller is responsible for the address, and all tasks have ended.
        let totals = unsafe { RawArray::<f64>::at(launch.totals).slice_mut(0, pass.totals.count) };
        for (number, total) in totals.iter_mut().enumerate() {
            let earlier = if launch.first_row > 0 { *total } else { 0.0 };
            *total =
                self.partial_sums.iter().fold(earlier, |total, part| pass.totals.combine(number, total, part[number]));
        }
        Ok(())
    }

    unsafe fn count(&mut self, _: &AtomStore, selection: &RegionSelection, destinations: usize) -> Result<()> {
        // SAFETY: the caller is responsible for the addresses, and nothing writes the block's arrays meanwhile.
        let (positions, regions) = unsafe { send_list::arrays(selection) };
        let rows = selection.rows as usize;
        self.counts = vec![0; destinations];
        let select =
            |&first: &usize| send_list::select(selection, positions, regions, first..rows.min(first + LIGHT_TASK));
        self.selected = self.machine.team.map(&Vec::from_iter((0..rows).step_by(LIGHT_TASK)), select);
        for &[_, region] in self.selected.iter().flatten() {
            self.counts[regions[region as usize].destination as usize] += 1;
        }
        Ok(())
    }

    fn counts(&mut self, _: &AtomStore) -> Result<&[u32]> {
        Ok(&self.counts)
    }

    unsafe fn select(&mut self, store: &AtomStore, selection: &RegionSelection, starts: &[u32]) -> Result<()> {
        // SAFETY: the caller is responsible for the addresses, and nothing writes the block's arrays meanwhile.
        let (_, regions) = unsafe { send_list::arrays(selection) };
        // SAFETY: the array has this many entries, and no launch is under way that could read them.
        let list = unsafe { RawArray::at(store.send_list.address()).slice_mut(0, store.send_list.pitch) };
        let mut cursors = starts.to_vec();
        for entry @ [_, region] in self.selected.drain(..).flatten() {
            let cursor = &mut cursors[regions[region as usize].destination as usize];
            list[*cursor as usize] = entry;
            *cursor += 1;
        }
        Ok(())
    }

    unsafe fn pack(&mut self, _: &AtomStore, packing: &GhostPacking) -> Result<()> {
        let encoding = Encoding::new(&self.layout, 1.0 / packing.per_unit, packing.per_unit);
        let pack = if encoding.is_mixed { send_list::pack::<FixedPosition> } else { send_list::pack::<F64Position> };
        // SAFETY: the caller is responsible for the addresses, and the tasks have different entries.
        let task = |_, entries| unsafe { pack(packing, encoding, entries) };
        in_tasks(&self.machine.team, 0..packing.count as usize, 2 * LIGHT_TASK, task);
        Ok(())
    }

    fn sort(&mut self, store: &AtomStore, bins: &Bins, count: usize) -> Result<()> {
        let AtomStore { search_positions: from, binned_positions: to, .. } = store;
        assert!(count <= from.pitch.min(to.pitch));
        // SAFETY: both arrays have room for `count` records, and no launch is under way that could use them.
        let (from, to) =
            unsafe { (RawArray::at(from.address()).slice(0, count), RawArray::at(to.address()).slice_mut(0, count)) };
        self.sorter.sort(&self.machine.team, bins, from, to);
        Ok(())
    }

    /// The lists grow as needed, so the capacity is ignored.
    unsafe fn build_lists(&mut self, store: &AtomStore, search: &NeighborSearch, _: usize) -> Result<()> {
        let (count, layout, starts) = (store.owned, &self.layout, &self.sorter.starts[..]);
        // SAFETY: both arrays have a record for each atom and each ghost, and nothing writes them meanwhile.
        let records = |first| unsafe { RawArray::at(first).slice(0, count + store.ghosts) };
        let (positions, binned) = (records(search.search_positions), records(search.binned_positions));
        self.lists.resize_with(count.div_ceil(BATCH), BatchLists::default);
        self.pruned.resize_with(self.lists.len(), Default::default);
        let (all_lists, width) = (RawArray::of(&mut self.lists), self.machine.placement.width);
        in_tasks(&self.machine.team, search.first_row as usize..search.end_row as usize, BATCH, |_, rows| {
            // SAFETY: each task is one batch, and has its own element.
            let (first, lists) = (rows.start, unsafe { all_lists.get_mut(rows.start / BATCH) });
            SCRATCH.with_borrow_mut(|scratch| {
                let candidates = &mut scratch.candidates;
                ListJob { search, layout, starts, positions, binned, first, lists, candidates }.dispatch(width)
            });
        });
        Ok(())
    }

    fn bytes(&self) -> usize {
        let lines: usize = self.lists.iter().map(|lists| lists.entries.capacity() + lists.partners.capacity()).sum();
        let pruned: usize = self.pruned.iter().flatten().map(PrunedList::bytes).sum();
        lines * size_of::<[u32; BATCH]>() + pruned + self.sorter.bytes()
    }
}
