//! The Langevin thermostat: friction and random forces (Schneider and Stoll, Phys. Rev. B 17, 1302, 1978). It only adds
//! forces, so another fix must move the atoms.
//!
//! The random numbers are uniform, since only their variance matters (Duenweg and Paul, Int. J. Mod. Phys. C 2, 817, 1991).

use super::{Fix, FixStep, PARAMETERS, Ramp, TracedAtom};
use crate::math::{Real, Vector};
use crate::particles::Group;

#[derive(Clone, Copy)]
pub struct Langevin {
    pub group: Group,
    pub temperature: Ramp,
    pub seed: u64,
    /// Added to the step for the random numbers, so that they do not repeat after `reset_timestep`. It is below 2^53.
    pub step_offset: u64,
}

impl Fix for Langevin {
    /// The friction is m / damping, and the random force has the variance 2 m kT / (damping dt). A uniform random
    /// number has the variance 1/12.
    fn parameters(&self, now: &FixStep) -> [f64; PARAMETERS] {
        let friction = now.units.inertia / self.temperature.damping;
        let variance = 2.0 * friction * now.units.boltzmann * self.temperature.at(now) / now.dt;
        [self.seed as f64, friction, (12.0 * variance).sqrt(), self.step_offset as f64]
    }

    fn on_forces(&self, atom: &mut TracedAtom) {
        let [_, friction, strength, _] = atom.parameters();
        let noise = Vector([0, 1, 2].map(|axis| atom.random(axis) - Real::of(0.5)));
        atom.within(self.group, |atom| {
            atom.force = atom.force.plus(atom.velocity, -friction * atom.mass).plus(noise, strength * atom.mass.sqrt());
        });
    }
}
