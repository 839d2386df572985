//! The formulas of a script, and their evaluation.
//!
//! They differ from the formulas of a case file: `-2^2` is 4, and names stand for what a run measures. In a dry run
//! such a value is NaN, and so is all that is computed from it.

mod functions;
pub mod keywords;
mod names;
mod parser;
mod text;

pub use names::{ATTRIBUTES, Reference};
pub use text::UNKNOWN;

use super::language::variables::VariableTable;
use super::random::Marsaglia;
use super::system::ScriptState;
use super::{Atoms, Setup, System};
use crate::error::{Error, Result};
use parser::{Expression, MAX_DEPTH, parse};

/// The number of nested formulas that one evaluation may visit.
const MAX_VISITS: usize = 100_000;

/// The formula of a variable, which is parsed once. As in LAMMPS, a mistake in it counts only when it is used.
pub struct VariableFormula {
    pub text: String,
    tree: Result<Expression>,
}

impl VariableFormula {
    pub fn new(text: String) -> Self {
        Self { tree: parse(&text), text }
    }
}

#[derive(Clone, Debug)]
pub enum FormulaValue {
    Scalar(f64),
    /// A value for each of this rank's atoms.
    PerAtom(Vec<f64>),
}

impl FormulaValue {
    pub fn as_slice(&self) -> &[f64] {
        match self {
            Self::Scalar(value) => std::slice::from_ref(value),
            Self::PerAtom(values) => values,
        }
    }

    /// The value for this rank's atom of this `index`.
    pub fn at(&self, index: usize) -> f64 {
        self.as_slice()[if let Self::Scalar(_) = self { 0 } else { index }]
    }

    fn scalar(self, formula: &str) -> Result<f64> {
        let refusal = || Error::input(format!("`{formula:.60}` has a value for each atom, not a single one"));
        if let Self::Scalar(value) = self { Ok(value) } else { Err(refusal()) }
    }

    /// Applies `function` to up to three `operands`, atom by atom if any has a value for each atom.
    fn apply(name: &str, operands: &[Self], function: impl Fn([f64; 3]) -> f64) -> Result<Self> {
        let [a, b, c] = [0, 1, 2].map(|n| operands.get(n).map_or(&[0.0][..], Self::as_slice));
        // The single value of a scalar serves every index.
        let at = |index: usize| [a[index.min(a.len() - 1)], b[index.min(b.len() - 1)], c[index.min(c.len() - 1)]];
        if let Some(per_atom) = operands.iter().find(|operand| matches!(operand, Self::PerAtom(_))) {
            return Ok(Self::PerAtom((0..per_atom.as_slice().len()).map(|index| function(at(index))).collect()));
        }
        match (function(at(0)), &at(0)[..operands.len()]) {
            // An unknown value stays unknown, even through a comparison.
            (_, given) if given.iter().any(|value| value.is_nan()) => Ok(Self::Scalar(f64::NAN)),
            (value, _) if value.is_finite() => Ok(Self::Scalar(value)),
            (_, given) => Err(Error::input(format!("`{name}` has no finite value for {given:?}"))),
        }
    }
}

/// Evaluates formulas, computes and thermo keywords. It cannot change the set-up, a variable or a file.
/// Every rank calls its methods.
pub struct Evaluator<'a> {
    pub setup: &'a Setup,
    pub atoms: &'a mut Atoms,
    variables: &'a VariableTable,
    random: &'a mut Option<Marsaglia>,
    /// Whether the next measurement can affect later commands. The journal then records it for a resumed job.
    is_journaled: bool,
    /// Whether the formula being evaluated is that of an atom-style variable.
    is_per_atom: bool,
    depth: usize,
    visits: usize,
    /// Whether the error being returned already names the innermost variable.
    has_named_variable: bool,
}

