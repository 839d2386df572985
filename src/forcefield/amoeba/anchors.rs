//! The anchors: the atoms that others move with when a barostat changes the volume between steps.

use super::{AmoebaModel, AtomIndex, BondStretch, scaling::breadth_first};
use crate::particles::{ForceBuilder, MoleculeAnchors, TermCollector};

/// A molecule follows the first of its atoms that has all others within this many bonds.
const MOST_BONDS: usize = 3;
/// A molecule with more atoms than this is not searched for such an atom.
const MOST_ATOMS: usize = 40;

/// Gives each atom its anchor. Outside small molecules, only an atom with one bond follows another: its neighbour.
pub fn add(builder: &mut ForceBuilder, model: &AmoebaModel) -> MoleculeAnchors {
    let mut anchors = vec![None; model.sites.len()];
    for atom in 0..model.sites.len() as AtomIndex {
        if anchors[atom as usize].is_none() {
            let molecule =
                breadth_first(atom, MOST_BONDS + 1, MOST_ATOMS, |atom| model.neighbors[atom as usize].iter().copied());
            if molecule.len() <= MOST_ATOMS && molecule.iter().all(|&(_, bonds)| bonds <= MOST_BONDS) {
                molecule.into_iter().for_each(|(member, _)| anchors[member as usize] = Some(atom));
            }
        }
    }
    let (mut collector, mut count) = (TermCollector::new(builder.host, "anchors", 1), 0);
    for ((atom, anchor), neighbors) in (0..).zip(&mut anchors).zip(&model.neighbors) {
        let anchor = *anchor.get_or_insert(if let [only] = neighbors[..] { only } else { atom });
        collector.add(&[atom], &[anchor], &[0.0]);
        count += usize::from(anchor == atom);
    }
    // A bond between two anchors has the energy k (r - r0)^2, and dr / d ln V = r / 3.
    let is_stretched = |bond: &&BondStretch| anchors[bond.atoms[0] as usize] != anchors[bond.atoms[1] as usize];
    let stretched = model.valence.bonds.iter().filter(is_stretched);
    let stiffness = stretched.map(|bond| 2.0 * bond.stiffness * (bond.rest / 3.0).powi(2)).sum();
    MoleculeAnchors { family: collector.finish(builder).expect("there are atoms").number, count, stiffness }
}
