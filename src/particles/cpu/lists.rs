//! Builds the neighbour lists of a batch of atoms on the CPU, with the entries and the order of `lists.cu`.

use super::BatchJob;
use super::bins::SearchPosition;
use super::finish::atomic_min;
use super::loops::ROW_MASK;
use super::memory::RawArray;
use super::positions::{Encoding, F64Position, FixedPosition, PackedArray, PackedPosition};
use crate::codegen::interpreter::BATCH;
use crate::math::lanes::Lanes;
use crate::particles::AtomLayout;
use crate::particles::backend::{BlockStatus, LABEL_SHIFT, MOST_NEIGHBORS, NeighborSearch};
use crate::particles::bonded_columns::{ID_SHIFT, MOST_LINKS, NEEDED, OWN_LINK};
use std::mem::offset_of;

/// The neighbour lists of one batch of atoms, with a lane for each atom.
pub struct BatchLists {
    /// The n-th entry of each list. A shorter list is padded with the atom itself.
    pub entries: Vec<[u32; BATCH]>,
    pub lengths: [u32; BATCH],
    /// For each link, the row of that bonded partner.
    pub partners: Vec<[u32; BATCH]>,
}

impl Default for BatchLists {
    fn default() -> Self {
        Self { entries: Vec::new(), lengths: [0; BATCH], partners: Vec::new() }
    }
}

pub struct ListJob<'a> {
    pub search: &'a NeighborSearch,
    pub layout: &'a AtomLayout,
    pub starts: &'a [u32],
    pub positions: &'a [SearchPosition],
    pub binned: &'a [SearchPosition],
    pub first: usize,
    pub lists: &'a mut BatchLists,
    /// The rows and the squared distances of the atoms within the search radius of one atom.
    pub candidates: &'a mut Vec<(u32, f32)>,
}

impl BatchJob<f32> for ListJob<'_> {
    #[inline(always)]
    unsafe fn run<L: Lanes<Element = f32>>(mut self) {
        let own_rows: [u32; BATCH] = std::array::from_fn(|lane| (self.first + lane) as u32);
        self.lists.entries.clear();
        self.lists.partners.clear();
        self.lists.partners.resize(self.layout.links.min(OWN_LINK as usize), own_rows);
        let count = BATCH.min(self.search.end_row as usize - self.first);
        self.lists.lengths.fill(0);
        let is_listed =
            if self.layout.is_mixed() { Self::is_listed::<FixedPosition> } else { Self::is_listed::<F64Position> };
        for lane in 0..count {
            let row = self.first + lane;
            let found = self.find_candidates(row);
            let found = if self.layout.links > 0 { self.label_partners(lane, found) } else { found };
            if found > MOST_NEIGHBORS {
                let (status, overflow) = (self.search.status, !((found << 32 | row) as u64));
                // SAFETY: the address is that of the status, which is only lowered during a search.
                return unsafe { atomic_min(status, offset_of!(BlockStatus, list_overflow), overflow) };
            }
            let longest = self.lists.entries.len();
            self.lists.entries.resize(longest.max(found), own_rows);
            let mut length = 0;
            for index in 0..found {
                let (entry, squared) = self.candidates[index];
                let other = (entry & ROW_MASK) as usize;
                if other != row
                    && (squared < self.search.always_listed
                        || (squared < self.search.never_listed && is_listed(&self, row, other)))
                {
                    self.lists.entries[length][lane] = entry;
                    length += 1;
                }
            }
            self.lists.entries.truncate(longest.max(length));
            self.lists.lengths[lane] = length as u32;
        }
    }
}

