//! `compute ke`: the kinetic energy of a group.

use super::{ComputeStyle, Evaluator, GlobalValues, Group, StyleContext, Words};
use crate::error::Result;

struct KineticEnergy {
    group: Group,
}

pub fn define(context: &mut StyleContext, _: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    Ok(Box::new(KineticEnergy { group: context.group }))
}

impl ComputeStyle for KineticEnergy {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        Ok(GlobalValues::extensive(0.5 * evaluator.kinetic(self.group)?[..3].iter().sum::<f64>()))
    }
}
