//! Cardinal B-splines, which share a charge among the points of a mesh.

use crate::math::Real;

/// The weights of `order` consecutive mesh points, or a `derivative` of them, by the Cox-de Boor recursion. The last
/// point lies `fraction` of a spacing below the atom.
pub fn weights<R: Real>(fraction: R, order: usize, derivative: usize) -> Vec<R> {
    let mut values = vec![R::of(1.0)];
    for degree in 1..order {
        let lower = values;
        let next = |n: usize| {
            let (before, here) = (n.checked_sub(1).map(|n| lower[n]), lower.get(n).copied());
            if degree + derivative >= order {
                return before.unwrap_or(R::of(0.0)) - here.unwrap_or(R::of(0.0));
            }
            let (falling, rising) = (R::of((degree - n) as f64) + fraction, R::of((n + 1) as f64) - fraction);
            R::of(1.0 / degree as f64)
                * match (before, here) {
                    (Some(before), Some(here)) => before.mul_add(falling, here * rising),
                    (Some(before), None) => before * falling,
                    (_, here) => here.expect("the first point has a lower weight") * rising,
                }
        };
        values = (0..=degree).map(next).collect();
    }
    values
}

/// A spline's Fourier transform at the aliases of one wave, relative to its value at that wave.
#[derive(Clone, Copy)]
pub struct Aliases {
    /// The sum of the squared transforms.
    pub power: f64,
    /// The sum of the squared transforms times their squared wave numbers, in cycles per spacing.
    pub slope: f64,
}

impl Aliases {
    /// The aliases of a wave with this many `cycles` per spacing, at most a half.
    pub fn of(cycles: f64, order: usize) -> Self {
        let waves = || (1..=8).flat_map(|n| [cycles + f64::from(n), cycles - f64::from(n)]);
        let power = |wave: f64| (cycles / wave).powi(2 * order as i32);
        Self { power: waves().map(power).sum(), slope: waves().map(|wave| power(wave) * wave * wave).sum() }
    }
}

/// The factor on a wave that undoes spreading and interpolation, with the least error in the energy
/// (Ballenegger and others, J. Chem. Phys. 128, 034109, 2008).
pub fn deconvolution(cycles: f64, order: usize) -> f64 {
    let angle = std::f64::consts::PI * cycles;
    let inverse = if cycles == 0.0 { 1.0 } else { (angle / angle.sin()).powi(2 * order as i32) };
    inverse / (1.0 + Aliases::of(cycles, order).power).powi(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_keep_a_charge_and_its_place() {
        for order in 3..=8 {
            let values = weights(0.3, order, 0);
            assert!((values.iter().sum::<f64>() - 1.0).abs() < 1e-15);
            let mean: f64 = values.iter().enumerate().map(|(n, weight)| n as f64 * weight).sum();
            assert!((mean - (order as f64 / 2.0 - 0.7)).abs() < 1e-14);
            for derivative in 1..order.min(4) {
                let [here, above] = [0.3, 0.3 + 1e-7].map(|at| weights(at, order, derivative - 1));
                let slopes = weights(0.3, order, derivative);
                assert!((0..order).all(|n| ((above[n] - here[n]) / 1e-7 - slopes[n]).abs() < 1e-6));
            }
        }
    }
}
