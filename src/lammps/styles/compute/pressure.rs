//! `compute pressure`: the tensor (sum of m v_a v_b + virial) / volume of the whole box, and a third of its trace.

use super::{Category, ComputeStyle, Evaluator, GlobalValues, Group, StyleContext, Temperature, Words};
use super::{all_categories, read_categories};
use crate::error::{Result, require};
use crate::lammps::Atoms;

pub struct Pressure {
    /// The compute that gives the kinetic part, if that part counts.
    temperature: Option<Temperature>,
    categories: Vec<Category>,
}

pub fn define(context: &mut StyleContext, words: &mut Words) -> Result<Box<dyn ComputeStyle>> {
    let temperature =
        words.or_null(|words| context.setup().temperature_compute(&words.word("the temperature compute")?))?;
    let (categories, is_kinetic) = read_categories(words, &["ke", "virial"])?;
    let is_valid = context.group == Group::ALL && (!is_kinetic || temperature.is_some());
    require(is_valid, "the group must be `all`, and the kinetic part needs a temperature compute")?;
    Ok(Box::new(Pressure { temperature: temperature.filter(|_| is_kinetic), categories }))
}

impl Pressure {
    /// The pressure with its kinetic part and the virial of all force terms.
    pub fn total(temperature: Temperature) -> Self {
        Self { temperature: Some(temperature), categories: all_categories() }
    }

    fn virial(&self, atoms: &mut Atoms) -> Result<[f64; 6]> {
        let whole = atoms.energies()?.virial;
        // The tail correction belongs to the pairs, but no atom has a share in it. So a virial with the pairs is the
        // whole one less the shares of the other categories.
        let has_pairs = self.categories.contains(&Category::Pair);
        let mut summed = all_categories();
        summed.retain(|category| self.categories.contains(category) != has_pairs);
        let shares = if summed.is_empty() { Vec::new() } else { atoms.per_atom_energies(&summed)? };
        let sum = atoms.sum(shares.iter().map(|share| share.virial));
        Ok(std::array::from_fn(|n| if has_pairs { whole[n] - sum[n] } else { sum[n] }))
    }
}

impl ComputeStyle for Pressure {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        let kinetic = self.temperature.map_or(Ok([0.0; 6]), |temperature| evaluator.kinetic(temperature.group))?;
        let virial = self.virial(evaluator.atoms)?;
        let factor = evaluator.setup.units.pressure / evaluator.atoms.cell()?.volume();
        let vector: Vec<_> = (0..6).map(|n| factor * (kinetic[n] + virial[n])).collect();
        Ok(GlobalValues { scalar: Some(vector[..3].iter().sum::<f64>() / 3.0), vector, ..GlobalValues::default() })
    }

    fn is_pressure(&self) -> bool {
        true
    }
}
