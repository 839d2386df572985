//! The parameters and tables of traced passes. They are kernel arguments, so changing them recompiles nothing.

use super::cell::CellParameters;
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
    table_count: usize,
}

/// The atoms' columns. This table and the next four are built in: each block binds them to its own arrays.
pub const COLUMNS: Table = Table { number: 0, element: EntryType::F64, width: 1 };
pub const SPARE_COLUMNS: Table = Table { number: 1, element: EntryType::F64, width: 1 };
/// The atoms and ghosts in the order of their bins. The last entry is each one's row.
pub const BINNED_POSITIONS: Table = Table { number: 2, element: EntryType::U32, width: 4 };
/// The list of atoms to send. The first entry is each one's row.
pub const SEND_LIST: Table = Table { number: 3, element: EntryType::U32, width: 2 };
/// One row, with the totals of the latest pass that had any.
pub const TOTALS: Table = Table { number: 4, element: EntryType::F64, width: 1 };

impl Default for Registry {
    fn default() -> Self {
        Self { values: vec![0.0; CellParameters::SLOTS], constants: Vec::new(), table_count: TOTALS.number + 1 }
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
