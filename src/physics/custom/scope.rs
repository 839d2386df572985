//! Resolves the names in a system's formulas, and turns each formula's text into nodes.

use super::calculus::{self, Calculus, OPERATORS, Tensor};
use super::expressions::Variation::{Field, Position};
use super::expressions::{ExpressionId, ExpressionNode, Expressions, Variation, ZERO};
use super::text::{NamedFormula, SystemText, match_spelling};
use crate::error::{Error, Result, suggestion};
use crate::grid::GridGeometry;
use crate::input::document::{refusal, require};
use crate::math::formula::functions::{FUNCTIONS, RANDOM, named};
use crate::math::formula::syntax::{self, Token};
use crate::math::formula::{AXES, Constants};
use std::collections::{BTreeMap, BTreeSet};

const MOST_NODES: usize = 50_000;
const DEEPEST_NAMES: usize = 500;
/// The names that have a meaning in formulas or as columns of tables.
const RESERVED: [&str; 9] = ["x", "y", "z", "t", "pi", "step", "time", "dt", "probe"];
/// The keys of `[initial]` and `[boundary]`, which a stored field therefore cannot be called.
const KEYS: [&str; 6] = ["from", "value", "gradient", "low", "high", "default"];
const BUILT_IN: [&str; 8] = ["x", "y", "z", "pi", "dx", "dy", "dz", "identity"];

/// What a name that the system declares stands for.
#[derive(Clone)]
enum Meaning<'a> {
    Known(Tensor),
    Defined(&'a NamedFormula),
    Auxiliary(&'a NamedFormula),
    /// The name's formula is being read, so a use of the name now would be circular.
    Pending,
}

/// A stored field that a formula gives.
pub struct Auxiliary {
    pub name: String,
    pub key: String,
    pub formula: ExpressionId,
    /// The node that reads the stored field.
    pub node: ExpressionId,
}

pub struct Scope<'a> {
    pub calculus: Calculus<'a>,
    constants: &'a Constants,
    meanings: BTreeMap<&'a str, Meaning<'a>>,
    /// The number of fields before the auxiliary ones.
    given_fields: usize,
    /// The auxiliary fields, in the order in which formulas first needed them.
    pub auxiliary: Vec<Auxiliary>,
    /// The dotted keys of the constants and the names that formulas have needed.
    pub used: BTreeSet<String>,
    depth: usize,
}

/// An error that has its place already, or a message that still needs the place of the current token.
enum FormulaError {
    Located(Error),
    AtToken(String),
}

impl From<String> for FormulaError {
    fn from(message: String) -> Self {
        Self::AtToken(message)
    }
}

impl<'a> Scope<'a> {
    pub fn new(text: &'a SystemText, constants: &'a Constants, geometry: &'a GridGeometry) -> Result<Self> {
        let mut graph = Expressions::new(geometry.active());
        let evolved = text.fields.iter().map(|name| ("custom.fields", name, Field));
        let fixed = text.coefficients.iter().map(|entry| (entry.key.as_str(), &entry.name, Position));
        let stored = evolved.chain(fixed).enumerate().map(|(number, (key, name, variation))| {
            (key, name, Meaning::Known(vec![graph.leaf(ExpressionNode::Field(number), variation, 0)]))
        });
        let defined = text.define.iter().map(|entry| (entry.key.as_str(), &entry.name, Meaning::Defined(entry)));
        let auxiliary = text.auxiliary.iter().map(|entry| (entry.key.as_str(), &entry.name, Meaning::Auxiliary(entry)));
        let mut meanings = BTreeMap::new();
        for (key, name, meaning) in stored.chain(defined).chain(auxiliary) {
            check_name(key, name, if matches!(meaning, Meaning::Defined(_)) { &[] } else { &KEYS })?;
            let is_new = meanings.insert(name.as_str(), meaning).is_none() && !constants.contains_key(name);
            require(is_new, key, format_args!("the name `{name}` is given twice in this case"))?;
        }
        let message = "`t` is the time in these equations, so choose another name";
        require(!constants.contains_key("t"), "constants.t", message)?;
        let (calculus, given_fields) = (Calculus { graph, geometry }, text.fields.len() + text.coefficients.len());
        Ok(Self { calculus, constants, meanings, given_fields, auxiliary: Vec::new(), used: BTreeSet::new(), depth: 0 })
    }

    pub fn stored_fields(&self) -> usize {
        self.given_fields + self.auxiliary.len()
    }

    /// The value of a formula, which may vary no more than `most`.
    pub fn formula(&mut self, key: &str, text: &str, most: Variation) -> Result<Tensor> {
        let mut stack: Vec<Tensor> = Vec::new();
        for (token, place) in syntax::tokens(text).map_err(|error| error.at_key(key))? {
            let operands = stack.split_off(stack.len() - token.operands());
            let value = self.token(token, &operands).and_then(|value| Ok(self.checked(value, most)?));
            stack.push(value.map_err(|error| match error {
                FormulaError::Located(error) => error,
                FormulaError::AtToken(message) => place.error(message).at_key(key),
            })?);
        }
        Ok(stack.pop().expect("a parsed formula leaves one value"))
    }

