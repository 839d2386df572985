//! This rank's blocks of atoms, and passes over them.

use super::backend::{Backend, Bound, Launch, Status};
use super::cpu::OnCpu;
use super::faults;
use super::frame::FRAME;
use super::gpu::OnGpu;
use super::pass::{MOST_SUMS, Pass, TABLE_SLOTS};
use super::program::{Sketch, Target, Value};
use super::registry::{Element, Registry, Table};
use super::shape::{CHARGE, Shape, TYPE};
use super::store::Store;
use crate::device::{Device, Stopwatch, timeline};
use crate::domain::{Cell, Machine};
use crate::error::Result;
use crate::math::{Real, Vector};
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub struct Block {
    pub store: Store,
    pub backend: Box<dyn Backend>,
    pub stopwatch: Stopwatch,
    /// As of the latest look.
    pub status: Status,
}

/// A pass that every block can run.
#[derive(Clone, Copy, Debug)]
pub struct Compiled(usize);

impl Shape {
    /// Makes the atom's next site. Without a `scalar` that is its charge. `column` reads its columns.
    pub fn publish(
        &self,
        sketch: &Sketch,
        position: Vector<Value>,
        scalar: Option<Value>,
        column: impl Fn(usize) -> Value,
    ) {
        let read = |is_used: bool, number| if is_used { column(number) } else { Value::of(0.0) };
        let parts = [
            position[0],
            position[1],
            position[2],
            scalar.unwrap_or_else(|| read(self.charged, CHARGE)),
            read(self.types > 1, TYPE),
        ];
        (0..).zip(parts).for_each(|(part, value)| sketch.put(Target::Site(part), value));
    }
}

/// What all blocks of all ranks have found.
pub struct Report {
    /// The step that waits for new lists.
    pub halt: Option<u64>,
    pub totals: [f64; MOST_SUMS],
    /// Whether some atom's partner was not found, and whether one has too many neighbours.
    pub lacks_partner: bool,
    pub is_crowded: bool,
    /// Whether a kept list did not fit: see [`System::widen`].
    pub has_overflowed: bool,
}

pub struct System {
    pub machine: Rc<Machine>,
    pub shape: Shape,
    pub blocks: Vec<Block>,
    /// Each rank's first block among those of all ranks, and then their number.
    pub firsts: Vec<usize>,
    pub registry: Registry,
    cell: Cell,
    /// The step that the positions belong to.
    pub step: u64,
    /// The thickness of the ghost layer.
    pub width: f64,
    /// The time that all devices have waited for ghosts and other messages, and that ranks have taken to agree.
    pub waits: [std::cell::Cell<Duration>; 2],
    pub passes: Vec<Pass>,
    /// Those of the kernels that are not passes, nor the same for every system.
    #[cfg(test)]
    pub other_sources: Vec<String>,
    known: HashMap<Pass, Compiled>,
    arguments: Vec<f64>,
}

impl System {
    pub fn new(
        machine: &Rc<Machine>,
        shape: Shape,
        registry: Registry,
        (cell, atoms): (Cell, usize),
        step: u64,
    ) -> Result<Self> {
        let mut firsts = vec![0];
        machine.seats.iter().for_each(|seat| firsts.push(firsts[firsts.len() - 1] + seat.devices.len()));
        let all = firsts[firsts.len() - 1];
        let block = |device: &Device| {
            let store = Store::new(device, &machine.devices, &shape)?;
            let backend: Box<dyn Backend> = match device {
                Device::Cpu => Box::new(OnCpu::new(machine, &shape)),
                Device::Gpu(gpu) => Box::new(OnGpu::new(gpu, &shape, all, atoms / all)?),
            };
            Ok(Block { store, backend, stopwatch: Stopwatch::new(device)?, status: bytemuck::Zeroable::zeroed() })
        };
        let blocks = machine.devices.iter().map(block).collect::<Result<_>>()?;
        let (waits, passes, known, arguments) = Default::default();
        let mut system = Self {
            machine: machine.clone(),
            shape,
            blocks,
            firsts,
            registry,
            cell,
            step,
            width: 0.0,
            waits,
            passes,
            #[cfg(test)]
            other_sources: Vec::new(),
            known,
            arguments,
        };
        system.set_cell(cell);
        system.upload_constants().map(|()| system)
    }

