//! This rank's blocks of atoms on their devices. It compiles passes, and launches them on the blocks.

use super::backend::{BlockStatus, ParticleBackend, PassLaunch, ROW_ALIGNMENT, TableView};
use super::cpu::CpuBackend;
use super::gpu::GpuBackend;
use super::pass::{Over, Pass, TABLE_SLOTS};
use super::{AtomLayout, AtomStore, CELL, EntryType, Input, Registry, Slot, Table, Target};
use crate::device::{Device, GraphRecorder, Stopwatch, timeline};
use crate::domain::{Cell, Machine};
use crate::error::Result;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

/// The atoms of [`AtomRange::Lead`]: some 40 microseconds of Lennard-Jones forces. Only unit tests give the CPU any.
const LEAD_PER_MULTIPROCESSOR: usize = 6 * ROW_ALIGNMENT;
const CPU_LEAD: usize = if cfg!(test) { ROW_ALIGNMENT } else { 0 };

/// The atoms of one device.
pub struct AtomBlock {
    pub store: AtomStore,
    pub backend: Box<dyn ParticleBackend>,
    /// Times the forces, for load balancing.
    pub stopwatch: Stopwatch,
    /// The host's copy of the status, from the latest [`DeviceSystem::fetch_status`].
    pub status: BlockStatus,
}

/// A pass that has been compiled for every block.
#[derive(Clone, Copy, Debug)]
pub struct PassHandle {
    pub(super) number: usize,
    /// The place of the resident parameters that get the pass's totals, if they do not go to the status.
    pub(super) resident_totals: Option<usize>,
    /// Whether the rows must be atoms, because the pass uses columns, positions or lists.
    is_per_atom: bool,
}

/// The atoms that a pass runs on. Interior atoms have no neighbour on another block, and boundary atoms are the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomRange {
    All,
    Interior,
    /// The first interior atoms, which keep a GPU busy for as long as hosts take to agree, and the other interior ones.
    Lead,
    AfterLead,
    Boundary,
}

pub struct DeviceSystem {
    pub machine: Rc<Machine>,
    pub layout: AtomLayout,
    pub blocks: Vec<AtomBlock>,
    /// The global number of each rank's first block, followed by the number of all blocks.
    pub first_blocks: Vec<usize>,
    /// Whether the job has one block, and does not emulate others.
    pub(super) is_alone: bool,
    pub registry: Registry,
    cell: Cell,
    /// The step that the positions belong to.
    pub step: u64,
    pub ghost_width: f64,
    /// How long all devices have been idle, waiting for ghosts and other messages.
    pub message_wait: std::cell::Cell<Duration>,
    /// How long this rank has waited for the statuses of the others.
    pub status_wait: Duration,
    pub passes: Vec<Pass>,
    pub(super) graphs: Option<GraphRecorder>,
    /// The CUDA sources of the mesh kernels, which tests compile together with those of the passes.
    #[cfg(test)]
    pub other_sources: Vec<String>,
    compiled: HashMap<Pass, PassHandle>,
}

impl DeviceSystem {
    /// Makes empty blocks, for a system whose `size` is about this many atoms. Every rank calls this.
    pub fn new(machine: &Rc<Machine>, layout: AtomLayout, registry: Registry, cell: Cell, size: usize) -> Result<Self> {
        let (mut first_blocks, all_blocks) = (vec![0], machine.blocks());
        for rank in &machine.ranks {
            first_blocks.push(first_blocks[first_blocks.len() - 1] + rank.devices.len());
        }
        let is_alone = all_blocks == 1 && machine.placement.emulation.is_none_or(|job| job.ranks == 1);
        if !is_alone {
            machine.transport.connect_signals();
        }
        let block = |device: &Device| {
            let store = AtomStore::new(device, &machine.devices, &layout)?;
            let backend: Box<dyn ParticleBackend> = match device {
                Device::Cpu => Box::new(CpuBackend::new(machine, &layout)),
                Device::Gpu(gpu) => Box::new(GpuBackend::new(gpu, &layout, size / all_blocks, is_alone)?),
            };
            Ok(AtomBlock { store, backend, stopwatch: Stopwatch::new(device)?, status: bytemuck::Zeroable::zeroed() })
        };
        let mut system = Self {
            machine: machine.clone(),
            blocks: machine.once_per_model(0, || machine.devices.iter().map(block).collect())?,
            layout,
            first_blocks,
            is_alone,
            registry,
            cell,
            step: 0,
            ghost_width: 0.0,
            message_wait: Duration::ZERO.into(),
            status_wait: Duration::ZERO,
            passes: Vec::new(),
            graphs: None,
            #[cfg(test)]
            other_sources: Vec::new(),
            compiled: HashMap::new(),
        };
        system.set_cell(cell);
        system.upload_constants().map(|()| system)
    }

