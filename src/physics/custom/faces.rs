//! The condition of each stored field on each boundary face.

use super::calculus;
use super::expressions::{Derivative::*, ExpressionId, ExpressionNode, Expressions, Variation, ZERO};
use super::scope::Scope;
use super::text::{BoundaryRule, FieldCondition, SystemText};
use crate::error::{Error, Result};
use crate::input::document::require;
use crate::math::formula::{AXES, Function};

/// The conditions by axis, side and field. A gradient is multiplied by the spacing.
pub type Faces<C = Condition> = [[Vec<C>; 2]; 3];

pub type Condition = FieldCondition<ExpressionId>;
type ByField = Vec<(usize, Condition)>;

const MIRROR: Condition = FieldCondition::Gradient(ZERO);
const ODD: Condition = FieldCondition::Value(ZERO);
const SIDES: [&str; 2] = ["low", "high"];

/// The conditions that the case gives. A field's rule overrides its vector's, and that overrides the rule for all
/// fields. The last entry of a face, after those of the stored fields, is that rule for all fields.
pub fn given(scope: &mut Scope, text: &SystemText) -> Result<Faces<Option<Condition>>> {
    let mut faces = Faces::default();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let mut chosen: Vec<Option<(usize, Condition)>> = vec![None; scope.stored_fields() + 1];
        for rule in &text.faces[axis][side] {
            let (priority, conditions) = expand_rule(scope, text, rule, axis)?;
            for (field, condition) in conditions {
                let earlier = chosen[field].map(|(priority, _)| priority);
                require(earlier != Some(priority), &rule.key, "a field has two conditions on this face")?;
                if earlier < Some(priority) {
                    chosen[field] = Some((priority, condition));
                }
            }
        }
        if scope.calculus.geometry.ends.bounded[axis] {
            faces[axis][side] = chosen.into_iter().map(|chosen| Some(chosen?.1)).collect();
        }
    }
    Ok(faces)
}

/// The priority of a rule, which is higher the fewer fields it is for, and its condition for each of those fields.
fn expand_rule(scope: &mut Scope, text: &SystemText, rule: &BoundaryRule, axis: usize) -> Result<(usize, ByField)> {
    let (refusal, stored) = (|message: String| Error::input(message).at_key(&rule.key), scope.stored_fields());
    let (priority, subject, fields) = match &rule.subject {
        None => (0, vec![ZERO], (0..text.fields.len()).chain([stored]).map(|field| (0, field)).collect()),
        Some(name) => {
            let subject = scope.subject(&rule.key, name)?;
            let fields = scope.fields_of(&subject).ok_or_else(|| refusal(format!("`{name}` is not a stored field")))?;
            (if subject.len() == 1 { 2 } else { 1 }, subject, fields)
        }
    };
    let mut value = match &rule.condition {
        FieldCondition::Value(formula) => scope.formula(&rule.key, formula, Variation::Position)?,
        FieldCondition::Gradient(formula) => scope.formula(&rule.key, formula, Variation::Field)?,
        FieldCondition::Extrapolate => vec![ZERO],
    };
    if let [all] = value[..] {
        value = vec![all; subject.len()];
    }
    let coefficients = text.fields.len()..text.fields.len() + text.coefficients.len();
    let condition = |(n, field): (usize, usize)| {
        let value = calculus::component_for(&subject, &value, n).map_err(refusal)?;
        let is_allowed = value == ZERO || !coefficients.contains(&field);
        require(is_allowed, &rule.key, "a coefficient is \"mirror\", \"odd\" or \"extrapolate\"")?;
        let condition = match rule.condition {
            FieldCondition::Value(_) => FieldCondition::Value(value),
            FieldCondition::Gradient(_) => {
                let spacing = scope.calculus.spacing(axis);
                FieldCondition::Gradient(scope.calculus.graph.multiply(spacing, value))
            }
            FieldCondition::Extrapolate => FieldCondition::Extrapolate,
        };
        Ok((field, condition))
    };
    Ok((priority, fields.into_iter().map(condition).collect::<Result<_>>()?))
}

