//! The SIMD loop of a leapfrog pass, which updates a box row by row and vector by vector.

use crate::domain::{Local, Region};
use crate::grid::blocking::{PREVIOUS, SPEED, U};
use crate::grid::{GridPass, GridPoint, Parameters};
use crate::math::lanes::{CACHE_LINE, Lanes, MOST_LANES, SimdLoop, SimdWidth, prefetch};
use crate::math::real::with_float;
use crate::math::{Float, Precision, Real};
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// Where the fields lie, in a block or in a scratch copy. Each address is that of the local index (0, 0, 0).
#[derive(Clone, Copy)]
pub struct FieldAddresses {
    pub u: usize,
    /// The old time level, which the next one replaces.
    pub next: usize,
    /// Field 0 of the array from which the speed and the memory variables are read, and of the one that is written.
    pub source: usize,
    pub target: usize,
    /// The number of elements between neighbours along each axis, and between fields.
    pub strides: [usize; 3],
    pub pitch: usize,
}

impl FieldAddresses {
    /// The number of elements from any of the addresses to a point.
    #[inline(always)]
    pub fn offset(&self, index: [i64; 3]) -> isize {
        (0..3).map(|axis| index[axis] as isize * self.strides[axis] as isize).sum()
    }
}

/// A box that one thread updates. Only a `BlockPass` can make one. It guarantees that no other thread uses the box in
/// `next` or writes what the pass reads, and that the arrays hold all that the stencil reaches and a vector more.
#[derive(Clone, Copy)]
pub struct RowUpdate<'a> {
    pub(super) fields: FieldAddresses,
    pub(super) region: Region<Local>,
    /// The x index up to which the rows of `next` are this thread's. Other threads may write from there on.
    pub(super) exclusive_end: i64,
    pub(super) origin: [i64; 3],
    /// The field that takes the pass's second output.
    pub(super) memory: usize,
    /// How many planes ahead `u` is first read, if it comes from memory rather than from a cache.
    pub(super) planes_ahead: Option<usize>,
    pub(super) parameters: &'a Parameters,
    pub(super) precision: Precision,
    pub(super) width: SimdWidth,
}

impl RowUpdate<'_> {
    pub fn run(self, pass: &(impl GridPass + Copy)) {
        with_float!(self.precision, F => self.width.dispatch::<F, _>(RowLoop { rows: self, pass }));
    }
}

struct RowLoop<'a, T> {
    rows: RowUpdate<'a>,
    pass: &'a T,
}

impl<F: Float, T: GridPass + Copy> SimdLoop<F> for RowLoop<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let RowUpdate {
            fields, region: Region { start, end, .. }, exclusive_end, origin, memory, planes_ahead, ..
        } = self.rows;
        // The compiler knows that no store changes a local copy, so it keeps what it needs of these two in registers.
        let pass = *self.pass;
        let parameters: [F; Parameters::SLOTS] =
            bytemuck::cast_slice(self.rows.parameters.bytes(F::PRECISION)).try_into().expect("these are the slots");
        let lane_numbers = L::load(&std::array::from_fn::<F, MOST_LANES, _>(|lane| F::of(lane as f64)));
        let whole_end = end[0] - (end[0] - start[0]) % L::COUNT as i64;
        for k in start[2]..end[2] {
            for j in start[1]..end[1] {
                let vector = |i: i64, count| PointVector::<L> {
                    fields,
                    offset: fields.offset([0, j, k]) + i as isize,
                    count,
                    is_shared: count < L::COUNT && i + L::COUNT as i64 > exclusive_end,
                    memory,
                    parameters: &parameters,
                    index: [origin[0] + i, origin[1] + j, origin[2] + k],
                    lane_numbers,
                };
                for i in (start[0]..whole_end).step_by(L::COUNT) {
                    let mut vector = vector(i, L::COUNT);
                    if let Some(planes) = planes_ahead.filter(|_| size_of::<L>() >= CACHE_LINE / 2) {
                        vector.prefetch_next_row(planes);
                    }
                    pass.evaluate(&mut vector);
                }
                if whole_end < end[0] {
                    pass.evaluate(&mut vector(whole_end, (end[0] - whole_end) as usize));
                }
            }
        }
    }
}

/// Consecutive points of a row, one in each of the first `count` lanes.
struct PointVector<'a, L: Lanes> {
    fields: FieldAddresses,
    offset: isize,
    count: usize,
    /// Whether the lanes beyond `count` reach points of `next` that are not this thread's.
    is_shared: bool,
    memory: usize,
    parameters: &'a [L::Element; Parameters::SLOTS],
    index: [i64; 3],
    lane_numbers: L,
}

impl<L: Lanes> PointVector<'_, L> {
    #[inline(always)]
    fn at(&self, field: usize, distance: isize) -> *mut L::Element {
        let address = (field as *mut L::Element).wrapping_offset(self.offset + distance);
        // SAFETY: the address lies in an array or just past one. The hint saves a test before every load.
        unsafe { std::hint::assert_unchecked(!address.is_null()) };
        address
    }

    /// Without this prefetch, a stencil of order 8 on a grid beyond the caches is up to 30% slower.
    #[inline(always)]
    fn prefetch_next_row(&self, planes: usize) {
        let FieldAddresses { u, next, source, pitch, .. } = self.fields;
        let row = self.fields.offset([0, 1, 0]);
        prefetch(self.at(u, self.fields.offset([0, 1, planes as i64])));
        prefetch(self.at(u, row * (planes as isize + 1)));
        prefetch(self.at(next, row));
        prefetch(self.at(source, row + (SPEED * pitch) as isize));
    }
}

impl<L: Lanes> GridPoint for PointVector<'_, L> {
    type Real = L;

    #[inline(always)]
    fn load(&self, field: usize, [x, y, z]: [i32; 3]) -> L {
        let first = match field {
            U => self.at(self.fields.u, x as isize + self.fields.offset([0, y.into(), z.into()])),
            PREVIOUS if self.is_shared => {
                let mut lanes = [<L::Element>::of(0.0); MOST_LANES];
                // SAFETY: these `count` points lie in the box.
                let points = unsafe { from_raw_parts(self.at(self.fields.next, 0), self.count) };
                lanes[..self.count].copy_from_slice(points);
                return L::load(&lanes);
            }
            PREVIOUS => self.at(self.fields.next, 0),
            _ => self.at(self.fields.source, (field * self.fields.pitch) as isize),
        };
        // SAFETY: the arrays hold the whole vector, and no other thread writes it: see `RowUpdate`.
        L::load(unsafe { from_raw_parts(first, L::COUNT) })
    }
    #[inline(always)]
    fn previous(&self, _: usize) -> L {
        self.load(PREVIOUS, [0; 3])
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
    fn store(&mut self, output: usize, value: L) {
        let first = match output {
            0 => self.at(self.fields.next, 0),
            _ => self.at(self.fields.target, ((self.memory + output - 1) * self.fields.pitch) as isize),
        };
        // SAFETY: these `count` points lie in the box, which is this thread's.
        let points = unsafe { from_raw_parts_mut(first, self.count) };
        if self.count == L::COUNT {
            return value.store(points);
        }
        let mut lanes = [points[0]; MOST_LANES];
        value.store(&mut lanes);
        points.copy_from_slice(&lanes[..self.count]);
    }
    #[inline(always)]
    fn speed(&mut self, _: L) {}
}
