//! Each atom's bonded partners and terms, as the columns that travel with it.
//!
//! A *link* names a partner by its id, and the list builder finds its row. Every member of a term has the whole term,
//! as its type and the link of each member.

use super::backend::LABEL_SHIFT;
use super::shape::Family;
use super::{BondedKind, Roll};
use crate::comm::{Communicator, Operation};
use crate::error::{Error, Result};
use std::ops::Range;

/// A link has the id from [`ID_SHIFT`] up, this if some term has the partner, and below it the partner's label.
pub const NEEDED: u64 = 1 << (u32::BITS - LABEL_SHIFT);
pub const ID_SHIFT: u32 = NEEDED.ilog2() + 1;
pub const MOST_LINKS: usize = 255;
pub const LINK_BITS: u32 = 6;
/// Stands for the atom itself in a term. Its terms have at most this many other members, whose links come first.
pub const OWN_LINK: u64 = (1 << LINK_BITS) - 1;
pub const MOST_MEMBERS: usize = 6;
const MOST_TERMS: usize = 256;

pub struct Topology {
    first_link: usize,
    pub links: usize,
    pub families: Vec<Family>,
    /// For each atom of the roll, its columns from the first link on.
    values: Vec<f64>,
}

/// What the atoms at home on this rank know of their partners, by ids.
#[derive(Default)]
pub struct Bonding {
    /// An atom, a partner, and the label that it has in the atom's neighbour list, which is below [`NEEDED`].
    pub labels: Vec<[u32; 3]>,
    pub families: Vec<Terms>,
}

pub struct Terms {
    pub members: usize,
    pub name: &'static str,
    /// An atom that has a term, the type of that, and the members.
    pub records: Vec<[u32; 2 + MOST_MEMBERS]>,
}

/// Records that begin with the id of an atom at home here, in order.
struct ByAtom<const N: usize>(Vec<[u32; N]>);

impl<const N: usize> ByAtom<N>
where
    [u32; N]: bytemuck::Pod,
{
    fn new(mut records: Vec<[u32; N]>) -> Self {
        records.sort_unstable();
        Self(records)
    }

    fn gather(comm: &Communicator, roll: &Roll, records: impl Iterator<Item = [u32; N]>) -> Self {
        Self::new(comm.deliver(records.collect(), |record| roll.home(record[0].into())))
    }

    fn atoms(&self) -> impl Iterator<Item = &[[u32; N]]> {
        self.0.chunk_by(|a, b| a[0] == b[0])
    }

    fn of(&self, id: u32) -> &[[u32; N]] {
        &self.0[self.0.partition_point(|record| record[0] < id)..self.0.partition_point(|record| record[0] <= id)]
    }

    /// The most that one atom of any rank has.
    fn most(&self, comm: &Communicator, limit: usize, what: &str) -> Result<usize> {
        let fullest = self.atoms().max_by_key(|records| records.len()).unwrap_or_default();
        let too_many =
            || Error::input(format!("atom {} has {} {what}, and the limit is {limit}", fullest[0][0], fullest.len()));
        comm.agree(if fullest.len() > limit { Err(too_many()) } else { Ok(()) })?;
        let mut most = [fullest.len() as i64];
        comm.all_reduce(&mut most, Operation::Max);
        Ok(most[0] as usize)
    }
}

/// For each number of bonds from 1 to `depth`, the `[atom, partner]` that a walk along so many bonds joins.
fn bonded_neighbors(comm: &Communicator, roll: &Roll, depth: usize) -> Result<Vec<ByAtom<2>>> {
    let mut levels: Vec<ByAtom<2>> = Vec::new();
    for _ in 0..depth {
        let mut level = match (levels.first(), levels.last()) {
            (Some(first), Some(last)) => {
                let onward = first.0.iter().flat_map(|&[via, atom]| last.of(via).iter().map(move |far| [atom, far[1]]));
                ByAtom::gather(comm, roll, onward.filter(|[atom, partner]| atom != partner))
            }
            _ => {
                let bonds = roll.topology[BondedKind::Bond].tuples.iter();
                let ends = bonds.map(|bond| [0, 1].map(|end| bond.members()[end] as u32));
                ByAtom::gather(comm, roll, ends.flat_map(|[a, b]| [[a, b], [b, a]]))
            }
        };
        level.0.dedup();
        level.most(comm, MOST_LINKS, "bonded partners")?;
        levels.push(level);
    }
    Ok(levels)
}

/// Refuses ids that do not fit a link, if there are tuples of this `kind`. Every rank calls this.
fn check_ids(comm: &Communicator, roll: &Roll, kind: BondedKind) -> Result<()> {
    if roll.topology[kind].count(comm) > 0 && roll.largest_id(comm) > u32::MAX.into() {
        return Err(Error::input(format!("in a system with bonds, ids must be at most {}", u32::MAX)));
    }
    Ok(())
}

