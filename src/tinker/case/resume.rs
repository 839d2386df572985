//! What a resumed job inherits from the earlier jobs of its run, and which changes of the case it can take.

use super::keys::Amoeba;
use super::{AmoebaCase, AmoebaSetup};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::input::document::shortened;
use crate::math::formula::number::Whole;
use crate::output::checkpoint::{CaseValues, Change};
use crate::output::checksum_of_input;
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, RandomState};

/// Seeds are taken modulo this, since TOML's readers and the Langevin kernel hold them in an `f64`.
const SEEDS: u64 = 1 << 53;
const CHECKSUM: &str = ".checksum";
/// The keys of the files that hold the start of a run.
const START_FILES: [&str; 2] = ["amoeba.xyz", "amoeba.dyn"];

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

impl AmoebaCase {
    /// The checksums of the files that `setup` has been loaded from. The `.xyz` and `.dyn` files are listed under their
    /// keys and the others under their names, so that all of them can move. Every rank calls this.
    pub fn inputs(&self, comm: &Communicator, setup: &AmoebaSetup) -> Result<CaseValues> {
        let start_files = [self.xyz_file(), self.keys.restart.as_ref().map(|name| shortened(&self.folder).join(name))];
        let mut inputs = CaseValues::new();
        for path in setup.files.iter().filter(|path| Some(*path) != self.document.path.as_ref()) {
            let key = match start_files.iter().position(|start| start.as_ref() == Some(path)) {
                Some(index) => START_FILES[index].to_owned(),
                None => format!("inputs.{}", path.file_name().unwrap_or_default().display()),
            };
            inputs.extend(checksum_of_input(comm, path)?.map(|checksum| (key + CHECKSUM, checksum.into())));
        }
        Ok(inputs)
    }
}

/// Drops the `changes` since the checkpoint's settings `then` that merely move a file, and refuses changes of the
/// initial state. The minimisation is part of that state once the dynamics `has_begun`.
pub fn filter_changes(changes: &mut Vec<Change>, then: &CaseValues, has_begun: bool) -> Result<()> {
    // The first release kept no checksums, so a path is all that it knows of the coordinates.
    let has_checksums = then.keys().any(|key| key.ends_with(CHECKSUM));
    changes.retain(|Change { key, from, to, .. }| match key.as_str() {
        "amoeba.xyz" => !has_checksums,
        "amoeba.dyn" | "amoeba.key" => from.is_none() || to.is_none(),
        _ => has_checksums || !key.ends_with(CHECKSUM),
    });
    // By default the first temperature follows the thermostat's.
    let has_new_temperature = changes.iter().any(|change| change.key == "amoeba.temperature");
    let is_of_start = |Change { key, from, to, .. }: &&Change| match key.as_str() {
        "amoeba.initial_temperature" => has_begun && !has_new_temperature,
        "amoeba.seed" => has_begun && from.is_some() && to.is_some(),
        key if key.starts_with("amoeba.minimize") => has_begun,
        key => START_FILES.iter().any(|start| key.starts_with(start)),
    };
    let advice = "which is the start of another run; that needs another --output, or --overwrite";
    changes.iter().find(is_of_start).map_or(Ok(()), |change| Err(Error::input(format!("{change}, {advice}"))))
}
