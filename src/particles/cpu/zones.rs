//! Picks the atoms of zones, and packs them as ghosts, on the CPU.

use super::bins::Mark;
use super::memory::Shared;
use super::sites::{Code, Site, Sites};
use crate::particles::backend::{Cargo, Packing, Selection, Zone};
use crate::particles::shape::POSITION;
use crate::particles::store::RECORD;
use std::ops::Range;

/// A row and a zone.
pub type Pick = [u32; 2];

pub fn zones<'a>(selection: &Selection) -> &'a [Zone] {
    // SAFETY: there are as many, and nothing writes them.
    unsafe { Shared::at(selection.zones).slice(0, selection.zone_count as usize) }
}

pub fn select(selection: &Selection, rows: Range<usize>) -> Vec<Pick> {
    // SAFETY: the rows are the block's, and nothing writes them.
    let columns = [0, 1, 2].map(|axis| unsafe {
        Shared::<f64>::at(selection.columns).slice((POSITION + axis) * selection.pitch, rows.end)
    });
    let mut picks = Vec::new();
    for row in rows {
        let position = [0, 1, 2].map(|axis| columns[axis][row] - selection.origin[axis]);
        let fraction = selection.reciprocal.map(|[x, y, z]| x * position[0] + y * position[1] + z * position[2]);
        let lies_in = |low: &[f64; 3], high: &[f64; 3]| {
            (0..3).fold(true, |inside, a| inside & (low[a] <= fraction[a]) & (fraction[a] < high[a]))
        };
        if !lies_in(&selection.inner[0], &selection.inner[1]) {
            let inside = (0..).zip(zones(selection)).filter(|(_, zone)| lies_in(&zone.low, &zone.high));
            picks.extend(inside.map(|(zone, _)| [row as u32, zone]));
        }
    }
    picks
}

pub fn pack<S: Site>(packing: &Packing, code: Code, numbers: Range<usize>) {
    let own = Sites { first: packing.records, pitch: packing.pitch };
    for number in numbers {
        let (target, to) = match number.checked_sub(packing.images as usize) {
            None => (own, packing.owned as usize + number),
            Some(to) => (Sites { first: packing.outbox, pitch: packing.outbox_pitch }, to),
        };
        // SAFETY: picks name the block's own rows, which nothing writes, and each has a place of its own to go to.
        unsafe {
            let [row, zone] = Shared::<Pick>::at(packing.picks).get(number).map(|index| index as usize);
            let ([a, b, c], [i, j, k]) = (packing.edges, Shared::<Zone>::at(packing.zones).get(zone).shift);
            let shift = [0, 1, 2].map(|axis| i * a[axis] + j * b[axis] + k * c[axis]);
            if packing.cargo == Cargo::Rows {
                let chunks = packing.chunks as usize;
                let from = Shared::<[u8; RECORD]>::at(own.first).slice(row * chunks, chunks);
                Shared::at(target.first).slice_mut(to * chunks, chunks).copy_from_slice(from);
            } else if packing.cargo == Cargo::Marks {
                let mark = *Shared::<Mark>::at(own.first).get(row);
                let [x, y, z] = [0, 1, 2].map(|axis| (f64::from(mark[axis]) + shift[axis]) as f32);
                *Shared::at(target.first).get_mut(to) = [x, y, z, mark[3]];
            } else {
                S::load(own, row).moved(shift, code).store(target, to);
            }
        }
    }
}
