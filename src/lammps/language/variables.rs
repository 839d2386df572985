//! Variables, and the commands `variable` and `next`.

use super::words::{Words, by_name};
use crate::error::{Error, Result, require};
use crate::lammps::System;
use crate::lammps::formula::VariableFormula;
use std::collections::BTreeMap;
use std::rc::Rc;

pub type VariableTable = BTreeMap<String, Variable>;

/// A variable of each style. `Index` holds the values that are left, the current one last. A `Loop` is printed with
/// zeros in front, up to its number of `digits`.
#[derive(Clone)]
pub enum Variable {
    Index(Vec<String>),
    Loop { value: u64, last: u64, digits: usize },
    Text(String),
    Equal(Rc<VariableFormula>),
    Atom(Rc<VariableFormula>),
    Format { variable: String, format: String },
}

impl Variable {
    pub fn index(values: &[String]) -> Self {
        Self::Index(values.iter().rev().cloned().collect())
    }

    /// The current value, or the formula that gives it.
    pub fn definition(&self) -> String {
        match self {
            Self::Index(values) => values.last().cloned().unwrap_or_default(),
            Self::Loop { value, .. } => value.to_string(),
            Self::Text(text) => text.clone(),
            Self::Equal(formula) | Self::Atom(formula) => formula.text.clone(),
            Self::Format { variable, format } => format!("v_{variable} {format}"),
        }
    }
}

const STYLES: [&str; 9] = ["index", "loop", "string", "equal", "internal", "atom", "format", "getenv", "delete"];

pub fn variable(system: &mut System, words: &mut Words) -> Result<()> {
    let name = words.name("the variable's name")?;
    let style = words.one_of("the variable style", &STYLES)?;
    let new = match style {
        "delete" => {
            system.script.variables.remove(&name);
            return Ok(());
        }
        "index" => Variable::index(&words.one_or_more("the value")?),
        "loop" => {
            let given = words.whole("the count", 0)?;
            let has_both = words.peek().is_some_and(|word| word != "pad");
            let (value, last) = if has_both { (given, words.whole("the last value", given)?) } else { (1, given) };
            require(value <= last, "the count must be at least 1")?;
            Variable::Loop { value, last, digits: if words.take("pad") { last.to_string().len() } else { 0 } }
        }
        "string" => Variable::Text(system.evaluator().substituted(&words.word("the text")?)?),
        "getenv" => {
            Variable::Text(system.script.files.environment(&system.comm, &words.word("the name in the environment")?)?)
        }
        "format" => Variable::Format { variable: words.word("the variable")?, format: words.word("the format")? },
        _ => {
            let formula = VariableFormula::new(words.one_or_more("the formula")?.join(" ")).into();
            if style == "atom" { Variable::Atom(formula) } else { Variable::Equal(formula) }
        }
    };
    let old = system.script.variables.get(&name);
    // An index or loop variable keeps its first definition, which is how `-var` overrides a script's default.
    if old.is_none() || !matches!(style, "index" | "loop") {
        let is_same_style = old.is_none_or(|old| std::mem::discriminant(old) == std::mem::discriminant(&new));
        require(is_same_style, format_args!("`{name}` has another style; delete it first, or make this one `index`"))?;
        system.script.variables.insert(name, new);
    }
    Ok(())
}

/// Moves the named variables to their next values, and returns whether one has run out.
pub fn next(variables: &mut VariableTable, words: &mut Words) -> Result<bool> {
    let mut has_run_out = false;
    for name in words.one_or_more("the variable")? {
        by_name("variable", &name, variables)?;
        let has_value = match variables.get_mut(&name) {
            Some(Variable::Index(values)) => values.pop().is_some() && !values.is_empty(),
            Some(Variable::Loop { value, last, .. }) => {
                *value += 1;
                value <= last
            }
            _ => return Err(Error::input(format!("`{name}` is neither an index nor a loop variable"))),
        };
        if !has_value {
            variables.remove(&name);
            has_run_out = true;
        }
    }
    Ok(has_run_out)
}
