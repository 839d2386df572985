//! Sums, extremes and counts over the atoms of all ranks.

use super::System;

impl System {
    /// The totals of every rank's `terms`. Between runs they are added in the order of the ranks, as LAMMPS adds
    /// them on one, so that no bit of a set-up depends on the layout. Every rank calls this.
    pub(super) fn sum<const N: usize>(&self, mut terms: impl Iterator<Item = [f64; N]>) -> [f64; N] {
        let mut add = |totals: &mut [f64; N]| terms.by_ref().for_each(|own| (0..N).for_each(|n| totals[n] += own[n]));
        let mut totals = [0.0; N];
        if self.engine.is_running || !self.is_live() {
            add(&mut totals);
            self.comm.sum(&mut totals);
            return totals;
        }
        for rank in 0..self.comm.size() {
            if rank == self.comm.rank() {
                add(&mut totals);
            }
            self.comm.broadcast_bytes(rank, bytemuck::cast_slice_mut(&mut totals));
        }
        totals
    }

    /// Of every rank's `values`, or -1e20 as in LAMMPS if there are none. Every rank calls this.
    pub(super) fn largest(&self, values: impl Iterator<Item = f64>) -> f64 {
        self.comm.gather_floats(&[values.fold(-1e20, f64::max)]).into_iter().fold(f64::MIN, f64::max)
    }

    /// The sum of the `count`s of the ranks before this one, and that of all. Every rank calls this.
    pub(super) fn counted(&self, count: usize) -> [u64; 2] {
        let counts = self.comm.all_gather(count as u64);
        [counts[..self.comm.rank()].iter().sum(), counts.iter().sum()]
    }
}
