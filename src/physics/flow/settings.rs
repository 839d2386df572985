//! The `[flow]` table of a case.

use super::statistics::RunningMeans;
use super::{Condition, FaceConditions, Filter, Profile};
use crate::error::Result;
use crate::input::document::require;
use crate::math::formula::number::{Count, Finite, NonNegative, Positive};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FlowSettings {
    pub mach: Positive,
    /// The Reynolds number. Without it the gas has no viscosity and conducts no heat.
    pub reynolds: Option<Positive>,
    pub prandtl: Positive,
    pub gamma: Positive,
    /// The temperature in kelvin that T = 1 stands for, in Sutherland's law.
    pub reference_temperature: Positive,
    pub viscosity: Viscosity,
    /// The exponent of the power law of the viscosity.
    pub viscosity_exponent: Positive,
    pub viscous_order: Count,
    pub scheme: FluxScheme,
    pub characteristic: bool,
    pub positivity: bool,
    pub shock_threshold: Positive,
    pub variants: Variants,
    /// The epsilon of OpenCFD-SCU's flux splitting, which smooths `|λ|` to `sqrt(λ² + ε²)`.
    pub splitting_epsilon: NonNegative,
    /// The mean of `rho u`, which a uniform body force along x keeps at this value.
    pub mass_flux: Option<Finite>,
    pub statistics: Option<RunningMeans>,
    #[serde(skip)]
    pub filters: Vec<Filter>,
    #[serde(skip)]
    pub profile: Option<Arc<Profile>>,
    #[serde(skip)]
    pub grid_kind: GridKind,
    /// Along each coordinate, the length after which the grid repeats, or 0.
    #[serde(skip)]
    pub periods: [f64; 3],
    /// The low and the high face of each bounded axis.
    #[serde(skip)]
    pub faces: [Option<[FaceConditions; 2]>; 3],
    /// Whether the gas flows along each axis through a subsonic [duct](super::duct).
    #[serde(skip)]
    pub is_duct: [bool; 3],
}

impl Default for FlowSettings {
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
            scheme: FluxScheme::Weno5,
            characteristic: true,
            positivity: true,
            shock_threshold: Positive(0.01),
            variants: Variants::Textbook,
            splitting_epsilon: NonNegative(0.0),
            mass_flux: None,
            statistics: None,
            filters: Vec::new(),
            profile: None,
            grid_kind: GridKind::Rectilinear { stretched: [false; 3] },
            periods: [0.0; 3],
            faces: Default::default(),
            is_duct: [false; 3],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FluxScheme {
    Weno5,
    Weno7,
    Weno7Symbo,
    Weno7SymboLimited,
    Upwind7,
    Omp6,
    Omp6Robust,
    Omp6Central,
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

/// The key `variants`: whether the details of the schemes follow their papers or the code OpenCFD-SCU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Variants {
    Textbook,
    OpencfdScu,
}

/// The kind of grid, which decides the metrics that are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GridKind {
    Rectilinear { stretched: [bool; 3] },
    Curved { active: [bool; 3] },
}

impl FlowSettings {
    pub fn check(&self) -> Result<()> {
        let (order, gamma) = (self.viscous_order.0, self.gamma.0);
        require([6, 8].contains(&order), "flow.viscous_order", format_args!("must be 6 or 8, not {order}"))?;
        require(gamma > 1.0 && gamma < 3.0, "flow.gamma", format_args!("must lie between 1 and 3, not {gamma}"))?;
        let is_allowed = self.splitting_epsilon.0 == 0.0 || self.variants == Variants::OpencfdScu;
        require(is_allowed, "flow.splitting_epsilon", "this is only for variants = \"opencfd-scu\"")
    }

    pub fn has_means_at(&self, time: f64) -> bool {
        self.statistics.as_ref().is_some_and(|means| means.start.0 < time)
    }

    /// The half-width of the central differences.
    pub fn radius(&self) -> usize {
        self.viscous_order.0 as usize / 2
    }

    /// Whether the central flux along `axis` has artificial dissipation. Grid-scale waves arise only where the spacing
    /// changes, and at boundary faces other than mirrors.
    pub fn is_damped(&self, axis: usize) -> bool {
        let is_uniform = matches!(self.grid_kind, GridKind::Rectilinear { stretched } if !stretched[axis]);
        let is_periodic_or_mirrored = self.faces[axis].iter().flatten().all(FaceConditions::is_mirror);
        matches!(self.scheme, FluxScheme::Central | FluxScheme::Hybrid) && !(is_uniform && is_periodic_or_mirrored)
    }

    /// The conditions of both faces across `axis`.
    pub fn conditions(&self, axis: usize) -> impl Iterator<Item = &Condition> {
        self.faces[axis].iter().flatten().flat_map(FaceConditions::conditions)
    }

    /// The number of ghost layers: the half-width of the widest stencil.
    pub fn depth(&self) -> usize {
        let is_narrow = matches!(self.scheme, FluxScheme::Weno5 | FluxScheme::Nnd2 | FluxScheme::Central);
        let damping = usize::from((0..3).any(|axis| self.is_damped(axis)));
        (self.radius() + damping).max(if is_narrow { 3 } else { 4 })
    }

    /// The half-width of the differences that give the metrics, which is that of the central part of the flux.
    pub fn metric_radius(&self) -> usize {
        match (self.variants, self.scheme) {
            (Variants::OpencfdScu, _) => 3,
            (_, FluxScheme::Central | FluxScheme::Hybrid) => self.radius(),
            _ => self.depth(),
        }
    }

    /// All settings that shape the kernels, as opposed to the numbers that the kernels take as parameters.
    pub fn switches(&self) -> impl PartialEq + use<> {
        let Self { viscosity, viscous_order, scheme, characteristic, positivity, variants, periods, .. } = *self;
        let present =
            [self.reynolds.is_some(), self.mass_flux.is_some(), self.statistics.is_some(), self.profile.is_some()];
        let method = (viscosity, viscous_order, scheme, characteristic, positivity, variants, self.splitting_epsilon.0);
        (present, method, self.grid_kind, periods, self.is_duct, self.faces.clone(), self.filters.clone())
    }
}
