//! What a block stores of each atom: columns of f64, which also hold whole numbers exactly.

use super::Arithmetic;
use crate::math::Precision;
use std::ops::Range;

pub const POSITION: usize = 0;
pub const VELOCITY: usize = 3;
pub const IMAGE: usize = 6;
/// 0 for an atom that has left for another block.
pub const ID: usize = 9;
pub const FORCE: usize = 10;
/// The position at which the lists were built.
pub const ANCHOR: usize = 13;
/// An energy that is found before the pair forces.
pub const OWN_ENERGY: usize = 16;
pub const TYPE: usize = 17;
pub const MASS: usize = 18;
pub const GROUPS: usize = 19;
pub const CHARGE: usize = 20;
/// The [`NamedColumns`] start here. Links follow them, then bonded terms, and then the minimiser's vectors.
const FIRST_NAMED: usize = 21;

/// Those that new lists make void, and that a sort therefore leaves behind.
pub const RENEWED: Range<usize> = FORCE..TYPE;

/// The per-atom state that fixes and force terms have asked for: a vector of three columns under each name.
///
/// The columns migrate and are sorted with their atoms. They start from the values of the same name in
/// [`Roll::columns`](super::Roll::columns), or from 0, and reach checkpoints and later runs by way of it.
#[derive(Clone, Debug, Default)]
pub struct NamedColumns {
    names: Vec<String>,
}

impl NamedColumns {
    /// Adds a vector, and returns its first column. Vectors that are added one after another are adjacent.
    /// The `name` must hold a space, as in `dipoles 001`, which keeps it apart from the ids of a script's computes.
    pub fn add(&mut self, name: String) -> usize {
        assert!(name.contains(' ') && !self.names.contains(&name), "`{name}` cannot name another column");
        self.names.push(name);
        self.end() - 3
    }

    /// The name and the first column of each vector.
    pub fn iter(&self) -> impl Iterator<Item = (&str, usize)> {
        self.names.iter().map(String::as_str).zip((FIRST_NAMED..).step_by(3))
    }

    /// The column after the last named one.
    pub fn end(&self) -> usize {
        FIRST_NAMED + 3 * self.names.len()
    }
}

/// The terms with one number of members.
#[derive(Clone, Debug)]
pub struct Family {
    pub members: usize,
    pub columns: Range<usize>,
}

/// What kernels are compiled for.
#[derive(Clone, Debug)]
pub struct Shape {
    pub arithmetic: Arithmetic,
    pub types: usize,
    /// Whether a site's scalar is the charge.
    pub charged: bool,
    pub links: usize,
    pub families: Vec<Family>,
    pub named: NamedColumns,
    pub columns: usize,
}

impl Shape {
    /// The column of an atom's first link to a bonded partner.
    pub fn first_link(&self) -> usize {
        self.named.end()
    }

    pub fn is_mixed(&self) -> bool {
        self.arithmetic == Arithmetic::Mixed
    }

    /// That of pair forces.
    pub fn precision(&self) -> Precision {
        self.arithmetic.precision()
    }

    pub fn type_bits(&self) -> u32 {
        self.types.next_power_of_two().ilog2()
    }

    /// The arrays of 16-byte records that hold the sites.
    pub fn planes(&self) -> usize {
        if self.is_mixed() { 1 } else { 2 }
    }
}
