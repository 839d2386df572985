//! Velocity Verlet with stochastic rescaling of all velocities (Bussi, Donadio and Parrinello, J. Chem. Phys. 126,
//! 014101, 2007).

use super::{Feedback, Fix, FixStep, GroupSums, PARAMETERS, Ramp, TracedAtom, TracedFeedback};
use crate::math::Real;
use crate::math::random::RandomKey;
use crate::particles::{Group, Value};

/// Keeps the thermostat's random numbers apart from others with the same seed.
const STREAM: u64 = 0xb0551;

pub struct Bussi {
    temperature: Ramp,
    /// The degrees of freedom that the atoms lack, such as 3 for the momentum.
    constraints: f64,
    seed: u64,
    freedom: f64,
    /// The energy that the thermostat has taken from the atoms.
    energy: f64,
}

/// The variables are the factor on the velocities at the end of the step, and that energy.
const FACTOR: usize = 0;
const ENERGY: usize = 1;

impl Bussi {
    pub fn new(temperature: Ramp, constraints: f64, seed: u64) -> Self {
        Self { temperature, constraints, seed, freedom: 0.0, energy: 0.0 }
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

    fn prepare(&mut self, _: &FixStep, members: f64, _: f64, _: f64, _: bool) {
        self.freedom = 3.0 * members - self.constraints;
    }

    fn variables(&self) -> Vec<f64> {
        vec![1.0, self.energy]
    }

    fn update(&mut self, variables: &[f64], _: &FixStep, _: f64) {
        self.energy = variables[ENERGY];
    }

    /// With c = exp(-dt / tau), f = (1 - c) kT / 2K and normal numbers R, the factor is the length of the vector
    /// (sqrt(c) + R_1 sqrt(f), R_2 sqrt(f), ...), which has a component for each degree of freedom.
    fn after_step(&self, fix: &mut TracedFeedback, &GroupSums { kinetic, .. }: &GroupSums) -> Value {
        let ([root_of_decay, share_of_kt, normal, chi_squared], zero, one) =
            (fix.parameters(), Value::of(0.0), Value::of(1.0));
        let variance = share_of_kt / kinetic;
        let first = root_of_decay + normal * variance.sqrt();
        let length = (first * first + variance * chi_squared).sqrt();
        let factor = Value::select(zero.less(kinetic), Value::select(first.less(zero), -length, length), one);
        fix.variables[FACTOR] = if self.freedom > 0.0 { factor } else { one };
        let factor = fix.variables[FACTOR];
        fix.variables[ENERGY] = fix.variables[ENERGY] + Value::of(0.5) * kinetic * (one - factor * factor);
        factor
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

    /// sqrt(c), (1 - c) kT, R_1, and the sum of the squares of the other R.
    fn parameters(&self, now: &FixStep) -> [f64; PARAMETERS] {
        let (key, decay) =
            (RandomKey::new(self.seed).with(STREAM).with(now.step), (-now.dt / self.temperature.damping).exp());
        let share_of_kt = (1.0 - decay) * now.units.boltzmann * self.temperature.at(now);
        [decay.sqrt(), share_of_kt, key.with(0).normal(), chi_squared(key.with(1), self.freedom - 1.0)]
    }

    fn after_feedback(&self, atom: &mut TracedAtom) {
        atom.velocity = atom.velocity * atom.variable(FACTOR);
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
