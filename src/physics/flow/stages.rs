//! The three stages of Shu and Osher's Runge-Kutta scheme (J. Comput. Phys. 77, 439, 1988).
//!
//! A stage is one pass for the viscous fluxes and one along each axis. The passes along the axes add their rates up in
//! a spare state, which the last of them turns into the stage's result. Of the three states, only state 0 outlasts a
//! step.

use super::Flow;
use super::conditions::{Condition, Face, Sponge};
use super::gas::{Components, ENERGY, FlowState, Gas, along, smaller};
use super::inviscid::Flux;
use super::local_grid::{LocalGrid, Spacing};
use super::viscous::{self, Gradients};
use crate::grid::{FusedStencil, GridPoint, SchedulePhase, TEMPORARY, TimeStep, TracedPass, Tracer, parameters};
use crate::math::{Precision, Real};
use std::array::from_fn;

/// Each stage's states: the one that it reads, the one in which it adds up its rates, and the one that it writes.
const ROLES: [[usize; 3]; 3] = [[0, 1, 1], [1, 2, 2], [2, 1, 0]];
/// The weight of each stage's Euler step in its result. The rest is the state at the start of the step.
const WEIGHTS: [f64; 3] = [1.0, 0.25, 2.0 / 3.0];
/// The times of the states that the stages read, and of the step's result, as fractions of the step.
const TIMES: [f64; 4] = [0.0, 1.0, 0.5, 1.0];

parameters! {
    pub struct Timing from Spacing::END => {
        dt,
        weight,
        /// The time of the state that the pass reads, and of the one that it writes.
        before,
        after,
    }
}

impl Timing<f64> {
    pub fn of_stage(step: TimeStep, stage: usize) -> Self {
        let time = |share: f64| if share == 1.0 { step.end } else { step.time + share * step.dt };
        Self { dt: step.dt, weight: WEIGHTS[stage], before: time(TIMES[stage]), after: time(TIMES[stage + 1]) }
    }
}

parameters! {
    pub struct BodyForce from Timing::END => {
        /// The force per volume along x that holds the mass flux.
        force,
    }
}

/// The part of a Runge-Kutta stage that differences the fluxes along one axis.
#[derive(Clone, Copy)]
struct AxisUpdate<'a> {
    flow: &'a Flow,
    stage: usize,
    axis: usize,
}

impl<'a> AxisUpdate<'a> {
    /// A stencil of three stages: the fluxes at the points, those at the faces, and the rates or the new state.
    fn stencil(self, with_speed: bool, precision: Precision) -> FusedStencil {
        let (Self { flow, stage, axis }, is_last) = (self, Some(self.axis) == self.flow.axes().last());
        let at_points = TracedPass::new(precision, |point| {
            let (flux, stored) = (self.flux(point), |number| point.load(flow.numbering.viscous + number, [0; 3]));
            let viscous = flow.settings.reynolds.map(|_| viscous::face_fluxes(flux.grid.area(axis, 0), stored));
            flux.at_point(Timing::read(point).dt).into_iter().chain(viscous.into_iter().flatten()).collect()
        });
        let at_faces = TracedPass::new(precision, |point| self.flux(point).at_face().into());
        let [anywhere, interior] = [false, true].map(|is_interior| {
            TracedPass::with_speed(precision, |point| {
                let flux = self.flux(point);
                let rates = self.rates(&flux, TEMPORARY + at_points.stores, is_interior);
                let Some(next) = is_last.then(|| self.advanced(point, rates)) else { return (rates.into(), None) };
                (next.fields().into(), (with_speed && stage == 2).then(|| flux.grid.limiting_rate(&next)))
            })
        });
        let result = flow.numbering.states[ROLES[stage][1 + usize::from(is_last)]];
        FusedStencil::staged(vec![at_points, at_faces, anywhere], axis, result).with_interior(interior, &flow.geometry)
    }

