//! The settings of one run of a particle system, apart from its forces and fixes.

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
    /// The precision of pair forces.
    pub fn precision(self) -> Precision {
        if self == Self::Mixed { Precision::F32 } else { Precision::F64 }
    }
}

/// When neighbour lists are rebuilt, as with LAMMPS's `neigh_modify`. Their age in steps must be a multiple of `every`,
/// and at least `delay`. With `check`, some atom must also have moved by half the skin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NeighborSettings {
    pub skin: f64,
    pub every: u64,
    pub delay: u64,
    pub check: bool,
    /// The lists hold all pairs within this distance too, for an analysis that looks further than the forces.
    pub least_cutoff: f64,
}

impl NeighborSettings {
    pub fn with_skin(skin: f64) -> Self {
        Self { skin, every: 1, delay: 0, check: true, least_cutoff: 0.0 }
    }

    pub(super) fn may_rebuild(&self, age: u64) -> bool {
        age >= self.delay && age.is_multiple_of(self.every)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct DynamicsSettings {
    pub units: Units,
    pub arithmetic: Arithmetic,
    pub dt: f64,
    pub lists: NeighborSettings,
    /// The step that the atoms are at.
    pub step: u64,
    /// The steps between which temperatures and pressures are ramped.
    pub ramp: [u64; 2],
    /// If the run resumes from a checkpoint, the age of the lists there. The host's atoms then supply their forces, and
    /// their positions at the latest list build.
    pub resumed: Option<u64>,
    /// If the run resumes, the cell that it began with. The parameters of an Ewald sum are chosen for that cell.
    pub first_cell: Option<Cell>,
    pub minimizing: bool,
    /// The inner steps of r-RESPA. Above 1, the fast forces act this many times in a step, and the slow forces once.
    /// The atoms' stored forces are then the fast ones plus this many times the slow ones.
    pub inner_steps: u64,
    pub monte_carlo: Option<VolumeMoveSettings>,
}

impl DynamicsSettings {
    /// The settings of plain time steps from step 0.
    pub fn new(units: Units, arithmetic: Arithmetic, dt: f64, lists: NeighborSettings) -> Self {
        let (step, ramp, resumed, first_cell, minimizing, monte_carlo) = Default::default();
        Self { units, arithmetic, dt, lists, step, ramp, resumed, first_cell, minimizing, inner_steps: 1, monte_carlo }
    }
}

/// A barostat that changes the volume before each step that starts from a multiple of `every`. It keeps no state.
#[derive(Clone, Copy, Debug)]
pub struct VolumeMoveSettings {
    pub pressure: f64,
    pub temperature: f64,
    pub every: u64,
    /// The largest change of the volume in one move.
    pub largest_change: f64,
    pub seed: u64,
}
