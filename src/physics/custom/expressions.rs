//! All of a system's formulas as one graph of scalars, in which equal parts are one node.
//!
//! Nodes are simplified as they are added, so that typed equations cost what written-out ones do.

use crate::math::formula::Function;
use std::collections::HashMap;

/// A node's position. Operands come before their users.
pub type ExpressionId = usize;

pub const ZERO: ExpressionId = 0;
pub const ONE: ExpressionId = 1;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExpressionNode {
    /// The bits of an `f64`.
    Number(u64),
    /// A number that is known by its name, and can change without changing the graph.
    Constant(String),
    Time,
    /// The global index along an axis.
    Index(usize),
    Field(usize),
    Call(Function, Vec<ExpressionId>),
    Derivative(Derivative, Vec<ExpressionId>),
    Reduction(Reduction, [ExpressionId; 1]),
}

/// The operators of the grid, each with its axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Derivative {
    First(usize),
    Second(usize),
    Upwinding(usize),
    /// The mixed second derivative along the two axes other than this one.
    Mixed(usize),
    /// One component of the gradient of the divergence, whose three operands are the vector's components.
    GradDiv(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Min,
    Max,
    Sum,
    SumOfSquares,
}

/// What a node depends on, in rising order. A node has the highest variation of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variation {
    Literal,
    Constant,
    Time,
    /// The coordinates, or coefficient fields.
    Position,
    Field,
    Auxiliary,
    Derivative,
    Reduced,
}

#[derive(Clone, Copy, Debug)]
pub struct NodeProperties {
    pub variation: Variation,
    /// The number of passes over auxiliary fields that must run before the node can be computed.
    pub level: usize,
    /// The number of terms, if the node is a weighted sum of fields.
    terms: Option<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Expressions {
    pub nodes: Vec<ExpressionNode>,
    pub properties: Vec<NodeProperties>,
    /// The value of each node that depends on constants alone.
    pub values: Vec<f64>,
    known: HashMap<ExpressionNode, ExpressionId>,
    active: [bool; 3],
}

impl ExpressionNode {
    pub fn operands(&self) -> &[ExpressionId] {
        match self {
            Self::Call(_, operands) | Self::Derivative(_, operands) => operands,
            Self::Reduction(_, operand) => operand,
            _ => &[],
        }
    }

    /// The value of a call, given the `values` of the nodes before it. Other nodes give `None`.
    pub fn value(&self, values: &[f64]) -> Option<f64> {
        let Self::Call(function, operands) = self else { return None };
        Some(function.value([0, 1, 2].map(|n| values[operands[n % operands.len()]])))
    }
}

impl Derivative {
    /// Whether the derivative reads neighbouring points along `axis`.
    pub fn crosses(self, axis: usize) -> bool {
        match self {
            Self::First(along) | Self::Second(along) | Self::Upwinding(along) => along == axis,
            Self::Mixed(lacking) => lacking != axis,
            Self::GradDiv(_) => true,
        }
    }
}

impl Expressions {
    pub fn new(active: [bool; 3]) -> Self {
        let mut new = Self { active, ..Self::default() };
        assert_eq!([new.number(0.0), new.number(1.0)], [ZERO, ONE]);
        new
    }

    fn insert(&mut self, node: ExpressionNode, variation: Variation, level: usize, value: f64) -> ExpressionId {
        if let Some(&id) = self.known.get(&node) {
            return id;
        }
        let of_operands = || node.operands().iter().map(|&operand| self.properties[operand]);
        let variation = of_operands().map(|operand| operand.variation).fold(variation, Ord::max);
        let level = of_operands().map(|operand| operand.level).fold(level, Ord::max);
        let sum = of_operands().try_fold(0u8, |sum, operand| sum.checked_add(operand.terms?));
        let sum = sum.map(|sum| sum.saturating_add(1));
        let terms = match &node {
            _ if variation <= Variation::Time => Some(0),
            ExpressionNode::Field(_) => Some(1),
            ExpressionNode::Call(Function::Add | Function::Subtract | Function::Negate, _) => sum,
            ExpressionNode::Call(Function::Multiply, operands) if self.is_uniform(operands[0]) => sum,
            _ => None,
        };
        self.properties.push(NodeProperties { variation, level, terms });
        self.values.push(node.value(&self.values).unwrap_or(value));
        self.nodes.push(node.clone());
        self.known.insert(node, self.nodes.len() - 1);
        self.nodes.len() - 1
    }

