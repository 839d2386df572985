//! The topology of a system on the hosts: its bonds, angles, dihedrals and impropers, as one list of groups.
//!
//! Files, commands and checkpoints loop over [`BondedKind::ALL`], so another kind is another row of the table here.

use crate::comm::{Communicator, ReduceOperation};
use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};
use std::ops::{Index, IndexMut};

/// The most atoms that a tuple of any kind has.
const LARGEST_ARITY: usize = 4;

/// A kind of bonded interaction. Checkpoints store the names of the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum BondedKind {
    Bond,
    /// The apex is the middle atom.
    Angle,
    Dihedral,
    /// One of the atoms is bonded to the three others. The style says which.
    Improper,
}

/// The name, the plural and the arity of each [`BondedKind`].
const KINDS: [(&str, &str, usize); BondedKind::ALL.len()] =
    [("bond", "bonds", 2), ("angle", "angles", 3), ("dihedral", "dihedrals", 4), ("improper", "impropers", 4)];

impl BondedKind {
    pub const ALL: [Self; 4] = [Self::Bond, Self::Angle, Self::Dihedral, Self::Improper];

    pub fn name(self) -> &'static str {
        KINDS[self as usize].0
    }

    pub fn plural(self) -> &'static str {
        KINDS[self as usize].1
    }

    /// The name with a capital, as in the headings of a data file.
    pub fn title(self) -> String {
        format!("{self:?}")
    }

    pub fn arity(self) -> usize {
        KINDS[self as usize].2
    }

    /// Whether release 0.1.0 kept this kind. Its checkpoints, and the checksums in them, cover no other.
    pub fn is_in_format_1(self) -> bool {
        self <= Self::Angle
    }

    /// Whether each atom of a tuple is bonded to the next.
    pub fn is_chain(self) -> bool {
        self != Self::Improper
    }
}

/// A class of things with numbered types: the atoms, or one kind of bonded interaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TypeFamily {
    Atom,
    Bonded(BondedKind),
}

impl TypeFamily {
    pub const COUNT: usize = 1 + BondedKind::ALL.len();

    pub fn all() -> impl Iterator<Item = Self> {
        [Self::Atom].into_iter().chain(BondedKind::ALL.map(Self::Bonded))
    }

    /// The family's place in [`Self::all`].
    pub fn index(self) -> usize {
        if let Self::Bonded(kind) = self { 1 + kind as usize } else { 0 }
    }

    pub fn name(self) -> &'static str {
        if let Self::Bonded(kind) = self { kind.name() } else { "atom" }
    }
}

/// One bond, angle, dihedral or improper. Tuples sort by their atoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct BondedTuple {
    /// The ids of the members, followed by zeros. No atom has the id 0.
    atoms: [u64; LARGEST_ARITY],
    /// The type, from 0.
    pub kind: u64,
}

impl BondedTuple {
    pub fn new(kind: u64, members: &[u64]) -> Self {
        let mut atoms = [0; LARGEST_ARITY];
        atoms[..members.len()].copy_from_slice(members);
        Self { atoms, kind }
    }

    pub fn members(&self) -> &[u64] {
        &self.atoms[..self.atoms.iter().position(|&id| id == 0).unwrap_or(LARGEST_ARITY)]
    }

    /// A tuple of the same type, with the `new_id` of each member in turn.
    pub fn renumbered(&self, mut new_id: impl FnMut(u64) -> u64) -> Self {
        Self { atoms: self.atoms.map(|id| if id == 0 { 0 } else { new_id(id) }), ..*self }
    }

    /// The members and then the type, as checkpoints store them.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.members().iter().copied().chain([self.kind])
    }
}

/// All the tuples of one kind that this rank holds.
#[derive(Clone, Debug, PartialEq)]
pub struct BondedGroup {
    pub kind: BondedKind,
    pub types: usize,
    pub tuples: Vec<BondedTuple>,
}

impl BondedGroup {
    /// The number of tuples on all ranks. Every rank calls this.
    pub fn count(&self, comm: &Communicator) -> u64 {
        crate::particles::host_atoms::over_ranks(comm, ReduceOperation::Sum, self.tuples.len() as u64)
    }
}

/// One group for each [`BondedKind`], by which it can be indexed.
#[derive(Clone, Debug, PartialEq)]
pub struct Topology {
    pub groups: [BondedGroup; BondedKind::ALL.len()],
}

impl Default for Topology {
    fn default() -> Self {
        Self { groups: BondedKind::ALL.map(|kind| BondedGroup { kind, types: 0, tuples: Vec::new() }) }
    }
}

impl Topology {
    pub fn types_alone(&self) -> Self {
        Self { groups: self.groups.each_ref().map(|group| BondedGroup { tuples: Vec::new(), ..*group }) }
    }
}

impl Index<BondedKind> for Topology {
    type Output = BondedGroup;

    fn index(&self, kind: BondedKind) -> &BondedGroup {
        &self.groups[kind as usize]
    }
}

impl IndexMut<BondedKind> for Topology {
    fn index_mut(&mut self, kind: BondedKind) -> &mut BondedGroup {
        &mut self.groups[kind as usize]
    }
}
