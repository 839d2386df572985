//! How a particle system's cell is cut into blocks of equal load.
//!
//! The cell is cut among the nodes, their boxes among their ranks, and those among their devices. The cuts are
//! staggered: each slab chooses its own cuts along y, and each of the resulting bars its own along x.

use super::ProcessGrid;
use crate::comm::{Communicator, ReduceOperation};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// The lower and the upper corner of a box, in fractional coordinates. The upper faces do not belong to it.
pub type FractionalBox = [[f64; 3]; 2];

/// A position in fractional coordinates that stands for `weight` atoms.
pub struct WeightedPosition {
    pub position: [f64; 3],
    pub weight: f64,
}

#[derive(Clone, Debug)]
pub struct Partition {
    pub ranks: [usize; 3],
    pub boxes: Vec<FractionalBox>,
    /// Tells this partition from all others that the process has made, without a look at the boxes.
    pub serial: u64,
}

impl Partition {
    /// Cuts the cell so that the atoms of the blocks are in proportion to `shares`, going by the `samples` of all
    /// ranks. A share of 0 gives a box without volume. `first_blocks` has the number of each rank's first block,
    /// followed by the total number of blocks. Every rank calls this.
    pub fn new(
        comm: &Communicator,
        grid: &ProcessGrid,
        first_blocks: &[usize],
        shares: &[f64],
        samples: &[WeightedPosition],
    ) -> Self {
        let of_ranks = |count: usize| first_blocks.iter().copied().step_by(count).collect();
        let of_blocks = |count: usize| (0..=shares.len()).step_by(count).collect();
        // A level of cuts gives its axis, and the first block of each part. A group is a range of blocks with their
        // common box, which the next level cuts further.
        let cuts = |[nx, ny, _]: [usize; 3], each: usize| [(2, nx * ny * each), (1, nx * each), (0, each)];
        let of_rank = [0, 1, 2].map(|axis| grid.blocks[axis] / grid.ranks[axis]);
        let between_ranks = cuts(grid.nodes(), grid.tile.iter().product()).into_iter().chain(cuts(grid.tile, 1));
        let levels = between_ranks.map(|(axis, ranks)| -> (usize, Vec<usize>) { (axis, of_ranks(ranks)) });
        let levels = levels.chain(cuts(of_rank, 1).map(|(axis, blocks)| (axis, of_blocks(blocks))));
        let mut groups = vec![(0..shares.len(), [[0.0; 3], [1.0; 3]])];
        let mut group_of_sample = vec![0; samples.len()];
        for (axis, ends) in levels {
            if ends.len() - 1 == groups.len() {
                continue;
            }
            let histograms = histograms(comm, &groups, axis, samples.iter().zip(&group_of_sample));
            let (mut children, mut children_of_group) = (Vec::new(), Vec::new());
            for ((blocks, bounds), histogram) in groups.iter().zip(histograms.chunks(BINS)) {
                let share = |end: usize| shares[blocks.start..end].iter().sum::<f64>();
                let [low, high] = bounds.map(|corner| corner[axis]);
                let cut = |end: usize| match end {
                    _ if share(end) == 0.0 => low,
                    _ if share(end) == share(blocks.end) => high,
                    _ => low + (high - low) * quantile(histogram, share(end) / share(blocks.end)),
                };
                let first = children.len();
                for ends in ends.windows(2).filter(|ends| blocks.contains(&ends[0])) {
                    let mut child = *bounds;
                    (child[0][axis], child[1][axis]) = (cut(ends[0]), cut(ends[1]));
                    children.push((ends[0]..ends[1], child));
                }
                children_of_group.push(first..children.len());
            }
            for (sample, group) in samples.iter().zip(&mut group_of_sample) {
                let siblings = &children_of_group[*group];
                let is_below = |(_, [low, _]): &(_, FractionalBox)| low[axis] <= sample.position[axis];
                *group = siblings.start + children[siblings.start + 1..siblings.end].partition_point(is_below);
            }
            groups = children;
        }
        static MADE: AtomicU64 = AtomicU64::new(0);
        let serial = MADE.fetch_add(1, Ordering::Relaxed);
        Self { ranks: grid.ranks, boxes: groups.into_iter().map(|group| group.1).collect(), serial }
    }