    fn flux(self, point: &'a Tracer) -> Flux<'a, Tracer> {
        let Self { flow, stage, axis } = self;
        let state = flow.numbering.states[ROLES[stage][0]];
        Flux { grid: LocalGrid { flow, point }, gas: Gas::read(point), state, axis }
    }

    /// The sum of the rates along this axis and the earlier ones. `faces` is the first temporary of the Euler fluxes at
    /// the faces, and follows the four viscous fluxes. A point that `is_interior` is not on a boundary face.
    fn rates<R: Real>(self, flux: &Flux<impl GridPoint<Real = R>>, faces: usize, is_interior: bool) -> Components<R> {
        let (Self { flow, axis, stage }, point, viscous) = (self, flux.grid.point, faces - 4);
        let inverse = flux.grid.inverse_volume(axis, 0);
        let fluxes = [-1, 0].map(|distance| from_fn(|n| point.load(faces + n, along(axis, distance))));
        let inviscid = flux.gain(fluxes, is_interior);
        let viscous_flux = |n: usize, distance| point.load(viscous + n - 1, along(axis, distance));
        let friction = |n| viscous::slope(flow.settings.radius(), |distance| viscous_flux(n, distance));
        let inviscid = if is_interior { inviscid } else { flux.balanced_at_exit(inviscid, friction) };
        from_fn(|n| {
            let mut gain = inviscid[n];
            if flow.settings.reynolds.is_some() && n > 0 {
                gain = gain + friction(n);
                let leak = (n == ENERGY && !is_interior).then(|| flux.leaked_heat(viscous_flux)).flatten();
                gain = leak.map_or(gain, |heat| gain - heat);
            }
            match flow.axes().next() == Some(axis) {
                true => inverse * gain,
                false => inverse.mul_add(gain, point.load(flow.numbering.states[ROLES[stage][1]] + n, [0; 3])),
            }
        })
    }

    /// The state after the stage, from the sum of all `rates`.
    fn advanced<R: Real>(self, point: &impl GridPoint<Real = R>, mut rates: Components<R>) -> FlowState<R> {
        let (gas, Timing { dt, weight, .. }) = (Gas::read(point), Timing::read(point));
        let load = |state: usize| FlowState::load(point, self.flow.numbering.states[state], [0; 3]);
        let states = [0, ROLES[self.stage][0]].map(load);
        if self.flow.settings.mass_flux.is_some() {
            let force = BodyForce::read(point).force;
            (rates[1], rates[ENERGY]) = (rates[1] + force, force.mul_add(states[1].velocity[0], rates[ENERGY]));
        }
        let [start, now] = states.map(|state| state.conserved(&gas));
        let conserved = from_fn(|n| match self.stage {
            0 => dt.mul_add(rates[n], now[n]),
            _ => weight.mul_add(dt.mul_add(rates[n], now[n] - start[n]), start[n]),
        });
        FlowState::from_conserved(conserved, &gas).checked()
    }
}

impl Flow {
    pub(super) fn stage_phase(&self, stage: usize, with_speed: bool, precision: Precision) -> SchedulePhase {
        let state = self.numbering.states[ROLES[stage][0]];
        let viscous = |_| {
            let fluxes = self.trace(precision, |grid| Gradients::new(grid, state).fluxes(&Gas::read(grid.point)));
            FusedStencil::in_place(fluxes, self.numbering.viscous)
        };
        let along = |axis| AxisUpdate { flow: self, stage, axis }.stencil(with_speed, precision);
        SchedulePhase::of_stencils(self.settings.reynolds.map(viscous).into_iter().chain(self.axes().map(along)))
    }
}

/// The boundary closures: how walls, outflows and sponges change the rates at the points on and near them.
impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// The cell's gain, which is its net inflow of mass, momentum and energy, from the Euler fluxes through its faces
    /// `below` and `above`. A point that `is_interior` is not on a boundary face.
    fn gain(&self, [below, above]: [Components<R>; 2], is_interior: bool) -> Components<R> {
        let is_across = |face: &Face| face.axis == self.axis;
        let mut gain = from_fn(|n| below[n] - above[n]);
        if !is_interior {
            for face in self.grid.flow.faces_with(Condition::is_solid).filter(is_across) {
                gain = self.in_half_cell(face, [above, below][face.side], gain);
            }
            gain = self.without_incoming(gain);
        }
        for face in self.grid.flow.faces_with(|_| true).filter(is_across) {
            if let Some(sponge) = &face.conditions.sponge {
                gain = self.with_sponge(gain, sponge, self.grid.distance(face));
            }
        }
        gain
    }

    /// Adds a sponge's relaxation to the `gain`. Its rate rises with the square of the depth into the sponge, and never
    /// exceeds that of the fastest wave, so the step stays stable.
    fn with_sponge(&self, gain: Components<R>, sponge: &Sponge, distance: R) -> Components<R> {
        let (state, points) = (self.state_at(0), sponge.points as f64);
        let depth = R::of(-1.0 / points).mul_add(distance, R::of(1.0)).larger(R::of(0.0));
        let fraction = smaller(R::of(sponge.strength / points) * depth * depth, R::of(1.0));
        let rate = fraction * self.grid.fastest(self.axis, &state);
        let wanted = self.grid.prescribed(&sponge.state, [0; 3], self.grid.time_before());
        let (present, wanted) = (state.conserved(&self.gas), wanted.conserved(&self.gas));
        from_fn(|n| R::select(distance.less(R::of(points)), rate.mul_add(wanted[n] - present[n], gain[n]), gain[n]))
    }
}
