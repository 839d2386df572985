//! Polynomial approximations of smooth functions.

use std::f64::consts::PI;

/// Fits a function on [-1, 1] by its Chebyshev series, up to the first term that is smaller than `tolerance`. Returns
/// the coefficients of the powers of x, lowest first.
pub fn fit(function: impl Fn(f64) -> f64, tolerance: f64) -> Vec<f64> {
    const NODES: usize = 64;
    let angle = |node: usize, degree: usize| PI * ((2 * node + 1) * degree % (4 * NODES)) as f64 / (2 * NODES) as f64;
    let values: Vec<_> = (0..NODES).map(|node| function(angle(node, 1).cos())).collect();
    let series = |degree| (0..NODES).map(|node| values[node] * angle(node, degree).cos()).sum::<f64>() / NODES as f64;
    let (mut sum, mut before, mut chebyshev) = (vec![series(0)], vec![1.0], vec![0.0, 1.0]);
    for factor in (1..NODES).map(|degree| 2.0 * series(degree)).take_while(|factor| factor.abs() > tolerance) {
        sum.push(0.0);
        sum.iter_mut().zip(&chebyshev).for_each(|(sum, part)| *sum += factor * part);
        let raised = [0.0].into_iter().chain(chebyshev.iter().map(|part| 2.0 * part));
        let next = raised.enumerate().map(|(power, part)| part - before.get(power).unwrap_or(&0.0)).collect();
        before = std::mem::replace(&mut chebyshev, next);
    }
    sum
}
