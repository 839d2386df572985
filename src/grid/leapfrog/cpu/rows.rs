//! One update of a box, row by row and vector by vector.

use crate::domain::{Local, Region};
use crate::grid::leapfrog::{PREVIOUS, SPEED, U};
use crate::grid::{Parameters, Pass, Point};
use crate::math::lanes::{CACHE_LINE, Job, Lanes, MOST_LANES, Width, prefetch};
use crate::math::real::with_float;
use crate::math::{Float, Precision};
use std::slice::{from_raw_parts, from_raw_parts_mut};

/// Where fields lie: each address is that of the local index (0, 0, 0).
#[derive(Clone, Copy)]
pub struct Sheets {
    pub u: usize,
    /// The old level, which the next replaces.
    pub next: usize,
    /// The first field of the arrays from which the speed and the memories are read, and to which memories go.
    pub source: usize,
    pub target: usize,
    /// In elements: between neighbours along each axis, and between fields.
    pub strides: [usize; 3],
    pub pitch: usize,
}

impl Sheets {
    /// Of a point, from any of the addresses, in elements.
    #[inline(always)]
    pub fn offset(&self, index: [i64; 3]) -> isize {
        (0..3).map(|axis| index[axis] as isize * self.strides[axis] as isize).sum()
    }
}

/// Points that one thread updates.
///
/// Whoever makes it vouches that no other thread writes them, that nothing writes `u` meanwhile, and that the
/// sheets hold all that a stencil reaches, and a vector more at the end of each row.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub(super) sheets: Sheets,
    pub(super) region: Region<Local>,
    pub(super) origin: [i64; 3],
    /// The field that takes an update's second output.
    pub(super) memory: usize,
    /// How many planes ahead `u` is first read, if it comes from memory rather than from a cache.
    pub(super) planes_ahead: Option<usize>,
    pub(super) parameters: &'a Parameters,
    pub(super) precision: Precision,
    pub(super) width: Width,
}

impl Rows<'_> {
    pub fn update(self, pass: &(impl Pass + Copy)) {
        with_float!(self.precision, F => self.width.dispatch::<F, _>(Loop { rows: self, pass }));
    }
}

struct Loop<'a, T> {
    rows: Rows<'a>,
    pass: &'a T,
}

impl<F: Float, T: Pass + Copy> Job<F> for Loop<'_, T> {
    type Output = ();

    #[inline(always)]
    fn run<L: Lanes<Element = F>>(self) {
        let Rows { sheets, region: Region { start, end, .. }, origin, memory, planes_ahead, .. } = self.rows;
        // No store can change a copy, so what the loop needs of these two stays in registers.
        let pass = *self.pass;
        let parameters: [F; Parameters::SLOTS] =
            bytemuck::cast_slice(self.rows.parameters.bytes(F::PRECISION)).try_into().expect("these are the slots");
        let lane_numbers = L::load(&std::array::from_fn::<F, MOST_LANES, _>(|lane| F::of(lane as f64)));
        let whole_end = end[0] - (end[0] - start[0]) % L::COUNT as i64;
        for k in start[2]..end[2] {
            for j in start[1]..end[1] {
                let vector = |i: i64, count| Vector::<L> {
                    sheets,
                    offset: sheets.offset([0, j, k]) + i as isize,
                    count,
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

/// Consecutive points of a row, of which `count` exist.
struct Vector<'a, L: Lanes> {
    sheets: Sheets,
    offset: isize,
    count: usize,
    memory: usize,
    parameters: &'a [L::Element; Parameters::SLOTS],
    index: [i64; 3],
    lane_numbers: L,
}

impl<L: Lanes> Vector<'_, L> {
    #[inline(always)]
    fn at(&self, sheet: usize, distance: isize) -> *mut L::Element {
        let address = (sheet as *mut L::Element).wrapping_offset(self.offset + distance);
        // SAFETY: it lies in an array or just past one. Unless told, the compiler tests this before every load.
        unsafe { std::hint::assert_unchecked(!address.is_null()) };
        address
    }

    /// Without it, a stencil of order 8 on a grid beyond the caches is up to 30% slower.
    #[inline(always)]
    fn prefetch_next_row(&self, planes: usize) {
        let Sheets { u, next, source, pitch, .. } = self.sheets;
        let row = self.sheets.offset([0, 1, 0]);
        prefetch(self.at(u, self.sheets.offset([0, 1, planes as i64])));
        prefetch(self.at(u, row * (planes as isize + 1)));
        prefetch(self.at(next, row));
        prefetch(self.at(source, row + (SPEED * pitch) as isize));
    }
}

impl<L: Lanes> Point for Vector<'_, L> {
    type Real = L;

    #[inline(always)]
    fn load(&self, field: usize, [x, y, z]: [i32; 3]) -> L {
        let first = match field {
            U => self.at(self.sheets.u, x as isize + self.sheets.offset([0, y.into(), z.into()])),
            PREVIOUS => self.at(self.sheets.next, 0),
            _ => self.at(self.sheets.source, (field * self.sheets.pitch) as isize),
        };
        // SAFETY: see `Rows`.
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
            0 => self.at(self.sheets.next, 0),
            _ => self.at(self.sheets.target, ((self.memory + output - 1) * self.sheets.pitch) as isize),
        };
        // SAFETY: see `Rows`.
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
