//! What an Ewald sum takes from a pair's Coulomb term: erf(x) / x and its slope, as polynomials in x^2.
//!
//! Both are smooth everywhere, so one Chebyshev fit serves excluded pairs too, and needs no exponential.

use crate::math::chebyshev;
use std::f64::consts::FRAC_2_SQRT_PI;

/// Beyond this x^2, erf(x) is 1 in f64.
pub const LARGEST_SQUARE: f64 = 36.0;

/// erf(x) / x, and its derivative over x.
fn exact(square: f64) -> [f64; 2] {
    // The series of exp(x^2) erf(x) has no terms that cancel.
    let (mut term, mut later) = (2.0 / 3.0, 0.0);
    for n in 2..200 {
        later += term;
        term *= 2.0 * square / f64::from(2 * n + 1);
    }
    let gaussian = FRAC_2_SQRT_PI * (-square).exp();
    [gaussian * (1.0 + square * later), -gaussian * later]
}

/// The coefficients of both, lowest first, in a variable that goes from -1 to 1 as x^2 goes from 0 to `largest`.
pub fn fit(largest: f64, tolerance: f64) -> [Vec<f64>; 2] {
    [0, 1].map(|which| chebyshev::fit(|place| exact(0.5 * largest * (1.0 + place))[which], tolerance))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_is_the_error_function() {
        for largest in [1.0, 10.0, LARGEST_SQUARE] {
            let [energy, slope] = fit(largest, 1e-15);
            for square in (1..=100).map(|n| largest * f64::from(n) / 100.0) {
                let (at, ratio) = (
                    |fit: &[f64]| fit.iter().rfold(0.0, |sum, part| sum * (2.0 * square / largest - 1.0) + part),
                    libm::erf(square.sqrt()) / square.sqrt(),
                );
                assert!((at(&energy) - ratio).abs() < 1e-13, "{square}");
                assert!((at(&slope) - (FRAC_2_SQRT_PI * (-square).exp() - ratio) / square).abs() < 1e-13, "{square}");
            }
        }
    }
}
