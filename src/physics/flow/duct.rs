//! The ends of a subsonic duct, whose friction needs the pressure to fall along it.
//!
//! A subsonic inlet cannot set the pressure as well as the flow: the face would hold it against the gas inside, and let
//! in too little. So it keeps the given mass flux and temperature, and its density follows from the conservation of mass
//! (Poinsot and Lele, J. Comput. Phys. 101, 104, 1992). The exit sets the level of the pressure.

use super::conditions::Condition;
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

impl<R: Real, P: Point<Real = R>> Line<'_, P> {
    /// The state on an inflow, or so many points `beyond` it. Outside a duct it is the one that is `given` there.
    pub(super) fn at_inlet(&self, given: State<R>, beyond: i32) -> State<R> {
        if !self.space.flow.settings.is_duct[self.axis] {
            return given;
        }
        let gas = Gas::read(self.space.point);
        let density = match beyond {
            0 => self.state(0).density,
            _ => self.extrapolated(beyond).pressure(&gas) / (gas.gas_constant * given.temperature),
        };
        State { density, velocity: given.velocity.map(|own| own * given.density / density), ..given }
    }
}

impl<R: Real, P: Point<Real = R>> Flux<'_, P> {
    /// The `gain` of a cell on a duct's outflow, less the incoming sound that its gain by `friction` would make. That is
    /// given by component, and balances the fall of the pressure, which [`Self::without_incoming`] has taken for a wave.
    /// If only one of the two were left out, the pressure would rise.
    pub(super) fn balanced_at_exit(&self, gain: Components<R>, friction: impl Fn(usize) -> R) -> Components<R> {
        let along = self.space.flow.axes().find(|&axis| self.settings().is_duct[axis]);
        let Some(Opening { axis, outward, .. }) = along.and_then(|axis| self.opening(axis)) else { return gain };
        let (gas, state, zero) = (self.gas, self.state_at(0), R::of(0.0));
        let normal = self.space.area(axis, 0).unit().times(outward);
        let waves = Waves { gas, velocity: state.velocity, sound: state.sound_speed(&gas), normal };
        let amplitude = waves.amplitude(SLOW, from_fn(|n| if n == 0 { zero } else { friction(n) }));
        let incoming = waves.sum(from_fn(|wave| if wave == SLOW { amplitude } else { zero }));
        let is_subsonic_exit = normal.dot(state.velocity).larger(zero).less(outward.abs() * waves.sound);
        from_fn(|n| R::select(is_subsonic_exit, gain[n] - incoming[n], gain[n]))
    }

    /// For an outflow that has no pressure of its own, on this `side` of `axis`: what the pressure lacks of the one that the
    /// duct's inflow is given, if that is lower. Friction would make the level creep up, but a nozzle may expand the gas.
    pub(super) fn pressure_deficit_at_exit(&self, axis: usize, side: usize) -> Option<R> {
        let inflow =
            self.settings().conditions(axis).find_map(Condition::inflow).filter(|_| self.settings().is_duct[axis])?;
        let (gas, state, zero) = (&self.gas, self.state_at(0), R::of(0.0));
        let wanted = inflow.state(&self.space, [0; 3], Timing::read(self.space.point).now).pressure(gas);
        // The comparison also fails where the inflow's formulas have no value at the exit.
        let lack = wanted - state.pressure(gas);
        let lack = R::select(lack.less(zero), lack, zero);
        let leaving = R::of(if side == 0 { -1.0 } else { 1.0 }) * self.space.area(axis, 0).unit().dot(state.velocity);
        Some(R::select((R::of(LEAST_MACH) * state.sound_speed(gas)).less(leaving), lack, zero))
    }

    /// The point's `distance` from a face across `axis`, or 1 on the walls of a duct. Those hold the gas, so no wave runs
    /// along them.
    pub(super) fn off_duct_walls(&self, axis: usize, distance: R) -> R {
        let (space, now) = (&self.space, Timing::read(self.space.point).now);
        let sides = space.flow.faces().filter(|&(_, across, _)| across != axis && self.settings().is_duct[axis]);
        sides.fold(distance, |distance, (face, across, side)| {
            let is_on_wall = face.holds(|own| !own.slips(), (space, now), space.distance(across, side));
            R::select(is_on_wall, R::of(1.0), distance)
        })
    }
}
