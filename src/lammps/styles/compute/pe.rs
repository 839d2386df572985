//! `compute pe`: the potential energy of all atoms.

use super::{Category, ComputeStyle, Evaluator, GlobalValues, Group, StyleContext, Words, read_categories};
use crate::error::{Error, Result};
use std::rc::Rc;

pub struct PotentialEnergy {
    pub categories: Vec<Category>,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Rc<dyn ComputeStyle>> {
    if context.group != Group::ALL {
        return Err(Error::input("the group must be `all`; for another, use pe/atom and reduce"));
    }
    let (categories, _) = read_categories(words, &[])?;
    Ok(Rc::new(PotentialEnergy { categories }))
}

impl ComputeStyle for PotentialEnergy {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        let energies = evaluator.atoms.energies()?;
        Ok(GlobalValues::extensive(self.categories.iter().fold(0.0, |sum, &category| sum + energies.of(category))))
    }
}
