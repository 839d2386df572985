//! Central finite differences of orders 2 to 8.
//!
//! Weights multiply differences, so the derivative of a constant is exactly 0. Each operator has
//! one order of summation, which every back end follows.

use super::{GridGeometry, GridPoint, Parameters};
use crate::math::vector::each_axis;
use crate::math::{Real, Vector};

/// The reach of the operators of sixth order, which are the default.
pub const RADIUS: usize = 3;
pub const LARGEST_RADIUS: usize = 4;

/// The largest factor by which the first derivative of sixth order multiplies a Fourier mode, at unit spacing.
pub const FIRST_GAIN: f64 = 1.586;
/// The largest such factor of the second derivative.
pub const SECOND_GAIN: f64 = 6.045;

/// The kinds of weights. Each has a set per axis, or per pair of axes.
#[derive(Clone, Copy)]
enum Weights {
    First,
    Second,
    Upwind,
    /// The weights of a mixed derivative are stored under the third axis: those of xy under z.
    Mixed,
}

impl Weights {
    const ALL: [Self; 4] = [Self::First, Self::Second, Self::Upwind, Self::Mixed];

    /// The numerators of the weights at the distances 1 to `radius`, and their common denominator.
    fn fractions(self, radius: usize) -> (&'static [f64], f64) {
        match (self, radius) {
            (Self::First | Self::Upwind, 1) => (&[1.0], 2.0),
            (Self::First, 2) => (&[8.0, -1.0], 12.0),
            (Self::First, 3) => (&[45.0, -9.0, 1.0], 60.0),
            (Self::First, _) => (&[672.0, -168.0, 32.0, -3.0], 840.0),
            (Self::Second, 1) => (&[1.0], 1.0),
            (Self::Second, 2) => (&[16.0, -1.0], 12.0),
            (Self::Second, 3) => (&[270.0, -27.0, 2.0], 180.0),
            (Self::Second, _) => (&[8064.0, -1008.0, 128.0, -9.0], 5040.0),
            (Self::Upwind, 2) => (&[4.0, -1.0], 12.0),
            (Self::Upwind, 3) => (&[15.0, -6.0, 1.0], 60.0),
            (Self::Upwind, _) => (&[56.0, -28.0, 8.0, -1.0], 280.0),
            (Self::Mixed, _) => {
                let (numerators, denominator) = Self::Second.fractions(radius);
                (numerators, 4.0 * denominator)
            }
        }
    }

    #[inline(always)]
    fn slot(self, axis: usize, distance: i32) -> usize {
        (self as usize * 3 + axis) * LARGEST_RADIUS + distance as usize - 1
    }
}

/// The first parameter slot that the weights leave free.
pub const END: usize = Weights::ALL.len() * 3 * LARGEST_RADIUS;

/// Writes the weights, divided by the grid's spacings.
pub fn write_weights(geometry: &GridGeometry, radius: usize, parameters: &mut Parameters) {
    let h = geometry.spacing;
    for kind in Weights::ALL {
        let (numerators, denominator) = kind.fractions(radius);
        for axis in 0..3 {
            let scale = match kind {
                Weights::First | Weights::Upwind => h[axis],
                Weights::Second => h[axis] * h[axis],
                Weights::Mixed => h[(axis + 1) % 3] * h[(axis + 2) % 3],
            };
            for (distance, numerator) in (1..).zip(numerators) {
                parameters.set(kind.slot(axis, distance), numerator / (denominator * scale));
            }
        }
    }
}

/// Starts `$sum` at `$start`, and replaces it by `$step` for each distance `$m` from `REACH` down to 1. It is a macro
/// because the compiler might not unroll a loop.
macro_rules! inwards {
    ($sum:ident = $start:expr, $m:ident => $step:expr) => {{
        let $sum = $start;
        inwards!($sum, $m, $step, 4 3 2 1)
    }};
    ($sum:ident, $m:ident, $step:expr, $($distance:literal)*) => {{
        $(let $sum = if $distance <= REACH {
            let $m: i32 = $distance;
            $step
        } else {
            $sum
        };)*
        $sum
    }};
}
pub(crate) use inwards;

/// Adds `$weight * $term` to `$start` for each distance `$m`.
macro_rules! weighted {
    ($start:expr, $m:ident => $weight:expr, $term:expr) => {
        inwards!(sum = $start, $m => Some(add_product(sum, $weight, $term))).unwrap_or(R::of(0.0))
    };
}

#[inline(always)]
fn add_product<R: Real>(sum: Option<R>, weight: R, term: R) -> R {
    match sum {
        Some(sum) => term.mul_add(weight, sum),
        None => term * weight,
    }
}

#[inline(always)]
pub(super) fn moved<T: std::ops::AddAssign>(mut offset: [T; 3], axis: usize, distance: T) -> [T; 3] {
    offset[axis] += distance;
    offset
}

/// The operators of order `2 REACH` at one point. A vector field is named by its x component; y and z follow it.
pub struct CentralDifferences<'a, P, const REACH: usize = RADIUS> {
    pub point: &'a P,
    pub active: [bool; 3],
}

