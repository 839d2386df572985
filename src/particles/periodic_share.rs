//! Makes one part of a system into a periodic system of its own, which stands for a rank's share in an emulated job.

use super::HostAtoms;
use crate::domain::Cell;
use crate::math::Vector;
use std::collections::{HashMap, HashSet};

/// Overlaps are sought within this many mean spacings of the atoms.
const SEARCH_RADIUS: f64 = 1.5;
/// Two atoms overlap if their distance is below this fraction of the shortest that their types have elsewhere.
const OVERLAP: f64 = 0.95;

impl HostAtoms {
    /// Cuts the cell into so many `parts` along each edge, and keeps the first. A molecule is kept whole if its first
    /// atom lies there, unless it overlaps with another across the new faces. This rank must have all atoms.
    pub fn keep_periodic_share(&mut self, parts: [usize; 3]) {
        let whole = self.cell;
        let (radius, parts) =
            (SEARCH_RADIUS * (whole.volume() / self.atoms.len() as f64).cbrt(), parts.map(|n| n as f64));
        // The small shift keeps rounding from splitting a plane of a lattice that lies on a face.
        let is_inside =
            |position| (0..3).all(|a| (whole.fractional(position)[a] + 1e-9).rem_euclid(1.0) * parts[a] < 1.0);
        let inside = Vec::from_iter(self.first_atoms_of_molecules().iter().map(|&n| is_inside(self.atoms[n].position)));
        self.keep(&inside);

        self.cell = whole.stretched(parts.map(f64::recip));
        let molecules = self.first_atoms_of_molecules();
        let overlapping = self.overlapping_molecules(&whole, &molecules, radius);
        self.keep(&Vec::from_iter(molecules.iter().map(|molecule| !overlapping.contains(molecule))));
        for atom in &mut self.atoms {
            atom.position = whole.unwrapped(atom.position, std::mem::take(&mut atom.image));
            self.cell.wrap(&mut atom.position, &mut atom.image);
        }
    }

    /// For each atom, the index of the first atom that bonded terms join it to.
    fn first_atoms_of_molecules(&self) -> Vec<usize> {
        let mut first = Vec::from_iter(0..self.atoms.len());
        let find = |first: &mut [usize], mut atom: usize| {
            while first[atom] != atom {
                first[atom] = first[first[atom]];
                atom = first[atom];
            }
            atom
        };
        let tuples = self.topology.groups.iter().flat_map(|group| &group.tuples);
        for pair in tuples.flat_map(|tuple| tuple.members().windows(2)) {
            let [a, b] = [pair[0], pair[1]].map(|id| find(&mut first, self.index_of(id).expect("its atoms exist")));
            first[a.max(b)] = a.min(b);
        }
        (0..first.len()).map(|atom| find(&mut first, atom)).collect()
    }

    /// Keeps the atoms that are `chosen` by their index, which must be whole molecules, and their bonded terms.
    fn keep(&mut self, chosen: &[bool]) {
        let mut topology = std::mem::take(&mut self.topology);
        for group in &mut topology.groups {
            group.tuples.retain(|tuple| self.index_of(tuple.members()[0]).is_some_and(|index| chosen[index]));
        }
        self.topology = topology;
        self.atoms =
            self.atoms.iter().zip(chosen).filter_map(|(&atom, &is_chosen)| is_chosen.then_some(atom)).collect();
    }

    /// Molecules whose removal leaves no overlap that the present cell has and the `whole` one had not.
    fn overlapping_molecules(&self, whole: &Cell, molecules: &[usize], radius: f64) -> HashSet<usize> {
        let counts = self.cell.widths().map(|width| (width / radius).max(1.0) as i64);
        let bin_of = |atom: usize, offset: [i64; 3]| {
            let fraction = self.cell.fractional(self.atoms[atom].position);
            [0, 1, 2].map(|a| ((fraction[a] * counts[a] as f64).floor() as i64 + offset[a]).rem_euclid(counts[a]))
        };
        let (mut bins, mut shortest, mut new_pairs) = (HashMap::<_, Vec<usize>>::new(), HashMap::new(), Vec::new());
        for (index, atom) in self.atoms.iter().enumerate() {
            let nearby = (0..27).filter_map(|n| bins.get(&bin_of(index, [n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1])));
            for (other, partner) in nearby.flatten().map(|&other| (other, &self.atoms[other])) {
                let difference = (Vector(atom.position) - Vector(partner.position)).0;
                let distance_in = |cell: &Cell| Vector(cell.minimum_image(difference)).squared().sqrt();
                let (distance, types) =
                    (distance_in(&self.cell), [atom.kind.min(partner.kind), atom.kind.max(partner.kind)]);
                if distance < radius && distance_in(whole) > distance + 1e-6 * radius {
                    new_pairs.push(([molecules[other], molecules[index]], types, distance));
                } else if distance < radius && molecules[other] != molecules[index] {
                    shortest.entry(types).and_modify(|known| *known = distance.min(*known)).or_insert(distance);
                }
            }
            bins.entry(bin_of(index, [0; 3])).or_default().push(index);
        }
        let mut removed = HashSet::new();
        for ([one, other], types, distance) in new_pairs {
            if distance < OVERLAP * shortest.get(&types).unwrap_or(&radius) && !removed.contains(&one) {
                removed.insert(other);
            }
        }
        removed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::particles::{Atom, BondedKind, BondedTuple};

    /// Dimers along z on a cubic lattice of 12 x 12 x 12 sites. Those of the last layer cross the top of the cell.
    fn share_of_dimers(parts: [usize; 3]) -> HostAtoms {
        let mut host = HostAtoms::new(Cell { low: [0.0; 3], high: [12.0; 3], tilt: None, periodic: [true; 3] }, 1);
        for n in 0..12 * 12 * 6 {
            let atom = |part: u64| {
                Atom::new(2 * n + 1 + part, 0, [n % 12, n / 12 % 12, (n / 144 * 2 + 1 + part) % 12].map(|x| x as f64))
            };
            host.atoms.extend([atom(0), atom(1)]);
            host.topology[BondedKind::Bond].tuples.push(BondedTuple::new(0, &[2 * n + 1, 2 * n + 2]));
        }
        host.keep_periodic_share(parts);
        host
    }

    #[test]
    fn a_share_has_whole_molecules_and_no_overlaps() {
        // A width of 2.4 takes three planes, of which one is then too close to the image of another.
        for (parts, atoms) in [([2, 3, 2], 6 * 4 * 6), ([5, 1, 1], 2 * 12 * 12), ([1, 1, 5], 12 * 12 * 2)] {
            let HostAtoms { cell, atoms: kept, topology, .. } = share_of_dimers(parts);
            assert_eq!([kept.len(), 2 * topology[BondedKind::Bond].tuples.len()], [atoms; 2], "{parts:?}");
            let distance = |a: &Atom, b: &Atom| {
                Vector(cell.minimum_image((Vector(a.position) - Vector(b.position)).0)).squared().sqrt()
            };
            assert!(kept.chunks(2).all(|dimer| (distance(&dimer[0], &dimer[1]) - 1.0).abs() < 1e-12));
            assert!(kept.iter().all(|a| kept.iter().all(|b| a.id == b.id || distance(a, b) > 0.99)), "{parts:?}");
        }
    }
}
