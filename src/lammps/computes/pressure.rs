//! `compute pressure`: the pressure of the whole box, and its tensor.

use super::{Compute, PARTS, Temperature, Values, parts};
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::lammps::language::words::Words;
use crate::particles::{Category, Group};
use std::rc::Rc;

pub struct Pressure {
    /// It gives the kinetic part, if that counts.
    temperature: Option<Temperature>,
    parts: Vec<Category>,
}

pub fn define(system: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    let temperature = words.or_null(|words| system.thermometer(&words.word("the temperature compute")?))?;
    let (parts, is_kinetic) = parts(words, &["ke", "virial"])?;
    if group != Group::ALL || (is_kinetic && temperature.is_none()) {
        return Err(Error::input("the group must be `all`, and the kinetic part needs a temperature compute"));
    }
    Ok(Rc::new(Pressure { temperature: temperature.filter(|_| is_kinetic), parts }))
}

impl Pressure {
    pub fn new(temperature: Option<Temperature>) -> Self {
        Self { temperature, parts: PARTS.into() }
    }

    fn virial(&self, system: &mut System) -> Result<[f64; 6]> {
        let whole = system.tally()?.virial;
        // The tail belongs to the pairs, and atoms have no share in it.
        let has_pairs = self.parts.contains(&Category::Pair);
        let summed: Vec<_> = PARTS.into_iter().filter(|part| self.parts.contains(part) != has_pairs).collect();
        let shares = if summed.is_empty() { Vec::new() } else { system.shares(&summed)? };
        let sum = system.sum(shares.iter().map(|share| share.virial));
        Ok(std::array::from_fn(|n| if has_pairs { whole[n] - sum[n] } else { sum[n] }))
    }
}

impl Compute for Pressure {
    fn values(&self, system: &mut System) -> Result<Values> {
        let kinetic = self.temperature.map_or(Ok([0.0; 6]), |own| system.kinetic(own.group))?;
        let (virial, factor) = (self.virial(system)?, system.units.pressure / system.cell()?.volume());
        let vector: Vec<_> = (0..6).map(|n| factor * (kinetic[n] + virial[n])).collect();
        Ok(Values { scalar: Some(vector[..3].iter().sum::<f64>() / 3.0), vector, ..Values::default() })
    }

    fn is_pressure(&self) -> bool {
        true
    }
}
