//! The shock filter of Bogey, de Cacqueray and Bailly, J. Comput. Phys. 228, 1447 (2009). It is conservative, and acts
//! along one axis after another where the pressure is rough.

use super::gas::{COMPONENTS, Gas, State, along, weighted};
use super::space::Space;
use super::stages::Timing;
use super::{Condition, Face, Flow};
use crate::grid::{FusedStencil, GridOperation, Pass, Phase, Point, Step, TEMPORARY, Traced};
use crate::math::formula::Formula;
use crate::math::{Precision, Real};
use std::array::from_fn;

/// Of the differences across a face, between the nearest points and between the next.
const WEIGHTS: [f64; 2] = [0.210383, -0.039617];
/// The temporaries: a point's conserved state and its pressure, and the flux at its face.
const PRESSURE: usize = TEMPORARY + COMPONENTS;
const FLUX: usize = PRESSURE + 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Filter {
    /// It acts after every so many steps, up to the time `end`.
    pub steps: u64,
    pub end: f64,
    pub strength: f64,
    pub threshold: f64,
    pub axes: [bool; 3],
    /// Where this is not 0.
    pub place: Formula,
}

impl Filter {
    pub(super) fn follows(&self, step: Step) -> bool {
        (step.number + 1).is_multiple_of(self.steps) && step.end <= self.end
    }
}

#[derive(Clone, Copy)]
enum Part {
    Points,
    Flux,
    Update,
    /// Of a lone axis' result, back to the state that lasts.
    Copy,
}

#[derive(Clone, Copy)]
struct Evaluation<'a> {
    flow: &'a Flow,
    filter: &'a Filter,
    axis: usize,
    /// The first field of the state that it reads.
    state: usize,
    part: Part,
}

impl Pass for Evaluation<'_> {
    fn evaluate<P: Point>(&self, point: &mut P) {
        let outputs = self.outputs(&Space { flow: self.flow, point: &*point });
        outputs.into_iter().enumerate().for_each(|(output, value)| point.store(output, value));
    }
}

impl Evaluation<'_> {
    fn outputs<R: Real>(&self, space: &Space<impl Point<Real = R>>) -> Vec<R> {
        let (Self { filter, axis, .. }, point, gas) = (*self, space.point, Gas::read(space.point));
        let state = |distance| State::load(point, self.state, along(axis, distance));
        let temporary = |number, distance| point.load(number, along(axis, distance));
        match self.part {
            Part::Points => state(0).conserved(&gas).into_iter().chain([state(0).pressure(&gas)]).collect(),
            Part::Flux => {
                let share = |centre: i32| {
                    let pressure = |distance| temporary(PRESSURE, centre + distance);
                    let bend =
                        |at: i32| R::of(0.25) * (pressure(at) + pressure(at) - (pressure(at - 1) + pressure(at + 1)));
                    let [below, above] = [-1, 1].map(|side| bend(0) - bend(side));
                    let sensor = R::of(0.5) * below.mul_add(below, above * above) / (pressure(0) * pressure(0));
                    let share = (R::of(1.0) - R::of(filter.threshold) / (sensor + R::of(1e-16))).larger(R::of(0.0));
                    let place = space.value(&filter.place, along(axis, centre), Timing::read(point).time);
                    R::select(R::of(0.0).less(place.abs()), share, R::of(0.0))
                };
                // The smaller of the two cells sets the pace.
                let inverse = space.inverse_volume(axis, 0).larger(space.inverse_volume(axis, 1));
                let rate = R::of(0.5 * filter.strength) * (share(0) + share(1)) / inverse;
                let fall = |n, apart: i32| temporary(TEMPORARY + n, 1 - apart) - temporary(TEMPORARY + n, apart);
                (0..COMPONENTS).map(|n| rate * weighted(WEIGHTS.into_iter().zip([fall(n, 1), fall(n, 2)]))).collect()
            }
            Part::Update => {
                // Nothing passes a solid face, whose point has half a cell.
                let solid = |(face, own, _): &(&Face, usize, usize)| *own == axis && face.has(Condition::is_solid);
                let gain = |n| {
                    let [below, above] = [-1, 0].map(|distance| temporary(FLUX + n, distance));
                    self.flow.faces().filter(solid).fold(below - above, |gain, (face, _, side)| {
                        let time = Timing::read(point).time;
                        let is_here = face.holds(Condition::is_solid, space, time, space.distance(axis, side));
                        R::select(is_here, R::of(2.0) * [-above, below][side], gain)
                    })
                };
                let conserved =
                    from_fn(|n| space.inverse_volume(axis, 0).mul_add(gain(n), temporary(TEMPORARY + n, 0)));
                State::from_conserved(conserved, &gas).checked().fields().into()
            }
            Part::Copy => state(0).fields().into(),
        }
    }
}

impl Flow {
    /// One stencil per filtered axis. Each reads one of the states and writes the next, and the last writes the first.
    pub(super) fn filter_phase(&self, filter: &Filter, precision: Precision) -> Phase {
        let (axes, states) = (self.axes().filter(|&axis| filter.axes[axis]).collect::<Vec<_>>(), self.slots.states);
        let count = axes.len().max(2);
        let mut operations = Vec::new();
        for (number, state) in states.into_iter().take(count).enumerate() {
            let (axis, parts) = match axes.get(number) {
                Some(&axis) => (axis, &[Part::Points, Part::Flux, Part::Update][..]),
                None => {
                    // The copy reads no ghosts, but it takes the values that the boundary conditions set on the faces.
                    operations.extend((number > 0).then(|| GridOperation::Boundary(state..state + COMPONENTS)));
                    (0, &[Part::Copy][..])
                }
            };
            let trace = |&part: &Part| Traced::of(&Evaluation { flow: self, filter, axis, state, part }, precision);
            let stages = parts.iter().map(trace).collect();
            operations.push(GridOperation::Stencil(FusedStencil::staged(stages, axis, states[(number + 1) % count])));
        }
        Phase { operations, is_optional: true }
    }
}
