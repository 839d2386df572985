//! The memory of one block of atoms.
//!
//! Neighbours read each other's *sites*: a position, one scalar and the type. The sites of ghosts follow those of the
//! block's own atoms, and a pass that moves atoms writes a second array of them. Lists are built from *marks*, which
//! are positions in f32 about the cell's centre with the ids; *probes* are marks in the order of their bins, with rows
//! in place of ids.

use super::array::Array;
use super::backend::{Bound, Status, Zone};
use super::registry::{self, Table};
use super::shape::Shape;
use crate::device::{Device, HostBuffer, Stream, Window};
use crate::error::Result;

/// Of a mark, a probe, or a site in one plane.
pub const RECORD: usize = 16;

pub struct Store {
    pub device: Device,
    pub stream: Stream,
    pub owned: usize,
    pub ghosts: usize,
    pub columns: Array,
    /// The columns before the latest sort, and then free.
    pub spare: Array,
    pub sites: Array,
    pub next_sites: Array,
    pub marks: Array,
    pub probes: Array,
    /// A row and a zone each.
    pub picks: Array,
    pub outbox: Array,
    pub status: Array,
    seen: HostBuffer,
    pub tables: Vec<Bound>,
    constants: Vec<Array>,
    /// The tables that have a row for each atom, and whether ghosts have one too. New lists make them void.
    per_atom: Vec<(Table, Array, bool)>,
    /// A GPU that it exchanges records with, if it is the CPU.
    beside: Option<Device>,
}

fn exchanged(device: &Device, beside: Option<&Device>, record: usize, planes: usize) -> Result<Array> {
    beside.map_or_else(|| Array::new(device, record, planes), |gpu| Array::staged(gpu, record, planes))
}

impl Store {
    /// On one of the rank's `devices`.
    pub fn new(device: &Device, devices: &[Device], shape: &Shape) -> Result<Self> {
        let beside = devices.iter().find(|other| other.gpu().is_some() && device.gpu().is_none());
        let exchanged = |planes| exchanged(device, beside, RECORD, planes);
        let mut store = Self {
            device: device.clone(),
            stream: Stream::new(device)?,
            owned: 0,
            ghosts: 0,
            columns: Array::new(device, size_of::<f64>(), shape.columns)?,
            spare: Array::new(device, size_of::<f64>(), shape.columns)?,
            sites: exchanged(shape.planes())?,
            next_sites: exchanged(shape.planes())?,
            marks: exchanged(1)?,
            probes: Array::new(device, RECORD, 1)?,
            picks: Array::new(device, size_of::<[u32; 2]>(), 1)?,
            outbox: exchanged(shape.planes())?,
            status: Array::new(device, size_of::<Status>(), 1)?,
            seen: HostBuffer::new(device, size_of::<Status>())?,
            tables: Vec::new(),
            constants: Vec::new(),
            per_atom: Vec::new(),
            beside: beside.cloned(),
        };
        let first = store.status.address() + std::mem::offset_of!(Status, totals);
        store.bind(registry::TOTALS, Bound { first, rows: 1, pitch: 1 });
        store.clear_status()?;
        Ok(store)
    }

    pub fn zones(&self) -> Result<Array> {
        Array::new(&self.device, size_of::<Zone>(), 1)
    }

    /// Makes room for the columns of this many atoms, and keeps those that it has.
    pub fn reserve_atoms(&mut self, atoms: usize) -> Result<()> {
        self.spare.reserve(&self.stream, atoms, 0)?;
        self.columns.reserve(&self.stream, atoms, self.owned)
    }

    /// Makes room for this many sites, and keeps the `kept` first sites and marks.
    pub fn reserve_sites(&mut self, sites: usize, kept: usize) -> Result<()> {
        [&mut self.sites, &mut self.marks]
            .into_iter()
            .try_for_each(|array| array.reserve(&self.stream, sites, kept))?;
        [&mut self.next_sites, &mut self.probes].into_iter().try_for_each(|array| array.reserve(&self.stream, sites, 0))
    }

