//! Sets the points of bounded faces, and the ghosts beyond them, which continue the flow.

use super::Flow;
use super::conditions::{Condition, FaceConditions};
use super::gas::{COMPONENTS, FlowState, along};
use super::settings::Form;
use super::space::LocalGrid;
use super::sparse::SparseVector;
use super::stages::Timing;
use super::viscous::{self, FLUXES, STRESSES};
use crate::grid::{GridPoint, TracedPass, WallPass};
use crate::math::{Precision, Real};
use std::array::from_fn;
use std::ops::RangeInclusive;

/// The boundary tasks of a state, in the order in which each is done for all faces.
#[derive(Clone, Copy, PartialEq)]
enum Task {
    /// Corrects the points of an outflow that a shock passes.
    Shocks,
    /// Sets the points of the face.
    Face,
    Ghosts,
}

impl Task {
    /// The layers that the task sets: 0 is the face, and the `ghosts` count outwards from 1.
    fn layers(self, ghosts: usize) -> RangeInclusive<i32> {
        if self == Self::Ghosts { 1..=ghosts as i32 } else { 0..=0 }
    }

    fn applies_to(self, condition: &Condition) -> bool {
        match self {
            Self::Shocks => condition.is_outflow(),
            Self::Face => condition.is_solid() || matches!(condition, Condition::Inflow { .. }),
            Self::Ghosts => true,
        }
    }
}

/// The grid line that ends at a point of a bounded face.
pub struct BoundaryLine<'a, P> {
    pub space: LocalGrid<'a, P>,
    pub axis: usize,
    /// 0 for the low face, and 1 for the high one.
    pub side: usize,
    /// The first field of a state, or of the viscous fluxes.
    first: usize,
}

impl<R: Real, P: GridPoint<Real = R>> BoundaryLine<'_, P> {
    /// The offset of the point at a `depth` inside the face. Ghosts have negative depths.
    pub fn offset(&self, depth: i32) -> [i32; 3] {
        along(self.axis, if self.side == 0 { depth } else { -depth })
    }

    pub fn state(&self, depth: i32) -> FlowState<R> {
        FlowState::load(self.space.point, self.first, self.offset(depth))
    }

    pub fn time(&self) -> R {
        Timing::read(self.space.point).time
    }

    pub fn outward_normal(&self) -> SparseVector<R> {
        let normal = self.space.area(self.axis, 0).unit();
        if self.side == 0 { normal.times(R::of(-1.0)) } else { normal }
    }

    /// The values that a `task` sets on the `face`, or this many points `beyond` it, for the chosen `fields`.
    fn values(&self, face: &FaceConditions, task: Task, fields: &[usize], beyond: i32) -> Vec<R> {
        face.choose(&self.space, self.time(), |condition| {
            let all = match self.first == self.space.flow.slots.viscous {
                true => self.ghost_fluxes(condition, beyond).to_vec(),
                false if task.applies_to(condition) => self.filled(condition, beyond).fields().to_vec(),
                false => self.state(0).fields().to_vec(),
            };
            fields.iter().map(|&field| all[field]).collect()
        })
    }

    /// The state on the face, or this many points `beyond` it.
    fn filled(&self, condition: &Condition, beyond: i32) -> FlowState<R> {
        match (condition, beyond) {
            (Condition::Inflow { state, turbulence }, _) => {
                let mean = state.state(&self.space, self.offset(-beyond), self.time());
                let given = turbulence.as_ref().map_or(mean, |eddies| eddies.added_to(mean, &self.space, self.time()));
                self.at_inlet(given, beyond)
            }
            (Condition::Extrapolation, _) => self.state(0),
            (Condition::FarField { free_stream }, _) => self.far_field_ghost(free_stream, beyond),
            (Condition::Outflow { .. }, 0) => self.behind_shock(),
            (Condition::Outflow { .. }, _) => self.extrapolated(beyond),
            (Condition::Symmetry, 0) => self.on_solid(None),
            (Condition::Symmetry, _) => self.slip_ghost(beyond, false),
            (Condition::Wall(wall), 0) => self.on_solid(Some(wall)),
            (Condition::Wall(wall), _) if wall.slips => self.slip_ghost(beyond, !wall.is_at_rest()),
            (Condition::Wall(wall), _) => self.no_slip_ghost(beyond, wall.is_isothermal()),
        }
    }

    /// The viscous fluxes have the symmetry that the ghosts of the state give them.
    fn ghost_fluxes(&self, condition: &Condition, beyond: i32) -> [R; FLUXES] {
        let [on_face, image]: [[R; FLUXES]; 2] =
            [0, beyond].map(|depth| from_fn(|number| self.space.point.load(self.first + number, self.offset(depth))));
        match condition {
            Condition::Wall(wall) if wall.is_isothermal() => image,
            Condition::Wall(_) => {
                from_fn(|n| if n < STRESSES.len() { image[n] } else { on_face[n].mul_add(R::of(2.0), -image[n]) })
            }
            Condition::Symmetry => {
                let normal = self.space.wall_normal(self.axis, self.side);
                let [x, y, z, energy]: [[R; 3]; 4] =
                    from_fn(|n| normal.mirrored(from_fn(|axis| image[viscous::fluxes_along(axis)[n]])));
                let stress = |&[i, j]: &[usize; 2]| normal.mirrored([x[j], y[j], z[j]])[i];
                from_fn(|n| STRESSES.get(n).map_or_else(|| energy[n - STRESSES.len()], stress))
            }
            _ => on_face,
        }
    }
}

