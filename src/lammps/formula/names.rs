//! What the names in a formula stand for.

use super::Value;
use crate::error::{Error, Result};
use crate::lammps::language::substitution::UNKNOWN;
use crate::lammps::language::variables::Variable;
use crate::lammps::language::words;
use crate::lammps::language::words::span;
use crate::lammps::vocabulary::unknown;
use crate::lammps::{System, Values, attributes, keywords};
use crate::particles::Roll;
use std::rc::Rc;

const CONSTANTS: [(&str, f64); 9] = [
    ("PI", std::f64::consts::PI),
    // That of the LAMMPS whose commands are followed.
    ("version", 20_250_722.0),
    ("yes", 1.0),
    ("on", 1.0),
    ("true", 1.0),
    ("no", 0.0),
    ("off", 0.0),
    ("false", 0.0),
    (UNKNOWN, f64::NAN),
];

/// Such as `c_msd[4]`, `f_mean` or `v_density`.
pub struct Reference<'a> {
    pub name: &'a str,
    pub index: Option<&'a str>,
}

impl<'a> Reference<'a> {
    pub fn of(word: &'a str) -> Option<Self> {
        let indexed = word.strip_suffix(']').and_then(|word| word.split_once('['));
        let (name, index) = indexed.map_or((word, None), |(name, index)| (name, Some(index)));
        let is_plain = name.chars().all(|own| own.is_alphanumeric() || own == '_');
        (is_plain && ["c_", "f_", "v_"].iter().any(|prefix| name.starts_with(prefix))).then_some(Self { name, index })
    }
}

fn entry<'a, T>(all: &'a [T], index: u64, name: &str) -> Result<&'a T> {
    let found = all.get((index as usize).wrapping_sub(1));
    found.ok_or_else(|| Error::input(format!("`{name}` has {} entries of this kind, so none at {index}", all.len())))
}

impl System {
    pub(super) fn named(&mut self, name: &str, indices: &[u64]) -> Result<Value> {
        let value = match (name.split_at_checked(2), CONSTANTS.iter().find(|own| own.0 == name)) {
            (Some(("v_", variable)), _) => self.of_variable(variable)?,
            (Some(("c_", id)), _) if self.compute(id)?.is_per_atom() => return self.of_atoms(name, indices),
            (Some(("c_" | "f_", _)), _) => {
                return self.measured(name, |system| system.of_totals(name, indices)).map(Value::One);
            }
            (_, Some((_, constant))) => Value::One(*constant),
            _ => match (keywords::find(name), attributes::find(name)) {
                (Some(keyword), _) => Value::One(self.keyword(keyword)?),
                (_, Some(attribute)) if indices.len() == 1 => {
                    self.present()?;
                    return self.of_one_atom(|roll, place| attribute(roll, &roll.atoms[place]), indices[0]);
                }
                (_, Some(attribute)) => Value::Each(self.attribute(attribute)?),
                _ => return Err(unknown("the name", name, keywords::names().chain(attributes::names()).chain(["PI"]))),
            },
        };
        match (value, indices) {
            (value, []) => Ok(value),
            (Value::Each(values), &[id]) => self.of_one_atom(|_, place| values[place], id),
            _ => Err(Error::input(format!("`{name}` takes no such index"))),
        }
    }

    fn of_variable(&mut self, name: &str) -> Result<Value> {
        let (formula, is_for_each_atom) = match self.variable(name)?.clone() {
            Variable::Equal(formula) => (formula, false),
            Variable::Atom(formula) => (formula, true),
            _ => {
                let text = self.nested(|system| system.text_of(name))?;
                let number = words::number(text.trim()).or((text == UNKNOWN).then_some(f64::NAN));
                let refusal = || Error::input(format!("the variable `{name}` is `{text:.60}`, which is no number"));
                return number.map(Value::One).ok_or_else(refusal);
            }
        };
        let outer = std::mem::replace(&mut self.is_for_each_atom, is_for_each_atom);
        let value = self.nested(|system| {
            let formula = system.substituted(&formula)?;
            if is_for_each_atom {
                system.per_atom(&formula).map(Value::Each)
            } else {
                system.scalar(&formula).map(Value::One)
            }
        });
        self.is_for_each_atom = outer;
        value.map_err(|error| match std::mem::replace(&mut self.effort.has_named_variable, true) {
            true => error,
            false => error.at(format_args!("variable {name}")),
        })
    }