    /// The blocks and periodic images of blocks that come within the fractional `reach` of a `block`, itself included.
    /// Each has the shift, in edges of the cell, that takes the block's atoms into that block's frame. The relation is
    /// symmetric in spite of rounding, and a block without volume has no part in it.
    pub fn images_near(&self, block: usize, reach: [f64; 3], periodic: [bool; 3]) -> Vec<(usize, [i32; 3])> {
        let has_volume = |[low, high]: &FractionalBox| (0..3).all(|a| low[a] < high[a]);
        let (own @ [bottom, top], mut images) = (self.boxes[block], Vec::new());
        for (other, [low, high]) in self.boxes.iter().enumerate().filter(|(_, it)| has_volume(it) && has_volume(&own)) {
            let shifts = |a: usize| {
                let [first, last] = [(low[a] - top[a] - reach[a]).ceil(), (high[a] - bottom[a] + reach[a]).floor()];
                if periodic[a] { first as i32..=last as i32 } else { first.max(0.0) as i32..=last.min(0.0) as i32 }
            };
            let shifts = shifts(2).flat_map(|z| shifts(1).flat_map(move |y| shifts(0).map(move |x| [x, y, z])));
            images.extend(shifts.map(|shift| (other, shift)));
        }
        images
    }

    /// A block's box, extended to infinity at the cell's faces, so that rounding leaves no atom without a block.
    pub fn open_box(&self, block: usize) -> FractionalBox {
        let open = |end: f64| match end {
            ..=0.0 => f64::NEG_INFINITY,
            1.0.. => f64::INFINITY,
            _ => end,
        };
        self.boxes[block].map(|corner| corner.map(open))
    }
}

const BINS: usize = 1024;

/// For each group of blocks, the histogram of all ranks' samples along an `axis` of the group's box.
fn histograms<'a>(
    comm: &Communicator,
    groups: &[(Range<usize>, FractionalBox)],
    axis: usize,
    samples: impl Iterator<Item = (&'a WeightedPosition, &'a usize)>,
) -> Vec<i64> {
    const COUNTS_PER_ATOM: f64 = 256.0;
    let mut counts = vec![0; groups.len() * BINS];
    for (sample, &group) in samples {
        let [low, high] = groups[group].1.map(|corner| corner[axis]);
        let bin = ((sample.position[axis] - low) / (high - low) * BINS as f64) as usize;
        counts[group * BINS + bin.min(BINS - 1)] += (sample.weight * COUNTS_PER_ATOM) as i64;
    }
    comm.all_reduce(&mut counts, ReduceOperation::Sum);
    counts
}

/// The position, from 0 to 1, below which a histogram has this `fraction` of its counts.
fn quantile(histogram: &[i64], fraction: f64) -> f64 {
    let mut left = fraction * histogram.iter().sum::<i64>() as f64;
    for (bin, &count) in histogram.iter().enumerate() {
        if left < count as f64 {
            return (bin as f64 + left / count as f64) / BINS as f64;
        }
        left -= count as f64;
    }
    fraction
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::RandomKey;

    #[test]
    fn each_block_gets_its_share_of_a_droplet() {
        let position = |n| [0, 1, 2].map(|axis| 0.3 + 0.04 * RandomKey::new(n).with(axis).normal());
        let samples: Vec<_> = (0..20_000).map(|n| WeightedPosition { position: position(n), weight: 1.0 }).collect();
        let shares = [0.0, 1.0, 3.0, 1.0, 2.0, 1.0, 2.0, 0.0];
        let grid = ProcessGrid { ranks: [2, 1, 2], tile: [1, 1, 2], blocks: [2, 1, 2] };
        let partition = Partition::new(&Communicator::single(), &grid, &[0, 3, 4, 6, 8], &shares, &samples);
        let mut total = 0;
        for (block, share) in shares.into_iter().enumerate() {
            let [low, high] = partition.open_box(block);
            let count =
                samples.iter().filter(|sample| (0..3).all(|a| (low[a]..high[a]).contains(&sample.position[a]))).count();
            assert_eq!(low[2] == high[2], share == 0.0);
            assert!((count as f64 - 2000.0 * share).abs() <= 40.0 * share, "{count} in block {block}");
            total += count;
        }
        assert_eq!(total, samples.len());
        let near = |block| partition.images_near(block, [0.02, 0.02, 0.01], [true, true, false]);
        for (block, share) in shares.into_iter().enumerate() {
            assert_eq!(near(block).is_empty(), share == 0.0);
            assert!(near(block).iter().all(|&(other, shift)| near(other).contains(&(block, shift.map(|n| -n)))));
        }
    }
}
