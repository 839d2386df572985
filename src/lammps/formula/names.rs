//! What the names in a formula stand for: constants, variables, computes, fixes, thermo keywords and atoms' attributes.

use super::FormulaValue::{self, PerAtom, Scalar};
use super::keywords::{self, Keyword};
use super::{Evaluator, UNKNOWN, VariableFormula, parse};
use crate::error::{Error, Result};
use crate::lammps::language::variables::Variable;
use crate::lammps::language::words::{by_name, number, span, unknown};
use crate::lammps::styles::compute::GlobalValues;
use crate::particles::{Atom, HostAtoms};
use std::rc::Rc;

/// The release of LAMMPS whose commands are followed.
const VERSION: f64 = 20_250_722.0;

pub type Attribute = fn(&HostAtoms, &Atom) -> f64;

pub const ATTRIBUTES: &[(&str, Attribute)] = &[
    ("id", |_, atom| atom.id as f64),
    ("mass", HostAtoms::mass),
    ("type", |_, atom| f64::from(atom.kind + 1)),
    ("mol", |_, atom| atom.molecule as f64),
    ("radius", |_, atom| 0.5 * atom.diameter),
    ("q", |_, atom| atom.charge),
    ("x", |_, atom| atom.position[0]),
    ("y", |_, atom| atom.position[1]),
    ("z", |_, atom| atom.position[2]),
    ("vx", |_, atom| atom.velocity[0]),
    ("vy", |_, atom| atom.velocity[1]),
    ("vz", |_, atom| atom.velocity[2]),
    ("fx", |_, atom| atom.force[0]),
    ("fy", |_, atom| atom.force[1]),
    ("fz", |_, atom| atom.force[2]),
];

pub enum Meaning {
    Constant(f64),
    Variable,
    ComputeOrFix,
    Keyword(&'static Keyword),
    Attribute(Attribute),
}

impl Meaning {
    pub fn of(text: &str) -> Result<Self> {
        let known = || keywords::names().chain(ATTRIBUTES.iter().map(|(name, _)| *name)).chain(["PI"]);
        Ok(match (text, keywords::find(text), ATTRIBUTES.iter().find(|(name, _)| *name == text)) {
            ("PI", ..) => Meaning::Constant(std::f64::consts::PI),
            ("version", ..) => Meaning::Constant(VERSION),
            ("yes" | "on" | "true", ..) => Meaning::Constant(1.0),
            ("no" | "off" | "false", ..) => Meaning::Constant(0.0),
            (UNKNOWN, ..) => Meaning::Constant(f64::NAN),
            (_, Some(keyword), _) => Meaning::Keyword(keyword),
            (_, _, Some((_, attribute))) => Meaning::Attribute(*attribute),
            _ if text.starts_with("v_") => Meaning::Variable,
            _ if text.starts_with("c_") || text.starts_with("f_") => Meaning::ComputeOrFix,
            _ => return Err(unknown("the name", text, known())),
        })
    }
}

/// An argument that refers to a compute, a fix or a variable, such as `c_msd[4]`, `f_mean` or `v_density`.
pub struct Reference<'a> {
    pub name: &'a str,
    pub index: Option<&'a str>,
}

impl<'a> Reference<'a> {
    pub fn of(word: &'a str) -> Option<Self> {
        let indexed = word.strip_suffix(']').and_then(|word| word.split_once('['));
        let (name, index) = indexed.map_or((word, None), |(name, index)| (name, Some(index)));
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
        (is_plain && ["c_", "f_", "v_"].iter().any(|prefix| name.starts_with(prefix))).then_some(Self { name, index })
    }
}

/// The entry at `index`, which counts from 1.
fn entry<'a, T>(all: &'a [T], index: u64, name: &str) -> Result<&'a T> {
    let found = all.get((index as usize).wrapping_sub(1));
    found.ok_or_else(|| Error::input(format!("`{name}` has {} entries of this kind, so none at {index}", all.len())))
}

