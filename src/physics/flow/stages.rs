//! A step: the three stages of Shu and Osher's Runge-Kutta scheme (J. Comput. Phys. 77, 439, 1988).
//!
//! A stage is one pass for the viscous fluxes and one along each axis. Those add their rates up in a spare state,
//! which the last turns into the stage's result. So there are three states, of which the first lasts.

use super::Flow;
use super::gas::{COMPONENTS, Components, Gas, State, along};
use super::inviscid::Flux;
use super::settings::Variants;
use super::viscous::{self, Gradients};
use crate::grid::chain::{Link, TEMPORARY};
use crate::grid::{Parameters, Pass, Point, Step, Traced, parameters};
use crate::math::{Precision, Real};
use std::array::from_fn;

/// The first fields of the three states, and of the viscous fluxes.
pub const STATES: [usize; 3] = [0, COMPONENTS, 2 * COMPONENTS];
pub const VISCOUS: usize = 3 * COMPONENTS;

/// By stage: the state that it reads, that in which it adds up its rates, and that which it writes.
const ROLES: [[usize; 3]; 3] = [[0, 1, 1], [1, 2, 2], [2, 1, 0]];
/// How far each goes from the first state towards its own Euler step, and the time at which it arrives.
const WEIGHTS: [f64; 3] = [1.0, 0.25, 2.0 / 3.0];
const TIMES: [f64; 3] = [1.0, 0.5, 1.0];

parameters! {
    pub struct Spacing from Gas::END => {
        inverse_x, inverse_y, inverse_z,
        /// What multiplies WENO's epsilon along each axis.
        epsilon_x, epsilon_y, epsilon_z,
        /// Times a diffusivity, the rate at which it limits the step.
        diffusion,
    }
}

impl<R: Copy> Spacing<R> {
    pub fn inverse(&self) -> [R; 3] {
        [self.inverse_x, self.inverse_y, self.inverse_z]
    }
}

parameters! {
    pub struct Timing from Spacing::END => {
        dt,
        weight,
        /// Of the state that the stage writes.
        time,
    }
}