    pub fn number(&mut self, value: f64) -> ExpressionId {
        self.insert(ExpressionNode::Number((value + 0.0).to_bits()), Variation::Literal, 0, value + 0.0)
    }

    pub fn constant(&mut self, name: &str, value: f64) -> ExpressionId {
        self.insert(ExpressionNode::Constant(name.into()), Variation::Constant, 0, value)
    }

    pub fn leaf(&mut self, node: ExpressionNode, variation: Variation, level: usize) -> ExpressionId {
        self.insert(node, variation, level, f64::NAN)
    }

    pub fn variation(&self, id: ExpressionId) -> Variation {
        self.properties[id].variation
    }

    /// Whether a node has the same value at all points, so that the host can compute it.
    pub fn is_uniform(&self, id: ExpressionId) -> bool {
        self.variation(id) <= Variation::Time
    }

    /// The operands of a node, if it is a call of this `function` that varies from point to point.
    pub fn operands_of<const N: usize>(&self, id: ExpressionId, function: Function) -> Option<[ExpressionId; N]> {
        let ExpressionNode::Call(called, operands) = &self.nodes[id] else { return None };
        if *called == function && !self.is_uniform(id) { operands[..].try_into().ok() } else { None }
    }

    /// Adds a call without algebraic simplification. A call whose operands are all literals becomes a literal.
    fn verbatim(&mut self, function: Function, operands: &[ExpressionId]) -> ExpressionId {
        let node = ExpressionNode::Call(function, operands.into());
        match node.value(&self.values) {
            Some(value) if operands.iter().all(|&id| self.variation(id) == Variation::Literal) => self.number(value),
            _ => self.leaf(node, Variation::Literal, 0),
        }
    }

    pub fn call(&mut self, function: Function, operands: &[ExpressionId]) -> ExpressionId {
        match (function, operands) {
            (Function::Add, &[a, b]) => self.add(a, b),
            (Function::Subtract, &[a, b]) => self.subtract(a, b),
            (Function::Multiply, &[a, b]) => self.multiply(a, b),
            (Function::Divide, &[a, b]) => self.divide(a, b),
            (Function::Power, &[a, b]) => self.power(a, b),
            (Function::Negate, &[a]) => {
                self.operands_of(a, function).map_or_else(|| self.verbatim(function, &[a]), |[a]| a)
            }
            _ => self.verbatim(function, operands),
        }
    }

    pub fn add(&mut self, a: ExpressionId, b: ExpressionId) -> ExpressionId {
        if a.min(b) == ZERO { a.max(b) } else { self.verbatim(Function::Add, &[a.min(b), a.max(b)]) }
    }

    pub fn subtract(&mut self, a: ExpressionId, b: ExpressionId) -> ExpressionId {
        match (a, b) {
            (_, ZERO) => a,
            (ZERO, _) => self.call(Function::Negate, &[b]),
            _ => self.verbatim(Function::Subtract, &[a, b]),
        }
    }

    /// A uniform factor comes first in the product, and absorbs the uniform factor of the other operand.
    pub fn multiply(&mut self, a: ExpressionId, b: ExpressionId) -> ExpressionId {
        let mut pair = [a, b];
        pair.sort_unstable_by_key(|&id| (!self.is_uniform(id), id));
        match (pair, self.operands_of(pair[1], Function::Multiply)) {
            ([ZERO, _], _) => ZERO,
            ([ONE, other], _) => other,
            ([first, _], Some([second, rest])) if self.is_uniform(first) && self.is_uniform(second) => {
                let factor = self.multiply(first, second);
                self.multiply(factor, rest)
            }
            _ => self.verbatim(Function::Multiply, &pair),
        }
    }

    pub fn sum_of_products(&mut self, pairs: impl IntoIterator<Item = [ExpressionId; 2]>) -> ExpressionId {
        pairs.into_iter().fold(ZERO, |sum, [a, b]| {
            let product = self.multiply(a, b);
            self.add(sum, product)
        })
    }

