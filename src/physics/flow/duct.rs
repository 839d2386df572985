//! The ends of a subsonic duct, whose friction needs the pressure to fall along it.
//!
//! A subsonic inlet cannot set the pressure as well as the mass flux: the face would hold that pressure against the gas
//! inside, and let in too little. So the inlet keeps the given mass flux and temperature, and its density follows from
//! the conservation of mass (Poinsot and Lele, J. Comput. Phys. 101, 104, 1992). The exit sets the pressure level.

use super::conditions::Condition;
use super::faces::BoundaryLine;
use super::gas::{Components, FlowState, Gas};
use super::inviscid::Flux;
use super::waves::{Eigenvectors, SLOW};
use crate::grid::GridPoint;
use crate::math::Real;
use std::array::from_fn;

/// Below this Mach number across an exit, the inlet's flow has not arrived there.
const LEAST_MACH: f64 = 1e-3;

impl<R: Real, P: GridPoint<Real = R>> BoundaryLine<'_, P> {
    /// The state on an inflow, or at the ghost `beyond` points outside it. Except in a duct, this is the `given` state.
    pub(super) fn at_inlet(&self, given: FlowState<R>, beyond: i32) -> FlowState<R> {
        if !self.grid.flow.settings.is_duct[self.axis] {
            return given;
        }
        let gas = Gas::read(self.grid.point);
        let density = match beyond {
            0 => self.state(0).density,
            _ => self.extrapolated(beyond).pressure(&gas) / (gas.gas_constant * given.temperature),
        };
        FlowState { density, velocity: given.velocity.map(|speed| speed * given.density / density), ..given }
    }
}

impl<R: Real, P: GridPoint<Real = R>> Flux<'_, P> {
    /// Corrects the `gain` of a cell on a duct's outflow for `friction`, which gives each component of the viscous
    /// gain. Friction balances the pressure gradient, which [`Self::without_incoming`] has removed as an incoming sound
    /// wave. So the part of the friction that looks like that wave is removed too, or the pressure would rise.
    pub(super) fn balanced_at_exit(&self, gain: Components<R>, friction: impl Fn(usize) -> R) -> Components<R> {
        let duct_axis = self.grid.flow.axes().find(|&axis| self.settings().is_duct[axis]);
        let Some(exit) = duct_axis.and_then(|axis| self.outflow_face(axis)) else { return gain };
        let (gas, state, zero) = (self.gas, self.state_at(0), R::of(0.0));
        let normal = self.grid.area(exit.axis, 0).unit().times(exit.outward);
        let waves = Eigenvectors { gas, velocity: state.velocity, sound: state.sound_speed(&gas), normal };
        let amplitude = waves.amplitude(SLOW, from_fn(|n| if n == 0 { zero } else { friction(n) }));
        let incoming = waves.sum(from_fn(|wave| if wave == SLOW { amplitude } else { zero }));
        let is_subsonic_exit = normal.dot(state.velocity).larger(zero).less(exit.outward.abs() * waves.sound);
        from_fn(|n| R::select(is_subsonic_exit, gain[n] - incoming[n], gain[n]))
    }

    /// The pressure deficit of an outflow without a given pressure: the inflow's pressure minus the local one, but at
    /// most 0. This stops friction from raising the pressure level, but lets a nozzle expand the gas.
    pub(super) fn pressure_deficit_at_exit(&self, axis: usize, side: usize) -> Option<R> {
        let settings = self.settings();
        let inflow = settings.conditions(axis).find_map(Condition::inflow).filter(|_| settings.is_duct[axis])?;
        let (gas, state, zero) = (&self.gas, self.state_at(0), R::of(0.0));
        let wanted = self.grid.prescribed(inflow, [0; 3], self.grid.time_before()).pressure(gas);
        // The comparison also fails where the inflow's formulas have no value at the exit.
        let deficit = wanted - state.pressure(gas);
        let deficit = R::select(deficit.less(zero), deficit, zero);
        let leaving = R::of(if side == 0 { -1.0 } else { 1.0 }) * self.grid.area(axis, 0).unit().dot(state.velocity);
        Some(R::select((R::of(LEAST_MACH) * state.sound_speed(gas)).less(leaving), deficit, zero))
    }

    /// The point's `distance` from a face across `axis`, or 1 if it lies on a duct's no-slip wall. The gas is at rest
    /// there, so the outflow's treatment of waves must not apply.
    pub(super) fn off_duct_walls(&self, axis: usize, distance: R) -> R {
        let (grid, has_friction) = (&self.grid, |condition: &Condition| !condition.slips());
        let sides = grid.flow.faces_with(|_| true).filter(|face| face.axis != axis && self.settings().is_duct[axis]);
        sides.fold(distance, |distance, face| {
            R::select(grid.lies_on(face, has_friction, grid.time_before()), R::of(1.0), distance)
        })
    }
}
