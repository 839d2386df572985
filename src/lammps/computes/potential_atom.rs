//! `compute pe/atom`: each atom's share of the potential energy.

use super::{Compute, column, parts};
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Category, Group};
use std::rc::Rc;

struct PotentialOfAtoms(Group, Vec<Category>);

pub fn define(_: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    Ok(Rc::new(PotentialOfAtoms(group, parts(words, &[])?.0)))
}

impl Compute for PotentialOfAtoms {
    fn is_per_atom(&self) -> bool {
        true
    }

    fn columns(&self, system: &mut System) -> Result<Vec<Vec<f64>>> {
        let shares = system.shares(&self.1)?;
        Ok(vec![column(system, self.0, |place| shares[place].energy)?])
    }
}
