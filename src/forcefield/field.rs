//! A force field as its user states it. Types count from 0.

use super::bonded::{fene, harmonic_angle, harmonic_bond};
use super::manybody::EamTerm;
use super::pair::LjCoulombTerm;
pub use super::pair::{Coefficients, Coulomb, LjCoulomb as Cut, Mixing};
use crate::domain::Machine;
use crate::error::{Error, Result};
pub use crate::particles::SpecialBonds as Special;
use crate::particles::{
    self, BondedEnergy, BondedKind, BondedPotential, Dynamics, EwaldSum, Fix, ForceTerm, Reciprocal, Roll, Settings,
};
use std::rc::Rc;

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

#[derive(Clone, Debug)]
pub enum Pair {
    Cut(Cut),
    Eam(Eam),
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

/// Puts the atoms on the devices and computes their forces. Every rank calls this.
pub fn start(
    machine: &Rc<Machine>,
    field: &ForceField,
    settings: &Settings,
    roll: &Roll,
    fixes: Vec<Box<dyn Fix>>,
) -> Result<Dynamics> {
    field.check(roll)?;
    let (mut terms, mut sum) = (Vec::<Box<dyn ForceTerm>>::new(), None);
    match &field.pair {
        Some(Pair::Cut(law)) => {
            if let Some((wanted, coulomb)) = field.reciprocal.zip(law.coulomb) {
                sum = Some(EwaldSum::new(&machine.comm, roll, settings, wanted, coulomb.cutoff, field.dielectric)?);
            }
            let splitting = sum.map(|sum| sum.splitting);
            terms.push(Box::new(LjCoulombTerm { law, dielectric: field.dielectric, splitting }));
        }
        Some(Pair::Eam(tables)) => terms.push(Box::new(EamTerm(tables))),
        None => {}
    }
    let mut add =
        |kind, coefficients, energy: BondedEnergy| terms.push(Box::new(BondedPotential { kind, coefficients, energy }));
    match &field.bonds {
        Some(Bonds::Harmonic(types)) => add(
            BondedKind::Bond,
            types.iter().flatten().map(|bond| vec![bond.stiffness, bond.rest]).collect(),
            harmonic_bond,
        ),
        Some(Bonds::Fene(types)) => {
            let row = |bond: &Fene| vec![bond.stiffness, bond.longest, bond.epsilon, bond.sigma];
            add(BondedKind::Bond, types.iter().flatten().map(row).collect(), fene)
        }
        None => {}
    }
    if let Some(types) = &field.angles {
        let row = |angle: &Spring| vec![angle.stiffness, angle.rest.to_radians()];
        add(BondedKind::Angle, types.iter().flatten().map(row).collect(), harmonic_angle);
    }
    terms.extend(sum.map(|sum| Box::new(sum) as _));
    Dynamics::new(machine, &particles::ForceField { special: field.special, terms }, settings, roll, fixes)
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
            Some(Pair::Cut(cut)) => cut.cutoff(),
            Some(Pair::Eam(eam)) => eam.cutoff,
            None => 0.0,
        }
    }
}
