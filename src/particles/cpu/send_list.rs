//! Finds the atoms in send regions, and packs their records for ghosts, as `select.cu` and `ghosts.cu` do on a GPU.

use super::bins::SearchPosition;
use super::memory::RawArray;
use super::positions::{Encoding, PackedArray, PackedPosition};
use crate::math::vector::each_axis;
use crate::particles::backend::{GhostPacking, GhostPayload, RegionSelection, SendRegion};
use crate::particles::layout::POSITION;
use crate::particles::store::RECORD;
use std::ops::Range;

/// An atom's row, and the index of the send region that it lies in.
pub type SendEntry = [u32; 2];

/// The columns of positions and the regions of a `selection`.
///
/// # Safety
/// Its addresses must be valid, and nothing may write those arrays while it is borrowed.
pub unsafe fn arrays(selection: &RegionSelection) -> ([&[f64]; 3], &[SendRegion]) {
    let RegionSelection { columns, pitch, regions, rows, region_count, .. } = *selection;
    // SAFETY: the caller is responsible for the addresses and the lengths.
    unsafe {
        let column = |axis| RawArray::at(columns).slice((POSITION + axis) * pitch, rows as usize);
        ([0, 1, 2].map(column), RawArray::at(regions).slice(0, region_count as usize))
    }
}

pub fn select(
    selection: &RegionSelection,
    positions: [&[f64]; 3],
    regions: &[SendRegion],
    rows: Range<usize>,
) -> Vec<SendEntry> {
    let (reciprocal, mut entries) = (&selection.reciprocal, Vec::new());
    for row in rows {
        let [x, y, z] = each_axis!(a => positions[a][row] - selection.origin[a]).0;
        let fraction = each_axis!(a => reciprocal[a][0] * x + reciprocal[a][1] * y + reciprocal[a][2] * z).0;
        let lies_in = |low: &[f64; 3], high: &[f64; 3], margins: &[f64; 3]| {
            let [x, y, z] =
                each_axis!(a => (low[a] <= fraction[a] + margins[a]) & (fraction[a] - margins[a] < high[a])).0;
            x & y & z
        };
        if !lies_in(&selection.inner[0], &selection.inner[1], &[0.0; 3]) {
            for (index, region) in regions.iter().enumerate() {
                if lies_in(&region.low, &region.high, &selection.margins) {
                    entries.push([row as u32, index as u32]);
                }
            }
        }
    }
    entries
}

/// Packs some `entries` of the send list.
///
/// # Safety
/// The addresses in `packing` must be valid, and no other thread may have the same entries.
pub unsafe fn pack<P: PackedPosition>(packing: &GhostPacking, encoding: Encoding, entries: Range<usize>) {
    let records = PackedArray { first: packing.records, pitch: packing.pitch };
    let edges = match packing.resident_edges {
        0 => packing.edges,
        // SAFETY: the caller is responsible for the address.
        address => unsafe { *RawArray::at(address).get(0) },
    };
    for entry in entries {
        let (target, to) = match entry.checked_sub(packing.images as usize) {
            None => (records, packing.owned as usize + entry),
            Some(to) => (PackedArray { first: packing.send_buffer, pitch: packing.send_pitch }, to),
        };
        // SAFETY: an entry names a region and a row of the block's own atoms, which nothing writes meanwhile. Each entry
        // has its own row to go to, among the ghosts or in the send buffer.
        unsafe {
            let &[row, region] = RawArray::<SendEntry>::at(packing.send_list).get(entry);
            let (row, region) = (row as usize, region as usize);
            let ([a, b, c], [i, j, k]) = (edges, RawArray::<SendRegion>::at(packing.regions).get(region).shift);
            let shift = each_axis!(axis => i * a[axis] + j * b[axis] + k * c[axis]).0;
            match packing.payload {
                GhostPayload::TableRows => {
                    let chunks = packing.chunks as usize;
                    let from = RawArray::<[u8; RECORD]>::at(records.first).slice(row * chunks, chunks);
                    RawArray::at(target.first).slice_mut(to * chunks, chunks).copy_from_slice(from);
                }
                GhostPayload::SearchPositions => {
                    let from = *RawArray::<SearchPosition>::at(records.first).get(row);
                    let [x, y, z] = each_axis!(axis => (f64::from(from[axis]) + shift[axis]) as f32).0;
                    *RawArray::at(target.first).get_mut(to) = [x, y, z, from[3]];
                }
                GhostPayload::PackedPositions => P::load(records, row).moved(shift, encoding).store(target, to),
            }
        }
    }
}
