//! The weights on pairs that are close along bonds or share a polarization group, as labels in the neighbour lists.

use super::{Index, Model};
use crate::error::{Error, Result};
use crate::forcefield::multipole::real_space::{DIRECT, MUTUAL, PERMANENT, POLAR};
use crate::particles::ForceBuilder;
use crate::particles::forces::TermCollector;
use crate::particles::registry::Table;
use crate::particles::topology::{MOST_LINKS, NEEDED};
use std::collections::BTreeMap;

/// The entry of a label's row that scales the van der Waals energy. It follows those of the multipoles.
pub const VDW: usize = 4;

/// Stands for more than 4 bonds between atoms, and for more than 3 between groups.
const FAR: usize = 4;

/// For atoms that are 1 more than `rank` bonds apart, in groups that are so many bonds apart.
fn scales(model: &Model, rank: usize, groups_apart: usize) -> [f64; 8] {
    let (mut row, pick) = ([1.0; 8], |scales: &[f64; 4], number: usize| scales.get(number).copied().unwrap_or(1.0));
    if let Some(own) = &model.van_der_waals {
        row[VDW] = pick(&own.scales, rank);
    }
    if let Some(own) = &model.electrostatics {
        row[PERMANENT] = pick(&own.scales, rank);
        if let Some(own) = &own.polarization {
            row[POLAR] = pick(if groups_apart == 0 { &own.intra_scales } else { &own.polar_scales }, rank);
            [row[DIRECT], row[MUTUAL]] =
                [&own.direct_scales, &own.mutual_scales].map(|scales| pick(scales, groups_apart));
        }
    }
    row
}

/// Those within `depth` steps of `start`, each with its steps. It stops early past the limit of links.
fn within<Next: Iterator<Item = Index>>(
    start: Index,
    depth: usize,
    next: impl Fn(Index) -> Next,
) -> Vec<(Index, usize)> {
    let (mut found, mut done) = (vec![(start, 0)], 0);
    while let Some(&(own, steps)) = found.get(done).filter(|own| own.1 < depth && found.len() <= MOST_LINKS + 1) {
        for other in next(own) {
            if found.iter().all(|known| known.0 != other) {
                found.push((other, steps + 1));
            }
        }
        done += 1;
    }
    found
}

/// Labels the partners of the atoms at home here, and gives the table of the labels.
pub fn add(builder: &mut ForceBuilder, model: &Model) -> Result<Table> {
    let mut rows = vec![scales(model, FAR, FAR)];
    let labels: [[u32; FAR + 1]; FAR + 1] = std::array::from_fn(|rank| {
        std::array::from_fn(|groups_apart| {
            let row = scales(model, rank, groups_apart);
            rows.iter().position(|&known| known == row).unwrap_or_else(|| {
                rows.push(row);
                rows.len() - 1
            }) as u32
        })
    });
    if rows.len() as u64 > NEEDED {
        return Err(Error::input(format!(
            "the scale factors weight pairs in {} ways, and the limit is {NEEDED}",
            rows.len()
        )));
    }

    let group_depth = (0..FAR).rfind(|&apart| labels.iter().any(|by_groups| by_groups[apart] != by_groups[FAR]));
    let mut by_group: Vec<_> =
        model.sites.iter().map(|site| site.group).zip(0..).filter(|_| group_depth.is_some()).collect();
    by_group.sort_unstable();
    if let Some(group) = by_group.chunk_by(|a, b| a.0 == b.0).find(|group| group.len() > MOST_LINKS) {
        let (atom, atoms) = (group[0].0 + 1, group.len());
        return Err(Error::input(format!(
            "the polarization group of atom {atom} has {atoms} atoms, and the limit is {MOST_LINKS}"
        )));
    }
    let members = |group: Index| {
        by_group[by_group.partition_point(|own| own.0 < group)..]
            .iter()
            .take_while(move |own| own.0 == group)
            .map(|own| own.1)
    };
    let bonded = |atom: Index| model.neighbors[atom as usize].iter().copied();
    let group = |atom: Index| model.sites[atom as usize].group;

    for atom in TermCollector::at_home(builder.roll) {
        let mut partners: BTreeMap<_, _> =
            within(atom, FAR, bonded)[1..].iter().map(|&(other, bonds)| (other, [bonds - 1, FAR])).collect();
        for (near, apart) in group_depth
            .into_iter()
            .flat_map(|depth| within(group(atom), depth, |own| members(own).flat_map(bonded).map(group)))
        {
            members(near)
                .filter(|&other| other != atom)
                .for_each(|other| partners.entry(other).or_insert([FAR; 2])[1] = apart);
        }
        let all = partners.into_iter().map(|(other, [rank, apart])| [atom + 1, other + 1, labels[rank][apart]]);
        builder.bonding.labels.extend(all.filter(|label| label[2] != 0));
    }
    let precision = builder.precision();
    Ok(builder.registry.constant(precision, &rows))
}
