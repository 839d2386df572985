//! The formulas of a script, which are evaluated as they are read.
//!
//! They differ from those of a case file: `-2^2` is 4, and names stand for what a run measures.

mod condition;
mod functions;
mod groups;
mod names;

pub use names::Reference;

use super::System;
use super::language::substitution::bracketed;
use crate::error::{Error, Result};

/// Of brackets, and of variables and computes that name one another.
const DEEPEST: usize = 100;
/// The formulas that one evaluation may visit.
const MOST_VISITS: usize = 100_000;

#[derive(Clone, Debug)]
pub enum Value {
    One(f64),
    /// For each atom of the roll.
    Each(Vec<f64>),
}

impl Value {
    /// That of the atom at this place in the roll.
    pub fn at(&self, atom: usize) -> f64 {
        match self {
            Self::One(value) => *value,
            Self::Each(values) => values[atom],
        }
    }

    fn one(self, formula: &str) -> Result<f64> {
        match self {
            Self::One(value) => Ok(value),
            Self::Each(_) => Err(Error::input(format!("`{formula:.60}` has a value for each atom, not a single one"))),
        }
    }

    /// Applies the function called `name`, atom by atom where an operand calls for that.
    fn apply(name: &str, operands: &[Self], function: impl Fn([f64; 3]) -> f64) -> Result<Self> {
        let at = |atom: usize| [0, 1, 2].map(|n| operands.get(n).map_or(0.0, |own| own.at(atom)));
        let atoms = operands.iter().find_map(|own| if let Self::Each(all) = own { Some(all.len()) } else { None });
        match atoms {
            Some(atoms) => Ok(Self::Each((0..atoms).map(|atom| function(at(atom))).collect())),
            // What a rehearsal does not know stays unknown, even through a comparison.
            None if at(0).iter().any(|value| value.is_nan()) => Ok(Self::One(f64::NAN)),
            None => Some(function(at(0))).filter(|value| value.is_finite()).map(Self::One).ok_or_else(|| {
                Error::input(format!("`{name}` has no finite value for {:?}", &at(0)[..operands.len()]))
            }),
        }
    }
}

/// How deep and how long the present evaluation has been.
#[derive(Clone, Default)]
pub struct Effort {
    depth: usize,
    visits: usize,
    /// Whether the error on its way out names a variable already.
    has_named_variable: bool,
}

type Operator = (&'static str, u8, fn([f64; 3]) -> f64);

/// With their precedence. Each comes before those that it starts with.
const OPERATORS: [Operator; 15] = [
    ("||", 1, |[a, b, _]| f64::from(a != 0.0 || b != 0.0)),
    ("|^", 1, |[a, b, _]| f64::from((a != 0.0) != (b != 0.0))),
    ("&&", 2, |[a, b, _]| f64::from(a != 0.0 && b != 0.0)),
    ("==", 3, |[a, b, _]| f64::from(a == b)),
    ("!=", 3, |[a, b, _]| f64::from(a != b)),
    ("<=", 4, |[a, b, _]| f64::from(a <= b)),
    (">=", 4, |[a, b, _]| f64::from(a >= b)),
    ("<", 4, |[a, b, _]| f64::from(a < b)),
    (">", 4, |[a, b, _]| f64::from(a > b)),
    ("+", 5, |[a, b, _]| a + b),
    ("-", 5, |[a, b, _]| a - b),
    ("*", 6, |[a, b, _]| a * b),
    ("/", 6, |[a, b, _]| a / b),
    ("%", 6, |[a, b, _]| a % b),
    ("^", 7, |[a, b, _]| a.powf(b)),
];

impl System {
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let Effort { depth, visits, .. } = self.effort;
        self.effort =
            Effort { depth: depth + 1, visits: if depth == 0 { 0 } else { visits + 1 }, has_named_variable: false };
        let result = match self.effort {
            Effort { depth: DEEPEST.., .. } | Effort { visits: MOST_VISITS.., .. } => Err(Error::input(format!(
                "formulas are nested more than {DEEPEST} deep, or name each other without end"
            ))),
            _ => work(self),
        };
        self.effort.depth = depth;
        result
    }

    pub(super) fn evaluate(&mut self, formula: &str) -> Result<Value> {
        let mut reader = Reader { rest: formula };
        let value = self.nested(|system| reader.operations(system, 0))?;
        if reader.rest.is_empty() { Ok(value) } else { Err(reader.unexpected("an operator")) }
    }

    /// Every rank calls this.
    pub fn scalar(&mut self, formula: &str) -> Result<f64> {
        self.evaluate(formula)?.one(formula)
    }

    /// For each atom of the roll. Every rank calls this.
    pub fn per_atom(&mut self, formula: &str) -> Result<Vec<f64>> {
        Ok(match self.evaluate(formula)? {
            Value::One(value) => vec![value; self.roll()?.atoms.len()],
            Value::Each(values) => values,
        })
    }
}

