//! `compute pe`: the potential energy of all atoms.

use super::{Category, ComputeStyle, Evaluator, GlobalValues, Group, StyleContext, Words, read_categories};
use crate::error::{Result, require};

pub struct PotentialEnergy {
    pub categories: Vec<Category>,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    require(context.group == Group::ALL, "the group must be `all`; for another, use pe/atom and reduce")?;
    let (categories, _) = read_categories(words, &[])?;
    Ok(Box::new(PotentialEnergy { categories }))
}

impl ComputeStyle for PotentialEnergy {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        let energies = evaluator.atoms.energies()?;
        Ok(GlobalValues::extensive(self.categories.iter().fold(0.0, |sum, &category| sum + energies.of(category))))
    }
}