impl Flow {
    /// Each bounded face, with its axis and its side.
    pub(super) fn faces(&self) -> impl Iterator<Item = (&FaceConditions, usize, usize)> {
        let bounded = (0..6).map(|n| (n / 2, n % 2)).filter(|&(axis, _)| self.geometry.ends.bounded[axis]);
        bounded.map(|(axis, side)| (&self.settings.faces[axis].as_ref().expect("it is bounded")[side], axis, side))
    }

    /// The walls of each state, with the values on all faces before the ghosts, and then those of the viscous fluxes.
    pub(super) fn walls(&self, precision: Precision) -> Vec<WallPass> {
        let viscous = self.slots.viscous;
        let tasks = |first| [Task::Shocks, Task::Face, Task::Ghosts].map(|task| (first, task));
        let states = self.slots.states.into_iter().flat_map(tasks);
        let mut faces: Vec<_> = self.faces().collect();
        // Where a wall meets another face, the wall is applied last.
        faces.sort_by_key(|(face, ..)| face.has(Condition::is_wall));
        let mut walls = Vec::new();
        for (first, task) in states.chain(self.settings.reynolds.map(|_| (viscous, Task::Ghosts))) {
            for &(face, axis, side) in
                faces.iter().filter(|(face, ..)| face.has(|condition| task.applies_to(condition)))
            {
                let fields: Vec<_> = match self.settings.form {
                    _ if first != viscous => (0..COMPONENTS).collect(),
                    Form::Rectilinear { .. } => viscous::fluxes_along(axis).into(),
                    Form::Curved { .. } => (0..FLUXES).collect(),
                };
                let layers = task.layers(self.settings.depth());
                let distances = layers.clone().map(|beyond| if side == 0 { -beyond } else { beyond });
                let targets = distances.flat_map(|distance| fields.iter().map(move |field| (first + field, distance)));
                let values = TracedPass::new(precision, |point| {
                    let line = BoundaryLine { space: LocalGrid { flow: self, point }, axis, side, first };
                    layers.flat_map(|beyond| line.values(face, task, &fields, beyond)).collect()
                });
                walls.push(WallPass {
                    axis,
                    layer: side * (self.geometry.points[axis] - 1),
                    values,
                    targets: targets.collect(),
                });
            }
        }
        walls
    }
}
