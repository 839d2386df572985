//! Fails a run of particles whose total energy drifts, when its ensemble should conserve it.

use crate::error::{Error, Result};
use crate::job::{DueAt, Occasion, Pause};
use crate::simulation::health::DriftFailure;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The steps between two checks, each of which costs about as much as a step.
const INTERVAL: u64 = 1000;
/// Runs of fewer steps are not checked, since that would slow a script's loop of very short runs.
const SHORTEST_RUN: u64 = 50;
/// With the Verlet integrator, the energy of a stiff bond oscillates by about 10%. Below this many atoms that does not
/// average out, so the limit widens as 1 / sqrt(atoms).
const MANY_ATOMS: f64 = 100.0;
/// Energies below this are rounding errors, in each of the unit systems.
const LEAST_SCALE: f64 = 1e-12;

/// The energy of all atoms. The total includes that of a barostat.
#[derive(Clone, Copy)]
pub struct ConservedEnergy {
    pub total: f64,
    pub kinetic: f64,
}

/// The total energy at the start of a run, and the scale against which its drift is measured.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct EnergyBaseline {
    step: u64,
    total: f64,
    /// The largest value so far of kinetic + |potential|. The total energy cannot serve, as it may be near 0.
    scale: f64,
}

#[derive(Default)]
pub struct EnergyMonitor {
    /// The drift at which a run fails, as a fraction of the scale.
    limit: Option<f64>,
    /// The baseline of the current run, which its checkpoints hold.
    pub(super) baseline: Option<EnergyBaseline>,
    /// The drift of largest magnitude in any run of this job, as a fraction of its scale.
    pub(super) largest_drift: Option<f64>,
    /// The first step of the current run, unless that run is too short to be checked.
    first_step: Option<u64>,
    atoms: u64,
}

impl EnergyMonitor {
    /// The first run of a resumed job may continue with the `baseline` of its checkpoint.
    pub(super) fn new(limit: Option<f64>, baseline: Option<EnergyBaseline>) -> Self {
        Self { limit, baseline, ..Self::default() }
    }

    pub(super) fn begin_segment(&mut self, atoms: u64, steps: &Range<u64>) {
        let is_checked = self.baseline.is_some() || steps.end - steps.start >= SHORTEST_RUN;
        (self.first_step, self.atoms) = (is_checked.then_some(steps.start), atoms);
    }

    /// The first periodic check after this `step`.
    pub fn next(&self, step: u64) -> DueAt {
        DueAt::step((step + 1).next_multiple_of(INTERVAL))
    }

    /// Checks the energy if that is due at this `step`. `measure` gives it, or `None` if the ensemble need not conserve it.
    pub fn observe(
        &mut self,
        step: u64,
        pause: Pause,
        measure: impl FnOnce() -> Result<Option<ConservedEnergy>>,
    ) -> Result<Option<DriftFailure>> {
        let is_due = |first| step == first || pause.occasion == Occasion::End || step.is_multiple_of(INTERVAL);
        let energy = if self.first_step.is_some_and(is_due) { measure()? } else { None };
        Ok(energy.and_then(|energy| self.check(energy, step)))
    }

    /// The first check of a run sets its baseline.
    fn check(&mut self, ConservedEnergy { total, kinetic }: ConservedEnergy, step: u64) -> Option<DriftFailure> {
        let size = Some(kinetic + (total - kinetic).abs()).filter(|size| size.is_finite())?;
        let baseline = self.baseline.get_or_insert(EnergyBaseline { step, total, scale: size });
        baseline.scale = baseline.scale.max(size);
        let drift = (total - baseline.total) / baseline.scale.max(LEAST_SCALE);
        self.largest_drift = self.largest_drift.filter(|largest| largest.abs() > drift.abs()).or(Some(drift));
        let widening = (MANY_ATOMS / self.atoms as f64).max(1.0).sqrt();
        let limit = self.limit.map(|limit| widening * limit).filter(|&limit| drift.abs() > limit)?;
        let EnergyBaseline { step: first_step, total: initial, .. } = *baseline;
        let (percent, allowed) = (100.0 * drift.abs(), (1e6 * limit).round() / 1e4);
        let error = Error::solution(format!(
            "the total energy, which this run must conserve, has gone from {initial:.6e} at step {first_step} to \
             {total:.6e} at step {step}: {percent:.1}% of the kinetic and potential energies, where time.max_drift \
             allows {allowed}%. Shorten the time step, or minimise first if atoms overlap. To go on regardless, resume \
             with --set time.max_drift=false"
        ));
        Some(DriftFailure { error, is_resumable: true })
    }
}
