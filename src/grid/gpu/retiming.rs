//! Rewrites a pass for a kernel that marches along z and keeps no plane below the current one.
//!
//! A value that needs only planes that lie `d` or more below its point is computed `d` planes early, when the highest
//! of them is the current one. It is carried in registers until it is used. No operation changes, so neither does any
//! bit of a result.

use crate::codegen::graph::{Graph, GraphBuilder, Node, NodeId};
use crate::grid::traced::GridAccess;

/// The new graph's outputs are the old ones, and then the next value of each [`GridAccess::Carried`] register.
pub fn retime(graph: &Graph<GridAccess>) -> Graph<GridAccess> {
    let mut retimed = Retimed::default();
    for node in &graph.nodes {
        let early = match node {
            Node::Constant(_) | Node::Input(GridAccess::Parameter(_)) => None,
            Node::Input(GridAccess::Field { offset, .. }) => Some(-offset[2].min(0)),
            Node::Input(_) => Some(0),
            Node::Apply(_, operands) => operands.iter().filter_map(|&operand| retimed.planes_early[operand]).min(),
        };
        let ahead = early.unwrap_or(0);
        let input = |access: &GridAccess| match *access {
            GridAccess::Field { field, offset: [x, y, z] } => GridAccess::Field { field, offset: [x, y, z + ahead] },
            other => other,
        };
        let node = node.map(input, |operand| retimed.delayed(operand, ahead));
        let id = retimed.builder.add(node);
        retimed.new_ids.push(id);
        retimed.planes_early.push(early);
    }
    let mut outputs: Vec<_> = graph.outputs.iter().map(|&output| retimed.delayed(output, 0)).collect();
    outputs.extend(retimed.carried);
    retimed.builder.finish(outputs)
}

#[derive(Default)]
struct Retimed {
    builder: GraphBuilder<GridAccess>,
    /// For each old node, its new node, and how many planes early that is computed (`None` for a constant).
    new_ids: Vec<NodeId>,
    planes_early: Vec<Option<i32>>,
    /// The node that each register carries to the next plane.
    carried: Vec<NodeId>,
}

impl Retimed {
    /// An old node's value as the operand of a node that is `ahead` planes early. Each plane of delay takes a register.
    fn delayed(&mut self, old: NodeId, ahead: i32) -> NodeId {
        let (mut id, early) = (self.new_ids[old], self.planes_early[old]);
        for _ in ahead..early.unwrap_or(ahead) {
            let register = self.carried.iter().position(|&carried| carried == id).unwrap_or_else(|| {
                self.carried.push(id);
                self.carried.len() - 1
            });
            id = self.builder.add(Node::Input(GridAccess::Carried(register)));
        }
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::interpreter::{BATCH, Batch, evaluate};
    use crate::grid::TracedPass;
    use crate::grid::operators::{CentralDifferences, RADIUS};
    use crate::math::Precision;
    use crate::math::random::RandomKey;

    /// The outputs at plane `z` of random fields.
    fn outputs(graph: &Graph<GridAccess>, z: i32, carried: &[f64]) -> Vec<f64> {
        let mut values = vec![Batch([0.0; BATCH]); graph.nodes.len()];
        evaluate::<f64, _>(graph, &mut values, |access, batch| {
            batch.fill(match *access {
                GridAccess::Field { field, offset: [dx, dy, dz] } => {
                    [dx, dy, z + dz].iter().fold(RandomKey::new(field as u64), |key, &n| key.with(n as u64)).uniform()
                }
                GridAccess::Parameter(slot) => 1.0 / (1 + slot) as f64,
                GridAccess::Carried(register) => carried[register],
                _ => unreachable!(),
            })
        });
        graph.outputs.iter().map(|&id| values[id].0[0]).collect()
    }

    #[test]
    fn a_march_gives_the_same_bits_from_six_registers_per_component() {
        let plain = TracedPass::new(Precision::F64, |point| {
            let at: CentralDifferences<_> = CentralDifferences { point, active: [true; 3] };
            (at.grad_div(0) + at.curl(0) + at.vector_laplacian(0)).0.into()
        })
        .graph;
        let marching = retime(&plain);
        assert!(marching.inputs().all(|access| !matches!(access, GridAccess::Field { offset, .. } if offset[2] < 0)));
        let mut carried = vec![f64::NAN; marching.outputs.len() - 3];
        assert_eq!(carried.len(), 3 * 6);
        for z in -(RADIUS as i32)..4 {
            let mut found = outputs(&marching, z, &carried);
            carried = found.split_off(3);
            assert!(z < 0 || found == outputs(&plain, z, &[]));
        }
    }
}
