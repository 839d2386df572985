//! `compute pe`: the potential energy of all atoms.

use super::{Compute, Values, parts};
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Account, Group, Part};
use std::rc::Rc;

pub struct Potential(pub Vec<Part>);

pub fn define(_: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    if group != Group::ALL {
        return Err(Error::input("the group must be `all`; for another, use pe/atom and reduce"));
    }
    Ok(Rc::new(Potential(parts(words, &[])?.0)))
}

impl Compute for Potential {
    fn values(&self, system: &mut System) -> Result<Values> {
        let energies = system.tally()?.energies;
        let energy = |part: &Part| match part {
            Part::Pairs => energies[Account::VanDerWaals as usize] + energies[Account::Coulomb as usize],
            Part::Bonds => energies[Account::Bonds as usize],
            Part::Angles => energies[Account::Angles as usize],
            Part::LongRange => energies[Account::LongRange as usize],
        };
        Ok(Values::extensive(self.0.iter().fold(0.0, |sum, part| sum + energy(part))))
    }
}