    /// Uploads the constant tables that were registered since the last call.
    pub fn upload_constants(&mut self) -> Result<()> {
        self.registry.constants.drain(..).try_for_each(|(table, bytes)| {
            self.blocks.iter_mut().try_for_each(|block| block.store.add_constant_table(table, &bytes))
        })
    }

    /// Makes a table with a row of `width` entries for each atom. Its contents are lost when the lists are rebuilt.
    pub fn atom_table(&mut self, element: EntryType, width: usize) -> Result<Table> {
        let table = self.registry.table(element, width);
        self.blocks.iter_mut().try_for_each(|block| block.store.add_atom_table(table, 1, false)).map(|()| table)
    }

    /// Makes a per-atom table of f64 with its entries in `count` separate columns, which suits passes without loops.
    pub fn atom_columns(&mut self, count: usize) -> Result<Table> {
        let table = self.registry.table(EntryType::F64, 1);
        self.blocks.iter_mut().try_for_each(|block| block.store.add_atom_table(table, count, false)).map(|()| table)
    }

    /// Enlarges the pruned lists that overflowed, by the latest status. The caller must fill them again.
    pub fn grow_pruned_lists(&mut self) -> Result<()> {
        for AtomBlock { store, backend, status, .. } in &mut self.blocks {
            let lengths = status.pruned_overflow.map(|inverted| !inverted as usize);
            let overflowed = (0..).zip(lengths).filter(|&(_, length)| length > 0);
            overflowed.for_each(|(list, length)| backend.grow_pruned_list(list, length + length / 8));
            store.clear_status()?;
        }
        Ok(())
    }

    /// The cell. While a barostat on the devices changes it, this is what the latest fetched status had.
    pub fn cell(&self) -> &Cell {
        &self.cell
    }

    pub fn set_cell(&mut self, cell: Cell) {
        assert!(!self.has_resident_cell(), "the devices own the cell");
        CELL.set(&mut self.registry, &cell);
        self.cell = cell;
    }

    pub fn has_resident_cell(&self) -> bool {
        self.registry.resident_index(CELL.edges_slot()).is_some()
    }

    pub(super) fn follow_resident_cell(&mut self) {
        if self.has_resident_cell() {
            self.cell = CELL.get(&self.registry, self.cell);
        }
    }

    /// Gives the devices the host's values of all resident parameters.
    pub fn upload_resident(&self) -> Result<()> {
        let values = self.registry.resident_values();
        let upload = |AtomBlock { store, .. }: &AtomBlock| store.status.set_parameters(&store.stream, 0, &values);
        self.blocks.iter().filter(|_| !values.is_empty()).try_for_each(upload)
    }

    /// The same `pass`, but leaving its totals in the resident parameters from the `first` on, for [`Self::all_reduce`].
    pub fn keeping_totals(&self, pass: PassHandle, first: Slot) -> PassHandle {
        let last = first.plus(self.passes[pass.number].totals().count.max(1) - 1);
        let [first, _] = [first, last].map(|slot| self.registry.resident_index(slot).expect("the slots are resident"));
        PassHandle { resident_totals: Some(first), ..pass }
    }

