//! Classical force fields: Lennard-Jones, Coulomb, embedded atoms, bonds and angles.

mod field;

pub use field::*;

use crate::domain::Machine;
use crate::error::Result;
use crate::particles::{Dynamics, Fix, Roll, Settings};
use std::rc::Rc;

/// Puts the atoms on the devices and computes their forces. Every rank calls this.
pub fn start(
    machine: &Rc<Machine>,
    field: &ForceField,
    settings: &Settings,
    roll: &Roll,
    fixes: Vec<Box<dyn Fix>>,
) -> Result<Dynamics> {
    todo!()
}
