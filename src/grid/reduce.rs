//! Minima, maxima and sums over the domain, with the same bits on any layout.
//!
//! One trip over the grid finds each term's bounds. A second sums it in fixed point.

use super::block::Block;
use super::gpu::ReduceKernels;
use super::{Fields, Parameters, Traced, cpu};
use crate::comm::Operation;
use crate::error::Result;
use crate::math::exact_sum::{LIMB_BITS, Scale};
use std::sync::Arc;

/// The most terms in one [`Reducer`].
pub(super) const MOST_TERMS: usize = 256;

/// The power of a term that is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    Value,
    Square,
}

impl Moment {
    #[inline(always)]
    pub(super) fn of(self, value: f64) -> f64 {
        match self {
            Self::Value => value,
            Self::Square => value * value,
        }
    }
}

/// The statistics of one term over all points. A NaN anywhere makes all three NaN.
#[derive(Clone, Copy, Debug)]
pub struct Statistics {
    pub min: f64,
    pub max: f64,
    /// The sum of the term's [`Moment`].
    pub sum: f64,
}

/// Maps the bits of an `f64` to an integer that sorts as the number does, and back again.
#[inline(always)]
pub(super) fn ordered(bits: i64) -> i64 {
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The [`ordered`] minimum with its bits inverted, and the ordered maximum. In this form both combine by `max`.
pub(super) type Bounds = [i64; 2];

/// A fixed-point sum, split into words that have spare bits so that they can be added without carries. The lowest comes
/// first.
pub(super) type Limbs = [i64; 3];

pub(super) fn split(sum: i128) -> Limbs {
    let mask = (1 << LIMB_BITS) - 1;
    [sum & mask, (sum >> LIMB_BITS) & mask, sum >> (2 * LIMB_BITS)].map(|limb| limb as i64)
}

pub(super) fn join(limbs: Limbs) -> i128 {
    limbs.iter().rev().fold(0, |sum, &limb| (sum << LIMB_BITS) + i128::from(limb))
}

/// Reduces the outputs of a pass, its terms, over the domain.
pub struct Reducer {
    terms: Traced,
    moments: Vec<Moment>,
    kernels: Vec<Option<Arc<ReduceKernels>>>,
}

impl Reducer {
    /// Every rank calls this.
    pub fn new(fields: &Fields, terms: Traced, moments: Vec<Moment>) -> Result<Self> {
        assert!(terms.stays_within(fields.shape.fields, fields.cut.ghosts));
        assert!(terms.graph.outputs.len() == moments.len() && moments.len() <= MOST_TERMS);
        let kernels =
            fields.per_gpu(|_, gpu| ReduceKernels::new(gpu, fields.shape, &terms, &moments, &fields.machine.team))?;
        Ok(Self { terms, moments, kernels })
    }

    /// Every rank calls this, and gets the same result.
    pub fn reduce(&self, fields: &mut Fields, parameters: &Parameters) -> Result<Vec<Statistics>> {
        fields.refresh_ghosts()?;
        let comm = &fields.machine.comm;
        let mut bounds = comm.or_abort(self.local_bounds(fields, parameters))?;
        comm.all_reduce(bounds.as_flattened_mut(), Operation::Max);
        let extremes = bounds.iter().map(|&[low, high]| [!low, high].map(|key| f64::from_bits(ordered(key) as u64)));
        let extremes: Vec<_> = extremes.map(|[min, max]| if min <= max { [min, max] } else { [f64::NAN; 2] }).collect();

        let largest = |n: usize| self.moments[n].of(extremes[n][0].abs().max(extremes[n][1].abs()));
        let scales: Vec<_> = (0..bounds.len()).map(|n| Scale::for_terms_up_to(largest(n))).collect();
        let mut sums: Vec<_> =
            comm.or_abort(self.local_sums(fields, parameters, &scales))?.into_iter().map(split).collect();
        comm.all_reduce(sums.as_flattened_mut(), Operation::Sum);

        let statistics = |n: usize| {
            let [min, max] = extremes[n];
            let beyond_range = self.moments[n].of(min) + self.moments[n].of(max);
            Statistics {
                min,
                max,
                sum: if largest(n).is_finite() { scales[n].value(join(sums[n])) } else { beyond_range },
            }
        };
        Ok((0..bounds.len()).map(statistics).collect())
    }

    /// This rank's blocks, each with its kernels if it is on a GPU.
    fn blocks<'a>(&'a self, fields: &'a Fields) -> impl Iterator<Item = (&'a Block, Option<&'a ReduceKernels>)> {
        fields.blocks.iter().zip(self.kernels.iter().map(Option::as_deref))
    }

    fn local_bounds(&self, fields: &Fields, parameters: &Parameters) -> Result<Vec<Bounds>> {
        let mut all = vec![[i64::MIN; 2]; self.moments.len()];
        for (block, kernels) in self.blocks(fields) {
            kernels.map_or(Ok(()), |kernels| kernels.queue_bounds(block, parameters))?;
        }
        for (block, kernels) in self.blocks(fields) {
            let of_block = match kernels {
                Some(kernels) => kernels.take_bounds(block)?,
                None => cpu::bounds(&fields.machine, block, &self.terms, parameters),
            };
            all.as_flattened_mut()
                .iter_mut()
                .zip(of_block.as_flattened())
                .for_each(|(all, of_block)| *all = *of_block.max(all));
        }
        Ok(all)
    }

    fn local_sums(&self, fields: &Fields, parameters: &Parameters, scales: &[Scale]) -> Result<Vec<i128>> {
        let mut all = vec![0; self.moments.len()];
        for (block, kernels) in self.blocks(fields) {
            kernels.map_or(Ok(()), |kernels| kernels.queue_sums(block, parameters, scales))?;
        }
        for (block, kernels) in self.blocks(fields) {
            let of_block = match kernels {
                Some(kernels) => kernels.take_sums(block)?.into_iter().map(join).collect(),
                None => cpu::sums(&fields.machine, block, &self.terms, parameters, &self.moments, scales),
            };
            // The sum of a term that is not finite is never used, and may wrap.
            all.iter_mut()
                .zip(of_block)
                .for_each(|(all, of_block): (&mut i128, i128)| *all = all.wrapping_add(of_block));
        }
        Ok(all)
    }
}
