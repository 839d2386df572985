//! Pruned neighbour lists on the CPU: the entries that one loop has kept for later passes, with values cached for each.

use crate::codegen::interpreter::{BATCH, Batch};
use crate::math::Float;
use crate::particles::pass::CACHED_PER_PAIR;

/// The pruned lists of one batch, with a lane for each atom.
pub struct PrunedList {
    /// The n-th entry of each atom's list. A shorter list is padded with the atom itself.
    pub entries: Vec<[u32; BATCH]>,
    pub lengths: [u32; BATCH],
    /// The cached values of those entries, with room for either precision.
    cache: Vec<[[f64; BATCH]; CACHED_PER_PAIR]>,
}

impl Default for PrunedList {
    fn default() -> Self {
        Self { entries: Vec::new(), lengths: [0; BATCH], cache: Vec::new() }
    }
}

impl PrunedList {
    pub fn clear(&mut self) {
        self.entries.clear();
        self.lengths.fill(0);
    }

    /// Appends the `entries` whose `keeps` are not 0 to the lists of the batch that starts at the row `first`.
    pub fn append<F: Float>(&mut self, first: usize, entries: &[u32; BATCH], keeps: &Batch<F>) {
        let mut wanted = (0..BATCH).fold(0u64, |bits, lane| bits | u64::from(keeps.0[lane].widen() != 0.0) << lane);
        while wanted != 0 {
            let lane = wanted.trailing_zeros() as usize;
            let length = self.lengths[lane] as usize;
            if length == self.entries.len() {
                self.entries.push(std::array::from_fn(|lane| (first + lane) as u32));
                self.cache.resize(self.cache.len().max(length + 1), [[0.0; BATCH]; CACHED_PER_PAIR]);
            }
            self.entries[length][lane] = entries[lane];
            self.lengths[lane] += 1;
            wanted &= wanted - 1;
        }
    }

    /// The cached value with this `number`, for the entries of one `iteration`.
    #[inline(always)]
    pub fn cache<F: Float>(&mut self, iteration: usize, number: usize) -> &mut [F] {
        &mut bytemuck::cast_slice_mut(&mut self.cache[iteration][number])[..BATCH]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.entries[..]) + size_of_val(&self.cache[..])
    }
}
