//! A counting sort of search positions by bin, and by id within a bin, with the order of `bins.cu`.

use super::memory::RawArray;
use crate::device::host::ThreadTeam;
use crate::particles::backend::Bins;

/// x, y and z, and the bits of the id. A binned position has the row in place of the id.
pub type SearchPosition = [f32; 4];

/// The rows or the bins of one task.
const TASK: usize = 1 << 13;

impl Bins {
    /// The lattice index of a coordinate. The floor is taken by hand, which needs no call.
    #[inline(always)]
    pub fn along(&self, axis: usize, x: f32) -> i32 {
        let scaled = x * self.per_length[axis];
        (scaled as i32).saturating_sub(i32::from(scaled < scaled as i32 as f32))
    }

    /// The index of a coordinate within a line of bins along x.
    #[inline(always)]
    pub fn column(&self, x: f32) -> usize {
        self.along(0, x).saturating_sub(self.first[0]).clamp(0, self.count[0] - 1) as usize
    }

    /// A lattice index along y or z, wrapped into the table.
    #[inline(always)]
    pub fn wrapped(&self, axis: usize, index: i32) -> usize {
        let from_first = index.wrapping_sub(self.first[axis]);
        (if (0..self.count[axis]).contains(&from_first) { from_first } else { from_first.rem_euclid(self.count[axis]) })
            as usize
    }

    /// The first bin of a line along x.
    #[inline(always)]
    pub fn line(&self, y: i32, z: i32) -> usize {
        (self.wrapped(2, z) * self.count[1] as usize + self.wrapped(1, y)) * self.count[0] as usize
    }
}

#[derive(Default)]
pub struct BinSorter {
    /// The index of each bin's first binned position, followed by their number.
    pub starts: Vec<u32>,
    bin_of: Vec<u32>,
}

impl BinSorter {
    /// Atoms that have migrated go to one more bin, after the last.
    pub fn sort(
        &mut self,
        team: &ThreadTeam,
        bins: &Bins,
        positions: &[SearchPosition],
        binned: &mut [SearchPosition],
    ) {
        let (total, id) = (bins.total(), |row: usize| positions[row][3].to_bits());
        self.bin_of.resize(positions.len(), 0);
        let bin_of = RawArray::of(&mut self.bin_of);
        let find_bins = |task: usize| {
            for (row, &[x, y, z, _]) in positions.iter().enumerate().skip(task * TASK).take(TASK) {
                let bin = bins.line(bins.along(1, y), bins.along(2, z)) + bins.column(x);
                // SAFETY: the vector has an element for each row, and only this task has this row.
                unsafe { *bin_of.get_mut(row) = if id(row) == 0 { total } else { bin } as u32 };
            }
        };
        team.for_each(positions.len().div_ceil(TASK), find_bins, || {});

        // An element of `starts` is first the count of its bin, then its end, and after the backward fill its start.
        self.starts.clear();
        self.starts.resize(total + 1, 0);
        self.bin_of.iter().for_each(|&bin| self.starts[bin as usize] += 1);
        (1..=total).for_each(|bin| self.starts[bin] += self.starts[bin - 1]);
        for (row, (&bin, &[x, y, z, _])) in self.bin_of.iter().zip(positions).enumerate().rev() {
            self.starts[bin as usize] -= 1;
            binned[self.starts[bin as usize] as usize] = [x, y, z, f32::from_bits(row as u32)];
        }

        let (starts, binned) = (&self.starts, RawArray::of(binned));
        let order = |task: usize| {
            for bin in starts.windows(2).skip(task * TASK).take(TASK).filter(|bin| bin[1] - bin[0] > 1) {
                // SAFETY: bins are disjoint ranges of `binned`, and only this task has this bin.
                let members = unsafe { binned.slice_mut(bin[0] as usize, (bin[1] - bin[0]) as usize) };
                members.sort_unstable_by_key(|member| (id(member[3].to_bits() as usize), member[3].to_bits()));
            }
        };
        team.for_each(total.div_ceil(TASK), order, || {});
    }

    pub fn bytes(&self) -> usize {
        size_of::<u32>() * (self.starts.capacity() + self.bin_of.capacity())
    }
}