    /// Gives the blocks the constant tables that are new in the registry.
    pub fn upload_constants(&mut self) -> Result<()> {
        let mut constants = self.registry.constants.drain(..);
        constants.try_for_each(|constant| {
            self.blocks.iter_mut().try_for_each(|block| block.store.keep(constant.table, &constant.bytes))
        })
    }

    /// A table with a row of `width` entries for each atom, which new lists make void.
    pub fn atom_table(&mut self, element: Element, width: usize) -> Result<Table> {
        let table = self.registry.table(element, width);
        self.blocks.iter_mut().try_for_each(|block| block.store.provide(table, 1, false)).map(|()| table)
    }

    /// The same with its entries in columns, which suits passes without loops.
    pub fn atom_columns(&mut self, count: usize) -> Result<Table> {
        let table = self.registry.table(Element::F64, 1);
        self.blocks.iter_mut().try_for_each(|block| block.store.provide(table, count, false)).map(|()| table)
    }

    /// Makes the `table`, of width 1, stand for the atoms' columns from the `first` on, until lists are built.
    pub fn bind_columns(&mut self, table: Table, first: usize) {
        for Block { store, .. } in &mut self.blocks {
            let first = store.columns.address() + store.columns.window(first, 0).offset;
            store.bind(table, Bound { first, ..store.columns.bound() });
        }
    }

    /// Makes room for the kept lists that did not fit at the latest look. They must be made again.
    pub fn widen(&mut self) -> Result<()> {
        for Block { store, backend, status, .. } in &mut self.blocks {
            for (list, longest) in status.overflow.into_iter().map(|length| !length as usize).enumerate() {
                if longest > 0 {
                    backend.widen(list, longest + longest / 8);
                }
            }
            store.clear_status()?;
        }
        Ok(())
    }

    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    pub fn set_cell(&mut self, cell: Cell) {
        FRAME.set(&mut self.registry, &cell);
        self.cell = cell;
    }

    /// The numbers of this rank's blocks among those of all ranks.
    pub fn own_blocks(&self) -> Range<usize> {
        self.firsts[self.machine.comm.rank()]..self.firsts[self.machine.comm.rank() + 1]
    }

