//! How a particle system's cell is cut into blocks of equal load.
//!
//! Ranks get slabs along z, or bricks once slabs would be thin, and their devices cut these along z again. The cuts are
//! staggered: each slab chooses its own cuts along y, and each of the resulting bars its own along x.

use super::process_grid::factors;
use crate::comm::{Communicator, ReduceOperation};
use std::ops::Range;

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
}

/// The number of ranks along each axis: slabs, unless a block would be thinner than its two ghost layers and bricks
/// have fewer ghosts. `widths` are the cell's, in units of the ghost layer's depth.
pub fn ranks_per_axis(ranks: usize, blocks: usize, widths: [f64; 3]) -> [usize; 3] {
    let devices = blocks as f64 / ranks as f64;
    if widths[2] >= 2.0 * blocks as f64 {
        return [1, 1, ranks];
    }
    let with_ghosts = |counts: &[usize; 3]| -> f64 {
        (0..3).map(|axis| widths[axis] / (counts[axis] as f64 * if axis == 2 { devices } else { 1.0 }) + 2.0).product()
    };
    factors(ranks).min_by(|a, b| with_ghosts(a).total_cmp(&with_ghosts(b))).expect("1 divides everything")
}

impl Partition {
    /// Cuts the cell so that the atoms of the blocks are in proportion to `shares`, going by the `samples` of all
    /// ranks. A share of 0 gives a box without volume. `first_blocks` has the number of each rank's first block,
    /// followed by the total number of blocks. Every rank calls this.
    pub fn new(
        comm: &Communicator,
        ranks: [usize; 3],
        first_blocks: &[usize],
        shares: &[f64],
        samples: &[WeightedPosition],
    ) -> Self {
        let of_ranks = |count: usize| first_blocks.iter().copied().step_by(count).collect();
        // The cell is cut four times: into slabs, bars, ranks and blocks. A level gives its axis, and the first block
        // of each part. A group is a range of blocks with their common box, which the next level cuts further.
        let levels: [(usize, Vec<usize>); 4] = [
            (2, of_ranks(ranks[0] * ranks[1])),
            (1, of_ranks(ranks[0])),
            (0, first_blocks.to_vec()),
            (2, (0..=shares.len()).collect()),
        ];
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
        Self { ranks, boxes: groups.into_iter().map(|group| group.1).collect() }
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
    fn slabs_give_way_to_bricks_when_they_get_thin() {
        assert_eq!(ranks_per_axis(8, 8, [20.0; 3]), [1, 1, 8]);
        assert_eq!(ranks_per_axis(8, 8, [10.0; 3]), [2, 2, 2]);
        assert_eq!(ranks_per_axis(4, 16, [10.0; 3]), [2, 2, 1]);
    }

    #[test]
    fn each_block_gets_its_share_of_a_droplet() {
        let position = |n| [0, 1, 2].map(|axis| 0.3 + 0.04 * RandomKey::new(n).with(axis).normal());
        let samples: Vec<_> = (0..20_000).map(|n| WeightedPosition { position: position(n), weight: 1.0 }).collect();
        let shares = [0.0, 1.0, 3.0, 1.0, 2.0, 1.0, 2.0, 0.0];
        let partition = Partition::new(&Communicator::single(), [2, 1, 2], &[0, 3, 4, 6, 8], &shares, &samples);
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
    }
}
