//! A block's work on a team of threads.

mod batch;
mod bins;
mod direct;
mod finish;
mod kept;
mod lists;
mod loops;
pub mod memory;
mod sites;
mod tape;
mod zones;

pub use direct::Direct;

use super::backend::{Backend, Bins, Launch, Packing, Search, Selection, Status};
use super::pass::{KEPT_LISTS, MOST_SUMS, Over, Pass, Totals};
use super::shape::Shape;
use super::store::Store;
use crate::codegen::interpreter::{BATCH, Batch};
use crate::device::host::Team;
use crate::domain::Machine;
use crate::error::Result;
use crate::math::Float;
use crate::math::lanes::Width;
use batch::Rows;
use finish::Finishing;
use kept::Kept;
use lists::Listing;
use loops::{Listed, Looping};
use memory::Shared;
use sites::{Code, Exact, Fixed};
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use tape::Tape;
use zones::Pick;

/// The rows that a thread takes at a time, where each is much work and where it is little.
const HEAVY_SHARE: usize = 2 * BATCH;
const LIGHT_SHARE: usize = 32 * BATCH;

struct Compiled {
    loops: Vec<(Over, Tape)>,
    finish: Tape,
    totals: Totals,
}

struct Scratch {
    wide: Vec<Batch<f64>>,
    narrow: Vec<Batch<f32>>,
    gathered: [Batch<f64>; MOST_SUMS],
    near: Vec<(u32, f32)>,
}

thread_local! {
    static SCRATCH: RefCell<Box<Scratch>> =
        RefCell::new(Box::new(Scratch { wide: vec![], narrow: vec![], gathered: [Batch([0.0; BATCH]); MOST_SUMS], near: vec![] }));
}

pub struct OnCpu {
    machine: Rc<Machine>,
    shape: Shape,
    passes: Vec<Compiled>,
    /// By task.
    partial_sums: Vec<[f64; MOST_SUMS]>,
    picked: Vec<Vec<Pick>>,
    sorter: bins::Sorter,
    /// By batch.
    lists: Vec<Listed>,
    kept: Vec<[Kept; KEPT_LISTS]>,
}

impl OnCpu {
    pub fn new(machine: &Rc<Machine>, shape: &Shape) -> Self {
        let (passes, partial_sums, picked, sorter, lists, kept) = Default::default();
        Self { machine: machine.clone(), shape: shape.clone(), passes, partial_sums, picked, sorter, lists, kept }
    }
}

fn in_shares(team: &Team, count: usize, share: usize, task: impl Fn(Range<usize>) + Sync) {
    team.for_each(count.div_ceil(share), |number| task(number * share..count.min((number + 1) * share)), || {});
}

fn registers<'a, F: Float>(scratch: &'a mut Vec<Batch<F>>, tape: &Tape) -> &'a mut [Batch<F>] {
    scratch.resize(scratch.len().max(tape.registers), Batch([F::of(0.0); BATCH]));
    scratch
}

impl Compiled {
    fn run(
        &self,
        (shape, width): (&Shape, Width),
        rows: &mut Rows,
        (listed, kept): (&Listed, &mut [Kept; KEPT_LISTS]),
        scratch: (&mut Vec<Batch<f64>>, &mut Vec<Batch<f32>>),
        totals: &mut [f64; MOST_SUMS],
    ) {
        let (wide, narrow) = scratch;
        for &(over, ref tape) in &self.loops {
            if let Some(direct) = &tape.direct {
                direct.run(width, rows, listed);
            } else if tape.single {
                width.dispatch(Looping { rows, over, tape, shape, listed, kept, registers: registers(narrow, tape) });
            } else {
                width.dispatch(Looping { rows, over, tape, shape, listed, kept, registers: registers(wide, tape) });
            }
        }
        width.dispatch(Finishing { rows, tape: &self.finish, registers: registers(wide, &self.finish), totals });
        self.loops
            .iter()
            .flat_map(|(_, tape)| &tape.running)
            .for_each(|&(number, _)| rows.gathered[number].0.fill(0.0));
    }
}

impl Backend for OnCpu {
    fn compile(&mut self, pass: &Pass) -> Result<()> {
        let members = |over| match over {
            Over::Neighbors | Over::Kept(_) => 1,
            Over::Terms(family) => self.shape.families[family].members,
            Over::Turns(_) => 0,
        };
        let loops =
            pass.loops.iter().map(|each| (each.over, Tape::new(&each.program, Some(members(each.over))))).collect();
        self.passes.push(Compiled { loops, finish: Tape::new(&pass.finish, None), totals: pass.totals() });
        Ok(())
    }

