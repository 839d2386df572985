//! Synthetic turbulence at an inflow: random Fourier modes that drift through the face (Kraichnan, Phys. Fluids 13, 22,
//! 1970). It is a function of place and time alone, so it is the same on any layout and after a restart.

use super::gas::{FlowState, Gas, weighted};
use super::space::LocalGrid;
use crate::grid::GridPoint;
use crate::math::Real;
use crate::math::formula::{Formula, Function};
use crate::math::random::RandomKey;
use std::array::from_fn;
use std::f64::consts::TAU;

const MODES: u64 = 48;
/// The least and the largest wave number, in units of that of the most energetic eddies.
const RANGE: [f64; 2] = [0.4, 4.0];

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
    wave: [f64; 3],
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
            let size = RANGE[0] * libm::pow(RANGE[1] / RANGE[0], (number as f64 + 0.5) / MODES as f64);
            let (heading, other) = (direction(key.with(0), active), direction(key.with(1), [true; 3]));
            let wave = from_fn(|a| match (TAU * size / self.length * heading[a], periods[a]) {
                (free, 0.0) => free,
                (free, period) => (free * period / TAU).round() * TAU / period,
            });
            // Von Kármán's spectrum, over steps that grow with the wave number.
            let energy = size.powi(5) * libm::pow(1.0 + 2.4 * size * size, -17.0 / 6.0);
            let across =
                |a: usize| heading[(a + 1) % 3] * other[(a + 2) % 3] - heading[(a + 2) % 3] * other[(a + 1) % 3];
            FourierMode { wave, phase: TAU * key.with(2).uniform(), amplitude: from_fn(|a| energy.sqrt() * across(a)) }
        };
        let mut modes: Vec<_> = (0..MODES).map(mode).collect();
        // The components are made uncorrelated, one after another.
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
    pub(super) fn added_to<R: Real>(
        &self,
        mean: FlowState<R>,
        space: &LocalGrid<impl GridPoint<Real = R>>,
        time: R,
    ) -> FlowState<R> {
        let (flow, gas) = (space.flow, Gas::read(space.point));
        let mut place = space.coordinates([0; 3]);
        place[self.axis] = R::of(-self.speed).mul_add(time, place[self.axis]);
        let modes = self.modes(flow.settings.periods, flow.geometry.active());
        let wave = |mode: &FourierMode| {
            let angle = weighted(mode.wave.into_iter().zip(place)) + R::of(mode.phase);
            Function::Sin.over([angle; 3])
        };
        let [a, b, c]: [R; 3] = from_fn(|n| weighted(modes.iter().map(|mode| (mode.amplitude[n], wave(mode)))));
        let value = |formula: &Formula| space.value(formula, [0; 3], time);
        let correlation = value(&self.correlation);
        let unit = [a, correlation.mul_add(a, (R::of(1.0) - correlation * correlation).sqrt() * b), c];
        let eddies: [R; 3] = from_fn(|n| value(&self.intensity[n]) * unit[n]);
        let cooling = super::gas::dot(mean.velocity, eddies) / (gas.heat_capacity + gas.gas_constant);
        let temperature = (mean.temperature - cooling).larger(R::of(0.5) * mean.temperature);
        FlowState {
            density: mean.density * mean.temperature / temperature,
            velocity: from_fn(|n| mean.velocity[n] + eddies[n]),
            temperature,
        }
    }
}
