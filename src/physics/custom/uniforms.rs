//! The parts of formulas that are the same at all points. The host works them out in f64, and kernels get them as
//! parameters, so that new constants recompile nothing.

use super::expressions::{ExpressionId, ExpressionNode, Expressions, Variation};
use crate::error::Result;
use crate::grid::{Parameters, runge_kutta};
use crate::input::document::require;
use std::collections::HashMap;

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
    slots: HashMap<ExpressionId, usize>,
    /// The bits of the constants for which no slot was left. They are compiled into the kernels.
    pub unslotted: Vec<u64>,
    /// All nodes that change with time.
    pub timed: Vec<ExpressionId>,
}

impl Uniforms {
    /// Assigns slots to the uniform nodes that kernels read: those among the `roots`, and among the operands of nodes
    /// that vary from point to point.
    pub fn new(graph: &Expressions, roots: impl Iterator<Item = ExpressionId>) -> Result<Self> {
        let is_pointwise = |id: usize| (Variation::Position..Variation::Reduced).contains(&graph.variation(id));
        let is_on_device = |&id: &usize| is_pointwise(id) || matches!(graph.nodes[id], ExpressionNode::Reduction(..));
        let operands = (0..graph.nodes.len()).filter(is_on_device).flat_map(|id| graph.nodes[id].operands());
        let time = graph.nodes.iter().position(|node| *node == ExpressionNode::Time);
        let mut read: Vec<_> = operands.copied().chain(roots).chain(time).collect();
        read.sort_unstable();
        read.dedup();
        let read_with = |variation| read.iter().copied().filter(move |&id| graph.variation(id) == variation);

        let most = (Parameters::SLOTS - runge_kutta::END) / 2;
        let message = format_args!("a case may have at most {most} distinct functions of t alone");
        require(read_with(Variation::Time).count() <= most, "custom", message)?;
        let mut slots: HashMap<_, _> = read_with(Variation::Time).zip((runge_kutta::END..).step_by(2)).collect();
        slots.extend(read_with(Variation::Constant).zip(runge_kutta::END + 2 * slots.len()..Parameters::SLOTS));
        let unslotted = read_with(Variation::Constant).filter(|id| !slots.contains_key(id));
        let unslotted = unslotted.map(|id| graph.values[id].to_bits()).collect();
        let timed = (0..graph.nodes.len()).filter(|&id| graph.variation(id) == Variation::Time).collect();
        Ok(Self { slots, unslotted, timed })
    }

    pub fn slot(&self, graph: &Expressions, id: ExpressionId, stage_time: StageTime) -> Option<usize> {
        Some(self.slots.get(&id)? + if graph.variation(id) == Variation::Time { stage_time as usize } else { 0 })
    }

    pub fn write_constants(&self, graph: &Expressions, parameters: &mut Parameters) {
        self.slots.iter().for_each(|(&id, &slot)| parameters.set(slot, graph.values[id]));
    }

    /// Brings the `values` of the graph's nodes to this `time`.
    pub fn advance(&self, graph: &Expressions, time: f64, values: &mut [f64]) {
        self.timed.iter().for_each(|&id| values[id] = graph.nodes[id].value(values).unwrap_or(time));
    }
}
