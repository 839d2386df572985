//! The bins and distances with which a block's lists are built.

use super::ghosts::layers;
use crate::domain::{Bounds, Cell};
use crate::particles::backend::{Bins, Search};
use crate::particles::registry::Table;
use crate::particles::store::Store;
use crate::particles::system::System;

/// How far the lists reach.
pub struct Reach {
    /// Squared, by pair of types.
    pub table: Table,
    pub shortest: f64,
    pub longest: f64,
    /// A bit for each label that stays out of the lists.
    pub dropped: u32,
    /// By rank, 1 for the entries that count as pairs.
    pub counted: [f64; 4],
}

/// The least and greatest coordinates of a box and its ghost layer, about the centre of the cell.
fn extremes(cell: &Cell, [low, high]: Bounds, width: f64) -> Bounds {
    let (layers, edges) = (layers(cell, width), cell.edges());
    let along = |edge: usize, axis: usize| {
        [low[edge] - layers[edge] - 0.5, high[edge] + layers[edge] - 0.5].map(|end| end * edges[edge][axis])
    };
    [f64::min, f64::max]
        .map(|pick| [0, 1, 2].map(|axis| (0..3).map(|edge| along(edge, axis)).map(|[a, b]| pick(a, b)).sum()))
}

/// What rounding can do to the distance between two marks, and the extremes of the whole cell.
fn margin(system: &System) -> (f64, Bounds) {
    let whole = extremes(system.cell(), [[0.0; 3], [1.0; 3]], system.width);
    (1e-6 * whole[1].into_iter().fold(0.0, f64::max), whole)
}

/// Bins are half the radius high and deep, so that 25 lines of them cover a sphere, and a quarter of it long.
pub fn bins(system: &System, bounds: Bounds, atoms: usize) -> Bins {
    const MOST_IN_LINE: f64 = 4096.0;
    /// More than a sphere touches, so that it meets no line twice.
    const FEWEST_LINES: i32 = 7;
    let (margin, whole) = margin(system);
    let radius = system.width + 3.0 * margin;
    let sizes = [(radius / 4.0).max(2.0 * whole[1][0] / MOST_IN_LINE), radius / 2.0, radius / 2.0];
    let [first, last] = extremes(system.cell(), bounds, system.width)
        .map(|corner| [0, 1, 2].map(|a| (corner[a] / sizes[a]).floor() as i32));
    let count = [0, 1, 2].map(|a| (last[a] - first[a] + 1).max(FEWEST_LINES));
    let mut bins = Bins { per_length: sizes.map(|size| (1.0 / size) as f32), first, count };
    while bins.total() > (8 * atoms + (1 << 18)).min(1 << 30) {
        let axis = if bins.count[1] > bins.count[2] { 1 } else { 2 };
        bins.count[axis] = (bins.count[axis] / 2).max(FEWEST_LINES);
    }
    bins
}

pub fn search(system: &System, store: &Store, reach: &Reach, bins: Bins) -> Search {
    let (cell, margin) = (system.cell(), margin(system).0);
    Search {
        columns: store.columns.address(),
        pitch: store.columns.pitch,
        sites: store.sites.address(),
        marks: store.marks.address(),
        site_pitch: store.sites.pitch,
        probes: store.probes.address(),
        reaches: store.table(reach.table.number).first,
        status: store.status.address(),
        unit: system.unit(),
        bins,
        radius: (system.width + 2.0 * margin) as f32,
        surely_listed: (reach.shortest - margin).max(0.0).powi(2) as f32,
        surely_not: if reach.longest > 0.0 { (reach.longest + margin).powi(2) as f32 } else { 0.0 },
        half_cell: [0, 1, 2].map(|a| if cell.periodic[a] { 0.5 * cell.lengths()[a] as f32 } else { f32::INFINITY }),
        rows: store.owned as u32,
        types: system.shape.types as u32,
        dropped: reach.dropped,
    }
}
