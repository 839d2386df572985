//! The points of a CPU block that one thread computes, and the periodic images and finiteness check of each row.

use crate::domain::{Local, Region};
use crate::grid::status::{FAULT, NonFiniteValue};
use crate::grid::{Block, BlockLayout, PassArguments};
use crate::math::lanes::SimdWidth;
use crate::math::{Float, Real};
use std::sync::atomic::{AtomicI64, Ordering};

/// A region of a block, with the addresses that a thread needs to compute it.
///
/// The functions that compute a tile are unsafe, and share one contract. The pass must stay within the block's ghosts.
/// No other thread may use the points that it stores or their periodic images, or write the points that it reads.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub region: Region<Local>,
    pub layout: BlockLayout,
    /// The addresses of the block's first point, in the array that is read and in the array that is written.
    pub source: usize,
    pub target: usize,
    pub status: &'a [AtomicI64; 2],
    /// The global index of the block's first point.
    pub origin: [i64; 3],
    pub domain: [usize; 3],
    pub image_depths: [usize; 3],
    pub arguments: PassArguments<'a>,
    pub width: SimdWidth,
}

impl<'a> Tile<'a> {
    /// The tile of all of a block's points, which reads its array `source` and writes its newer array.
    pub fn whole(block: &'a Block, source: usize, arguments: PassArguments<'a>, width: SimdWidth) -> Self {
        let Block { layout, domain, .. } = *block;
        let (region, origin, image_depths) = (layout.interior(), block.region.start, block.image_depths());
        let (source, target, status) = (block.first_point(source), block.first_point(block.newer), block.host_status());
        Self { region, layout, source, target, status, origin, domain, image_depths, arguments, width }
    }

    /// The address of a field at a local index, in the array that is written.
    #[inline(always)]
    pub fn in_target<F>(&self, field: usize, index: [i64; 3]) -> *mut F {
        (self.target as *mut F).wrapping_offset(self.layout.distance(field, index))
    }

    /// Sets a word of the block's status to the larger of itself and `value` (see `status.rs`).
    pub fn raise(&self, word: usize, value: i64) {
        self.status[word].fetch_max(value, Ordering::Relaxed);
    }

    /// The distances, in elements, from a point to the two rows that the next plane is the first to read. They are
    /// prefetched, since the processor does not foresee the accesses to many short rows.
    #[inline(always)]
    pub fn rows_ahead(&self) -> [usize; 2] {
        let ([_, rows, planes], strides) = (self.layout.ghosts, self.layout.strides());
        let next_plane = if planes == 0 { strides[1] } else { (planes + 1) * strides[2] };
        [next_plane + rows * strides[1], next_plane - rows.min(rows * planes) * strides[1]]
    }

    /// The distance in elements to the periodic image of a point along `axis`, or 0 if it has none.
    #[inline(always)]
    fn distance_to_image(&self, axis: usize, index: i64) -> isize {
        let (length, depth) = (self.layout.size[axis] as i64, self.image_depths[axis] as i64);
        let period = length as isize * self.layout.strides()[axis] as isize;
        period * (isize::from(index < depth) - isize::from(index >= length - depth))
    }

    /// Checks that a finished row of one field is finite, and copies it to its periodic images.
    ///
    /// # Safety
    /// `row` must be the address of the tile's row that starts at `index`, under the contract of [`Tile`].
    #[inline(always)]
    pub unsafe fn finish_row<F: Float>(&self, row: *mut F, field: usize, index: [i64; 3]) {
        let count = self.region.size()[0];
        // SAFETY: the row is this tile's. Its images lie in the block's margins, and no other row has them.
        unsafe {
            let values = std::slice::from_raw_parts(row, count);
            if !values.iter().fold(true, |finite, &value| finite & Real::abs(value).less(F::of(f64::INFINITY))) {
                self.report_fault(values, field, index);
            }
            let (length, depth) = (self.layout.size[0] as i64, self.image_depths[0] as i64);
            let (y, z) = (self.distance_to_image(1, index[1]), self.distance_to_image(2, index[2]));
            // The row itself and its images along y, z and both. The ends of each also have images along x.
            for (shift, exists) in [(0, true), (y, y != 0), (z, z != 0), (y + z, y != 0 && z != 0)] {
                if !exists {
                    continue;
                }
                if shift != 0 {
                    row.copy_to_nonoverlapping(row.offset(shift), count);
                }
                for (start, end, period) in [(0, depth, length), (length - depth, length, -length)] {
                    for i in start.max(index[0])..end.min(index[0] + count as i64) {
                        let point = row.offset((i - index[0]) as isize);
                        *point.offset(shift + period as isize) = *point;
                    }
                }
            }
        }
    }

    /// Reports the first of the `values` that is not finite. They are a row of `field` that starts at `index`.
    #[cold]
    pub fn report_fault<F: Float>(&self, values: &[F], field: usize, index: [i64; 3]) {
        let [i, j, k] = [0, 1, 2].map(|axis| (self.origin[axis] + index[axis]) as usize);
        let first = values.iter().position(|value| !value.widen().is_finite()).unwrap_or(0);
        let index = i + first + self.domain[0] * (j + self.domain[1] * k);
        self.raise(FAULT, NonFiniteValue { stamp: self.arguments.stamp, field, index }.word());
    }
}
