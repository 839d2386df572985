//! The device memory of one block of atoms.
//!
//! Beside the f64 columns of its own atoms, a block has three arrays of 16-byte records in which ghosts follow them:
//!
//! - *Packed positions* are what an atom reads of a neighbour: the position, the type, and one scalar such as the charge.
//!   A pass that moves atoms writes a second copy, since other threads still read the first.
//! - *Search positions* are positions in f32 about the centre of the cell, with the ids. Lists are built from them.
//! - *Binned positions* are the search positions sorted by bin, with rows in place of the ids.

use super::backend::TableView;
use super::registry::Table;
use super::side_stream::SideStream;
use super::status::StatusMemory;
use super::{AtomLayout, DeviceArray};
use crate::device::{Buffer, Device, Stream};
use crate::error::Result;
use std::sync::Weak;

/// The size in bytes of a search position, of a binned position, and of a packed position in one plane.
pub const RECORD: usize = 16;

pub struct AtomStore {
    pub device: Device,
    /// The stream that gets the block's work. It changes places with the side stream while work is queued for that.
    pub stream: Stream,
    pub side_stream: Option<SideStream>,
    pub owned: usize,
    /// No atom in the first `interior` rows has a neighbour on another block. It is 0 unless atoms are sorted that way.
    pub interior: usize,
    pub ghosts: usize,
    pub columns: DeviceArray,
    /// The source of the columns during a sort, and scratch space otherwise.
    pub spare: DeviceArray,
    pub packed_positions: DeviceArray,
    pub next_packed_positions: DeviceArray,
    pub search_positions: DeviceArray,
    pub binned_positions: DeviceArray,
    /// The row and the send region of each atom that migrates, or of each ghost that the block supplies.
    pub send_list: DeviceArray,
    pub send_buffer: DeviceArray,
    pub status: StatusMemory,
    /// The memory of each table, by its number in the registry. Only the views of constant tables are sure to be valid,
    /// so [`Self::table`] checks the others.
    pub(super) tables: Vec<TableView>,
    /// For each table, a reference that dangles once its buffer is freed.
    liveness: Vec<Weak<()>>,
    constants: Vec<DeviceArray>,
    atom_tables: Vec<AtomTable>,
    /// A GPU of the same rank, if this block is on the CPU. Arrays that travel between the two are pinned.
    pub partner_gpu: Option<Device>,
}

struct AtomTable {
    table: Table,
    array: DeviceArray,
    has_ghost_rows: bool,
}

impl AtomStore {
    /// An empty store on `device`, which is one of the rank's `devices`.
    pub fn new(device: &Device, devices: &[Device], layout: &AtomLayout) -> Result<Self> {
        let partner_gpu = devices.iter().find(|other| other.gpu().is_some() && device.gpu().is_none());
        let exchanged = |planes| DeviceArray::exchanged(device, partner_gpu, RECORD, planes);
        let stream = Stream::new(device)?;
        let store = Self {
            device: device.clone(),
            status: StatusMemory::new(device, &stream)?,
            stream,
            side_stream: None,
            owned: 0,
            interior: 0,
            ghosts: 0,
            columns: DeviceArray::new(device, size_of::<f64>(), layout.columns)?,
            spare: DeviceArray::new(device, size_of::<f64>(), layout.columns)?,
            packed_positions: exchanged(layout.planes())?,
            next_packed_positions: exchanged(layout.planes())?,
            search_positions: exchanged(1)?,
            binned_positions: DeviceArray::new(device, RECORD, 1)?,
            send_list: DeviceArray::new(device, size_of::<[u32; 2]>(), 1)?,
            send_buffer: exchanged(layout.planes())?,
            tables: Vec::new(),
            liveness: Vec::new(),
            constants: Vec::new(),
            atom_tables: Vec::new(),
            partner_gpu: partner_gpu.cloned(),
        };
        store.clear_status().map(|()| store)
    }

    /// Makes room for the columns of this many atoms, and keeps the current ones.
    pub fn reserve_atoms(&mut self, atoms: usize) -> Result<()> {
        self.spare.reserve(&self.stream, atoms, 0)?;
        self.columns.reserve(&self.stream, atoms, self.owned)
    }

    /// Makes room for the positions of `rows` atoms and ghosts, and keeps the first `kept` packed and search positions.
    pub fn reserve_positions(&mut self, rows: usize, kept: usize) -> Result<()> {
        self.packed_positions.reserve(&self.stream, rows, kept)?;
        self.search_positions.reserve(&self.stream, rows, kept)?;
        self.next_packed_positions.reserve(&self.stream, rows, 0)?;
        self.binned_positions.reserve(&self.stream, rows, 0)
    }

