//! The AMOEBA polarizable force field (Ren and Ponder, J. Phys. Chem. B 107, 5933, 2003), as Tinker defines it.
#![allow(unused)]

mod model;

pub use model::*;

use crate::comm::Communicator;
use crate::domain::{Cell, Machine};
use crate::error::Result;
use crate::particles::{Account, Atom, Dynamics, Fix, Memory, Roll, Settings, Units};
use std::rc::Rc;

/// Angstrom, femtosecond, kcal/mol, g/mol and atmosphere, with the digits of Tinker.
pub const UNITS: Units = Units {
    name: "tinker",
    boltzmann: 1.987_204_258_6e-3,
    inertia: 1e6 / 418.4,
    pressure: 68_568.411_2,
    coulomb: 332.063_713_3,
    density: 1.0 / 0.602_214_076,
    dt: 1.0,
    skin: 1.5,
};

/// The parts of the energy, by the names that users see.
pub const TERMS: [(&str, Account); 14] = [
    ("bond", Account::Bonds),
    ("angle", Account::Angles),
    ("stretch_bend", Account::StretchBends),
    ("urey_bradley", Account::UreyBradleys),
    ("out_of_plane", Account::OutOfPlane),
    ("torsion", Account::Torsions),
    ("pi_torsion", Account::PiTorsions),
    ("stretch_torsion", Account::StretchTorsions),
    ("angle_torsion", Account::AngleTorsions),
    ("torsion_torsion", Account::TorsionTorsions),
    ("vdw", Account::VanDerWaals),
    ("multipole", Account::Coulomb),
    ("polarization", Account::Polarization),
    ("restraint", Account::Restraints),
];

/// How far a system without a cell may spread from where it starts.
const OPEN_SPACE: f64 = 2e4;

/// The atoms at rest, with ids from 1 in the order of the model. Every rank calls this, with all `positions`.
pub fn roll(comm: &Communicator, model: &Model, positions: &[[f64; 3]], cell: Option<Cell>) -> Result<Roll> {
    let middle = [0, 1, 2].map(|a| positions.iter().map(|position| position[a]).sum::<f64>() / positions.len() as f64);
    let [low, high] = [-OPEN_SPACE, OPEN_SPACE].map(|reach| middle.map(|middle| middle + reach));
    let mut roll = Roll::new(cell.unwrap_or(Cell { low, high, tilt: None, periodic: [false; 3] }), 1);
    let share = positions.len().div_ceil(comm.size());
    let own = (1..).zip(positions.iter().zip(&model.sites)).skip(comm.rank() * share).take(share);
    roll.atoms = own.map(|(id, (&position, site))| Atom { mass: site.mass, ..Atom::new(id, 0, position) }).collect();
    roll.settle(comm).map(|()| roll)
}

/// Puts the atoms on the devices and computes their forces. A resumed run has the `memory` of its predictor.
/// Every rank calls this.
pub fn start(
    machine: &Rc<Machine>,
    model: &Model,
    settings: &Settings,
    (roll, memory): (&Roll, Option<Memory>),
    fixes: Vec<Box<dyn Fix>>,
) -> Result<Dynamics> {
    todo!()
}
