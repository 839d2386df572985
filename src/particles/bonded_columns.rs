//! Packs each atom's bonded partners and terms into columns, which travel with the atom on the devices.
//!
//! A *link* names a partner by its id, and the builder of neighbour lists finds the partner's row. Every member of a
//! term holds the whole term in one column, as its type plus 1 and the number of the link to each member.

use super::backend::LABEL_SHIFT;
use super::host_atoms::over_ranks;
use super::layout::TermColumns;
use super::{BondedKind, HostAtoms};
use crate::comm::{Communicator, ReduceOperation};
use crate::error::{Error, Result, require};
use std::ops::Range;

/// The bit of a link that says that a term needs the partner's position. The partner's label lies below it.
pub const NEEDED: u64 = 1 << (u32::BITS - LABEL_SHIFT);
/// The lowest bit of the partner's id in a link.
pub const ID_SHIFT: u32 = NEEDED.ilog2() + 1;
pub const MOST_LINKS: usize = 255;
/// The bits with which a term names one member, as an index into the atom's links.
pub const LINK_BITS: u32 = 6;
/// The index that stands for the atom itself in a term. The [`NEEDED`] links come first, and must all lie below it.
pub const OWN_LINK: u64 = (1 << LINK_BITS) - 1;
pub const MOST_MEMBERS: usize = 6;
/// The most terms of one family that one atom can be in.
const MOST_TERMS: usize = 256;

pub struct BondedColumns {
    /// The columns of the links, followed by those of each family of terms.
    pub columns: Range<usize>,
    /// The number of columns that hold links.
    pub links: usize,
    pub families: Vec<TermColumns>,
    /// The values in `columns`, with a row for each of the host's atoms.
    values: Vec<f64>,
}

/// The bonded partners and terms that a force field gives to this rank's home atoms, by their ids.
#[derive(Default)]
pub struct BondedRecords {
    /// An atom, a partner, and the label that it has in the atom's neighbour list, which is below [`NEEDED`].
    pub labels: Vec<[u32; 3]>,
    pub families: Vec<TermRecords>,
}

/// One family of bonded terms, which all have the same number of members.
pub struct TermRecords {
    pub members: usize,
    pub name: &'static str,
    /// Each record is an atom that computes a term, the term's type, and its members.
    pub records: Vec<[u32; 2 + MOST_MEMBERS]>,
}

/// Sorted records, each of which begins with the id of one of this rank's home atoms.
struct ByAtom<const N: usize>(Vec<[u32; N]>);

impl<const N: usize> ByAtom<N>
where
    [u32; N]: bytemuck::Pod,
{
    fn new(mut records: Vec<[u32; N]>) -> Self {
        records.sort_unstable();
        Self(records)
    }

    fn gather(comm: &Communicator, host: &HostAtoms, records: impl Iterator<Item = [u32; N]>) -> Self {
        Self::new(comm.deliver(records.collect(), |record| host.home_rank(record[0].into())))
    }

    fn atoms(&self) -> impl Iterator<Item = &[[u32; N]]> {
        self.0.chunk_by(|a, b| a[0] == b[0])
    }

    fn of(&self, id: u32) -> &[[u32; N]] {
        &self.0[self.0.partition_point(|record| record[0] < id)..self.0.partition_point(|record| record[0] <= id)]
    }

    /// The most records that one atom of any rank has. `what` names them in the error for more than `limit`.
    fn most(&self, comm: &Communicator, limit: usize, what: &str) -> Result<usize> {
        let count_and_id = self.atoms().map(|records| (records.len() as u64) << u32::BITS | u64::from(records[0][0]));
        let fullest = over_ranks(comm, ReduceOperation::Max, count_and_id.max().unwrap_or(0));
        let (count, id) = ((fullest >> u32::BITS) as usize, fullest as u32);
        require(count <= limit, format_args!("atom {id} has {count} {what}, and the limit is {limit}")).map(|()| count)
    }
}

/// For n from 1 to `depth`, the pairs `[atom, partner]` that are joined by a path of n bonds.
fn bonded_neighbors(comm: &Communicator, host: &HostAtoms, depth: usize) -> Result<Vec<ByAtom<2>>> {
    let mut levels: Vec<ByAtom<2>> = Vec::new();
    for _ in 0..depth {
        // Each bond of an atom extends the paths of the previous level that start at its other end.
        let mut level = if let Some((bonds, paths)) = levels.first().zip(levels.last()) {
            let onward = bonds.0.iter().flat_map(|&[via, atom]| paths.of(via).iter().map(move |far| [atom, far[1]]));
            ByAtom::gather(comm, host, onward.filter(|[atom, partner]| atom != partner))
        } else {
            let bonds = host.topology[BondedKind::Bond].tuples.iter();
            let ends = bonds.map(|bond| [0, 1].map(|end| bond.members()[end] as u32));
            ByAtom::gather(comm, host, ends.flat_map(|[a, b]| [[a, b], [b, a]]))
        };
        level.0.dedup();
        level.most(comm, MOST_LINKS, "bonded partners")?;
        levels.push(level);
    }
    Ok(levels)
}

