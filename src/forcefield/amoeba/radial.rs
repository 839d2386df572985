//! The radial functions B_n of a pair: bare, screened for an Ewald sum, weighted, and damped as by Thole.
//!
//! The derivative of each by r^2 is -B_(n+1) / 2.

use crate::codegen::gradient::with_slopes;
use crate::codegen::trace::Trace;
use crate::math::chebyshev;
use crate::math::elementary::exp;
use crate::math::{Precision, Real};
use std::f64::consts::PI;

/// The energy of two quadrupoles has B_4, and its derivative B_5.
const COUNT: usize = 6;

/// erfc(x), given exp(-x^2). The rest is t times a polynomial in t = 1 / (1 + x / 3), fitted up to where erfc is nothing.
fn erfc<R: Real>(x: R, gaussian: R) -> R {
    let (largest, tolerance) = if R::precision() == Precision::F64 { (6.0, 1e-15) } else { (4.5, 3e-8) };
    let half = 0.5 - 0.5 / (1.0 + largest / 3.0);
    let rest = |place: f64| {
        let t = 1.0 - half + half * place;
        let x = 3.0 * (1.0 / t - 1.0);
        libm::erfc(x) * (x * x).exp() / t
    };
    let t = R::of(1.0) / x.mul_add(R::of(1.0 / 3.0), R::of(1.0));
    let place = t.mul_add(R::of(1.0 / half), R::of(1.0 - 1.0 / half));
    let series = chebyshev::fit(rest, tolerance).into_iter().rev().map(R::of);
    gaussian * t * series.reduce(|sum, part| sum.mul_add(place, part)).expect("it has terms")
}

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
            screened[0] = erfc(alpha * (squared * inverse), gaussian) * inverse;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_function_is_right_to_rounding() {
        for x in (0..2000).map(|n| f64::from(n) / 100.0) {
            let (exact, gaussian) = (libm::erfc(x), (-x * x).exp());
            assert!((erfc(x, gaussian) - exact).abs() < 1e-14 * gaussian + 1e-20, "{x}");
            assert!((f64::from(erfc(x as f32, gaussian as f32)) - exact).abs() < 4e-7 * gaussian + 1e-10, "{x}");
        }
    }
}
