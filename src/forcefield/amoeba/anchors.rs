//! Anchors for the Monte Carlo barostat. A volume move scales their positions, and each other atom follows its anchor.

use super::{AmoebaModel, AtomIndex, BondStretch, scaling::breadth_first};
use crate::particles::{ForceBuilder, MoleculeAnchors, TermCollector};

/// The anchor of a small molecule is the first of its atoms that has all others within this many bonds.
const MAX_BONDS: usize = 3;
/// A molecule with more atoms than this is not searched for such an atom.
const MAX_ATOMS: usize = 40;

/// Gives each atom its anchor. Outside small molecules, only an atom with one bond follows another: its neighbour.
pub fn add(builder: &mut ForceBuilder, model: &AmoebaModel) -> MoleculeAnchors {
    let mut anchors = vec![None; model.sites.len()];
    for atom in 0..model.sites.len() as AtomIndex {
        if anchors[atom as usize].is_none() {
            let molecule =
                breadth_first(atom, MAX_BONDS + 1, MAX_ATOMS, |atom| model.neighbors[atom as usize].iter().copied());
            if molecule.len() <= MAX_ATOMS && molecule.iter().all(|&(_, bonds)| bonds <= MAX_BONDS) {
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
