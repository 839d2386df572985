//! The three stages of Shu and Osher's Runge-Kutta scheme (J. Comput. Phys. 77, 439, 1988).
//!
//! A stage is one pass for the viscous fluxes and one along each axis. Those add their rates up in a spare state,
//! which the last turns into the stage's result. So there are three states, of which the first lasts.

use super::Flow;
use super::gas::{Components, ENERGY, Gas, State, along};
use super::inviscid::Flux;
use super::space::{Space, Spacing};
use super::viscous::{self, Gradients};
use crate::grid::{FusedStencil, Pass, Phase, Point, Step, TEMPORARY, Traced, parameters};
use crate::math::{Precision, Real};
use std::array::from_fn;

/// By stage: the state that it reads, that in which it adds up its rates, and that which it writes.
const ROLES: [[usize; 3]; 3] = [[0, 1, 1], [1, 2, 2], [2, 1, 0]];
/// How far each goes from the first state towards its own Euler step.
const WEIGHTS: [f64; 3] = [1.0, 0.25, 2.0 / 3.0];
/// The times of the states that they read, and of the last one's result.
const TIMES: [f64; 4] = [0.0, 1.0, 0.5, 1.0];

parameters! {
    pub struct Timing from Spacing::END => {
        dt,
        weight,
        /// Of the state that the pass reads, and of that which it writes.
        now,
        time,
    }
}

impl Timing<f64> {
    pub fn of_stage(step: Step, stage: usize) -> Self {
        let [now, time] = [TIMES[stage], TIMES[stage + 1]]
            .map(|share| if share == 1.0 { step.end } else { step.time + share * step.dt });
        Self { dt: step.dt, weight: WEIGHTS[stage], now, time }
    }
}

parameters! {
    pub struct Drive from Timing::END => {
        /// Along x, per volume.
        force,
    }
}

/// What a stencil computes in one of its stages.
#[derive(Clone, Copy)]
enum Part {
    ViscousFluxes,
    AtPoints,
    AtFaces,
    Rates(Rates),
}

#[derive(Clone, Copy)]
struct Rates {
    /// The first temporary of the viscous fluxes, and that of the Euler fluxes at the faces.
    viscous: usize,
    faces: usize,
    /// Whether the point is known to lie on no bounded face.
    is_interior: bool,
}

#[derive(Clone, Copy)]
struct Evaluation<'a> {
    flow: &'a Flow,
    stage: usize,
    axis: usize,
    part: Part,
    with_speed: bool,
}

impl Pass for Evaluation<'_> {
    fn evaluate<P: Point>(&self, point: &mut P) {
        let Self { flow, axis, .. } = *self;
        let (state, gas) = (flow.slots.states[ROLES[self.stage][0]], Gas::read(point));
        let flux = Flux { space: Space { flow, point: &*point }, gas, state, axis };
        let outputs = match self.part {
            Part::ViscousFluxes => Gradients::new(&flux.space, state).fluxes(&gas),
            Part::AtPoints => {
                let stored = |number| point.load(flow.slots.viscous + number, [0; 3]);
                let viscous = flow.settings.reynolds.map(|_| viscous::through(flux.space.area(axis, 0), stored));
                flux.at_point(Timing::read(point).dt).into_iter().chain(viscous.into_iter().flatten()).collect()
            }
            Part::AtFaces => flux.at_face().into(),
            Part::Rates(rates) if Some(axis) != flow.axes().last() => self.rates(&flux, rates).into(),
            Part::Rates(rates) => {
                let next = self.advanced(point, self.rates(&flux, rates));
                if self.with_speed && self.stage == 2 {
                    let rate = flux.space.limiting_rate(&next);
                    point.speed(rate);
                }
                next.fields().into()
            }
        };
        outputs.into_iter().enumerate().for_each(|(output, value)| point.store(output, value));
    }
}

impl Evaluation<'_> {
    /// Those of this axis and the earlier ones.
    fn rates<R: Real>(
        &self,
        flux: &Flux<impl Point<Real = R>>,
        Rates { viscous, faces, is_interior }: Rates,
    ) -> Components<R> {
        let (Self { flow, axis, stage, .. }, point) = (*self, flux.space.point);
        let inverse = flux.space.inverse_volume(axis, 0);
        let fluxes = [-1, 0].map(|distance| from_fn(|n| point.load(faces + n, along(axis, distance))));
        let inviscid = flux.gain(fluxes, is_interior);
        let viscous_flux = |n: usize, distance| point.load(viscous + n - 1, along(axis, distance));
        let friction = |n| viscous::slope(flow.settings.radius(), |distance| viscous_flux(n, distance));
        let inviscid = if is_interior { inviscid } else { flux.balanced_at_exit(inviscid, friction) };
        from_fn(|n| {
            let mut gain = inviscid[n];
            if flow.settings.reynolds.is_some() && n > 0 {
                gain = gain + friction(n);
                if n == ENERGY
                    && !is_interior
                    && let Some(heat) = flux.leaked_heat(viscous_flux)
                {
                    gain = gain - heat;
                }
            }
            match flow.axes().next() == Some(axis) {
                true => inverse * gain,
                false => inverse.mul_add(gain, point.load(flow.slots.states[ROLES[stage][1]] + n, [0; 3])),
            }
        })
    }

    fn advanced<R: Real>(&self, point: &impl Point<Real = R>, mut rates: Components<R>) -> State<R> {
        let (gas, Timing { dt, weight, .. }) = (Gas::read(point), Timing::read(point));
        let states = [0, ROLES[self.stage][0]].map(|own| State::load(point, self.flow.slots.states[own], [0; 3]));
        if self.flow.settings.mass_flux.is_some() {
            let force = Drive::read(point).force;
            (rates[1], rates[ENERGY]) = (rates[1] + force, force.mul_add(states[1].velocity[0], rates[ENERGY]));
        }
        let [start, now] = states.map(|state| state.conserved(&gas));
        let conserved = from_fn(|n| match self.stage {
            0 => dt.mul_add(rates[n], now[n]),
            _ => weight.mul_add(dt.mul_add(rates[n], now[n] - start[n]), start[n]),
        });
        State::from_conserved(conserved, &gas).checked()
    }
}

impl Flow {
    pub(super) fn stage_phase(&self, stage: usize, with_speed: bool, precision: Precision) -> Phase {
        let [_, rates, result] = ROLES[stage].map(|state| self.slots.states[state]);
        let trace = |axis, part| Traced::of(&Evaluation { flow: self, stage, axis, part, with_speed }, precision);
        let viscous = |_| FusedStencil::in_place(trace(0, Part::ViscousFluxes), self.slots.viscous);
        let along = |axis| {
            let (points, faces) = (trace(axis, Part::AtPoints), trace(axis, Part::AtFaces));
            let (viscous, first_face) = (TEMPORARY + points.stores - 4, TEMPORARY + points.stores);
            let [last, interior] = [false, true]
                .map(|is_interior| trace(axis, Part::Rates(Rates { viscous, faces: first_face, is_interior })));
            let is_last = Some(axis) == self.axes().last();
            FusedStencil::staged(vec![points, faces, last], axis, if is_last { result } else { rates })
                .with_interior(interior, &self.geometry)
        };
        Phase::of_stencils(self.settings.reynolds.map(viscous).into_iter().chain(self.axes().map(along)))
    }
}