impl Terms {
    /// Gives each tuple of one `kind` to the homes of all its members. Every rank calls this.
    pub fn of_group(comm: &Communicator, roll: &Roll, kind: BondedKind) -> Result<Self> {
        check_ids(comm, roll, kind)?;
        let records = roll.topology[kind].tuples.iter().flat_map(|tuple| {
            tuple.members().iter().map(|&id| {
                let mut parts = [id, tuple.kind].into_iter().chain(tuple.members().iter().copied());
                std::array::from_fn(|_| parts.next().unwrap_or(0) as u32)
            })
        });
        Ok(Self { members: kind.arity(), name: kind.plural(), records: ByAtom::gather(comm, roll, records).0 })
    }
}

/// The [`Bonding::labels`] of LAMMPS's special neighbours. A label is the least number of bonds between two atoms, and
/// is given only if 1-2, 1-3 or 1-4 pairs of that sort are `weighted`. Every rank calls this.
pub fn special_labels(comm: &Communicator, roll: &Roll, weighted: [bool; 3]) -> Result<Vec<[u32; 3]>> {
    check_ids(comm, roll, BondedKind::Bond)?;
    let depth = weighted.iter().rposition(|&weighted| weighted).map_or(0, |last| last + 1);
    let mut labels = Vec::new();
    for (level, bonds) in bonded_neighbors(comm, roll, depth)?.iter().zip(1..) {
        labels.extend(level.0.iter().map(|&[atom, partner]| [atom, partner, bonds]));
    }
    labels.sort_unstable();
    labels.dedup_by_key(|&mut [atom, partner, _]| (atom, partner));
    labels.retain(|label| weighted[label[2] as usize - 1]);
    Ok(labels)
}

impl Topology {
    /// Every rank calls this.
    pub fn new(
        comm: &Communicator,
        roll: &Roll,
        first_link: usize,
        Bonding { labels: mut mentions, families }: Bonding,
    ) -> Result<Self> {
        let families: Vec<_> =
            families.into_iter().map(|terms| (terms.members, terms.name, ByAtom::new(terms.records))).collect();
        for (members, _, terms) in &families {
            for terms in terms.atoms() {
                let (atom, mut partners) =
                    (terms[0][0], Vec::from_iter(terms.iter().flat_map(|term| &term[2..2 + members])));
                partners.sort_unstable();
                partners.dedup();
                mentions.extend(
                    partners
                        .into_iter()
                        .filter(|&&partner| partner != atom)
                        .map(|&partner| [atom, partner, NEEDED as u32]),
                );
            }
        }
        mentions.sort_unstable();
        // Each is an atom, 0 if the partner is needed, the partner, and the bits below its id.
        let link = |mentions: &[[u32; 3]]| {
            let flags = mentions.iter().fold(0, |flags, mention| flags | mention[2]);
            [mentions[0][0], !flags & NEEDED as u32, mentions[0][1], flags]
        };
        let links = ByAtom::new(mentions.chunk_by(|a, b| a[..2] == b[..2]).map(link).collect());
        let needed = ByAtom(links.0.iter().copied().filter(|link| link[1] == 0).collect());
        needed.most(comm, OWN_LINK as usize, "partners in its bonded terms")?;

        let mut topology = Self {
            first_link,
            links: links.most(comm, MOST_LINKS, "bonded partners")?,
            families: Vec::new(),
            values: Vec::new(),
        };
        for (members, name, terms) in &families {
            let first = topology.columns().end;
            topology
                .families
                .push(Family { members: *members, columns: first..first + terms.most(comm, MOST_TERMS, name)? });
        }
        let width = topology.columns().len();
        topology.values = vec![0.0; roll.atoms.len() * width];
        let start = |id: u32| roll.place(id.into()).expect("the roll is settled") * width;
        for links in links.atoms() {
            for (value, &[.., partner, flags]) in topology.values[start(links[0][0])..].iter_mut().zip(links) {
                *value = (u64::from(partner) << ID_SHIFT | u64::from(flags)) as f64;
            }
        }
        for (family, (_, _, terms)) in topology.families.iter().zip(&families) {
            for terms in terms.atoms() {
                let (links, row) = (needed.of(terms[0][0]), &mut topology.values[start(terms[0][0])..]);
                let number = |member: u32| {
                    links.iter().position(|link| link[2] == member).map_or(OWN_LINK, |number| number as u64)
                };
                for (value, term) in row[family.columns.start - first_link..].iter_mut().zip(terms) {
                    let members = term[2..2 + family.members].iter().rev();
                    *value =
                        members.fold(u64::from(term[1]) + 1, |code, &member| code << LINK_BITS | number(member)) as f64;
                }
            }
        }
        Ok(topology)
    }

    pub fn columns(&self) -> Range<usize> {
        self.first_link..self.families.last().map_or(self.first_link + self.links, |family| family.columns.end)
    }

    /// Those of the atom at this place in the roll.
    pub fn values(&self, place: usize) -> &[f64] {
        &self.values[place * self.columns().len()..][..self.columns().len()]
    }
}
