//! The coordinates and the metrics of any box. A ghost beyond a periodic end has those of its image, bit for bit.

use super::Mesh;
use super::extension::{by_period, joined};
use crate::domain::{Global, Region};
use crate::error::{Error, Result};
use crate::grid::Mapping;
use crate::grid::metrics::{CellMetrics, MetricScheme};
use crate::input::document::refusal;
use ndarray::{Array3, Axis};

type Values<'a, T> = &'a dyn Fn(&Region<Global>) -> Result<Array3<T>>;

impl Mesh {
    /// Extends `values`, which gives boxes within the first period, to any `region`. Along a bounded axis for which
    /// `repeats` holds, the values at the ends are repeated.
    fn wrapped<T: Clone>(&self, region: &Region<Global>, repeats: [bool; 3], values: Values<T>) -> Result<Array3<T>> {
        let (geometry, grid) = (&self.geometry, self.geometry.region());
        let leaves = |axis: usize| region.start[axis] < 0 || region.end[axis] > grid.end[axis];
        let Some(axis) = (0..3).find(|&axis| leaves(axis) && (repeats[axis] || !geometry.ends.bounded[axis])) else {
            return values(region);
        };
        if !geometry.ends.bounded[axis] {
            let parts = by_period(region, axis, grid.end[axis]).map(|(_, part)| self.wrapped(&part, repeats, values));
            return Ok(joined(axis, &parts.collect::<Result<Vec<_>>>()?));
        }
        let (start, end) = (region.clamped(&grid).start[axis], region.clamped(&grid).end[axis]);
        let clamped = |index: i64| (index.clamp(start, end - 1) - start) as usize;
        let nearest: Vec<_> = (region.start[axis]..region.end[axis]).map(clamped).collect();
        Ok(self.wrapped(&region.along(axis, start, end), repeats, values)?.select(Axis(2 - axis), &nearest))
    }

    pub fn coordinate(&self, coordinate: usize, region: &Region<Global>) -> Result<Array3<f64>> {
        self.wrapped(region, [false; 3], &|part| self.extended(coordinate, part))
    }

    /// The metrics before they are corrected for handedness and checked.
    pub(super) fn raw_cells(&self, region: &Region<Global>, scheme: MetricScheme) -> Result<Array3<CellMetrics>> {
        let around = scheme.surroundings(&self.geometry, region);
        let [x, y, z] = [0, 1, 2].map(|coordinate| self.extended(coordinate, &around));
        Ok(scheme.cells(&self.geometry, region, &[x?, y?, z?]))
    }

    /// The metrics of a `region`, from differences of this `radius`; see [`MetricScheme::is_closed`]. A ghost cell that is
    /// folded over gets an infinite volume.
    pub fn cells(&self, region: &Region<Global>, radius: usize, is_closed: bool) -> Result<Array3<CellMetrics>> {
        let (scheme, sign) = (MetricScheme { radius, is_closed, one_sided: self.one_sided }, self.handedness);
        self.wrapped(region, self.one_sided, &|part| {
            let mut cells = self.raw_cells(part, scheme)?;
            for ((k, j, i), cell) in cells.indexed_iter_mut() {
                *cell = CellMetrics { areas: cell.areas.map(|area| area * sign), volume: cell.volume * sign };
                let index = [0, 1, 2].map(|axis| part.start[axis] + [i, j, k][axis] as i64);
                match (cell.volume.is_normal() && cell.volume > 0.0, self.geometry.region().contains(index)) {
                    (true, _) => {}
                    (false, true) => return Err(self.folded(index)),
                    (false, false) => cell.volume = f64::INFINITY,
                }
            }
            Ok(cells)
        })
    }

    /// The spacings along a stretched `axis`, at the points of one line of the `region`.
    pub fn spacings(&self, axis: usize, region: &Region<Global>, radius: usize) -> Result<Array3<f64>> {
        let line = Region::sized([0; 3], [1; 3]).along(axis, region.start[axis], region.end[axis]);
        let points = [0, 1, 2].map(|other| if other == axis { self.geometry.points[other] } else { 1 });
        let spacing = [0, 1, 2].map(|other| if other == axis { self.geometry.spacing[other] } else { 1.0 });
        let alone = Self { geometry: crate::grid::GridGeometry { points, spacing, ..self.geometry }, ..self.clone() };
        Ok(alone.cells(&line, radius, false)?.map(|cell| cell.volume))
    }

    pub(super) fn find_handedness(&self) -> Result<f64> {
        if !matches!(self.mapping, Mapping::Curved) {
            return Ok(1.0);
        }
        let middle = Region::sized(self.geometry.points.map(|points| points / 2), [1; 3]);
        let scheme = MetricScheme { radius: 1, is_closed: false, one_sided: self.one_sided };
        let cell = self.raw_cells(&middle, scheme)?[[0; 3]];
        if cell.volume.is_normal() { Ok(cell.volume.signum()) } else { Err(self.folded(middle.start)) }
    }

    fn folded(&self, index: [i64; 3]) -> Error {
        let place = self.geometry.describe(index.map(|along| along as usize));
        let rule = "the grid must be smooth, and its lines must not cross";
        refusal("grid", format!("the cell at {place} is folded over or flat; {rule}"))
    }
}
