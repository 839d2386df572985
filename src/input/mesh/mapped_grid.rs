//! The coordinates of a grid that may have a mesh.

use super::Mesh;
use crate::domain::{Global, Region};
use crate::error::Result;
use crate::grid::GridGeometry;
use ndarray::Array3;

/// Where the points of a grid lie, whether it is mapped or not.
#[derive(Clone, Copy)]
pub struct MappedGrid<'a> {
    pub geometry: GridGeometry,
    pub mesh: Option<&'a Mesh>,
}

impl MappedGrid<'_> {
    pub fn coordinates(&self, region: &Region<Global>) -> Result<[Array3<f64>; 3]> {
        let uniform = |axis: usize| {
            let index = |(k, j, i)| region.start[axis] + [i, j, k][axis] as i64;
            Array3::from_shape_fn(region.shape(), |point| {
                self.geometry.origin[axis] + index(point) as f64 * self.geometry.spacing[axis]
            })
        };
        let [x, y, z] =
            [0, 1, 2].map(|axis| self.mesh.map_or_else(|| Ok(uniform(axis)), |mesh| mesh.coordinate(axis, region)));
        Ok([x?, y?, z?])
    }
}
