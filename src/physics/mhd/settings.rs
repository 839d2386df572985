//! The `[mhd]` table of a case.

use super::equations::MhdSwitches;
use super::term_formula::TermFormula;
use super::walls::{MhdWall, WallFace};
use crate::math::formula::number::{Count, Finite, NonNegative, Positive, Whole};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MhdSettings {
    pub entropy: bool,
    pub magnetic: bool,
    pub upwind: bool,
    /// The sound speed at the reference state.
    pub sound_speed: Positive,
    pub gamma: Positive,
    pub cp: Positive,
    pub lnrho0: Finite,
    #[serde(rename = "lnT0", alias = "lnt0")]
    pub ln_t0: Option<Finite>,
    pub mu0: Positive,
    pub viscosity: NonNegative,
    pub bulk_viscosity: NonNegative,
    pub resistivity: NonNegative,
    pub conductivity: NonNegative,
    /// A uniform field, which no periodic vector potential can give.
    pub imposed_field: Option<[Finite; 3]>,
    /// The acceleration of gravity.
    pub gravity: Option<[TermFormula; 3]>,
    /// The angular velocity of the frame.
    pub rotation: Option<[Finite; 3]>,
    /// The shear rate `S` of a background flow `S x` along y.
    pub shear: Option<Finite>,
    pub shock_viscosity: Option<NonNegative>,
    pub forcing: Option<ForcingSettings>,
    pub hyperdiffusion: Option<Hyperdiffusion>,
    pub scalar: Option<Scalar>,
    /// Source terms by the name of their field, and `heating` and `cooling` as powers per unit volume.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, TermFormula>,
    /// Further fields for streams and probes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub derived: BTreeMap<String, TermFormula>,
    /// The walls from `[boundary]`, by axis and side.
    #[serde(skip)]
    pub walls: [Option<[MhdWall; 2]>; 3],
}

impl Default for MhdSettings {
    fn default() -> Self {
        Self {
            entropy: true,
            magnetic: true,
            upwind: false,
            sound_speed: Positive(1.0),
            gamma: Positive(5.0 / 3.0),
            cp: Positive(1.0),
            lnrho0: Finite(0.0),
            ln_t0: None,
            mu0: Positive(1.0),
            viscosity: NonNegative(0.0),
            bulk_viscosity: NonNegative(0.0),
            resistivity: NonNegative(0.0),
            conductivity: NonNegative(0.0),
            imposed_field: None,
            gravity: None,
            rotation: None,
            shear: None,
            shock_viscosity: None,
            forcing: None,
            hyperdiffusion: None,
            scalar: None,
            sources: BTreeMap::new(),
            derived: BTreeMap::new(),
            walls: Default::default(),
        }
    }
}

impl MhdSettings {
    /// `ln T0` of an ideal gas, from `cs^2 = (gamma - 1) cp T0`. It is not finite unless `gamma > 1`.
    pub(super) fn ideal_ln_temperature(&self) -> f64 {
        (self.sound_speed.0.powi(2) / ((self.gamma.0 - 1.0) * self.cp.0)).ln()
    }

    pub(super) fn reference_ln_temperature(&self) -> f64 {
        let ideal = self.ideal_ln_temperature();
        self.ln_t0.map_or(if ideal.is_finite() { ideal } else { 0.0 }, |given| given.0)
    }

    pub(super) fn switches(&self) -> MhdSwitches {
        let Self { entropy, magnetic, upwind, .. } = *self;
        let (imposed_field, forcing) = (self.imposed_field.is_some(), self.forcing.is_some());
        let (scalar, shock) = (self.scalar.is_some(), self.shock_viscosity.is_some());
        MhdSwitches { entropy, magnetic, upwind, imposed_field, forcing, scalar, shock }
    }

    /// Whether the equations have terms that the compiled stage lacks.
    pub(super) fn has_optional_terms(&self) -> bool {
        let MhdSwitches { scalar, shock, .. } = self.switches();
        let is_on = [self.gravity.is_some(), self.rotation.is_some(), self.shear.is_some(), scalar, shock];
        is_on.contains(&true) || self.hyperdiffusion.is_some() || !self.sources.is_empty()
    }

    /// The formulas of gravity, the sources and the walls, with their dotted keys.
    pub(super) fn formulas(&self) -> Vec<(String, &TermFormula)> {
        let gravity =
            self.gravity.iter().flatten().enumerate().map(|(n, formula)| (format!("mhd.gravity[{n}]"), formula));
        let sources = self.sources.iter().map(|(name, formula)| (format!("mhd.sources.{name}"), formula));
        let mut all: Vec<_> = gravity.chain(sources).collect();
        for (axis, walls) in self.walls.iter().enumerate() {
            for (side, wall) in walls.iter().flatten().enumerate() {
                all.extend(wall.formulas().map(|(name, formula)| (WallFace { axis, side }.key(name), formula)));
            }
        }
        all
    }

    /// The keys of the formulas that act on a `field` and are not constants.
    pub(super) fn formulas_on(&self, field: &str) -> Vec<String> {
        let acts = |key: &str| match key.rsplit('.').next() {
            Some("heating" | "cooling" | "temperature" | "flux") => field == "ss",
            Some("scalar") => field == "cc",
            Some("gravity[0]") => field == "ux",
            Some("gravity[1]") => field == "uy",
            Some("gravity[2]") => field == "uz",
            last => last == Some(field),
        };
        let varying = self.formulas().into_iter().filter(|(_, formula)| formula.constant().is_none());
        varying.map(|(key, _)| key).filter(|key| acts(key)).collect()
    }
}

/// The hyperdiffusivities, each of which multiplies the sum of its field's sixth derivatives along the axes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hyperdiffusion {
    density: Option<NonNegative>,
    velocity: Option<NonNegative>,
    magnetic: Option<NonNegative>,
    entropy: Option<NonNegative>,
    scalar: Option<NonNegative>,
}

impl Hyperdiffusion {
    /// The coefficients, in the order of the fields.
    pub fn by_kind(self) -> [Option<f64>; 5] {
        [self.density, self.velocity, self.magnetic, self.entropy, self.scalar].map(|coefficient| Some(coefficient?.0))
    }
}

/// The passive scalar: a concentration per unit mass, which the flow carries along.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scalar {
    pub diffusivity: NonNegative,
}

/// The keys of `[mhd.forcing]`: either random modes from the shell `kmin` to `kmax`, or one given `mode`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForcingSettings {
    pub magnitude: Finite,
    #[serde(default)]
    pub helicity: Finite,
    pub kmin: Option<NonNegative>,
    pub kmax: Option<Positive>,
    #[serde(default)]
    pub seed: Whole,
    /// Steps that end after this time are forced.
    #[serde(default)]
    pub start: Finite,
    #[serde(default)]
    pub convention: Convention,
    pub hold: Option<Hold>,
    pub mode: Option<GivenMode>,
}

/// How a random mode is normalised, and which sign its helicity has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Convention {
    #[default]
    Textbook,
    Astaroth,
}

/// How long a random mode is kept. A new one is drawn at each multiple of either interval, or else at each step.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    pub steps: Option<Count>,
    pub time: Option<Positive>,
}

/// The force `re cos(psi) - im sin(psi)`, with `psi = 2 pi sum(k index / intervals) + phase`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GivenMode {
    pub k: [Finite; 3],
    #[serde(default)]
    pub phase: Finite,
    pub re: [Finite; 3],
    pub im: [Finite; 3],
    /// The wave number in the amplitude.
    pub kaver: NonNegative,
}
