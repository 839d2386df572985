//! Variables, and the commands `variable` and `next`.

use super::words::{Words, undefined};
use crate::error::{Error, Result};
use crate::lammps::System;
use crate::output::atoms::{Format, Kind, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Variable {
    /// The values that are left, the present one last.
    Index(Vec<String>),
    Loop {
        value: u64,
        last: u64,
        digits: usize,
    },
    Text(String),
    Equal(String),
    Atom(String),
    Formatted {
        of: String,
        format: String,
    },
}

impl Variable {
    pub fn index(values: &[String]) -> Self {
        Self::Index(values.iter().rev().cloned().collect())
    }

    /// Its present value, or the formula that gives it.
    pub fn definition(&self) -> String {
        match self {
            Self::Index(values) => values.last().cloned().unwrap_or_default(),
            Self::Loop { value, .. } => value.to_string(),
            Self::Text(text) | Self::Equal(text) | Self::Atom(text) => text.clone(),
            Self::Formatted { of, format } => format!("v_{of} {format}"),
        }
    }
}

pub const STYLES: [&str; 9] = ["index", "loop", "string", "equal", "internal", "atom", "format", "getenv", "delete"];

pub fn variable(system: &mut System, words: &mut Words) -> Result<()> {
    let name = words.name("the variable's name")?;
    let style = words.one_of("the variable style", &STYLES)?;
    let new = match style {
        "delete" => {
            system.variables.remove(&name);
            return Ok(());
        }
        "index" => Variable::index(&[vec![words.word("the value")?], words.rest()].concat()),
        "loop" => {
            let given = words.whole("the count", 0)?;
            let has_both = words.peek().is_some_and(|word| word != "pad");
            let (value, last) = if has_both { (given, words.whole("the last value", given)?) } else { (1, given) };
            if last < value {
                return Err(Error::input("the count must be at least 1"));
            }
            Variable::Loop { value, last, digits: if words.take("pad") { last.to_string().len() } else { 0 } }
        }
        "string" => Variable::Text(system.substituted(&words.word("the text")?)?),
        "getenv" => {
            let key = words.word("the name in the environment")?;
            Variable::Text(system.environment(&key)?)
        }
        "format" => Variable::Formatted { of: words.word("the variable")?, format: words.word("the format")? },
        _ => {
            let formula = [vec![words.word("the formula")?], words.rest()].concat().join(" ");
            if style == "atom" { Variable::Atom(formula) } else { Variable::Equal(formula) }
        }
    };
    match system.variables.get(&name) {
        // This is how `-var` overrides a script's default.
        Some(_) if matches!(style, "index" | "loop") => {}
        Some(old) if std::mem::discriminant(old) != std::mem::discriminant(&new) => {
            return Err(Error::input(format!("`{name}` has another style; delete it first, or make this one `index`")));
        }
        _ => drop(system.variables.insert(name, new)),
    }
    Ok(())
}

/// Gives whether a variable has run out of values.
pub fn next(system: &mut System, words: &mut Words) -> Result<bool> {
    let mut has_run_out = false;
    for name in [vec![words.word("the variable")?], words.rest()].concat() {
        let mut variable = system.variable(&name)?.clone();
        let has_value = match &mut variable {
            Variable::Index(values) => values.pop().is_some() && !values.is_empty(),
            Variable::Loop { value, last, .. } => {
                *value += 1;
                value <= last
            }
            _ => return Err(Error::input(format!("`{name}` is neither an index nor a loop variable"))),
        };
        has_run_out |= !has_value;
        drop(if has_value { system.variables.insert(name, variable) } else { system.variables.remove(&name) });
    }
    Ok(has_run_out)
}

impl System {
    pub(in crate::lammps) fn variable(&self, name: &str) -> Result<&Variable> {
        self.variables.get(name).ok_or_else(|| undefined("variable", name, self.variables.keys().map(String::as_str)))
    }

    /// What `${name}` stands for.
    pub(in crate::lammps) fn text_of(&mut self, name: &str) -> Result<String> {
        match self.variable(name)?.clone() {
            Variable::Index(mut values) => Ok(values.pop().unwrap_or_default()),
            Variable::Loop { value, digits, .. } => Ok(format!("{value:0digits$}")),
            Variable::Text(text) => Ok(text),
            Variable::Equal(_) => self.printed(&format!("v_{name}"), "%.15g"),
            Variable::Formatted { of, format } => self.printed(&format!("v_{of}"), &format),
            Variable::Atom(_) => Err(Error::input(format!("`{name}` has a value for each atom, so it has no text"))),
        }
    }

    pub(super) fn printed(&mut self, formula: &str, format: &str) -> Result<String> {
        let (format, value) = (Format::of(Kind::Float, format)?, self.scalar(formula)?);
        Ok(if value.is_nan() { super::substitution::UNKNOWN.into() } else { format.text(Value::Float(value)) })
    }
}
