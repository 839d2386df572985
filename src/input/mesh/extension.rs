//! Coordinates beyond the ends of the grid. A period adds a fixed shift, and a boundary face reflects each line through
//! its last point.

use super::Mesh;
use crate::domain::{Global, Region};
use crate::error::Result;
use crate::input::document::refusal;
use crate::math::formula::AXES;
use ndarray::{Array3, Axis, concatenate};

/// Concatenates the arrays of boxes that follow each other along `axis`.
pub fn joined<T: Clone>(axis: usize, parts: &[Array3<T>]) -> Array3<T> {
    concatenate(Axis(2 - axis), &parts.iter().map(|part| part.view()).collect::<Vec<_>>()).expect("the boxes fit")
}

/// The parts of a `region` in each period of `axis`: the number of the period, and the part moved into the first.
pub fn by_period(region: &Region<Global>, axis: usize, points: i64) -> impl Iterator<Item = (i64, Region<Global>)> {
    let (start, end) = (region.start[axis], region.end[axis]);
    let part = move |shift: i64| region.along(axis, (start - shift).max(0), (end - shift).min(points));
    (start.div_euclid(points)..=(end - 1).div_euclid(points)).map(move |period| (period, part(period * points)))
}

impl Mesh {
    /// The values of a `coordinate` in any box, which may reach beyond the ends of the grid.
    pub(super) fn extended(&self, coordinate: usize, region: &Region<Global>) -> Result<Array3<f64>> {
        let geometry = &self.geometry;
        let leaves = |&axis: &usize| region.start[axis] < 0 || region.end[axis] > geometry.points[axis] as i64;
        let Some(axis) = (0..3).find(leaves) else { return self.inside(coordinate, region) };
        let (points, start, end) = (geometry.points[axis] as i64, region.start[axis], region.end[axis]);
        let between = |start, end| self.extended(coordinate, &region.along(axis, start, end));
        let parts: Result<Vec<_>> = if geometry.ends.bounded[axis] {
            let reflected = |(start, end, edge): (i64, i64, Option<i64>)| {
                let Some(edge) = edge else { return between(start, end) };
                let mut image = between(2 * edge + 1 - end, 2 * edge + 1 - start)?;
                image.invert_axis(Axis(2 - axis));
                Ok(-image + &(between(edge, edge + 1)? * 2.0))
            };
            let spans = [(start, end.min(0), Some(0)), (start.max(0), end.min(points), None)];
            let spans = spans.into_iter().chain([(start.max(points), end, Some(points - 1))]);
            spans.filter(|(start, end, _)| start < end).map(reflected).collect()
        } else {
            let shifted =
                |(period, part)| Ok(self.extended(coordinate, &part)? + period as f64 * self.shifts[axis][coordinate]);
            by_period(region, axis, points).map(shifted).collect()
        };
        Ok(joined(axis, &parts?))
    }

    fn inside(&self, coordinate: usize, region: &Region<Global>) -> Result<Array3<f64>> {
        let values = self.coordinates[coordinate].values(coordinate, &self.geometry, region);
        let values = values.map_err(|error| error.at_key(self.key(coordinate)))?;
        let Some(((k, j, i), value)) = values.indexed_iter().find(|(_, value)| !value.is_finite()) else {
            return Ok(values);
        };
        let place = self.geometry.describe([0, 1, 2].map(|axis| region.start[axis] as usize + [i, j, k][axis]));
        Err(refusal(&self.key(coordinate), format!("the value {value} at {place} is not finite")))
    }

    /// Finds what a period adds to each coordinate. Three lines along each periodic axis must agree on that.
    pub(super) fn find_shifts(&self) -> Result<[[f64; 3]; 3]> {
        let (geometry, mut shifts) = (&self.geometry, [[0.0; 3]; 3]);
        for axis in (0..3).filter(|&axis| geometry.active()[axis] && !geometry.ends.bounded[axis]) {
            let starts =
                [0, 2, 5].map(|part| Region::sized(geometry.points.map(|count| part * (count - 1) / 5), [1; 3]));
            let line = |coordinate: usize, start: &Region<Global>| self.period_shift(coordinate, axis, start);
            let measured = (0..3).map(|coordinate| starts.iter().map(|start| line(coordinate, start)).collect());
            let measured: Vec<Vec<(f64, f64)>> = measured.collect::<Result<_>>()?;
            let step = measured.iter().flatten().fold(0.0, |most: f64, &(_, step)| most.max(step));
            for (coordinate, lines) in measured.iter().enumerate() {
                let (shift, _) = lines[0];
                if let Some((other, _)) = lines.iter().find(|(other, _)| (other - shift).abs() > 0.1 * step)
                    && !self.one_sided[axis]
                {
                    let (name, along) = (AXES[coordinate], AXES[axis]);
                    let adds = format!("adds {shift} to {name} on one line and {other} on another");
                    let message = format!("a period along {along} {adds}; give boundary.{along}, or a periodic grid");
                    return Err(refusal(&self.key(coordinate), message));
                }
                shifts[axis][coordinate] = if shift.abs() < 1e-6 * step { 0.0 } else { shift };
            }
        }
        Ok(shifts)
    }

    /// What a period adds to a `coordinate` on the line through `point`, and the first step along that line.
    fn period_shift(&self, coordinate: usize, axis: usize, point: &Region<Global>) -> Result<(f64, f64)> {
        let (source, points) = (&self.coordinates[coordinate], self.geometry.points[axis] as i64);
        let between = |start, end| self.inside(coordinate, &point.along(axis, start, end));
        let half = (points / 2).min(8);
        let first: Vec<_> = between(0, half.max(2))?.into_iter().collect();
        let step = (first[1] - first[0]).abs();
        if source.points().is_none_or(|held| held[axis] as i64 != points) {
            return Ok((between(points, points + 1)?[[0; 3]] - first[0], step));
        }
        // The shift is the one that makes the highest-order finite difference across the periodic end 0.
        let values = between(points - half, points)?.into_iter().chain(first.iter().copied());
        let (mut weight, mut sum, mut before) = (1.0, 0.0, 0.0);
        for (n, value) in (0..2 * half).zip(values) {
            (sum, before) = (sum + weight * (value - first[0]), before + if n < half { weight } else { 0.0 });
            weight *= (n + 1 - 2 * half) as f64 / (n + 1) as f64;
        }
        Ok((if half == 1 { points as f64 * (first[1] - first[0]) } else { sum / before }, step))
    }
}
