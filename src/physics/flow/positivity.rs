//! Keeps density and pressure positive, by blending a flux with that of first order where it must
//! (Hu, Adams and Shu, J. Comput. Phys. 242, 169, 2013).
//!
//! A point's update is a mean of states `s U ∓ F`, one for each of its faces. With the first-order flux these have
//! positive density and pressure as long as `s` exceeds the point's fastest wave, which it does at Courant numbers up
//! to about 0.45.

use super::gas::{Components, ENERGY, dot, smaller};
use crate::math::Real;
use std::array::from_fn;

/// The fraction of the first-order density and pressure that must be left.
const FLOOR: f64 = 0.02;

/// The speed `s` above, from a point's `fastest` wave along the axis and its Courant number. Beyond a Courant number of
/// 0.475 it is larger than the step warrants, so that smooth flows stay untouched.
pub fn limiter_speed<R: Real>(fastest: R, courant: R) -> R {
    fastest / smaller(courant + courant, R::of(0.95)).larger(R::of(1e-3))
}

/// The conserved state and the [`limiter_speed`] of the point on one side of a face.
type Side<R> = (Components<R>, R);

/// Blends `flux` with the `first_order` flux as far as positivity needs.
pub fn limited<R: Real>(flux: Components<R>, first_order: Components<R>, sides: [Side<R>; 2]) -> Components<R> {
    let left_by = |flux: Components<R>, side: usize| -> Components<R> {
        let (state, limiter_speed) = sides[side];
        from_fn(|n| limiter_speed.mul_add(state[n], if side == 0 { -flux[n] } else { flux[n] }))
    };
    // Density and internal energy are concave in the state, so a blend has at least the blend of their values.
    let density = |state: Components<R>| state[0];
    let internal_energy =
        |state @ [mass, x, y, z, _]: Components<R>| state[ENERGY] - R::of(0.5) * dot([x, y, z], [x, y, z]) / mass;
    [&density as &dyn Fn(_) -> R, &internal_energy].into_iter().fold(flux, |flux, measure| {
        // On each side, `allowed / drop` is the largest weight that the high-order flux may have.
        let [(allowed, drop), (other_allowed, other_drop)] = [0, 1].map(|side| {
            let safe = measure(left_by(first_order, side));
            let allowed = (R::of(1.0 - FLOOR) * safe).larger(R::of(1e-30));
            (allowed, (safe - measure(left_by(flux, side))).larger(allowed))
        });
        let share = smaller(allowed / drop, other_allowed / other_drop);
        from_fn(|n| R::select(share.less(R::of(1.0)), share.mul_add(flux[n] - first_order[n], first_order[n]), flux[n]))
    })
}
