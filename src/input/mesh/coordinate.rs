//! The source of one coordinate of a mesh, within the ends of the grid.

use crate::domain::{Global, Region};
use crate::error::{Error, Result};
use crate::grid::GridGeometry;
use crate::input::array::{self, BinaryArray};
use crate::math::formula::{AXES, Formula};
use ndarray::{Array3, s};
use std::path::Path;
use std::sync::Arc;

/// The source of a coordinate. An array may have one point along an axis, or repeat the first point of a periodic one.
#[derive(Clone, Debug)]
pub enum Coordinate {
    Uniform,
    /// A formula of the uniform coordinates.
    Formula(Formula),
    File(BinaryArray),
    Memory(Arc<Array3<f64>>),
}

/// Whether an array may have this number of `points` along `axis`.
pub fn fits(geometry: &GridGeometry, axis: usize, points: usize) -> bool {
    points == geometry.points[axis] || (geometry.active()[axis] && points == geometry.intervals(axis) + 1)
}

impl Coordinate {
    /// Opens the `coordinate` with this number in a `.npy` file, or in a mesh of OpenCFD-SCU.
    pub fn open(path: &Path, coordinate: usize, geometry: &GridGeometry) -> Result<Self> {
        let points = |shape: &[usize]| {
            let points = match *shape {
                [length] => [0, 1, 2].map(|axis| if axis == coordinate { length } else { 1 }),
                [ny, nx] => [nx, ny, 1],
                [nz, ny, nx] => [nx, ny, nz],
                _ => [0; 3],
            };
            if (0..3).all(|axis| points[axis] == 1 || fits(geometry, axis, points[axis])) {
                return Ok(points);
            }
            let (wanted, axis, length) = (geometry.array_shape(), AXES[coordinate], geometry.points[coordinate]);
            Err(Error::input(format!(
                "the array has the shape {shape:?}, but the grid needs {wanted:?}, or [{length}] for a stretched {axis}"
            )))
        };
        array::binary(path, AXES[coordinate], geometry.points, &points).map(Self::File)
    }

    /// The size of the array, if the coordinate comes from one.
    pub fn points(&self) -> Option<[usize; 3]> {
        match self {
            Self::File(array) => Some(array.points),
            Self::Memory(array) => Some([2, 1, 0].map(|axis| array.shape()[axis])),
            Self::Uniform | Self::Formula(_) => None,
        }
    }

    /// Whether the coordinate varies along `axis`. A uniform coordinate counts as not varying.
    pub fn varies_along(&self, axis: usize, geometry: &GridGeometry) -> bool {
        match self {
            Self::Formula(formula) => geometry.active()[axis] && formula.varies_along(axis),
            _ => self.points().is_some_and(|points| points[axis] > 1),
        }
    }

    /// The values in a `region` within the grid, if this is the source of the `coordinate` with that number.
    pub fn values(&self, coordinate: usize, geometry: &GridGeometry, region: &Region<Global>) -> Result<Array3<f64>> {
        let stored = self.points().map_or(*region, |points| region.clamped(&Region::sized([0; 3], points)));
        let span = |axis: usize| stored.start[axis] as usize..stored.end[axis] as usize;
        let values = match self {
            Self::Uniform => geometry.points_of(region).coordinates[coordinate].clone(),
            Self::Formula(formula) => return Ok(formula.evaluate(&geometry.points_of(region), coordinate as u64)),
            Self::File(array) => array.read(&stored)?,
            Self::Memory(array) => array.slice(s![span(2), span(1), span(0)]).to_owned(),
        };
        Ok(values.broadcast(region.shape()).expect("each axis is whole or 1").as_standard_layout().into_owned())
    }
}
