//! The work that a CPU or a GPU does for one block of atoms.
//!
//! The `#[repr(C)]` structures are the arguments of the kernels in `kernels/particles`, which declare them again.
//! Members named after an array of the [`AtomStore`] hold its address, and a pitch is the distance between its planes.

use super::AtomStore;
use super::pass::{MOST_SUMS, PRUNED_LISTS, Pass, TABLE_SLOTS};
use crate::error::Result;

/// An entry of a neighbour list has the neighbour's row below this bit, and its label as a bonded partner above.
pub const LABEL_SHIFT: u32 = 28;
pub const MOST_ROWS: usize = 1 << LABEL_SHIFT;
pub const MOST_NEIGHBORS: usize = 1 << 14;
/// A launch starts at a multiple of this many rows: a whole thread block on a GPU, and whole batches on the CPU.
pub const ROW_ALIGNMENT: usize = 128;

/// The flags and totals that kernels report to the host. A flag is [`Self::NONE`] until an `atomicMin` sets it.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct BlockStatus {
    /// The first step that needs new neighbour lists, or that follows a fault. Passes of this step and later ones do
    /// nothing, so the host can queue steps ahead without asking.
    pub rebuild_step: u64,
    /// An atom with an [`AtomFault`](super::faults::AtomFault), as `row << 8 | fault`.
    pub fault: u64,
    /// The longest neighbour list that overflowed, as `!(length << 32 | row)`. The bits are inverted so that
    /// `atomicMin` keeps the longest.
    pub list_overflow: u64,
    /// An atom that lacks a bonded partner among its neighbours, as `row << 8 | link`.
    pub missing_partner: u64,
    /// For each kind of pruned list, the inverted length of the longest one that overflowed.
    pub pruned_overflow: [u64; PRUNED_LISTS],
    /// The totals over all rows of the latest pass that had any, unless it keeps them in resident parameters.
    pub totals: [f64; MOST_SUMS],
}

impl BlockStatus {
    pub const NONE: u64 = u64::MAX;
}

#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct TableView {
    pub first: usize,
    /// The number of rows. Passes clamp their indices to it.
    pub rows: u32,
    /// The elements from one column to the next.
    pub pitch: u32,
}

#[repr(C)]
pub struct PassLaunch {
    pub columns: usize,
    pub pitch: usize,
    pub packed_positions: usize,
    pub next_packed_positions: usize,
    pub search_positions: usize,
    pub packed_pitch: usize,
    pub status: usize,
    /// The addresses of the resident parameters, and of the place for the pass's totals.
    pub resident: usize,
    pub totals: usize,
    pub step: u64,
    /// The resolution of fixed-point positions, and its inverse.
    pub unit: f64,
    pub per_unit: f64,
    /// A distance beyond every cutoff, at which the padding entries of a list are put.
    pub far: f64,
    /// The pass runs on `first_row..end_row`. Unless `first_row` is 0, its totals are added to those that are there.
    pub first_row: u32,
    pub end_row: u32,
    pub tables: [TableView; TABLE_SLOTS],
}

/// A half-open box in fractional coordinates, whose atoms are sent to one block.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct SendRegion {
    pub low: [f64; 3],
    pub high: [f64; 3],
    /// The periodic shift of the atoms at their destination, in edges of the cell.
    pub shift: [f64; 3],
    /// The number of the block that gets the atoms, among the sender's destinations.
    pub destination: u64,
}

/// The arguments for finding the atoms that lie in send regions.
#[repr(C)]
pub struct RegionSelection {
    pub columns: usize,
    pub pitch: usize,
    pub regions: usize,
    /// The cell's lower corner and reciprocal vectors, which give fractional coordinates.
    pub origin: [f64; 3],
    pub reciprocal: [[f64; 3]; 3],
    /// A box that no region reaches into, so that most atoms need one test only.
    pub inner: [[f64; 3]; 2],
    /// Each region reaches this much further than its box, along each edge of the cell.
    pub margins: [f64; 3],
    pub rows: u32,
    pub region_count: u32,
}

