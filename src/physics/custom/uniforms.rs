//! The parts of formulas that are the same at all points. The host works them out in f64, and kernels get them as
//! parameters, so that new constants recompile nothing.

use super::expressions::{ExpressionId, ExpressionNode, Expressions, Variation};
use crate::error::Result;
use crate::grid::{Parameters, runge_kutta};
use crate::input::document::refusal;
use std::collections::{BTreeMap, BTreeSet};

/// The time that `t` stands for within a Runge-Kutta stage.
#[derive(Clone, Copy)]
pub enum StageTime {
    /// The time of the fields that the stage reads, which their rates use.
    Before,
    /// The time of the fields that the stage writes, which all other formulas use.
    After,
}

#[derive(Debug)]
pub struct Uniforms {
    /// The parameter slot of each uniform node. One that changes with time has two, one for each [`StageTime`].
    slots: BTreeMap<ExpressionId, usize>,
    /// Constants for which no slot was left. They become part of the kernels.
    unslotted: Vec<ExpressionId>,
    /// All nodes that change with time.
    timed: Vec<ExpressionId>,
}

impl Uniforms {
    /// Assigns slots to the uniform nodes that kernels read: those among the `roots`, and among the operands of nodes
    /// that vary from point to point.
    pub fn new(graph: &Expressions, roots: impl Iterator<Item = ExpressionId>) -> Result<Self> {
        let is_on_device = |(id, node): &(ExpressionId, &ExpressionNode)| {
            matches!(node, ExpressionNode::Reduction(..))
                || (Variation::Place..Variation::Reduced).contains(&graph.variation(*id))
        };
        let operands = graph.nodes.iter().enumerate().filter(is_on_device).flat_map(|(_, node)| node.operands());
        let time = graph.nodes.iter().position(|node| *node == ExpressionNode::Time);
        let read: BTreeSet<_> = operands.copied().chain(roots).chain(time).collect();
        let read_with = |variation| read.iter().copied().filter(move |&id| graph.variation(id) == variation);

        let most = (Parameters::SLOTS - runge_kutta::END) / 2;
        if read_with(Variation::Time).count() > most {
            return Err(refusal("custom", format!("a case may have at most {most} distinct functions of t alone")));
        }
        let mut slots: BTreeMap<_, _> = read_with(Variation::Time).zip((runge_kutta::END..).step_by(2)).collect();
        slots.extend(read_with(Variation::Constant).zip(runge_kutta::END + 2 * slots.len()..Parameters::SLOTS));
        let unslotted = read_with(Variation::Constant).filter(|id| !slots.contains_key(id)).collect();
        let timed = (0..graph.nodes.len()).filter(|&id| graph.variation(id) == Variation::Time).collect();
        Ok(Self { slots, unslotted, timed })
    }

    pub fn slot(&self, graph: &Expressions, id: ExpressionId, stage_time: StageTime) -> Option<usize> {
        Some(self.slots.get(&id)? + if graph.variation(id) == Variation::Time { stage_time as usize } else { 0 })
    }

    pub fn unslotted(&self, graph: &Expressions) -> Vec<u64> {
        self.unslotted.iter().map(|&id| graph.values[id].to_bits()).collect()
    }

    pub fn write_constants(&self, graph: &Expressions, parameters: &mut Parameters) {
        self.slots.iter().for_each(|(&id, &slot)| parameters.set(slot, graph.values[id]));
    }

    /// Brings the `values` of the graph's nodes to this `time`.
    pub fn advance(&self, graph: &Expressions, time: f64, values: &mut [f64]) {
        self.timed.iter().for_each(|&id| values[id] = graph.nodes[id].value(values).unwrap_or(time));
    }

    /// Writes the parameters that change with time, for the `times` before and after a stage.
    pub fn write_times(&self, graph: &Expressions, times: [f64; 2], values: &mut [f64], parameters: &mut Parameters) {
        for (stage_time, time) in [StageTime::Before, StageTime::After].into_iter().zip(times) {
            self.advance(graph, time, values);
            let slotted = self.timed.iter().filter_map(|&id| Some((self.slot(graph, id, stage_time)?, values[id])));
            slotted.for_each(|(slot, value)| parameters.set(slot, value));
        }
    }
}