impl Evaluator<'_> {
    pub(super) fn named(&mut self, text: &str, meaning: &Meaning, indices: &[u64]) -> Result<FormulaValue> {
        let value = match (meaning, indices) {
            (Meaning::Constant(value), _) => Scalar(*value),
            (Meaning::Variable, _) => self.variable(&text[2..])?,
            (Meaning::ComputeOrFix, _) if text.starts_with('c') && !self.per_atom_columns(&text[2..])?.is_empty() => {
                return self.per_atom_entry(text, indices);
            }
            (Meaning::ComputeOrFix, _) => return self.measured(text, &|inner| inner.global_entry(text, indices)),
            (Meaning::Keyword(keyword), _) => self.keyword(keyword)?,
            (Meaning::Attribute(attribute), &[id]) => {
                self.atoms.current()?;
                return self.one_atom(id, &|host, index| attribute(host, &host.atoms[index]));
            }
            (Meaning::Attribute(attribute), _) => {
                let host = self.atoms.current()?;
                PerAtom(host.atoms.iter().map(|atom| attribute(host, atom)).collect())
            }
        };
        match (value, indices) {
            (value, []) => Ok(value),
            (PerAtom(values), &[id]) => self.one_atom(id, &|_, index| values[index]),
            _ => Err(Error::input(format!("`{text}` takes no such index"))),
        }
    }

    fn variable(&mut self, name: &str) -> Result<FormulaValue> {
        let (formula, is_per_atom) = match by_name("variable", name, self.variables)? {
            Variable::Equal(formula) => (formula, false),
            Variable::Atom(formula) => (formula, true),
            _ => {
                let text = self.nested(|evaluator| evaluator.variable_text(name))?;
                let value = number(text.trim()).or((text == UNKNOWN).then_some(f64::NAN));
                let refusal = || Error::input(format!("the variable `{name}` is `{text:.60}`, which is no number"));
                return value.map(Scalar).ok_or_else(refusal);
            }
        };
        let outer = std::mem::replace(&mut self.is_per_atom, is_per_atom);
        let value = self.nested(|evaluator| evaluator.formula(formula));
        self.is_per_atom = outer;
        value.map_err(|error| match std::mem::replace(&mut self.has_named_variable, true) {
            true => error,
            false => error.at(format_args!("variable {name}")),
        })
    }

    fn formula(&mut self, formula: &VariableFormula) -> Result<FormulaValue> {
        // A `$` that quotes have kept in the formula is substituted at each use, so that text is parsed each time.
        let value = match formula.text.contains('$') {
            true => self.substituted(&formula.text).and_then(|text| self.subformula(&parse(&text)?))?,
            false => self.subformula(formula.tree.as_ref().map_err(Error::clone)?)?,
        };
        if self.is_per_atom { self.for_each_atom(value).map(PerAtom) } else { value.scalar(&formula.text).map(Scalar) }
    }

    /// The `value` of the atom with this `id`. The rank that holds the atom computes it from the atom's index.
    fn one_atom(&mut self, id: u64, value: &dyn Fn(&HostAtoms, usize) -> f64) -> Result<FormulaValue> {
        self.measured("an atom's value", &|evaluator| {
            let host = evaluator.atoms.host()?;
            match evaluator.atoms.sum(host.index_of(id).map(|index| [1.0, value(host, index)]).into_iter()) {
                [0.0, _] => Err(Error::input(format!("there is no atom {id}"))),
                [_, value] => Ok(value),
            }
        })
    }

    fn per_atom_entry(&mut self, name: &str, indices: &[u64]) -> Result<FormulaValue> {
        let columns = self.per_atom_columns(&name[2..])?;
        match (&columns[..], indices) {
            ([only], []) => Ok(PerAtom(only.clone())),
            ([only], &[id]) => self.one_atom(id, &|_, index| only[index]),
            (_, &[column]) => Ok(PerAtom(entry(&columns, column, name)?.clone())),
            (_, &[id, column]) => {
                entry(&columns, column, name).and_then(|all| self.one_atom(id, &|_, index| all[index]))
            }
            _ => Err(Error::input(format!("`{name}` has {} columns; choose one, as in {name}[1]", columns.len()))),
        }
    }

    fn global_entry(&mut self, name: &str, indices: &[u64]) -> Result<f64> {
        let values = self.global_values(name)?;
        match *indices {
            [] => values.scalar.ok_or_else(|| Error::input(format!("`{name}` has no single value; give an index"))),
            [index] => entry(&values.vector, index, name).copied(),
            [row, column] => entry(entry(&values.columns, column, name)?, row, name).copied(),
            _ => Err(Error::input(format!("`{name}` takes at most two indices"))),
        }
    }

    /// The global values of `c_ID` or `f_ID`.
    fn global_values(&mut self, name: &str) -> Result<Rc<GlobalValues>> {
        match name.split_at_checked(2) {
            Some(("c_", id)) => self.compute_values(id),
            Some(("f_", id)) => self.setup.fix(id).map(|fix| fix.style.values(&fix.state, fix.reservoir_energy).into()),
            _ => Err(Error::input(format!("`{name:.60}` must be a compute or a fix, such as c_ID"))),
        }
    }

    /// The global values of a compute, which is evaluated once for each step or command.
    pub(super) fn compute_values(&mut self, id: &str) -> Result<Rc<GlobalValues>> {
        if !self.atoms.cache.global.contains_key(id) {
            let values = self.nested(|evaluator| evaluator.setup.compute(id)?.values(evaluator))?;
            self.atoms.cache.global.insert(id.into(), values.into());
        }
        Ok(self.atoms.cache.global[id].clone())
    }

    fn per_atom_columns(&mut self, id: &str) -> Result<Rc<Vec<Vec<f64>>>> {
        if !self.atoms.cache.per_atom.contains_key(id) {
            let columns = self.setup.compute(id)?.columns(self)?;
            self.atoms.cache.per_atom.insert(id.into(), columns.into());
        }
        Ok(self.atoms.cache.per_atom[id].clone())
    }

    /// The global vector `c_ID`, or the column `c_ID[2]` of a global array. A fix is named likewise.
    pub fn vector(&mut self, word: &str) -> Result<Vec<f64>> {
        let Reference { name, index } = Reference::of(word).unwrap_or(Reference { name: word, index: None });
        let values = self.global_values(name)?;
        match index {
            None if values.vector.is_empty() => Err(Error::input(format!("`{name}` has no vector"))),
            None => Ok(values.vector.clone()),
            Some(index) => entry(&values.columns, self.scalar(index)? as u64, name).cloned(),
        }
    }

    /// Whether `word` names a value of a compute or a fix that grows with the number of atoms.
    pub fn is_extensive(&mut self, word: &str) -> Result<bool> {
        let reference = Reference::of(word).filter(|_| !word.starts_with("v_"));
        let Some(Reference { name, index }) = reference else { return Ok(false) };
        let values = self.global_values(name)?;
        let of_entry = |index: &str| values.extensive_entries.get(index.parse::<usize>().unwrap_or(0).wrapping_sub(1));
        Ok(index.map_or(values.is_scalar_extensive, |index| of_entry(index) == Some(&true)))
    }

    /// Spells out each `c_ID[*]` of a list: over the columns of an array, or else over the entries of a vector.
    pub fn expand_wildcards(&mut self, list: Vec<String>) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for word in list {
            let wildcard = Reference::of(&word).filter(|_| word.contains('*'));
            let Some(Reference { name, index: Some(index) }) = wildcard else {
                all.push(word);
                continue;
            };
            let count = match name.strip_prefix("c_").map(|id| self.per_atom_columns(id)).transpose()? {
                Some(columns) if !columns.is_empty() => columns.len(),
                _ => self.global_values(name).map(|values| values.vector.len().max(values.columns.len()))?,
            };
            let refusal = || Error::input(format!("`{word:.60}` must lie within the {count} entries of {name}"));
            all.extend(span(index, 1..=count as u64).ok_or_else(refusal)?.map(|index| format!("{name}[{index}]")));
        }
        Ok(all)
    }
}
