//! A particle system in the hosts' memory, where it is set up and from where it is written out.
//!
//! Each rank is the *home* of one range of ids, whatever the atoms' positions, so that files can be written in order.

use super::{BondedKind, Topology, TypeFamily};
use crate::comm::{Communicator, ReduceOperation};
use crate::domain::Cell;
use crate::error::{Error, Result};
use bytemuck::{Pod, Zeroable};
use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

/// Devices hold ids as `f64`, which is exact for all whole numbers up to this.
pub const LARGEST_ID: u64 = 1 << 53;
/// The most atom types. On a device, a type is packed into the lowest bits of the atom's position record.
pub const MOST_TYPES: usize = 4096;
/// The most types of a bonded kind. On a device, a tuple's type shares one `f64` with the links to its members.
pub const MOST_BONDED_TYPES: usize = 1 << 14;

/// One of 32 sets of atoms, by its bit in [`Atom::groups`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Group(pub u32);

impl Group {
    pub const ALL: Self = Self(0);

    pub fn has(self, atom: &Atom) -> bool {
        atom.groups >> self.0 & 1 == 1
    }
}

/// One atom. Checkpoints store this record as it lies in memory.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Atom {
    /// Ids start at 1.
    pub id: u64,
    pub molecule: i64,
    /// The position may lie a little outside the cell, since atoms are wrapped only when neighbour lists are built.
    pub position: [f64; 3],
    pub velocity: [f64; 3],
    /// The force of the latest step, with what fixes have added.
    pub force: [f64; 3],
    /// The position at the last build of the neighbour lists.
    pub position_at_build: [f64; 3],
    pub charge: f64,
    /// The atom's own mass, or 0 if it has the mass of its type.
    pub mass: f64,
    pub diameter: f64,
    /// LAMMPS's image flags: the edges of the cell that must be added to `position` to unwrap it.
    pub image: [i32; 3],
    /// The atom's type, from 0.
    pub kind: u32,
    /// One bit for each [`Group`] that the atom is in.
    pub groups: u32,
    /// Fills the record to a multiple of 8 bytes.
    pub spare: u32,
}

impl Atom {
    pub fn new(id: u64, kind: u32, position: [f64; 3]) -> Self {
        Self { id, kind, position, groups: 1 << Group::ALL.0, ..Self::zeroed() }
    }
}

/// One atom's entry in a named column.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct AtomVector {
    pub id: u64,
    pub value: [f64; 3],
}

#[derive(Clone, Debug)]
pub struct HostAtoms {
    pub cell: Cell,
    /// The mass of each atom type, where one has been given.
    pub masses: Vec<Option<f64>>,
    /// This rank's atoms. Once redistributed, they are those whose home it is, sorted by id.
    pub atoms: Vec<Atom>,
    /// Once redistributed, each group has the tuples whose first atom is in `atoms`, sorted.
    pub topology: Topology,
    /// Per-atom state of fixes, force terms and computes, by name. Once redistributed, each column has the
    /// entries of `atoms`, sorted by id. Atoms may lack an entry, and entries may outlive their atoms.
    pub columns: BTreeMap<String, Vec<AtomVector>>,
    ids_per_rank: u64,
    last_rank: usize,
}

impl HostAtoms {
    pub fn new(cell: Cell, types: usize) -> Self {
        let (atoms, topology, columns) = Default::default();
        Self { cell, masses: vec![None; types], atoms, topology, columns, ids_per_rank: LARGEST_ID, last_rank: 0 }
    }

    /// Keeps the cell, the types, the masses and the names of the columns.
    pub fn without_atoms(&self) -> Self {
        let mut empty =
            Self { masses: self.masses.clone(), topology: self.topology.types_alone(), ..Self::new(self.cell, 0) };
        empty.columns.extend(self.columns.keys().map(|name| (name.clone(), Vec::new())));
        empty
    }

    pub fn types(&self) -> usize {
        self.masses.len()
    }

    pub fn type_count(&self, family: TypeFamily) -> usize {
        if let TypeFamily::Bonded(kind) = family { self.topology[kind].types } else { self.types() }
    }

    /// The mass of an atom. It is NaN if neither the atom nor its type has one.
    pub fn mass(&self, atom: &Atom) -> f64 {
        if atom.mass > 0.0 { atom.mass } else { self.masses[atom.kind as usize].unwrap_or(f64::NAN) }
    }

    /// The home rank of an id, whether or not an atom has it. The range of the last rank has no end.
    pub fn home_rank(&self, id: u64) -> usize {
        ((id.saturating_sub(1) / self.ids_per_rank) as usize).min(self.last_rank)
    }

