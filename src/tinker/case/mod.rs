//! A case of AMOEBA, from a case file or from the arguments of Tinker's programs.
//!
//! An [`AmoebaCase`] is what the case says. Loading it reads Tinker's files, and gives each rank its
//! part of the system as an [`AmoebaSetup`].

mod choice;
mod commands;
mod identity;
mod keys;
mod method;
mod restart;
mod resume;
mod setup;
mod terms;
#[cfg(test)]
mod tests;
mod velocities;

pub use commands::{Ensemble, TinkerCommand};
pub use identity::ModelIdentity;
pub use keys::TrajectoryFormat;
pub use method::DynamicsMethod;
pub use resume::{Inheritance, SeedSource, filter_changes};
pub use setup::{AmoebaSetup, HOST_BYTES_PER_ATOM, arithmetic};
pub use terms::{PresentTerm, PresentTerms};

use crate::case::{CheckpointSettings, MaxDrift, OutputInterval};
use crate::error::{Result, suggestion};
use crate::input::document::{Document, constants, read, refusal, section, shortened};
use crate::math::formula::number::{Count, with_constants};
use crate::particles::Arithmetic;
use keys::{Amoeba, Time, Trajectory};
use std::path::{Path, PathBuf};
use toml::Value;

const KEYS: [&str; 7] = ["physics", "precision", "folder", "constants", "amoeba", "time", "output"];

/// An AMOEBA case as it was written, before any of Tinker's files is read.
#[derive(Clone)]
pub struct AmoebaCase {
    /// The coordinate file beside which the results are also left, as users of Tinker's programs expect.
    pub beside: Option<PathBuf>,
    /// Whether the case stands for `solver dynamic` or `solver minimize`.
    is_command: bool,
    arithmetic: Arithmetic,
    /// The absolute folder that relative paths are resolved against.
    folder: PathBuf,
    pub keys: Amoeba,
    time: Option<Time>,
    pub max_drift: MaxDrift,
    /// When rows of the series are written. A schedule without intervals takes the key file's `printout`.
    series: Option<OutputInterval>,
    trajectory: Option<Trajectory>,
    checkpoints: Option<CheckpointSettings>,
    pub document: Document,
}

impl AmoebaCase {
    pub(crate) fn new(document: Document) -> Result<Self> {
        if let Some(key) = document.table.keys().find(|key| !KEYS.contains(&key.as_str())) {
            return Err(document.locate(refusal(key, format!("unknown key{}", suggestion(key, KEYS)))));
        }
        let resolve = || with_constants(&constants(section(&document, "constants")?)?, || Self::validate(&document));
        resolve().map_err(|error| document.locate(error))
    }

    fn validate(document: &Document) -> Result<Self> {
        let optional = |key: &str| document.table.get(key).cloned();
        let keys: Amoeba = read("amoeba", section(document, "amoeba")?)?;
        let mut time = section(document, "time")?;
        let max_drift = MaxDrift::take(&mut time)?;
        let time: Option<Time> = optional("time").map(|_| read("time", time)).transpose()?;
        let keys::Output { series, trajectory, checkpoints } = read("output", section(document, "output")?)?;
        if keys.xyz.is_some() == keys.water.is_some() {
            let message = "give either `xyz`, a file of coordinates, or `water`, a number of molecules";
            return Err(refusal("amoeba", message));
        }
        if time.map_or(keys.minimize.is_none(), |time| time.steps.is_none() && time.end.is_none()) {
            return Err(refusal("time", "nothing ends the run; give time.steps or time.end"));
        }
        Ok(Self {
            beside: None,
            is_command: false,
            arithmetic: optional("precision").map(|word| read("precision", word)).transpose()?.unwrap_or_default(),
            folder: document.given_folder()?,
            keys,
            time,
            max_drift,
            series: OutputInterval::read("output.series", series, OutputInterval::new(None, None))?,
            trajectory: Trajectory::read(trajectory)?,
            checkpoints: CheckpointSettings::read(checkpoints)?,
            document: document.clone(),
        })
    }

    pub fn has_dynamics(&self) -> bool {
        self.time.is_some()
    }

    /// The number that the case gives for a key `table.name`.
    pub fn number(&self, key: &str) -> Option<f64> {
        let (table, name) = key.split_once('.')?;
        let value = self.document.table.get(table)?.get(name)?;
        value.as_float().or(value.as_integer().map(|whole| whole as f64))
    }

    /// The path of the coordinate file, as seen from the working directory.
    pub fn xyz_file(&self) -> Option<PathBuf> {
        Some(shortened(&self.folder).join(self.keys.xyz.as_ref()?))
    }

    /// The text of the case, with an absolute `folder` so that it can be run from anywhere.
    pub fn text(&self) -> String {
        let mut table = self.document.table.clone();
        table.insert("folder".into(), path_value(&self.folder));
        table.to_string()
    }

    /// This case with its copies along each edge of the cell multiplied by `factors`.
    pub fn multiplied(&self, factors: [usize; 3]) -> Self {
        let (mut case, copies) = (self.clone(), self.copies());
        case.keys.replicate = Some([0, 1, 2].map(|axis| Count(copies[axis].saturating_mul(factors[axis]) as u64)));
        case
    }

    /// A part of the system that is quick to load, and how many times the whole is larger.
    pub fn sample(&self) -> (Self, f64) {
        const MOLECULES: u64 = 4000;
        const COPIES: u64 = 3;
        let mut case = self.clone();
        case.keys.water = self.keys.water.map(|molecules| Count(molecules.0.min(MOLECULES)));
        case.keys.replicate = self.keys.replicate.map(|copies| copies.map(|count| Count(count.0.min(COPIES))));
        case.keys.restart.take_if(|_| case.keys.water != self.keys.water);
        let molecules = |case: &Self| case.keys.water.map_or(1.0, |molecules| molecules.0 as f64);
        let size = |case: &Self| case.copies().iter().fold(molecules(case), |all, &count| all * count as f64);
        let times = size(self) / size(&case);
        (case, times)
    }

    /// How many times as long each edge of the cell is as that of `other`, which differs in `water` or `replicate`.
    pub fn growth_from(&self, other: &Self) -> [f64; 3] {
        let molecules = self.keys.water.zip(other.keys.water).map_or(1.0, |(own, other)| own.0 as f64 / other.0 as f64);
        [0, 1, 2].map(|axis| molecules.cbrt() * self.copies()[axis] as f64 / other.copies()[axis] as f64)
    }

    /// One of so many `parts` along each edge, if `replicate` makes a whole number of copies for each.
    pub fn with_fewer_copies(&self, parts: [usize; 3]) -> Option<Self> {
        let (mut case, copies) = (self.clone(), self.copies());
        case.keys.replicate = Some([0, 1, 2].map(|axis| Count((copies[axis] / parts[axis]) as u64)));
        (0..3).all(|axis| copies[axis].is_multiple_of(parts[axis])).then_some(case)
    }

    /// The same case with its built-in water divided by `parts`, if it has such water.
    pub fn with_less_water(&self, parts: usize) -> Option<Self> {
        let mut case = self.clone();
        case.keys.water = Some(Count(self.keys.water?.0.div_ceil(parts as u64)));
        case.keys.restart = None;
        Some(case)
    }

    fn copies(&self) -> [usize; 3] {
        self.keys.replicate.map_or([1; 3], |copies| copies.map(|count| count.0 as usize))
    }
}

fn path_value(path: &Path) -> Value {
    path.to_string_lossy().as_ref().into()
}
