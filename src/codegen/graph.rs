//! The expression graph that tracing records, from which GPU kernels are generated.

use std::collections::HashMap;
use std::hash::Hash;

/// A node's position in its graph. Operands come before their users.
pub type NodeId = usize;

/// The operations of [`Real`](crate::math::Real). A mask is 1 or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    MulAdd,
    Abs,
    Sqrt,
    Less,
    Select,
    ShiftToExponent,
    ShiftFromExponent,
}

impl Operation {
    /// The operation as a CUDA expression, in which node 7 is called `v7`.
    pub fn in_cuda(self, operands: &[NodeId]) -> String {
        let [a, b, c] = [0, 1, 2].map(|n| operands[n % operands.len()]);
        match self {
            Self::Add => format!("v{a} + v{b}"),
            Self::Sub => format!("v{a} - v{b}"),
            Self::Mul => format!("v{a} * v{b}"),
            Self::Div => format!("v{a} / v{b}"),
            Self::Neg => format!("-v{a}"),
            Self::MulAdd => format!("fma(v{a}, v{b}, v{c})"),
            Self::Abs => format!("fabs(v{a})"),
            Self::Sqrt => format!("sqrt(v{a})"),
            Self::Less => format!("v{a} < v{b}"),
            Self::Select => format!("v{a} ? v{b} : v{c}"),
            Self::ShiftToExponent => format!("shift_to_exponent(v{a})"),
            Self::ShiftFromExponent => format!("shift_from_exponent(v{a}, v{b})"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node<I> {
    /// The bits of an `f64`.
    Constant(u64),
    Input(I),
    Apply(Operation, Vec<NodeId>),
}

impl<I> Node<I> {
    pub fn operands(&self) -> &[NodeId] {
        if let Self::Apply(_, operands) = self { operands } else { &[] }
    }

    /// The same node, with its inputs and operands renamed.
    pub fn map<J>(&self, input: impl FnOnce(&I) -> J, operand: impl FnMut(NodeId) -> NodeId) -> Node<J> {
        match self {
            Self::Constant(bits) => Node::Constant(*bits),
            Self::Input(name) => Node::Input(input(name)),
            Self::Apply(operation, operands) => {
                Node::Apply(*operation, operands.iter().copied().map(operand).collect())
            }
        }
    }
}

/// An expression graph over inputs of type `I`. Every node is needed by some output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Graph<I> {
    pub nodes: Vec<Node<I>>,
    pub outputs: Vec<NodeId>,
}

/// Builds a graph, and merges equal nodes (common subexpression elimination).
pub struct GraphBuilder<I> {
    nodes: Vec<Node<I>>,
    known: HashMap<Node<I>, NodeId>,
    /// Custom derivatives: for a node, each node that it depends on, with the node of the derivative.
    pub slopes: HashMap<NodeId, Vec<(NodeId, NodeId)>>,
}

impl<I> Default for GraphBuilder<I> {
    fn default() -> Self {
        Self { nodes: Vec::new(), known: HashMap::new(), slopes: HashMap::new() }
    }
}

impl<I: Clone + Eq + Hash> GraphBuilder<I> {
    pub fn add(&mut self, node: Node<I>) -> NodeId {
        *self.known.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            self.nodes.len() - 1
        })
    }

    pub fn nodes(&self) -> &[Node<I>] {
        &self.nodes
    }

    pub fn finish(self, outputs: Vec<NodeId>) -> Graph<I> {
        Graph { nodes: self.nodes, outputs }.pruned()
    }
}

impl<I: Clone> Graph<I> {
    pub fn pruned(&self) -> Self {
        let mut needed = vec![false; self.nodes.len()];
        self.outputs.iter().for_each(|&id| needed[id] = true);
        for (id, node) in self.nodes.iter().enumerate().rev() {
            if needed[id] {
                node.operands().iter().for_each(|&operand| needed[operand] = true);
            }
        }
        self.reordered((0..needed.len()).filter(|&id| needed[id]))
    }

    /// The nodes in `order`, which must name operands before their users.
    pub fn reordered(&self, order: impl IntoIterator<Item = NodeId>) -> Self {
        let mut new_id = vec![NodeId::MAX; self.nodes.len()];
        let mut nodes = Vec::new();
        for id in order {
            new_id[id] = nodes.len();
            nodes.push(self.nodes[id].map(I::clone, |operand| new_id[operand]));
        }
        Self { nodes, outputs: self.outputs.iter().map(|&id| new_id[id]).collect() }
    }

    pub fn map_inputs<J>(&self, rename: impl Fn(&I) -> J) -> Graph<J> {
        let nodes = self.nodes.iter().map(|node| node.map(&rename, |operand| operand)).collect();
        Graph { nodes, outputs: self.outputs.clone() }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &I> {
        self.nodes.iter().filter_map(|node| if let Node::Input(name) = node { Some(name) } else { None })
    }
}
