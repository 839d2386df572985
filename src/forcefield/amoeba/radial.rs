//! The radial functions B_n of a pair: bare, screened for an Ewald sum, weighted, and damped as by Thole.
//!
//! The derivative of each by r^2 is -B_(n+1) / 2.

use crate::codegen::gradient::with_slopes;
use crate::codegen::trace::Trace;
use crate::math::Real;
use crate::math::elementary::exp;
use crate::math::erf::erfc_from_gaussian;
use std::f64::consts::PI;

/// The energy of two quadrupoles has B_4, and its derivative B_5.
const COUNT: usize = 6;

#[derive(Clone, Copy)]
pub struct Radial {
    squared: Trace,
    /// (2n - 1)!! / r^(2n + 1), and the same with erfc(alpha r) / r in place of 1 / r.
    bare: [Trace; COUNT],
    screened: [Trace; COUNT],
}

impl Radial {
    pub fn new(squared: Trace, alpha: Option<Trace>) -> Self {
        let inverse = Trace::of(1.0) / squared.sqrt();
        let (mut bare, odd) = ([inverse; COUNT], |n: usize| Trace::of((2 * n - 1) as f64));
        (1..COUNT).for_each(|n| bare[n] = bare[n - 1] * (odd(n) * (inverse * inverse)));
        let mut screened = bare;
        if let Some(alpha) = alpha {
            let gaussian = exp(-(alpha * alpha) * squared);
            screened[0] = erfc_from_gaussian(alpha * (squared * inverse), gaussian) * inverse;
            let mut factor = Trace::of(2.0 / PI.sqrt()) * alpha;
            for n in 1..COUNT {
                screened[n] = odd(n).mul_add(screened[n - 1], factor * gaussian) * (inverse * inverse);
                factor = factor * (Trace::of(2.0) * alpha * alpha);
            }
        }
        Self { squared, bare, screened }
    }

    /// Those from `first` on, where each lacks so much of the bare one. The last serves only as a derivative.
    fn lacking<const N: usize>(&self, first: usize, lacks: [Trace; N]) -> [Trace; N] {
        let all: [_; N] = std::array::from_fn(|n| (-lacks[n]).mul_add(self.bare[first + n], self.screened[first + n]));
        all.windows(2).for_each(|pair| _ = with_slopes(pair[0], &[(self.squared, Trace::of(-0.5) * pair[1])]));
        all
    }

    /// From B_0 on.
    pub fn weighted(&self, scale: Trace) -> [Trace; COUNT] {
        self.lacking(0, [Trace::of(1.0) - scale; COUNT])
    }

    /// From B_1 on. The `strength` is the Thole constant over the root of the product of the polarizabilities.
    pub fn damped(&self, scale: Trace, strength: Trace) -> [Trace; 4] {
        let (one, most) = (Trace::of(1.0), Trace::of(60.0));
        let w = strength * self.squared * (self.squared * self.bare[0]);
        let w = Real::select(w.less(most), w, most);
        let cubic = w.mul_add(Trace::of(9.0 / 35.0), Trace::of(18.0 / 35.0));
        let tails = [one, one + w, (w * w).mul_add(Trace::of(0.6), one + w), (w * w).mul_add(cubic, one + w)];
        self.lacking(1, tails.map(|tail| (scale * exp(-w)).mul_add(tail, one - scale)))
    }
}
