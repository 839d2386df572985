//! Equations that the user types: central differences of orders 2 to 8 in space, third order in time.
//!
//! A case's [`SystemText`] becomes an [`EquationSystem`], a graph of scalars that is traced like built-in equations.

mod calculus;
mod entry;
mod expressions;
mod faces;
mod input;
mod lowering;
mod scope;
mod start;
mod system;
mod text;
mod uniforms;

pub use entry::ENTRY;
pub use system::EquationSystem;
pub use text::{BoundaryRule, FieldCondition, NamedFormula, SystemText, match_spelling};

use super::diagnostics::find_quantity;
use super::{Diagnostics, Equations, Physics};
use crate::codegen::trace::Trace;
use crate::error::Result;
use crate::grid::runge_kutta::Stage;
use crate::grid::{
    FieldShape, FieldTerm, FusedStencil, GridBoundary, GridGeometry, GridModel, GridPoint, Parameters, SchedulePhase,
    StepSchedule, SummedPower, TermStatistics, TimeStep, TracedPass, Tracer, WallPass, operators,
};
use crate::input::document::refusal;
use crate::math::elementary::exp;
use crate::math::formula::AXES;
use crate::math::{Precision, Real};
use expressions::{ExpressionId, ExpressionNode, Reduction, Variation, ZERO};
use faces::Condition;
use lowering::Lowering;
use std::cell::RefCell;
use std::sync::Arc;
use uniforms::StageTime;

/// A system of typed equations on a grid.
pub struct Custom {
    system: Arc<EquationSystem>,
    geometry: GridGeometry,
    /// The values of the uniform nodes at the latest time that was asked for.
    values: RefCell<Vec<f64>>,
}

impl Custom {
    pub fn new(system: &Arc<EquationSystem>, geometry: &GridGeometry) -> Result<Self> {
        let radius = system.radius;
        if let Some(axis) = (0..3).find(|&axis| geometry.ends.bounded[axis] && geometry.points[axis] <= radius) {
            let message = format!("at order {} the bounded {} needs more than {radius}", 2 * radius, AXES[axis]);
            return Err(refusal("grid.points", message));
        }
        Ok(Self { system: system.clone(), geometry: *geometry, values: system.graph.values.clone().into() })
    }

    /// Writes the parameters that change with time, for the `times` before and after a stage.
    fn write_times(&self, times: [f64; 2], parameters: &mut Parameters) {
        let (EquationSystem { graph, uniforms, .. }, mut values) = (&*self.system, self.values.borrow_mut());
        for (stage_time, time) in [StageTime::Before, StageTime::After].into_iter().zip(times) {
            uniforms.advance(graph, time, &mut values);
            let slotted = uniforms.timed.iter().filter_map(|&id| Some((uniforms.slot(graph, id, stage_time)?, id)));
            slotted.for_each(|(slot, id)| parameters.set(slot, values[id]));
        }
    }

    /// Traces the pass that stores the values of the nodes with these `ids`, from the fields as a stage leaves them.
    fn trace(&self, ids: &[ExpressionId], precision: Precision) -> TracedPass {
        TracedPass::new(precision, |point| {
            let nodes = Lowering::new(self, point, StageTime::After);
            ids.iter().map(|&id| nodes.value(id)).collect()
        })
    }

    /// A Runge-Kutta stage: the update of the evolved fields, and then a stencil for each level of auxiliary fields.
    fn phase(&self, stage: Stage, with_speed: bool, precision: Precision) -> SchedulePhase {
        let EquationSystem { rates, speed, levels, .. } = &*self.system;
        let update = TracedPass::with_speed(precision, |point| {
            let nodes = Lowering::new(self, point, StageTime::Before);
            let advanced = rates.iter().zip(0..).map(|(&rate, field)| stage.advance(point, field, nodes.value(rate)));
            (advanced.collect(), speed.filter(|_| with_speed && stage.is_last()).map(|speed| nodes.value(speed)))
        });
        let levels =
            levels.iter().map(|(fields, ids)| FusedStencil::in_place(self.trace(ids, precision), fields.start));
        SchedulePhase::of_stencils([FusedStencil::double_buffered(update)].into_iter().chain(levels))
    }

    /// The walls for the fields of each pass: first the values on all faces, and then the ghosts, which may need them.
    fn walls(&self, precision: Precision) -> Vec<WallPass> {
        let (EquationSystem { fields, levels, faces, radius, .. }, evolved) = (&*self.system, self.system.evolved());
        let coefficients = evolved..levels.first().map_or(fields.len(), |(auxiliary, _)| auxiliary.start);
        let groups = [coefficients, 0..evolved].into_iter().chain(levels.iter().map(|(fields, _)| fields.clone()));
        let mut walls = Vec::new();
        for (group, layers) in groups.flat_map(|group| [(group.clone(), 0..=0), (group, 1..=*radius as i32)]) {
            for (axis, side) in (0..6).map(|n| (n / 2, n % 2)).filter(|&(axis, _)| self.geometry.ends.bounded[axis]) {
                let (face, outwards) = (&faces[axis][side], [-1, 1][side]);
                let all = group.clone().flat_map(|field| layers.clone().map(move |layer| (field, outwards * layer)));
                let has_value = |field: usize| matches!(face[field], FieldCondition::Value(_));
                let targets: Vec<_> = all.filter(|&(field, distance)| distance != 0 || has_value(field)).collect();
                if !targets.is_empty() {
                    let values = TracedPass::new(precision, |point| self.wall_values(point, axis, face, &targets));
                    walls.push(WallPass { axis, layer: side * (self.geometry.points[axis] - 1), values, targets });
                }
            }
        }
        walls
    }

