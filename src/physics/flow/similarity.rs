//! The laminar boundary layer of a flat plate, in the variables of Illingworth:
//!
//! ```text
//! (C f'')' + f f'' = 0        (C T' / Pr)' + f T' + (γ − 1) M² C f''² = 0        C = μ / T,  u = f'
//! ```
//!
//! Given `C`, each is a quadrature. So the two are solved in turn until they agree, which needs no first guess.

use super::gas::Gas;
use super::settings::FlowSettings;

const STEP: f64 = 0.004;
const POINTS: usize = 4000;

#[derive(Clone, Debug)]
pub struct Similarity {
    /// Rows of the scaled height `y √Re_x / x`, and of `u`, `v √Re_x` and `T` at that height.
    pub rows: Vec<[f64; 4]>,
    /// The displacement thickness times `√Re_x / x`.
    pub displacement: f64,
}

/// The integral from the wall to each point, by the trapezoid rule.
fn integral(of: impl Fn(usize) -> f64) -> Vec<f64> {
    let add = |sum: &mut f64, n: usize| {
        *sum += if n == 0 { 0.0 } else { 0.5 * STEP * (of(n - 1) + of(n)) };
        Some(*sum)
    };
    (0..POINTS).scan(0.0, add).collect()
}

impl Similarity {
    /// Solves for a `wall` at this temperature, or an adiabatic one. Returns `None` if the iteration does not converge.
    pub fn new(settings: &FlowSettings, wall: Option<f64>) -> Option<Self> {
        let (gas, prandtl, last) = (Gas { viscosity: 1.0, ..Gas::new(settings) }, settings.prandtl.0, POINTS - 1);
        let heating = gas.gamma_minus_one * settings.mach.0.powi(2);
        let mut speed: Vec<_> = (0..POINTS).map(|n| libm::tanh(0.5 * STEP * n as f64)).collect();
        let mut temperature = vec![1.0; POINTS];
        for _ in 0..1000 {
            let c: Vec<_> =
                temperature.iter().map(|&local| gas.viscosity_at(settings.viscosity, local) / local).collect();
            let stream = integral(|n| speed[n]);
            let decay = integral(|n| stream[n] / c[n]);
            let rising = integral(|n| libm::exp(-decay[n]) / c[n]);
            let source = |n: usize| heating * (libm::exp(-decay[n]) / rising[last]).powi(2) / c[n];
            // The part of C T' / Pr that viscous heating causes.
            let mut conducted = vec![0.0; POINTS];
            for n in 1..POINTS {
                let kept = libm::exp(prandtl * (decay[n - 1] - decay[n]));
                conducted[n] = kept * (conducted[n - 1] - 0.5 * STEP * source(n - 1)) - 0.5 * STEP * source(n);
            }
            let heated = integral(|n| prandtl * conducted[n] / c[n]);
            let free = integral(|n| libm::exp(-prandtl * decay[n]) / c[n]);
            let mismatch = wall.map_or(0.0, |wall| wall - (1.0 - heated[last]));
            let mut change: f64 = 0.0;
            for n in 0..POINTS {
                let wanted = 1.0 + heated[n] - heated[last] + mismatch * (1.0 - free[n] / free[last]);
                for (value, wanted) in [(&mut speed[n], rising[n] / rising[last]), (&mut temperature[n], wanted)] {
                    change = change.max((wanted / value.max(1.0) - value.min(1.0)).abs());
                    *value = f64::midpoint(*value, wanted);
                }
            }
            if change < 1e-12 && temperature.iter().all(|local| local.is_finite()) {
                let (height, root) = (integral(|n| temperature[n]), std::f64::consts::SQRT_2);
                let rise = |n: usize| (speed[n] * height[n] - temperature[n] * stream[n]) / root;
                let rows = (0..POINTS).map(|n| [root * height[n], speed[n], rise(n), temperature[n]]).collect();
                return Some(Self { rows, displacement: root * (height[last] - stream[last]) });
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Blasius's layer, and two from an independent calculation.
    #[test]
    fn the_displacement_thickness_is_the_known_one() {
        for (keys, wall, thickness) in [
            ("mach = 1e-4", None, 1.72079),
            ("mach = 2\nreference_temperature = 288", None, 3.276333),
            ("mach = 2.9\nprandtl = 0.7\nreference_temperature = 108.1", Some(2.84), 5.962854),
        ] {
            let found = Similarity::new(&toml::from_str(keys).unwrap(), wall).unwrap().displacement;
            assert!((found / thickness - 1.0).abs() < 1e-5, "{keys}: {found}");
        }
        assert!(Similarity::new(&toml::from_str("mach = 25").unwrap(), Some(0.3)).is_some());
    }
}