/// What a link computes in one of its stages.
#[derive(Clone, Copy)]
enum Part {
    ViscousFluxes,
    AtPoints,
    AtFaces,
    /// With the first temporary of the viscous fluxes and that of the faces.
    Rates([usize; 2]),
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
        let Self { flow: Flow { settings, geometry }, axis, .. } = *self;
        let (state, gas) = (STATES[ROLES[self.stage][0]], Gas::read(point));
        let flux = Flux { settings, point, gas, state, axis };
        let outputs = match self.part {
            Part::ViscousFluxes => Gradients::new(point, state, settings, geometry.active()).fluxes(&gas),
            Part::AtPoints => {
                let courant =
                    Timing::read(point).dt * self.flow.convective_rate(point, &State::load(point, state, [0; 3]));
                let viscous = settings.reynolds.iter().flat_map(|_| viscous::fluxes_along(axis));
                flux.at_point(courant).into_iter().chain(viscous.map(|own| point.load(VISCOUS + own, [0; 3]))).collect()
            }
            Part::AtFaces => {
                let Spacing { epsilon_x, epsilon_y, epsilon_z, .. } = Spacing::read(point);
                flux.at_face([epsilon_x, epsilon_y, epsilon_z][axis]).into()
            }
            Part::Rates(temporaries) if Some(axis) != self.flow.axes().last() => self.rates(point, temporaries).into(),
            Part::Rates(temporaries) => {
                let next = self.advanced(point, self.rates(point, temporaries));
                if self.with_speed && self.stage == 2 {
                    let rate = self.flow.limiting_rate(point, &next);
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
    fn rates<R: Real>(&self, point: &impl Point<Real = R>, [viscous, faces]: [usize; 2]) -> Components<R> {
        let Self { flow, axis, stage, .. } = *self;
        let inverse = Spacing::read(point).inverse()[axis];
        from_fn(|n| {
            let mut gain = point.load(faces + n, along(axis, -1)) - point.load(faces + n, [0; 3]);
            if flow.settings.reynolds.is_some() && n > 0 {
                gain = gain + viscous::slope(point, viscous + n - 1, axis, flow.settings.radius());
            }
            match flow.axes().next() == Some(axis) {
                true => inverse * gain,
                false => inverse.mul_add(gain, point.load(STATES[ROLES[stage][1]] + n, [0; 3])),
            }
        })
    }

    /// A density or a temperature that is not positive becomes NaN, so that it is found.
    fn advanced<R: Real>(&self, point: &impl Point<Real = R>, rates: Components<R>) -> State<R> {
        let (gas, Timing { dt, weight, .. }) = (Gas::read(point), Timing::read(point));
        let [start, now] = [0, ROLES[self.stage][0]].map(|own| State::load(point, STATES[own], [0; 3]).conserved(&gas));
        let conserved = from_fn(|n| match self.stage {
            0 => dt.mul_add(rates[n], now[n]),
            _ => weight.mul_add(dt.mul_add(rates[n], now[n] - start[n]), start[n]),
        });
        let next = State::from_conserved(conserved, &gas);
        let positive = |value: R| R::select(R::of(0.0).less(value), value, R::of(f64::NAN));
        State { density: positive(next.density), temperature: positive(next.temperature), ..next }
    }
}

impl Flow {
    pub(super) fn axes(&self) -> impl Iterator<Item = usize> + use<> {
        let active = self.geometry.active();
        (0..3).filter(move |&axis| active[axis])
    }

    /// `Σ (|u| + c) / h`
    fn convective_rate<R: Real>(&self, point: &impl Point<Real = R>, state: &State<R>) -> R {
        let (sound, inverse) = (state.sound_speed(&Gas::read(point)), Spacing::read(point).inverse());
        self.axes().fold(R::of(0.0), |sum, axis| (state.velocity[axis].abs() + sound).mul_add(inverse[axis], sum))
    }

    /// A step is stable up to its inverse.
    pub(super) fn limiting_rate<R: Real>(&self, point: &impl Point<Real = R>, state: &State<R>) -> R {
        let (gas, convective) = (Gas::read(point), self.convective_rate(point, state));
        if self.settings.reynolds.is_none() {
            return convective;
        }
        let diffusivity =
            gas.diffusivity * gas.viscosity_at(self.settings.viscosity, state.temperature) / state.density;
        Spacing::read(point).diffusion.mul_add(diffusivity, convective)
    }

    pub(super) fn chain(&self, with_speed: bool, precision: Precision) -> Vec<Link> {
        let mut links = Vec::new();
        for (stage, [_, rates, result]) in ROLES.into_iter().enumerate() {
            let trace = |axis, part| Traced::of(&Evaluation { flow: self, stage, axis, part, with_speed }, precision);
            links.extend(
                self.settings.reynolds.map(|_| Link::new(vec![trace(0, Part::ViscousFluxes)], 0, VISCOUS, true)),
            );
            for axis in self.axes() {
                let (points, faces) = (trace(axis, Part::AtPoints), trace(axis, Part::AtFaces));
                let last = trace(axis, Part::Rates([TEMPORARY + points.stores - 4, TEMPORARY + points.stores]));
                let is_last = Some(axis) == self.axes().last();
                links.push(Link::new(
                    vec![points, faces, last],
                    axis,
                    STATES[if is_last { result } else { rates }],
                    is_last,
                ));
            }
        }
        links
    }

    pub(super) fn write_spacing(&self, parameters: &mut Parameters) {
        // The first derivative of order 8 multiplies a wave by up to 1.731, and the scheme damps rates up to 2.51.
        const DIFFUSION: f64 = 1.731 * 1.731 / 2.51;
        let geometry = &self.geometry;
        let [inverse_x, inverse_y, inverse_z] = geometry.spacing.map(f64::recip);
        // OpenCFD-SCU reconstructs fluxes through the whole section of the grid.
        let span = |axis: usize| {
            if geometry.active()[axis] { (geometry.points[axis] - 1) as f64 * geometry.spacing[axis] } else { 1.0 }
        };
        let [epsilon_x, epsilon_y, epsilon_z] = from_fn(|axis| match self.settings.variants {
            Variants::Textbook => 1.0,
            Variants::OpencfdScu => (span((axis + 1) % 3) * span((axis + 2) % 3)).powi(-2),
        });
        let diffusion = DIFFUSION * geometry.spacings().map(|h| h.powi(-2)).sum::<f64>();
        Spacing { inverse_x, inverse_y, inverse_z, epsilon_x, epsilon_y, epsilon_z, diffusion }.write(parameters);
    }

    pub(super) fn write_timing(&self, step: Step, link: usize, parameters: &mut Parameters) {
        let stage = link / (self.axes().count() + usize::from(self.settings.reynolds.is_some()));
        let time = if TIMES[stage] == 1.0 { step.end } else { step.time + TIMES[stage] * step.dt };
        Timing { dt: step.dt, weight: WEIGHTS[stage], time }.write(parameters);
    }
}
