//! CUDA source from an expression graph and a skeleton. Only numbers are ever spliced in.

use crate::codegen::graph::{Graph, Node};
use crate::grid::traced::Access;
use crate::grid::{Parameters, Shape};
use crate::math::Precision;
use std::fmt::Write;

/// A translation unit, as the top of `kernels/grid.cuh` describes it.
pub fn assemble(shape: Shape, constants: &[(&str, usize)], graph: &Graph<Access>, skeleton: &[&str]) -> String {
    let constants = [&[("RESULTS", graph.outputs.len())], constants].concat();
    preamble(shape, &constants) + &scheduled_function(graph) + &skeleton.concat()
}

/// All that comes before the generated function.
pub fn preamble(shape: Shape, constants: &[(&str, usize)]) -> String {
    let real = match shape.precision {
        Precision::F64 => "double",
        Precision::F32 => "float",
    };
    let mut text = format!("using real = {real};\n");
    for (name, value) in [("FIELDS", shape.fields), ("PARAMETER_SLOTS", Parameters::SLOTS)].iter().chain(constants) {
        _ = writeln!(text, "constexpr int {name} = {value};");
    }
    text + include_str!("../../../kernels/grid.cuh")
}

/// The function `evaluate`.
pub fn scheduled_function(graph: &Graph<Access>) -> String {
    function(&scheduled(graph))
}

/// Takes the fields one by one, and does each operation as soon as its operands are there, so that
/// a neighbour's value needs a register only briefly. The previous values come last.
fn scheduled(graph: &Graph<Access>) -> Graph<Access> {
    let mut turns = Vec::with_capacity(graph.nodes.len());
    for (id, node) in graph.nodes.iter().enumerate() {
        turns.push(match node {
            Node::Input(Access::Field { field, .. }) => (1 + field, id),
            Node::Input(Access::Previous(_)) => (usize::MAX, id),
            _ => node.operands().iter().map(|&operand| turns[operand]).max().unwrap_or((0, 0)),
        });
    }
    let mut order: Vec<_> = (0..turns.len()).collect();
    order.sort_by_key(|&id| turns[id]);
    graph.reordered(order)
}

/// The function `evaluate`, with its operations in the order in which they were traced.
pub fn function(graph: &Graph<Access>) -> String {
    let mut text = String::from(
        "\ntemplate <class Point>\n\
         INLINE void evaluate(const Point& point, const Parameters& parameters, real (&result)[RESULTS]) {\n",
    );
    for (id, node) in graph.nodes.iter().enumerate() {
        _ = writeln!(text, "    const auto v{id} = {};", expression(node));
    }
    for (output, id) in graph.outputs.iter().enumerate() {
        _ = writeln!(text, "    result[{output}] = v{id};");
    }
    text + "}\n\n"
}

fn expression(node: &Node<Access>) -> String {
    match node {
        Node::Constant(bits) => format!("constant({bits:#x}ull)"),
        Node::Input(Access::Field { field, offset: [x, y, z] }) => format!("point.load({field}, {x}, {y}, {z})"),
        Node::Input(Access::Previous(field)) => format!("point.previous({field})"),
        Node::Input(Access::Parameter(slot)) => format!("parameters.slot[{slot}]"),
        Node::Input(Access::Index(axis)) => format!("point.index[{axis}]"),
        Node::Input(Access::Carried(register)) => format!("point.carried[{register}]"),
        Node::Apply(operation, operands) => operation.in_cuda(operands),
    }
}
