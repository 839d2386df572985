//! A system of equations, checked and ready to be traced.

use super::calculus::{self, Operator, Tensor};
use super::expressions::{Derivative, ExpressionId, ExpressionNode, Expressions, ONE, Reduction, Variation};
use super::faces::{self, Faces};
use super::scope::{Auxiliary, Scope, check_name, component_name};
use super::text::{FieldCondition, SystemText, match_spelling};
use super::uniforms::Uniforms;
use crate::error::{Error, Result, suggestion};
use crate::grid::{FieldShape, GridGeometry};
use crate::input::document::{refusal, require};
use crate::math::formula::syntax::{Token, tokens};
use crate::math::formula::{Constants, Function};
use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

/// The most levels of auxiliary fields. Each level costs a pass in each stage.
const MOST_LEVELS: usize = 4;
const MOST_NAMES: usize = 1000;
/// The most reduced formulas. With the time, and two moments of each, they fit in one reducer.
const MOST_REDUCTIONS: usize = 120;
/// The most operations at a point: far more than a GPU has registers for, but what its compiler can still finish.
const MOST_OPERATIONS: usize = 200_000;

#[derive(Debug)]
pub struct EquationSystem {
    pub(super) graph: Expressions,
    pub(super) uniforms: Uniforms,
    pub(super) radius: usize,
    /// The stored fields: those with equations, the coefficients, and then the auxiliary ones level by level.
    pub(super) fields: Vec<String>,
    pub(super) rates: Vec<ExpressionId>,
    /// The levels of auxiliary fields, each with its formulas. One pass computes one level.
    pub(super) levels: Vec<(Range<usize>, Vec<ExpressionId>)>,
    /// The inverse of `custom.step_limit`.
    pub(super) speed: Option<ExpressionId>,
    pub(super) faces: Faces,
    /// The columns of the series, starting with the minimum, rms and maximum of each evolved field.
    pub(super) columns: Vec<(String, ExpressionId)>,
    /// The names of the columns that the equations conserve.
    pub(super) conserved: Vec<String>,
    /// Everything that has a name for output: the name, the node of its value or length, and its components.
    pub(super) named: Vec<(String, ExpressionId, Tensor)>,
    /// The dotted keys of the constants and the defined names on which the steps depend.
    pub(super) used: BTreeSet<String>,
}

impl EquationSystem {
    /// Parses and checks the formulas. An error names the key at fault.
    pub fn new(text: &SystemText, constants: &Constants, geometry: &GridGeometry) -> Result<Self> {
        let declared = text.fields.len() + text.coefficients.len();
        check_count("custom.fields", declared + text.auxiliary.len(), FieldShape::MOST_FIELDS, STORED_FIELDS)?;
        check_count("custom.define", text.define.len(), MOST_NAMES, "names")?;
        check_count("custom.diagnostics", text.diagnostics.len(), MOST_REDUCTIONS, "diagnostics")?;
        // The steps' formulas come first. Operands are ordered by node, so a diagnostic then changes no rounding.
        let mut scope = Scope::new(text, constants, geometry)?;
        let rates = rates(&mut scope, text)?;
        text.auxiliary.iter().try_for_each(|entry| scope.subject(&entry.key, &entry.name).map(drop))?;
        check_count("custom.auxiliary", declared + scope.auxiliary.len(), FieldShape::MOST_FIELDS, STORED_FIELDS)?;
        let speed = speed(&mut scope, text)?;
        let given_faces = faces::given(&mut scope, text)?;
        let mut faces = faces::completed(given_faces, &scope, text)?;
        let mut used = scope.used.clone();
        for (token, _) in text.coefficients.iter().flat_map(|entry| tokens(&entry.text).unwrap_or_default()) {
            let Token::Name(name) = token else { continue };
            let constant = match_spelling(name, constants.keys().map(String::as_str));
            used.extend(constant.map(|name| format!("constants.{name}")));
        }
        let (named, columns) = (named(&mut scope, text)?, columns(&mut scope, text)?);

        let (mut graph, mut auxiliary) = (scope.calculus.graph, scope.auxiliary);
        auxiliary.sort_unstable_by_key(|field| (graph.properties[field.node].level, field.node));
        let mut levels: Vec<(Range<usize>, Vec<ExpressionId>)> = Vec::new();
        for level in auxiliary.chunk_by(|a, b| graph.properties[a.node].level == graph.properties[b.node].level) {
            check_count(&level[0].key, levels.len() + 1, MOST_LEVELS, CHAINED_FIELDS)?;
            let first = levels.last().map_or(declared, |(fields, _)| fields.end);
            levels.push((first..first + level.len(), level.iter().map(|field| field.formula).collect()));
        }
        let renumber = |(field, number): (&Auxiliary, usize)| {
            let old = std::mem::replace(&mut graph.nodes[field.node], ExpressionNode::Field(number));
            if let ExpressionNode::Field(old) = old { old } else { unreachable!("an auxiliary field is a field") }
        };
        let old_numbers: Vec<_> = (0..declared).chain(auxiliary.iter().zip(declared..).map(renumber)).collect();
        for face in faces.iter_mut().flatten().filter(|face| !face.is_empty()) {
            *face = old_numbers.iter().map(|&old| face[old]).collect();
        }

        let radius = text.order / 2;
        check_count("custom", operations(&graph, radius), MOST_OPERATIONS, "operations at each point")?;
        let on_faces = faces.iter().flatten().flatten().filter_map(|condition| match *condition {
            FieldCondition::Value(id) | FieldCondition::Gradient(id) => Some(id),
            FieldCondition::Extrapolate => None,
        });
        let formulas = auxiliary.iter().map(|field| field.formula);
        let roots = rates.iter().copied().chain(formulas).chain(speed).chain(on_faces);
        let of_names = named.iter().flat_map(|(_, size, components)| components.iter().chain([size]).copied());
        let uniforms = Uniforms::new(&graph, roots.chain(of_names))?;
        let coefficients = text.coefficients.iter().map(|entry| entry.name.clone());
        let names = coefficients.chain(auxiliary.into_iter().map(|field| field.name));
        let fields = text.fields.iter().cloned().chain(names).collect();
        let conserved = conserved(text, &columns)?;
        Ok(Self { graph, uniforms, radius, fields, rates, levels, speed, faces, columns, conserved, named, used })
    }

