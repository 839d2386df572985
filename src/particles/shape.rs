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
/// Links are followed by terms, those by what the forces remember, and that by a minimiser's vectors.
pub const FIRST_LINK: usize = 21;

/// Those that new lists make void, and that a sort therefore leaves behind.
pub const RENEWED: Range<usize> = FORCE..TYPE;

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
    pub remembered: Range<usize>,
    pub columns: usize,
}

impl Shape {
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
