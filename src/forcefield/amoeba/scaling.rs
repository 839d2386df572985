//! The scale factors of pairs that are close along bonds or in polarization groups. Each distinct row of factors gets a
//! label, which such pairs carry in the neighbour lists.

use super::{AmoebaModel, AtomIndex};
use crate::error::{Error, Result, require};
use crate::forcefield::multipole::real_space::{DIRECT, MUTUAL, PERMANENT, POLAR};
use crate::particles::bonded_columns::{MOST_LINKS, NEEDED};
use crate::particles::{ForceBuilder, Table, TermCollector, index_in};
use std::array::from_fn;
use std::collections::BTreeMap;

/// The entry of a label's row that scales the van der Waals energy. It follows those of the multipoles.
pub const VDW: usize = 4;

/// Stands for more than 4 bonds between atoms, and for more than 3 between groups.
const FAR: usize = 4;

/// The scale factors of a pair with this many atoms `between` them along bonds, in groups `groups_apart` bonds apart.
fn scales(model: &AmoebaModel, between: usize, groups_apart: usize) -> [f64; 8] {
    let (mut row, pick) = ([1.0; 8], |scales: &[f64; 4], number: usize| scales.get(number).copied().unwrap_or(1.0));
    model.van_der_waals.iter().for_each(|term| row[VDW] = pick(&term.scales, between));
    model.electrostatics.iter().for_each(|term| row[PERMANENT] = pick(&term.scales, between));
    if let Some(term) = model.electrostatics.as_ref().and_then(|term| term.polarization.as_ref()) {
        row[POLAR] = pick(if groups_apart == 0 { &term.intra_scales } else { &term.polar_scales }, between);
        [row[DIRECT], row[MUTUAL]] =
            [&term.direct_scales, &term.mutual_scales].map(|scales| pick(scales, groups_apart));
    }
    row
}

/// The nodes within `depth` steps of `start` in a graph, each with its steps. It stops once it has over `limit` nodes.
pub fn breadth_first<I: Iterator<Item = AtomIndex>>(
    start: AtomIndex,
    depth: usize,
    limit: usize,
    next: impl Fn(AtomIndex) -> I,
) -> Vec<(AtomIndex, usize)> {
    let (mut found, mut done) = (vec![(start, 0)], 0);
    while let Some(&(node, steps)) = found.get(done).filter(|&&(_, steps)| steps < depth && found.len() <= limit) {
        for other in next(node) {
            if found.iter().all(|&(known, _)| known != other) {
                found.push((other, steps + 1));
            }
        }
        done += 1;
    }
    found
}

/// Labels the scaled pairs of this rank's atoms, and returns the table of scale factors by label.
pub fn add(builder: &mut ForceBuilder, model: &AmoebaModel) -> Result<Table> {
    let mut rows = vec![scales(model, FAR, FAR)];
    let labels: [[u32; FAR + 1]; FAR + 1] =
        from_fn(|between| from_fn(|groups_apart| index_in(&mut rows, scales(model, between, groups_apart)) as u32));
    let ways = rows.len() as u64;
    require(ways <= NEEDED, format!("the scale factors weight pairs in {ways} ways, and the limit is {NEEDED}"))?;

    let group_depth = (0..FAR).rfind(|&apart| labels.iter().any(|by_groups| by_groups[apart] != by_groups[FAR]));
    let mut by_group: Vec<_> =
        model.sites.iter().map(|site| site.group).zip(0..).filter(|_| group_depth.is_some()).collect();
    by_group.sort_unstable();
    if let Some(group) = by_group.chunk_by(|(a, _), (b, _)| a == b).find(|group| group.len() > MOST_LINKS) {
        let (atom, atoms) = (group[0].0 + 1, group.len());
        let refusal = format!("the polarization group of atom {atom} has {atoms} atoms, and the limit is {MOST_LINKS}");
        return Err(Error::input(refusal));
    }
    let members = |group: AtomIndex| {
        let [first, end] = [group, group + 1].map(|bound| by_group.partition_point(|&(of, _)| of < bound));
        by_group[first..end].iter().map(|&(_, atom)| atom)
    };
    let bonded = |atom: AtomIndex| model.neighbors[atom as usize].iter().copied();
    let group = |atom: AtomIndex| model.sites[atom as usize].group;

    for atom in TermCollector::at_home(builder.host) {
        // Each partner has the `between` and the `groups_apart` of [`scales`].
        let along_bonds = breadth_first(atom, FAR, MOST_LINKS + 1, bonded).into_iter().skip(1);
        let mut partners = BTreeMap::new();
        partners.extend(along_bonds.map(|(other, bonds)| (other, [bonds - 1, FAR])));
        let groups =
            |depth| breadth_first(group(atom), depth, MOST_LINKS + 1, |of| members(of).flat_map(bonded).map(group));
        for (near, apart) in group_depth.into_iter().flat_map(groups) {
            let others = members(near).filter(|&other| other != atom);
            others.for_each(|other| partners.entry(other).or_insert([FAR; 2])[1] = apart);
        }
        let all = partners.into_iter().map(|(other, [between, apart])| [atom + 1, other + 1, labels[between][apart]]);
        builder.bonding.labels.extend(all.filter(|label| label[2] != 0));
    }
    let precision = builder.precision();
    Ok(builder.registry.constant(precision, &rows))
}
