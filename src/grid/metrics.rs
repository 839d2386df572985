//! The faces and volumes of the cells of a mapped grid, from central differences of its coordinates.
//!
//! Each value is the same sum whichever box it is asked for in, so the bits do not depend on the layout.

use super::Geometry;
use crate::domain::{Global, Region};
use crate::math::Vector;
use ndarray::Array3;

/// The weights of `f[m] - f[-m]` in a first derivative, from m = 1.
pub fn first_derivative(radius: usize) -> &'static [f64] {
    match radius {
        1 => &[1.0 / 2.0],
        2 => &[2.0 / 3.0, -1.0 / 12.0],
        3 => &[3.0 / 4.0, -3.0 / 20.0, 1.0 / 60.0],
        _ => &[4.0 / 5.0, -1.0 / 5.0, 4.0 / 105.0, -1.0 / 280.0],
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Method {
    /// Of the differences.
    pub radius: usize,
    /// Whether those differences of a cell's faces add up to 0, so that a uniform stream stays uniform.
    /// Otherwise faces are plain cross products.
    pub is_closed: bool,
    /// Along these axes the differences narrow towards the first and the last point.
    pub one_sided: [bool; 3],
}

#[derive(Clone, Copy)]
pub struct Cell {
    /// By axis: the normal of a face, as long as the face is large.
    pub areas: [Vector<f64>; 3],
    /// Negative on a left-handed grid.
    pub volume: f64,
}

/// A vector at each point of a box.
struct Patch {
    region: Region<Global>,
    values: Vec<Vector<f64>>,
}

impl Patch {
    fn new(region: Region<Global>, value: impl Fn([i64; 3]) -> Vector<f64>) -> Self {
        Self { region, values: points(region).map(value).collect() }
    }

    #[inline(always)]
    fn at(&self, index: [i64; 3]) -> Vector<f64> {
        let Region { start, end, .. } = self.region;
        let [i, j, k] = [index[0] - start[0], index[1] - start[1], index[2] - start[2]];
        self.values[(i + (end[0] - start[0]) * (j + (end[1] - start[1]) * k)) as usize]
    }
}

fn points(region: Region<Global>) -> impl Iterator<Item = [i64; 3]> {
    region.rows().flat_map(move |[_, j, k]| (region.start[0]..region.end[0]).map(move |i| [i, j, k]))
}

#[inline(always)]
fn moved(mut index: [i64; 3], axis: usize, distance: i64) -> [i64; 3] {
    index[axis] += distance;
    index
}

/// Without a fused operation, which would be a call here.
#[inline(always)]
fn cross(Vector(a): Vector<f64>, Vector(b): Vector<f64>) -> Vector<f64> {
    Vector([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
}

#[inline(always)]
fn slope(radius: usize, at: impl Fn(i64) -> Vector<f64>) -> Vector<f64> {
    (1..).zip(first_derivative(radius)).fold(Vector([0.0; 3]), |sum, (m, &weight)| sum + (at(m) - at(-m)) * weight)
}

impl Method {
    fn reach(&self, geometry: &Geometry, times: usize) -> [usize; 3] {
        geometry.active().map(|is_active| times * self.radius * usize::from(is_active))
    }

    /// With an axis less, cross products are closed already.
    fn takes_curls(&self, geometry: &Geometry) -> bool {
        self.is_closed && geometry.active() == [true; 3]
    }

    /// The points whose coordinates the cells of `region` need.
    pub fn surroundings(&self, geometry: &Geometry, region: &Region<Global>) -> Region<Global> {
        region.grown(self.reach(geometry, 1 + usize::from(self.takes_curls(geometry))))
    }

    /// The cells of `region`, from x, y and z in its [`Self::surroundings`].
    pub fn cells(&self, geometry: &Geometry, region: &Region<Global>, [x, y, z]: &[Array3<f64>; 3]) -> Array3<Cell> {
        let values = x.iter().zip(y).zip(z).map(|((&x, &y), &z)| Vector([x, y, z])).collect();
        let places = Patch { region: self.surroundings(geometry, region), values };
        let takes_curls = self.takes_curls(geometry);
        let near = region.grown(self.reach(geometry, takes_curls.into()));
        let tangents = [0, 1, 2].map(|axis| Patch::new(near, |index| self.tangent(geometry, &places, axis, index)));
        let cell = |index: [i64; 3]| {
            let (own, origin) = (tangents.each_ref().map(|patch| patch.at(index)), places.at(index));
            // The symmetric form of Vinokur and Yee, about the point itself so that little is lost to rounding.
            let curl = |along: usize, across: usize| {
                slope(self.radius, |distance| {
                    let other = moved(index, along, distance);
                    cross(places.at(other) - origin, tangents[across].at(other))
                })
            };
            let area =
                |[b, c]: [usize; 2]| if takes_curls { (curl(b, c) - curl(c, b)) * 0.5 } else { cross(own[b], own[c]) };
            let normal = cross(own[1], own[2]);
            let volume = own[0][0] * normal[0] + own[0][1] * normal[1] + own[0][2] * normal[2];
            Cell { areas: [[1, 2], [2, 0], [0, 1]].map(area), volume }
        };
        Array3::from_shape_vec(region.shape(), points(*region).map(cell).collect()).expect("each point has a cell")
    }

    /// The derivative of the position with respect to an index.
    fn tangent(&self, geometry: &Geometry, places: &Patch, axis: usize, index: [i64; 3]) -> Vector<f64> {
        let (at, last) = (|distance| places.at(moved(index, axis, distance)), geometry.points[axis] as i64 - 1);
        match if self.one_sided[axis] { index[axis].min(last - index[axis]) } else { i64::MAX } {
            _ if last == 0 => Vector([0, 1, 2].map(|own| if own == axis { geometry.spacing[axis] } else { 0.0 })),
            0 if index[axis] == 0 => at(1) - at(0),
            0 => at(0) - at(-1),
            room => slope(self.radius.min(room.unsigned_abs() as usize), at),
        }
    }
}
