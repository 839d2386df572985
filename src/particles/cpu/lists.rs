//! Builds the lists of a batch of atoms on the CPU, with the entries and order of `kernels/particles/lists.cu`.

use super::bins::Mark;
use super::finish::lower;
use super::loops::Listed;
use super::memory::Shared;
use super::sites::{Code, Exact, Fixed, Site, Sites};
use crate::codegen::interpreter::BATCH;
use crate::math::lanes::{Job, Lanes};
use crate::particles::backend::{LABEL_SHIFT, MOST_NEIGHBORS, Search, Status};
use crate::particles::shape::Shape;
use crate::particles::topology::{ID_SHIFT, MOST_LINKS, NEEDED, OWN_LINK};
use std::mem::offset_of;

pub struct Listing<'a> {
    pub search: &'a Search,
    pub shape: &'a Shape,
    pub starts: &'a [u32],
    pub marks: &'a [Mark],
    pub probes: &'a [Mark],
    pub first: usize,
    pub listed: &'a mut Listed,
    /// Rows and squared distances.
    pub near: &'a mut Vec<(u32, f32)>,
}

impl Job<f32> for Listing<'_> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = f32>>(mut self) {
        let themselves: [u32; BATCH] = std::array::from_fn(|lane| (self.first + lane) as u32);
        self.listed.entries.clear();
        self.listed.partners.clear();
        self.listed.partners.resize(self.shape.links.min(OWN_LINK as usize), themselves);
        let count = BATCH.min(self.search.rows as usize - self.first);
        self.listed.lengths.fill(0);
        for lane in 0..count {
            let row = self.first + lane;
            let found = self.find_near(row);
            let found = if self.shape.links > 0 { self.link(lane, found) } else { found };
            if found > MOST_NEIGHBORS {
                return lower(self.search.status, offset_of!(Status, longest), !((found << 32 | row) as u64));
            }
            let turns = self.listed.entries.len();
            self.listed.entries.resize(turns.max(found), themselves);
            let mut length = 0;
            for place in 0..found {
                let (entry, squared) = self.near[place];
                let other = (entry & ((1 << LABEL_SHIFT) - 1)) as usize;
                if other != row
                    && (squared < self.search.surely_listed
                        || (squared < self.search.surely_not && self.is_listed(row, other)))
                {
                    self.listed.entries[length][lane] = entry;
                    length += 1;
                }
            }
            self.listed.entries.truncate(turns.max(length));
            self.listed.lengths[lane] = length as u32;
        }
    }
}

impl Listing<'_> {
    /// Notes the probes within the radius, its own among them, and counts them.
    #[inline(always)]
    fn find_near(&mut self, row: usize) -> usize {
        let Search { bins, radius, .. } = *self.search;
        let ([x, y, z, _], squared_radius, mut found) = (self.marks[row], radius * radius, 0);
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
                let (half, run) = (in_line.sqrt(), &self.starts[bins.line(line, layer)..]);
                let probes = &self.probes[run[bins.column(x - half)] as usize..run[bins.column(x + half) + 1] as usize];
                if self.near.len() < found + probes.len() {
                    self.near.resize(found + probes.len(), (0, 0.0));
                }
                let near = &mut self.near[..];
                for probe in probes {
                    let (dx, dy, dz) = (probe[0] - x, probe[1] - y, probe[2] - z);
                    let squared = dz.mul_add(dz, dy.mul_add(dy, dx * dx));
                    // SAFETY: there is room for all the probes.
                    unsafe { *near.get_unchecked_mut(found) = (probe[3].to_bits(), squared) };
                    found += usize::from(squared < squared_radius);
                }
            }
        }
        found
    }

    /// Finds the partners among those that are near, adds their labels, and counts what stays.
    fn link(&mut self, lane: usize, found: usize) -> usize {
        let (search, row, mut links) = (self.search, self.first + lane, [0; MOST_LINKS]);
        let links = &mut links[..self.shape.links];
        let mut wanted = 0u64;
        for (number, link) in links.iter_mut().enumerate() {
            // SAFETY: the store has these columns, and nothing writes them.
            *link = unsafe {
                *Shared::<f64>::at(search.columns).get((self.shape.first_link() + number) * search.pitch + row)
            } as u64;
            if *link & NEEDED != 0 {
                wanted |= 1 << number;
            }
        }
        let ids = links.iter().take_while(|&&link| link != 0).map(|link| (link >> ID_SHIFT) as u32);
        let range = ids.clone().min().unwrap_or(1)..=ids.clone().max().unwrap_or(0);
        let mut kept = 0;
        for place in 0..found {
            let (other, squared) = self.near[place];
            let (own, mark) = (self.marks[row], self.marks[other as usize]);
            let is_nearest = || (0..3).all(|axis| (mark[axis] - own[axis]).abs() <= search.half_cell[axis]);
            let id = mark[3].to_bits();
            let number =
                range.contains(&id).then(|| ids.clone().position(|own| own == id)).flatten().filter(|_| is_nearest());
            let label = number.map_or(0, |number| {
                if links[number] & NEEDED != 0 {
                    self.listed.partners[number][lane] = other;
                    wanted &= !(1 << number);
                }
                (links[number] % NEEDED) as u32
            });
            self.near[kept] = (other | label << LABEL_SHIFT, squared);
            kept += usize::from(search.dropped >> label & 1 == 0);
        }
        if wanted != 0 {
            lower(search.status, offset_of!(Status, missing), (row as u64) << 8 | u64::from(wanted.trailing_zeros()));
        }
        if found > MOST_NEIGHBORS { found } else { kept }
    }

    fn is_listed(&self, row: usize, other: usize) -> bool {
        if self.shape.is_mixed() { self.is_within::<Fixed>(row, other) } else { self.is_within::<Exact>(row, other) }
    }

    fn is_within<S: Site>(&self, row: usize, other: usize) -> bool {
        let search = self.search;
        let code = Code { type_bits: self.shape.type_bits(), unit: search.unit, per_unit: 1.0 / search.unit };
        // SAFETY: both rows have sites, whose types have a reach.
        unsafe {
            let [a, b] = [row, other].map(|row| S::load(Sites { first: search.sites, pitch: search.site_pitch }, row));
            let [x, y, z] = a.offset_to(b, code);
            x * x + y * y + z * z
                <= *Shared::<f64>::at(search.reaches).get((a.kind(code) * search.types + b.kind(code)) as usize)
        }
    }
}
