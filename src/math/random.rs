//! Counter-based random numbers: each is a function of its key, so none depends on the layout.

use std::f64::consts::TAU;

/// The key of a random number, made by hashing a seed and then any number of counters.
#[derive(Clone, Copy, Debug)]
pub struct RandomKey(u64);

impl RandomKey {
    pub fn new(seed: u64) -> Self {
        Self(0).with(seed)
    }

    /// An independent key for each `counter`, by the output function of SplitMix64.
    pub fn with(self, counter: u64) -> Self {
        let mut z = self.0.wrapping_add(counter.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        Self(z ^ (z >> 31))
    }

    /// A uniform number in [0, 1).
    pub fn uniform(self) -> f64 {
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn below(self, count: u64) -> u64 {
        ((u128::from(self.0) * u128::from(count)) >> 64) as u64
    }

    /// A normal number with mean 0 and variance 1, by the Box-Muller transform.
    pub fn normal(self) -> f64 {
        (-2.0 * (1.0 - self.with(0).uniform()).ln()).sqrt() * (TAU * self.with(1).uniform()).cos()
    }
}
