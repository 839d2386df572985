//! `compute temp`: the temperature of a group, and its kinetic tensor.

use super::{Compute, Values};
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::Group;
use std::rc::Rc;

#[derive(Clone, Copy)]
pub struct Temperature {
    pub group: Group,
}

pub fn define(_: &mut System, _: &str, group: Group, _: &mut Words) -> Result<Rc<dyn Compute>> {
    Ok(Rc::new(Temperature::of(group)))
}

impl Temperature {
    pub fn of(group: Group) -> Self {
        Self { group }
    }

    /// The temperature for each unit of the sum of m v^2. The centre of mass takes three degrees of freedom.
    pub fn factor(self, system: &mut System) -> Result<f64> {
        let freedom = 3.0 * system.census(self.group)?.atoms - 3.0;
        Ok(if freedom > 0.0 { system.units.inertia / (freedom * system.units.boltzmann) } else { 0.0 })
    }
}

impl Compute for Temperature {
    fn values(&self, system: &mut System) -> Result<Values> {
        let tensor = system.kinetic(self.group)?;
        let scalar = tensor[..3].iter().sum::<f64>() / system.units.inertia * self.factor(system)?;
        Ok(Values { scalar: Some(scalar), ..Values::of_list(tensor.into(), vec![true; 6]) })
    }

    fn as_temperature(&self) -> Option<Temperature> {
        Some(*self)
    }
}
