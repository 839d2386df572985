//! What the initial state of typed equations must do at its faces and across its periods.
//!
//! Most equations can handle a jump: it diffuses, or travels as a front. The exception is a potential, such as MHD's or
//! the height of a growing surface. The equations use only its derivatives, and nonlinearly, so a jump enters them as
//! the square of a spike, which grows without bound as the grid is refined.

use super::EquationSystem;
use super::expressions::{Derivative, ExpressionId, ExpressionNode, Variation};
use super::text::FieldCondition;
use crate::grid::{EndCondition, EndRule, GridGeometry};
use crate::math::formula::Function::{Add, Divide, Multiply, Negate, Subtract};
use crate::physics::StartRule;

const JUMP: &str = "the equations use its gradient nonlinearly, so they would make a false spike of the jump; keep the \
                    field periodic and add its mean gradient in the equations, or give the axis boundary conditions";
const ON_FACE: &str = "the equations use its gradient nonlinearly, so they would make a false spike of the jump; give an \
                       initial state and a boundary value that agree";

/// How a node depends on one field, from the weakest way to the strongest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dependence {
    None,
    LinearInGradient,
    NonlinearInGradient,
    OnValue,
}

impl EquationSystem {
    pub(super) fn rules_at_ends(&self, geometry: &GridGeometry) -> Vec<StartRule> {
        let mut rules = Vec::new();
        for (field, axis) in (0..self.evolved()).flat_map(|field| (0..3).map(move |axis| (field, axis))) {
            if !geometry.active()[axis] || !self.is_potential(field, axis) {
                continue;
            }
            let rule = |condition| EndRule { field, vector: field..field + 1, axis, condition };
            if !geometry.ends.bounded[axis] {
                rules.push((rule(EndCondition::Periodic), JUMP));
                continue;
            }
            for (side, face) in self.faces[axis].iter().enumerate() {
                if let FieldCondition::Value(id) = face[field]
                    && self.graph.variation(id) <= Variation::Constant
                {
                    rules.push((rule(EndCondition::Reaches { side, value: self.graph.values[id] }), ON_FACE));
                }
            }
        }
        rules
    }

    /// Whether the rates use no value of `field` but its derivatives, and its slope along `axis` nonlinearly.
    fn is_potential(&self, field: usize, axis: usize) -> bool {
        let involves = self.nodes_involving(field);
        let mut dependence: Vec<Dependence> = Vec::with_capacity(self.graph.nodes.len());
        for node in &self.graph.nodes {
            let is_field = |id: ExpressionId| self.graph.nodes[id] == ExpressionNode::Field(field);
            let strongest = node.operands().iter().map(|&id| dependence[id]).max().unwrap_or(Dependence::None);
            dependence.push(match node {
                ExpressionNode::Field(other) if *other == field => Dependence::OnValue,
                ExpressionNode::Field(other) => {
                    self.auxiliary_formula(*other).map_or(Dependence::None, |formula| dependence[formula])
                }
                ExpressionNode::Derivative(kind, operands) => {
                    // Second derivatives are left out: in the current of MHD, those along a component's axis cancel.
                    let is_slope = *kind == Derivative::First(axis);
                    let of_field = if is_slope { Dependence::LinearInGradient } else { Dependence::None };
                    let each = operands.iter().map(|&id| if is_field(id) { of_field } else { dependence[id] });
                    each.max().unwrap_or(Dependence::None)
                }
                ExpressionNode::Call(Add | Subtract | Negate, _) => strongest,
                _ if strongest != Dependence::LinearInGradient => strongest,
                // A slope stays linear unless its factor has a derivative of the same field.
                ExpressionNode::Call(Multiply, operands) if operands.iter().any(|&id| !involves[id]) => strongest,
                ExpressionNode::Call(Divide, operands) if !involves[operands[1]] => dependence[operands[0]],
                _ => Dependence::NonlinearInGradient,
            });
        }
        self.rates.iter().map(|&rate| dependence[rate]).max() == Some(Dependence::NonlinearInGradient)
    }

    /// Whether each node depends on `field` in any way.
    fn nodes_involving(&self, field: usize) -> Vec<bool> {
        let mut involves = Vec::with_capacity(self.graph.nodes.len());
        for node in &self.graph.nodes {
            involves.push(match *node {
                ExpressionNode::Field(other) => {
                    other == field || self.auxiliary_formula(other).is_some_and(|formula| involves[formula])
                }
                _ => node.operands().iter().any(|&id| involves[id]),
            });
        }
        involves
    }

    fn auxiliary_formula(&self, field: usize) -> Option<ExpressionId> {
        let (fields, formulas) = self.levels.iter().find(|(fields, _)| fields.contains(&field))?;
        Some(formulas[field - fields.start])
    }
}
