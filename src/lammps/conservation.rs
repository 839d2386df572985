//! The energy that a run must conserve, if its fixes let it.

use super::System;
use crate::error::Result;
use crate::particles::Group;

/// Totals over all atoms, in units of energy.
#[derive(Clone, Copy, Debug)]
pub struct ConservedEnergy {
    /// `econserve`, without the jumps that pairs give it as they cross a cutoff at which their energy is not 0.
    pub total: f64,
    pub kinetic: f64,
}

impl System {
    /// That of the run under way, at the cost of a row of the thermo table. There is none in a minimisation, nor with a
    /// thermostat or another fix that does work on the atoms. Every rank calls this.
    pub fn conserved_energy(&mut self) -> Result<Option<ConservedEnergy>> {
        if self.clock.is_timeless || !self.fixes.iter().all(|fix| fix.conserves_energy()) {
            return Ok(None);
        }
        let kinetic = 0.5 * self.kinetic(Group::ALL)?[..3].iter().sum::<f64>();
        let total = self.dynamics().continuous_potential()? + kinetic + self.energy_of_reservoirs();
        Ok(Some(ConservedEnergy { total, kinetic }))
    }

    /// What thermostats and barostats have taken from the atoms: `ecouple`.
    pub(super) fn energy_of_reservoirs(&self) -> f64 {
        self.fixes.iter().fold(0.0, |sum, fix| sum + fix.energy)
    }
}
