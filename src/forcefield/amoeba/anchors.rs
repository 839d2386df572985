//! Anchors for the Monte Carlo barostat. A volume move scales their positions, and each other atom follows its anchor.

use super::graph::{BondGraph, breadth_first};
use super::{AmoebaModel, AtomIndex, BondStretch};
use crate::particles::{ForceBuilder, MoleculeAnchors, TermCollector};

/// The anchor of a small molecule is the first of its atoms that has all others within this many bonds.
const MAX_BONDS: usize = 3;
/// A molecule with more atoms than this is not searched for such an atom.
const MAX_ATOMS: usize = 40;

/// The anchor of each of this rank's atoms. Outside small molecules, only an atom with one bond follows another: its
/// neighbour.
fn find(model: &AmoebaModel) -> Vec<AtomIndex> {
    let (share, mut anchors, mut foreign) = (&model.share, vec![None; model.sites.len()], Vec::new());
    let bonds = BondGraph::new(share, &model.neighbors, MAX_BONDS);
    for (place, atom) in share.atoms().enumerate() {
        if anchors[place].is_some() {
            continue;
        }
        let molecule = breadth_first(atom, MAX_BONDS + 1, MAX_ATOMS, |atom| bonds.neighbors(atom).iter().copied());
        if molecule.len() <= MAX_ATOMS && molecule.iter().all(|&(_, bonds)| bonds <= MAX_BONDS) {
            for (member, _) in molecule {
                match share.place(member) {
                    Some(place) => anchors[place] = Some(atom),
                    None => foreign.push([member, atom]),
                }
            }
        }
    }
    // Several ranks may have found an anchor for a molecule that they share.
    for [member, found] in share.to_owners(foreign) {
        let anchor = anchors[share.own_place(member)].get_or_insert(found);
        *anchor = found.min(*anchor);
    }
    let or_default = |((atom, anchor), neighbors): ((_, Option<_>), &Vec<_>)| {
        anchor.unwrap_or(if let [only] = neighbors[..] { only } else { atom })
    };
    share.atoms().zip(anchors).zip(&model.neighbors).map(or_default).collect()
}

/// Gives each atom its anchor. Every rank calls this.
pub fn add(builder: &mut ForceBuilder, model: &AmoebaModel) -> MoleculeAnchors {
    let (share, anchors, mut collector) = (&model.share, find(model), TermCollector::new("anchors", 1));
    share.atoms().zip(&anchors).for_each(|(atom, &anchor)| collector.add(&[atom], &[anchor], &[0.0]));
    let [count] = share.summed([share.atoms().zip(&anchors).filter(|&(atom, &anchor)| atom == anchor).count()]);
    // A bond between two anchors has the energy k (r - r0)^2, and dr / d ln V = r / 3.
    let anchor = share.extended(&anchors, model.valence.bonds.iter().flat_map(|bond| bond.atoms));
    let is_stretched = |bond: &&BondStretch| anchor(bond.atoms[0]) != anchor(bond.atoms[1]);
    let stretched = model.valence.bonds.iter().filter(is_stretched);
    let parts = Vec::from_iter(stretched.map(|bond| [2.0 * bond.stiffness * (bond.rest / 3.0).powi(2)]));
    let [stiffness] = share.comm.sum_in_order(parts.into_iter());
    MoleculeAnchors { family: collector.finish(builder).expect("there are atoms").number, count, stiffness }
}
