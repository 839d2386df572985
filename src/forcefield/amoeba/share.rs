//! How the ranks share the atoms of a model, and how a rank learns of the others' atoms.

use super::AtomIndex;
use crate::comm::{Communicator, ListsByKey, ReduceOperation};
use bytemuck::Pod;
use std::ops::Range;

/// The atoms that a rank owns: one range of the file, the same as that of its `HostAtoms`. Every rank calls the
/// methods that speak of other ranks.
#[derive(Clone, Debug)]
pub struct AtomShare {
    pub comm: Communicator,
    /// The number of atoms on all ranks.
    pub total: usize,
    per_rank: usize,
    own: Range<AtomIndex>,
}

impl Default for AtomShare {
    fn default() -> Self {
        Self::new(&Communicator::single(), 0)
    }
}

impl AtomShare {
    pub fn new(comm: &Communicator, total: usize) -> Self {
        let per_rank = total.div_ceil(comm.size()).max(1);
        let [first, end] = [0, 1].map(|next| total.min((comm.rank() + next) * per_rank) as AtomIndex);
        Self { comm: comm.clone(), total, per_rank, own: first..end }
    }

    pub fn atoms(&self) -> Range<AtomIndex> {
        self.own.clone()
    }

    pub fn owner(&self, atom: AtomIndex) -> usize {
        atom as usize / self.per_rank
    }

    /// The place of an atom in this rank's lists, if the rank owns it.
    pub fn place(&self, atom: AtomIndex) -> Option<usize> {
        (self.own.start <= atom && atom < self.own.end).then(|| (atom - self.own.start) as usize)
    }

    /// The place of an atom that this rank owns.
    pub fn own_place(&self, atom: AtomIndex) -> usize {
        self.place(atom).expect("this rank owns the atom")
    }

    /// The values of those `wanted` atoms that other ranks own. Their owners call `values_at` with their places.
    pub fn fetch<T: Pod, I: IntoIterator<Item = T>>(
        &self,
        wanted: impl IntoIterator<Item = AtomIndex>,
        values_at: impl Fn(usize) -> I,
    ) -> ListsByKey<T> {
        if self.comm.size() == 1 {
            return ListsByKey::from_iter([]);
        }
        let foreign = wanted.into_iter().filter(|&atom| self.place(atom).is_none());
        self.comm.look_up(foreign, |atom| self.owner(atom), |atom| values_at(self.own_place(atom)))
    }

    /// Extends this rank's `values`, one for each of its atoms, to the `wanted` atoms of other ranks.
    pub fn extended<'a, T: Pod, W: IntoIterator<Item = AtomIndex>>(
        &'a self,
        values: &'a [T],
        wanted: W,
    ) -> impl Fn(AtomIndex) -> T + use<'a, T, W> {
        let foreign = self.fetch(wanted, |place| [values[place]]);
        move |atom| self.place(atom).map_or_else(|| foreign.of(atom)[0], |place| values[place])
    }

    /// Sends each of the `records` to the owner of the atom with which it starts.
    pub fn to_owners<const N: usize>(&self, records: Vec<[AtomIndex; N]>) -> Vec<[AtomIndex; N]>
    where
        [AtomIndex; N]: Pod,
    {
        self.comm.deliver(records, |record| self.owner(record[0]))
    }

    /// The sums of the `counts` of all ranks.
    pub fn summed<const N: usize>(&self, counts: [usize; N]) -> [usize; N] {
        let mut sums = counts.map(|count| count as i64);
        self.comm.all_reduce(&mut sums, ReduceOperation::Sum);
        sums.map(|sum| sum as usize)
    }
}
