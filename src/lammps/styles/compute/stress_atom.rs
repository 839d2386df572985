//! `compute stress/atom`: each atom's stress times its volume. Their sum is minus the pressure times the box's volume.

use super::{Category, ComputeStyle, Evaluator, Group, StyleContext, Words, column, read_categories};
use crate::error::Result;
use crate::simulation::dyad;

struct PerAtomStress {
    group: Group,
    categories: Vec<Category>,
    is_kinetic: bool,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    // The temperature compute would matter only if it removed a mean flow, and none of ours does.
    words.or_null(|words| context.setup().temperature_compute(&words.word("the temperature compute")?))?;
    let (categories, is_kinetic) = read_categories(words, &["ke", "virial"])?;
    Ok(Box::new(PerAtomStress { group: context.group, categories, is_kinetic }))
}

impl ComputeStyle for PerAtomStress {
    fn columns(&self, evaluator: &mut Evaluator) -> Result<Vec<Vec<f64>>> {
        let Evaluator { setup, atoms, .. } = evaluator;
        atoms.current()?;
        let (shares, host) = (atoms.per_atom_energies(&self.categories)?, atoms.host()?);
        let stress = |index: usize, component: usize| {
            let atom = &host.atoms[index];
            let inertia = if self.is_kinetic { setup.units.inertia * host.mass(atom) } else { 0.0 };
            -setup.units.pressure * (shares[index].virial[component] + dyad(atom.velocity, inertia)[component])
        };
        Ok((0..6).map(|component| column(host, self.group, |index| stress(index, component))).collect())
    }
}
