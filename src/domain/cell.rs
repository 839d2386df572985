//! The box of a particle system.

use crate::math::vector::each_axis;
use crate::math::{Real, Vector};
use serde::{Deserialize, Serialize};

/// A parallelepiped with the edges A = (lx, 0, 0), B = (xy, ly, 0) and C = (xz, yz, lz).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub low: [f64; 3],
    /// The corner `low` + (lx, ly, lz).
    pub high: [f64; 3],
    /// The tilt factors xy, xz and yz, if the cell was declared triclinic. They may be 0.
    pub tilt: Option<[f64; 3]>,
    pub periodic: [bool; 3],
}

/// The numbers of a [`Cell`], over any [`Real`], so that a kernel can change them with the same arithmetic as the host.
#[derive(Clone, Copy)]
pub struct CellShape<R> {
    pub low: [R; 3],
    pub high: [R; 3],
    pub tilt: [R; 3],
}

impl<R: Real> CellShape<R> {
    #[inline]
    pub fn lengths(&self) -> [R; 3] {
        each_axis!(axis => self.high[axis] - self.low[axis]).0
    }

    #[inline]
    pub fn edges(&self) -> [[R; 3]; 3] {
        let ([lx, ly, lz], [xy, xz, yz], zero) = (self.lengths(), self.tilt, R::of(0.0));
        [[lx, zero, zero], [xy, ly, zero], [xz, yz, lz]]
    }

    #[inline]
    pub fn reciprocal(&self) -> [[R; 3]; 3] {
        let ([lx, ly, lz], [xy, xz, yz], zero, one) = (self.lengths(), self.tilt, R::of(0.0), R::of(1.0));
        [
            [one / lx, -xy / (lx * ly), (xy * yz - ly * xz) / (lx * ly * lz)],
            [zero, one / ly, -yz / (ly * lz)],
            [zero, zero, one / lz],
        ]
    }

    /// The middle of `low` and `high`, which a barostat keeps in place.
    pub fn pivot(&self) -> [R; 3] {
        [0, 1, 2].map(|axis| R::of(0.5) * (self.low[axis] + self.high[axis]))
    }

    pub fn dilated(&self, factor: R) -> Self {
        let (pivot, lengths) = (self.pivot(), self.lengths());
        let low = [0, 1, 2].map(|a| pivot[a] + factor * (self.low[a] - pivot[a]));
        Self { low, high: [0, 1, 2].map(|a| low[a] + factor * lengths[a]), tilt: self.tilt.map(|tilt| factor * tilt) }
    }
}

impl Cell {
    /// A tolerance on fractional coordinates: more than their rounding error, and less than any physical distance.
    pub const ROUNDING: f64 = 1e-13;

    #[inline]
    pub fn shape(&self) -> CellShape<f64> {
        CellShape { low: self.low, high: self.high, tilt: self.tilt.unwrap_or_default() }
    }

    pub fn with_shape(self, CellShape { low, high, tilt }: CellShape<f64>) -> Self {
        Self { low, high, tilt: self.tilt.map(|_| tilt), ..self }
    }

    /// The lengths lx, ly and lz.
    #[inline]
    pub fn lengths(&self) -> [f64; 3] {
        self.shape().lengths()
    }

    pub fn volume(&self) -> f64 {
        self.lengths().iter().product()
    }

    /// The edge vectors A, B and C.
    #[inline]
    pub fn edges(&self) -> [[f64; 3]; 3] {
        self.shape().edges()
    }

    /// The lengths of the edges, and the angles alpha, beta and gamma in degrees.
    pub fn lattice(&self) -> [f64; 6] {
        let edges = self.edges().map(Vector);
        let lengths = edges.map(|edge| edge.squared().sqrt());
        let angle =
            |i: usize, k: usize| 90.0 - (edges[i].dot(edges[k]) / (lengths[i] * lengths[k])).asin().to_degrees();
        [lengths[0], lengths[1], lengths[2], angle(1, 2), angle(0, 2), angle(0, 1)]
    }

    /// The reciprocal vectors, without the factor 2 pi: the gradient of each fractional coordinate.
    #[inline]
    pub fn reciprocal(&self) -> [[f64; 3]; 3] {
        self.shape().reciprocal()
    }

    /// The distances between opposite faces.
    pub fn widths(&self) -> [f64; 3] {
        self.reciprocal().map(|[x, y, z]| 1.0 / (x * x + y * y + z * z).sqrt())
    }

    /// The fractional coordinates of a position, in which the cell reaches from 0 to 1.
    #[inline]
    pub fn fractional(&self, position: [f64; 3]) -> [f64; 3] {
        let ([x, y, z], rows) = ((Vector(position) - Vector(self.low)).0, self.reciprocal());
        each_axis!(a => rows[a][0] * x + rows[a][1] * y + rows[a][2] * z).0
    }

    /// `position`, moved by these multiples of the edges.
    #[inline]
    pub fn moved(&self, position: [f64; 3], multiples: [f64; 3]) -> [f64; 3] {
        let ([a, b, c], [i, j, k]) = (self.edges(), multiples);
        each_axis!(axis => position[axis] + (i * a[axis] + j * b[axis] + k * c[axis])).0
    }

