//! `compute ke/atom`: each atom's kinetic energy.

use super::{Compute, column};
use crate::error::Result;
use crate::input::vectors::dot;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::Group;
use std::rc::Rc;

struct KineticOfAtoms(Group);

pub fn define(_: &mut System, _: &str, group: Group, _: &mut Words) -> Result<Rc<dyn Compute>> {
    Ok(Rc::new(KineticOfAtoms(group)))
}

impl Compute for KineticOfAtoms {
    fn is_per_atom(&self) -> bool {
        true
    }

    fn columns(&self, system: &mut System) -> Result<Vec<Vec<f64>>> {
        system.present()?;
        let roll = system.roll()?;
        let energy = |place: usize| {
            let atom = &roll.atoms[place];
            0.5 * system.units.inertia * roll.mass(atom) * dot(atom.velocity, atom.velocity)
        };
        Ok(vec![column(system, self.0, energy)?])
    }
}
