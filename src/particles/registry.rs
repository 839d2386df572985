//! The parameters and tables of traced passes. They are kernel arguments, so changing them recompiles nothing.
//!
//! A *resident* parameter lies in the memory of each device instead, where one pass can set it for later ones.

use super::cell::CellParameters;
use super::status::MOST_RESIDENT;
use crate::math::real::with_float;
use crate::math::{Precision, Real};

/// The index of a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot(pub usize);

impl Slot {
    #[inline(always)]
    pub fn plus(self, count: usize) -> Self {
        Self(self.0 + count)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryType {
    F64,
    F32,
    U32,
    I32,
    I64,
}

impl EntryType {
    pub fn of(precision: Precision) -> Self {
        if precision == Precision::F64 { Self::F64 } else { Self::F32 }
    }

    #[inline(always)]
    pub fn bytes(self) -> usize {
        if matches!(self, Self::F64 | Self::I64) { 8 } else { 4 }
    }
}

/// The handle of a table. Each block binds it to memory of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Table {
    pub number: usize,
    pub element: EntryType,
    /// The number of adjacent entries in a row. With a width of 1, entry n is in column n instead.
    pub width: usize,
}

impl Table {
    pub fn row_bytes(self) -> usize {
        self.width * self.element.bytes()
    }
}

pub struct Registry {
    /// The value of each parameter, by its [`Slot`].
    pub values: Vec<f64>,
    /// The constant tables that have not been uploaded yet, each with its contents.
    pub constants: Vec<(Table, Vec<u8>)>,
    /// The slots of the resident parameters, in the order in which the devices hold them.
    resident: Vec<usize>,
    table_count: usize,
}

/// The atoms' columns. This table and the next three are built in: each block binds them to its own arrays.
pub const COLUMNS: Table = Table { number: 0, element: EntryType::F64, width: 1 };
pub const SPARE_COLUMNS: Table = Table { number: 1, element: EntryType::F64, width: 1 };
/// The atoms and ghosts in the order of their bins. The last entry is each one's row.
pub const BINNED_POSITIONS: Table = Table { number: 2, element: EntryType::U32, width: 4 };
/// The list of atoms to send. The first entry is each one's row.
pub const SEND_LIST: Table = Table { number: 3, element: EntryType::U32, width: 2 };

impl Default for Registry {
    fn default() -> Self {
        let values = vec![0.0; CellParameters::SLOTS];
        Self { values, constants: Vec::new(), resident: Vec::new(), table_count: SEND_LIST.number + 1 }
    }
}

impl Registry {
    /// Makes a parameter of each of the `values`, and returns the first one's slot.
    pub fn allot(&mut self, values: &[f64]) -> Slot {
        self.values.extend(values);
        Slot(self.values.len() - values.len())
    }

    pub fn set(&mut self, first: Slot, values: &[f64]) {
        self.values[first.0..][..values.len()].copy_from_slice(values);
    }

    /// Makes `count` parameters resident, before any pass that uses them is compiled. [`Self::values`] then has what the
    /// host has last fetched, and a change there needs [`DeviceSystem::upload_resident`](super::DeviceSystem).
    pub fn make_resident(&mut self, first: Slot, count: usize) {
        self.resident.extend(first.0..first.0 + count);
        assert!(self.resident.len() <= MOST_RESIDENT);
    }

    /// Makes `count` new resident parameters, and returns the first one's slot.
    pub fn allot_resident(&mut self, count: usize) -> Slot {
        let first = self.allot(&vec![0.0; count]);
        self.make_resident(first, count);
        first
    }

    /// The place of a parameter among the resident ones, if it is one.
    pub fn resident_index(&self, slot: Slot) -> Option<usize> {
        self.resident.iter().position(|&resident| resident == slot.0)
    }

    pub fn resident_count(&self) -> usize {
        self.resident.len()
    }

    pub fn resident_values(&self) -> Vec<f64> {
        self.resident.iter().map(|&slot| self.values[slot]).collect()
    }

    pub fn set_resident_values(&mut self, values: &[f64]) {
        self.resident.iter().zip(values).for_each(|(&slot, &value)| self.values[slot] = value);
    }

    /// Declares a table. Each block must bind it to memory before a pass uses it.
    pub fn table(&mut self, element: EntryType, width: usize) -> Table {
        self.table_count += 1;
        Table { number: self.table_count - 1, element, width }
    }

    pub fn constant<const WIDTH: usize>(&mut self, precision: Precision, rows: &[[f64; WIDTH]]) -> Table {
        self.constant_of_width(precision, WIDTH, rows.as_flattened())
    }

    pub fn constant_of_width(&mut self, precision: Precision, width: usize, values: &[f64]) -> Table {
        let bytes = with_float!(precision, F => values.iter().flat_map(|&value| F::of(value).to_ne_bytes()).collect());
        let table = self.table(EntryType::of(precision), width);
        self.constants.push((table, bytes));
        table
    }
}