    /// The index in `atoms` of the atom with this id, if this rank has it.
    pub fn index_of(&self, id: u64) -> Option<usize> {
        index_among(&self.atoms, id)
    }

    /// The indices in `atoms` of this rank's atoms with these `ids`.
    pub fn indices_of(&self, ids: RangeInclusive<u64>) -> Range<usize> {
        self.atoms.partition_point(|atom| atom.id < *ids.start())
            ..self.atoms.partition_point(|atom| atom.id <= *ids.end())
    }

    /// The number of atoms on all ranks. Every rank calls this.
    pub fn atom_count(&self, comm: &Communicator) -> u64 {
        over_ranks(comm, ReduceOperation::Sum, self.atoms.len() as u64)
    }

    /// The largest id on any rank, or 0 if there are no atoms. Every rank calls this.
    pub fn largest_id(&self, comm: &Communicator) -> u64 {
        over_ranks(comm, ReduceOperation::Max, self.atoms.iter().map(|atom| atom.id).max().unwrap_or(0))
    }

    /// [`Self::largest_id`] in constant time, for sorted atoms. Every rank calls this.
    pub fn last_id(&self, comm: &Communicator) -> u64 {
        over_ranks(comm, ReduceOperation::Max, self.atoms.last().map_or(0, |atom| atom.id))
    }

    /// Divides the ids among the ranks, sends the atoms to their home ranks, and sorts them. Every rank calls this.
    pub(crate) fn send_atoms_home(&mut self, comm: &Communicator) {
        let per_rank = self.largest_id(comm).div_ceil(comm.size() as u64).max(1);
        (self.ids_per_rank, self.last_rank) = (per_rank, comm.size() - 1);
        self.atoms = comm.deliver(std::mem::take(&mut self.atoms), |atom| self.home_rank(atom.id));
        self.atoms.sort_unstable_by_key(|atom| atom.id);
    }

    /// Sends the tuples of one `kind` to the home ranks of their first atoms, and sorts them. Every rank calls this.
    pub(crate) fn send_tuples_home(&mut self, comm: &Communicator, kind: BondedKind) {
        let tuples = std::mem::take(&mut self.topology[kind].tuples);
        self.topology[kind].tuples = comm.deliver(tuples, |tuple| self.home_rank(tuple.members()[0]));
        self.topology[kind].tuples.sort_unstable();
    }

    /// The least id that two of this rank's atoms have, once they are sorted.
    pub(crate) fn repeated_id(&self) -> Option<u64> {
        self.atoms.windows(2).find(|pair| pair[0].id == pair[1].id).map(|pair| pair[0].id)
    }

    /// Sends atoms, tuples and columns to their home ranks, sorts them, and checks the ids. Every rank calls this.
    pub fn redistribute(&mut self, comm: &Communicator) -> Result<()> {
        self.send_atoms_home(comm);
        for (name, column) in std::mem::take(&mut self.columns) {
            let mut column = comm.deliver(column, |vector| self.home_rank(vector.id));
            column.sort_unstable_by_key(|vector| vector.id);
            self.columns.insert(name, column);
        }
        let mut members = Vec::new();
        for kind in BondedKind::ALL {
            if self.topology[kind].types > 0 {
                self.send_tuples_home(comm, kind);
                members.extend(self.topology[kind].tuples.iter().flat_map(|tuple| tuple.members()));
            }
        }
        let members = comm.deliver(members, |&id| self.home_rank(id));
        let absent = members.into_iter().filter(|&id| self.index_of(id).is_none()).min();
        comm.agree(match (self.repeated_id(), absent) {
            (Some(id), _) => Err(Error::input(format!("two atoms have the id {id}"))),
            (_, Some(id)) => Err(Error::input(format!("a bonded term names atom {id}, which does not exist"))),
            _ => Ok(()),
        })
    }
}

/// The sum or the maximum of `value` over all ranks. Every rank calls this.
pub(super) fn over_ranks(comm: &Communicator, operation: ReduceOperation, value: u64) -> u64 {
    let mut result = [value as i64];
    comm.all_reduce(&mut result, operation);
    result[0] as u64
}

/// The index of the atom with this `id` among `atoms`, which must be sorted by id.
pub(super) fn index_among(atoms: &[Atom], id: u64) -> Option<usize> {
    // Most systems have no gaps in their ids, which saves the search.
    let guess = id.wrapping_sub(atoms.first()?.id) as usize;
    let is_right = atoms.get(guess).is_some_and(|atom| atom.id == id);
    if is_right { Some(guess) } else { atoms.binary_search_by_key(&id, |atom| atom.id).ok() }
}
