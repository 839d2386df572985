//! The `[mhd]` table of a case.

use super::equations::Terms;
use crate::math::formula::number::{Count, Finite, NonNegative, Positive, Whole};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub entropy: bool,
    pub magnetic: bool,
    pub upwind: bool,
    /// At the reference state.
    pub sound_speed: Positive,
    pub gamma: Positive,
    pub cp: Positive,
    pub lnrho0: Finite,
    #[serde(rename = "lnT0", alias = "lnt0", skip_serializing_if = "Option::is_none")]
    pub ln_t0: Option<Finite>,
    pub mu0: Positive,
    pub viscosity: NonNegative,
    pub bulk_viscosity: NonNegative,
    pub resistivity: NonNegative,
    pub conductivity: NonNegative,
    /// A uniform field, which no periodic vector potential can give.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imposed_field: Option<[Finite; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forcing: Option<Forcing>,
}

impl Default for Settings {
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
            forcing: None,
        }
    }
}

impl Settings {
    /// By default that of an ideal gas, `cs^2 = (gamma - 1) cp T0`, where there is one.
    pub(super) fn reference_ln_temperature(&self) -> f64 {
        let ideal = (self.sound_speed.0.powi(2) / ((self.gamma.0 - 1.0) * self.cp.0)).ln();
        self.ln_t0.map_or(if ideal.is_finite() { ideal } else { 0.0 }, |given| given.0)
    }

    /// The same settings, with the default that depends on other keys filled in.
    pub fn resolved(&self) -> Self {
        Self { ln_t0: Some(Finite(self.reference_ln_temperature())), ..self.clone() }
    }

    pub(in crate::physics) fn terms(&self) -> Terms {
        let Self { entropy, magnetic, upwind, .. } = *self;
        Terms {
            entropy,
            magnetic,
            upwind,
            imposed_field: self.imposed_field.is_some(),
            forcing: self.forcing.is_some(),
        }
    }
}

/// Either random modes from the shell `kmin` to `kmax`, or one given `mode`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Forcing {
    pub magnitude: Finite,
    #[serde(default)]
    pub helicity: Finite,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kmin: Option<NonNegative>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kmax: Option<Positive>,
    #[serde(default)]
    pub seed: Whole,
    /// Steps that end after this time are forced.
    #[serde(default)]
    pub start: Finite,
    #[serde(default)]
    pub convention: Convention,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<Mode>,
}

/// How a random mode is normalised, and which sign its helicity has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Convention {
    #[default]
    Textbook,
    Astaroth,
}

/// A new mode is drawn at each multiple of either interval. With neither, at each step.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Hold {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Count>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Positive>,
}

/// The force `re cos(psi) - im sin(psi)`, with `psi = 2 pi sum(k index / points) + phase`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mode {
    pub k: [Finite; 3],
    #[serde(default)]
    pub phase: Finite,
    pub re: [Finite; 3],
    pub im: [Finite; 3],
    /// The wave number in the amplitude.
    pub kaver: NonNegative,
}
