//! A pass over one tile, row by row and vector by vector.

use super::TILE;
use crate::domain::{Local, Region};
use crate::grid::block::Block;
use crate::grid::layout::{Layout, Shape};
use crate::grid::status::{FAULT, Fault, SPEED, speed_word};
use crate::grid::sweep::Order;
use crate::grid::{Pass, Point};
use crate::math::lanes::{CACHE_LINE, Job, Lanes, MOST_LANES, Width, prefetch};
use crate::math::real::with_float;
use crate::math::{Float, Real};
use std::slice::{from_raw_parts, from_raw_parts_mut};
use std::sync::atomic::{AtomicI64, Ordering};

/// Points of a CPU block that one thread computes.
///
/// The safety of this file rests on three things. A sweep's tiles do not overlap, so each point of
/// the newer array, and each periodic image, has one writer. Nothing writes the fields that a sweep
/// reads. And `Sweeps::new` has checked that the pass stays within the ghosts.
#[derive(Clone, Copy)]
pub struct Tile<'a> {
    pub(in crate::grid) region: Region<Local>,
    pub(in crate::grid) layout: Layout,
    pub(in crate::grid) source: usize,
    pub(in crate::grid) target: usize,
    status: usize,
    pub(in crate::grid) origin: [i64; 3],
    domain: [usize; 3],
    image_depths: [usize; 3],
    pub(in crate::grid) order: Order<'a>,
    pub(in crate::grid) width: Width,
}

impl<'a> Tile<'a> {
    pub(in crate::grid) fn new(
        block: &'a Block,
        source: usize,
        region: &Region<Local>,
        order: Order<'a>,
        width: Width,
    ) -> Self {
        assert!(block.device.gpu().is_none() && block.layout.interior().intersection(region) == Some(*region));
        Self {
            region: *region,
            layout: block.layout,
            source: block.first_point(source),
            target: block.first_point(block.newer),
            status: block.status.address(),
            origin: block.region.start,
            domain: block.domain,
            image_depths: block.image_depths(),
            order,
            width,
        }
    }

    pub(in crate::grid) fn part(self, region: Region<Local>) -> Self {
        Self { region, ..self }
    }

    pub fn sweep(self, pass: &impl Pass) {
        with_float!(self.layout.shape.precision, F => self.width.dispatch::<F, _>(Rows { tile: self, pass }));
    }

    pub(in crate::grid) fn raise(&self, word: usize, value: i64) {
        // SAFETY: the block's status is an aligned array of words, which sweeps only use atomically.
        unsafe { AtomicI64::from_ptr((self.status as *mut i64).add(word)) }.fetch_max(value, Ordering::Relaxed);
    }

    /// The processor does not foresee so many short rows. These two distances lead to all that the next plane adds.
    #[inline(always)]
    pub(in crate::grid) fn rows_ahead(&self) -> [usize; 2] {
        let ([_, rows, planes], strides) = (self.layout.ghosts, self.layout.strides());
        let next_plane = if planes == 0 { strides[1] } else { (planes + 1) * strides[2] };
        [next_plane + rows * strides[1], next_plane - rows.min(rows * planes) * strides[1]]
    }

    /// The distance to the periodic image of a point along `axis`, or 0 if it has none.
    #[inline(always)]
    fn image(&self, axis: usize, index: i64) -> isize {
        let (length, depth) = (self.layout.size[axis] as i64, self.image_depths[axis] as i64);
        let period = length as isize * self.layout.strides()[axis] as isize;
        period * (isize::from(index < depth) - isize::from(index >= length - depth))
    }

