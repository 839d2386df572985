//! Carries a field from one grid to another by Lagrange interpolation, one axis at a time.
//!
//! Each value is the same sum in whichever box it is computed, so its bits do not depend on the layout.

use crate::domain::{Global, Region};
use crate::error::{Error, Result};
use crate::grid::GridGeometry;
use crate::input::ensure;
use crate::input::mesh::{by_period, joined};
use crate::math::formula::AXES;
use ndarray::{Array3, Axis};

/// The nodes of the Lagrange polynomial. Six give sixth order, like the difference operators.
const NODES: i64 = 6;
/// The most points of the source that are held at a time.
const LARGEST_SOURCE: usize = 1 << 21;
/// A point this near to one of the source's, in spacings of the source, takes the value of that point.
const COINCIDENT: f64 = 1e-7;

type ReadBox<'a> = &'a dyn Fn(&Region<Global>) -> Result<Array3<f64>>;

pub struct Remesh {
    source: GridGeometry,
    target: GridGeometry,
}

/// The weights of the source's points from `first` on, which may lie in other periods.
struct Interpolant {
    first: i64,
    weights: Vec<f64>,
}

impl Remesh {
    /// The target's box must be the source's, or a whole number of them, along the periodic axes that both
    /// vary on. Along a bounded one it must lie within the source's.
    pub fn new(source: GridGeometry, target: GridGeometry) -> Result<Self> {
        let is_placed = |a: usize| source.spacing[a] > 0.0 && source.coordinate(a, source.points[a]).is_finite();
        ensure((0..3).all(is_placed), "its points do not rise in finite steps")?;
        for axis in (0..3).filter(|&axis| source.active()[axis] && target.active()[axis]) {
            let (old, new) = (source.length(axis), target.length(axis));
            let last = |grid: &GridGeometry| grid.coordinate(axis, grid.points[axis] - 1);
            let beyond = (source.origin[axis] - target.origin[axis]).max(last(&target) - last(&source));
            let is_outside = target.ends.bounded[axis] && beyond > COINCIDENT * source.spacing[axis];
            ensure(!is_outside, format_args!("this grid reaches {beyond} beyond its own along {}", AXES[axis]))?;
            let periods = (new / old).round().clamp(1.0, target.points[axis] as f64);
            if !target.ends.bounded[axis] && (new / old / periods - 1.0).abs() > 1e-6 {
                return Err(Error::input(format!(
                    "its box has the length {old:?} along {}, but this one has {new:?}; a periodic field fits only the \
                     same length or a multiple of it, with at least one point for each period",
                    AXES[axis]
                )));
            }
        }
        Ok(Self { source, target })
    }

    /// Interpolates to a `piece` of the target grid.
    pub fn values(&self, piece: &Region<Global>, read: ReadBox) -> Result<Array3<f64>> {
        let along = |axis: usize| (piece.start[axis]..piece.end[axis]).map(move |i| self.nodes(axis, i as usize));
        let nodes = [0, 1, 2].map(|axis| along(axis).collect::<Vec<_>>());
        let start = nodes.each_ref().map(|nodes| nodes.iter().map(|nodes| nodes.first).min().unwrap_or(0));
        let end_of = |nodes: &Interpolant| nodes.first + nodes.weights.len() as i64;
        let end = nodes.each_ref().map(|nodes| nodes.iter().map(end_of).max().unwrap_or(0));
        let needed = Region::<Global>::new(start, end);
        // The x axis is split last, as files store its rows contiguously.
        let divisible = (0..3).filter(|&a| piece.size()[a] > 1).max_by_key(|&a| (a > 0, needed.size()[a]));
        if let Some(axis) = divisible.filter(|_| needed.volume() > LARGEST_SOURCE) {
            let (first, middle, end) = (piece.start[axis], (piece.start[axis] + piece.end[axis]) / 2, piece.end[axis]);
            let half = |start, end| self.values(&piece.along(axis, start, end), read);
            return Ok(joined(axis, &[half(first, middle)?, half(middle, end)?]));
        }
        let source = self.periodic(&needed, read)?;
        Ok((0..3).rev().fold(source, |values, axis| interpolated(values, Axis(2 - axis), &nodes[axis], start[axis])))
    }