    /// The number of evolved fields, which are stored first.
    pub fn evolved(&self) -> usize {
        self.rates.len()
    }
}

const CHAINED_FIELDS: &str = "auxiliary fields that each need the one before";
const STORED_FIELDS: &str = "stored fields, with coefficients and auxiliary ones";

fn check_count(key: &str, count: usize, most: usize, what: &str) -> Result<()> {
    require(count <= most, key, format_args!("a case may have at most {most} {what}, not {count}"))
}

/// The rate of each evolved field. An equation for a vector gives the rates of all its components.
fn rates(scope: &mut Scope, text: &SystemText) -> Result<Vec<ExpressionId>> {
    let mut rates = vec![None; text.fields.len()];
    for entry in &text.ddt {
        let refusal = |message: String| Error::input(message).at_key(&entry.key);
        let subject = scope.subject(&entry.key, &entry.name)?;
        let fields = scope.fields_of(&subject).filter(|fields| fields.iter().all(|(_, field)| *field < rates.len()));
        let fields = fields.ok_or_else(|| refusal("this is not one of custom.fields, or a vector of them".into()))?;
        let rate = scope.formula(&entry.key, &entry.text, Variation::Derivative)?;
        for (n, field) in fields {
            let rate = calculus::component_for(&subject, &rate, n)
                .map_err(|message| refusal(format!("{message}\n    {}", entry.text.trim())))?;
            let is_first = rates[field].replace(rate).is_none();
            require(is_first, &entry.key, format_args!("`{}` has an equation already", text.fields[field]))?;
        }
    }
    let missing = |name| refusal("custom.ddt", format!("`{name}` has no equation; give it one, if only {name} = 0"));
    rates.into_iter().zip(&text.fields).map(|(rate, name)| rate.ok_or_else(|| missing(name))).collect()
}

fn speed(scope: &mut Scope, text: &SystemText) -> Result<Option<ExpressionId>> {
    let Some(entry) = &text.step_limit else { return Ok(None) };
    let limit = scope.scalar(&entry.key, &entry.text, Variation::Derivative)?;
    let graph = &mut scope.calculus.graph;
    let value = graph.values[limit];
    let is_valid = graph.variation(limit) > Variation::Constant || (value > 0.0 && value.is_finite());
    require(is_valid, &entry.key, format_args!("must be positive and finite, not {value:?}"))?;
    let [numerator, denominator] = graph.operands_of(limit, Function::Divide).unwrap_or([limit, ONE]);
    let speed = graph.divide(denominator, numerator);
    Ok(Some(graph.call(Function::Abs, &[speed])))
}

