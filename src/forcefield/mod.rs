//! Classical force fields: Lennard-Jones, Coulomb, embedded atoms, bonds and angles.

pub mod amoeba;
mod bonded;
mod eam;
mod field;
mod pairs;
mod screening;
#[cfg(test)]
mod tests;

pub use field::*;

use crate::comm::Communicator;
use crate::domain::Machine;
use crate::error::Result;
use crate::particles::interactions::{Interactions, Treatment};
use crate::particles::{BondedKind, Dynamics, Fix, LongRange, Roll, Settings};
use std::rc::Rc;

/// Puts the atoms on the devices and computes their forces. Every rank calls this.
pub fn start(
    machine: &Rc<Machine>,
    field: &ForceField,
    settings: &Settings,
    roll: &Roll,
    fixes: Vec<Box<dyn Fix>>,
) -> Result<Dynamics> {
    Dynamics::new(machine, interactions(&machine.comm, field, settings, roll)?, settings, roll, fixes)
}

fn interactions(
    comm: &Communicator,
    field: &ForceField,
    settings: &Settings,
    roll: &Roll,
) -> Result<Interactions<'static>> {
    field.check(roll)?;
    let precision = settings.arithmetic.precision();
    let (mut interactions, has_bonds) = (Interactions::default(), roll.topology[BondedKind::Bond].count(comm) > 0);
    let special = if has_bonds { field.special } else { Special { lj: [1.0; 3], coulomb: [1.0; 3] } };
    // As in LAMMPS, a style that takes no weights counts in full each pair that is not excluded.
    interactions.special =
        [0, 1, 2].map(|rank| if special.excludes(rank) { Treatment::Dropped } else { Treatment::Plain });
    match &field.pair {
        Some(Pair::Cut(cut)) => {
            let summed = field.reciprocal.zip(cut.coulomb);
            let sum = summed.map(|(wanted, coulomb)| {
                LongRange::new(
                    comm,
                    (roll, &settings.first_cell.unwrap_or(roll.cell)),
                    wanted,
                    coulomb.cutoff,
                    settings.units.coulomb,
                    field.dielectric,
                )
            });
            interactions.long_range = sum.transpose()?;
            let coulomb = settings.units.coulomb / field.dielectric;
            pairs::add(&mut interactions, cut, &pairs::Setting { precision, types: roll.types(), special, coulomb });
            if cut.tail {
                interactions.tail = pairs::tail(comm, cut, roll);
            }
        }
        Some(Pair::Eam(eam)) => eam::add(&mut interactions, eam, precision),
        None => {}
    }
    field.bonds.iter().for_each(|bonds| bonded::add_bonds(&mut interactions, bonds));
    field.angles.iter().for_each(|angles| bonded::add_angles(&mut interactions, angles));
    Ok(interactions)
}
