//! Sets the points of boundary faces, and the ghosts beyond them, from the boundary conditions.

use super::Flow;
use super::conditions::{Condition, Face};
use super::gas::{COMPONENTS, FlowState, along};
use super::local_grid::LocalGrid;
use super::settings::GridKind;
use super::sparse::SparseVector;
use super::viscous::{self, FLUXES, STRESSES};
use crate::grid::{GridPoint, TracedPass, WallPass};
use crate::math::{Precision, Real};
use std::array::from_fn;

/// The tasks that set the boundaries of a state, in order. Each is done for all faces before the next begins.
const TASKS: [BoundaryTask; 3] = [BoundaryTask::Shocks, BoundaryTask::FacePoints, BoundaryTask::Ghosts];

#[derive(Clone, Copy, PartialEq)]
enum BoundaryTask {
    /// Corrects the points of an outflow that a shock passes.
    Shocks,
    FacePoints,
    Ghosts,
}

impl BoundaryTask {
    fn applies_to(self, condition: &Condition) -> bool {
        match self {
            Self::Shocks => condition.is_outflow(),
            Self::FacePoints => condition.is_solid() || matches!(condition, Condition::Inflow { .. }),
            Self::Ghosts => true,
        }
    }
}

/// The grid line that ends at a point of a boundary face.
pub struct BoundaryLine<'a, P> {
    pub grid: LocalGrid<'a, P>,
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
        FlowState::load(self.grid.point, self.first, self.offset(depth))
    }

    pub fn time(&self) -> R {
        self.grid.time_after()
    }

    pub fn outward_normal(&self) -> SparseVector<R> {
        let normal = self.grid.area(self.axis, 0).unit();
        if self.side == 0 { normal.times(R::of(-1.0)) } else { normal }
    }

    /// The values that a `task` sets on the `face`, or this many points `beyond` it, for the chosen `fields`.
    fn values(&self, face: Face, task: BoundaryTask, fields: &[usize], beyond: i32) -> Vec<R> {
        self.grid.choose(face, [0; 3], self.time(), |condition| {
            let all = match self.first == self.grid.flow.numbering.viscous {
                true => self.ghost_fluxes(condition, beyond).to_vec(),
                false if task.applies_to(condition) => self.boundary_state(condition, beyond).fields().to_vec(),
                false => self.state(0).fields().to_vec(),
            };
            fields.iter().map(|&field| all[field]).collect()
        })
    }

    /// The state on the face, or this many points `beyond` it.
    fn boundary_state(&self, condition: &Condition, beyond: i32) -> FlowState<R> {
        match (condition, beyond) {
            (Condition::Inflow { state, turbulence }, _) => {
                let mean = self.grid.prescribed(state, self.offset(-beyond), self.time());
                let given = turbulence.as_ref().map_or(mean, |eddies| eddies.added_to(mean, &self.grid));
                self.at_inlet(given, beyond)
            }
            (Condition::Extrapolation, _) => self.state(0),
            (Condition::FarField(free_stream), _) => self.far_field_ghost(free_stream, beyond),
            (Condition::Outflow { .. }, 0) => self.behind_shock(),
            (Condition::Outflow { .. }, _) => self.extrapolated(beyond),
            (Condition::Symmetry, 0) => self.on_solid(None),
            (Condition::Symmetry, _) => self.slip_ghost(beyond, false),
            (Condition::Wall(wall), 0) => self.on_solid(Some(wall)),
            (Condition::Wall(wall), _) if wall.slips => self.slip_ghost(beyond, !wall.is_at_rest()),
            (Condition::Wall(wall), _) => self.no_slip_ghost(beyond, wall.is_isothermal()),
        }
    }

    /// The viscous fluxes at a ghost, which have the symmetry that the ghosts of the state give them.
    fn ghost_fluxes(&self, condition: &Condition, beyond: i32) -> [R; FLUXES] {
        let [on_face, image]: [[R; FLUXES]; 2] =
            [0, beyond].map(|depth| from_fn(|number| self.grid.point.load(self.first + number, self.offset(depth))));
        match condition {
            Condition::Wall(wall) if wall.is_isothermal() => image,
            Condition::Wall(_) => {
                from_fn(|n| if n < STRESSES.len() { image[n] } else { on_face[n].mul_add(R::of(2.0), -image[n]) })
            }
            Condition::Symmetry => {
                let normal = self.grid.wall_normal(self.axis, self.side);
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
    /// The boundary faces that have a part whose condition passes a `test`.
    pub(super) fn faces_with(&self, test: impl Fn(&Condition) -> bool) -> impl Iterator<Item = Face<'_>> {
        let bounded = (0..6).map(|n| (n / 2, n % 2)).filter(|&(axis, _)| self.geometry.ends.bounded[axis]);
        let ends = |axis: usize| self.settings.faces[axis].as_ref().expect("it is bounded");
        let faces = bounded.map(move |(axis, side)| Face { conditions: &ends(axis)[side], axis, side });
        faces.filter(move |face| face.conditions.has(&test))
    }

    /// The boundary passes of each of the three states, and then those of the viscous fluxes.
    pub(super) fn walls(&self, precision: Precision) -> Vec<WallPass> {
        let viscous = self.numbering.viscous;
        let tasks = |first| TASKS.map(|task| (first, task));
        let states = self.numbering.states.into_iter().flat_map(tasks);

        let mut walls = Vec::new();
        for (first, task) in states.chain(self.settings.reynolds.map(|_| (viscous, BoundaryTask::Ghosts))) {
            let mut faces: Vec<_> = self.faces_with(|condition| task.applies_to(condition)).collect();
            // Where a wall meets another face, the wall is applied last.
            faces.sort_unstable_by_key(|face| (face.conditions.has(Condition::is_wall), face.axis, face.side));
            for face @ Face { axis, side, .. } in faces {
                let fields: Vec<_> = match self.settings.grid_kind {
                    _ if first != viscous => (0..COMPONENTS).collect(),
                    GridKind::Rectilinear { .. } => viscous::fluxes_along(axis).into(),
                    GridKind::Curved { .. } => (0..FLUXES).collect(),
                };
                // Layer 0 is the face, and the ghosts count outwards from 1.
                let layers = if task == BoundaryTask::Ghosts { 1..=self.settings.depth() as i32 } else { 0..=0 };
                let distances = layers.clone().map(|beyond| if side == 0 { -beyond } else { beyond });
                let targets = distances.flat_map(|distance| fields.iter().map(move |field| (first + field, distance)));
                let values = TracedPass::new(precision, |point| {
                    let line = BoundaryLine { grid: LocalGrid { flow: self, point }, axis, side, first };
                    layers.flat_map(|beyond| line.values(face, task, &fields, beyond)).collect()
                });
                let layer = side * (self.geometry.points[axis] - 1);
                walls.push(WallPass { axis, layer, values, targets: targets.collect() });
            }
        }
        walls
    }
}
