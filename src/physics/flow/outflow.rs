//! A non-reflecting outflow: a face through which waves leave, and beyond which nothing is known of the flow.
//!
//! Three measures prevent reflections. The normal fluxes lose their incoming characteristic waves. The transverse
//! fluxes lose the part that would turn an oblique wave or a vortex into an incoming wave. And while a shock passes,
//! where linear theory fails, the state at the face relaxes to the Rankine-Hugoniot relations.

use super::conditions::{Condition, Face};
use super::faces::BoundaryLine;
use super::gas::{Components, ENERGY, FlowState, Gas, dot, smaller};
use super::inviscid::{Flux, euler};
use super::reconstruction::minmod;
use super::sparse::SparseComponent::{Value, Zero};
use super::sparse::SparseVector;
use super::stages::Timing;
use super::viscous::slope;
use super::waves::{Eigenvectors, FAST, SLOW, compose};
use crate::grid::GridPoint;
use crate::math::Real;
use std::array::from_fn;

/// The coefficient of relaxation to the face's pressure (Rudy and Strikwerda, J. Comput. Phys. 36, 55, 1980).
const RELAXATION: f64 = 0.28;
/// A ratio of the pressures at the last two points beyond which a shock is passing.
const SHOCK: f64 = 1.2;
/// Beyond this ratio the shock is so strong that splitting its rates into small waves could leave a negative pressure.
const STRONG_SHOCK: f64 = 5.0;
/// The points over which the schemes spread a shock.
const SHOCK_WIDTH: i32 = 3;
/// The rate at which the state at the face relaxes to the Rankine-Hugoniot relations, in units of `(|u| + c) / h`. This
/// rate and the next constant gave the least reflection for shocks from Mach 1.05 to 30.
const SHOCK_RATE: f64 = 0.6;
/// The relative jump in pressure at which half of that rate is reached.
const HALF_RATE_JUMP: f64 = 0.1;
/// The relative jump in pressure below which nothing is done.
const LEAST_JUMP: f64 = 1e-3;

