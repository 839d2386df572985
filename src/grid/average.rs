//! Means of a term along some axes, with the same bits on any layout.
//!
//! As in a [reduction](super::reduce), one sweep finds the bounds and a second sums in fixed point. Both are made on
//! the host, piece by piece, and every rank gets all the means.

use super::reduce::{join, split};
use super::{FieldTerm, FieldView, OutputLattice};
use crate::comm::ReduceOperation;
use crate::error::Result;
use crate::math::Float;
use crate::math::exact_sum::FixedPointScale;
use crate::math::real::with_float;

/// How a term is averaged over several points. The numbers are those of stored fields.
#[derive(Clone, Debug, Default)]
pub struct AveragingRule {
    /// The fields whose product is the inverse of a point's volume, by which the point is weighted.
    pub inverse_volume: Vec<usize>,
    /// A field by which points are also weighted, such as the density of a Favre average.
    pub weight: Option<usize>,
    /// If the term is a covariance, the two fields that hold the local means about which it was taken.
    pub means: Option<[usize; 2]>,
}

/// `[w, w (value + a b), w a, w b]`, for a point of weight `w` and a covariance about the means `a` and `b`.
type Moments = [f64; 4];

impl FieldView<'_> {
    /// The means of a term at all points of an averaged `lattice`, with x fastest. Every rank calls this.
    pub(super) fn averages(&self, term: &FieldTerm, lattice: &OutputLattice) -> Result<Vec<f64>> {
        let (comm, count) = (&self.fields.machine.comm, if term.averaging.means.is_some() { 4 } else { 2 });
        let mut bounds = [0; 4];
        comm.agree(self.sweep(term, lattice, &mut |_, moments| {
            bounds = std::array::from_fn(|n| bounds[n].max(moments[n].abs().to_bits() as i64));
        }))?;
        comm.all_reduce(&mut bounds, ReduceOperation::Max);
        let bounds = bounds.map(|bits| f64::from_bits(bits as u64));
        if !bounds.iter().all(|bound| bound.is_finite()) {
            return Ok(vec![f64::NAN; lattice.count()]);
        }
        let (scales, mut sums) = (bounds.map(FixedPointScale::for_terms_up_to), vec![0; lattice.count() * count]);
        comm.agree(self.sweep(term, lattice, &mut |place, moments| {
            (0..count).for_each(|n| sums[place * count + n] += scales[n].sum([moments[n]].into_iter()));
        }))?;
        let mut limbs: Vec<_> = sums.into_iter().map(split).collect();
        comm.all_reduce(limbs.as_flattened_mut(), ReduceOperation::Sum);
        let mean = |limbs: &[_]| {
            let [weight, moment, first, second] =
                std::array::from_fn(|n| limbs.get(n).map_or(0.0, |&sum| scales[n].value(join(sum))));
            if weight > 0.0 { moment / weight - (first / weight) * (second / weight) } else { 0.0 }
        };
        Ok(limbs.chunks(count).map(mean).collect())
    }

    /// Hands `take` the moments of each of this rank's points, with the number of the mean that they go into.
    fn sweep(&self, term: &FieldTerm, lattice: &OutputLattice, take: &mut dyn FnMut(usize, Moments)) -> Result<()> {
        let (geometry, rule) = (&self.fields.geometry, &term.averaging);
        let (source, [nx, ny, _]) = (lattice.unaveraged(geometry), lattice.points);
        for (block, piece) in self.fields.lattice_pieces(source) {
            let values_of = |term: &FieldTerm| -> Result<Vec<f64>> {
                with_float!(self.fields.shape.precision, F => {
                    Ok(self.evaluate::<F>(block, term, &source, &piece)?.into_iter().map(F::widen).collect())
                })
            };
            let stored = |fields: &[usize]| -> Result<Vec<_>> {
                fields.iter().map(|&field| values_of(&FieldTerm::stored(field))).collect()
            };
            let (values, inverses) = (values_of(term)?, stored(&rule.inverse_volume)?);
            let (weights, means) = (stored(rule.weight.as_slice())?, stored(rule.means.as_slice().as_flattened())?);
            for (n, index) in piece.points().map(|index| index.map(|n| n as usize)).enumerate() {
                let is_on_face = |&axis: &usize| {
                    lattice.averaged[axis] && geometry.ends.bounded[axis] && index[axis] % geometry.intervals(axis) == 0
                };
                let product = |arrays: &[Vec<f64>]| arrays.iter().map(|array| array[n]).product::<f64>();
                // A point on a boundary face has half a cell, as in the trapezoid rule.
                let weight = product(&weights) / product(&inverses) / f64::from(1 << (0..3).filter(is_on_face).count());
                let [first, second] = [0, 1].map(|which| means.get(which).map_or(0.0, |mean| mean[n]));
                let [i, j, k] = [0, 1, 2].map(|axis| if lattice.averaged[axis] { 0 } else { index[axis] });
                let moments = [1.0, values[n] + first * second, first, second];
                take(i + nx * (j + ny * k), moments.map(|moment| weight * moment));
            }
        }
        Ok(())
    }
}
