//! The scale factors of pairs that are close along bonds or in polarization groups. Each distinct row of factors gets a
//! label, which such pairs carry in the neighbour lists.

use super::graph::{BondGraph, breadth_first, halo};
use super::{AmoebaModel, AtomIndex, AtomShare};
use crate::comm::ListsByKey;
use crate::error::{Error, Result, require};
use crate::forcefield::multipole::real_space::{DIRECT, MUTUAL, PERMANENT, POLAR};
use crate::particles::bonded_columns::{MOST_LINKS, NEEDED};
use crate::particles::{ForceBuilder, Table, index_in};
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

/// A list of atoms for each polarization group. The owner of a group's lowest atom keeps its list.
struct GroupLists<'a> {
    share: &'a AtomShare,
    /// This rank's groups, each with one entry of its list, in ascending order.
    own: Vec<[AtomIndex; 2]>,
    /// The lists that have been fetched from other ranks.
    foreign: ListsByKey<AtomIndex>,
}

impl<'a> GroupLists<'a> {
    /// Sends the `entries`, each a group and an atom, to the ranks that keep them.
    fn new(share: &'a AtomShare, entries: Vec<[AtomIndex; 2]>) -> Self {
        let mut own = share.to_owners(entries);
        own.sort_unstable();
        own.dedup();
        Self { share, own, foreign: ListsByKey::from_iter([]) }
    }

    fn of(&self, group: AtomIndex) -> impl Iterator<Item = AtomIndex> {
        let [first, end] = [group, group + 1].map(|bound| self.own.partition_point(|&[of, _]| of < bound));
        self.own[first..end].iter().map(|&[_, atom]| atom).chain(self.foreign.of(group).iter().copied())
    }

    fn at(&self, place: usize) -> impl Iterator<Item = AtomIndex> {
        self.of(self.share.atoms().start + place as AtomIndex)
    }
}

/// The members of the groups within `depth` bonds of those of this rank's atoms, and the groups that adjoin each.
/// Every rank calls this.
fn groups_around(model: &AmoebaModel, depth: usize) -> Result<[GroupLists<'_>; 2]> {
    let (share, groups) = (&model.share, Vec::from_iter(model.sites.iter().map(|site| site.group)));
    let mut members = GroupLists::new(share, groups.iter().zip(share.atoms()).map(|(&of, atom)| [of, atom]).collect());
    let too_large = members.own.chunk_by(|[a, _], [b, _]| a == b).find(|group| group.len() > MOST_LINKS);
    share.comm.first_mistake(too_large.map_or(Ok(()), |group| {
        let (atom, atoms) = (group[0][0] + 1, group.len());
        let refusal = format!("the polarization group of atom {atom} has {atoms} atoms, and the limit is {MOST_LINKS}");
        Err(Error::input(refusal))
    }))?;
    let group = &share.extended(&groups, model.neighbors.iter().flatten().copied());
    let bonded = groups.iter().zip(&model.neighbors).filter(|_| depth > 0);
    let joined = bonded.flat_map(|(&of, bonded)| bonded.iter().map(move |&other| [of, group(other)]));
    let mut adjoining = GroupLists::new(share, joined.filter(|[a, b]| a != b).collect());
    let seeds = || groups.iter().copied().chain(adjoining.own.iter().map(|&[_, other]| other));
    let further = halo(share, seeds, depth, |place| adjoining.at(place));
    members.foreign = share.fetch(seeds().chain(further.values.iter().copied()), |place| members.at(place));
    adjoining.foreign = further;
    Ok([members, adjoining])
}

/// Labels the scaled pairs of this rank's atoms, and returns the table of scale factors by label. Every rank
/// calls this.
pub fn add(builder: &mut ForceBuilder, model: &AmoebaModel) -> Result<Table> {
    let mut rows = vec![scales(model, FAR, FAR)];
    let labels: [[u32; FAR + 1]; FAR + 1] =
        from_fn(|between| from_fn(|groups_apart| index_in(&mut rows, scales(model, between, groups_apart)) as u32));
    let ways = rows.len() as u64;
    require(ways <= NEEDED, format!("the scale factors weight pairs in {ways} ways, and the limit is {NEEDED}"))?;

    let group_depth = (0..FAR).rfind(|&apart| labels.iter().any(|by_groups| by_groups[apart] != by_groups[FAR]));
    let groups = group_depth.map(|depth| groups_around(model, depth)).transpose()?;
    let bonds = BondGraph::new(&model.share, &model.neighbors, FAR - 1);
    let bonded = |atom: AtomIndex| bonds.neighbors(atom).iter().copied();

    for (atom, site) in model.share.atoms().zip(&model.sites) {
        // Each partner has the `between` and the `groups_apart` of [`scales`].
        let along_bonds = breadth_first(atom, FAR, MOST_LINKS + 1, bonded).into_iter().skip(1);
        let mut partners = BTreeMap::new();
        partners.extend(along_bonds.map(|(other, bonds)| (other, [bonds - 1, FAR])));
        if let Some((depth, [members, adjoining])) = group_depth.zip(groups.as_ref()) {
            for (near, apart) in breadth_first(site.group, depth, MOST_LINKS + 1, |group| adjoining.of(group)) {
                let others = members.of(near).filter(|&other| other != atom);
                others.for_each(|other| partners.entry(other).or_insert([FAR; 2])[1] = apart);
            }
        }
        let all = partners.into_iter().map(|(other, [between, apart])| [atom + 1, other + 1, labels[between][apart]]);
        builder.bonding.labels.extend(all.filter(|label| label[2] != 0));
    }
    let precision = builder.precision();
    Ok(builder.registry.constant(precision, &rows))
}
