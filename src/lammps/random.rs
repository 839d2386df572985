//! The random numbers that LAMMPS sets systems up with, so that a seed gives the same atoms here.

use crate::error::{Result, require};
use serde::{Deserialize, Serialize};

/// The minimal standard generator of Park and Miller, Commun. ACM 31, 1192 (1988), which LAMMPS calls `RanPark`.
pub struct ParkMiller {
    state: u64,
    spare: Option<f64>,
}

impl ParkMiller {
    const MULTIPLIER: u64 = 16_807;
    const MODULUS: u64 = (1 << 31) - 1;

    pub fn new(seed: u32) -> Self {
        Self { state: seed.into(), spare: None }
    }

    /// A generator for one atom, seeded by Jenkins's one-at-a-time hash of the seed and the atom's position.
    pub fn at(seed: u32, position: [f64; 3]) -> Self {
        let bytes = seed.to_le_bytes().into_iter().chain(position.into_iter().flat_map(f64::to_le_bytes));
        let hash = bytes.fold(0u32, |hash, byte| {
            let hash = hash.wrapping_add(byte as i8 as u32).wrapping_mul(1025);
            hash ^ hash >> 6
        });
        let hash = hash.wrapping_mul(9);
        let mut generator = Self::new(((hash ^ hash >> 11).wrapping_mul(32_769) % (1 << 27)).max(1));
        (0..5).for_each(|_| _ = generator.uniform());
        generator
    }

    /// Skips uniform draws, in a time that grows as the logarithm of their `count`.
    pub fn skip(&mut self, count: u64) {
        let mut factor = Self::MULTIPLIER;
        for bit in 0..u64::BITS - count.leading_zeros() {
            if count >> bit & 1 == 1 {
                self.state = self.state * factor % Self::MODULUS;
            }
            factor = factor * factor % Self::MODULUS;
        }
    }

    pub fn skip_normals(&mut self, mut count: u64) {
        count -= u64::from(count > 0 && self.spare.take().is_some());
        (0..count / 2).for_each(|_| _ = point_in_disc(|| self.uniform()));
        (0..count % 2).for_each(|_| _ = self.normal());
    }

    pub fn uniform(&mut self) -> f64 {
        self.state = self.state * Self::MULTIPLIER % Self::MODULUS;
        (1.0 / Self::MODULUS as f64) * self.state as f64
    }

    pub fn normal(&mut self) -> f64 {
        let (value, spare) = next_normal(self.spare, || self.uniform());
        self.spare = spare;
        value
    }
}

/// A uniform point of the unit disc, and the square of its distance from the centre.
fn point_in_disc(mut uniform: impl FnMut() -> f64) -> [f64; 3] {
    loop {
        let (p, q) = (2.0 * uniform() - 1.0, 2.0 * uniform() - 1.0);
        let square = p * p + q * q;
        if square > 0.0 && square < 1.0 {
            return [p, q, square];
        }
    }
}

/// A normal deviate and the new spare one. Marsaglia's polar method makes two at a time, so a `spare` is used first.
fn next_normal(spare: Option<f64>, uniform: impl FnMut() -> f64) -> (f64, Option<f64>) {
    if let Some(spare) = spare {
        return (spare, None);
    }
    let [p, q, square] = point_in_disc(uniform);
    let factor = (-2.0 * square.ln() / square).sqrt();
    (q * factor, Some(p * factor))
}

/// The universal generator of Marsaglia, Zaman and Tsang, Stat. Probab. Lett. 9, 35 (1990), which LAMMPS calls
/// `RanMars`. Its numbers are kept in units of 2^-24. Checkpoints store its members.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Marsaglia {
    lagged: Vec<i32>,
    cursor: usize,
    carry: i32,
    spare: Option<f64>,
}

impl Marsaglia {
    const LAGS: [usize; 2] = [97, 33];
    const ONE: i32 = 1 << 24;

    pub fn new(seed: u32) -> Result<Self> {
        require((1..=900_000_000).contains(&seed), "the seed must be from 1 to 900000000")?;
        let (high, low) = ((seed - 1) / 30_082, (seed - 1) % 30_082);
        let (mut history, mut linear) = ([high / 177 % 177 + 2, high % 177 + 2, low / 169 % 178 + 1], low % 169);
        let mut bit = || {
            let [i, j, k] = history;
            (history, linear) = ([j, k, i * j % 179 * k % 179], (53 * linear + 1) % 169);
            i32::from(linear * history[2] % 64 >= 32)
        };
        let lagged = (0..Self::LAGS[0]).map(|_| (0..24).fold(0, |word, _| word << 1 | bit())).collect();
        let mut generator = Self { lagged, cursor: 0, carry: 362_436, spare: None };
        generator.uniform();
        Ok(generator)
    }

    /// Whether a state that was read from a checkpoint can be drawn from.
    pub fn is_valid(&self) -> bool {
        let is_fraction = |word: &i32| (0..Self::ONE).contains(word);
        let has_right_size = self.lagged.len() == Self::LAGS[0] && self.cursor < self.lagged.len();
        has_right_size && self.lagged.iter().chain([&self.carry]).all(is_fraction)
    }

    pub fn uniform(&mut self) -> f64 {
        let [long, short] = Self::LAGS;
        self.cursor = (self.cursor + long - 1) % long;
        let difference = (self.lagged[self.cursor] - self.lagged[(self.cursor + short) % long]).rem_euclid(Self::ONE);
        (self.lagged[self.cursor], self.carry) = (difference, (self.carry - 7_654_321).rem_euclid(16_777_213));
        f64::from((difference - self.carry).rem_euclid(Self::ONE)) / f64::from(Self::ONE)
    }

    pub fn normal(&mut self) -> f64 {
        let (value, spare) = next_normal(self.spare, || self.uniform());
        self.spare = spare;
        value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generators_give_their_published_check_values() {
        let mut park = ParkMiller::new(1);
        park.skip(10_000);
        assert_eq!(park.state, 1_043_618_065);

        let mut marsaglia = Marsaglia::new(1802 * 30_082 + 9373 + 1).unwrap();
        (1..20_000).for_each(|_| _ = marsaglia.uniform());
        assert_eq!(marsaglia.uniform() * 4096.0 * 4096.0, 6_533_892.0);
    }

    #[test]
    fn skipped_normal_draws_are_those_that_would_have_been_made() {
        let (mut drawing, mut skipping) = (ParkMiller::new(7), ParkMiller::new(7));
        for count in [0, 3, 0, 1, 4, 2, 9] {
            (0..count).for_each(|_| _ = drawing.normal());
            skipping.skip_normals(count);
            assert_eq!(drawing.normal(), skipping.normal());
        }
    }
}
