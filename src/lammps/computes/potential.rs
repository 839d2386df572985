//! `compute pe`: the potential energy of all atoms.

use super::{Compute, Values, parts};
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Category, Group};
use std::rc::Rc;

pub struct Potential(pub Vec<Category>);

pub fn define(_: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    if group != Group::ALL {
        return Err(Error::input("the group must be `all`; for another, use pe/atom and reduce"));
    }
    Ok(Rc::new(Potential(parts(words, &[])?.0)))
}

impl Compute for Potential {
    fn values(&self, system: &mut System) -> Result<Values> {
        let totals = system.tally()?;
        Ok(Values::extensive(self.0.iter().fold(0.0, |sum, &category| sum + totals.of(category))))
    }
}
