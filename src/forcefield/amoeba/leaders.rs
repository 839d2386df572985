//! The atoms that others move with when a barostat changes the volume between steps.

use super::{Index, Model, Stretch};
use crate::particles::forces::TermCollector;
use crate::particles::{ForceBuilder, Leaders};

/// A molecule follows the first of its atoms that has all others within this many bonds.
const REACH: usize = 3;
/// One that is larger is not searched for such an atom.
const LARGEST: usize = 40;

/// The molecule of an atom, unless it reaches further from that than so many bonds or is large.
fn molecule(model: &Model, atom: Index, reach: usize) -> Option<Vec<Index>> {
    let (mut found, mut done) = (vec![(atom, 0)], 0);
    while let Some(&(own, bonds)) = found.get(done) {
        for &other in &model.neighbors[own as usize] {
            if found.iter().all(|known| known.0 != other) {
                (bonds < reach && found.len() < LARGEST).then(|| found.push((other, bonds + 1)))?;
            }
        }
        done += 1;
    }
    Some(found.into_iter().map(|own| own.0).collect())
}

/// In any other molecule, an atom with one bond follows its neighbour.
pub fn add(builder: &mut ForceBuilder, model: &Model) -> Leaders {
    let mut leaders = vec![None; model.sites.len()];
    for atom in 0..model.sites.len() as Index {
        let members = leaders[atom as usize].is_none().then(|| molecule(model, atom, REACH)).flatten();
        members.into_iter().flatten().for_each(|member| leaders[member as usize] = Some(atom));
    }
    let (mut collector, mut count) = (TermCollector::new(builder.roll, "leaders", 1), 0);
    for ((atom, leader), neighbors) in (0..).zip(&mut leaders).zip(&model.neighbors) {
        let leader = *leader.get_or_insert(if let [only] = neighbors[..] { only } else { atom });
        collector.add(&[atom], &[leader], &[0.0]);
        count += usize::from(leader == atom);
    }
    // A bond between two leaders has the energy k (r - r0)^2, and dr / d ln V = r / 3.
    let is_stretched = |bond: &&Stretch| leaders[bond.atoms[0] as usize] != leaders[bond.atoms[1] as usize];
    let stretched = model.valence.bonds.iter().filter(is_stretched);
    let stiffness = stretched.map(|bond| 2.0 * bond.stiffness * (bond.rest / 3.0).powi(2)).sum();
    Leaders { family: collector.finish(builder).expect("there are atoms").number, count, stiffness }
}