impl ListJob<'_> {
    /// Collects the atoms within the search radius of one atom, itself included, and returns their number.
    #[inline(always)]
    fn find_candidates(&mut self, row: usize) -> usize {
        let NeighborSearch { bins, radius, .. } = *self.search;
        let ([x, y, z, _], squared_radius, mut found) = (self.positions[row], radius * radius, 0);
        let gap = |x: f32, layer: i32, size: f32| {
            (layer as f32).mul_add(size, -x).max((-(layer + 1) as f32).mul_add(size, x)).max(0.0)
        };
        let (size_y, size_z) = (1.0 / bins.per_length[1], 1.0 / bins.per_length[2]);
        let lines = bins.along(1, y - radius)..bins.along(1, y + radius) + 1;
        for layer in bins.along(2, z - radius)..bins.along(2, z + radius) + 1 {
            let in_layer = squared_radius - gap(z, layer, size_z).powi(2);
            for line in lines.clone() {
                let in_line = in_layer - gap(y, line, size_y).powi(2);
                if in_line <= 0.0 || found > MOST_NEIGHBORS {
                    continue;
                }
                let (half, starts) = (in_line.sqrt(), &self.starts[bins.line(line, layer)..]);
                let (start, end) = (starts[bins.column(x - half)], starts[bins.column(x + half) + 1]);
                let binned = &self.binned[start as usize..end as usize];
                if self.candidates.len() < found + binned.len() {
                    self.candidates.resize(found + binned.len(), (0, 0.0));
                }
                let candidates = &mut self.candidates[..];
                for candidate in binned {
                    let (dx, dy, dz) = (candidate[0] - x, candidate[1] - y, candidate[2] - z);
                    let squared = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
                    // SAFETY: `candidates` has just been given room for this whole line.
                    unsafe { *candidates.get_unchecked_mut(found) = (candidate[3].to_bits(), squared) };
                    found += usize::from(squared < squared_radius);
                }
            }
        }
        found
    }

    /// Labels the bonded partners among the `found` candidates, notes their rows, and drops the excluded ones. Returns
    /// how many candidates are left.
    unsafe fn label_partners(&mut self, lane: usize, found: usize) -> usize {
        let (search, row, mut links) = (self.search, self.first + lane, [0; MOST_LINKS]);
        let links = &mut links[..self.layout.links];
        let (columns, first_link, mut missing_links) =
            (RawArray::<f64>::at(search.columns), self.layout.first_link(), 0u64);
        for (number, link) in links.iter_mut().enumerate() {
            // SAFETY: the store has the columns of links, and nothing writes them during a search.
            *link = unsafe { *columns.get((first_link + number) * search.pitch + row) } as u64;
            if *link & NEEDED != 0 {
                missing_links |= 1 << number;
            }
        }
        let ids = links.iter().take_while(|&&link| link != 0).map(|link| (link >> ID_SHIFT) as u32);
        let range = ids.clone().min().unwrap_or(1)..=ids.clone().max().unwrap_or(0);
        let mut kept = 0;
        for index in 0..found {
            let (other, squared) = self.candidates[index];
            let (here, there) = (self.positions[row], self.positions[other as usize]);
            let is_nearest = || (0..3).all(|axis| (there[axis] - here[axis]).abs() <= search.half_cell[axis]);
            let id = there[3].to_bits();
            let number = if range.contains(&id) { ids.clone().position(|partner| partner == id) } else { None };
            let label = number.filter(|_| is_nearest()).map_or(0, |number| {
                if links[number] & NEEDED != 0 {
                    self.lists.partners[number][lane] = other;
                    missing_links &= !(1 << number);
                }
                (links[number] % NEEDED) as u32
            });
            self.candidates[kept] = (other | label << LABEL_SHIFT, squared);
            kept += usize::from(search.dropped >> label & 1 == 0);
        }
        if missing_links != 0 {
            let missing = (row as u64) << 8 | u64::from(missing_links.trailing_zeros());
            // SAFETY: the address is that of the status, which is only lowered during a search.
            unsafe { atomic_min(search.status, offset_of!(BlockStatus, missing_partner), missing) };
        }
        if found > MOST_NEIGHBORS { found } else { kept }
    }

    /// Decides from the packed positions and the types whether a pair is within its cutoff plus the skin.
    unsafe fn is_listed<P: PackedPosition>(&self, row: usize, other: usize) -> bool {
        let NeighborSearch { packed_positions, packed_pitch, list_cutoffs, unit, types, .. } = *self.search;
        let array = PackedArray { first: packed_positions, pitch: packed_pitch };
        let encoding = Encoding::new(self.layout, unit, 1.0 / unit);
        // SAFETY: atoms and ghosts have packed positions, which nothing writes during a search.
        let (a, b) = unsafe { (P::load(array, row), P::load(array, other)) };
        let ([x, y, z], pair) = (a.offset_to(b, encoding), a.kind(encoding) * types + b.kind(encoding));
        // SAFETY: the table has an entry for each pair of types.
        x * x + y * y + z * z <= unsafe { *RawArray::<f64>::at(list_cutoffs).get(pair as usize) }
    }
}