/// The arguments for copying the `records` of the atoms in a send list to their ghosts.
#[repr(C)]
pub struct GhostPacking {
    pub records: usize,
    pub send_buffer: usize,
    pub pitch: usize,
    pub send_pitch: usize,
    pub send_list: usize,
    pub regions: usize,
    /// The address of the cell's edges if they are resident parameters, or else 0. They then replace `edges`.
    pub resident_edges: usize,
    pub edges: [[f64; 3]; 3],
    pub per_unit: f64,
    pub owned: u32,
    /// The first `images` of the list's `count` entries are the block's own periodic images. They go straight behind
    /// its `owned` records, and the others go to the send buffer.
    pub images: u32,
    pub count: u32,
    pub payload: GhostPayload,
    /// The length of a record, in units of 16 bytes.
    pub chunks: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum GhostPayload {
    PackedPositions,
    SearchPositions,
    /// Rows of a table, which get no periodic shift.
    TableRows,
}

/// The arguments for combining a block's status and `totals` with those of the node's other blocks.
#[repr(C)]
pub struct BlockReduction {
    pub status: usize,
    pub totals: usize,
    /// The record that the block posts, or the first of those that it combines.
    pub records: usize,
    pub record_count: u32,
    pub total_count: u32,
    /// A bit for each total that is a maximum.
    pub largest: u32,
    pub round: u32,
}

/// The bins of the neighbour search. All blocks use one lattice, so a list has the same order on any layout.
/// Along y and z the indices wrap around the table, which can therefore be far smaller than a mostly empty cell.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Bins {
    /// The inverse size of a bin along each axis.
    pub per_length: [f32; 3],
    /// The lattice index of the table's first bin, and the size of the table.
    pub first: [i32; 3],
    pub count: [i32; 3],
}

impl Bins {
    pub fn total(&self) -> usize {
        self.count.iter().map(|&count| count as usize).product()
    }
}

#[repr(C)]
pub struct NeighborSearch {
    pub columns: usize,
    pub pitch: usize,
    pub packed_positions: usize,
    pub search_positions: usize,
    pub packed_pitch: usize,
    pub binned_positions: usize,
    /// The table of (cutoff + skin)^2 for each pair of types.
    pub list_cutoffs: usize,
    pub status: usize,
    pub unit: f64,
    pub bins: Bins,
    pub radius: f32,
    /// Squared distances in f32 below which every pair is listed, and from which none is. In between, the packed
    /// positions and the types decide.
    pub always_listed: f32,
    pub never_listed: f32,
    /// An atom further than this along an axis is a periodic image of a bonded partner, and not the partner itself.
    pub half_cell: [f32; 3],
    /// The atoms whose lists are built. The first is a multiple of [`ROW_ALIGNMENT`].
    pub first_row: u32,
    pub end_row: u32,
    pub types: u32,
    /// A bit for each label of bonded partners that are left out of the lists.
    pub dropped: u32,
}

/// The operations of one kind of device on a block. Each is queued on the stream of `store`.
///
/// # Safety
/// The unsafe methods share one contract. Every address in their arguments must be that of a live array on the store's
/// device, with the given pitch and room for the given rows.
pub trait ParticleBackend {
    /// Passes are numbered in the order of these calls.
    fn compile(&mut self, pass: &Pass) -> Result<()>;
    /// Runs a pass with the parameter values in `registry`. The first row must be a multiple of [`ROW_ALIGNMENT`].
    unsafe fn run(&mut self, store: &AtomStore, pass: usize, launch: &PassLaunch, registry: &[f64]) -> Result<()>;
    /// Starts to count the atoms that go to each of so many `destinations`.
    unsafe fn count(&mut self, store: &AtomStore, selection: &RegionSelection, destinations: usize) -> Result<()>;
    /// Waits for those counts. Elements beyond the destinations have no meaning.
    fn counts(&mut self, store: &AtomStore) -> Result<&[u32]>;
    /// Writes the atoms that were just counted to the send list, which must have room, from their destinations' `starts`.
    unsafe fn select(&mut self, store: &AtomStore, selection: &RegionSelection, starts: &[u32]) -> Result<()>;
    unsafe fn pack(&mut self, store: &AtomStore, packing: &GhostPacking) -> Result<()>;
    /// `posts` the block's record, or combines all records. Only GPUs pass records to each other.
    unsafe fn reduce(&mut self, _store: &AtomStore, _reduction: &BlockReduction, _posts: bool) -> Result<()> {
        unreachable!("the host reduces for a CPU")
    }
    /// Sorts the first `count` search positions into the binned positions.
    fn sort(&mut self, store: &AtomStore, bins: &Bins, count: usize) -> Result<()>;
    /// Builds the neighbour lists from the latest sort, with room for `capacity` entries each.
    unsafe fn build_lists(&mut self, store: &AtomStore, search: &NeighborSearch, capacity: usize) -> Result<()>;
    /// Gives each atom's pruned `list` room for this many entries.
    fn grow_pruned_list(&mut self, _list: usize, _entries: usize) {}
    /// The device memory that the back end holds beside the store.
    fn bytes(&self) -> usize;
}