struct Reader<'a> {
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn unexpected(&self, wanted: &str) -> Error {
        Error::input(match self.rest {
            "" => format!("a formula ends where {wanted} should follow"),
            rest => format!("a formula has `{rest:.30}` where {wanted} should follow"),
        })
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Reads up to the first operator that binds no tighter than `above`.
    fn operations(&mut self, system: &mut System, above: u8) -> Result<Value> {
        let mut value = self.operand(system)?;
        loop {
            self.rest = self.rest.trim_start();
            let next = OPERATORS.into_iter().find(|(symbol, ..)| self.rest.starts_with(symbol));
            let Some((symbol, precedence, function)) = next.filter(|own| own.1 > above) else { return Ok(value) };
            self.take(symbol.len());
            value = Value::apply(symbol, &[value, self.operations(system, precedence)?], function)?;
        }
    }

    /// What stands between the `brackets` that come next.
    fn enclosed(&mut self, brackets: [char; 2]) -> Result<&'a str> {
        let end = bracketed(self.rest, brackets)?;
        Ok(&self.take(end + 1)[1..end])
    }

    fn operand(&mut self, system: &mut System) -> Result<Value> {
        self.rest = self.rest.trim_start();
        match self.rest.chars().next() {
            Some('-' | '!') => {
                let (symbol, operand) = (self.take(1), system.nested(|system| self.operand(system))?);
                Value::apply(symbol, &[operand], |[a, ..]| if symbol == "-" { -a } else { f64::from(a == 0.0) })
            }
            Some('(') => system.evaluate(self.enclosed(['(', ')'])?),
            Some('0'..='9' | '.') => {
                let mut before = ' ';
                let ends = |letter: char| {
                    let is_in_exponent =
                        matches!((std::mem::replace(&mut before, letter), letter), ('e' | 'E', '+' | '-'));
                    !(is_in_exponent || matches!(letter, '0'..='9' | '.' | 'e' | 'E'))
                };
                let length = self.rest.find(ends).unwrap_or(self.rest.len());
                let number = super::language::words::number(&self.rest[..length]);
                let number = number.ok_or_else(|| self.unexpected("a finite number"))?;
                self.take(length);
                Ok(Value::One(number))
            }
            Some(letter) if letter.is_alphabetic() => {
                let length = self.rest.find(|own: char| !own.is_alphanumeric() && own != '_');
                let name = self.take(length.unwrap_or(self.rest.len()));
                if self.rest.starts_with('(') {
                    return system.call(name, &arguments(self.enclosed(['(', ')'])?));
                }
                let mut indices = Vec::new();
                while self.rest.starts_with('[') {
                    indices.push(system.scalar(self.enclosed(['[', ']'])?)? as u64);
                }
                system.named(name, &indices)
            }
            _ => Err(self.unexpected("a number, a name or `(`")),
        }
    }
}

/// Splits at the commas outside brackets.
fn arguments(list: &str) -> Vec<&str> {
    let mut depth = 0;
    let separates = |letter: char| {
        depth += i32::from(letter == '(') - i32::from(letter == ')');
        depth == 0 && letter == ','
    };
    list.split(separates).map(str::trim).collect()
}
