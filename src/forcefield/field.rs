//! A force field as its user states it. Types count from 0.

use crate::error::{Error, Result};
use crate::particles::{BondedKind, Reciprocal, Roll};
use std::collections::BTreeMap;

#[derive(Clone, Debug)]
pub struct ForceField {
    pub pair: Option<Pair>,
    pub bonds: Option<Bonds>,
    /// Harmonic ones, by type, with `rest` in degrees.
    pub angles: Option<Vec<Option<Spring>>>,
    pub special: Special,
    pub reciprocal: Option<Reciprocal>,
    pub dielectric: f64,
}

impl Default for ForceField {
    fn default() -> Self {
        Self { pair: None, bonds: None, angles: None, special: Special::default(), reciprocal: None, dielectric: 1.0 }
    }
}

/// The weights of the pair terms of atoms 1, 2 and 3 bonds apart.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Special {
    pub lj: [f64; 3],
    pub coulomb: [f64; 3],
}

impl Special {
    /// Whether atoms `rank + 1` bonds apart are no pair at all.
    pub fn excludes(&self, rank: usize) -> bool {
        self.lj[rank] == 0.0 && self.coulomb[rank] == 0.0
    }
}

#[derive(Clone, Debug)]
pub enum Pair {
    Cut(Cut),
    Eam(Eam),
}

