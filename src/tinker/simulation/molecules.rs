//! The centres of mass of molecules, whose atoms may be on many ranks.

use crate::forcefield::amoeba::graph::lowest_connected;
use crate::forcefield::amoeba::{AmoebaModel, AtomIndex, AtomShare};

/// Masses and moments are summed as whole multiples of this, so that the order of the atoms cannot change a bit.
const QUANTUM: f64 = 1.0 / (1u64 << 52) as f64;

/// The moment of some atoms about the origin, and their mass.
type MassMoments = [i128; 4];

/// The molecules that have some of this rank's atoms. Every rank calls the methods.
pub struct Molecules {
    share: AtomShare,
    /// The lowest atom of each molecule, in ascending order. Its owner adds up the molecule's moments.
    lowest: Vec<AtomIndex>,
    /// The place in `lowest` of each atom's molecule.
    of_atom: Vec<u32>,
}

impl Molecules {
    pub fn of(model: &AmoebaModel) -> Self {
        let atoms = model.share.atoms().zip(&model.neighbors);
        let bonds = atoms.flat_map(|(a, bonded)| bonded.iter().filter(move |&&b| a < b).map(move |&b| [a, b]));
        let by_atom = lowest_connected(&model.share, bonds.collect());
        let mut lowest = by_atom.clone();
        lowest.sort_unstable();
        lowest.dedup();
        let of_atom = by_atom.iter().map(|atom| lowest.partition_point(|other| other < atom) as u32).collect();
        Self { share: model.share.clone(), lowest, of_atom }
    }

    /// For each of this rank's `atoms`, given as its mass and unwrapped position, the centre of its molecule.
    pub fn centers(&self, atoms: impl Iterator<Item = (f64, [f64; 3])>) -> impl Iterator<Item = [f64; 3]> {
        let (share, mut sums) = (&self.share, vec![MassMoments::default(); self.lowest.len()]);
        let add =
            |sum: &mut MassMoments, part: MassMoments| (0..4).for_each(|n| sum[n] = sum[n].saturating_add(part[n]));
        for ((mass, [x, y, z]), &molecule) in atoms.zip(&self.of_atom) {
            add(&mut sums[molecule as usize], [x, y, z, 1.0].map(|factor| (mass * factor / QUANTUM) as i128));
        }
        // The molecules that start on lower ranks come first.
        let foreign = self.lowest.partition_point(|&atom| atom < share.atoms().start);
        let index = |atom: AtomIndex| self.lowest.partition_point(|&other| other < atom);
        // A message holds the molecule and the halves of its sums, since MPI's buffers are aligned only for 64 bits.
        let message = |(&atom, &sum): (&AtomIndex, &MassMoments)| -> [u64; 9] {
            let halves: [u64; 8] = bytemuck::cast(sum);
            std::array::from_fn(|n| halves.get(n).copied().unwrap_or(atom.into()))
        };
        let parts = self.lowest[..foreign].iter().zip(&sums).map(message).collect();
        for [halves @ .., atom] in share.comm.deliver(parts, |part| share.owner(part[8] as AtomIndex)) {
            add(&mut sums[index(atom as AtomIndex)], bytemuck::cast(halves));
        }
        let mut centers =
            Vec::from_iter(sums.iter().map(|[moment @ .., mass]| moment.map(|x| x as f64 / (*mass).max(1) as f64)));
        let center_at = |place: usize| [centers[self.of_atom[place] as usize]];
        let fetched = share.fetch(self.lowest[..foreign].iter().copied(), center_at);
        centers[..foreign].copy_from_slice(&fetched.values);
        self.of_atom.iter().map(move |&molecule| centers[molecule as usize])
    }
}
