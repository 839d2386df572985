//! The shock filter of Bogey, de Cacqueray and Bailly, J. Comput. Phys. 228, 1447 (2009). It is conservative, and acts
//! along one axis after another where its sensor finds short waves in the pressure.

use super::gas::{COMPONENTS, FlowState, Gas, along, weighted};
use super::local_grid::LocalGrid;
use super::{Condition, Flow};
use crate::grid::{FusedStencil, GridOperation, GridPoint, SchedulePhase, TEMPORARY, TracedPass};
use crate::math::formula::Formula;
use crate::math::{Precision, Real};
use std::array::from_fn;

/// The weights of the differences across a face: between the nearest points, and between the next ones.
const WEIGHTS: [f64; 2] = [0.210383, -0.039617];
/// The temporaries: a point's conserved state and its pressure, and the flux at its face.
const PRESSURE: usize = TEMPORARY + COMPONENTS;
const FLUX: usize = PRESSURE + 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// The filter acts at each multiple of this many steps, up to the time `end`.
    pub steps: u64,
    pub end: f64,
    pub strength: f64,
    pub threshold: f64,
    pub axes: [bool; 3],
    /// The filter acts where this formula is not 0.
    pub region: Formula,
}

impl Filter {
    /// The filter's flux through the face above the point along `axis`, from the temporaries of the points.
    fn flux<R: Real>(&self, grid: &LocalGrid<impl GridPoint<Real = R>>, axis: usize) -> Vec<R> {
        let temporary = |number, distance| grid.point.load(number, along(axis, distance));
        let activation = |centre: i32| {
            let pressure = |distance| temporary(PRESSURE, centre + distance);
            let curvature =
                |at: i32| R::of(0.25) * (pressure(at) + pressure(at) - (pressure(at - 1) + pressure(at + 1)));
            let [below, above] = [-1, 1].map(|side| curvature(0) - curvature(side));
            let sensor = R::of(0.5) * below.mul_add(below, above * above) / (pressure(0) * pressure(0));
            let activation = (R::of(1.0) - R::of(self.threshold) / (sensor + R::of(1e-16))).larger(R::of(0.0));
            let region = grid.value(&self.region, along(axis, centre), grid.time_after());
            R::select(R::of(0.0).less(region.abs()), activation, R::of(0.0))
        };
        // The flux scales with the smaller of the two cells.
        let inverse = grid.inverse_volume(axis, 0).larger(grid.inverse_volume(axis, 1));
        let rate = R::of(0.5 * self.strength) * (activation(0) + activation(1)) / inverse;
        let jump = |n, apart: i32| temporary(TEMPORARY + n, 1 - apart) - temporary(TEMPORARY + n, apart);
        (0..COMPONENTS).map(|n| rate * weighted(WEIGHTS.into_iter().zip([jump(n, 1), jump(n, 2)]))).collect()
    }
}

/// The state after the filter's fluxes along `axis` have acted on it.
fn filtered<R: Real>(grid: &LocalGrid<impl GridPoint<Real = R>>, axis: usize) -> Vec<R> {
    let (point, time) = (grid.point, grid.time_after());
    // Nothing passes a solid face, whose point has half a cell.
    let solid_faces = || grid.flow.faces_with(Condition::is_solid).filter(|face| face.axis == axis);
    let gain = |n| {
        let [below, above] = [-1, 0].map(|distance| point.load(FLUX + n, along(axis, distance)));
        solid_faces().fold(below - above, |gain, face| {
            R::select(grid.lies_on(face, Condition::is_solid, time), R::of(2.0) * [-above, below][face.side], gain)
        })
    };
    let conserved = from_fn(|n| grid.inverse_volume(axis, 0).mul_add(gain(n), point.load(TEMPORARY + n, [0; 3])));
    FlowState::from_conserved(conserved, &Gas::read(point)).checked().fields().into()
}

impl Flow {
    /// One stencil per filtered axis. Each reads a state and writes the next one, and the last writes the first state.
    pub(super) fn filter_phase(&self, filter: &Filter, precision: Precision) -> SchedulePhase {
        let (axes, states) = (self.axes().filter(|&axis| filter.axes[axis]).collect::<Vec<_>>(), self.numbering.states);
        let count = axes.len().max(2);
        let mut operations = Vec::new();
        for (number, state) in states.into_iter().take(count).enumerate() {
            let stages = if let Some(&axis) = axes.get(number) {
                let at_points = TracedPass::new(precision, |point| {
                    let (gas, state) = (Gas::read(point), FlowState::load(point, state, [0; 3]));
                    state.conserved(&gas).into_iter().chain([state.pressure(&gas)]).collect()
                });
                let fluxes = self.trace(precision, |grid| filter.flux(grid, axis));
                vec![at_points, fluxes, self.trace(precision, |grid| filtered(grid, axis))]
            } else {
                // With one axis, the result is copied back into the first state, after its boundary conditions are set.
                operations.extend((number > 0).then(|| GridOperation::Boundary(state..state + COMPONENTS)));
                vec![TracedPass::new(precision, |point| FlowState::load(point, state, [0; 3]).fields().into())]
            };
            let (axis, result) = (axes.get(number).copied().unwrap_or(0), states[(number + 1) % count]);
            operations.push(GridOperation::Stencil(FusedStencil::staged(stages, axis, result)));
        }
        SchedulePhase { operations, is_optional: true }
    }
}