    /// The values of the `targets`, each a field and its signed distance from a `face` across `axis`.
    fn wall_values(&self, point: &Tracer, axis: usize, face: &[Condition], targets: &[(usize, i32)]) -> Vec<Trace> {
        let mut nodes = Lowering::new(self, point, StageTime::After);
        nodes.wraps = true;
        let value = |&(field, distance): &(usize, i32)| {
            let at = |distance: i32| point.load(field, [0, 1, 2].map(|other| i32::from(other == axis) * distance));
            match face[field] {
                FieldCondition::Value(id) if distance == 0 => nodes.value(id),
                FieldCondition::Gradient(ZERO) => at(-distance),
                FieldCondition::Gradient(id) => nodes.value(id).mul_add(Real::of((2 * distance).into()), at(-distance)),
                FieldCondition::Value(_) | FieldCondition::Extrapolate => at(0).mul_add(Real::of(2.0), -at(-distance)),
            }
        };
        targets.iter().map(value).collect()
    }
}

impl GridModel for Custom {
    fn fields(&self) -> Vec<&str> {
        self.system.fields()
    }

    fn schedule(&self, precision: Precision, with_speed: bool) -> StepSchedule {
        let phases = Stage::ALL.map(|stage| self.phase(stage, with_speed, precision));
        let boundaries = self.walls(precision).into_iter().map(GridBoundary::Wall).collect();
        let shape = FieldShape::new(self.fields().len(), precision, self.system.radius);
        StepSchedule::new(shape, phases.into(), boundaries)
    }

    fn parameters(&self) -> Parameters {
        let (Self { system, geometry, .. }, mut parameters) = (self, Parameters::default());
        operators::write_weights(geometry, system.radius, &mut parameters);
        system.uniforms.write_constants(&system.graph, &mut parameters);
        self.write_times([0.0; 2], &mut parameters);
        parameters
    }

    fn write_phase_parameters(&self, step: TimeStep, phase: usize, parameters: &mut Parameters) {
        let stage = Stage::ALL[phase];
        stage.write_weights(step.dt, parameters);
        self.write_times(stage.times(step), parameters);
    }

    fn speed(&self, precision: Precision) -> TracedPass {
        self.trace(&[self.system.speed.unwrap_or(ZERO)], precision)
    }

    fn stable_step(&self, cfl: f64, speed: f64) -> f64 {
        cfl / speed
    }
}

impl Equations for Custom {
    fn series(&self, precision: Precision) -> Diagnostics {
        let system = self.system.clone();
        let (terms, sources) = reduced_terms(&system);
        let (outputs, moments): (Vec<_>, _) = terms.into_iter().unzip();
        let (names, checked) = (system.columns.iter().map(|(name, _)| name.clone()).collect(), 3 * system.evolved());
        let finish = move |statistics: &[TermStatistics]| {
            let EquationSystem { graph, uniforms, columns, .. } = &*system;
            let mut values = graph.values.clone();
            for (id, node) in graph.nodes.iter().enumerate() {
                match (node, sources[id].map(|term| statistics[term])) {
                    (ExpressionNode::Time, Some(time)) => uniforms.advance(graph, time.max, &mut values),
                    (ExpressionNode::Reduction(Reduction::Min, _), Some(term)) => values[id] = term.min,
                    (ExpressionNode::Reduction(Reduction::Max, _), Some(term)) => values[id] = term.max,
                    (_, Some(term)) => values[id] = term.sum,
                    _ if graph.variation(id) != Variation::Reduced => {}
                    _ => values[id] = node.value(&values).unwrap_or(f64::NAN),
                }
            }
            columns.iter().map(|&(_, id)| values[id]).collect()
        };
        Diagnostics { terms: self.trace(&outputs, precision), moments, names, checked, finish: Box::new(finish) }
    }

    fn quantity(&self, name: &str, point: &Tracer) -> Result<[Trace; 2]> {
        let known = self.system.named.iter().map(|(name, size, components)| (name, (*size, components)));
        let (size, components) = find_quantity(name, known, "field or vector")?;
        let nodes = Lowering::new(self, point, StageTime::After);
        let add = |sum, &id| exp(nodes.value(id) + nodes.value(id)) + sum;
        Ok([nodes.value(size), components.iter().fold(Real::of(0.0), add)])
    }

    fn derived(&self, precision: Precision) -> Vec<(String, FieldTerm)> {
        let EquationSystem { named, fields, .. } = &*self.system;
        let term = |id: ExpressionId| FieldTerm::derived(self.trace(&[id], precision));
        let derived = named.iter().filter(|(name, ..)| !fields.contains(name));
        derived.map(|(name, id, _)| (name.clone(), term(*id))).collect()
    }

    /// The stability limit of typed equations is not known, so `time.cfl` is taken as it is.
    fn largest_cfl(&self) -> f64 {
        f64::INFINITY
    }
}

/// The terms that the series reduces, the time among them, and for each node the term that gives its value, if any.
fn reduced_terms(system: &EquationSystem) -> (Vec<(ExpressionId, SummedPower)>, Vec<Option<usize>>) {
    let mut terms = Vec::new();
    let term = |(id, node): (ExpressionId, &ExpressionNode)| {
        let wanted = match *node {
            ExpressionNode::Reduction(Reduction::Sum, [operand]) => (operand, SummedPower::Value),
            ExpressionNode::Reduction(_, [operand]) => (operand, SummedPower::Square),
            ExpressionNode::Time => (id, SummedPower::Value),
            _ => return None,
        };
        if !terms.contains(&wanted) {
            terms.push(wanted);
        }
        terms.iter().position(|&known| known == wanted)
    };
    let sources = system.graph.nodes.iter().enumerate().map(term).collect();
    (terms, sources)
}
