//! Synthetic turbulence at an inflow: random Fourier modes that drift through the face (Kraichnan, Phys. Fluids 13, 22,
//! 1970). It is a function of place and time alone, so it is the same on any layout and after a restart.

use super::gas::{FlowState, Gas, dot, weighted};
use super::local_grid::LocalGrid;
use crate::grid::GridPoint;
use crate::input::vectors::cross;
use crate::math::Real;
use crate::math::formula::{Formula, Function};
use crate::math::random::RandomKey;
use std::array::from_fn;
use std::f64::consts::TAU;

const MODES: u64 = 48;
/// The least and the largest wave number, divided by the wave number of the most energetic eddies.
const WAVE_NUMBERS: [f64; 2] = [0.4, 4.0];

#[derive(Clone, Debug, PartialEq)]
pub struct Turbulence {
    /// The root mean squares of u, v and w.
    pub intensity: [Formula; 3],
    /// The correlation coefficient of u and v.
    pub correlation: Formula,
    /// The wavelength of the most energetic eddies, and the speed at which the eddies drift along `axis`.
    pub length: f64,
    pub speed: f64,
    pub axis: usize,
    pub seed: u64,
}

struct FourierMode {
    wave_vector: [f64; 3],
    phase: f64,
    amplitude: [f64; 3],
}

impl Turbulence {
    /// The Fourier modes. They fit the domain's `periods`, and together give each active component a variance of 1.
    fn modes(&self, periods: [f64; 3], active: [bool; 3]) -> Vec<FourierMode> {
        let direction = |key: RandomKey, mask: [bool; 3]| {
            let all: [f64; 3] = from_fn(|a| if mask[a] { key.with(a as u64).normal() } else { 0.0 });
            all.map(|part| part / all.iter().map(|part| part * part).sum::<f64>().sqrt())
        };
        let mode = |number: u64| {
            let key = RandomKey::new(self.seed).with(number);
            let wave_number =
                WAVE_NUMBERS[0] * libm::pow(WAVE_NUMBERS[1] / WAVE_NUMBERS[0], (number as f64 + 0.5) / MODES as f64);
            let (heading, other) = (direction(key.with(0), active), direction(key.with(1), [true; 3]));
            let wave_vector = from_fn(|a| match (TAU * wave_number / self.length * heading[a], periods[a]) {
                (free, 0.0) => free,
                (free, period) => (free * period / TAU).round() * TAU / period,
            });
            // Von Kármán's spectrum times the mode's bandwidth, which is proportional to its wave number.
            let energy = wave_number.powi(5) * libm::pow(1.0 + 2.4 * wave_number * wave_number, -17.0 / 6.0);
            let amplitude = cross(heading, other).map(|across| energy.sqrt() * across);
            FourierMode { wave_vector, phase: TAU * key.with(2).uniform(), amplitude }
        };
        let mut modes: Vec<_> = (0..MODES).map(mode).collect();
        // Gram-Schmidt orthonormalisation makes the components uncorrelated, with a variance of 1.
        for (a, b) in (0..3).flat_map(|a| (0..=a).map(move |b| (a, b))) {
            let covariance: f64 = modes.iter().map(|drawn| drawn.amplitude[a] * drawn.amplitude[b] / 2.0).sum();
            for FourierMode { amplitude, .. } in &mut modes {
                amplitude[a] = match a == b {
                    true => amplitude[a] / covariance.sqrt().max(f64::MIN_POSITIVE),
                    false => amplitude[a] - covariance * amplitude[b],
                };
            }
        }
        modes
    }

    /// Adds the eddies to the `mean` state. The temperature follows from the strong Reynolds analogy, at constant
    /// pressure. Ghosts get the same eddies as the face.
    pub fn added_to<R: Real>(&self, mean: FlowState<R>, grid: &LocalGrid<impl GridPoint<Real = R>>) -> FlowState<R> {
        let (flow, gas, time) = (grid.flow, Gas::read(grid.point), grid.time_after());
        let mut position = grid.coordinates([0; 3]);
        position[self.axis] = R::of(-self.speed).mul_add(time, position[self.axis]);
        let modes = self.modes(flow.settings.periods, flow.geometry.active());
        let wave = |mode: &FourierMode| {
            let angle = weighted(mode.wave_vector.into_iter().zip(position)) + R::of(mode.phase);
            Function::Sin.over([angle; 3])
        };
        let [a, b, c]: [R; 3] = from_fn(|n| weighted(modes.iter().map(|mode| (mode.amplitude[n], wave(mode)))));
        let value = |formula: &Formula| grid.value(formula, [0; 3], time);
        let correlation = value(&self.correlation);
        let unit = [a, correlation.mul_add(a, (R::of(1.0) - correlation * correlation).sqrt() * b), c];
        let eddies: [R; 3] = from_fn(|n| value(&self.intensity[n]) * unit[n]);
        let cooling = dot(mean.velocity, eddies) / (gas.heat_capacity + gas.gas_constant);
        let temperature = (mean.temperature - cooling).larger(R::of(0.5) * mean.temperature);
        let velocity = from_fn(|n| mean.velocity[n] + eddies[n]);
        FlowState { density: mean.density * mean.temperature / temperature, velocity, temperature }
    }
}
