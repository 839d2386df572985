//! `compute reduce` and `reduce/region`: sums, means and extremes of per-atom values.

use super::{ComputeStyle, Evaluator, GlobalValues, Group, StyleContext, Words};
use crate::error::Result;
use crate::lammps::commands::ScriptRegion;
use crate::lammps::formula::{ATTRIBUTES, Reference};
use crate::lammps::language::words::look_up;
use std::rc::Rc;

/// Each mode is an operation of three letters, and then what is done to each value first.
const MODES: [&str; 10] = ["sum", "min", "max", "ave", "sumsq", "avesq", "sumabs", "aveabs", "minabs", "maxabs"];

struct Reduce {
    group: Group,
    region: Option<Rc<ScriptRegion>>,
    mode: &'static str,
    inputs: Vec<String>,
}

/// `has_region` says whether the arguments start with a region, as those of `reduce/region` do.
pub fn define(context: &mut StyleContext, words: &mut Words, has_region: bool) -> Result<Box<dyn ComputeStyle>> {
    let region = has_region.then(|| context.setup().read_region(words)).transpose()?;
    let mode = words.one_of("the mode", &MODES)?;
    let inputs = context.try_out(|evaluator| evaluator.expand_wildcards(words.one_or_more("an input")?))?;
    let mut attributes = inputs.iter().filter(|word| Reference::of(word).is_none());
    attributes.try_for_each(|word| look_up("the input", word, ATTRIBUTES).map(drop))?;
    Ok(Box::new(Reduce { group: context.group, region, mode, inputs }))
}

impl Reduce {
    fn reduce(&self, evaluator: &mut Evaluator, input: &str) -> Result<f64> {
        if self.region.is_some() {
            evaluator.atoms.current()?;
        }
        let (values, atoms) = (evaluator.per_atom(input)?, &evaluator.atoms);
        let is_in_region = |position| self.region.iter().all(|region| region.has(position));
        let all = atoms.host()?.atoms.iter().zip(values);
        let chosen = all.filter(|(atom, _)| self.group.has(atom) && is_in_region(atom.position));
        let (operation, transform) = self.mode.split_at(3);
        let terms = chosen.map(|(_, value)| match transform {
            "sq" => value * value,
            "abs" => value.abs(),
            _ => value,
        });
        Ok(match operation {
            "min" => -atoms.largest(terms.map(|term| -term)),
            "max" => atoms.largest(terms),
            _ => {
                let [sum, count] = atoms.sum(terms.map(|term| [term, 1.0]));
                if operation == "ave" { sum / count.max(1.0) } else { sum }
            }
        })
    }
}

impl ComputeStyle for Reduce {
    fn values(&self, evaluator: &mut Evaluator) -> Result<GlobalValues> {
        let values = self.inputs.iter().map(|input| self.reduce(evaluator, input)).collect::<Result<_>>()?;
        Ok(GlobalValues::of_list(values, vec![self.mode.starts_with("sum"); self.inputs.len()]))
    }
}
