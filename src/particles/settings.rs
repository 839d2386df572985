//! What a run of a particle system is told, besides its forces and fixes.

use super::Units;
use crate::domain::Cell;
use crate::math::Precision;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arithmetic {
    #[default]
    F64,
    /// Neighbours' positions are 32-bit integers and pair forces are f32. All else is f64.
    Mixed,
}

impl Arithmetic {
    /// That of pair forces.
    pub fn precision(self) -> Precision {
        if self == Self::Mixed { Precision::F32 } else { Precision::F64 }
    }
}

/// When neighbour lists are built again: at a multiple of `every` steps since the last time that is at least `delay`,
/// and with `check` only once some atom has moved by half the skin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Lists {
    pub skin: f64,
    pub every: u64,
    pub delay: u64,
    pub check: bool,
    /// The lists hold all pairs within this distance too, for an analysis that looks further than the forces.
    pub least_cutoff: f64,
}

impl Lists {
    pub fn with_skin(skin: f64) -> Self {
        Self { skin, every: 1, delay: 0, check: true, least_cutoff: 0.0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub units: Units,
    pub arithmetic: Arithmetic,
    pub dt: f64,
    pub lists: Lists,
    /// The step that the atoms are at.
    pub step: u64,
    /// The steps between which temperatures and pressures are ramped.
    pub ramp: [u64; 2],
    /// For a run that goes on from a checkpoint, the age of its lists. Forces and anchors are then those of the atoms.
    pub resumed: Option<u64>,
    /// For such a run, the cell that it began with, for which its Ewald sum is made.
    pub first_cell: Option<Cell>,
    /// Whether a minimiser will move the atoms.
    pub minimizing: bool,
    /// Above 1, bonded forces act so many times in a step, and the others once (r-RESPA). Such a run's forces are the
    /// bonded ones plus this many times the others.
    pub inner_steps: u64,
    pub monte_carlo: Option<MonteCarlo>,
}

impl Settings {
    /// The settings of plain time steps from step 0.
    pub fn new(units: Units, arithmetic: Arithmetic, dt: f64, lists: Lists) -> Self {
        let (step, ramp, resumed, first_cell, minimizing, monte_carlo) = Default::default();
        Self { units, arithmetic, dt, lists, step, ramp, resumed, first_cell, minimizing, inner_steps: 1, monte_carlo }
    }
}

/// A barostat that tries a new volume before each step that starts from a multiple of `every`. It has no state.
#[derive(Clone, Copy, Debug)]
pub struct MonteCarlo {
    pub pressure: f64,
    pub temperature: f64,
    pub every: u64,
    /// The largest change of the volume.
    pub largest_change: f64,
    pub seed: u64,
}