impl<R: Real, P: GridPoint<Real = R>> BoundaryLine<'_, P> {
    /// The flow extrapolated to the ghost `beyond` points outside the face, with a limited slope.
    pub(super) fn extrapolated(&self, beyond: i32) -> FlowState<R> {
        let gas = Gas::read(self.grid.point);
        let continued = from_fn(|field| {
            let [last, inner, innermost] = [0, 1, 2].map(|depth| self.state(depth).primitives(&gas)[field]);
            let rise = R::of(beyond.into()) * minmod(last - inner, inner - innermost);
            last + if let 0 | ENERGY = field { rise.larger(R::of(-0.5) * last) } else { rise }
        });
        FlowState::from_primitives(continued, &gas)
    }

    /// The state on an outflow after a stage.
    ///
    /// Leaving out the incoming waves point by point takes the face through a shock's profile along an isentrope,
    /// which ends beside the true state. So the jump to the gas behind the shock is split into waves at Roe's mean
    /// state, where a shock is a single wave, and the face is drawn towards that gas in the waves that come in.
    /// That holds for a shock that meets the face head-on, so the rate falls quickly with the shock's angle.
    pub(super) fn behind_shock(&self) -> FlowState<R> {
        let (gas, zero) = (Gas::read(self.grid.point), R::of(0.0));
        let (on_face, behind) = (self.state(0), self.state(SHOCK_WIDTH));
        let [face_pressure, pressure_behind] = [on_face, behind].map(|state| state.pressure(&gas));
        let jump = (pressure_behind - face_pressure) / face_pressure;
        let Timing { dt, weight, .. } = Timing::read(self.grid.point);
        let courant = weight * dt * self.grid.fastest(self.axis, &on_face) * self.grid.inverse_volume(self.axis, 0);
        let strength = jump * jump / jump.mul_add(jump, R::of(HALF_RATE_JUMP.powi(2)));
        let waves = Eigenvectors::roe_mean(gas, [on_face, behind], self.outward_normal());
        let velocity_jump: [R; 3] = from_fn(|a| behind.velocity[a] - on_face.velocity[a]);
        let cosine = waves.normal.dot(velocity_jump) / dot(velocity_jump, velocity_jump).larger(R::of(1e-30)).sqrt();
        // The 16th power of the cosine is a half at 17 degrees.
        let head_on = (0..4).fold(cosine, |power, _| power * power);
        let share = R::of(SHOCK_RATE) * courant * strength * head_on;

        let (start, goal, across) = (on_face.conserved(&gas), behind.conserved(&gas), waves.normal.dot(waves.velocity));
        let incoming = waves.sum(from_fn(|wave| {
            let amplitude = waves.amplitude(wave, from_fn(|n| goal[n] - start[n]));
            R::select(Eigenvectors::speed(wave, across, waves.sound).less(zero), amplitude, zero)
        }));
        let drawn = FlowState::from_conserved(from_fn(|n| share.mul_add(incoming[n], start[n])), &gas);
        let kept = smaller(drawn.density / on_face.density, drawn.temperature / on_face.temperature);
        // A restart applies the boundary conditions with dt = 0, and must change no bit.
        let margins = [courant, jump - R::of(LEAST_JUMP), kept - R::of(0.5)];
        FlowState::select(zero.less(margins.into_iter().reduce(smaller).expect("there are three")), drawn, on_face)
    }
}

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// The `gain` of a cell from the fluxes along this axis, minus the waves that would enter through an outflow.
    pub(super) fn without_incoming(&self, gain: Components<R>) -> Components<R> {
        self.grid.flow.axes().fold(gain, |gain, axis| {
            let Some(outflow) = self.outflow_face(axis) else { return gain };
            let incoming =
                if axis == self.axis { self.incoming_across(outflow, gain) } else { self.incoming_along(outflow) };
            let is_open = R::of(0.0).less(outflow.outward.abs());
            from_fn(|n| R::select(is_open, gain[n] - incoming[n], gain[n]))
        })
    }

    /// The outflows across `axis`, or `None` if neither of its faces has one.
    pub(super) fn outflow_face(&self, axis: usize) -> Option<OutflowFace<R>> {
        let (grid, zero) = (&self.grid, R::of(0.0));
        let (pressure, now) = (self.state_at(0).pressure(&self.gas), grid.time_before());
        let faces = grid.flow.faces_with(Condition::is_outflow).filter(|face| face.axis == axis);
        faces.fold(None, |other: Option<OutflowFace<R>>, face @ Face { side, .. }| {
            let chosen = grid.choose(face, [0; 3], now, |condition| match condition {
                Condition::Outflow { pressure: wanted } => {
                    let deficit = match wanted {
                        Some(wanted) => grid.value(wanted, [0; 3], now) - pressure,
                        None => self.pressure_deficit_at_exit(axis, side).unwrap_or(zero),
                    };
                    vec![R::of(if side == 0 { -1.0 } else { 1.0 }), deficit]
                }
                _ => vec![zero; 2],
            });
            let is_here = self.off_duct_walls(axis, grid.distance(face)).less(R::of(0.5));
            Some(OutflowFace {
                axis,
                outward: R::select(is_here, chosen[0], other.map_or(zero, |other| other.outward)),
                deficit: other.map_or(chosen[1], |other| R::select(is_here, chosen[1], other.deficit)),
            })
        })
    }

    /// The waves in the `gain` that come in across the face (Thompson, J. Comput. Phys. 68, 1, 1987).
    fn incoming_across(&self, outflow: OutflowFace<R>, gain: Components<R>) -> Components<R> {
        let (grid, axis, gas, state, zero) = (&self.grid, self.axis, self.gas, self.state_at(0), R::of(0.0));
        let pressure = state.pressure(&gas);
        let [below, above] = [-1, 1].map(|distance| self.state_at(distance).pressure(&gas));
        let inner = R::select(outflow.outward.less(zero), above, below);
        let is_within = |ratio: f64| inner.larger(pressure).less(R::of(ratio) * smaller(inner, pressure));
        let outward = R::select(is_within(STRONG_SHOCK), outflow.outward, zero);

        let area = grid.area(axis, 0);
        let waves = Eigenvectors { gas, velocity: state.velocity, sound: state.sound_speed(&gas), normal: area.unit() };
        let (across, sound) = (waves.normal.dot(state.velocity), waves.sound);
        let physical = self.without_widening(gain);
        let subsonic = (R::of(1.0) - across * across / (sound * sound)).larger(zero);
        let rate = RELAXATION / 2.0 / grid.flow.geometry.intervals(axis) as f64;
        let drawn = area.length().times(R::of(rate) * subsonic * outflow.deficit / sound).value();
        // A shock outruns sound, so it can leave even against a supersonic stream.
        let leaving = R::select(is_within(SHOCK), outward * across, (outward * across).larger(R::of(-0.5) * sound));
        waves.sum(from_fn(|wave| {
            let amplitude = waves.amplitude(wave, physical);
            let (speed, unwanted) = match wave {
                FAST => (outward.mul_add(sound, leaving), amplitude - drawn),
                SLOW => ((-outward).mul_add(sound, leaving), amplitude - drawn),
                _ => (leaving, amplitude),
            };
            R::select(speed.less(zero), unwanted, zero)
        }))
    }

    /// The part of the gain along a face that feeds the incoming sound wave wrongly.
    ///
    /// That wave is fed by `β rho c² div u`, where the divergence is along the face. The equations have β = 1. With
    /// the Mach number M across the face, sound at an angle θ to its normal leaves without reflection if
    /// β = (1 + M cos θ) / (1 + cos θ), which for small angles is the condition of Engquist and Majda (Math. Comp. 31,
    /// 629, 1977). A vortex does if β = M (Giles, AIAA J. 28, 2050, 1990).
    ///
    /// As much of the divergence counts as sound as the change of pressure along the face can explain, and θ is the
    /// direction in which the velocity changes. The rest counts as a vortex as far as the gas moves out of the face
    /// rather than along it.
    fn incoming_along(&self, outflow: OutflowFace<R>) -> Components<R> {
        let (gas, state, area, zero) = (self.gas, self.state_at(0), self.grid.area(self.axis, 0), R::of(0.0));
        let (sound, normal) = (state.sound_speed(&gas), self.grid.area(outflow.axis, 0).unit());
        let velocity_slope = from_fn(|a| slope(1, |distance| self.state_at(distance).velocity[a]));
        let pressure_slope = slope(1, |distance| self.state_at(distance).pressure(&gas));
        let divergence = area.dot(velocity_slope);
        let most_acoustic = area.length().times(pressure_slope.abs() / (state.density * sound)).value();
        let acoustic = smaller(divergence, most_acoustic).larger(-most_acoustic);
        let push = outflow.outward * normal.dot(velocity_slope);
        let push = R::select(pressure_slope.less(zero), -push, push).larger(zero);
        // cos θ / (1 + cos θ)
        let obliquity = push / (push + dot(velocity_slope, velocity_slope).larger(R::of(1e-30)).sqrt());

        let leaving = (outflow.outward * normal.dot(state.velocity)).larger(zero);
        let squared_speed = dot(state.velocity, state.velocity).larger(R::of(1e-30));
        let vortical = leaving * leaving / squared_speed * (divergence - acoustic);
        let subsonic = (R::of(1.0) - leaving / sound).larger(zero);
        let amplitude = R::of(-0.5) * state.density * subsonic * obliquity.mul_add(acoustic, vortical);
        let heat = amplitude * sound * sound * gas.inverse_gamma_minus_one;
        compose(state.velocity, amplitude, normal.times(-outflow.outward * sound * amplitude), heat)
    }

    /// Removes from the `gain` what a uniform stream would gain because the cell's two faces differ in area. The other
    /// axes make up for that part.
    fn without_widening(&self, gain: Components<R>) -> Components<R> {
        if !self.grid.is_curved() {
            return gain;
        }
        let (radius, area) = (self.settings().metric_radius(), |distance| self.grid.area(self.axis, distance));
        let change = |a: usize| match area(0).0[a] {
            Zero => Zero,
            _ => Value(slope(radius, |distance| area(distance).dense()[a])),
        };
        let lost = euler(&self.gas, &self.state_at(0), SparseVector(from_fn(change)));
        from_fn(|n| gain[n] + lost[n])
    }
}

/// The outflow, if any, on which a point lies, among the two boundary faces of one axis.
#[derive(Clone, Copy)]
pub(super) struct OutflowFace<R> {
    pub axis: usize,
    /// −1 on an outflow at the low face, 1 on one at the high face, and 0 at all other points.
    pub outward: R,
    /// The face's given pressure minus the local one.
    deficit: R,
}
