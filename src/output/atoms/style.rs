//! What each atom of a system carries.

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

    /// And with them molecule ids.
    pub fn has_bonds(self) -> bool {
        self == Self::Bond || self.has_angles()
    }

    pub fn has_angles(self) -> bool {
        self == Self::Angle || self.has_dihedrals()
    }

    /// And impropers.
    pub fn has_dihedrals(self) -> bool {
        matches!(self, Self::Molecular | Self::Full)
    }

    /// Those of a data file's `Atoms` section, without the image flags.
    pub fn columns(self) -> &'static [&'static str] {
        match self {
            Self::Atomic => &["id", "type", "x", "y", "z"],
            Self::Charge => &["id", "type", "q", "x", "y", "z"],
            Self::Bond | Self::Angle | Self::Molecular => &["id", "mol", "type", "x", "y", "z"],
            Self::Full => &["id", "mol", "type", "q", "x", "y", "z"],
            Self::Sphere => &["id", "type", "diameter", "density", "x", "y", "z"],
        }
    }

    /// The mass of a sphere over its density. For a point, the density stands for the mass.
    pub fn sphere_volume(diameter: f64) -> f64 {
        if diameter > 0.0 { PI / 6.0 * diameter.powi(3) } else { 1.0 }
    }
}
