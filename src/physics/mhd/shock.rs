//! Shock viscosity: a bulk viscosity that acts only where the flow converges (von Neumann and Richtmyer, J. Appl.
//! Phys. 21, 232, 1950). Two passes after each stage store the compression and then the viscosity.

use super::equations::{LNRHO, VELOCITY};
use super::formulas::MhdPoint;
use super::options::{OptionalTerms, RateSums};
use super::quantities::DerivedValue;
use crate::grid::GridPoint;
use crate::math::Real;

/// The number of passes, and of fields, that shock viscosity adds to a stage.
pub const PASSES: usize = 2;

impl<R: Real, P: GridPoint<Real = R>> MhdPoint<'_, P> {
    /// The field that a pass stores: the compression `max(-div u, 0)` in pass 0, and in pass 1 the viscosity, which is
    /// the smoothed local maximum of the compression.
    pub fn shock_field(&self, pass: usize) -> R {
        if pass == 0 {
            return (-self.value(DerivedValue::Divergence)).larger(R::of(0.0));
        }
        let compression = |offset| self.load(self.mhd.switches.evolved(), offset);
        let peak = |offset| self.around(3, offset, &compression, |[a, b, c]| a.larger(b).larger(c));
        let smoothed = self.around(3, [0; 3], &peak, |[a, b, c]| b.mul_add(R::of(2.0), a + c) * R::of(0.25));
        OptionalTerms::read(self).shock * smoothed
    }

    /// Applies a three-point filter, `combine`, around `centre` along each of the first `axes` axes in turn.
    fn around(&self, axes: usize, centre: [i32; 3], value: &dyn Fn([i32; 3]) -> R, combine: fn([R; 3]) -> R) -> R {
        let Some(axis) = (0..axes).rfind(|&axis| self.mhd.geometry.active()[axis]) else { return value(centre) };
        combine([-1, 0, 1].map(|distance| {
            let mut offset = centre;
            offset[axis] += distance;
            self.around(axis, offset, value, combine)
        }))
    }

    pub fn shock_viscosity(&self) -> R {
        self.load(self.mhd.switches.evolved() + 1, [0; 3])
    }

    /// The force is `grad(rho zeta div u) / rho`, and the heating `zeta (div u)^2`, which together conserve energy.
    pub fn add_shock_viscosity(&self, rates: &mut RateSums<R>) {
        let (at, switches) = (self.state().at, self.mhd.switches);
        let (zeta, divergence) = (self.shock_viscosity(), self.value(DerivedValue::Divergence));
        let force = at.grad_div(VELOCITY).plus(at.grad(LNRHO), divergence) * zeta;
        rates.accelerate(force.plus(at.grad(switches.evolved() + 1), divergence));
        if switches.entropy {
            rates.add(switches.entropy_field(), self.entropy_from(zeta * divergence * divergence));
        }
    }
}
