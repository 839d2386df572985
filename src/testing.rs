//! What the unit tests of all folders share.

#[path = "../tests/common/ranks.rs"]
pub mod ranks;

use proptest::test_runner::{Config, RngSeed};

/// Makes a property test draw the same cases in every run.
pub fn repeatable() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}