    fn run(&mut self, store: &Store, pass: usize, launch: &Launch, [parameters, registry]: [&[f64]; 2]) -> Result<()> {
        let status = Shared::<Status>::at(launch.status);
        // SAFETY: no launch is under way.
        if unsafe { status.get(0) }.halt <= launch.step {
            return Ok(());
        }
        let (pass, shape, lists, team) = (&self.passes[pass], &self.shape, &self.lists, &self.machine.team);
        let (count, share) = (launch.rows as usize, if pass.loops.is_empty() { LIGHT_SHARE } else { HEAVY_SHARE });
        self.partial_sums.clear();
        self.partial_sums.resize(if pass.totals.count > 0 { count.div_ceil(share) } else { 0 }, [0.0; MOST_SUMS]);
        let (partial_sums, width, unlisted) =
            (Shared::of(&mut self.partial_sums), self.machine.placement.width, Listed::default());
        let kept = Shared::of(&mut self.kept);
        let code = Code { type_bits: shape.type_bits(), unit: launch.unit, per_unit: launch.per_unit };
        let (mixed, shared, constants) = (shape.is_mixed(), team.threads() > 1, &store.tables[..]);
        in_shares(team, count, share, |range| {
            let mut totals = [0.0; MOST_SUMS];
            SCRATCH.with_borrow_mut(|scratch| {
                let Scratch { wide, narrow, gathered, .. } = &mut **scratch;
                for first in range.clone().step_by(BATCH) {
                    let mut rows = Rows {
                        launch,
                        parameters,
                        registry,
                        constants,
                        code,
                        mixed,
                        shared,
                        first,
                        count: BATCH.min(count - first),
                        gathered,
                    };
                    let mut none = Default::default();
                    let lists = match lists.get(first / BATCH) {
                        // SAFETY: each batch with lists has kept ones, and is this thread's.
                        Some(listed) => (listed, unsafe { kept.get_mut(first / BATCH) }),
                        None => (&unlisted, &mut none),
                    };
                    pass.run((shape, width), &mut rows, lists, (wide, narrow), &mut totals);
                }
            });
            if pass.totals.count > 0 {
                // SAFETY: there is a place for each task.
                unsafe { *partial_sums.get_mut(range.start / share) = totals };
            }
        });
        // SAFETY: the launch has ended.
        let totals = &mut unsafe { status.get_mut(0) }.totals[..pass.totals.count];
        for (number, total) in totals.iter_mut().enumerate() {
            *total = self.partial_sums.iter().fold(0.0, |total, part| pass.totals.combine(number, total, part[number]));
        }
        Ok(())
    }

    fn count(&mut self, _: &Store, selection: &Selection, destinations: usize) -> Result<Vec<u32>> {
        let rows = selection.rows as usize;
        let firsts: Vec<_> = (0..rows).step_by(LIGHT_SHARE).collect();
        self.picked =
            self.machine.team.map(&firsts, |&first| zones::select(selection, first..rows.min(first + LIGHT_SHARE)));
        let mut counts = vec![0; destinations];
        self.picked
            .iter()
            .flatten()
            .for_each(|pick| counts[zones::zones(selection)[pick[1] as usize].destination as usize] += 1);
        Ok(counts)
    }

    fn pick(&mut self, store: &Store, selection: &Selection, starts: &[u32]) -> Result<()> {
        // SAFETY: no launch is under way.
        let (picks, mut cursors) =
            (unsafe { Shared::at(store.picks.address()).slice_mut(0, store.picks.pitch) }, starts.to_vec());
        for pick in self.picked.drain(..).flatten() {
            let cursor = &mut cursors[zones::zones(selection)[pick[1] as usize].destination as usize];
            picks[*cursor as usize] = pick;
            *cursor += 1;
        }
        Ok(())
    }

    fn pack(&mut self, _: &Store, packing: &Packing) -> Result<()> {
        let code = Code { type_bits: self.shape.type_bits(), unit: 1.0 / packing.per_unit, per_unit: packing.per_unit };
        let pack = if self.shape.is_mixed() { zones::pack::<Fixed> } else { zones::pack::<Exact> };
        in_shares(&self.machine.team, packing.count as usize, 2 * LIGHT_SHARE, |numbers| pack(packing, code, numbers));
        Ok(())
    }

    fn sort(&mut self, store: &Store, bins: &Bins, count: usize) -> Result<()> {
        assert!(count <= store.marks.pitch.min(store.probes.pitch));
        // SAFETY: both arrays have room, and no launch is under way.
        let (marks, probes) = unsafe {
            (Shared::at(store.marks.address()).slice(0, count), Shared::at(store.probes.address()).slice_mut(0, count))
        };
        self.sorter.sort(&self.machine.team, bins, marks, probes);
        Ok(())
    }

    fn list(&mut self, store: &Store, search: &Search, _: usize) -> Result<()> {
        let (count, shape, starts, width) =
            (search.rows as usize, &self.shape, &self.sorter.starts[..], self.machine.placement.width);
        // SAFETY: atoms and ghosts have marks and probes, which nothing writes meanwhile.
        let [marks, probes] =
            [search.marks, search.probes].map(|first| unsafe { Shared::at(first).slice(0, count + store.ghosts) });
        self.lists.resize_with(count.div_ceil(BATCH), Listed::default);
        self.kept.resize_with(self.lists.len(), Default::default);
        let lists = Shared::of(&mut self.lists);
        in_shares(&self.machine.team, count, BATCH, |rows| {
            // SAFETY: there are lists for each batch.
            let (first, listed) = (rows.start, unsafe { lists.get_mut(rows.start / BATCH) });
            SCRATCH.with_borrow_mut(|scratch| {
                width.dispatch(Listing { search, shape, starts, marks, probes, first, listed, near: &mut scratch.near })
            });
        });
        Ok(())
    }

    fn bytes(&self) -> usize {
        let lines: usize = self.lists.iter().map(|listed| listed.entries.capacity() + listed.partners.capacity()).sum();
        lines * size_of::<[u32; BATCH]>()
            + self.sorter.bytes()
            + self.kept.iter().flatten().map(Kept::bytes).sum::<usize>()
    }
}
