//! Finds the point of a curved grid that is nearest to a position.

use super::Mesh;
use crate::domain::Region;
use crate::error::Result;
use crate::grid::metrics::MetricScheme;

impl Mesh {
    pub fn position(&self, point: [usize; 3]) -> Result<[f64; 3]> {
        let [x, y, z] = [0, 1, 2].map(|axis| self.extended(axis, &Region::sized(point, [1; 3])).map(|one| one[[0; 3]]));
        Ok([x?, y?, z?])
    }

    /// Up to nine evenly spread points along each axis, each as its index and its position.
    pub(super) fn sample(&self) -> Result<Vec<([usize; 3], [f64; 3])>> {
        let points = self.geometry.points;
        let counts = points.map(|count| count.min(9));
        let spread =
            |part: Region<_>| [0, 1, 2].map(|a| part.start[a] as usize * (points[a] - 1) / (counts[a] - 1).max(1));
        let all = Region::<crate::domain::Global>::sized([0; 3], counts).tiles([1; 3]).map(spread);
        all.map(|point| Ok((point, self.position(point)?))).collect()
    }

    /// For each of the `places`, the index of the point within half a cell of it, or `None` outside the grid.
    pub fn nearest(&self, places: &[[f64; 3]]) -> Result<Vec<Option<[usize; 3]>>> {
        /// Where the grid bends back on itself, the nearest sample may lead to the wrong side.
        const STARTS: usize = 8;
        let (mut sample, active) = (self.sample()?, self.geometry.active());
        let nearest = |wanted: &[f64; 3]| {
            let distance =
                |place: &[f64; 3]| (0..3).filter(|&a| active[a]).map(|a| (place[a] - wanted[a]).powi(2)).sum::<f64>();
            sample.sort_by(|(_, a), (_, b)| distance(a).total_cmp(&distance(b)));
            let mut searches = sample.iter().take(STARTS).map(|(start, _)| self.newton_search(*start, *wanted));
            searches.find_map(Result::transpose).transpose()
        };
        places.iter().map(nearest).collect()
    }

    /// Newton's method on the indices. The limit on its steps shrinks, so that it cannot cycle.
    fn newton_search(&self, mut point: [usize; 3], wanted: [f64; 3]) -> Result<Option<[usize; 3]>> {
        let (geometry, scheme) = (&self.geometry, MetricScheme { radius: 1, is_closed: false, one_sided: [true; 3] });
        let mut longest = geometry.points.map(|points| points as f64 / 4.0);
        for round in 0..100 {
            let (cell, place) = (self.raw_cells(&Region::sized(point, [1; 3]), scheme)?[[0; 3]], self.position(point)?);
            // The gradient of an index is the area vector of its axis over the volume of the cell.
            let swept = |axis: usize| (0..3).map(|a| cell.areas[axis][a] * (wanted[a] - place[a])).sum::<f64>();
            let steps = [0, 1, 2].map(|axis| if geometry.active()[axis] { swept(axis) / cell.volume } else { 0.0 });
            // Between two cells of unequal size, a place may be more than half a cell from both.
            if steps.iter().all(|step| step.abs() <= if round < 90 { 0.5 } else { 1.0 }) {
                return Ok(Some(point));
            }
            point = [0, 1, 2].map(|axis| {
                let step = steps[axis].clamp(-longest[axis] - 1.0, longest[axis] + 1.0);
                ((point[axis] as f64 + step).round() as usize).min(geometry.points[axis] - 1)
            });
            longest = longest.map(|step| 0.85 * step);
        }
        Ok(None)
    }
}