    /// Gives `table` a row for each atom in each of its `planes`.
    pub fn add_atom_table(&mut self, table: Table, planes: usize, has_ghost_rows: bool) -> Result<()> {
        let partner_gpu = self.partner_gpu.as_ref().filter(|_| has_ghost_rows);
        let array = DeviceArray::exchanged(&self.device, partner_gpu, table.row_bytes(), planes)?;
        self.atom_tables.push(AtomTable { table, array, has_ghost_rows });
        self.resize_atom_tables()
    }

    /// Makes room in the per-atom tables for the current atoms and ghosts.
    pub fn resize_atom_tables(&mut self) -> Result<()> {
        for number in 0..self.atom_tables.len() {
            let AtomTable { table, array, has_ghost_rows } = &mut self.atom_tables[number];
            array.reserve(&self.stream, self.owned + if *has_ghost_rows { self.ghosts } else { 0 }, 0)?;
            let (table, view, liveness) = (*table, array.view(), array.buffer.liveness());
            self.set_view(table, view, liveness);
        }
        Ok(())
    }

    /// The array of a per-atom table.
    pub fn array(&self, table: Table) -> &DeviceArray {
        &self.atom_tables.iter().find(|known| known.table == table).expect("the table has been added").array
    }

    /// Binds a `table` with one column to a `buffer` on this device. A launch panics if that has been freed.
    pub fn bind(&mut self, table: Table, buffer: &Buffer) {
        self.bind_rows(table, buffer, buffer.bytes() / table.row_bytes());
    }

    pub fn bind_rows(&mut self, table: Table, buffer: &Buffer, rows: usize) {
        assert!(rows * table.row_bytes() <= buffer.bytes());
        self.set_view(table, TableView { first: buffer.address(), rows: rows as u32, pitch: 0 }, buffer.liveness());
    }

    /// Binds a `table` of width 1 to the atoms' columns from the `first` on, until the lists are rebuilt.
    pub fn bind_columns(&mut self, table: Table, first: usize) {
        let first = self.columns.address() + self.columns.window(first, 0).offset;
        self.set_view(table, TableView { first, ..self.columns.view() }, self.columns.buffer.liveness());
    }

    fn set_view(&mut self, table: Table, view: TableView, liveness: Weak<()>) {
        let count = self.tables.len().max(table.number + 1);
        self.tables.resize(count, TableView::default());
        self.liveness.resize(count, Weak::new());
        (self.tables[table.number], self.liveness[table.number]) = (view, liveness);
    }

    pub fn add_constant_table(&mut self, table: Table, bytes: &[u8]) -> Result<()> {
        let mut array = DeviceArray::new(&self.device, table.row_bytes(), 1)?;
        self.stream.fill(&array.buffer, 0)?;
        array.upload(&self.stream, bytes)?;
        self.bind_rows(table, &array.buffer, (bytes.len() / table.row_bytes()).max(1));
        self.constants.push(array);
        Ok(())
    }

    /// The current memory of the table with this `number` in the registry.
    pub fn table(&self, number: usize) -> TableView {
        // These are the tables `COLUMNS` to `SEND_LIST`, in the order of their numbers.
        let built_in = [&self.columns, &self.spare, &self.binned_positions, &self.send_list];
        built_in.get(number).map(|array| array.view()).unwrap_or_else(|| {
            assert!(self.liveness[number].strong_count() > 0, "table {number} has no memory");
            self.tables[number]
        })
    }

    pub fn clear_status(&self) -> Result<()> {
        self.status.clear(&self.stream)
    }

    /// Downloads all columns of one atom.
    pub fn row(&self, layout: &AtomLayout, row: usize) -> Result<Vec<f64>> {
        let mut values = vec![0.0; layout.columns];
        self.columns.download(&self.stream, &mut values, [0, row], 1).map(|()| values)
    }

    pub fn bytes(&self) -> usize {
        let positions =
            [&self.packed_positions, &self.next_packed_positions, &self.search_positions, &self.binned_positions];
        let others = [&self.columns, &self.spare, &self.send_list, &self.send_buffer];
        let tables = self.constants.iter().chain(self.atom_tables.iter().map(|table| &table.array));
        positions.into_iter().chain(others).chain(tables).map(|array| array.buffer.bytes()).sum()
    }
}
