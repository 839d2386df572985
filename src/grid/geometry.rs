//! Where the points of a grid lie.

use super::GridPoint;
use crate::domain::{Global, Region};
use crate::math::Real;
use crate::math::formula::{AXES, PointBox};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// Point `i` along an axis lies at `origin + i * spacing`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GridGeometry {
    /// The number of axes that arrays in files have. The others have one point.
    pub dimensions: usize,
    pub points: [usize; 3],
    pub spacing: [f64; 3],
    pub origin: [f64; 3],
    pub ends: Ends,
    /// Whether `origin` and `spacing` give only computational coordinates, which a [`Mapping`] takes to positions.
    pub is_mapped: bool,
}

/// The physical positions of the points.
#[derive(Clone, Debug, Default)]
pub enum Mapping {
    #[default]
    Uniform,
    /// For each axis, the coordinates along it, unless they are uniform.
    Stretched([Option<Arc<[f64]>>; 3]),
    /// The coordinates are fields.
    Curved,
}

impl Mapping {
    /// The coordinate of a layer along `axis`. A layer of a curved grid has none, and gives its index.
    pub fn coordinate(&self, geometry: &GridGeometry, axis: usize, index: usize) -> f64 {
        match self {
            Self::Curved => index as f64,
            Self::Stretched(lines) if let Some(line) = &lines[axis] => line[index],
            _ => geometry.coordinate(axis, index),
        }
    }

    /// The name of an axis in output files.
    pub fn name(&self, axis: usize) -> &'static str {
        if matches!(self, Self::Curved) { INDICES[axis] } else { AXES[axis] }
    }
}

pub const INDICES: [&str; 3] = ["i", "j", "k"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ends {
    /// Whether each axis ends in two faces. Otherwise it is periodic.
    pub bounded: [bool; 3],
    /// For each axis, the points of the absorbing layers below and above the grid. They are computed and checkpointed,
    /// but not shown. The points below have negative indices.
    pub layers: [[usize; 2]; 3],
}

impl GridGeometry {
    /// An f32 holds every index up to this one exactly.
    pub const MOST_POINTS_PER_AXIS: u64 = 1 << 24;
    /// The status has 48 bits for the index of a value that is not finite.
    pub const MOST_POINTS: u64 = 1 << 48;

    /// A periodic grid whose coordinates are its indices.
    pub fn unit(dimensions: usize, points: [usize; 3]) -> Self {
        Self { dimensions, points, spacing: [1.0; 3], origin: [0.0; 3], ends: Ends::default(), is_mapped: false }
    }

    /// The axes with more than one point. Along any other nothing varies, so it has no ghosts and no derivatives.
    pub fn active(&self) -> [bool; 3] {
        self.points.map(|length| length > 1)
    }

    pub fn spacings(&self) -> impl Iterator<Item = f64> {
        (0..3).filter(|&axis| self.active()[axis]).map(|axis| self.spacing[axis])
    }

    /// The smallest spacing of the active axes, or the spacing along x if the grid is one point.
    pub fn smallest_spacing(&self) -> f64 {
        self.spacings().reduce(f64::min).unwrap_or(self.spacing[0])
    }

    pub fn cell_volume(&self) -> f64 {
        self.spacing[..self.dimensions].iter().product()
    }

    pub fn count(&self) -> usize {
        self.points.iter().product()
    }

    pub fn region(&self) -> Region<Global> {
        Region::sized([0; 3], self.points)
    }

    pub fn with_layers(&self) -> Region<Global> {
        let layers = |side: usize| self.ends.layers.map(|both| both[side] as i64);
        Region::new(layers(0).map(|low| -low), [0, 1, 2].map(|axis| self.points[axis] as i64 + layers(1)[axis]))
    }

    /// The number of spacings in a period, or from the first point to the last.
    pub fn intervals(&self, axis: usize) -> usize {
        self.points[axis] - usize::from(self.ends.bounded[axis])
    }

    pub fn length(&self, axis: usize) -> f64 {
        self.intervals(axis) as f64 * self.spacing[axis]
    }

    pub fn coordinate(&self, axis: usize, index: usize) -> f64 {
        self.origin[axis] + index as f64 * self.spacing[axis]
    }

    pub fn points_of(&self, region: &Region<Global>) -> PointBox {
        let along =
            |axis: usize| (region.start[axis]..region.end[axis]).map(|i| self.coordinate(axis, i as usize)).collect();
        PointBox::rectilinear(region.start.map(|index| index as usize), [0, 1, 2].map(along))
    }

    /// The fraction of a point's cell that lies inside the grid: a half for each boundary face that the point lies on.
    /// Only the `faces` that are marked, by axis and side, count.
    pub fn share_of_cell<R: Real>(&self, point: &impl GridPoint<Real = R>, faces: [[bool; 2]; 3]) -> R {
        let marked =
            (0..6).map(|n| (n / 2, n % 2)).filter(|&(axis, side)| self.ends.bounded[axis] && faces[axis][side]);
        marked.fold(R::of(1.0), |share, (axis, side)| {
            let distance = (point.index(axis) - R::of((side * (self.points[axis] - 1)) as f64)).abs();
            R::select(distance.less(R::of(0.5)), R::of(0.5) * share, share)
        })
    }

    /// The shape of a field in a file: (nz, ny, nx), (ny, nx) or (nx).
    pub fn array_shape(&self) -> Vec<usize> {
        self.points[..self.dimensions].iter().rev().copied().collect()
    }

    /// Names a point for a message, with its position unless the grid is mapped.
    pub fn describe(&self, index: [usize; 3]) -> String {
        self.describe_at(index, None)
    }

    /// Names a point, with its position on a mapped grid if that is `known`.
    pub(super) fn describe_at(&self, index: [usize; 3], known: Option<[f64; 3]>) -> String {
        let uniform = (!self.is_mapped).then(|| [0, 1, 2].map(|axis| self.coordinate(axis, index[axis])));
        let Some(position) = known.or(uniform) else { return format!("index {:?}", &index[..self.dimensions]) };
        let position: Vec<_> = position[..self.dimensions].iter().map(|value| format!("{value:.6}")).collect();
        format!("index {:?}, position [{}]", &index[..self.dimensions], position.join(", "))
    }
}
