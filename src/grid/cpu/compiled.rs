//! A pass that is compiled into SIMD code, and runs over a tile row by row and vector by vector.

use super::LARGEST_TILE;
use super::tile::Tile;
use crate::domain::Region;
use crate::grid::status::{SPEED, speed_word};
use crate::grid::{BlockLayout, FieldShape, GridPass, GridPoint};
use crate::math::Float;
use crate::math::lanes::{CACHE_LINE, Lanes, MOST_LANES, SimdLoop, prefetch};
use crate::math::real::with_float;
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// The machine code of a double-buffered pass that stores all fields, for each precision and instruction set.
pub struct CompiledPass(pub(super) Box<dyn Fn(Tile) + Sync>);

impl CompiledPass {
    pub fn new(pass: impl GridPass + 'static) -> Self {
        Self(Box::new(
            move |tile| with_float!(tile.layout.shape.precision, F => tile.width.dispatch::<F, _>(TileLoop { tile, pass: &pass })),
        ))
    }
}

/// The loop over one tile. Only `CpuStencil::run` starts it, so the contract of [`Tile`] holds, and nothing writes the
/// array that is read.
struct TileLoop<'a, T> {
    tile: Tile<'a>,
    pass: &'a T,
}

impl<F: Float, T: GridPass> SimdLoop<F> for TileLoop<'_, T> {
    type Output = ();
    const IS_TIMED_AS_SCALAR: bool = true;

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Self { tile, pass } = self;
        let (Region { start, end, .. }, BlockLayout { pitch, shape, .. }) = (tile.region, tile.layout);
        let strides = tile.layout.strides();
        let count = tile.region.size()[0];
        let parameters = tile.arguments.parameters.slots();
        let lane_numbers = L::load(&std::array::from_fn::<F, MOST_LANES, _>(|lane| F::of(lane as f64)));
        // The last, partly filled vector of a row reads and writes this buffer in place of the target array.
        let mut tail = [F::of(0.0); FieldShape::MOST_FIELDS * MOST_LANES];
        let mut speeds = [F::of(0.0); LARGEST_TILE[0]];
        let mut fastest = 0;
        let ahead = tile.rows_ahead();
        for k in start[2]..end[2] {
            for j in start[1]..end[1] {
                let offset = start[0] as usize + j as usize * strides[1] + k as usize * strides[2];
                // SAFETY: the row is this tile's. Lanes past its end go to `tail` and are dropped. They read only the
                // source array, which nothing writes and which ends in some slack.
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
                        let mut point = PointVector::<L> {
                            source: source.add(i),
                            strides,
                            pitch,
                            target: if is_tail { spare } else { target.add(i) },
                            target_pitch: if is_tail { MOST_LANES } else { pitch },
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

/// Consecutive points of a row, one in each lane.
struct PointVector<'a, L: Lanes> {
    source: *const L::Element,
    strides: [usize; 3],
    pitch: usize,
    /// Where the first field is stored, and the number of elements from there to the next.
    target: *mut L::Element,
    target_pitch: usize,
    parameters: &'a [L::Element],
    index: [i64; 3],
    lane_numbers: L,
    speeds: &'a mut [L::Element],
}

impl<L: Lanes> GridPoint for PointVector<'_, L> {
    type Real = L;

    #[inline(always)]
    fn load(&self, field: usize, [x, y, z]: [i32; 3]) -> L {
        let rows = y as isize * self.strides[1] as isize + z as isize * self.strides[2] as isize;
        // SAFETY: the pass stays within the ghosts of the source array, which nothing writes.
        L::load(unsafe { from_raw_parts(self.source.add(field * self.pitch).offset(rows + x as isize), L::COUNT) })
    }
    #[inline(always)]
    fn previous(&self, field: usize) -> L {
        // SAFETY: the target is a whole vector of this tile's points, or the buffer for the end of a row.
        L::load(unsafe { from_raw_parts(self.target.add(field * self.target_pitch), L::COUNT) })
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
        // SAFETY: the target is a whole vector of this tile's points, or the buffer for the end of a row.
        value.store(unsafe { from_raw_parts_mut(self.target.add(field * self.target_pitch), L::COUNT) });
    }
    #[inline(always)]
    fn speed(&mut self, value: L) {
        value.store(self.speeds);
    }
}
