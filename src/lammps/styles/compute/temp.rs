//! `compute temp`: the temperature of a group, and its kinetic tensor.

use super::{ComputeStyle, Evaluator, GlobalValues, Group, StyleContext, Words};
use crate::error::Result;
use crate::lammps::Atoms;
use crate::particles::Units;

#[derive(Clone, Copy)]
pub struct Temperature {
    pub group: Group,
}

pub fn define(context: &mut StyleContext, _: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    Ok(Box::new(Temperature { group: context.group }))
}

impl Temperature {
    /// The factor 1 / ((3N - 3) k) from the sum of m v^2 to the temperature. The centre of mass does not count.
    pub fn factor(self, atoms: &mut Atoms, units: &Units) -> Result<f64> {
        let degrees_of_freedom = 3.0 * atoms.census(self.group)?.atoms - 3.0;
        Ok(if degrees_of_freedom > 0.0 { units.inertia / (degrees_of_freedom * units.boltzmann) } else { 0.0 })
    }
}

impl ComputeStyle for Temperature {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        let (tensor, units) = (evaluator.kinetic(self.group)?, &evaluator.setup.units);
        let scalar = tensor[..3].iter().sum::<f64>() / units.inertia * self.factor(evaluator.atoms, units)?;
        Ok(GlobalValues { scalar: Some(scalar), ..GlobalValues::of_list(tensor.into(), vec![true; 6]) })
    }

    fn as_temperature(&self) -> Option<Temperature> {
        Some(*self)
    }
}