    pub fn scalar(&mut self, key: &str, text: &str, most: Variation) -> Result<ExpressionId> {
        calculus::scalar(&self.formula(key, text, most)?).map_err(|message| refusal(key, message))
    }

    fn checked(&self, value: Tensor, most: Variation) -> Result<Tensor, String> {
        let graph = &self.calculus.graph;
        if graph.nodes.len() > MOST_NODES {
            return Err(format!("the formulas of this case have more than {MOST_NODES} distinct parts"));
        }
        Err(String::from(match most {
            _ if value.iter().all(|&id| graph.variation(id) <= most) => return Ok(value),
            Position => "a value on a face can use x, y, z, t, constants and coefficients, but no other field",
            Field => "a gradient on a face can use the fields there, but no derivative or auxiliary field",
            _ => "reductions over the grid are for [custom.diagnostics] only",
        }))
    }

    fn token(&mut self, token: Token, operands: &[Tensor]) -> Result<Tensor, FormulaError> {
        Ok(match token {
            Token::Number(value) => vec![self.calculus.graph.number(value)],
            Token::Name(name) => self.name(name)?,
            Token::Operator(function) => self.calculus.function(function, operands)?,
            Token::Call(name, _) => self.call(name, operands)?,
            Token::List(_) => calculus::vector(operands)?,
            Token::Component(axis) => calculus::component(&operands[0], axis)?,
        })
    }

    fn call(&mut self, name: &str, arguments: &[Tensor]) -> Result<Tensor, String> {
        let count = arguments.len();
        let outcome = match (named(FUNCTIONS, name), named(OPERATORS, name)) {
            (Some(function), _) if function.arguments() == count => self.calculus.function(function, arguments),
            (None, Some(operator)) => self.calculus.operator(operator, arguments),
            (Some(_), Some(reduction)) if count == 1 => self.calculus.operator(reduction, arguments),
            (Some(function), _) => Err(format!("this takes {} argument(s), not {count}", function.arguments())),
            _ if named(RANDOM, name).is_some() => {
                Err("random numbers are for [initial] and [custom.coefficients]".into())
            }
            _ => {
                let known = FUNCTIONS.iter().map(|entry| entry.0).chain(OPERATORS.iter().map(|entry| entry.0));
                return Err(format!("unknown function `{name}`{}", suggestion(name, known)));
            }
        };
        outcome.map_err(|message| format!("`{name}`: {message}"))
    }

    /// The value of a name, which may differ in letter case if that is unambiguous. `T` is never the time.
    fn name(&mut self, name: &str) -> Result<Tensor, FormulaError> {
        if let Some(value) = self.as_spelt(name)? {
            return Ok(value);
        }
        let vectors = self.vectors();
        let declared = self.meanings.keys().copied().chain(self.constants.keys().map(String::as_str));
        let mut known: Vec<_> = declared.chain(vectors).chain(BUILT_IN).collect();
        known.sort_unstable();
        known.dedup();
        let unknown = format!("unknown name `{name}`{}", suggestion(name, known.iter().copied()));
        let alike = match_spelling(name, known).map(|name| self.as_spelt(name)).transpose()?;
        Ok(alike.flatten().ok_or(unknown)?)
    }

    /// The value of the `name` that a `key` of a table refers to, such as the field of an equation.
    pub fn subject(&mut self, key: &str, name: &str) -> Result<Tensor> {
        self.name(name).map_err(|error| match error {
            FormulaError::Located(error) => error,
            FormulaError::AtToken(message) => refusal(key, message),
        })
    }

    /// The index and the field of each nonzero component of `subject`, or `None` unless all are stored fields.
    pub fn fields_of(&self, subject: &[ExpressionId]) -> Option<Vec<(usize, usize)>> {
        let field = |(n, &id): (usize, &ExpressionId)| match self.calculus.graph.nodes[id] {
            ExpressionNode::Field(field) => Some((n, field)),
            _ => None,
        };
        subject.iter().enumerate().filter(|(_, id)| **id != ZERO || subject.len() == 1).map(field).collect()
    }

