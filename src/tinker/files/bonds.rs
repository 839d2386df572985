//! Checks the bonds of a coordinate file, whose two ends may be on different ranks.

use super::geometry::XyzFrame;
use crate::comm::ListsByKey;
use crate::error::{Error, ErrorKind, Result};
use crate::forcefield::amoeba::AtomIndex;
use crate::forcefield::amoeba::graph::BondGraph;
use crate::math::Vector;

/// A length in angstrom that no chemical bond has.
const OVERLONG_BOND: f64 = 5.0;

/// The number that an atom has in its file, and its line.
pub type NumberAndLine = [u64; 2];

/// The length of a system's longest bond, and its atoms.
pub struct LongestBond(Option<(f64, [AtomIndex; 2])>);

impl LongestBond {
    /// Replaces an `error` in the first forces by one that names this bond, if it is overlong. The devices find bonded
    /// partners only within a few cutoffs of each other.
    pub fn blame(&self, error: Error) -> Error {
        match self.0.map(|(length, atoms)| (length, atoms.map(|atom| atom + 1))) {
            Some((length, [a, b])) if length > OVERLONG_BOND && error.kind() == ErrorKind::Solution => {
                let advice = "too long for its forces to be computed; correct their coordinates or their bonds";
                Error::input(format!("the bond between atoms {a} and {b} is {length:.2} angstrom long, {advice}"))
            }
            _ => error,
        }
    }
}

/// Every rank calls these methods.
impl XyzFrame {
    /// The bonds whose lower atom this rank owns, with that atom first.
    pub fn bonds(&self) -> impl Iterator<Item = [AtomIndex; 2]> {
        let atoms = self.share.atoms().zip(&self.neighbors);
        atoms.flat_map(|(a, bonded)| bonded.iter().filter(move |&&b| a < b).map(move |&b| [a, b]))
    }

    pub fn longest_bond(&self) -> LongestBond {
        let position = self.share.extended(&self.positions, self.bonds().flatten());
        let measured = self.bonds().map(|[a, b]| {
            let difference = (Vector(position(a)) - Vector(position(b))).0;
            (Vector(self.cell.map_or(difference, |cell| cell.minimum_image(difference))).squared().sqrt(), [a, b])
        });
        let by_length = |a: &(f64, _), b: &(f64, _)| a.0.total_cmp(&b.0);
        LongestBond(self.share.comm.all_gather(measured.max_by(by_length)).into_iter().flatten().max_by(by_length))
    }

    /// Turns the atom numbers in the bonds into indices, and checks the bonds. Each own atom has one of the `labels`.
    pub(super) fn connect(&mut self, labels: &[NumberAndLine]) -> Result<()> {
        let (share, origin) = (self.share.clone(), self.origin.clone());
        let fault = |[number, line]: NumberAndLine, what: String| {
            Err(Error::input(format!("atom {number} {what}")).at_place(format_args!("{origin}:{line}")))
        };
        let is_in_order = share.atoms().zip(labels).all(|(atom, &[number, _])| u64::from(atom) + 1 == number);
        let has_gaps = !share.comm.holds_everywhere(is_in_order);
        let indices = has_gaps.then(|| self.indices_by_number(labels, fault)).transpose()?;
        let index = |number: u32| match &indices {
            Some(indices) => indices.of(number).first().copied(),
            None => Some(number - 1).filter(|&index| (index as usize) < share.total),
        };
        let mut numbered = Vec::new();
        let resolve = |((atom, bonded), &label): ((AtomIndex, &mut Vec<u32>), _)| {
            numbered.clear();
            for &other in bonded.iter() {
                match index(other) {
                    None => return fault(label, format!("is bonded to atom {other}, which is not in the file")),
                    Some(index) if index == atom => return fault(label, "is bonded to itself".into()),
                    Some(index) => numbered.push([index, other]),
                }
            }
            numbered.sort_unstable();
            if let Some(pair) = numbered.windows(2).find(|pair| pair[0] == pair[1]) {
                return fault(label, format!("lists its bond to atom {} twice", pair[0][1]));
            }
            bonded.iter_mut().zip(&numbered).for_each(|(other, &[index, _])| *other = index);
            Ok(())
        };
        share.comm.first_mistake(share.atoms().zip(&mut self.neighbors).zip(labels).try_for_each(resolve))?;

        let graph = BondGraph::new(&share, &self.neighbors, 1);
        let one_sided = share.atoms().zip(&self.neighbors).find_map(|(atom, bonded)| {
            Some([atom, *bonded.iter().find(|&&other| !graph.neighbors(other).contains(&atom))?])
        });
        let label = share.extended(labels, one_sided.into_iter().flatten());
        share.comm.first_mistake(one_sided.map_or(Ok(()), |[atom, other]| {
            let [other, line] = label(other);
            fault(label(atom), format!("has a one-sided bond to atom {other}, which does not list it on line {line}"))
        }))
    }

    /// The index of each atom that this rank's bonds name, by its number. A number that two atoms have is a `fault`.
    fn indices_by_number(
        &self,
        labels: &[NumberAndLine],
        fault: impl Fn(NumberAndLine, String) -> Result<()>,
    ) -> Result<ListsByKey<AtomIndex>> {
        let comm = &self.share.comm;
        let keeper = |number: u32| crc32fast::hash(&number.to_le_bytes()) as usize % comm.size();
        let entries = self.share.atoms().zip(labels).map(|(atom, &[number, line])| [number, line, atom.into()]);
        let mut entries = comm.deliver(entries.collect(), |entry| keeper(entry[0] as u32));
        entries.sort_unstable();
        let repeats = entries.windows(2).filter(|pair| pair[0][0] == pair[1][0]);
        let first_here = repeats.map(|pair| [pair[1][1], pair[0][1], pair[0][0]]).min();
        if let Some([line, earlier_line, number]) = comm.all_gather(first_here).into_iter().flatten().min() {
            fault([number, line], format!("is already on line {earlier_line}"))?;
        }
        let kept = ListsByKey::from_iter(entries.iter().map(|&[number, _, atom]| (number as u32, atom as AtomIndex)));
        Ok(comm.look_up(self.neighbors.iter().flatten().copied(), keeper, |number| kept.of(number).iter().copied()))
    }
}
