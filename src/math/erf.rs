//! The error function in three forms: for typed formulas, for pairs of multipoles, and for pairs of charges.

use super::Real;
use super::elementary::exp;
use super::formula::real::{by_precision, series};
use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

/// erf(x) for formulas, by Taylor's series, for |x| up to 1/2.
pub(super) fn small_erf<R: Real>(x: R) -> R {
    let coefficient = |k: f64| FRAC_2_SQRT_PI / ((2.0 * k + 1.0) * (1..=k as u32).map(f64::from).product::<f64>());
    x * series(-(x * x), by_precision::<R, _>(12, 6), coefficient)
}

/// erfc(x) for formulas, from x = 1/2 on. It is `x / pi` times the integral of `exp(-x^2 - s^2) / (x^2 + s^2)` over all
/// `s`. That is summed by the trapezoid rule with steps of `h`, and corrected for the poles at `s = ±i x`.
pub(super) fn large_erfc<R: Real>(x: R) -> R {
    let (h, terms) = by_precision::<R, _>((0.5, 12), (0.75, 5));
    // Beyond this the result is 0 in both precisions.
    let x = R::of(30.0).smaller(x);
    let (square, one) = (x * x, R::of(1.0));
    let squares = (1..=terms).rev().map(|k| (f64::from(k) * h).powi(2));
    let sum = squares.fold(R::of(0.0), |sum, s| sum + R::of(2.0 * (-s).exp()) / (square + R::of(s))) + one / square;
    let gaussian = exp(-square) * (one - x.mul_add(x, -square));
    let poles = R::select(x.less(R::of(PI / h)), R::of(2.0) / (exp(x * R::of(TAU / h)) - one), R::of(0.0));
    (R::of(h / PI) * x * sum).mul_add(gaussian, -poles)
}

/// erfc(x) for x >= 0, for pairs of multipoles, which need the `gaussian` exp(-x^2) anyway. The remaining factor is t
/// times a polynomial in t = 1 / (1 + x / 3), fitted up to where erfc is below the rounding error.
pub fn erfc_from_gaussian<R: Real>(x: R, gaussian: R) -> R {
    let (largest, tolerance) = by_precision::<R, _>((6.0, 1e-15), (4.5, 3e-8));
    let half = 0.5 - 0.5 / (1.0 + largest / 3.0);
    let remaining_factor = |u: f64| {
        let t = 1.0 - half + half * u;
        let x = 3.0 * (1.0 / t - 1.0);
        libm::erfc(x) * (x * x).exp() / t
    };
    let t = R::of(1.0) / x.mul_add(R::of(1.0 / 3.0), R::of(1.0));
    let u = t.mul_add(R::of(1.0 / half), R::of(1.0 - 1.0 / half));
    let series = chebyshev_fit(remaining_factor, tolerance).into_iter().rev().map(R::of);
    gaussian * t * series.reduce(|sum, part| sum.mul_add(u, part)).expect("it has terms")
}

/// Beyond this x^2, erf(x) is 1 in f64.
pub const LARGEST_SQUARE: f64 = 36.0;

/// erf(x) / x, and its derivative divided by x, at the `square` of x.
fn erf_over_x(square: f64) -> [f64; 2] {
    // The series of exp(x^2) erf(x) has no terms that cancel.
    let (mut term, mut higher_terms) = (2.0 / 3.0, 0.0);
    for n in 2..200 {
        higher_terms += term;
        term *= 2.0 * square / f64::from(2 * n + 1);
    }
    let gaussian = FRAC_2_SQRT_PI * (-square).exp();
    [gaussian * (1.0 + square * higher_terms), -gaussian * higher_terms]
}

/// Polynomials for both results of [`erf_over_x`]. Both are smooth everywhere, so one Chebyshev fit serves excluded
/// pairs too, and needs no exponential. The coefficients come lowest first, for a variable that goes from -1 to 1 as
/// x^2 goes from 0 to `largest`.
pub fn fit_erf_over_x(largest: f64, tolerance: f64) -> [Vec<f64>; 2] {
    [0, 1].map(|which| chebyshev_fit(|u| erf_over_x(0.5 * largest * (1.0 + u))[which], tolerance))
}

/// Fits a function on [-1, 1] by its Chebyshev series, up to the first term that is smaller than `tolerance`. Returns
/// the coefficients of the powers of x, lowest first.
fn chebyshev_fit(function: impl Fn(f64) -> f64, tolerance: f64) -> Vec<f64> {
    const NODES: usize = 64;
    let angle = |node: usize, degree: usize| PI * ((2 * node + 1) * degree % (4 * NODES)) as f64 / (2 * NODES) as f64;
    let values: Vec<_> = (0..NODES).map(|node| function(angle(node, 1).cos())).collect();
    let series = |degree| (0..NODES).map(|node| values[node] * angle(node, degree).cos()).sum::<f64>() / NODES as f64;
    let (mut sum, mut previous, mut chebyshev) = (vec![series(0)], vec![1.0], vec![0.0, 1.0]);
    for factor in (1..NODES).map(|degree| 2.0 * series(degree)).take_while(|factor| factor.abs() > tolerance) {
        sum.push(0.0);
        sum.iter_mut().zip(&chebyshev).for_each(|(sum, part)| *sum += factor * part);
        // T[n+1] = 2 x T[n] - T[n-1]
        let times_2x = [0.0].into_iter().chain(chebyshev.iter().map(|part| 2.0 * part));
        let next = times_2x.enumerate().map(|(power, part)| part - previous.get(power).unwrap_or(&0.0)).collect();
        previous = std::mem::replace(&mut chebyshev, next);
    }
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fit_is_the_error_function() {
        for largest in [1.0, 10.0, LARGEST_SQUARE] {
            let [energy, slope] = fit_erf_over_x(largest, 1e-15);
            for square in (1..=100).map(|n| largest * f64::from(n) / 100.0) {
                let at = |fit: &[f64]| fit.iter().rfold(0.0, |sum, part| sum * (2.0 * square / largest - 1.0) + part);
                let ratio = libm::erf(square.sqrt()) / square.sqrt();
                assert!((at(&energy) - ratio).abs() < 1e-13, "{square}");
                assert!((at(&slope) - (FRAC_2_SQRT_PI * (-square).exp() - ratio) / square).abs() < 1e-13, "{square}");
            }
        }
    }

    #[test]
    fn erfc_from_a_gaussian_is_right_to_rounding() {
        for x in (0..2000).map(|n| f64::from(n) / 100.0) {
            let (exact, gaussian) = (libm::erfc(x), (-x * x).exp());
            assert!((erfc_from_gaussian(x, gaussian) - exact).abs() < 1e-14 * gaussian + 1e-20, "{x}");
            let single = f64::from(erfc_from_gaussian(x as f32, gaussian as f32));
            assert!((single - exact).abs() < 4e-7 * gaussian + 1e-10, "{x}");
        }
    }
}