/// Adds the conditions that the case leaves out. Coefficients are mirrored. An auxiliary field has the symmetry of its
/// formula, or else is extrapolated. If its second derivative is taken, which extrapolation would make 0, it takes the
/// rule for all fields, provided that is "mirror" or "odd". Any other rule is meant for the evolved fields.
pub fn completed(given: Faces<Option<Condition>>, scope: &Scope, text: &SystemText) -> Result<Faces> {
    let (graph, declared) = (&scope.calculus.graph, text.fields.len() + text.coefficients.len());
    let mut faces = Faces::default();
    for (axis, side) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
        let mut face = given[axis][side].clone();
        let Some(for_all) = face.pop() else { continue };
        let missing = |name: &str, reason: &str| {
            let choices = "\"mirror\", \"odd\", { value = ... } or { gradient = ... }";
            let message = format!("`{name}` needs a condition on the {} face{reason}: {choices}", SIDES[side]);
            Error::input(message).at_key(format_args!("boundary.{}", AXES[axis]))
        };
        if let Some(field) = (0..text.fields.len()).find(|&field| face[field].is_none()) {
            return Err(missing(&text.fields[field], ""));
        }
        let needs_curvature = under_second_derivative(graph, axis);
        let mut are_odd: Vec<Option<bool>> = Vec::with_capacity(graph.nodes.len());
        for (id, node) in graph.nodes.iter().enumerate() {
            let ExpressionNode::Field(field) = *node else {
                are_odd.push(if graph.is_uniform(id) { Some(false) } else { is_odd(node, axis, &are_odd) });
                continue;
            };
            let auxiliary = field.checked_sub(declared).map(|number| &scope.auxiliary[number]);
            let condition = match (face[field], auxiliary.map(|stored| (stored, are_odd[stored.formula]))) {
                (Some(condition), _) => condition,
                (None, None | Some((_, Some(false)))) => MIRROR,
                (None, Some((_, Some(true)))) => ODD,
                (None, Some((stored, None))) if needs_curvature[id] => for_all
                    .filter(|rule| [MIRROR, ODD].contains(rule))
                    .ok_or_else(|| missing(&stored.name, ", as its second derivative is taken"))?,
                (None, Some(_)) => FieldCondition::Extrapolate,
            };
            face[field] = Some(condition);
            are_odd.push([MIRROR, ODD].contains(&condition).then_some(condition == ODD));
        }
        faces[axis][side] = face.into_iter().map(|condition| condition.expect("each field has a node")).collect();
    }
    Ok(faces)
}

/// Whether each node lies under a second derivative along `axis`.
fn under_second_derivative(graph: &Expressions, axis: usize) -> Vec<bool> {
    let mut is_under = vec![false; graph.nodes.len()];
    for (id, node) in graph.nodes.iter().enumerate().rev() {
        match node {
            ExpressionNode::Derivative(kind, operands) if *kind == GradDiv(axis) => is_under[operands[axis]] = true,
            ExpressionNode::Derivative(kind, operands) if *kind == Second(axis) => is_under[operands[0]] = true,
            _ if is_under[id] => node.operands().iter().for_each(|&operand| is_under[operand] = true),
            _ => {}
        }
    }
    is_under
}

/// Whether a node is odd or even under reflection across `axis`. `None` means that it has no known parity.
fn is_odd(node: &ExpressionNode, axis: usize, are_odd: &[Option<bool>]) -> Option<bool> {
    let operands: Vec<bool> = node.operands().iter().map(|&operand| are_odd[operand]).collect::<Option<_>>()?;
    let common = |all: &[bool]| all.iter().all(|&odd| odd == all[0]).then_some(all[0]);
    match *node {
        ExpressionNode::Index(along) => (along != axis).then_some(false),
        ExpressionNode::Call(Function::Add | Function::Subtract | Function::Negate, _) => common(&operands),
        ExpressionNode::Call(Function::Multiply | Function::Divide, _) => Some(operands[0] != operands[1]),
        ExpressionNode::Call(Function::Abs, _) => Some(false),
        ExpressionNode::Derivative(Second(_) | Upwinding(_), _) => Some(operands[0]),
        ExpressionNode::Derivative(GradDiv(along), _) => {
            common(&[0, 1, 2].map(|other| operands[other] ^ (along == axis) ^ (other == axis)))
        }
        ExpressionNode::Derivative(kind, _) => Some(operands[0] != kind.crosses(axis)),
        _ => (!operands.contains(&true)).then_some(false),
    }
}
