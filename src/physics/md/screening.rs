//! What an Ewald sum takes from a pair's Coulomb term: erf(x) / x and its slope, as polynomials in x^2.
//!
//! Both are smooth everywhere, so one Chebyshev fit serves excluded pairs too, and needs no exponential.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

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
    const NODES: usize = 64;
    let angle = |node: usize, degree: usize| PI * ((2 * node + 1) * degree % (4 * NODES)) as f64 / (2 * NODES) as f64;
    let values: Vec<_> = (0..NODES).map(|node| exact(0.5 * largest * (1.0 + angle(node, 1).cos()))).collect();
    [0, 1].map(|which| {
        let series =
            |degree| (0..NODES).map(|node| values[node][which] * angle(node, degree).cos()).sum::<f64>() / NODES as f64;
        let (mut sum, mut before, mut chebyshev) = (vec![series(0)], vec![1.0], vec![0.0, 1.0]);
        for factor in (1..NODES).map(|degree| 2.0 * series(degree)).take_while(|factor| factor.abs() > tolerance) {
            sum.push(0.0);
            sum.iter_mut().zip(&chebyshev).for_each(|(sum, part)| *sum += factor * part);
            let raised = [0.0].into_iter().chain(chebyshev.iter().map(|part| 2.0 * part));
            let next = raised.enumerate().map(|(power, part)| part - before.get(power).unwrap_or(&0.0)).collect();
            before = std::mem::replace(&mut chebyshev, next);
        }
        sum
    })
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
