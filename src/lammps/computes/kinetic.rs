//! `compute ke`: the kinetic energy of a group.

use super::{Compute, Values};
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::Group;
use std::rc::Rc;

struct Kinetic(Group);

pub fn define(_: &mut System, _: &str, group: Group, _: &mut Words) -> Result<Rc<dyn Compute>> {
    Ok(Rc::new(Kinetic(group)))
}

impl Compute for Kinetic {
    fn values(&self, system: &mut System) -> Result<Values> {
        Ok(Values::extensive(0.5 * system.kinetic(self.0)?[..3].iter().sum::<f64>()))
    }
}