    /// The cell with each edge multiplied by its factor, from the same lower corner.
    pub fn stretched(&self, factors: [f64; 3]) -> Self {
        let high = [0, 1, 2].map(|axis| self.low[axis] + factors[axis] * self.lengths()[axis]);
        let tilt = self.tilt.map(|[xy, xz, yz]| [xy * factors[1], xz * factors[2], yz * factors[2]]);
        Self { high, tilt, ..*self }
    }

    pub fn cartesian(&self, fractional: [f64; 3]) -> [f64; 3] {
        self.moved(self.low, fractional)
    }

    pub fn unwrapped(&self, position: [f64; 3], image: [i32; 3]) -> [f64; 3] {
        self.moved(position, each_axis!(axis => f64::from(image[axis])).0)
    }

    /// Whether a position lies between the faces across one axis, of which only the lower belongs to the cell. In a
    /// tilted cell, a point that rounding has put just below the lower face is on it.
    pub fn spans(&self, position: [f64; 3], axis: usize) -> bool {
        match self.tilt {
            Some(_) => (-Self::ROUNDING..1.0).contains(&self.fractional(position)[axis]),
            None => (self.low[axis]..self.high[axis]).contains(&position[axis]),
        }
    }

    /// Brings a position into the cell along the periodic axes, and adds the crossings to its `image` flags.
    pub fn wrap(&self, position: &mut [f64; 3], image: &mut [i32; 3]) {
        let is_outside = each_axis!(axis => self.periodic[axis] && !self.spans(*position, axis)).0;
        if !is_outside.contains(&true) {
            return;
        }
        let (fractional, mut crossings) = (self.fractional(*position), [0.0; 3]);
        if self.tilt.is_some() {
            // The move rounds all coordinates, so a point that is next to any upper face goes to the lower one.
            let whole = |axis: usize| (fractional[axis] + 0.5 * Self::ROUNDING).floor();
            crossings = [0, 1, 2].map(|axis| if self.periodic[axis] { whole(axis) } else { 0.0 });
            *position = self.moved(*position, crossings.map(|crossings| -crossings));
        } else {
            for axis in (0..3).filter(|&axis| is_outside[axis]) {
                let whole = fractional[axis].floor();
                let moved = |crossings: f64| position[axis] - crossings * self.lengths()[axis];
                // Rounding can leave a point on the upper face, or just below the lower one.
                crossings[axis] = whole + f64::from(moved(whole) >= self.high[axis]);
                let wrapped = moved(crossings[axis]);
                position[axis] = if wrapped < self.low[axis] { self.low[axis] } else { wrapped };
            }
        }
        (0..3).for_each(|axis| image[axis] = image[axis].saturating_add(crossings[axis] as i32));
    }

    /// The minimum image of a `difference` of positions: the one whose fractional coordinates are smallest.
    pub fn minimum_image(&self, difference: [f64; 3]) -> [f64; 3] {
        let fractional = Self { low: [0.0; 3], high: self.lengths(), ..*self }.fractional(difference);
        self.moved(difference, [0, 1, 2].map(|axis| if self.periodic[axis] { -fractional[axis].round() } else { 0.0 }))
    }

    /// Stretches the cell about its pivot.
    pub fn dilate(&mut self, factor: f64) {
        *self = self.with_shape(self.shape().dilated(factor));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::random::RandomKey;

    #[test]
    fn a_point_within_rounding_of_any_face_is_wrapped_to_the_inside() {
        for case in 0..20_000 {
            let draw = |stream: u64| [0, 1, 2].map(|axis| RandomKey::new(case).with(stream).with(axis).uniform() - 0.5);
            let low = draw(0).map(|random| 20.0 * random * (case % 3) as f64);
            let high = [0, 1, 2].map(|axis| low[axis] + 7.0 + 8.0 * draw(1)[axis]);
            let cell = Cell { low, high, tilt: (case % 2 == 0).then(|| draw(2)), periodic: [true; 3] };
            let start = cell.cartesian([0, 1, 2].map(|axis| (9.0 * draw(3)[axis]).round() + 1e-15 * draw(4)[axis]));
            let (mut position, mut image) = (start, [0; 3]);
            cell.wrap(&mut position, &mut image);
            let is_the_same = |axis: usize| (cell.unwrapped(position, image)[axis] - start[axis]).abs() < 1e-13;
            assert!((0..3).all(|axis| is_the_same(axis) && cell.spans(position, axis)), "{start:?} in {cell:?}");
        }
    }

    #[test]
    fn wrapping_keeps_the_unwrapped_position() {
        let (low, high) = ([-1.0, 2.0, 0.5], [4.0, 8.0, 7.5]);
        let cell = Cell { low, high, tilt: Some([1.5, -2.0, 0.7]), periodic: [true, false, true] };
        let start = cell.cartesian([2.25, 1.5, -0.75]);
        let (mut position, mut image) = (start, [0; 3]);
        cell.wrap(&mut position, &mut image);
        assert_eq!(image, [2, 0, -1]);
        for axis in 0..3 {
            assert!((cell.fractional(position)[axis] - [0.25, 1.5, 0.25][axis]).abs() < 1e-14);
            assert!((cell.unwrapped(position, image)[axis] - start[axis]).abs() < 1e-14);
        }
    }
}
