//! The metric terms of a mapped grid: the faces and volumes of its cells, from central differences of its coordinates.
//!
//! Each value is the same sum whichever box it is asked for in, so the bits do not depend on the layout.

use super::GridGeometry;
use super::operators::moved;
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

/// A point of a boundary face lies on a sharp edge if its cell's face is below this fraction of the next inner one.
/// The differences along the wall then nearly cancel, as on the trailing edge of an airfoil.
pub const SHARP_EDGE: f64 = 0.25;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MetricScheme {
    /// The reach of the differences.
    pub radius: usize,
    /// Whether the differences of a cell's face vectors add up to 0 (the metric identities), so that a uniform stream
    /// stays uniform. Otherwise the faces are plain cross products of the tangents.
    pub is_closed: bool,
    /// Along these axes the differences narrow towards the first and the last point.
    pub one_sided: [bool; 3],
}

#[derive(Clone, Copy)]
pub struct CellMetrics {
    /// For each axis, the normal of the face across it, which is as long as the face is large.
    pub areas: [Vector<f64>; 3],
    /// The volume, which is negative on a left-handed grid.
    pub volume: f64,
}

/// A vector at each point of a box.
struct VectorPatch {
    region: Region<Global>,
    values: Vec<Vector<f64>>,
}

impl VectorPatch {
    fn new(region: Region<Global>, value: impl Fn([i64; 3]) -> Vector<f64>) -> Self {
        Self { region, values: region.points().map(value).collect() }
    }

    #[inline(always)]
    fn at(&self, index: [i64; 3]) -> Vector<f64> {
        self.values[self.region.position(index)]
    }
}

/// The cross product without fused multiply-adds, which would be library calls here.
#[inline(always)]
fn cross(Vector(a): Vector<f64>, Vector(b): Vector<f64>) -> Vector<f64> {
    Vector([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])
}

#[inline(always)]
fn slope(radius: usize, at: impl Fn(i64) -> Vector<f64>) -> Vector<f64> {
    (1..).zip(first_derivative(radius)).fold(Vector([0.0; 3]), |sum, (m, &weight)| sum + (at(m) - at(-m)) * weight)
}

#[inline(always)]
fn dot(Vector(a): Vector<f64>, Vector(b): Vector<f64>) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

#[inline(always)]
fn triple_product([a, b, c]: [Vector<f64>; 3]) -> f64 {
    dot(a, cross(b, c))
}

/// The `volume` of a cell on a face across `axis`, given its `tangents` and those of the `inner` point next to it. On a
/// [`SHARP_EDGE`] the tangents give almost no volume, so half the volume of the inner cell is taken.
fn volume_on_face(volume: f64, axis: usize, tangents: [Vector<f64>; 3], inner: [Vector<f64>; 3]) -> f64 {
    let area = |spanning: [Vector<f64>; 3]| {
        let normal = cross(spanning[(axis + 1) % 3], spanning[(axis + 2) % 3]);
        dot(normal, normal).sqrt()
    };
    if area(tangents) < SHARP_EDGE * area(inner) { 0.5 * triple_product(inner) } else { volume }
}

impl MetricScheme {
    fn reach(&self, geometry: &GridGeometry, times: usize) -> [usize; 3] {
        geometry.active().map(|is_active| times * self.radius * usize::from(is_active))
    }

    /// Whether faces are computed in curl form. In 2D the cross products already satisfy the metric identities.
    fn takes_curls(&self, geometry: &GridGeometry) -> bool {
        self.is_closed && geometry.active() == [true; 3]
    }

    /// Whether the grid is continued beyond the ends of `axis` by reflection through its last points.
    fn reflects(&self, geometry: &GridGeometry, axis: usize) -> bool {
        self.is_closed && geometry.ends.bounded[axis] && !self.one_sided[axis]
    }