    /// The names that stand for vectors because their components are declared: `u`, if `ux` and `uy` are.
    pub fn vectors(&self) -> Vec<&'a str> {
        let stems = self.meanings.keys().filter_map(|name| name.strip_suffix('x'));
        let is_whole = |stem: &&str| self.calculus.geometry.dimensions == 1 || self.declares(&format!("{stem}y"));
        let is_free = |stem: &&str| !stem.is_empty() && !self.declares(stem) && !self.constants.contains_key(*stem);
        stems.filter(is_whole).filter(is_free).collect()
    }

    fn declares(&self, name: &str) -> bool {
        self.meanings.contains_key(name)
    }

    fn as_spelt(&mut self, name: &str) -> Result<Option<Tensor>, FormulaError> {
        if self.declares(name) {
            return self.declared(name).map(Some);
        }
        let axis_of = |name: &str| AXES.iter().position(|&axis| axis == name);
        let graph = &mut self.calculus.graph;
        Ok(Some(if let Some(&value) = self.constants.get(name) {
            self.used.insert(format!("constants.{name}"));
            vec![graph.constant(name, value)]
        } else if let Some(axis) = axis_of(name) {
            vec![self.calculus.coordinate(axis)]
        } else if let Some(axis) = name.strip_prefix('d').and_then(axis_of) {
            vec![self.calculus.spacing(axis)]
        } else if name == "t" {
            vec![graph.leaf(ExpressionNode::Time, Variation::Time, 0)]
        } else if name == "pi" {
            vec![graph.number(std::f64::consts::PI)]
        } else if name == "identity" {
            calculus::identity()
        } else if self.vectors().contains(&name) {
            let names = AXES.map(|axis| format!("{name}{axis}"));
            let component = |name: &String| if self.declares(name) { self.declared(name) } else { Ok(vec![ZERO]) };
            calculus::vector(&names.iter().map(component).collect::<Result<Vec<_>, _>>()?)?
        } else {
            // `Bx` is the first component of a vector `B`.
            let split = (0..3).find_map(|axis| Some((name.strip_suffix(AXES[axis])?, axis)));
            let Some((stem, axis)) = split.filter(|(stem, _)| self.declares(stem)) else { return Ok(None) };
            return Ok(calculus::component(&self.declared(stem)?, axis).ok());
        }))
    }

    /// The value of a declared name. Its formula is read when it is first needed, so the tables may have any order.
    fn declared(&mut self, name: &str) -> Result<Tensor, FormulaError> {
        let (entry, is_stored) = match &self.meanings[name] {
            Meaning::Known(value) => return Ok(value.clone()),
            Meaning::Pending => return Err(format!("`{name}` is defined in terms of itself").into()),
            Meaning::Defined(entry) => (*entry, false),
            Meaning::Auxiliary(entry) => (*entry, true),
        };
        if self.depth == DEEPEST_NAMES {
            return Err(format!("names that are defined by other names nest more than {DEEPEST_NAMES} deep").into());
        }
        self.meanings.insert(&entry.name, Meaning::Pending);
        self.used.insert(entry.key.clone());
        self.depth += 1;
        let value = self.formula(&entry.key, &entry.text, Variation::Derivative);
        let value = value.and_then(|value| if is_stored { self.store(entry, &value) } else { Ok(value) });
        self.depth -= 1;
        let value = value.map_err(FormulaError::Located)?;
        self.meanings.insert(&entry.name, Meaning::Known(value.clone()));
        Ok(value)
    }

    /// Makes a field of each component, except those of a vector or a matrix that are always 0.
    fn store(&mut self, entry: &NamedFormula, formulas: &[ExpressionId]) -> Result<Tensor> {
        let store = |(n, &formula): (usize, &ExpressionId)| {
            let name = component_name(&entry.name, formulas.len(), n);
            if formulas.len() > 1 && formula == ZERO {
                return Ok(ZERO);
            }
            let is_taken =
                formulas.len() > 1 && self.declares(&name) || self.auxiliary.iter().any(|old| old.name == name);
            require(!is_taken, &entry.key, format_args!("its component `{name}` has the name of something else"))?;
            let (number, level) = (self.stored_fields(), self.calculus.graph.properties[formula].level + 1);
            let node = self.calculus.graph.leaf(ExpressionNode::Field(number), Variation::Auxiliary, level);
            self.auxiliary.push(Auxiliary { name, key: entry.key.clone(), formula, node });
            Ok(node)
        };
        formulas.iter().enumerate().map(store).collect()
    }
}

/// The name of component `n` of a tensor that has `length` components.
pub fn component_name(name: &str, length: usize, n: usize) -> String {
    match length {
        1 => name.into(),
        3 => [name, AXES[n]].concat(),
        _ => [name, AXES[n / 3], AXES[n % 3]].concat(),
    }
}

pub fn check_name(key: &str, name: &str, also_reserved: &[&str]) -> Result<()> {
    const LONGEST: usize = 64;
    let rule = format_args!("which has up to {LONGEST} letters, digits and `_`, and does not start with a digit");
    require(syntax::is_name(name) && name.len() <= LONGEST, key, format_args!("`{name:.80}` is not a name, {rule}"))?;
    let is_reserved = RESERVED.contains(&name) || also_reserved.contains(&name);
    require(!is_reserved, key, format_args!("the name `{name}` already has a meaning, so choose another"))
}
