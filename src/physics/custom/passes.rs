//! The passes of a system: its stages, its auxiliary fields, its walls and what is reported of it.

use super::System;
use super::expressions::{Id, ZERO};
use super::lowering::Lowering;
use super::text::Condition;
use super::uniforms::Instant;
use crate::grid::runge_kutta::Stage;
use crate::grid::{FusedStencil, Geometry, Pass, Phase, Point, Traced, Wall};
use crate::math::elementary::exp;
use crate::math::{Precision, Real};
use std::sync::Arc;

/// One thing that a pass computes.
#[derive(Clone)]
pub enum Output {
    Node(Id),
    /// The sum of `exp(2 f)` over some nodes.
    ExpSquared(Vec<Id>),
    /// A field after a stage.
    Advanced(usize, Stage),
    /// The signal speed, which is offered rather than stored.
    Speed(Id),
    /// The value of a field on a face.
    OnFace(Id),
    /// That of the ghost at `distance` along `axis` from the face.
    Ghost {
        field: usize,
        condition: Condition<Id>,
        axis: usize,
        distance: i32,
    },
}

/// A system on a grid.
pub struct Placed {
    pub system: Arc<System>,
    pub geometry: Geometry,
}

struct Outputs<'a>(&'a Placed, &'a [Output]);

impl Pass for Outputs<'_> {
    fn evaluate<P: Point>(&self, point: &mut P) {
        let Self(Placed { system, geometry }, outputs) = *self;
        let is_stage = matches!(outputs[0], Output::Advanced(..));
        let mut nodes = Lowering::new(system, geometry, point, if is_stage { Instant::Before } else { Instant::After });
        nodes.wraps = matches!(outputs[0], Output::OnFace(_) | Output::Ghost { .. });
        let value = |output: &Output| match *output {
            Output::Node(id) | Output::Speed(id) | Output::OnFace(id) => nodes.value(id),
            Output::ExpSquared(ref ids) => {
                ids.iter().fold(Real::of(0.0), |sum, &id| exp(nodes.value(id) + nodes.value(id)) + sum)
            }
            Output::Advanced(field, stage) => stage.advance(point, field, nodes.value(system.rates[field])),
            Output::Ghost { field, condition, axis, distance } => {
                let at = |distance: i32| point.load(field, [0, 1, 2].map(|own| if own == axis { distance } else { 0 }));
                match condition {
                    Condition::Gradient(ZERO) => at(-distance),
                    Condition::Gradient(step) => {
                        nodes.value(step).mul_add(Real::of((2 * distance).into()), at(-distance))
                    }
                    Condition::Value(_) | Condition::Extrapolate => at(0).mul_add(Real::of(2.0), -at(-distance)),
                }
            }
        };
        let values: Vec<_> = outputs.iter().map(value).collect();
        for (number, (output, value)) in outputs.iter().zip(values).enumerate() {
            if let Output::Speed(_) = output { point.speed(value) } else { point.store(number, value) }
        }
    }
}

impl Placed {
    pub fn trace(&self, outputs: &[Output], precision: Precision) -> Traced {
        Traced::of(&Outputs(self, outputs), precision)
    }

    /// A Runge-Kutta stage: the update of the evolved fields, and then a stencil for each level of auxiliary fields.
    pub fn phase(&self, stage: Stage, with_speed: bool, precision: Precision) -> Phase {
        let speed = self.system.speed.filter(|_| with_speed && stage.is_last()).map(Output::Speed);
        let outputs: Vec<_> =
            (0..self.system.evolved()).map(|field| Output::Advanced(field, stage)).chain(speed).collect();
        let levels = self.system.levels.iter().map(|(fields, formulas)| {
            let outputs: Vec<_> = formulas.iter().copied().map(Output::Node).collect();
            FusedStencil::in_place(self.trace(&outputs, precision), fields.start)
        });
        Phase::of_stencils([FusedStencil::double_buffered(self.trace(&outputs, precision))].into_iter().chain(levels))
    }

    /// For the fields of each pass, first the values on all faces and then the ghosts, which may need those.
    pub fn walls(&self, precision: Precision) -> Vec<Wall> {
        let System { coefficients, levels, faces, radius, .. } = &*self.system;
        let groups = [coefficients.clone(), 0..self.system.evolved()];
        let groups = groups.into_iter().chain(levels.iter().map(|(fields, _)| fields.clone()));
        let bounded = (0..3).filter(|&axis| self.geometry.ends.bounded[axis]);
        let sides: Vec<_> = bounded.flat_map(|axis| [(axis, 0), (axis, 1)]).collect();
        let mut walls = Vec::new();
        for (group, distances) in groups.flat_map(|group| [(group.clone(), 0..=0), (group, 1..=*radius as i32)]) {
            for &(axis, side) in &sides {
                let output = |field: usize, distance: i32| {
                    let (condition, distance) =
                        (faces[axis][side][field], if side == 0 { -distance } else { distance });
                    let output = match condition {
                        _ if distance != 0 => Output::Ghost { field, condition, axis, distance },
                        Condition::Value(id) => Output::OnFace(id),
                        _ => return None,
                    };
                    Some((output, (field, distance)))
                };
                let all = group.clone().flat_map(|field| distances.clone().filter_map(move |m| output(field, m)));
                let (outputs, targets): (Vec<_>, Vec<_>) = all.unzip();
                if !outputs.is_empty() {
                    let layer = side * (self.geometry.points[axis] - 1);
                    walls.push(Wall { axis, layer, values: self.trace(&outputs, precision), targets });
                }
            }
        }
        walls
    }
}
