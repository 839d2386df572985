//! A chain of Nose-Hoover thermostats (Martyna, Klein and Tuckerman, J. Chem. Phys. 97, 2635, 1992).

use super::{Ramp, TracedFeedback};
use crate::math::Real;
use crate::math::elementary::exp;
use crate::particles::Value;

/// A target temperature or pressure, with the `length` of its chain (3 in LAMMPS) and the `drag` on it (0).
#[derive(Clone, Copy, Debug)]
pub struct NoseHooverBath {
    pub target: Ramp,
    pub length: usize,
    pub drag: f64,
}

/// The position and the velocity of one thermostat of a chain.
pub type Link<R> = [R; 2];

/// What a chain is coupled to: this many degrees of freedom, with the target `kt` each.
#[derive(Clone, Copy)]
pub struct Coupling<R> {
    pub freedom: R,
    pub kt: R,
    pub kt_of_masses: R,
}

impl<R: Real> Coupling<R> {
    /// Q = kT tau^2, times the degrees of freedom for the first thermostat.
    fn mass(self, tau: R, link: usize) -> R {
        let mass = self.kt_of_masses * tau * tau;
        if link == 0 { mass * self.freedom } else { mass }
    }
}

impl NoseHooverBath {
    pub fn drag_factor(&self, dt: f64) -> f64 {
        1.0 - dt * self.drag / self.target.damping
    }

    /// Advances the `links` by half a step. Returns the factor on the velocities, whose kinetic energy is `kinetic` / 2.
    /// As in LAMMPS, the upper thermostats start from the forces that the `earlier_kt` of the previous half step gave.
    pub fn half_step(
        &self,
        fix: &TracedFeedback,
        links: &mut [Link<Value>],
        coupling: Coupling<Value>,
        earlier_kt: Value,
        kinetic: Value,
    ) -> Value {
        let one = Value::of(1.0);
        if links.is_empty() {
            return one;
        }
        let [dt, tau, drag] = [fix.run.dt, self.target.damping, self.drag_factor(fix.run.dt)].map(|x| fix.constant(x));
        let kick = |links: &mut [Link<Value>], link: usize, kinetic: Value, kt: Value, drag: Value| {
            let excess = match link.checked_sub(1) {
                Some(below) => coupling.mass(tau, below) * links[below][1] * links[below][1] - kt,
                None => kinetic - coupling.freedom * coupling.kt,
            };
            let damping = links.get(link + 1).map_or(one, |above| exp(Value::of(-0.125) * dt * above[1]));
            let gain = Value::of(0.25) * dt / coupling.mass(tau, link);
            links[link][1] = (links[link][1] * damping + gain * excess) * drag * damping;
        };
        (0..links.len()).rev().for_each(|link| kick(links, link, kinetic, earlier_kt, drag));
        let half_dt = Value::of(0.5) * dt;
        let factor = exp(-half_dt * links[0][1]);
        links.iter_mut().for_each(|[position, velocity]| *position = *position + half_dt * *velocity);
        (0..links.len()).for_each(|link| kick(links, link, kinetic * factor * factor, coupling.kt, one));
        factor
    }

    pub fn energy(&self, links: &[Link<f64>], coupling: Coupling<f64>) -> f64 {
        let of_link = |(link, [position, velocity]): (usize, &Link<f64>)| {
            let freedom = if link == 0 { coupling.freedom } else { 1.0 };
            freedom * coupling.kt * position + 0.5 * coupling.mass(self.target.damping, link) * velocity * velocity
        };
        links.iter().enumerate().map(of_link).sum()
    }
}
