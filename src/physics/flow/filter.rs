//! The shock filter of Bogey, de Cacqueray and Bailly, J. Comput. Phys. 228, 1447 (2009). It is conservative, and acts
//! along one axis after another where its sensor finds short waves in the pressure.

use super::gas::{COMPONENTS, FlowState, Gas, along, weighted};
use super::space::LocalGrid;
use super::stages::Timing;
use super::{Condition, FaceConditions, Flow};
use crate::grid::{FusedStencil, GridOperation, GridPoint, SchedulePhase, TEMPORARY, TimeStep, TracedPass};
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
    pub place: Formula,
}

impl Filter {
    pub(super) fn follows(&self, step: TimeStep) -> bool {
        (step.number + 1).is_multiple_of(self.steps) && step.end <= self.end
    }

    /// The filter's flux through the face above the point along `axis`, from the temporaries of the points.
    fn flux<R: Real>(&self, space: &LocalGrid<impl GridPoint<Real = R>>, axis: usize) -> Vec<R> {
        let temporary = |number, distance| space.point.load(number, along(axis, distance));
        let share = |centre: i32| {
            let pressure = |distance| temporary(PRESSURE, centre + distance);
            let bend = |at: i32| R::of(0.25) * (pressure(at) + pressure(at) - (pressure(at - 1) + pressure(at + 1)));
            let [below, above] = [-1, 1].map(|side| bend(0) - bend(side));
            let sensor = R::of(0.5) * below.mul_add(below, above * above) / (pressure(0) * pressure(0));
            let share = (R::of(1.0) - R::of(self.threshold) / (sensor + R::of(1e-16))).larger(R::of(0.0));
            let place = space.value(&self.place, along(axis, centre), Timing::read(space.point).time);
            R::select(R::of(0.0).less(place.abs()), share, R::of(0.0))
        };
        // The flux scales with the smaller of the two cells.
        let inverse = space.inverse_volume(axis, 0).larger(space.inverse_volume(axis, 1));
        let rate = R::of(0.5 * self.strength) * (share(0) + share(1)) / inverse;
        let fall = |n, apart: i32| temporary(TEMPORARY + n, 1 - apart) - temporary(TEMPORARY + n, apart);
        (0..COMPONENTS).map(|n| rate * weighted(WEIGHTS.into_iter().zip([fall(n, 1), fall(n, 2)]))).collect()
    }
}

/// The state after the filter's fluxes along `axis` have acted on it.
fn filtered<R: Real>(space: &LocalGrid<impl GridPoint<Real = R>>, axis: usize) -> Vec<R> {
    let (point, time) = (space.point, Timing::read(space.point).time);
    // Nothing passes a solid face, whose point has half a cell.
    let is_solid =
        |&(face, across, _): &(&FaceConditions, usize, usize)| across == axis && face.has(Condition::is_solid);
    let gain = |n| {
        let [below, above] = [-1, 0].map(|distance| point.load(FLUX + n, along(axis, distance)));
        space.flow.faces().filter(is_solid).fold(below - above, |gain, (face, _, side)| {
            let is_here = face.holds(Condition::is_solid, space, time, space.distance(axis, side));
            R::select(is_here, R::of(2.0) * [-above, below][side], gain)
        })
    };
    let conserved = from_fn(|n| space.inverse_volume(axis, 0).mul_add(gain(n), point.load(TEMPORARY + n, [0; 3])));
    FlowState::from_conserved(conserved, &Gas::read(point)).checked().fields().into()
}

impl Flow {
    /// One stencil per filtered axis. Each reads one of the states and writes the next, and the last writes the first.
    pub(super) fn filter_phase(&self, filter: &Filter, precision: Precision) -> SchedulePhase {
        let (axes, states) = (self.axes().filter(|&axis| filter.axes[axis]).collect::<Vec<_>>(), self.slots.states);
        let count = axes.len().max(2);
        let mut operations = Vec::new();
        for (number, state) in states.into_iter().take(count).enumerate() {
            let stages = if let Some(&axis) = axes.get(number) {
                let at_points = TracedPass::new(precision, |point| {
                    let (gas, state) = (Gas::read(point), FlowState::load(point, state, [0; 3]));
                    state.conserved(&gas).into_iter().chain([state.pressure(&gas)]).collect()
                });
                let fluxes = self.trace(precision, |space| filter.flux(space, axis));
                vec![at_points, fluxes, self.trace(precision, |space| filtered(space, axis))]
            } else {
                // The result of a lone axis is copied back, with the values that boundary conditions set on the faces.
                operations.extend((number > 0).then(|| GridOperation::Boundary(state..state + COMPONENTS)));
                vec![TracedPass::new(precision, |point| FlowState::load(point, state, [0; 3]).fields().into())]
            };
            let (axis, result) = (axes.get(number).copied().unwrap_or(0), states[(number + 1) % count]);
            operations.push(GridOperation::Stencil(FusedStencil::staged(stages, axis, result)));
        }
        SchedulePhase { operations, is_optional: true }
    }
}