    fn nodes(&self, axis: usize, index: usize) -> Interpolant {
        let Self { source, target } = self;
        if !source.active()[axis] {
            return Interpolant { first: 0, weights: vec![1.0] };
        }
        let shift = ((target.origin[axis] - source.origin[axis]) / source.spacing[axis]) % source.points[axis] as f64;
        let place = shift + index as f64 * (target.spacing[axis] / source.spacing[axis]);
        if (place - place.round()).abs() < COINCIDENT {
            return Interpolant { first: place.round() as i64, weights: vec![1.0] };
        }
        let (mut first, mut count) = (place.floor() as i64 + 1 - NODES / 2, NODES);
        if target.ends.bounded[axis] {
            count = count.min(source.points[axis] as i64);
            first = first.clamp(0, source.points[axis] as i64 - count);
        }
        let factor = |node: i64, other: i64| (place - (first + other) as f64) / (node - other) as f64;
        let weight = |node| (0..count).filter(|&other| other != node).map(|other| factor(node, other)).product();
        Interpolant { first, weights: (0..count).map(weight).collect() }
    }

    /// Reads a `region` of the source's periodic continuation.
    fn periodic(&self, region: &Region<Global>, read: ReadBox) -> Result<Array3<f64>> {
        let points = self.source.points.map(|count| count as i64);
        let leaves = |&axis: &usize| region.start[axis] < 0 || region.end[axis] > points[axis];
        let Some(axis) = (0..3).find(leaves) else { return read(region) };
        let parts = by_period(region, axis, points[axis]).map(|(_, part)| self.periodic(&part, read));
        Ok(joined(axis, &parts.collect::<Result<Vec<_>>>()?))
    }
}

/// Interpolates along one `axis`, on which `values` starts at the source's index `start`.
fn interpolated(values: Array3<f64>, axis: Axis, nodes: &[Interpolant], start: i64) -> Array3<f64> {
    let is_itself = |(nodes, index): (&Interpolant, i64)| nodes.first == index && nodes.weights.len() == 1;
    if nodes.iter().zip(start..).all(is_itself) {
        return values;
    }
    let mut shape = values.raw_dim();
    shape[axis.index()] = nodes.len();
    // Unlike +0, -0 leaves the bits of whatever is added to it.
    let mut result = Array3::from_elem(shape, -0.0);
    for (mut layer, Interpolant { first, weights }) in result.axis_iter_mut(axis).zip(nodes) {
        for (&weight, index) in weights.iter().zip((first - start) as usize..) {
            layer.scaled_add(weight, &values.index_axis(axis, index));
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::TAU;

    fn grid(points: [usize; 3], periods: f64, origin: f64) -> GridGeometry {
        let spacing = points.map(|n| periods * TAU / n as f64);
        GridGeometry { spacing, origin: [origin; 3], ..GridGeometry::unit(3, points) }
    }

    fn wave(grid: &GridGeometry, region: &Region<Global>) -> Array3<f64> {
        assert_eq!(region.intersection(&Region::sized([0; 3], grid.points)), Some(*region));
        let at = |axis: usize, index: usize| grid.coordinate(axis, region.start[axis] as usize + index);
        Array3::from_shape_fn(region.shape(), |(k, j, i)| (at(0, i) + 2.0 * at(1, j) - at(2, k)).sin())
    }

    fn error(source: GridGeometry, target: GridGeometry) -> f64 {
        let read = |region: &Region<Global>| {
            assert!(region.volume() <= LARGEST_SOURCE);
            Ok(wave(&source, region))
        };
        let whole = Region::sized([0; 3], target.points);
        let found = Remesh::new(source, target).unwrap().values(&whole, &read).unwrap();
        (found - wave(&target, &whole)).iter().fold(0.0, |worst, error| error.abs().max(worst))
    }

    #[test]
    fn the_error_falls_at_sixth_order_in_a_shifted_and_doubled_box() {
        let [coarse, fine] =
            [1, 2].map(|n| error(grid([12 * n, 20 * n, 14 * n], 1.0, 0.3), grid([31, 37, 29], 2.0, -9.0)));
        assert!((5.7..6.3).contains(&(coarse / fine).log2()), "{coarse:e} {fine:e}");
    }

    #[test]
    fn a_large_source_is_read_in_parts() {
        assert!(error(grid([160, 150, 140], 1.0, 0.0), grid([9, 7, 11], 1.0, 0.0)) < 1e-8);
    }

    #[test]
    fn boxes_that_do_not_tile_are_refused() {
        for periods in [0.3, 0.5, 1.01, 2.5, 9.0, 1e30] {
            assert!(Remesh::new(grid([8; 3], 1.0, 0.0), grid([8; 3], periods, 0.0)).is_err(), "{periods}");
        }
    }
}
