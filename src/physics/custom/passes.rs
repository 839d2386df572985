//! The passes of typed equations: their stages, their auxiliary fields and their walls.

use super::expressions::{ExpressionId, ZERO};
use super::faces::Condition;
use super::lowering::Lowering;
use super::text::FieldCondition;
use super::uniforms::StageTime;
use super::{Custom, EquationSystem};
use crate::codegen::trace::Trace;
use crate::grid::runge_kutta::Stage;
use crate::grid::{FusedStencil, GridPoint, SchedulePhase, TracedPass, Tracer, WallPass};
use crate::math::{Precision, Real};

impl Custom {
    /// Traces the pass that stores the values of the nodes with these `ids`, from the fields as a stage leaves them.
    pub(super) fn trace(&self, ids: &[ExpressionId], precision: Precision) -> TracedPass {
        TracedPass::new(precision, |point| {
            let nodes = Lowering::new(self, point, StageTime::After);
            ids.iter().map(|&id| nodes.value(id)).collect()
        })
    }

    /// A Runge-Kutta stage: the update of the evolved fields, and then a stencil for each level of auxiliary fields.
    pub(super) fn phase(&self, stage: Stage, with_speed: bool, precision: Precision) -> SchedulePhase {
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
    pub(super) fn walls(&self, precision: Precision) -> Vec<WallPass> {
        let EquationSystem { coefficients, levels, faces, radius, .. } = &*self.system;
        let groups = [coefficients.clone(), 0..self.system.evolved()];
        let groups = groups.into_iter().chain(levels.iter().map(|(fields, _)| fields.clone()));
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
