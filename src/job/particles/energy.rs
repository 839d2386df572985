//! The watch on the energy of atoms that are to conserve it.

use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};

/// The kinetic and the potential energy of all atoms, with that of a barostat.
#[derive(Clone, Copy)]
pub struct Energy {
    pub total: f64,
    pub kinetic: f64,
}

/// What the drift of a run is measured from and against.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Baseline {
    step: u64,
    total: f64,
    /// The largest sum so far of the kinetic energy and the magnitude of the potential one. The total itself may be
    /// near 0.
    scale: f64,
}

/// Verlet's energy swings by a tenth in a fast bond. Below this many atoms the swings do not average out, so the limit
/// widens with the root of the number.
const MANY_ATOMS: f64 = 100.0;
/// Energies below this are rounding, in each of the unit systems.
const LEAST_SCALE: f64 = 1e-12;

#[derive(Default)]
pub struct EnergyWatch {
    /// The share of the scale at which the run fails.
    pub limit: Option<f64>,
    /// That of the present run, which its checkpoints hold.
    pub baseline: Option<Baseline>,
    /// The drift of largest magnitude that any run of this job has shown, as a share of its scale.
    pub largest_drift: Option<f64>,
}

impl EnergyWatch {
    /// The steps between two checks, each of which costs about as much as a step.
    pub const INTERVAL: u64 = 1000;

    /// The first call of a run sets its baseline.
    pub fn check(&mut self, Energy { total, kinetic }: Energy, atoms: u64, step: u64) -> Result<()> {
        let size = kinetic + (total - kinetic).abs();
        if !size.is_finite() {
            return Ok(());
        }
        let baseline = self.baseline.get_or_insert(Baseline { step, total, scale: size });
        baseline.scale = baseline.scale.max(size);
        let drift = (total - baseline.total) / baseline.scale.max(LEAST_SCALE);
        self.largest_drift = self.largest_drift.filter(|largest| largest.abs() > drift.abs()).or(Some(drift));
        let widening = (MANY_ATOMS / atoms as f64).max(1.0).sqrt();
        match self.limit.map(|limit| widening * limit).filter(|&limit| drift.abs() > limit) {
            None => Ok(()),
            Some(limit) => Err(Error::solution(format!(
                "the total energy, which this run must conserve, has gone from {:.6e} at step {} to {total:.6e} at step \
                 {step}: {:.1}% of the kinetic and potential energies, where time.max_drift allows {}%. Shorten the time \
                 step, or minimise first if atoms overlap. To go on regardless, resume with --set time.max_drift=false",
                baseline.total,
                baseline.step,
                100.0 * drift.abs(),
                (1e6 * limit).round() / 1e4
            ))),
        }
    }
}