    /// The global numbers of this rank's blocks.
    pub fn local_blocks(&self) -> Range<usize> {
        self.first_blocks[self.machine.comm.rank()]..self.first_blocks[self.machine.comm.rank() + 1]
    }

    pub fn all_blocks(&self) -> usize {
        self.first_blocks[self.first_blocks.len() - 1]
    }

    pub fn most_blocks_per_rank(&self) -> usize {
        self.first_blocks.windows(2).map(|ends| ends[1] - ends[0]).max().unwrap_or(1)
    }

    /// Whether the blocks exchange ghosts with others, be they real or emulated.
    pub fn exchanges_ghosts(&self) -> bool {
        self.all_blocks() > 1 || self.machine.placement.emulated_cuts() != [false; 3]
    }

    /// The blocks of emulated ranks are numbered after those of this process.
    pub fn rank_of(&self, block: usize) -> usize {
        let real = || self.first_blocks.partition_point(|&first| first <= block) - 1;
        if block < self.all_blocks() { real() } else { block / self.blocks.len() }
    }

    /// The resolution of fixed-point positions. It lets differences of up to four ghost widths fit an `i32`.
    pub fn unit(&self) -> f64 {
        8.0 * self.ghost_width / (1u64 << 32) as f64
    }

    /// Compiles a pass for every block, unless that has been done. Every rank calls this, with the same pass.
    pub fn compile(&mut self, pass: Pass) -> Result<PassHandle> {
        let pass = pass.with_resident_parameters(&self.registry);
        if let Some(&known) = self.compiled.get(&pass) {
            return Ok(known);
        }
        self.machine.once_per_model(0, || self.blocks.iter_mut().try_for_each(|block| block.backend.compile(&pass)))?;
        let compiled = PassHandle { number: self.passes.len(), resident_totals: None, is_per_atom: is_per_atom(&pass) };
        self.passes.push(pass.clone());
        Ok(*self.compiled.entry(pass).or_insert(compiled))
    }

    /// Queues a pass over some `rows` of one block. Neighbours see moved atoms only after [`Self::swap_positions`].
    pub fn launch(&mut self, block: usize, pass: PassHandle, rows: Range<usize>) -> Result<()> {
        let (unit, PassHandle { number, resident_totals, is_per_atom }, pass) =
            (self.unit(), pass, &self.passes[pass.number]);
        let AtomBlock { store, backend, .. } = &mut self.blocks[block];
        let mut tables = [TableView::default(); TABLE_SLOTS];
        tables.iter_mut().zip(&pass.tables).for_each(|(view, &table)| *view = store.table(table));
        assert!(rows.is_empty() || tables[..pass.tables.len()].iter().all(|view| view.rows > 0));
        let totals_in_status = store.status.address() + std::mem::offset_of!(BlockStatus, totals);
        let launch = PassLaunch {
            columns: store.columns.address(),
            pitch: store.columns.pitch,
            packed_positions: store.packed_positions.address(),
            next_packed_positions: store.next_packed_positions.address(),
            search_positions: store.search_positions.address(),
            packed_pitch: store.packed_positions.pitch,
            status: store.status.address(),
            resident: store.status.parameter_address(0),
            totals: resident_totals.map_or(totals_in_status, |first| store.status.parameter_address(first)),
            step: self.step,
            unit,
            per_unit: 1.0 / unit,
            far: 2.0 * self.ghost_width,
            first_row: rows.start as u32,
            end_row: rows.end as u32,
            tables,
        };
        let name = if pass.loops.is_empty() { "update" } else { "forces" };
        assert!(rows.end <= store.owned || !is_per_atom, "the block has no such atoms");
        // SAFETY: the addresses are those of the store's arrays, which have room for its atoms, or of tables whose
        // memory was just found alive. A pass over other rows touches only tables.
        timeline::on_stream(&store.stream, format_args!("device {block}"), name, || unsafe {
            backend.run(store, number, &launch, &self.registry.values)
        })
    }

