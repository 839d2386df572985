//! The unit systems of LAMMPS, with its values of the constants. Newer values would change every printed number.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Units {
    pub name: &'static str,
    pub boltzmann: f64,
    /// The factor from mass times velocity squared to energy: LAMMPS's `mvv2e`.
    pub inertia: f64,
    /// The factor from energy per volume to pressure: `nktv2p`.
    pub pressure: f64,
    /// The energy of two unit charges at unit distance: `qqr2e`.
    pub coulomb: f64,
    /// The factor from mass per volume to the printed density: `mv2d`.
    pub density: f64,
    /// The default time step, and the default skin of neighbour lists.
    pub dt: f64,
    pub skin: f64,
}

impl Units {
    pub const LJ: Self = Self {
        name: "lj",
        boltzmann: 1.0,
        inertia: 1.0,
        pressure: 1.0,
        coulomb: 1.0,
        density: 1.0,
        dt: 0.005,
        skin: 0.3,
    };

    /// Angstrom, femtosecond, kcal/mol, g/mol and atmosphere.
    pub const REAL: Self = Self {
        name: "real",
        boltzmann: 0.001_987_206_7,
        inertia: 48.888_212_91 * 48.888_212_91,
        pressure: 68_568.415,
        coulomb: 332.063_71,
        density: 1.0 / 0.602_214_129,
        dt: 1.0,
        skin: 2.0,
    };

    /// Angstrom, picosecond, eV, g/mol and bar.
    pub const METAL: Self = Self {
        name: "metal",
        boltzmann: 8.617_343e-5,
        inertia: 1.036_426_9e-4,
        pressure: 1.602_176_5e6,
        coulomb: 14.399_645,
        density: 1.0 / 0.602_214_129,
        dt: 0.001,
        skin: 2.0,
    };
}