impl<R: Real, P: GridPoint<Real = R>, const REACH: usize> CentralDifferences<'_, P, REACH> {
    #[inline(always)]
    pub fn value(&self, field: usize) -> R {
        self.point.load(field, [0; 3])
    }

    #[inline(always)]
    pub fn vector(&self, vector: usize) -> Vector<R> {
        each_axis!(a => self.value(vector + a))
    }

    #[inline(always)]
    fn weight(&self, kind: Weights, axis: usize, distance: i32) -> R {
        self.point.parameter(kind.slot(axis, distance))
    }

    /// `f[m] - f[-m]` along `axis`, about the point at `centre`.
    #[inline(always)]
    fn odd(&self, field: usize, centre: [i32; 3], axis: usize, m: i32) -> R {
        self.point.load(field, moved(centre, axis, m)) - self.point.load(field, moved(centre, axis, -m))
    }

    /// `f[m] - 2 f[0] + f[-m]`
    #[inline(always)]
    fn even(&self, field: usize, axis: usize, m: i32) -> R {
        let sum = self.point.load(field, moved([0; 3], axis, m)) + self.point.load(field, moved([0; 3], axis, -m));
        self.value(field).mul_add(R::of(-2.0), sum)
    }

    #[inline(always)]
    pub fn first(&self, field: usize, axis: usize) -> R {
        if !self.active[axis] {
            return R::of(0.0);
        }
        weighted!(None, m => self.weight(Weights::First, axis, m), self.odd(field, [0; 3], axis, m))
    }

    #[inline(always)]
    fn symmetric(&self, kind: Weights, field: usize, axis: usize) -> R {
        if !self.active[axis] {
            return R::of(0.0);
        }
        weighted!(None, m => self.weight(kind, axis, m), self.even(field, axis, m))
    }

    pub fn second(&self, field: usize, axis: usize) -> R {
        self.symmetric(Weights::Second, field, axis)
    }

    /// The mixed derivative along the two axes other than `third_axis`.
    pub fn mixed(&self, field: usize, third_axis: usize) -> R {
        match third_axis {
            0 => self.across_planes([None, Some(field)]),
            1 => self.across_planes([Some(field), None]),
            _ => self.plus_xy(None, field),
        }
    }

    #[inline(always)]
    pub fn grad(&self, field: usize) -> Vector<R> {
        each_axis!(a => self.first(field, a))
    }

    #[inline(always)]
    pub fn curl(&self, vector: usize) -> Vector<R> {
        each_axis!(a => {
            let (b, c) = ((a + 1) % 3, (a + 2) % 3);
            self.first(vector + c, b) - self.first(vector + b, c)
        })
    }

    #[inline(always)]
    pub fn laplacian(&self, field: usize) -> R {
        let second = each_axis!(a => self.symmetric(Weights::Second, field, a));
        second[0] + second[1] + second[2]
    }

    #[inline(always)]
    pub fn vector_laplacian(&self, vector: usize) -> Vector<R> {
        each_axis!(a => self.laplacian(vector + a))
    }

    /// For each axis, the term that turns central advection at unit speed into the upwind difference of one order less.
    #[inline(always)]
    pub fn upwinding(&self, field: usize) -> Vector<R> {
        each_axis!(a => self.symmetric(Weights::Upwind, field, a))
    }

    /// The gradient of the divergence. Mixed derivatives take the points on two diagonals.
    #[inline(always)]
    pub fn grad_div(&self, vector: usize) -> Vector<R> {
        let [x, y, z] = [vector, vector + 1, vector + 2];
        let second = each_axis!(a => self.symmetric(Weights::Second, vector + a, a));
        Vector([
            self.plus_xy(Some(second[0]), y) + self.across_planes([Some(z), None]),
            self.plus_xy(Some(second[1]), x) + self.across_planes([None, Some(z)]),
            second[2] + self.across_planes([Some(x), Some(y)]),
        ])
    }

    /// `sum + D_xy field`
    #[inline(always)]
    fn plus_xy(&self, sum: Option<R>, field: usize) -> R {
        if !(self.active[0] && self.active[1]) {
            return sum.unwrap_or(R::of(0.0));
        }
        weighted!(sum, m => self.weight(Weights::Mixed, 2, m),
            self.odd(field, [0, m, 0], 0, m) - self.odd(field, [0, -m, 0], 0, m))
    }

    /// `D_xz fields[0] + D_yz fields[1]`.
    ///
    /// The planes below are summed by themselves, in the order in which a kernel that marches
    /// along z meets them. It can then carry partial sums instead of keeping those planes.
    #[inline(always)]
    fn across_planes(&self, fields: [Option<usize>; 2]) -> R {
        if !self.active[2] {
            return R::of(0.0);
        }
        let below = inwards!(sum = None, m => self.plus_plane(sum, fields, -m));
        let above = inwards!(sum = None, m => self.plus_plane(sum, fields, m));
        match (above, below) {
            (Some(above), Some(below)) => above - below,
            _ => R::of(0.0),
        }
    }

    #[inline(always)]
    fn plus_plane(&self, sum: Option<R>, fields: [Option<usize>; 2], plane: i32) -> Option<R> {
        self.plus_line(self.plus_line(sum, fields[0], 0, plane), fields[1], 1, plane)
    }

    #[inline(always)]
    fn plus_line(&self, sum: Option<R>, field: Option<usize>, axis: usize, plane: i32) -> Option<R> {
        match field {
            Some(field) if self.active[axis] => {
                let weight = self.weight(Weights::Mixed, 1 - axis, plane.abs());
                Some(add_product(sum, weight, self.odd(field, [0, 0, plane], axis, plane.abs())))
            }
            _ => sum,
        }
    }
}
