//! Velocity Verlet with stochastic rescaling of all velocities (Bussi, Donadio and Parrinello, J. Chem. Phys. 126,
//! 014101, 2007).

use super::{Feedback, Fix, FixStep, GroupSums, PARAMETERS, Ramp, TracedAtom};
use crate::math::random::RandomKey;
use crate::particles::Group;

/// Keeps the thermostat's random numbers apart from others with the same seed.
const STREAM: u64 = 0xb0551;

pub struct Bussi {
    temperature: Ramp,
    /// The degrees of freedom that the atoms lack, such as 3 for the momentum.
    constraints: f64,
    seed: u64,
    /// The factor on the velocities at the end of the step.
    factor: f64,
    /// The energy that the thermostat has taken from the atoms.
    energy: f64,
}

impl Bussi {
    pub fn new(temperature: Ramp, constraints: f64, seed: u64) -> Self {
        Self { temperature, constraints, seed, factor: 1.0, energy: 0.0 }
    }
}

/// A sample of the chi-squared distribution with `count` degrees of freedom, by Marsaglia and Tsang's gamma method.
fn chi_squared(key: RandomKey, count: f64) -> f64 {
    if count < 2.0 {
        return if count < 0.5 { 0.0 } else { key.normal().powi(2) };
    }
    let mode = count / 2.0 - 1.0 / 3.0;
    let attempt = |number| {
        let (normal, uniform) = (key.with(number).normal(), key.with(number).with(2).uniform());
        let cube = (1.0 + normal / (9.0 * mode).sqrt()).powi(3);
        (cube > 0.0 && uniform.ln() < 0.5 * normal * normal + mode * (1.0 - cube + cube.ln()))
            .then_some(2.0 * mode * cube)
    };
    (0..).find_map(attempt).expect("most attempts succeed")
}

impl Feedback for Bussi {
    fn watched(&self) -> Group {
        Group::ALL
    }

    /// With c = exp(-dt / tau), f = (1 - c) kT / 2K and normal numbers R, the factor is the length of the vector
    /// (sqrt(c) + R_1 sqrt(f), R_2 sqrt(f), ...), which has a component for each degree of freedom.
    fn after_step(&mut self, now: &FixStep, sums: &GroupSums) {
        let key = RandomKey::new(self.seed).with(STREAM).with(now.step);
        let freedom = 3.0 * sums.members - self.constraints;
        let decay = (-now.dt / self.temperature.damping).exp();
        let variance = (1.0 - decay) * now.units.boltzmann * self.temperature.at(now) / sums.kinetic;
        let first = decay.sqrt() + key.with(0).normal() * variance.sqrt();
        let length = (first * first + variance * chi_squared(key.with(1), freedom - 1.0)).sqrt();
        self.factor = if sums.kinetic > 0.0 && freedom > 0.0 { length.copysign(first) } else { 1.0 };
        self.energy += 0.5 * sums.kinetic * (1.0 - self.factor * self.factor);
    }
}

impl Fix for Bussi {
    fn integrates(&self) -> Option<Group> {
        Some(Group::ALL)
    }

    fn state(&self) -> Vec<f64> {
        vec![self.energy]
    }

    fn restore(&mut self, state: &[f64]) {
        self.energy = state.first().copied().unwrap_or_default();
    }

    fn energy(&self) -> f64 {
        self.energy
    }

    fn parameters(&self, _: &FixStep) -> [f64; PARAMETERS] {
        [self.factor, 0.0, 0.0, 0.0]
    }

    fn after_feedback(&self, atom: &mut TracedAtom) {
        atom.velocity = atom.velocity * atom.parameters()[0];
    }

    fn feedback(&mut self) -> Option<&mut dyn Feedback> {
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_of_squares_have_their_mean_and_variance() {
        const SAMPLES: u64 = 40_000;
        for count in [1.0, 2.0, 11.0, 3e5] {
            let samples = || (0..SAMPLES).map(|number| chi_squared(RandomKey::new(7).with(number), count));
            let mean = samples().sum::<f64>() / SAMPLES as f64;
            let variance = samples().map(|sample| (sample - count).powi(2)).sum::<f64>() / SAMPLES as f64;
            assert!((mean - count).abs() < 4.0 * (2.0 * count / SAMPLES as f64).sqrt(), "{count}: {mean}");
            assert!((variance / (2.0 * count) - 1.0).abs() < 0.07, "{count}: {variance}");
        }
    }
}
