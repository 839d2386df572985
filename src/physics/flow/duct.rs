//! The ends of a duct, whose friction needs the pressure to fall along it.
//!
//! A subsonic inlet cannot set the pressure as well as the flow: the face would hold it against the gas inside, and let
//! in too little. So it keeps the given mass flux and temperature, and its density follows from the conservation of mass
//! (Poinsot and Lele, J. Comput. Phys. 101, 104, 1992). The exit sets the level of the pressure.

use super::Settings;
use super::conditions::{Condition, Face};
use super::faces::Line;
use super::gas::{Components, Gas, State};
use super::inviscid::Flux;
use super::outflow::Opening;
use super::stages::Timing;
use super::waves::{SLOW, Waves};
use crate::grid::Point;
use crate::math::Real;
use std::array::from_fn;

/// Below this Mach number across an exit, the inlet's flow has not arrived there.
const LEAST_MACH: f64 = 1e-3;

impl Settings {
    /// Whether the gas flows along `axis` between solid or periodic faces, some of which are walls without slip, and can
    /// leave at one end.
    fn is_duct(&self, axis: usize) -> bool {
        let sides = || (0..3).filter(|&other| other != axis).flat_map(|other| self.conditions(other));
        let is_exit = |own: &Condition| !own.is_solid() && !matches!(own, Condition::Inflow { .. });
        sides().all(Condition::is_solid) && sides().any(|own| !own.slips()) && self.conditions(axis).any(is_exit)
    }

    /// Those of both faces across `axis`.
    fn conditions(&self, axis: usize) -> impl Iterator<Item = &Condition> {
        self.faces[axis].iter().flatten().flat_map(Face::conditions)
    }
}

impl<R: Real, P: Point<Real = R>> Line<'_, P> {
    /// The state on an inflow, or so many points `beyond` it. Outside a duct it is the one that is `given_at` that place.
    pub(super) fn at_inlet(&self, given_at: impl Fn(i32) -> State<R>, beyond: i32) -> State<R> {
        let given = given_at(beyond);
        if !self.space.flow.settings.is_duct(self.axis) {
            return given;
        }
        let (gas, face, given_on_face) = (Gas::read(self.space.point), self.state(0), given_at(0));
        let density = match beyond {
            0 => face.density,
            _ => self.extrapolated(beyond).pressure(&gas) / (gas.gas_constant * given.temperature),
        };
        let compressed = State { density, velocity: given.velocity.map(|own| own * given.density / density), ..given };
        let speed = self.outward_normal().dot(given_on_face.velocity).abs();
        State::select(speed.less(given_on_face.sound_speed(&gas)), compressed, given)
    }
}

impl<R: Real, P: Point<Real = R>> Flux<'_, P> {
    /// The `gain` of a cell on a duct's outflow, less the incoming sound that its gain by `friction` would make. That is
    /// given by component, and balances the fall of the pressure, which [`Self::without_incoming`] has taken for a wave.
    /// If only one of the two were left out, the pressure would rise.
    pub(super) fn balanced_at_exit(&self, gain: Components<R>, friction: impl Fn(usize) -> R) -> Components<R> {
        let along = self.space.flow.axes().find(|&axis| self.settings().is_duct(axis));
        let Some(Opening { axis, outward, .. }) = along.and_then(|axis| self.opening(axis)) else { return gain };
        let (gas, state, zero) = (self.gas, self.state_at(0), R::of(0.0));
        let normal = self.space.area(axis, 0).unit().times(outward);
        let waves = Waves { gas, velocity: state.velocity, sound: state.sound_speed(&gas), normal };
        let amplitude = waves.amplitude(SLOW, from_fn(|n| if n == 0 { zero } else { friction(n) }));
        let incoming = waves.sum(from_fn(|wave| if wave == SLOW { amplitude } else { zero }));
        let is_subsonic_exit = normal.dot(state.velocity).larger(zero).less(outward.abs() * waves.sound);
        from_fn(|n| R::select(is_subsonic_exit, gain[n] - incoming[n], gain[n]))
    }

    /// What the pressure lacks of the one that a duct's inflow is given, where gas leaves through the face on this `side`
    /// of `axis`. It serves an outflow that has no pressure of its own, whose level would otherwise creep.
    pub(super) fn lack_at_exit(&self, axis: usize, side: usize) -> Option<R> {
        let mut conditions = self.settings().conditions(axis).filter(|_| self.settings().is_duct(axis));
        let inflow =
            conditions.find_map(|own| if let Condition::Inflow { state, .. } = own { Some(state) } else { None })?;
        let (gas, state, zero) = (&self.gas, self.state_at(0), R::of(0.0));
        let wanted = inflow.state(&self.space, [0; 3], Timing::read(self.space.point).now).pressure(gas);
        // The inflow's formulas need have no value at the exit.
        let lack = R::select(zero.less(wanted), wanted - state.pressure(gas), zero);
        let leaving = R::of(if side == 0 { -1.0 } else { 1.0 }) * self.space.area(axis, 0).unit().dot(state.velocity);
        Some(R::select((R::of(LEAST_MACH) * state.sound_speed(gas)).less(leaving), lack, zero))
    }

    /// The point's `distance` from a face across `axis`, or 1 on the walls of a duct. Those hold the gas, so no wave runs
    /// along them.
    pub(super) fn off_duct_walls(&self, axis: usize, distance: R) -> R {
        let (space, now) = (&self.space, Timing::read(self.space.point).now);
        let sides = space.flow.faces().filter(|&(_, across, _)| across != axis && self.settings().is_duct(axis));
        sides.fold(distance, |distance, (face, across, side)| {
            let is_on_wall = face.holds(|own| !own.slips(), (space, now), space.distance(across, side));
            R::select(is_on_wall, R::of(1.0), distance)
        })
    }
}
