//! Which points and waves each block holds, as slabs or as pencils, and the transposes between them.

use super::Values;
use crate::comm::{BlockWindow, Endpoint, RankBlock, Transfer};
use crate::domain::{Global, Region};
use std::ops::Range;

/// The blocks that hold a transform. They form a grid: its rows share out z in real space and y in wave space, and its
/// columns share out y in real space and x in wave space. One column gives slabs, and several give pencils.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MeshOwners {
    /// The blocks, row by row and in rising order. Blocks are numbered rank by rank, device by device.
    pub blocks: Vec<usize>,
    pub columns: usize,
}

impl MeshOwners {
    pub fn slabs(blocks: Range<usize>) -> Self {
        Self { blocks: blocks.collect(), columns: 1 }
    }

    pub fn rows(&self) -> usize {
        self.blocks.len() / self.columns
    }
}

pub struct FftLayout {
    pub points: [usize; 3],
    pub values: Values,
    pub owners: MeshOwners,
    /// The rank of each block.
    ranks: Vec<usize>,
    /// The blocks of this rank.
    pub local: Range<usize>,
}

impl FftLayout {
    /// `devices` gives the number of each rank's blocks.
    pub fn new(points: [usize; 3], values: Values, owners: MeshOwners, devices: &[usize], rank: usize) -> Self {
        assert!(owners.blocks.is_sorted() && owners.blocks.len().is_multiple_of(owners.columns));
        let ranks = devices.iter().enumerate().flat_map(|(rank, &count)| std::iter::repeat_n(rank, count)).collect();
        let first = devices[..rank].iter().sum();
        Self { points, values, owners, ranks, local: first..first + devices[rank] }
    }

    /// The axes that are transformed in each stage of a forward transform. A transpose lies between two stages.
    pub fn stages(&self) -> Vec<Range<usize>> {
        let ends: &[usize] = match (self.owners.blocks.len(), self.owners.columns) {
            (1, _) => &[0, 3],
            (_, 1) => &[0, 2, 3],
            _ => &[0, 1, 2, 3],
        };
        ends.windows(2).map(|ends| ends[0]..ends[1]).collect()
    }

    /// The complex values that a block holds while the lines along an `axis` are transformed.
    pub fn region(&self, axis: usize, block: usize) -> Region<Global> {
        let Ok(owner) = self.owners.blocks.binary_search(&block) else { return Region::sized([0; 3], [0; 3]) };
        let ([nx, ny, nz], columns) = (self.points, self.owners.columns);
        let waves = if self.values == Values::Real { nx / 2 + 1 } else { nx };
        let share = |count: usize, part: usize, parts: usize| [part, part + 1].map(|part| part * count / parts);
        let by_column = |count| share(count, owner % columns, columns);
        let by_row = |count| share(count, owner / columns, self.owners.rows());
        let ends = match axis {
            // Real lines along x are transformed in pairs, which must be the same for any owners.
            0 => [[0, waves], by_column(ny.div_ceil(2)).map(|pair| ny.min(2 * pair)), by_row(nz)],
            1 => [by_column(waves), [0, ny], by_row(nz)],
            _ => [by_column(waves), by_row(ny), [0, nz]],
        };
        Region::new(ends.map(|[start, _]| start as i64), ends.map(|[_, end]| end as i64))
    }

    /// This rank's transfers in the transpose from the lines along one axis to those along another. Their endpoints
    /// number the arrays that the rank's blocks send from, and then those that they receive into.
    pub fn transfers(&self, from_axis: usize, to_axis: usize, value_bytes: usize) -> Vec<Transfer> {
        let (local, owners) = (&self.local, &self.owners.blocks);
        let endpoint = |block: usize, first_array: usize, window| {
            let here = || Endpoint::Here(BlockWindow { block: first_array + block - local.start, window });
            if local.contains(&block) { here() } else { Endpoint::Remote(RankBlock { rank: self.ranks[block], block }) }
        };
        let transfer = |(from, to): (usize, usize)| {
            let regions = [self.region(from_axis, from), self.region(to_axis, to)];
            let common = regions[0].intersection(&regions[1])?;
            let [(source, extent), (target, _)] = regions.map(|whole| common.window_in(&whole, value_bytes));
            Some(Transfer { from: endpoint(from, 0, source), to: endpoint(to, local.len(), target), extent })
        };
        let local_owners = Vec::from_iter(owners.iter().copied().filter(|block| local.contains(block)));
        let partners = |block| if local.contains(&block) { owners } else { &local_owners };
        let pairs = owners.iter().flat_map(|&from| partners(from).iter().map(move |&to| (from, to)));
        pairs.filter_map(transfer).collect()
    }
}
