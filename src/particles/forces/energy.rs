//! The named energies of a force field, and their totals with the virial.

use crate::particles::BondedKind;

/// The two axes of each component of a symmetric tensor, in the order xx, yy, zz, xy, xz, yz.
pub const TENSOR: [[usize; 2]; 6] = [[0, 0], [1, 1], [2, 2], [0, 1], [0, 2], [1, 2]];

/// The classes of interactions that LAMMPS's `compute pe` and `compute pressure` can select.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Pair,
    Bonded(BondedKind),
    Kspace,
}

/// A part of the potential energy that is reported by itself. Force terms that name the same part add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EnergyTerm {
    pub name: &'static str,
    pub category: Category,
}

/// Totals over all atoms, in units of energy.
#[derive(Clone, Debug, Default)]
pub struct EnergyVirial {
    /// The energies that the force field has, tail corrections included.
    pub energies: Vec<(EnergyTerm, f64)>,
    /// The part of those energies that comes from tail corrections.
    pub tail: f64,
    /// The sum of r_a f_b in the order of [`TENSOR`], tail corrections included.
    pub virial: [f64; 6],
}

impl EnergyVirial {
    pub fn add(&mut self, term: EnergyTerm, energy: f64) {
        match self.energies.iter_mut().find(|(known, _)| *known == term) {
            Some((_, sum)) => *sum += energy,
            // Adding to 0 turns -0 into 0.
            None => self.energies.push((term, 0.0 + energy)),
        }
    }

    pub fn total(&self) -> f64 {
        self.sum(&|_| true)
    }

    /// The energy of this name, or 0 if the force field has none.
    pub fn named(&self, name: &str) -> f64 {
        self.sum(&|term| term.name == name)
    }

    pub fn of(&self, category: Category) -> f64 {
        self.sum(&|term| term.category == category)
    }

    fn sum(&self, counts: &dyn Fn(&EnergyTerm) -> bool) -> f64 {
        self.energies.iter().filter(|(term, _)| counts(term)).fold(0.0, |sum, (_, energy)| sum + energy)
    }
}

/// One atom's share of the potential energy and of the virial. No atom has a share in a tail correction.
#[derive(Clone, Copy, Debug, Default)]
pub struct PerAtomEnergyVirial {
    pub energy: f64,
    pub virial: [f64; 6],
}