    pub fn divide(&mut self, a: ExpressionId, b: ExpressionId) -> ExpressionId {
        const DEEPEST_PRODUCT: usize = 3;
        let is_on_host = self.variation(a) == Variation::Reduced || self.is_uniform(a) && self.is_uniform(b);
        match if is_on_host { None } else { self.free_reciprocal(b, DEEPEST_PRODUCT) } {
            Some(reciprocal) => self.multiply(a, reciprocal),
            None if a == ZERO && !is_on_host => ZERO,
            None => self.verbatim(Function::Divide, &[a, b]),
        }
    }

    /// The reciprocal of a node, if it can be had without a division at each point.
    fn free_reciprocal(&mut self, id: ExpressionId, depth: usize) -> Option<ExpressionId> {
        if self.is_uniform(id) {
            return Some(self.verbatim(Function::Divide, &[ONE, id]));
        }
        if let Some([exponent]) = self.operands_of(id, Function::Exp) {
            let negated = self.call(Function::Negate, &[exponent]);
            return Some(self.verbatim(Function::Exp, &[negated]));
        }
        let ([a, b], depth) = (self.operands_of(id, Function::Multiply)?, depth.checked_sub(1)?);
        let (a, b) = (self.free_reciprocal(a, depth)?, self.free_reciprocal(b, depth)?);
        Some(self.multiply(a, b))
    }

    /// Raises to a power. Small whole and half-integer powers become products.
    fn power(&mut self, base: ExpressionId, exponent: ExpressionId) -> ExpressionId {
        const LARGEST: f64 = 64.0;
        let value = self.values[exponent];
        let is_small = value.abs() <= LARGEST && (2.0 * value).fract() == 0.0;
        if self.is_uniform(base) || self.variation(exponent) > Variation::Constant || !is_small {
            return self.verbatim(Function::Power, &[base, exponent]);
        }
        if let (Some([square]), 2.0) = (self.operands_of(base, Function::Sqrt), value) {
            return square;
        }
        let mut product = if value.fract() == 0.0 { ONE } else { self.verbatim(Function::Sqrt, &[base]) };
        let (mut bits, mut factor) = (value.abs() as u32, base);
        while bits > 0 {
            product = if bits % 2 == 1 { self.multiply(product, factor) } else { product };
            bits /= 2;
            factor = if bits > 0 { self.multiply(factor, factor) } else { factor };
        }
        if value < 0.0 { self.divide(ONE, product) } else { product }
    }

    /// A short weighted sum of fields is differentiated term by term, since other terms probably need the same
    /// derivatives.
    pub fn derivative(&mut self, kind: Derivative, id: ExpressionId) -> ExpressionId {
        const LONGEST_SUM: u8 = 12;
        if self.is_uniform(id) || (0..3).any(|axis| kind.crosses(axis) && !self.active[axis]) {
            return ZERO;
        }
        let is_short_sum = self.properties[id].terms.is_some_and(|terms| terms <= LONGEST_SUM);
        match self.nodes[id].clone() {
            ExpressionNode::Call(function, mut operands) if is_short_sum => {
                let varying = &mut operands[usize::from(function == Function::Multiply)..];
                varying.iter_mut().for_each(|operand| *operand = self.derivative(kind, *operand));
                self.call(function, &operands)
            }
            _ => self.leaf(ExpressionNode::Derivative(kind, vec![id]), Variation::Derivative, 0),
        }
    }

    pub fn grad_div(&mut self, vector: [ExpressionId; 3], axis: usize) -> ExpressionId {
        if self.active == [true; 3] && !vector.iter().any(|&id| self.is_uniform(id)) {
            let node = ExpressionNode::Derivative(Derivative::GradDiv(axis), vector.into());
            return self.leaf(node, Variation::Derivative, 0);
        }
        (0..3).fold(ZERO, |sum, other| {
            let kind = if other == axis { Derivative::Second(axis) } else { Derivative::Mixed(3 - axis - other) };
            let term = self.derivative(kind, vector[other]);
            self.add(sum, term)
        })
    }
}
