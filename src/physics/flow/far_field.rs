//! A far field: the ghosts hold the solution of the Riemann problem between the flow and the free stream beyond it.
//!
//! So the waves that come in are the free stream's, and those that leave are the flow's, whether the gas enters or
//! leaves, and at any Mach number. For small waves these are the usual conditions on the Riemann invariants.

use super::conditions::PrescribedState;
use super::faces::BoundaryLine;
use super::gas::{FlowState, Gas, smaller};
use super::sparse::SparseVector;
use crate::grid::GridPoint;
use crate::math::Real;

impl<R: Real, P: GridPoint<Real = R>> BoundaryLine<'_, P> {
    /// The state of the ghost `beyond` points outside a far field.
    pub(super) fn far_field_ghost(&self, free_stream: &PrescribedState, beyond: i32) -> FlowState<R> {
        let (gas, normal) = (Gas::read(self.grid.point), self.outward_normal());
        let inner = self.extrapolated(beyond);
        let outer = self.grid.prescribed(free_stream, self.offset(-beyond), self.time());
        let [inner_speed, outer_speed] = [inner, outer].map(|state| normal.dot(state.velocity));
        let [inner_pressure, outer_pressure] = [inner, outer].map(|state| state.pressure(&gas));
        // `(γ + 1) first + (γ − 1) second`, as the pressures occur in the Rankine-Hugoniot relations.
        let hugoniot_sum = |first: R, second: R| gas.gamma_minus_one.mul_add(first + second, first + first);

        // A wave's impedance is its jump in pressure over its jump in velocity. The one that leaves is taken as a
        // shock up to the flow's pressure, so that a shock that has left sends nothing back.
        let inner_impedance = inner.density * inner.sound_speed(&gas);
        let outer_impedance = (R::of(0.5) * outer.density * hugoniot_sum(inner_pressure, outer_pressure)).sqrt();
        let mismatch = (inner_speed - outer_speed).mul_add(outer_impedance, outer_pressure - inner_pressure);
        let speed_drop = mismatch / (inner_impedance + outer_impedance);
        let least_pressure = R::of(0.1) * smaller(inner_pressure, outer_pressure);
        let pressure = speed_drop.mul_add(inner_impedance, inner_pressure).larger(least_pressure);
        let speed = inner_speed - speed_drop;

        // Entropy and the velocity along the face come with the gas.
        let upwind = FlowState::select(speed.less(R::of(0.0)), outer, inner);
        let density = upwind.density * hugoniot_sum(pressure, upwind.pressure(&gas))
            / hugoniot_sum(upwind.pressure(&gas), pressure);
        let speed_change = speed - normal.dot(upwind.velocity);
        let subsonic = FlowState {
            density,
            velocity: normal.mul_add(speed_change, SparseVector::of(upwind.velocity)).dense(),
            temperature: pressure / (gas.gas_constant * density),
        };
        let all_come_in = outer.density.mul_add(outer_speed, outer_impedance).less(R::of(0.0));
        let all_leave = inner.sound_speed(&gas).less(inner_speed);
        FlowState::select(all_come_in, outer, FlowState::select(all_leave, inner, subsonic))
    }
}
