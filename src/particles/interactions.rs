//! The forces on atoms, as a physics describes them to the particle layer.

use super::integrate::monte_carlo::Leaders;
use super::long_range::LongRange;
use super::pass::Loop;
use super::program::{Sketch, Value};
use super::registry::Registry;
use super::response::Responder;
use super::shape::NamedColumns;
use super::topology::Bonding;
use serde::{Deserialize, Serialize};

/// The numbers under which loops gather an atom's force, its share of the virial and of each energy, and what a
/// [`Preparation`] needs.
pub const GATHERED_FORCE: usize = 0;
pub const GATHERED_VIRIAL: usize = 3;
pub const GATHERED_ENERGY: usize = 9;
pub const GATHERED_OTHER: usize = GATHERED_ENERGY + ACCOUNTS;
/// The forces of a response, which may act less often than the others.
pub const GATHERED_SLOW: usize = GATHERED_OTHER + 1;
/// What the atom's share of the pair energy would be with all its pairs just inside their cutoffs.
pub const GATHERED_AT_CUTOFFS: usize = GATHERED_SLOW + 3;
pub const ACCOUNTS: usize = Account::Restraints as usize + 1;

/// The axes of the six parts of a virial.
pub const TENSOR: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Account {
    VanDerWaals,
    Coulomb,
    LongRange,
    Bonds,
    Angles,
    Polarization,
    StretchBends,
    UreyBradleys,
    OutOfPlane,
    Torsions,
    PiTorsions,
    StretchTorsions,
    AngleTorsions,
    TorsionTorsions,
    Restraints,
}

/// Which interactions count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Pairs,
    Bonds,
    Angles,
    LongRange,
}

/// Totals over all atoms, in units of energy.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Tally {
    /// By [`Account`]. The first includes the tail.
    pub energies: [f64; ACCOUNTS],
    pub tail: f64,
    /// The sum of r_a f_b for xx, yy, zz, xy, xz and yz, with that of the tail.
    pub virial: [f64; 6],
}

/// One atom's part of a [`Tally`], without the tail.
#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub energy: f64,
    pub virial: [f64; 6],
}

/// What becomes of the pairs that are some number of bonds apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Treatment {
    #[default]
    Plain,
    Weighted,
    /// With no weight at all, but listed for the sake of an Ewald sum.
    Excluded,
    Dropped,
}

/// A pass before the forces, which gives each site its scalar.
pub struct Preparation {
    pub gather: Loop,
    pub scalar: Box<Scalar>,
}

type Scalar = dyn Fn(&Sketch) -> Value;

#[derive(Default)]
pub struct Interactions<'a> {
    pub registry: Registry,
    /// By pair of types. It is empty if no pairs interact.
    pub cutoffs: Vec<f64>,
    /// For 1, 2 and 3 bonds.
    pub special: [Treatment; 3],
    /// Whether the loops take a site's scalar for its charge.
    pub charged: bool,
    pub preparation: Option<Preparation>,
    pub loops: Vec<(Part, Loop)>,
    pub long_range: Option<LongRange>,
    /// The energy and each diagonal part of the virial of the pairs beyond the cutoff, times the volume.
    pub tail: [f64; 2],
    /// In place of the roll's bonds and angles, and of `special`.
    pub bonding: Option<Bonding>,
    pub responder: Option<Responder<'a>>,
    /// The per-atom state of the force terms.
    pub columns: NamedColumns,
    /// A Monte Carlo barostat needs them.
    pub leaders: Option<Leaders>,
}