    /// The points whose tangents the cells of `region` need. A ghost's cell also needs the face that it lies beyond.
    fn neighbourhood(&self, geometry: &GridGeometry, region: &Region<Global>) -> Region<Global> {
        let near = region.grown(self.reach(geometry, self.takes_curls(geometry).into()));
        (0..3).filter(|&axis| self.reflects(geometry, axis)).fold(near, |near, axis| {
            near.along(axis, near.start[axis].min(geometry.points[axis] as i64 - 2), near.end[axis].max(2))
        })
    }

    /// The points whose coordinates the cells of `region` need.
    pub fn surroundings(&self, geometry: &GridGeometry, region: &Region<Global>) -> Region<Global> {
        self.neighbourhood(geometry, region).grown(self.reach(geometry, 1))
    }

    /// The cells of `region`, from x, y and z in its [`Self::surroundings`].
    pub fn cells(
        &self,
        geometry: &GridGeometry,
        region: &Region<Global>,
        [x, y, z]: &[Array3<f64>; 3],
    ) -> Array3<CellMetrics> {
        let values = x.iter().zip(y).zip(z).map(|((&x, &y), &z)| Vector([x, y, z])).collect();
        let positions = VectorPatch { region: self.surroundings(geometry, region), values };
        let takes_curls = self.takes_curls(geometry);
        let near = self.neighbourhood(geometry, region);
        let tangents =
            [0, 1, 2].map(|axis| VectorPatch::new(near, |index| self.tangent(geometry, &positions, axis, index)));
        let tangents_at = |index| tangents.each_ref().map(|patch| patch.at(index));
        let reflecting: Vec<_> = (0..3).filter(|&axis| self.reflects(geometry, axis)).collect();
        // The symmetric form of Vinokur and Yee, about the point itself so that little is lost to rounding.
        let potential = |origin: Vector<f64>, across: usize, index: [i64; 3]| {
            let (position, tangent) = (positions.at(index), tangents[across].at(index));
            // Beyond a face the potential is reflected through its value there, as the coordinates are. Then the faces
            // of the half cell at a wall add up to 0 too.
            reflecting.iter().filter(|&&axis| axis != across).fold(cross(position - origin, tangent), |sum, &axis| {
                match index[axis].clamp(0, geometry.points[axis] as i64 - 1) - index[axis] {
                    0 => sum,
                    distance => {
                        let foot = moved(index, axis, distance);
                        sum - cross(position - positions.at(foot), tangent - tangents[across].at(foot)) * 2.0
                    }
                }
            })
        };
        let cell = |index: [i64; 3]| {
            let (here, origin) = (tangents_at(index), positions.at(index));
            let curl = |along: usize, across: usize| {
                slope(self.radius, |distance| potential(origin, across, moved(index, along, distance)))
            };
            let area = |[b, c]: [usize; 2]| {
                if takes_curls { (curl(b, c) - curl(c, b)) * 0.5 } else { cross(here[b], here[c]) }
            };
            let volume = reflecting.iter().fold(triple_product(here), |volume, &axis| match index[axis] {
                0 => volume_on_face(volume, axis, here, tangents_at(moved(index, axis, 1))),
                last if last == geometry.points[axis] as i64 - 1 => {
                    volume_on_face(volume, axis, here, tangents_at(moved(index, axis, -1)))
                }
                _ => volume,
            });
            CellMetrics { areas: [[1, 2], [2, 0], [0, 1]].map(area), volume }
        };
        Array3::from_shape_vec(region.shape(), region.points().map(cell).collect()).expect("each point has a cell")
    }

    /// The derivative of the position with respect to an index.
    fn tangent(&self, geometry: &GridGeometry, positions: &VectorPatch, axis: usize, index: [i64; 3]) -> Vector<f64> {
        let (at, last) = (|distance| positions.at(moved(index, axis, distance)), geometry.points[axis] as i64 - 1);
        match if self.one_sided[axis] { index[axis].min(last - index[axis]) } else { i64::MAX } {
            _ if last == 0 => Vector([0, 1, 2].map(|a| if a == axis { geometry.spacing[axis] } else { 0.0 })),
            0 if index[axis] == 0 => at(1) - at(0),
            0 => at(0) - at(-1),
            room => slope(self.radius.min(room.unsigned_abs() as usize), at),
        }
    }
}
