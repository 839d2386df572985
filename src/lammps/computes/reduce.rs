//! `compute reduce` and `reduce/region`: sums, means and extremes of what each atom has.

use super::{Compute, Values};
use crate::error::Result;
use crate::lammps::System;
use crate::lammps::attributes;
use crate::lammps::formula::Reference;
use crate::lammps::language::words::Words;
use crate::lammps::language::words::unknown;
use crate::lammps::region::Region;
use crate::particles::Group;
use std::rc::Rc;

const MODES: [&str; 10] = ["sum", "min", "max", "ave", "sumsq", "avesq", "sumabs", "aveabs", "minabs", "maxabs"];

struct Reduce {
    group: Group,
    region: Option<Rc<Region>>,
    mode: &'static str,
    inputs: Vec<String>,
}

pub fn define(system: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    read(system, group, None, words)
}

pub fn define_in_region(system: &mut System, _: &str, group: Group, words: &mut Words) -> Result<Rc<dyn Compute>> {
    let region = system.region(&words.word("the region")?)?;
    read(system, group, Some(region), words)
}

fn read(system: &mut System, group: Group, region: Option<Rc<Region>>, words: &mut Words) -> Result<Rc<dyn Compute>> {
    let mode = words.one_of("the mode", &MODES)?;
    let inputs = system.expanded([vec![words.word("an input")?], words.rest()].concat())?;
    match inputs.iter().find(|word| attributes::find(word).is_none() && Reference::of(word).is_none()) {
        Some(word) => Err(unknown("the input", word, attributes::names())),
        None => Ok(Rc::new(Reduce { group, region, mode, inputs })),
    }
}

impl Reduce {
    fn of(&self, system: &mut System, input: &str) -> Result<f64> {
        if self.region.is_some() {
            system.present()?;
        }
        let values = system.per_atom(input)?;
        let pairs = system.roll()?.atoms.iter().zip(values);
        let chosen =
            pairs.filter(|(atom, _)| self.group.has(atom) && self.region.iter().all(|own| own.has(atom.position)));
        let (operation, of_each) = self.mode.split_at(3);
        let terms = chosen.map(|(_, value)| match of_each {
            "sq" => value * value,
            "abs" => value.abs(),
            _ => value,
        });
        Ok(match operation {
            "min" => -system.largest(terms.map(|term| -term)),
            "max" => system.largest(terms),
            _ => {
                let [sum, count] = system.sum(terms.map(|term| [term, 1.0]));
                if operation == "ave" { sum / count.max(1.0) } else { sum }
            }
        })
    }
}

impl Compute for Reduce {
    fn values(&self, system: &mut System) -> Result<Values> {
        let values = self.inputs.iter().map(|input| self.of(system, input)).collect::<Result<_>>()?;
        Ok(Values::of_list(values, vec![self.mode.starts_with("sum"); self.inputs.len()]))
    }
}
