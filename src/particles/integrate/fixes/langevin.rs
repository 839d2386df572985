//! Friction and random forces (Schneider and Stoll, Phys. Rev. B 17, 1302, 1978). Another fix must move the atoms.
//!
//! The random numbers are uniform, since only their variance matters (Duenweg and Paul, Int. J. Mod. Phys. C 2, 817, 1991).

use super::{Fix, Moment, Moving, PARAMETERS, Ramp};
use crate::math::{Real, Vector};
use crate::particles::Group;

#[derive(Clone, Copy)]
pub struct Langevin {
    pub group: Group,
    pub temperature: Ramp,
    pub seed: u64,
}

impl Fix for Langevin {
    fn parameters(&self, moment: &Moment) -> [f64; PARAMETERS] {
        let friction = moment.units.inertia / self.temperature.damping;
        let variance = 2.0 * friction * moment.units.boltzmann * self.temperature.at(moment) / moment.dt;
        [self.seed as f64, friction, (12.0 * variance).sqrt(), 0.0]
    }

    fn on_forces(&self, atom: &mut Moving) {
        let [_, friction, strength, _] = atom.parameters();
        let noise = Vector([0, 1, 2].map(|axis| atom.random(axis) - Real::of(0.5)));
        atom.within(self.group, |atom| {
            atom.force = atom.force.plus(atom.velocity, -friction * atom.mass).plus(noise, strength * atom.mass.sqrt());
        });
    }
}

/// A bath that draws the random forces of a later step, because the count of steps has been set back.
pub struct OffsetLangevin {
    pub bath: Langevin,
    /// In steps, below 2^53.
    pub offset: u64,
}

impl Fix for OffsetLangevin {
    fn parameters(&self, moment: &Moment) -> [f64; PARAMETERS] {
        let mut parameters = self.bath.parameters(moment);
        parameters[PARAMETERS - 1] = self.offset as f64;
        parameters
    }

    fn on_forces(&self, atom: &mut Moving) {
        self.bath.on_forces(atom);
    }
}
