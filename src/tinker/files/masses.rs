//! Moves mass to the hydrogens (Feenstra, Hess and Berendsen, J. Comput. Chem. 20, 786, 1999) as Tinker does.

use super::structure::Structure;
use crate::comm::ListsByKey;
use crate::forcefield::amoeba::AtomIndex;

/// The masses of the atoms that `system` knows, once its hydrogens have the `target` mass. Every rank calls this.
pub fn repartitioned(system: &Structure, target: f64) -> Vec<f64> {
    let bonded = |atom: AtomIndex| system.neighbors(atom).iter().copied();
    let shared = in_order_of_atoms(system, &system.masses, |masses, atom| {
        let hydrogens = bonded(atom).filter(|&other| system.atomic_number(other) == 1).map(|other| system.slot(other));
        let own = system.slot(atom);
        let total = masses[own] + hydrogens.clone().map(|other| masses[other]).sum::<f64>();
        let share = target.min(total / (hydrogens.clone().count() + 1) as f64);
        for hydrogen in hydrogens {
            masses[own] -= share - std::mem::replace(&mut masses[hydrogen], share);
        }
    });
    // An atom that is still light, as in a methyl group, takes mass from an atom one or two bonds away.
    in_order_of_atoms(system, &shared, |masses, atom| {
        let deficit = target - masses[system.slot(atom)];
        let can_give = |&other: &AtomIndex| deficit > 0.0 && masses[system.slot(other)] > target + deficit;
        let farther = || bonded(atom).flat_map(bonded).filter(can_give).min();
        if let Some(donor) = bonded(atom).find(can_give).or_else(farther) {
            masses[system.slot(donor)] -= deficit;
            masses[system.slot(atom)] = target;
        }
    })
}

/// The masses after each atom of the whole system has had its `turn`, in the order of their numbers.
///
/// A turn depends on earlier ones nearby. So each rank takes its atoms' turns from the masses that the lower ranks have
/// left, and repeats that until these no longer change. Rank n is right after n rounds at the latest.
fn in_order_of_atoms(system: &Structure, before: &[f64], turn: impl Fn(&mut [f64], AtomIndex)) -> Vec<f64> {
    let (share, mut start) = (system.share(), before.to_vec());
    loop {
        let mut masses = start.clone();
        share.atoms().for_each(|atom| turn(&mut masses, atom));
        // A change is an atom, the rank that has made it, and the bits of the new mass.
        let changed = system.known_atoms().zip(masses).zip(&start).filter(|((_, mass), old)| mass != *old);
        let changes = changed.map(|((atom, mass), _)| [atom.into(), share.comm.rank() as u64, mass.to_bits()]);
        let mut changes = share.comm.deliver(changes.collect(), |change| share.owner(change[0] as AtomIndex));
        changes.sort_unstable();
        let own = ListsByKey::from_iter(changes.into_iter().map(|change| (change[0] as AtomIndex, change)));
        let first = share.atoms().start;
        let foreign = share.fetch(system.known_atoms(), |place| own.of(first + place as AtomIndex).iter().copied());
        let left_by = |ranks: usize| {
            let mut masses = before.to_vec();
            for &[atom, _, bits] in own.values.iter().chain(&foreign.values).filter(|change| change[1] < ranks as u64) {
                masses[system.slot(atom as AtomIndex)] = f64::from_bits(bits);
            }
            masses
        };
        let of_lower_ranks = left_by(share.comm.rank());
        if share.comm.holds_everywhere(of_lower_ranks == start) {
            return left_by(share.comm.size());
        }
        start = of_lower_ranks;
    }
}