impl System {
    /// An evaluator for the arguments of a command. The journal records all that it measures.
    pub(super) fn evaluator(&mut self) -> Evaluator<'_> {
        Evaluator { is_journaled: true, ..self.output_evaluator() }
    }

    /// An evaluator for output. Its measurements cannot affect later commands, so the journal omits them.
    pub fn output_evaluator(&mut self) -> Evaluator<'_> {
        let Self { setup, atoms, script: ScriptState { variables, random, .. }, .. } = self;
        let (is_journaled, is_per_atom, depth, visits, has_named_variable) = Default::default();
        Evaluator { setup, atoms, variables, random, is_journaled, is_per_atom, depth, visits, has_named_variable }
    }

    /// Lets `check` try formulas and computes as if during a run, but without atoms. That shows their mistakes and the
    /// lengths of their vectors, and changes nothing.
    pub(super) fn try_out<T>(&mut self, check: impl FnOnce(&mut Evaluator) -> Result<T>) -> Result<T> {
        let (atoms, random) = (&mut self.atoms.dry_run(), &mut self.script.random.clone());
        atoms.mark_forces_computed();
        check(&mut Evaluator { atoms, random, ..self.output_evaluator() })
    }
}

impl Evaluator<'_> {
    pub fn evaluate(&mut self, formula: &str) -> Result<FormulaValue> {
        self.subformula(&parse(formula)?)
    }

    pub fn scalar(&mut self, formula: &str) -> Result<f64> {
        self.evaluate(formula)?.scalar(formula)
    }

    pub fn per_atom(&mut self, formula: &str) -> Result<Vec<f64>> {
        self.evaluate(formula).and_then(|value| self.for_each_atom(value))
    }

    fn for_each_atom(&self, value: FormulaValue) -> Result<Vec<f64>> {
        Ok(match value {
            FormulaValue::Scalar(value) => vec![value; self.atoms.host()?.atoms.len()],
            FormulaValue::PerAtom(values) => values,
        })
    }

    /// Measures a value that depends on the atoms, or in a replay reads it from the journal under the label `what`. All
    /// such values pass through here, so no compute, fix or keyword has to know of replays and dry runs.
    fn measured(&mut self, what: &str, measure: &dyn Fn(&mut Self) -> Result<f64>) -> Result<FormulaValue> {
        if let Some(recalled) = self.atoms.recall(what)? {
            return Ok(FormulaValue::Scalar(recalled));
        }
        let is_journaled = std::mem::take(&mut self.is_journaled);
        let value = measure(self);
        self.is_journaled = is_journaled;
        Ok(FormulaValue::Scalar(self.atoms.record(is_journaled.then_some(what), value?).unwrap_or(f64::NAN)))
    }

    /// Does `work` one level deeper, within [`MAX_DEPTH`] and [`MAX_VISITS`].
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.visits = if self.depth == 0 { 0 } else { self.visits + 1 };
        (self.depth, self.has_named_variable) = (self.depth + 1, false);
        let result =
            if self.depth >= MAX_DEPTH || self.visits >= MAX_VISITS { Err(parser::too_deep()) } else { work(self) };
        self.depth -= 1;
        result
    }

    fn subformula(&mut self, tree: &Expression) -> Result<FormulaValue> {
        self.nested(|evaluator| evaluator.node(tree))
    }

    fn arguments(&mut self, trees: &[Expression]) -> Result<Vec<FormulaValue>> {
        trees.iter().map(|tree| self.subformula(tree)).collect()
    }

    /// Operands are evaluated from left to right, which fixes the order of random draws and of the journal's entries.
    fn node(&mut self, tree: &Expression) -> Result<FormulaValue> {
        match tree {
            Expression::Number(value) => Ok(FormulaValue::Scalar(*value)),
            Expression::Chain(first, links) => links.iter().try_fold(self.node(first)?, |left, (operator, right)| {
                FormulaValue::apply(operator.name, &[left, self.node(right)?], operator.apply)
            }),
            Expression::Brackets(inner) => self.subformula(inner),
            Expression::Call(call, trees) => FormulaValue::apply(call.name, &self.arguments(trees)?, call.apply),
            Expression::Name(name, meaning, trees) => {
                let indices = self.arguments(trees)?.into_iter().map(|index| Ok(index.scalar("[...]")? as u64));
                self.named(name, meaning, &indices.collect::<Result<Vec<_>>>()?)
            }
            Expression::Ramp(trees) => self.ramp(trees),
            Expression::Random(name, trees) => self.random(name, trees),
            Expression::Query(name, query, words) => {
                query(self, name, &Vec::from_iter(words.iter().map(String::as_str)))
            }
        }
    }
}
