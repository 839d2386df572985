//! The TOML tables of an AMOEBA case file, which `docs/amoeba.md` describes. Times are in femtoseconds.

use crate::error::Result;
use crate::input::document::{read, refusal};
use crate::math::formula::number::{Count, Finite, NonNegative, Positive, Whole};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use toml::Value;

/// The table `[amoeba]`.
#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Amoeba {
    pub xyz: Option<PathBuf>,
    pub water: Option<Count>,
    pub key: Option<KeyFile>,
    pub parameters: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keywords: Vec<String>,
    #[serde(rename = "dyn")]
    pub restart: Option<PathBuf>,
    pub replicate: Option<[Count; 3]>,
    pub integrator: Option<Integrator>,
    pub inner_steps: Option<Count>,
    pub temperature: Option<Positive>,
    pub thermostat: Option<Thermostat>,
    pub tau_temperature: Option<Positive>,
    pub pressure: Option<Finite>,
    pub barostat: Option<Barostat>,
    pub tau_pressure: Option<Positive>,
    /// The compressibility, per atmosphere.
    pub compress: Option<Positive>,
    pub volume_move: Option<Positive>,
    pub volume_trial: Option<Count>,
    pub initial_temperature: Option<NonNegative>,
    /// The steps between removals of the total momentum, or 0 for none.
    pub remove_inertia: Option<Whole>,
    pub seed: Option<Whole>,
    /// A resolved case sets this if its seed was drawn at random.
    pub seed_is_drawn: Option<bool>,
    pub minimize: Option<Minimization>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged, expecting = "must be the name of a file, or false")]
pub enum KeyFile {
    Named(PathBuf),
    /// `true` looks for a key file beside the coordinates, and `false` uses none.
    Sought(bool),
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Integrator {
    Verlet,
    Respa,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Thermostat {
    Bussi,
    Langevin,
    NoseHoover,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Barostat {
    Bussi,
    MonteCarlo,
    NoseHoover,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Minimization {
    /// The rms gradient over the atoms at which the minimisation ends, in kcal/mol/angstrom.
    pub gradient: Positive,
    pub iterations: Option<Whole>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Time {
    pub dt: Option<Positive>,
    pub steps: Option<Whole>,
    pub end: Option<NonNegative>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Output {
    pub series: Option<Value>,
    pub trajectory: Option<Value>,
    pub checkpoints: Option<Value>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Trajectory {
    pub steps: Option<Count>,
    pub time: Option<Positive>,
    pub format: Option<TrajectoryFormat>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TrajectoryFormat {
    Arc,
    Dcd,
}

impl Trajectory {
    pub fn read(given: Option<Value>) -> Result<Option<Self>> {
        const KEY: &str = "output.trajectory";
        match given.unwrap_or(false.into()) {
            Value::Boolean(wanted) => Ok(wanted.then(Self::default)),
            Value::Table(keys) => read(KEY, keys).map(Some),
            other => Err(refusal(KEY, format!("must be {{ steps = N }}, {{ time = T }} or false, not {other}"))),
        }
    }
}
