//! Each atom's bonded partners and terms, as the columns that travel with it.
//!
//! A *link* names a partner by its id, and the list builder finds its row. Every member of a term has the whole term,
//! as its type and the link of each member.

use super::Roll;
use super::shape::{FIRST_LINK, Family};
use crate::comm::{Communicator, Operation};
use crate::error::{Error, Result};
use std::ops::Range;

/// A link is 8 times the id, plus this if some term has the partner, plus how many bonds away it is if that matters.
pub const NEEDED: u64 = 4;
pub const LINK_BITS: u32 = 6;
/// Stands for the atom itself in a term. An atom has at most this many links.
pub const OWN_LINK: u64 = (1 << LINK_BITS) - 1;
const MOST_TERMS: usize = 256;

/// The numbers of the families of terms.
pub const BONDS: usize = 0;
pub const ANGLES: usize = 1;

pub struct Topology {
    pub links: usize,
    pub families: Vec<Family>,
    /// For each atom of the roll, its columns from the first link on.
    values: Vec<f64>,
}

/// Records that begin with the id of an atom at home here, in order.
struct ByAtom<const N: usize>(Vec<[u64; N]>);

impl<const N: usize> ByAtom<N>
where
    [u64; N]: bytemuck::Pod,
{
    fn gather(comm: &Communicator, roll: &Roll, records: impl Iterator<Item = [u64; N]>) -> Self {
        let mut records = comm.deliver(records.collect(), |record| roll.home(record[0]));
        records.sort_unstable();
        Self(records)
    }

    fn atoms(&self) -> impl Iterator<Item = &[[u64; N]]> {
        self.0.chunk_by(|a, b| a[0] == b[0])
    }

    fn of(&self, id: u64) -> &[[u64; N]] {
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

/// `[atom, partner]` for those that 1, 2 and 3 bonds lead to, as far as `depth`.
fn reached(comm: &Communicator, roll: &Roll, depth: usize) -> Result<Vec<ByAtom<2>>> {
    let mut levels: Vec<ByAtom<2>> = Vec::new();
    for _ in 0..depth {
        let mut level = match (levels.first(), levels.last()) {
            (Some(first), Some(last)) => {
                let onward = first.0.iter().flat_map(|&[via, atom]| last.of(via).iter().map(move |far| [atom, far[1]]));
                ByAtom::gather(comm, roll, onward.filter(|[atom, partner]| atom != partner))
            }
            _ => ByAtom::gather(
                comm,
                roll,
                roll.bonds.iter().flat_map(|bond| [bond.atoms, [bond.atoms[1], bond.atoms[0]]]),
            ),
        };
        level.0.dedup();
        level.most(comm, OWN_LINK as usize, "bonded partners")?;
        levels.push(level);
    }
    Ok(levels)
}

impl Topology {
    /// `weighted` says for which numbers of bonds between a pair its terms change, and `acting` which families have
    /// forces. Every rank calls this.
    pub fn new(comm: &Communicator, roll: &Roll, weighted: [bool; 3], acting: [bool; 2]) -> Result<Self> {
        // Each is an atom, a type and the members, of which a bond lacks the last.
        let bonds = roll
            .bonds
            .iter()
            .filter(|_| acting[BONDS])
            .flat_map(|term| term.atoms.map(|id| [id, term.kind, term.atoms[0], term.atoms[1], 0]));
        let angles = roll
            .angles
            .iter()
            .filter(|_| acting[ANGLES])
            .flat_map(|term| term.atoms.map(|id| [id, term.kind, term.atoms[0], term.atoms[1], term.atoms[2]]));
        let terms =
            [(2, "bonds", ByAtom::gather(comm, roll, bonds)), (3, "angles", ByAtom::gather(comm, roll, angles))];

        // Each is an atom, a partner, and how many bonds lie between them or else `NEEDED`.
        let depth = weighted.iter().rposition(|&weighted| weighted).map_or(0, |last| last + 1);
        let mut mentions = Vec::new();
        for (level, rank) in reached(comm, roll, depth)?.iter().zip(1..) {
            mentions.extend(level.0.iter().map(|&[atom, partner]| [atom, partner, rank]));
        }
        for (members, _, terms) in &terms {
            let partners =
                terms.0.iter().flat_map(|term| term[2..2 + members].iter().map(|&member| [term[0], member, NEEDED]));
            mentions.extend(partners.filter(|mention| mention[0] != mention[1]));
        }
        mentions.sort_unstable();
        let link = |mentions: &[[u64; 3]]| {
            let ([atom, partner, rank], [.., last]) = (mentions[0], mentions[mentions.len() - 1]);
            let flags = (last & NEEDED) + if rank < NEEDED && weighted[rank as usize - 1] { rank } else { 0 };
            (flags != 0).then_some([atom, partner << 3 | flags])
        };
        let links = ByAtom(mentions.chunk_by(|a, b| a[..2] == b[..2]).filter_map(link).collect());

        let mut topology = Self {
            links: links.most(comm, OWN_LINK as usize, "bonded partners")?,
            families: Vec::new(),
            values: Vec::new(),
        };
        if topology.links > 0 && roll.largest_id(comm) > u32::MAX.into() {
            return Err(Error::input(format!("in a system with bonds, ids must be at most {}", u32::MAX)));
        }
        for (members, name, terms) in &terms {
            let first = topology.columns().end;
            topology
                .families
                .push(Family { members: *members, columns: first..first + terms.most(comm, MOST_TERMS, name)? });
        }
        let width = topology.columns().len();
        topology.values = vec![0.0; roll.atoms.len() * width];
        for links in links.atoms() {
            let id = links[0][0];
            let row = &mut topology.values[roll.place(id).expect("the roll is settled") * width..][..width];
            row.iter_mut().zip(links).for_each(|(value, link)| *value = link[1] as f64);
            let number = |member: u64| {
                links.iter().position(|link| link[1] >> 3 == member).map_or(OWN_LINK, |number| number as u64)
            };
            for (family, (_, _, terms)) in topology.families.iter().zip(&terms) {
                for (value, term) in row[family.columns.start - FIRST_LINK..].iter_mut().zip(terms.of(id)) {
                    *value = term[2..2 + family.members]
                        .iter()
                        .rev()
                        .fold(term[1] + 1, |code, &member| code << LINK_BITS | number(member))
                        as f64;
                }
            }
        }
        Ok(topology)
    }

    pub fn columns(&self) -> Range<usize> {
        FIRST_LINK..self.families.last().map_or(FIRST_LINK + self.links, |family| family.columns.end)
    }

    /// Those of the atom at this place in the roll.
    pub fn values(&self, place: usize) -> &[f64] {
        &self.values[place * self.columns().len()..][..self.columns().len()]
    }
}