    /// For records that go to other blocks or come from them.
    pub fn exchanged(&self, record: usize) -> Result<Array> {
        exchanged(&self.device, self.beside.as_ref(), record, 1)
    }

    /// Gives a table a row for each atom, in so many `planes`, and one for each ghost if it `is_shared`.
    pub fn provide(&mut self, table: Table, planes: usize, is_shared: bool) -> Result<()> {
        let array = exchanged(&self.device, self.beside.as_ref().filter(|_| is_shared), table.record(), planes)?;
        self.per_atom.push((table, array, is_shared));
        self.fit_tables()
    }

    /// Makes room in those tables for the present atoms and ghosts.
    pub fn fit_tables(&mut self) -> Result<()> {
        for number in 0..self.per_atom.len() {
            let (table, array, is_shared) = &mut self.per_atom[number];
            array.reserve(&self.stream, self.owned + if *is_shared { self.ghosts } else { 0 }, 0)?;
            let (table, bound) = (*table, array.bound());
            self.bind(table, bound);
        }
        Ok(())
    }

    /// That of one such table.
    pub fn array(&self, table: Table) -> &Array {
        &self.per_atom.iter().find(|own| own.0 == table).expect("it has been provided").1
    }

    /// The memory must stay for as long as passes use the table.
    pub fn bind(&mut self, table: Table, bound: Bound) {
        self.tables.resize(self.tables.len().max(table.number + 1), Bound::default());
        self.tables[table.number] = bound;
    }

    pub fn keep(&mut self, table: Table, bytes: &[u8]) -> Result<()> {
        let record = table.record();
        let mut array = Array::new(&self.device, record, 1)?;
        self.stream.fill(&array.buffer, 0)?;
        array.upload(&self.stream, bytes)?;
        self.bind(table, Bound { rows: (bytes.len() / record).max(1) as u32, ..array.bound() });
        self.constants.push(array);
        Ok(())
    }

    pub fn table(&self, number: usize) -> Bound {
        let own = [
            (registry::COLUMNS, &self.columns),
            (registry::SPARE_COLUMNS, &self.spare),
            (registry::PROBES, &self.probes),
            (registry::PICKS, &self.picks),
        ];
        let bound = own
            .iter()
            .find(|(table, _)| table.number == number)
            .map_or_else(|| self.tables[number], |(_, array)| array.bound());
        assert!(bound.rows > 0, "table {number} has no memory");
        bound
    }

    pub fn clear_status(&self) -> Result<()> {
        self.stream.fill(&self.status.buffer, u8::MAX)
    }

    /// Queues the copy that [`Self::status`] waits for.
    pub fn request_status(&mut self) -> Result<()> {
        let extent = [size_of::<Status>(), 1, 1];
        self.stream.copy(
            (self.seen.for_copies(), Window::packed(extent)),
            (&self.status.buffer, Window::packed(extent)),
            extent,
        )
    }

    pub fn status(&self) -> Result<Status> {
        self.stream.synchronize()?;
        Ok(*bytemuck::from_bytes(self.seen.bytes()))
    }

    /// All columns of one atom.
    pub fn row(&self, shape: &Shape, row: usize) -> Result<Vec<f64>> {
        let mut values = vec![0.0; shape.columns];
        self.columns.download(&self.stream, &mut values, [0, row], 1)?;
        Ok(values)
    }

    pub fn bytes(&self) -> usize {
        let arrays = [
            &self.columns,
            &self.spare,
            &self.sites,
            &self.next_sites,
            &self.marks,
            &self.probes,
            &self.picks,
            &self.outbox,
        ];
        let tables = self.constants.iter().chain(self.per_atom.iter().map(|own| &own.1));
        arrays.into_iter().chain(tables).map(|array| array.buffer.bytes()).sum()
    }
}
