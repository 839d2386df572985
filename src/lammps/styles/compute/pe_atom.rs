//! `compute pe/atom`: each atom's share of the potential energy.

use super::{Category, ComputeStyle, Evaluator, Group, StyleContext, Words, column, read_categories};
use crate::error::Result;

struct PerAtomPotentialEnergy {
    group: Group,
    categories: Vec<Category>,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    let (categories, _) = read_categories(words, &[])?;
    Ok(Box::new(PerAtomPotentialEnergy { group: context.group, categories }))
}

impl ComputeStyle for PerAtomPotentialEnergy {
    fn columns(&self, evaluator: &mut Evaluator) -> Result<Vec<Vec<f64>>> {
        let shares = evaluator.atoms.per_atom_energies(&self.categories)?;
        Ok(vec![column(evaluator.atoms.host()?, self.group, |index| shares[index].energy)])
    }
}
