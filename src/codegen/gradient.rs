//! Reverse-mode automatic differentiation of traced values.

use super::graph::{Node, NodeId, Operation};
use super::trace::{Trace, with_recording};
use crate::math::Real;

/// Returns `value`, and gives it a custom derivative, so that [`gradient`] does not look at the operations that made
/// it. Each of the `slopes` is a pair of an earlier value and the derivative with respect to it.
pub fn with_slopes(value: Trace, slopes: &[(Trace, Trace)]) -> Trace {
    let slopes = slopes.iter().map(|(by, slope)| (by.0, slope.0)).collect();
    with_recording(|recording| recording.graph.slopes.insert(value.0, slopes));
    value
}

/// The derivatives of `result` with respect to the `variables`, which are taken to be independent. The branch that a
/// `select` does not take must still have finite derivatives.
pub fn gradient(result: Trace, variables: &[Trace]) -> Vec<Trace> {
    let nodes = with_recording(|recording| recording.graph.nodes().to_vec());
    let slopes = with_recording(|recording| recording.graph.slopes.clone());
    let is_variable = |id: NodeId| variables.iter().any(|value| value.0 == id);
    let mut depends = vec![false; nodes.len()];
    for (id, node) in nodes.iter().enumerate() {
        depends[id] = is_variable(id)
            || match slopes.get(&id) {
                Some(slopes) => slopes.iter().any(|&(by, _)| depends[by]),
                None => node.operands().iter().any(|&operand| depends[operand]),
            };
    }

    let (zero, one) = (Trace::of(0.0), Trace::of(1.0));
    let mut adjoints: Vec<Option<Trace>> = vec![None; nodes.len()];
    adjoints[result.0] = Some(one);
    for id in (0..=result.0).rev().filter(|&id| depends[id] && !is_variable(id)) {
        let (Some(adjoint), Node::Apply(operation, operands)) = (adjoints[id], &nodes[id]) else { continue };
        // The chain rule: adds `a * b` to the adjoint of `to`, without multiplying by 1.
        let mut add = |to: Trace, a: Trace, b: Trace| {
            let (a, b) = if a.0 == one.0 { (b, a) } else { (a, b) };
            adjoints[to.0] = depends[to.0].then(|| match (adjoints[to.0], b.0 == one.0) {
                (None, true) => a,
                (None, false) => a * b,
                (Some(earlier), true) => earlier + a,
                (Some(earlier), false) => a.mul_add(b, earlier),
            });
        };
        if let Some(slopes) = slopes.get(&id) {
            slopes.iter().for_each(|&(by, slope)| add(Trace(by), adjoint, Trace(slope)));
            continue;
        }
        let (value, [a, b, c]) = (Trace(id), [0, 1, 2].map(|n| Trace(operands[n % operands.len()])));
        let parts = match operation {
            Operation::Add => vec![(a, adjoint, one), (b, adjoint, one)],
            Operation::Sub => vec![(a, adjoint, one), (b, -adjoint, one)],
            Operation::Neg => vec![(a, -adjoint, one)],
            Operation::Mul => vec![(a, adjoint, b), (b, adjoint, a)],
            Operation::MulAdd => vec![(a, adjoint, b), (b, adjoint, a), (c, adjoint, one)],
            Operation::Div => vec![(a, adjoint, one / b), (b, -(adjoint * value), one / b)],
            Operation::Sqrt => vec![(a, adjoint * Trace::of(0.5), one / value)],
            Operation::Abs => vec![(a, Real::select(a.less(zero), -adjoint, adjoint), one)],
            Operation::Select => {
                vec![(b, Real::select(a, adjoint, zero), one), (c, Real::select(a, zero, adjoint), one)]
            }
            Operation::Less | Operation::ShiftToExponent | Operation::ShiftFromExponent => {
                unreachable!("a function that works on bits must state its slopes")
            }
        };
        parts.into_iter().for_each(|(to, a, b)| add(to, a, b));
    }
    variables.iter().map(|value| adjoints[value.0].unwrap_or(zero)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::interpreter::{BATCH, Batch, evaluate};
    use crate::codegen::trace::record;
    use crate::math::elementary::exp;

    fn mixture<R: Real>([x, y]: [R; 2], grown: R) -> R {
        R::select(x.less(y), (x * x).mul_add(y, -y / x), (x - y).abs().sqrt()) * (y - x).abs() + grown * x
    }

    #[test]
    fn derivatives_equal_differences() {
        let graph = record(crate::math::Precision::F64, || {
            let inputs @ [_, y] = [0, 1].map(Trace::input);
            gradient(mixture(inputs, with_slopes(exp(y), &[(y, exp(y))])), &inputs)
        });
        for point in [[0.7, 1.3], [2.0, -0.4]] {
            let mut values = vec![Batch([0.0; BATCH]); graph.nodes.len()];
            evaluate::<f64, _>(&graph, &mut values, |&input, batch| batch.fill(point[input]));
            for (input, &output) in graph.outputs.iter().enumerate() {
                let [above, below] = [1e-6, -1e-6].map(|step| {
                    let mut moved = point;
                    moved[input] += step;
                    mixture(moved, moved[1].exp())
                });
                let (found, expected) = (values[output].0[0], (above - below) / 2e-6);
                assert!((found - expected).abs() < 1e-8, "{found} against {expected} at {point:?}");
            }
        }
    }
}