    /// The `value` of the atom with this id, from its place in the roll of its home.
    fn of_one_atom(&mut self, value: impl Fn(&Roll, usize) -> f64, id: u64) -> Result<Value> {
        let measure = |system: &mut Self| {
            let roll = system.roll()?;
            let own = roll.place(id).map(|place| [1.0, value(roll, place)]);
            match system.sum(own.into_iter()) {
                [0.0, _] if system.is_live() => Err(Error::input(format!("there is no atom {id}"))),
                [_, value] => Ok(value),
            }
        };
        self.measured("an atom's value", measure).map(Value::One)
    }

    fn of_atoms(&mut self, name: &str, indices: &[u64]) -> Result<Value> {
        let columns = self.columns_of(&name[2..])?;
        match (&columns[..], indices) {
            ([only], []) => Ok(Value::Each(only.clone())),
            ([only], &[id]) => self.of_one_atom(|_, place| only[place], id),
            (_, &[column]) => Ok(Value::Each(entry(&columns, column, name)?.clone())),
            (_, &[id, column]) => {
                entry(&columns, column, name).and_then(|values| self.of_one_atom(|_, place| values[place], id))
            }
            _ => Err(Error::input(format!("`{name}` has {} columns; choose one, as in {name}[1]", columns.len()))),
        }
    }

    /// Of `c_ID` or `f_ID`.
    pub(in crate::lammps) fn totals(&mut self, name: &str) -> Result<Rc<Values>> {
        match name.split_at_checked(2) {
            Some(("c_", id)) => self.values_of(id),
            Some(("f_", id)) => Ok(self.fix(id)?.values().into()),
            _ => Err(Error::input(format!("`{name:.60}` must be a compute or a fix, such as c_ID"))),
        }
    }

    fn of_totals(&mut self, name: &str, indices: &[u64]) -> Result<f64> {
        let values = self.totals(name)?;
        match *indices {
            [] => values.scalar.ok_or_else(|| Error::input(format!("`{name}` has no single value; give an index"))),
            [index] => entry(&values.vector, index, name).copied(),
            [row, column] => entry(entry(&values.columns, column, name)?, row, name).copied(),
            _ => Err(Error::input(format!("`{name}` takes at most two indices"))),
        }
    }

    /// The global vector `c_ID`, or the column `c_ID[2]` of a global array.
    pub(in crate::lammps) fn vector(&mut self, word: &str) -> Result<Vec<f64>> {
        let Reference { name, index } = Reference::of(word).unwrap_or(Reference { name: word, index: None });
        let values = self.totals(name)?;
        match index {
            None if values.vector.is_empty() => Err(Error::input(format!("`{name}` has no vector"))),
            None => Ok(values.vector.clone()),
            Some(index) => entry(&values.columns, self.scalar(index)? as u64, name).cloned(),
        }
    }

    /// Spells out each `c_ID[*]` of a list: over the columns of an array, or else over a vector.
    pub(in crate::lammps) fn expanded(&mut self, list: Vec<String>) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for word in list {
            let Some(Reference { name, index: Some(index) }) = Reference::of(&word).filter(|_| word.contains('*'))
            else {
                all.push(word);
                continue;
            };
            let mut sketch = self.sketch();
            sketch.engine.pretend();
            let count = match name.strip_prefix("c_").map(|id| sketch.columns_of(id)).transpose()? {
                Some(columns) if !columns.is_empty() => columns.len(),
                _ => sketch.totals(name).map(|values| values.vector.len().max(values.columns.len()))?,
            };
            let refusal = || Error::input(format!("`{word:.60}` must lie within the {count} entries of {name}"));
            all.extend(span(index, 1..=count as u64).ok_or_else(refusal)?.map(|index| format!("{name}[{index}]")));
        }
        Ok(all)
    }
}