    /// Queues a pass over a `range` of each block's atoms. If it `is_timed`, the blocks' stopwatches time it.
    pub fn launch_on_atoms(&mut self, pass: PassHandle, range: AtomRange, is_timed: bool) -> Result<()> {
        for number in self.gpus_first() {
            let AtomBlock { store, stopwatch, .. } = &mut self.blocks[number];
            let lead = store
                .interior
                .min(store.device.gpu().map_or(CPU_LEAD, |gpu| gpu.multiprocessors * LEAD_PER_MULTIPROCESSOR));
            let rows = match range {
                AtomRange::All => 0..store.owned,
                AtomRange::Lead => 0..lead,
                AtomRange::AfterLead => lead..store.interior,
                AtomRange::Interior => 0..store.interior,
                AtomRange::Boundary => store.interior..store.owned,
            };
            // The last launch of a pass runs even without rows, so that the block has totals.
            if rows.is_empty() && !matches!(range, AtomRange::All | AtomRange::Boundary) {
                continue;
            }
            is_timed.then(|| stopwatch.start(&store.stream)).transpose()?;
            self.launch(number, pass, rows)?;
            let AtomBlock { store, stopwatch, .. } = &mut self.blocks[number];
            is_timed.then(|| stopwatch.stop(&store.stream)).transpose()?;
        }
        Ok(())
    }

    /// If `pass` writes the next packed positions, makes them the current ones. It must have run on all atoms.
    pub fn swap_positions(&mut self, pass: PassHandle) {
        if self.passes[pass.number].finish.targets().any(|target| matches!(target, Target::PackedPosition(_))) {
            for AtomBlock { store, .. } in &mut self.blocks {
                std::mem::swap(&mut store.packed_positions, &mut store.next_packed_positions);
            }
        }
    }

    /// Queues a pass over all atoms. Later passes see the positions that it writes.
    pub fn run(&mut self, pass: PassHandle) -> Result<()> {
        self.launch_on_atoms(pass, AtomRange::All, false).map(|()| self.swap_positions(pass))
    }

    /// This rank's blocks, with the GPUs first, so that they work while the CPU does.
    pub fn gpus_first(&self) -> impl Iterator<Item = usize> + use<> {
        let (machine, count) = (self.machine.clone(), self.blocks.len());
        let is_gpu = move |block: usize| machine.devices[block].gpu().is_some();
        (0..2 * count).filter(move |&n| is_gpu(n % count) == (n < count)).map(move |n| n % count)
    }

    /// Gathers the `values` of each of this rank's blocks from all ranks, in their global order. Every rank calls this.
    pub fn gather_by_block<const N: usize>(&self, values: impl Fn(usize) -> [f64; N]) -> Vec<[f64; N]> {
        let mut padded: Vec<_> = (0..self.blocks.len()).map(values).collect();
        padded.resize(self.most_blocks_per_rank(), [0.0; N]);
        let all = self.machine.comm.gather_floats(padded.as_flattened());
        let by_rank = all.as_chunks::<N>().0.chunks(padded.len()).zip(self.first_blocks.windows(2));
        by_rank.flat_map(|(values, ends)| &values[..ends[1] - ends[0]]).copied().collect()
    }
}

fn is_per_atom(pass: &Pass) -> bool {
    use Input::*;
    let programs = pass.loops.iter().map(|each| &each.program).chain([&pass.finish]);
    let reads_atom = |input| matches!(input, Column(_) | Member(_) | Random { .. } | OwnType | OwnScalar);
    let writes_atom = |to| matches!(to, Target::Column(_) | Target::PackedPosition(_) | Target::SearchPosition(_));
    pass.loops.iter().any(|each| !matches!(each.over, Over::Count(_)))
        || programs.flat_map(|program| program.inputs()).any(reads_atom)
        || pass.finish.targets().any(writes_atom)
}