/// Lennard-Jones and Coulomb terms, of which either may be absent.
#[derive(Clone, Debug, Default)]
pub struct Cut {
    /// The default cutoff of the Lennard-Jones term, if there is one.
    pub lj_cutoff: Option<f64>,
    pub coulomb: Option<Coulomb>,
    /// By the two types, the lower first. Unlike pairs that are absent are mixed.
    pub given: BTreeMap<[usize; 2], Coefficients>,
    pub mixing: Mixing,
    pub shift: bool,
    pub tail: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Coulomb {
    pub cutoff: f64,
    /// Whether it is the real-space part of an Ewald sum.
    pub long: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Coefficients {
    pub epsilon: f64,
    pub sigma: f64,
    pub lj_cutoff: Option<f64>,
    pub coulomb_cutoff: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mixing {
    #[default]
    Geometric,
    Arithmetic,
    SixthPower,
}

/// Tables of an embedded-atom potential. They start at 0, and have at least 5 points each.
#[derive(Clone, Debug, Default)]
pub struct Eam {
    pub density_step: f64,
    pub distance_step: f64,
    pub cutoff: f64,
    /// Above this density the embedding energy goes on linearly.
    pub largest_density: f64,
    /// F of the density, by element.
    pub embedding: Vec<Vec<f64>>,
    /// What an atom adds to the density at a distance, by element.
    pub density: Vec<Vec<f64>>,
    /// The pair energy times the distance, for the elements (0, 0), (1, 0), (1, 1), (2, 0) and so on.
    pub pair: Vec<Vec<f64>>,
    /// The element of each type.
    pub elements: Vec<usize>,
}

#[derive(Clone, Debug)]
pub enum Bonds {
    Harmonic(Vec<Option<Spring>>),
    Fene(Vec<Option<Fene>>),
}

/// E = stiffness (x - rest)^2
#[derive(Clone, Copy, Debug)]
pub struct Spring {
    pub stiffness: f64,
    pub rest: f64,
}

/// E = -(stiffness longest^2 / 2) ln(1 - (r / longest)^2), plus the repulsive part of Lennard-Jones.
#[derive(Clone, Copy, Debug)]
pub struct Fene {
    pub stiffness: f64,
    pub longest: f64,
    pub epsilon: f64,
    pub sigma: f64,
}

impl Cut {
    /// Those of two types, given or mixed, with both cutoffs filled in. That of an absent term is 0.
    pub fn between(&self, a: usize, b: usize) -> Option<Coefficients> {
        let given = |a: usize, b: usize| {
            let given = self.given.get(&[a.min(b), a.max(b)])?;
            let lj_cutoff = self.lj_cutoff.map_or(0.0, |default| given.lj_cutoff.unwrap_or(default));
            let coulomb_cutoff = self.coulomb.map_or(0.0, |coulomb| given.coulomb_cutoff.unwrap_or(coulomb.cutoff));
            Some(Coefficients { lj_cutoff: Some(lj_cutoff), coulomb_cutoff: Some(coulomb_cutoff), ..*given })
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
            let weakened = self.mixing == Mixing::SixthPower && sigma > 0.0;
            let weakening = if weakened { (a.sigma * b.sigma).powi(3) / sigma.powi(6) } else { 1.0 };
            Some(Coefficients {
                epsilon: (a.epsilon * b.epsilon).sqrt() * weakening,
                sigma,
                lj_cutoff: Some(length(a.lj_cutoff?, b.lj_cutoff?)),
                coulomb_cutoff: Some(length(a.coulomb_cutoff?, b.coulomb_cutoff?)),
            })
        })
    }
}

impl ForceField {
    /// Whether it is whole and suits the types and cell of `roll`. It looks at no atom.
    pub fn check(&self, roll: &Roll) -> Result<()> {
        fn all_given<T>(command: &str, given: &[Option<T>], types: usize) -> Result<()> {
            let absent = (0..types).find(|&kind| given.get(kind).is_none_or(Option::is_none));
            absent.map_or(Ok(()), |kind| Err(Error::input(format!("type {} has no {command}", kind + 1))))
        }
        let mut long = false;
        match &self.pair {
            Some(Pair::Cut(cut)) => {
                all_given(
                    "pair_coeff",
                    &(0..roll.types()).map(|kind| cut.between(kind, kind)).collect::<Vec<_>>(),
                    roll.types(),
                )?;
                if cut.shift && cut.tail {
                    return Err(Error::input("pair_modify cannot have both `shift yes` and `tail yes`"));
                }
                long = cut.coulomb.is_some_and(|coulomb| coulomb.long);
            }
            Some(Pair::Eam(eam)) => {
                all_given("pair_coeff", &eam.elements.iter().map(Some).collect::<Vec<_>>(), roll.types())?
            }
            None => {}
        }
        match &self.bonds {
            Some(Bonds::Harmonic(given)) => all_given("bond_coeff", given, roll.topology[BondedKind::Bond].types)?,
            Some(Bonds::Fene(given)) => all_given("bond_coeff", given, roll.topology[BondedKind::Bond].types)?,
            None => {}
        }
        self.angles
            .iter()
            .try_for_each(|given| all_given("angle_coeff", given, roll.topology[BondedKind::Angle].types))?;
        match (long, self.reciprocal.is_some()) {
            (true, false) => Err(Error::input("a pair style with coul/long needs a kspace_style")),
            (false, true) => Err(Error::input("a kspace_style needs a pair style with coul/long")),
            (true, true) if roll.cell.periodic != [true; 3] => {
                Err(Error::input("a kspace_style needs `boundary p p p`"))
            }
            _ => Ok(()),
        }
    }

    /// About how long the bonds of a type are, if it has coefficients. The core of a FENE bond sets its length.
    pub fn bond_length(&self, kind: usize) -> Option<f64> {
        match self.bonds.as_ref()? {
            Bonds::Harmonic(types) => types.get(kind)?.map(|spring| spring.rest),
            Bonds::Fene(types) => types.get(kind)?.map(|fene| fene.sigma),
        }
    }

    /// The distance beyond which no pair term acts.
    pub fn cutoff(&self) -> f64 {
        match &self.pair {
            Some(Pair::Cut(cut)) => {
                let given = cut.given.keys().filter_map(|&[a, b]| cut.between(a, b));
                given.flat_map(|given| [given.lj_cutoff, given.coulomb_cutoff]).flatten().fold(0.0, f64::max)
            }
            Some(Pair::Eam(eam)) => eam.cutoff,
            None => 0.0,
        }
    }
}
