//! The settings that a resumed job takes from the earlier jobs of its run: the seed, and which defaults apply.

use super::keys::Amoeba;
use crate::math::formula::number::Whole;
use crate::output::checkpoint::CaseValues;
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, RandomState};

/// Seeds are taken modulo this, since TOML's readers and the Langevin kernel hold them in an `f64`.
const SEEDS: u64 = 1 << 53;

/// The seed and the defaults that each job of a run hands to the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inheritance {
    pub seed: u64,
    /// Whether the seed was drawn at random. It is then no part of the settings by which two jobs are compared.
    pub is_drawn: bool,
    /// Whether the run was begun by version 0.1, whose default methods it then keeps.
    pub has_first_defaults: bool,
}

/// Where a job gets its seed, if the case gives none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum SeedSource {
    /// The seed is 1, so that benchmarks and studies repeat.
    Fixed,
    /// A new run, with this seed.
    Drawn(u64),
    /// A resumed run, with the seed of its earlier jobs.
    Earlier(Inheritance),
}

impl SeedSource {
    /// Draws a seed from the operating system's entropy, small enough for Tinker's `randomseed`. One rank draws for all.
    pub fn draw() -> Self {
        Self::Drawn(1 + RandomState::new().hash_one(()) % (i32::MAX as u64))
    }

    /// Chooses the seed and writes it into `keys`. The case's seed comes first, then the key file's `random_seed`.
    pub(super) fn choose_seed(self, keys: &mut Amoeba, random_seed: Option<u64>) -> Inheritance {
        let given = keys.seed.map(|seed| seed.0).or(random_seed.map(|seed| seed % SEEDS));
        let new = |seed, is_drawn| Inheritance { seed, is_drawn, has_first_defaults: false };
        let chosen = match (self, given) {
            (Self::Earlier(run), Some(seed)) if seed != run.seed => Inheritance { seed, is_drawn: false, ..run },
            (Self::Earlier(run), _) => run,
            (_, Some(seed)) => new(seed, keys.seed_is_drawn == Some(true)),
            (Self::Drawn(seed), None) => new(seed, true),
            (Self::Fixed, None) => new(1, false),
        };
        (keys.seed, keys.seed_is_drawn) = (Some(Whole(chosen.seed)), chosen.is_drawn.then_some(true));
        chosen
    }
}

impl Inheritance {
    /// Reads the settings from the values of a resolved case, by their dotted keys. One without dynamics has none.
    pub fn of_settings(settings: &CaseValues) -> Option<Self> {
        Some(Self {
            seed: settings.get("amoeba.seed")?.as_u64()?,
            is_drawn: settings.get("amoeba.seed_is_drawn").is_some_and(|flag| flag == true),
            has_first_defaults: !settings.contains_key("amoeba.remove_inertia"),
        })
    }
}