fn named(scope: &mut Scope, text: &SystemText) -> Result<Vec<(String, ExpressionId, Tensor)>> {
    let entries = text.coefficients.iter().chain(&text.define).chain(&text.auxiliary).map(|entry| entry.name.as_str());
    let declared: Vec<_> = text.fields.iter().map(String::as_str).chain(entries).collect();
    let value = |name| Ok((name, scope.subject("custom", name)?));
    let mut values: Vec<_> = declared.into_iter().map(value).collect::<Result<_>>()?;
    // A name such as `u` is no vector if `ux` and `uy` are not scalars.
    values.extend(scope.vectors().into_iter().filter_map(|name| Some((name, scope.subject("custom", name).ok()?))));
    let (mut named, mut taken) = (Vec::new(), HashSet::new());
    taken.extend(values.iter().map(|(name, _)| name.to_string()));
    for (name, value) in values {
        let size = if let [id] = value[..] { id } else { scope.calculus.norm(&value) };
        named.push((name.to_owned(), size, value.clone()));
        let parts = value.iter().enumerate().map(|(n, &id)| (component_name(name, value.len(), n), id, vec![id]));
        named.extend(parts.filter(|(name, ..)| taken.insert(name.clone())));
    }
    Ok(named)
}

/// The columns of the series. A formula that is not a reduction gets the three columns that a field has.
fn columns(scope: &mut Scope, text: &SystemText) -> Result<Vec<(String, ExpressionId)>> {
    let range =
        [("min", Operator::Reduce(Reduction::Min)), ("rms", Operator::Rms), ("max", Operator::Reduce(Reduction::Max))];
    let fields = text.fields.iter().map(|name| ("custom.fields", name, name));
    let mut columns: Vec<(String, ExpressionId)> = Vec::new();
    let diagnostics = text.diagnostics.iter().map(|entry| (entry.key.as_str(), &entry.name, &entry.text));
    for (key, name, formula) in fields.chain(diagnostics) {
        check_name(key, name, &[])?;
        let (id, first) = (scope.scalar(key, formula, Variation::Reduced)?, columns.len());
        if (Variation::Position..Variation::Reduced).contains(&scope.calculus.graph.variation(id)) {
            columns.extend(range.map(|(kind, how)| (format!("{name}_{kind}"), scope.calculus.reduced(how, id))));
        } else {
            columns.push((name.clone(), id));
        }
        if let Some((name, _)) = columns[first..].iter().find(|new| columns[..first].iter().any(|old| old.0 == new.0)) {
            return Err(refusal(key, format!("the series has a column `{name}` already")));
        }
    }
    let reduced = scope.calculus.graph.nodes.iter().filter(|node| matches!(node, ExpressionNode::Reduction(..)));
    let terms: HashSet<_> = reduced.flat_map(ExpressionNode::operands).collect();
    check_count("custom.diagnostics", terms.len(), MOST_REDUCTIONS, "reduced formulas, with the fields")?;
    Ok(columns)
}

/// The names in `custom.conserved`, as the series spells them.
fn conserved(text: &SystemText, columns: &[(String, ExpressionId)]) -> Result<Vec<String>> {
    let known = || columns.iter().map(|(name, _)| name.as_str());
    let column = |name: &String| {
        let unknown = || Error::input(format!("the series has no column `{name}`{}", suggestion(name, known())));
        match_spelling(name, known()).map(String::from).ok_or_else(|| unknown().at_key("custom.conserved"))
    };
    text.conserved.iter().map(column).collect()
}

/// An upper bound on the operations for one point: each node counts once for each stencil point that needs it.
fn operations(graph: &Expressions, radius: usize) -> usize {
    /// The operations of the costliest function, which every function is taken to have.
    const COST_OF_FUNCTION: usize = 100;
    // A bit for the line along each axis, and one for the diagonals of each plane.
    let mut stencils = vec![0u8; graph.nodes.len()];
    let lines_of = |kind: Derivative| (0..3).map(|axis| u8::from(kind.crosses(axis)) << axis).sum();
    let mut total = 0;
    for (id, node) in graph.nodes.iter().enumerate().rev().filter(|(id, _)| !graph.is_uniform(*id)) {
        use Function::{Abs, Add, Divide, Multiply, Negate, Sqrt, Subtract};
        let (cost, stencil) = match *node {
            ExpressionNode::Call(Negate | Add | Subtract | Multiply | Divide | Abs | Sqrt, _) => (1, stencils[id]),
            ExpressionNode::Call(..) => (COST_OF_FUNCTION, stencils[id]),
            ExpressionNode::Derivative(Derivative::GradDiv(_), _) => (12 * radius, 0b111_111),
            ExpressionNode::Derivative(Derivative::Mixed(lacking), _) => (4 * radius, 0b1000 << lacking),
            ExpressionNode::Derivative(kind, _) => (3 * radius, lines_of(kind)),
            _ => (1, 0),
        };
        node.operands().iter().for_each(|&operand| stencils[operand] |= stencil);
        total += cost * (1 + 2 * radius * (stencils[id].count_ones() + (stencils[id] >> 3).count_ones()) as usize);
    }
    total
}