    pub fn all_blocks(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    pub fn rank_of(&self, block: usize) -> usize {
        self.firsts.partition_point(|&first| first <= block) - 1
    }

    /// The length that is 1 in a fixed-point site. Differences are right up to four ghost layers.
    pub fn unit(&self) -> f64 {
        8.0 * self.width / (1u64 << 32) as f64
    }

    pub fn compile(&mut self, pass: Pass) -> Result<Compiled> {
        if let Some(&known) = self.known.get(&pass) {
            return Ok(known);
        }
        self.blocks.iter_mut().try_for_each(|block| block.backend.compile(&pass))?;
        self.passes.push(pass.clone());
        Ok(*self.known.entry(pass).or_insert(Compiled(self.passes.len() - 1)))
    }

    /// Queues a pass over some `rows` of one block, which are its atoms if the pass has columns.
    pub fn run_on(&mut self, block: usize, Compiled(number): Compiled, rows: usize) -> Result<()> {
        let (unit, pass, Block { store, backend, .. }) = (self.unit(), &self.passes[number], &mut self.blocks[block]);
        self.arguments.clear();
        self.arguments.extend(pass.parameters.iter().map(|&slot| self.registry.values[slot]));
        let mut tables = [Bound::default(); TABLE_SLOTS];
        tables.iter_mut().zip(&pass.tables).for_each(|(bound, &table)| *bound = store.table(table));
        let launch = Launch {
            columns: store.columns.address(),
            pitch: store.columns.pitch,
            sites: store.sites.address(),
            next_sites: store.next_sites.address(),
            marks: store.marks.address(),
            site_pitch: store.sites.pitch,
            status: store.status.address(),
            step: self.step,
            unit,
            per_unit: 1.0 / unit,
            far: 2.0 * self.width,
            rows: rows as u32,
            tables,
        };
        let name = if pass.loops.is_empty() { "update" } else { "forces" };
        timeline::on_stream(&store.stream, format_args!("device {block}"), name, || {
            backend.run(store, number, &launch, [&self.arguments, &self.registry.values])
        })?;
        if pass.publishes() {
            std::mem::swap(&mut store.sites, &mut store.next_sites);
        }
        Ok(())
    }

    /// Queues a pass over all atoms.
    pub fn run(&mut self, pass: Compiled) -> Result<()> {
        self.run_timed(pass, false)
    }

    /// This rank's blocks in the order that lets GPUs work while the CPU does.
    pub fn gpus_first(&self) -> impl Iterator<Item = usize> + use<> {
        let (machine, count) = (self.machine.clone(), self.blocks.len());
        (0..2 * count)
            .filter(move |n| machine.devices[n % count].gpu().is_some() == (*n < count))
            .map(move |n| n % count)
    }

    pub fn run_timed(&mut self, pass: Compiled, timed: bool) -> Result<()> {
        for number in self.gpus_first() {
            let Block { store, stopwatch, .. } = &mut self.blocks[number];
            let rows = store.owned;
            timed.then(|| stopwatch.start(&store.stream)).transpose()?;
            self.run_on(number, pass, rows)?;
            let Block { store, stopwatch, .. } = &mut self.blocks[number];
            timed.then(|| stopwatch.stop(&store.stream)).transpose()?;
        }
        Ok(())
    }

    /// Runs a pass over all atoms, and gives its totals. Every rank calls this.
    pub fn totals(&mut self, pass: Compiled) -> Result<[f64; MOST_SUMS]> {
        self.run(pass)?;
        Ok(self.look(Some(pass))?.totals)
    }

    /// Waits for the devices, and ends the run if an atom has a fault. `latest` is the pass whose totals are wanted.
    /// Every rank calls this.
    pub fn look(&mut self, latest: Option<Compiled>) -> Result<Report> {
        self.fetch()?;
        self.agree(latest)
    }

    /// Waits for this rank's devices, and notes the status of each.
    pub fn fetch(&mut self) -> Result<()> {
        self.blocks.iter_mut().try_for_each(|block| block.store.request_status())?;
        self.blocks.iter_mut().try_for_each(|block| block.store.status().map(|status| block.status = status))
    }

    /// The rest of [`Self::look`].
    pub fn agree(&self, latest: Option<Compiled>) -> Result<Report> {
        const FLAGS: usize = 5;
        let totals = latest.map(|pass| self.passes[pass.0].totals()).unwrap_or_default();
        let combine = |all: &mut [f64], one: &[f64]| {
            (0..FLAGS).for_each(|n| all[n] = all[n].min(one[n]));
            (0..totals.count).for_each(|n| all[FLAGS + n] = totals.combine(n, all[FLAGS + n], one[FLAGS + n]));
        };
        let mut nothing = [0.0; FLAGS + MOST_SUMS];
        nothing[..FLAGS].fill(f64::INFINITY);
        let mut all = nothing;
        for Block { status, .. } in &self.blocks {
            let when = |flag: u64, value: u64| if flag == Status::NONE { f64::INFINITY } else { value as f64 };
            let mut one = nothing;
            one[..FLAGS].copy_from_slice(&[
                when(status.halt, status.halt),
                when(status.fault, status.halt),
                when(status.missing, 0),
                when(status.longest, 0),
                when(status.overflow.into_iter().fold(Status::NONE, u64::min), 0),
            ]);
            one[FLAGS..].copy_from_slice(&status.totals);
            combine(&mut all, &one);
        }
        if self.machine.comm.size() > 1 {
            let start = Instant::now();
            let by_rank = self.machine.comm.gather_floats(&all[..FLAGS + totals.count]);
            self.waits[1].update(|waited| waited + start.elapsed());
            all = nothing;
            by_rank.chunks(FLAGS + totals.count).for_each(|one| combine(&mut all, one));
        }
        let [halt, fault, missing, longest, overflow, totals @ ..] = all;
        if fault.is_finite() {
            return Err(faults::of_step(self, fault as u64));
        }
        Ok(Report {
            halt: halt.is_finite().then_some(halt as u64),
            totals,
            lacks_partner: missing.is_finite(),
            is_crowded: longest.is_finite(),
            has_overflowed: overflow.is_finite(),
        })
    }

    /// The `values` of each of this rank's blocks, for the blocks of all ranks. Every rank calls this.
    pub fn by_block<const N: usize>(&self, values: impl Fn(usize) -> [f64; N]) -> Vec<[f64; N]> {
        let most = self.firsts.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(1);
        let own: Vec<_> =
            (0..most).map(|block| if block < self.blocks.len() { values(block) } else { [0.0; N] }).collect();
        let all = self.machine.comm.gather_floats(own.as_flattened());
        let by_rank = all.as_chunks::<N>().0.chunks(most).zip(self.firsts.windows(2));
        by_rank.flat_map(|(values, ends)| &values[..ends[1] - ends[0]]).copied().collect()
    }
}
