//! A molecular system with all of its AMOEBA parameters assigned, in kcal/mol, angstrom, elementary charges and degrees.

use super::AtomShare;
use crate::forcefield::multipole::{Electrostatics, FrameKind, Multipole};

/// An atom's place in its file, from 0.
pub type AtomIndex = u32;

/// One rank's part of a model: the sites and the neighbours of its own atoms, and its bonded terms. Each term is on one
/// rank, and the lists of all ranks in a row are those that a single rank would have. Every rank has the rest.
#[derive(Clone, Debug, Default)]
pub struct AmoebaModel {
    pub share: AtomShare,
    pub sites: Vec<AmoebaSite>,
    /// For each atom, the atoms that it is bonded to, in ascending order.
    pub neighbors: Vec<Vec<AtomIndex>>,
    pub valence: Valence,
    pub van_der_waals: Option<VanDerWaals>,
    pub electrostatics: Option<Electrostatics>,
    pub restraints: Vec<Restraint>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct AmoebaSite {
    /// The mass in g/mol, which is above 0.
    pub mass: f64,
    /// The atom's row and column of [`VanDerWaals::pairs`].
    pub vdw_class: u32,
    /// The parent atom P and the factor f, if the van der Waals site lies at P + f (x - P).
    pub reduction: Option<(AtomIndex, f64)>,
    pub multipole: Multipole,
    pub frame: FrameKind,
    /// The atoms Z, X and Y, as far as the frame has them. A Z-then-X frame has a Y only if it is chiral.
    pub axes: [Option<AtomIndex>; 3],
    pub polarizability: f64,
    /// The atom's row and column of the table of Thole's constants.
    pub thole_class: u32,
    /// The lowest atom of the atom's polarization group.
    pub group: AtomIndex,
}

/// The bonded terms. Their constants include the unit factors of the parameter file, so that an energy is a constant
/// times lengths and angles in radians. Terms that are switched off are absent.
#[derive(Clone, Debug, Default)]
pub struct Valence {
    pub bonds: Vec<BondStretch>,
    /// The cubic and quartic coefficients of a bond's energy.
    pub bond_series: [f64; 2],
    pub angles: Vec<Bend>,
    /// The cubic to sextic coefficients of an angle's energy, for an angle in degrees.
    pub angle_series: [f64; 4],
    pub stretch_bends: Vec<StretchBend>,
    /// Springs between the two ends of an angle.
    pub urey_bradleys: Vec<BondStretch>,
    pub urey_bradley_series: [f64; 2],
    pub out_of_plane: Vec<OutOfPlane>,
    pub out_of_plane_series: [f64; 4],
    /// Whether an out-of-plane bend's plane has the three neighbours, or else the centre and two of them.
    pub is_allinger: bool,
    pub torsions: Vec<Torsion>,
    pub pi_torsions: Vec<PiTorsion>,
    pub stretch_torsions: Vec<StretchTorsion>,
    pub angle_torsions: Vec<AngleTorsion>,
    pub torsion_torsions: Vec<TorsionTorsion>,
    pub surfaces: Vec<TorsionSurface>,
}

#[derive(Clone, Copy, Debug)]
pub struct BondStretch {
    pub atoms: [AtomIndex; 2],
    pub stiffness: f64,
    pub rest: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct Bend {
    /// The apex is in the middle.
    pub atoms: [AtomIndex; 3],
    /// For an in-plane angle, the third neighbour of the apex.
    pub plane: Option<AtomIndex>,
    pub stiffness: f64,
    pub rest: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct StretchBend {
    pub atoms: [AtomIndex; 3],
    /// The couplings and the rest lengths of the bonds to the first and to the last atom.
    pub couplings: [f64; 2],
    pub lengths: [f64; 2],
    pub angle: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct OutOfPlane {
    /// The atom that leaves the plane, the centre, and the centre's other two neighbours.
    pub atoms: [AtomIndex; 4],
    pub stiffness: f64,
}

/// A torsion with the energy sum_n v (1 + cos(n phi - phase)).
#[derive(Clone, Copy, Debug)]
pub struct Torsion {
    pub atoms: [AtomIndex; 4],
    /// v and the phase, for n from 1 to 6.
    pub series: [[f64; 2]; 6],
}

#[derive(Clone, Copy, Debug)]
pub struct PiTorsion {
    /// The other two neighbours of A, then A and B, and then the other two of B.
    pub atoms: [AtomIndex; 6],
    pub stiffness: f64,
}

#[derive(Clone, Copy, Debug)]
pub struct StretchTorsion {
    pub atoms: [AtomIndex; 4],
    /// For each bond along the chain, the couplings for n from 1 to 3.
    pub couplings: [[f64; 3]; 3],
    pub lengths: [f64; 3],
    pub phases: [f64; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct AngleTorsion {
    pub atoms: [AtomIndex; 4],
    /// For each angle along the chain, the couplings for n from 1 to 3.
    pub couplings: [[f64; 3]; 2],
    pub angles: [f64; 2],
    pub phases: [f64; 3],
}

#[derive(Clone, Copy, Debug)]
pub struct TorsionTorsion {
    /// The chain, in the direction of its record in the parameter file.
    pub atoms: [AtomIndex; 5],
    /// The neighbour of the middle atom whose side says whether both angles are negated.
    pub chiral: Option<AtomIndex>,
    pub surface: usize,
}

/// An energy over two dihedrals.
#[derive(Clone, Debug)]
pub struct TorsionSurface {
    /// The grid points along each dihedral, at least 3, from -reach to +reach. A reach of 180 degrees is periodic.
    pub points: [usize; 2],
    pub reaches: [f64; 2],
    /// The energies at the points, with the first dihedral running fastest.
    pub energies: Vec<f64>,
}

/// The parameters of the buffered 14-7 law.
#[derive(Clone, Debug)]
pub struct VanDerWaals {
    /// The number of classes, which the sites use without gaps.
    pub classes: usize,
    /// The distance and the depth of the minimum, by pair of classes. A pair that does not interact has the depth 0.
    pub pairs: Vec<[f64; 2]>,
    /// The buffering constants delta and gamma, which are 0.07 and 0.12 in AMOEBA.
    pub buffers: [f64; 2],
    /// The scale factors for 1-2 to 1-5 pairs.
    pub scales: [f64; 4],
    /// Where the taper starts and ends. Only a system without a cell may have none.
    pub cutoff: Option<[f64; 2]>,
    /// Whether the energy and the virial get a tail correction, which needs a cell.
    pub has_tail: bool,
}

/// The energy stiffness (r - radius)^2 beyond the radius about a point.
#[derive(Clone, Copy, Debug)]
pub struct Restraint {
    pub atom: AtomIndex,
    pub position: [f64; 3],
    /// Whether the distance includes each axis.
    pub axes: [bool; 3],
    pub stiffness: f64,
    pub radius: f64,
}
