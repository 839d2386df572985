//! What a device does for a block. The structures are arguments of the kernels in `kernels/particles`.

use super::pass::{KEPT_LISTS, MOST_SUMS, Pass, TABLE_SLOTS};
use super::store::Store;
use crate::error::Result;

/// A list entry keeps four bits for the label of a bonded partner.
pub const LABEL_SHIFT: u32 = 28;
pub const MOST_ROWS: usize = 1 << LABEL_SHIFT;
pub const MOST_NEIGHBORS: usize = 1 << 14;

/// Each is [`Status::NONE`] until a kernel lowers it.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Status {
    /// The first step whose passes must do nothing. The host may so queue steps before it knows that they are due.
    pub halt: u64,
    /// A row times 256, plus its fault.
    pub fault: u64,
    /// The complement of the length of a list that did not fit times 2^32, plus its row.
    pub longest: u64,
    /// A row times 256, plus its link to a partner that was not found.
    pub missing: u64,
    /// By kept list, the complement of a length that did not fit.
    pub overflow: [u64; KEPT_LISTS],
    /// Those of the latest pass that had any.
    pub totals: [f64; MOST_SUMS],
}

impl Status {
    pub const NONE: u64 = u64::MAX;
}

/// Where a table lies.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Bound {
    pub first: usize,
    /// At least 1.
    pub rows: u32,
    /// The elements from one column to the next.
    pub pitch: u32,
}

#[repr(C)]
pub struct Launch {
    pub columns: usize,
    pub pitch: usize,
    pub sites: usize,
    pub next_sites: usize,
    pub marks: usize,
    pub site_pitch: usize,
    pub status: usize,
    pub step: u64,
    /// The length that is 1 in a fixed-point site, and its inverse.
    pub unit: f64,
    pub per_unit: f64,
    /// A distance beyond every cutoff.
    pub far: f64,
    pub rows: u32,
    pub tables: [Bound; TABLE_SLOTS],
}

/// A half-open box of fractional coordinates, whose atoms go to one destination.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Zone {
    pub low: [f64; 3],
    pub high: [f64; 3],
    /// The multiples of the cell's edges by which they appear moved there.
    pub shift: [f64; 3],
    pub destination: u64,
}

#[repr(C)]
pub struct Selection {
    pub columns: usize,
    pub pitch: usize,
    pub zones: usize,
    pub origin: [f64; 3],
    pub reciprocal: [[f64; 3]; 3],
    /// No zone reaches into this box.
    pub inner: [[f64; 3]; 2],
    pub rows: u32,
    pub zone_count: u32,
}

#[repr(C)]
pub struct Packing {
    pub records: usize,
    pub outbox: usize,
    pub pitch: usize,
    pub outbox_pitch: usize,
    pub picks: usize,
    pub zones: usize,
    pub edges: [[f64; 3]; 3],
    pub per_unit: f64,
    pub owned: u32,
    /// The picks that stay in the block, which come first.
    pub images: u32,
    pub count: u32,
    pub cargo: Cargo,
    /// The 16-byte parts of a row of a table.
    pub chunks: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Cargo {
    Sites,
    Marks,
    /// Those of a table, which are the same in every image.
    Rows,
}

/// Boxes on one lattice for all blocks, so that the order of a list is the same on any layout.
/// Along y and z they are folded into the table, which may so be far smaller than a mostly empty cell.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Bins {
    pub per_length: [f32; 3],
    pub first: [i32; 3],
    pub count: [i32; 3],
}

impl Bins {
    pub fn total(&self) -> usize {
        self.count.iter().map(|&count| count as usize).product()
    }
}

#[repr(C)]
pub struct Search {
    pub columns: usize,
    pub pitch: usize,
    pub sites: usize,
    pub marks: usize,
    pub site_pitch: usize,
    pub probes: usize,
    /// Squared, by pair of types.
    pub reaches: usize,
    pub status: usize,
    pub unit: f64,
    pub bins: Bins,
    pub radius: f32,
    /// Squared distances between marks.
    pub surely_listed: f32,
    pub surely_not: f32,
    /// A bonded partner further than this along an axis is another image of it.
    pub half_cell: [f32; 3],
    pub rows: u32,
    pub types: u32,
    /// A bit for each label that stays out of the lists.
    pub dropped: u32,
}

/// Work is queued on the stream of the `store`, from which all addresses in the other arguments come.
pub trait Backend {
    /// Passes are numbered in the order of these calls.
    fn compile(&mut self, pass: &Pass) -> Result<()>;
    /// The `parameters` are those of the pass, and those of the whole registry.
    fn run(&mut self, store: &Store, pass: usize, launch: &Launch, parameters: [&[f64]; 2]) -> Result<()>;
    /// Waits for the number of picks that each destination has.
    fn count(&mut self, store: &Store, selection: &Selection, destinations: usize) -> Result<Vec<u32>>;
    /// Notes the picks that were just counted, each destination's from its start.
    fn pick(&mut self, store: &Store, selection: &Selection, starts: &[u32]) -> Result<()>;
    fn pack(&mut self, store: &Store, packing: &Packing) -> Result<()>;
    /// Makes the probes of the first `count` marks.
    fn sort(&mut self, store: &Store, bins: &Bins, count: usize) -> Result<()>;
    /// Builds the lists from the probes, with room for `longest` entries each.
    fn list(&mut self, store: &Store, search: &Search, longest: usize) -> Result<()>;
    /// Gives a kept list room for so many entries.
    fn widen(&mut self, _list: usize, _entries: usize) {}
    /// The memory that it holds.
    fn bytes(&self) -> usize;
}
