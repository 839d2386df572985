//! The parameters of polarizable multipoles, in kcal/mol, angstrom and elementary charges.

/// A permanent multipole in its atom's local frame, as the operator q + d.grad + Q : grad grad.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Multipole {
    pub charge: f64,
    pub dipole: [f64; 3],
    /// xx, yy, zz, xy, xz and yz.
    pub quadrupole: [f64; 6],
}

/// Tinker's ways to make a local frame from the directions to up to three atoms Z, X and Y.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FrameKind {
    #[default]
    None,
    ZOnly,
    ZThenX,
    Bisector,
    ZBisect,
    ThreeFold,
}

#[derive(Clone, Debug)]
pub struct Electrostatics {
    /// The Coulomb constant over the dielectric constant.
    pub coulomb: f64,
    /// Only a system without a cell may have no cutoff, and only one with a cell an Ewald sum.
    pub cutoff: Option<f64>,
    pub ewald: Option<Ewald>,
    /// Whether the energy of the permanent multipoles with each other counts.
    pub has_permanent: bool,
    /// The scale factors of that energy for 1-2 to 1-5 pairs.
    pub scales: [f64; 4],
    pub polarization: Option<Polarization>,
}

/// Particle-mesh Ewald, which may split the permanent term and polarization differently.
#[derive(Clone, Copy, Debug)]
pub struct Ewald {
    pub points: [usize; 3],
    pub permanent: Splitting,
    pub polarization: Splitting,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Splitting {
    /// The real-space part has erfc(alpha r) / r in place of 1 / r.
    pub alpha: f64,
    /// The order of the B-splines, from 4 to 12.
    pub order: usize,
}

#[derive(Clone, Debug)]
pub struct Polarization {
    /// Whether induced dipoles induce further ones.
    pub is_mutual: bool,
    pub classes: usize,
    /// The constant of the model's damping function by pair of classes, or 0 for no damping.
    pub damping: Vec<f64>,
    /// The scale factors of the polar field for 1-2 to 1-5 pairs: in different polarization groups, and in the same.
    pub polar_scales: [f64; 4],
    pub intra_scales: [f64; 4],
    /// The scale factors of the direct and the mutual field: within a group, and for groups 1, 2 and 3 bonds apart.
    pub direct_scales: [f64; 4],
    pub mutual_scales: [f64; 4],
    /// Tinker's `polar-eps`: the limit on the rms residual of the field, times 4.803206802.
    pub tolerance: f64,
    pub most_iterations: u64,
    /// Whether the first guess in dynamics is extrapolated from earlier steps.
    pub predicts: bool,
    /// The cutoff of the preconditioner, or 0 for a diagonal one.
    pub near_cutoff: f64,
}
