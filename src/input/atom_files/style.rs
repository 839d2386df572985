//! LAMMPS's atom styles, which say what properties atoms have and which columns a data file gives them.

use crate::particles::BondedKind;
use std::f64::consts::PI;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AtomStyle {
    #[default]
    Atomic,
    Charge,
    Bond,
    Angle,
    Molecular,
    Full,
    Sphere,
}

impl AtomStyle {
    pub const ALL: [Self; 7] =
        [Self::Atomic, Self::Charge, Self::Bond, Self::Angle, Self::Molecular, Self::Full, Self::Sphere];

    pub fn name(self) -> &'static str {
        ["atomic", "charge", "bond", "angle", "molecular", "full", "sphere"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|style| style.name() == name)
    }

    pub fn has_charges(self) -> bool {
        matches!(self, Self::Charge | Self::Full)
    }

    /// Whether atoms can be bonded, and so have molecule ids.
    pub fn has_bonds(self) -> bool {
        self.allows(BondedKind::Bond)
    }

    pub fn allows(self, kind: BondedKind) -> bool {
        match self {
            Self::Bond => kind.arity() <= 2,
            Self::Angle => kind.arity() <= 3,
            _ => matches!(self, Self::Molecular | Self::Full),
        }
    }

    /// The columns of a data file's `Atoms` section, without the image flags.
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Atomic => &["id", "type", "x", "y", "z"],
            Self::Charge => &["id", "type", "q", "x", "y", "z"],
            Self::Bond | Self::Angle | Self::Molecular => &["id", "mol", "type", "x", "y", "z"],
            Self::Full => &["id", "mol", "type", "q", "x", "y", "z"],
            Self::Sphere => &["id", "type", "diameter", "density", "x", "y", "z"],
        }
    }

    /// The volume of a sphere. For a point particle it is 1, so that its density is its mass.
    pub fn sphere_volume(diameter: f64) -> f64 {
        if diameter > 0.0 { PI / 6.0 * diameter.powi(3) } else { 1.0 }
    }
}