/// Refuses ids that do not fit a link, if there are tuples of this `kind`. Every rank calls this.
fn check_ids(comm: &Communicator, host: &HostAtoms, kind: BondedKind) -> Result<()> {
    if host.topology[kind].count(comm) > 0 && host.largest_id(comm) > u32::MAX.into() {
        return Err(Error::input(format!("in a system with bonds, ids must be at most {}", u32::MAX)));
    }
    Ok(())
}

impl TermRecords {
    /// Gives each tuple of one `kind` to the homes of all its members. Every rank calls this.
    pub fn of_group(comm: &Communicator, host: &HostAtoms, kind: BondedKind) -> Result<Self> {
        check_ids(comm, host, kind)?;
        let records = host.topology[kind].tuples.iter().flat_map(|tuple| {
            tuple.members().iter().map(|&id| {
                let mut parts = [id, tuple.kind].into_iter().chain(tuple.members().iter().copied());
                std::array::from_fn(|_| parts.next().unwrap_or(0) as u32)
            })
        });
        Ok(Self { members: kind.arity(), name: kind.plural(), records: ByAtom::gather(comm, host, records).0 })
    }
}

/// The [`BondedRecords::labels`] of LAMMPS's special neighbours. A label is the least number of bonds between two atoms, and
/// is given only if 1-2, 1-3 or 1-4 pairs of that sort are `weighted`. Every rank calls this.
pub fn special_labels(comm: &Communicator, host: &HostAtoms, weighted: [bool; 3]) -> Result<Vec<[u32; 3]>> {
    check_ids(comm, host, BondedKind::Bond)?;
    let depth = weighted.iter().rposition(|&weighted| weighted).map_or(0, |last| last + 1);
    let mut labels = Vec::new();
    for (level, bonds) in bonded_neighbors(comm, host, depth)?.iter().zip(1..) {
        labels.extend(level.0.iter().map(|&[atom, partner]| [atom, partner, bonds]));
    }
    labels.sort_unstable();
    labels.dedup_by_key(|&mut [atom, partner, _]| (atom, partner));
    labels.retain(|label| weighted[label[2] as usize - 1]);
    Ok(labels)
}

impl BondedColumns {
    /// Lays the columns out from `first_link` on. Every rank calls this.
    pub fn new(comm: &Communicator, host: &HostAtoms, first_link: usize, records: BondedRecords) -> Result<Self> {
        let sorted = |terms: TermRecords| (terms.members, terms.name, ByAtom::new(terms.records));
        let (terms_by_family, mut flagged) = (Vec::from_iter(records.families.into_iter().map(sorted)), records.labels);
        for (members, _, terms) in &terms_by_family {
            for terms in terms.atoms() {
                let (atom, members) = (terms[0][0], terms.iter().flat_map(|term| &term[2..2 + members]));
                let mut partners = Vec::from_iter(members.copied().filter(|&partner| partner != atom));
                partners.sort_unstable();
                partners.dedup();
                flagged.extend(partners.into_iter().map(|partner| [atom, partner, NEEDED as u32]));
            }
        }
        flagged.sort_unstable();
        // A link is the atom, a key that sorts the needed partners first, the partner, and the partner's merged flags.
        let link = |same_pair: &[[u32; 3]]| {
            let flags = same_pair.iter().fold(0, |flags, record| flags | record[2]);
            [same_pair[0][0], !flags & NEEDED as u32, same_pair[0][1], flags]
        };
        let links = ByAtom::new(flagged.chunk_by(|a, b| a[..2] == b[..2]).map(link).collect());
        let needed = ByAtom(links.0.iter().copied().filter(|link| link[1] == 0).collect());
        needed.most(comm, OWN_LINK as usize, "partners in its bonded terms")?;

        let most_links = links.most(comm, MOST_LINKS, "bonded partners")?;
        let (mut end, mut families) = (first_link + most_links, Vec::new());
        for (members, name, terms) in &terms_by_family {
            let columns = end..end + terms.most(comm, MOST_TERMS, name)?;
            end = columns.end;
            families.push(TermColumns { members: *members, columns });
        }
        let mut values = vec![0.0; host.atoms.len() * (end - first_link)];
        let start = |id: u32| host.index_of(id.into()).expect("the atoms are at their home ranks") * (end - first_link);
        for links in links.atoms() {
            for (value, &[.., partner, flags]) in values[start(links[0][0])..].iter_mut().zip(links) {
                *value = (u64::from(partner) << ID_SHIFT | u64::from(flags)) as f64;
            }
        }
        for (family, (_, _, terms)) in families.iter().zip(&terms_by_family) {
            for terms in terms.atoms() {
                let (links, row) = (needed.of(terms[0][0]), &mut values[start(terms[0][0])..]);
                let number =
                    |member: &u32| links.iter().position(|link| link[2] == *member).map_or(OWN_LINK, |n| n as u64);
                for (value, term) in row[family.columns.start - first_link..].iter_mut().zip(terms) {
                    let numbers = term[2..2 + family.members].iter().rev().map(number);
                    *value = numbers.fold(u64::from(term[1]) + 1, |code, number| code << LINK_BITS | number) as f64;
                }
            }
        }
        Ok(Self { columns: first_link..end, links: most_links, families, values })
    }

    /// The values in the columns of the atom at this `index` among the host's atoms.
    pub fn values(&self, index: usize) -> &[f64] {
        &self.values[index * self.columns.len()..][..self.columns.len()]
    }
}
