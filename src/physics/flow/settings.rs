//! The `[flow]` table of a case, and the conditions on its faces.

use crate::math::formula::FaceFormula;
use crate::math::formula::number::{Count, Positive};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub mach: Positive,
    /// Without it the gas has no viscosity and conducts no heat.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reynolds: Option<Positive>,
    pub prandtl: Positive,
    pub gamma: Positive,
    /// In kelvin, for Sutherland's law.
    pub reference_temperature: Positive,
    pub viscosity: Viscosity,
    /// Of the power law.
    pub viscosity_exponent: Positive,
    pub viscous_order: Count,
    pub scheme: Scheme,
    pub characteristic: bool,
    pub positivity: bool,
    pub shock_threshold: Positive,
    pub variants: Variants,
    /// By axis, the low and the high face of a bounded one.
    #[serde(skip)]
    pub faces: [Option<[Face; 2]>; 3],
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            mach: Positive(1.0),
            reynolds: None,
            prandtl: Positive(0.72),
            gamma: Positive(1.4),
            reference_temperature: Positive(288.15),
            viscosity: Viscosity::Sutherland,
            viscosity_exponent: Positive(0.75),
            viscous_order: Count(6),
            scheme: Scheme::Weno5,
            characteristic: true,
            positivity: true,
            shock_threshold: Positive(0.01),
            variants: Variants::Textbook,
            faces: Default::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scheme {
    Weno5,
    Weno7,
    Weno7Symbo,
    Upwind7,
    Omp6,
    Nnd2,
    Central,
    Hybrid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Viscosity {
    Sutherland,
    Power,
    Constant,
}

/// Whose details the schemes have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variants {
    Textbook,
    OpencfdScu,
}

/// Each of the `parts` holds where its formula is not 0 and no earlier one holds. The `rest` holds elsewhere.
#[derive(Clone, Debug, PartialEq)]
pub struct Face {
    pub parts: Vec<(FaceFormula, Condition)>,
    pub rest: Condition,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Symmetry,
    Outflow,
    Inflow {
        density: FaceFormula,
        velocity: [FaceFormula; 3],
        heat: Heat,
    },
    /// Without a temperature it is adiabatic.
    Wall {
        velocity: [FaceFormula; 3],
        temperature: Option<FaceFormula>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Heat {
    Temperature(FaceFormula),
    Pressure(FaceFormula),
}

impl Settings {
    /// The half-width of the central differences.
    pub fn radius(&self) -> usize {
        self.viscous_order.0 as usize / 2
    }

    /// All that shapes the kernels.
    pub fn terms(&self) -> impl PartialEq + use<> {
        let Self { viscosity, viscous_order, scheme, characteristic, positivity, variants, .. } = *self;
        (
            self.reynolds.is_some(),
            viscosity,
            viscous_order,
            scheme,
            characteristic,
            positivity,
            variants,
            self.faces.clone(),
        )
    }
}