    /// Checks a finished row of one field, and copies it to its periodic images.
    ///
    /// # Safety
    /// `row` must be the tile's row that starts at `index`.
    #[inline(always)]
    pub(in crate::grid) unsafe fn finish_row<F: Float>(&self, row: *mut F, field: usize, index: [i64; 3]) {
        let count = self.region.size()[0];
        // SAFETY: the row is this tile's, and its images are ghosts that no other row has.
        unsafe {
            let values = from_raw_parts(row, count);
            if !values.iter().fold(true, |finite, &value| finite & Real::abs(value).less(F::of(f64::INFINITY))) {
                self.report_fault(values, field, index);
            }
            let (length, depth) = (self.layout.size[0] as i64, self.image_depths[0] as i64);
            let [y, z] = [1, 2].map(|axis| self.image(axis, index[axis]));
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

    #[cold]
    pub(in crate::grid) fn report_fault<F: Float>(&self, values: &[F], field: usize, index: [i64; 3]) {
        let [i, j, k] = [0, 1, 2].map(|axis| (self.origin[axis] + index[axis]) as usize);
        let first = values.iter().position(|value| !value.widen().is_finite()).unwrap_or(0);
        let index = i + first + self.domain[0] * (j + self.domain[1] * k);
        self.raise(FAULT, Fault { stamp: self.order.stamp, field, index }.word());
    }
}

struct Rows<'a, T> {
    tile: Tile<'a>,
    pass: &'a T,
}

impl<F: Float, T: Pass> Job<F> for Rows<'_, T> {
    type Output = ();
    const IS_TIMED_AS_SCALAR: bool = true;

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Self { tile, pass } = self;
        let (Region { start, end, .. }, Layout { pitch, shape, .. }) = (tile.region, tile.layout);
        let strides = tile.layout.strides();
        let count = tile.region.size()[0];
        let parameters = bytemuck::cast_slice(tile.order.parameters.bytes(F::PRECISION));
        let lane_numbers = L::load(&std::array::from_fn::<F, MOST_LANES, _>(|lane| F::of(lane as f64)));
        // The last, partly filled vector of a row goes through here, with the same arithmetic.
        let mut tail = [F::of(0.0); Shape::MOST_FIELDS * MOST_LANES];
        let mut speeds = [F::of(0.0); TILE[0]];
        let mut fastest = 0;
        let ahead = tile.rows_ahead();
        for k in start[2]..end[2] {
            for j in start[1]..end[1] {
                let offset = start[0] as usize + j as usize * strides[1] + k as usize * strides[2];
                // SAFETY: see `Tile`. Lanes past the row's end read padding or slack, and are dropped.
                unsafe {
                    let (source, target) = ((tile.source as *const F).add(offset), (tile.target as *mut F).add(offset));
                    for i in (0..count).step_by(L::COUNT) {
                        let (rest, spare) = (count - i, tail.as_mut_ptr());
                        let is_tail = rest < L::COUNT;
                        if (i * size_of::<F>()).is_multiple_of(CACHE_LINE) {
                            for field in (0..shape.fields).map(|n| i + n * pitch) {
                                ahead.iter().for_each(|&distance| prefetch(source.wrapping_add(field + distance)));
                                prefetch(target.wrapping_add(field + strides[1]));
                            }
                        }
                        if is_tail {
                            (0..shape.fields)
                                .for_each(|n| spare.add(n * MOST_LANES).copy_from(target.add(i + n * pitch), rest));
                        }
                        let mut point = Vector::<L> {
                            source: source.add(i),
                            strides,
                            pitch,
                            target: if is_tail { (spare, MOST_LANES) } else { (target.add(i), pitch) },
                            parameters,
                            index: [tile.origin[0] + start[0] + i as i64, tile.origin[1] + j, tile.origin[2] + k],
                            lane_numbers,
                            speeds: &mut speeds[i..],
                        };
                        pass.evaluate(&mut point);
                        if is_tail {
                            (0..shape.fields)
                                .for_each(|n| spare.add(n * MOST_LANES).copy_to(target.add(i + n * pitch), rest));
                        }
                    }
                    for field in 0..shape.fields {
                        tile.finish_row(target.add(field * pitch), field, [start[0], j, k]);
                    }
                }
                fastest = speeds[..count].iter().fold(fastest, |most, speed| most.max(speed_word(speed.widen())));
            }
        }
        tile.raise(SPEED, fastest);
    }
}

/// Consecutive points of a row.
struct Vector<'a, L: Lanes> {
    source: *const L::Element,
    strides: [usize; 3],
    pitch: usize,
    /// Where the first field goes, and the distance to the next.
    target: (*mut L::Element, usize),
    parameters: &'a [L::Element],
    index: [i64; 3],
    lane_numbers: L,
    speeds: &'a mut [L::Element],
}

impl<L: Lanes> Point for Vector<'_, L> {
    type Real = L;

    #[inline(always)]
    fn load(&self, field: usize, [x, y, z]: [i32; 3]) -> L {
        let rows = y as isize * self.strides[1] as isize + z as isize * self.strides[2] as isize;
        // SAFETY: see `Tile`.
        L::load(unsafe { from_raw_parts(self.source.add(field * self.pitch).offset(rows + x as isize), L::COUNT) })
    }
    #[inline(always)]
    fn previous(&self, field: usize) -> L {
        // SAFETY: see `Tile`.
        L::load(unsafe { from_raw_parts(self.target.0.add(field * self.target.1), L::COUNT) })
    }
    #[inline(always)]
    fn parameter(&self, slot: usize) -> L {
        L::splat(self.parameters[slot])
    }
    #[inline(always)]
    fn index(&self, axis: usize) -> L {
        let first = L::of(self.index[axis] as f64);
        if axis == 0 { first + self.lane_numbers } else { first }
    }
    #[inline(always)]
    fn store(&mut self, field: usize, value: L) {
        // SAFETY: see `Tile`.
        value.store(unsafe { from_raw_parts_mut(self.target.0.add(field * self.target.1), L::COUNT) });
    }
    #[inline(always)]
    fn speed(&mut self, value: L) {
        value.store(self.speeds);
    }
}
