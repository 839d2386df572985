//! The geometry of the neighbour search: its bins, its distances, and their margins for rounding.

use super::ghosts::layers;
use crate::domain::{Cell, FractionalBox, Partition};
use crate::error::Result;
use crate::math::Precision;
use crate::particles::backend::{Bins, NeighborSearch};
use crate::particles::{AtomBlock, AtomStore, DeviceSystem, ForceBuilder, Table, Treatment};
use std::ops::Range;

/// Which pairs the neighbour lists hold.
pub struct ListCutoffs {
    /// (cutoff + skin)^2 for each pair of types, or -1 if they do not interact.
    pub table: Table,
    /// The extremes of cutoff + skin over the pairs of types.
    pub shortest: f64,
    pub longest: f64,
    /// A bit for each label of bonded partners that are left out of the lists.
    pub dropped: u32,
    /// For each label, 1 if its entries count as pairs, and 0 if they are listed only for an Ewald sum.
    pub counted: [f64; 4],
}

impl ListCutoffs {
    /// Adds the skin to the cutoffs that the force terms have declared.
    pub fn new(builder: &mut ForceBuilder) -> Self {
        let (types, lists, special) = (builder.host.types(), builder.settings.lists, builder.treatments);
        let cutoffs = (0..types * types).map(|pair| builder.cutoffs.get(pair).unwrap_or(&0.0).max(lists.least_cutoff));
        let radii = Vec::from_iter(cutoffs.map(|cutoff| if cutoff > 0.0 { cutoff + lists.skin } else { 0.0 }));
        let squares = Vec::from_iter(radii.iter().map(|&radius| [if radius > 0.0 { radius * radius } else { -1.0 }]));
        Self {
            table: builder.registry.constant(Precision::F64, &squares),
            shortest: radii.iter().copied().fold(f64::INFINITY, f64::min),
            longest: radii.iter().copied().fold(0.0, f64::max),
            counted: [0, 1, 2, 3].map(|label| f64::from(label == 0 || special[label - 1] != Treatment::Excluded)),
            dropped: (1..=3).filter(|&label| special[label - 1] == Treatment::Dropped).map(|label| 1 << label).sum(),
        }
    }
}

/// The Cartesian bounding box of a fractional box and its ghost layer, about the centre of the cell.
fn bounding_box(cell: &Cell, [low, high]: FractionalBox, width: f64) -> FractionalBox {
    let (layers, edges) = (layers(cell, width), cell.edges());
    let along = |edge: usize, axis: usize| {
        [low[edge] - layers[edge] - 0.5, high[edge] + layers[edge] - 0.5].map(|end| end * edges[edge][axis])
    };
    [f64::min, f64::max]
        .map(|pick| [0, 1, 2].map(|axis| (0..3).map(|edge| along(edge, axis)).map(|[a, b]| pick(a, b)).sum()))
}

/// The largest coordinate of any atom or ghost along each axis.
fn largest_coordinates(system: &DeviceSystem) -> [f64; 3] {
    bounding_box(system.cell(), [[0.0; 3], [1.0; 3]], system.ghost_width)[1]
}

/// A bound on the error that rounding to f32 causes in the distance between two search positions.
fn margin(system: &DeviceSystem) -> f64 {
    1e-6 * largest_coordinates(system).into_iter().fold(0.0, f64::max)
}

/// A distance beyond which the search finds neither neighbours nor bonded partners, even with rounding.
pub fn outer_radius(system: &DeviceSystem) -> f64 {
    system.ghost_width + 3.0 * margin(system)
}

/// The bins for a `block` of this rank. A bin measures half the search radius along y and z, so that 25 lines of bins
/// cover a sphere, and a quarter of it along x.
pub fn bins(system: &DeviceSystem, partition: &Partition, block: usize) -> Bins {
    const MOST_IN_LINE: f64 = 4096.0;
    /// More lines than a sphere touches along one axis, so that it meets none twice when the indices wrap around.
    const FEWEST_LINES: i32 = 7;
    let (radius, bounds) = (outer_radius(system), partition.boxes[system.local_blocks().start + block]);
    let sizes = [(radius / 4.0).max(2.0 * largest_coordinates(system)[0] / MOST_IN_LINE), radius / 2.0, radius / 2.0];
    let [first, last] = bounding_box(system.cell(), bounds, system.ghost_width)
        .map(|corner| [0, 1, 2].map(|a| (corner[a] / sizes[a]).floor() as i32));
    let count = [0, 1, 2].map(|a| (last[a] - first[a] + 1).max(FEWEST_LINES));
    let mut bins = Bins { per_length: sizes.map(|size| (1.0 / size) as f32), first, count };
    // A mostly empty block halves its table, whose indices wrap around, until the size is in proportion to the atoms.
    while bins.total() > (8 * system.blocks[block].store.owned + (1 << 18)).min(1 << 30) {
        let axis = if bins.count[1] > bins.count[2] { 1 } else { 2 };
        bins.count[axis] = (bins.count[axis] / 2).max(FEWEST_LINES);
    }
    bins
}

/// Queues the search for the neighbours of some `rows` of a `block`, among all that its latest sort has put into bins.
pub fn run(
    system: &mut DeviceSystem,
    partition: &Partition,
    cutoffs: &ListCutoffs,
    block: usize,
    rows: Range<usize>,
    capacity: usize,
) -> Result<()> {
    let arguments = arguments(system, &system.blocks[block].store, cutoffs, bins(system, partition, block), rows);
    let AtomBlock { store, backend, .. } = &mut system.blocks[block];
    // SAFETY: the addresses were just taken from the store, whose latest sort had these bins.
    unsafe { backend.build_lists(store, &arguments, capacity) }
}

fn arguments(
    system: &DeviceSystem,
    store: &AtomStore,
    cutoffs: &ListCutoffs,
    bins: Bins,
    rows: Range<usize>,
) -> NeighborSearch {
    let (cell, margin) = (system.cell(), margin(system));
    NeighborSearch {
        columns: store.columns.address(),
        pitch: store.columns.pitch,
        packed_positions: store.packed_positions.address(),
        search_positions: store.search_positions.address(),
        packed_pitch: store.packed_positions.pitch,
        binned_positions: store.binned_positions.address(),
        list_cutoffs: store.table(cutoffs.table.number).first,
        status: store.status.address(),
        unit: system.unit(),
        bins,
        radius: (system.ghost_width + 2.0 * margin) as f32,
        always_listed: (cutoffs.shortest - margin).max(0.0).powi(2) as f32,
        never_listed: if cutoffs.longest > 0.0 { (cutoffs.longest + margin).powi(2) as f32 } else { 0.0 },
        half_cell: [0, 1, 2].map(|a| if cell.periodic[a] { 0.5 * cell.lengths()[a] as f32 } else { f32::INFINITY }),
        first_row: rows.start as u32,
        end_row: rows.end as u32,
        types: system.layout.types as u32,
        dropped: cutoffs.dropped,
    }
}
