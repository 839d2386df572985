//! Turns nodes into arithmetic over `Real`, with the finite differences that the built-in equations use.

use super::expressions::{Derivative, ExpressionId, ExpressionNode};
use super::uniforms::StageTime;
use super::{Custom, EquationSystem};
use crate::grid::GridPoint;
use crate::grid::operators::CentralDifferences;
use crate::math::Real;
use crate::math::elementary::exp_pair;
use crate::math::formula::Function;
use std::cell::RefCell;
use std::collections::HashMap;

type NodeAtOffset = (ExpressionId, [i32; 3]);

/// Evaluates the nodes of a system at one point and its neighbours. It is only ever traced, so it needs no inlining.
pub struct Lowering<'a, P: GridPoint> {
    custom: &'a Custom,
    point: &'a P,
    stage_time: StageTime,
    /// Whether the point may be a ghost, whose coordinates are then those of its periodic image.
    pub wraps: bool,
    known: RefCell<HashMap<NodeAtOffset, P::Real>>,
}

/// How a node is computed from others.
enum Evaluation {
    /// A fused multiply-add `a b + c`. The flags say whether the product and the addend are negated.
    Fused([bool; 2]),
    /// `exp(-a)`, which comes almost free with `exp(a)`.
    Decay,
    Call(Function),
    Leaf,
}

impl<'a, R: Real, P: GridPoint<Real = R>> Lowering<'a, P> {
    pub fn new(custom: &'a Custom, point: &'a P, stage_time: StageTime) -> Self {
        Self { custom, point, stage_time, wraps: false, known: RefCell::default() }
    }

    pub fn value(&self, id: ExpressionId) -> R {
        self.at(id, [0; 3])
    }

    /// The value of a node at an `offset`. This keeps its own stack, since a long sum is too deep a tree to recurse.
    fn at(&self, root: ExpressionId, offset: [i32; 3]) -> R {
        let known = |id: ExpressionId| self.known.borrow().get(&(id, offset)).copied();
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            let (evaluation, operands) = self.evaluation(id);
            if known(id).is_some() {
                pending.pop();
            } else if let Some(&missing) = operands.iter().find(|&&operand| known(operand).is_none()) {
                pending.push(missing);
            } else {
                let operands: Vec<R> = operands.into_iter().filter_map(known).collect();
                let negated = |value: R, is_negated: bool| if is_negated { -value } else { value };
                let value = match evaluation {
                    Evaluation::Fused([product, addend]) => {
                        negated(operands[1], product).mul_add(operands[2], negated(operands[0], addend))
                    }
                    Evaluation::Decay => exp_pair(operands[0]).1,
                    Evaluation::Call(function) => function.over([0, 1, 2].map(|n| operands[n % operands.len()])),
                    Evaluation::Leaf => self.leaf(id, offset),
                };
                self.known.borrow_mut().insert((id, offset), value);
            }
        }
        known(root).expect("it was the last to be computed")
    }

    /// How a node is computed, and from which operands. A fused multiply-add has the addend as its first operand.
    fn evaluation(&self, id: ExpressionId) -> (Evaluation, Vec<ExpressionId>) {
        let graph = &self.custom.system.graph;
        let (ExpressionNode::Call(function, operands), false) = (&graph.nodes[id], graph.is_uniform(id)) else {
            return (Evaluation::Leaf, Vec::new());
        };
        let is_difference = *function == Function::Subtract;
        let special = match (function, &operands[..]) {
            (Function::Add | Function::Subtract, &[a, b]) => {
                let fused = |product, addend, signs| {
                    let [first, second] = graph.operands_of(product, Function::Multiply)?;
                    Some((Evaluation::Fused(signs), vec![addend, first, second]))
                };
                fused(b, a, [is_difference, false]).or_else(|| fused(a, b, [false, is_difference]))
            }
            (Function::Exp, &[a]) => graph.operands_of(a, Function::Negate).map(|[a]| (Evaluation::Decay, vec![a])),
            _ => None,
        };
        special.unwrap_or_else(|| (Evaluation::Call(*function), operands.clone()))
    }

    fn leaf(&self, id: ExpressionId, offset: [i32; 3]) -> R {
        let EquationSystem { graph, uniforms, radius, .. } = &*self.custom.system;
        match graph.nodes[id] {
            ExpressionNode::Field(field) => self.point.load(field, offset),
            ExpressionNode::Index(axis) => {
                let centre = self.point.index(axis);
                let index = if offset[axis] == 0 { centre } else { centre + R::of(offset[axis].into()) };
                let period = R::of(self.custom.geometry.points[axis] as f64);
                // Beyond the end of a period a formula has the values of its start, as a field has.
                let wraps = (self.wraps || offset[axis] != 0) && !self.custom.geometry.ends.bounded[axis];
                if wraps { Function::Mod.over([index, period, period]) } else { index }
            }
            ExpressionNode::Derivative(kind, ref operands) => match radius {
                1 => self.derivative::<1>(kind, operands),
                2 => self.derivative::<2>(kind, operands),
                3 => self.derivative::<3>(kind, operands),
                _ => self.derivative::<4>(kind, operands),
            },
            _ => match uniforms.slot(graph, id, self.stage_time) {
                Some(slot) => self.point.parameter(slot),
                None => R::of(graph.values[id]),
            },
        }
    }

    fn derivative<const REACH: usize>(&self, kind: Derivative, operands: &[ExpressionId]) -> R {
        let point = &AsFields { lowering: self, nodes: operands };
        let at = CentralDifferences::<_, REACH> { point, active: self.custom.geometry.active() };
        match kind {
            Derivative::First(axis) => at.first(0, axis),
            Derivative::Second(axis) => at.second(0, axis),
            Derivative::Upwinding(axis) => at.upwinding(0)[axis],
            Derivative::Mixed(lacking) => at.mixed(0, lacking),
            Derivative::GradDiv(axis) => at.grad_div(0)[axis],
        }
    }
}

/// Presents some nodes to the finite-difference operators as if they were stored fields.
struct AsFields<'a, P: GridPoint> {
    lowering: &'a Lowering<'a, P>,
    nodes: &'a [ExpressionId],
}

impl<P: GridPoint> GridPoint for AsFields<'_, P> {
    type Real = P::Real;

    fn load(&self, field: usize, offset: [i32; 3]) -> P::Real {
        self.lowering.at(self.nodes[field], offset)
    }
    fn parameter(&self, slot: usize) -> P::Real {
        self.lowering.point.parameter(slot)
    }
    fn previous(&self, _: usize) -> P::Real {
        unreachable!("operators read only fields and weights")
    }
    fn index(&self, _: usize) -> P::Real {
        unreachable!("operators read only fields and weights")
    }
    fn store(&mut self, _: usize, _: P::Real) {
        unreachable!("operators write nothing")
    }
    fn speed(&mut self, _: P::Real) {
        unreachable!("operators write nothing")
    }
}
