//! `compute ke/atom`: each atom's kinetic energy.

use super::{ComputeStyle, Evaluator, Group, StyleContext, Words, column};
use crate::error::Result;
use crate::input::vectors::dot;
use crate::particles::Atom;

struct PerAtomKineticEnergy {
    group: Group,
}

pub fn define(context: &mut StyleContext, _: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    Ok(Box::new(PerAtomKineticEnergy { group: context.group }))
}

impl ComputeStyle for PerAtomKineticEnergy {
    fn columns(&self, evaluator: &mut Evaluator) -> Result<Vec<Vec<f64>>> {
        let (inertia, host) = (evaluator.setup.units.inertia, evaluator.atoms.current()?);
        let energy = |atom: &Atom| 0.5 * inertia * host.mass(atom) * dot(atom.velocity, atom.velocity);
        Ok(vec![column(host, self.group, |index| energy(&host.atoms[index]))])
    }
}
