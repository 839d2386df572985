//! The characteristic waves of the Euler equations across one face.

use super::gas::{Components, FlowState, Gas, dot};
use super::sparse::SparseComponent::{self, Value};
use super::sparse::SparseVector;
use crate::math::Real;
use std::array::from_fn;

/// The numbers of the entropy wave and the sound waves `u + c` and `u - c`. The two shear waves are numbers 2 and 3.
pub const ENTROPY: usize = 0;
pub const FAST: usize = 1;
pub const SLOW: usize = 4;

/// The conserved components of a `mass` (or mass flux) at this `velocity`, plus `extra` momentum and internal `heat`.
pub fn compose<R: Real>(velocity: [R; 3], mass: R, extra: SparseVector<R>, heat: R) -> Components<R> {
    let [x, y, z] = SparseVector::of(velocity).mul_add(mass, extra).dense();
    let kinetic = mass.mul_add(R::of(0.5) * dot(velocity, velocity), heat);
    [mass, x, y, z, extra.dot_add(velocity, Value(kinetic))]
}

pub struct Eigenvectors<R> {
    pub gas: Gas<R>,
    pub velocity: [R; 3],
    pub sound: R,
    /// The unit normal of the face.
    pub normal: SparseVector<R>,
}

impl<R: Real> Eigenvectors<R> {
    /// The eigenvectors at Roe's mean state, for which a shock is a single wave (J. Comput. Phys. 43, 357, 1981).
    pub fn roe_mean(gas: Gas<R>, [first, second]: [FlowState<R>; 2], normal: SparseVector<R>) -> Self {
        let share = R::of(1.0) / (R::of(1.0) + (first.density / second.density).sqrt());
        let jump: [R; 3] = from_fn(|a| second.velocity[a] - first.velocity[a]);
        let temperature = share.mul_add(second.temperature - first.temperature, first.temperature);
        let mixing = R::of(0.5) * gas.gamma_minus_one * share * (R::of(1.0) - share) * dot(jump, jump);
        let velocity = from_fn(|a| share.mul_add(jump[a], first.velocity[a]));
        Self { gas, velocity, sound: gas.gamma_r.mul_add(temperature, mixing).sqrt(), normal }
    }

    /// The speed of one wave, where the gas has the velocity `across` the face and this speed of `sound`.
    pub fn speed(wave: usize, across: R, sound: R) -> R {
        match wave {
            FAST => across + sound,
            SLOW => across - sound,
            _ => across,
        }
    }

    /// The amplitude of one wave in a flux or a conserved state: the product with its left eigenvector.
    pub fn amplitude(&self, wave: usize, [mass, x, y, z, energy]: Components<R>) -> R {
        let velocity = self.velocity;
        let relative: [R; 3] = from_fn(|a| (-velocity[a]).mul_add(mass, [x, y, z][a]));
        if let 2 | 3 = wave {
            return self.normal.tangents()[wave - 2].dot(relative);
        }
        let internal = (R::of(0.5) * dot(velocity, velocity)).mul_add(mass, energy) - dot(velocity, [x, y, z]);
        self.acoustic(wave, Value(mass), self.normal.dot(relative), internal)
    }

    /// The amplitude of a sound or entropy wave, from the mass, normal momentum and energy in the frame of the gas.
    pub fn acoustic(&self, wave: usize, mass: SparseComponent<R>, normal_momentum: R, internal: R) -> R {
        let inverse_2c = R::of(0.5) / self.sound;
        // This is p / (2 c²).
        let of_pressure = internal * ((self.gas.gamma_minus_one + self.gas.gamma_minus_one) * inverse_2c * inverse_2c);
        match wave {
            FAST => inverse_2c.mul_add(normal_momentum, of_pressure),
            SLOW => (-inverse_2c).mul_add(normal_momentum, of_pressure),
            _ => Value(R::of(-2.0)).mul_add(of_pressure, mass).value(),
        }
    }

    /// The flux or conserved state that has these amplitudes: the sum of the right eigenvectors.
    pub fn sum(&self, [entropy, fast, first, second, slow]: Components<R>) -> Components<R> {
        let (sound, tangents) = (self.sound, self.normal.tangents());
        let extra = tangents[1].mul_add(second, tangents[0].mul_add(first, self.normal.times(sound * (fast - slow))));
        let heat = (fast + slow) * (sound * sound * self.gas.inverse_gamma_minus_one);
        compose(self.velocity, entropy + (fast + slow), extra, heat)
    }
}
