//! Sorts marks by bin on the CPU, in the order of `kernels/particles/bins.cu`.

use super::memory::Shared;
use crate::device::host::Team;
use crate::particles::backend::Bins;

pub type Mark = [f32; 4];

/// Rows or bins that a thread takes at a time.
const SHARE: usize = 1 << 13;

impl Bins {
    #[inline(always)]
    pub fn along(&self, axis: usize, x: f32) -> i32 {
        let scaled = x * self.per_length[axis];
        (scaled as i32).saturating_sub(i32::from(scaled < scaled as i32 as f32))
    }

    #[inline(always)]
    pub fn column(&self, x: f32) -> usize {
        self.along(0, x).saturating_sub(self.first[0]).clamp(0, self.count[0] - 1) as usize
    }

    #[inline(always)]
    pub fn folded(&self, axis: usize, index: i32) -> usize {
        let from_first = index.wrapping_sub(self.first[axis]);
        (if (0..self.count[axis]).contains(&from_first) { from_first } else { from_first.rem_euclid(self.count[axis]) })
            as usize
    }

    /// The first bin of a line along x.
    #[inline(always)]
    pub fn line(&self, y: i32, z: i32) -> usize {
        (self.folded(2, z) * self.count[1] as usize + self.folded(1, y)) * self.count[0] as usize
    }
}

#[derive(Default)]
pub struct Sorter {
    /// Of each bin's probes, and the end.
    pub starts: Vec<u32>,
    bin_of: Vec<u32>,
}

impl Sorter {
    pub fn sort(&mut self, team: &Team, bins: &Bins, marks: &[Mark], probes: &mut [Mark]) {
        let (total, id) = (bins.total(), |row: usize| marks[row][3].to_bits());
        self.bin_of.resize(marks.len(), 0);
        let bin_of = Shared::of(&mut self.bin_of);
        let find_bins = |task: usize| {
            for (row, &[x, y, z, _]) in marks.iter().enumerate().skip(task * SHARE).take(SHARE) {
                let bin = bins.line(bins.along(1, y), bins.along(2, z)) + bins.column(x);
                // SAFETY: the row is this task's.
                unsafe { *bin_of.get_mut(row) = if id(row) == 0 { total } else { bin } as u32 };
            }
        };
        team.for_each(marks.len().div_ceil(SHARE), find_bins, || {});

        // Each entry is first the count of a bin, then its end, and once the bin is filled from there, its start.
        self.starts.clear();
        self.starts.resize(total + 1, 0);
        self.bin_of.iter().for_each(|&bin| self.starts[bin as usize] += 1);
        (1..=total).for_each(|bin| self.starts[bin] += self.starts[bin - 1]);
        for (row, (&bin, &[x, y, z, _])) in self.bin_of.iter().zip(marks).enumerate().rev() {
            self.starts[bin as usize] -= 1;
            probes[self.starts[bin as usize] as usize] = [x, y, z, f32::from_bits(row as u32)];
        }

        let (starts, probes) = (&self.starts, Shared::of(probes));
        let order = |task: usize| {
            for bin in starts.windows(2).skip(task * SHARE).take(SHARE).filter(|bin| bin[1] - bin[0] > 1) {
                // SAFETY: the bin is this task's.
                let members = unsafe { probes.slice_mut(bin[0] as usize, (bin[1] - bin[0]) as usize) };
                members.sort_unstable_by_key(|probe| (id(probe[3].to_bits() as usize), probe[3].to_bits()));
            }
        };
        team.for_each(total.div_ceil(SHARE), order, || {});
    }

    pub fn bytes(&self) -> usize {
        size_of::<u32>() * (self.starts.capacity() + self.bin_of.capacity())
    }
}
