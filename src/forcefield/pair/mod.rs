//! Pair potentials: Lennard-Jones and Coulomb terms within cutoffs. Atom types count from 0.

mod lj_coulomb;

pub use lj_coulomb::LjCoulombTerm;

use crate::particles::{Category, EnergyTerm};
use std::collections::BTreeMap;

/// The pair energy that is not electrostatic: LAMMPS's `evdwl`.
pub const VAN_DER_WAALS: EnergyTerm = EnergyTerm { name: "vdw", category: Category::Pair };
/// The electrostatic energy of the pairs within their cutoff: LAMMPS's `ecoul`.
pub const COULOMB: EnergyTerm = EnergyTerm { name: "coulomb", category: Category::Pair };

/// The parameters of E = 4 epsilon ((sigma / r)^12 - (sigma / r)^6) + C q q' / r, of which either term may be absent.
#[derive(Clone, Debug, Default)]
pub struct LjCoulomb {
    /// The default cutoff of the Lennard-Jones term, if there is that term.
    pub lj_cutoff: Option<f64>,
    pub coulomb: Option<Coulomb>,
    /// The coefficients by the two types, the lower first. An absent pair of unlike types is mixed.
    pub given: BTreeMap<[usize; 2], PairCoefficients>,
    pub mixing: Mixing,
    /// Whether the Lennard-Jones energy is shifted to 0 at its cutoff.
    pub shift: bool,
    /// Whether the energy and the pressure get a tail correction.
    pub tail: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Coulomb {
    pub cutoff: f64,
    /// Whether the term is the real-space part of an Ewald sum.
    pub long: bool,
}

/// The coefficients of one pair of types. A cutoff that is absent is the default one.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairCoefficients {
    pub epsilon: f64,
    pub sigma: f64,
    pub lj_cutoff: Option<f64>,
    pub coulomb_cutoff: Option<f64>,
}

/// The mixing rules of LAMMPS's `pair_modify mix`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mixing {
    #[default]
    Geometric,
    Arithmetic,
    SixthPower,
}

impl LjCoulomb {
    /// The coefficients of two types, given or mixed, with both cutoffs filled in. The cutoff of an absent term is 0.
    pub fn between(&self, a: usize, b: usize) -> Option<PairCoefficients> {
        let given = |a: usize, b: usize| {
            let given = self.given.get(&[a.min(b), a.max(b)])?;
            let lj_cutoff = self.lj_cutoff.map_or(0.0, |default| given.lj_cutoff.unwrap_or(default));
            let coulomb_cutoff = self.coulomb.map_or(0.0, |coulomb| given.coulomb_cutoff.unwrap_or(coulomb.cutoff));
            Some(PairCoefficients { lj_cutoff: Some(lj_cutoff), coulomb_cutoff: Some(coulomb_cutoff), ..*given })
        };
        given(a, b).or_else(|| {
            let (a, b) = (given(a, a)?, given(b, b)?);
            let length = |a: f64, b: f64| match self.mixing {
                _ if a == b => a,
                Mixing::Geometric => (a * b).sqrt(),
                Mixing::Arithmetic => 0.5 * (a + b),
                Mixing::SixthPower => (0.5 * (a.powi(6) + b.powi(6))).powf(1.0 / 6.0),
            };
            let sigma = length(a.sigma, b.sigma);
            let scales_epsilon = self.mixing == Mixing::SixthPower && sigma > 0.0;
            let factor = if scales_epsilon { (a.sigma * b.sigma).powi(3) / sigma.powi(6) } else { 1.0 };
            let lj_cutoff = Some(length(a.lj_cutoff?, b.lj_cutoff?));
            let coulomb_cutoff = Some(length(a.coulomb_cutoff?, b.coulomb_cutoff?));
            let epsilon = (a.epsilon * b.epsilon).sqrt() * factor;
            Some(PairCoefficients { epsilon, sigma, lj_cutoff, coulomb_cutoff })
        })
    }
}
