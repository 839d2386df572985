//! The totals that MHD keeps. No gas crosses any of its boundaries, but the scheme is not in conservation form, so
//! they drift where the grid does not resolve the flow.

use super::MhdSettings;
use super::walls::Material;
use crate::physics::invariants::{ConservationLaw, Invariant, InvariantValue, SeriesRow};

const CURE_OF_SHOCKS: &str = "the grid does not resolve the shocks or the steepest gradients; use more points, or raise \
                              mhd.viscosity or mhd.shock_viscosity";
const CURE_OF_SCALAR: &str =
    "the grid does not resolve the scalar; use more points, or raise mhd.scalar.diffusivity or mhd.viscosity";

impl MhdSettings {
    pub(super) fn conserved_totals(&self) -> Vec<Invariant> {
        let keeps_mass = !self.has_source("lnrho");
        let keeps_scalar = keeps_mass
            && self.scalar.is_some()
            && !self.has_source("cc")
            && self.walls.iter().flatten().flatten().all(|wall| wall.scalar.is_none());
        let mass = keeps_mass.then(|| Invariant::sum_of("mass", &["mass"], ConservationLaw::Conserved, CURE_OF_SHOCKS));
        let scalar = keeps_scalar.then(|| Invariant {
            name: "scalar_mass".into(),
            law: ConservationLaw::Conserved,
            cure: CURE_OF_SCALAR,
            measure: Box::new(scalar_mass),
        });
        [mass, scalar, self.energy()].into_iter().flatten().collect()
    }

    fn has_source(&self, name: &str) -> bool {
        self.sources.get(name).is_some_and(|formula| formula.constant() != Some(0.0))
    }

    /// The sum of the kinetic, thermal and magnetic energy, if nothing heats, cools or drives the gas.
    fn energy(&self) -> Option<Invariant> {
        let is_driven = self.forcing.is_some()
            || self.shear.is_some()
            || self.gravity.iter().flatten().any(|formula| formula.constant() != Some(0.0))
            || self.sources.keys().any(|name| name != "cc" && self.has_source(name));
        // An imposed field along a normal-field wall gives a Poynting flux through it.
        let leaks = self.walls.iter().flatten().flatten().any(|wall| {
            let has_poynting_flux = self.imposed_field.is_some() && wall.magnetic == Material::NormalField;
            wall.temperature.is_some() || wall.flux.is_some() || has_poynting_flux
        });
        // With any other temperature scale, or with the bulk viscosity, the heating does not match the work.
        let is_consistent = (self.reference_ln_temperature() - self.ideal_ln_temperature()).abs() < 1e-3
            && self.bulk_viscosity.0 == 0.0;
        let columns = ["kinetic_energy", "thermal_energy", "magnetic_energy"];
        // What hyperdiffusion takes does not become heat.
        let law = if self.hyperdiffusion.is_some() { ConservationLaw::AtMost(1.0) } else { ConservationLaw::Conserved };
        (self.entropy && is_consistent && !is_driven && !leaks)
            .then(|| Invariant::sum_of("energy", &columns[..2 + usize::from(self.magnetic)], law, CURE_OF_SHOCKS))
    }
}

/// A scalar of both signs may have a total near 0, so its drift is a fraction of the mass times its rms value.
fn scalar_mass(row: &SeriesRow) -> InvariantValue {
    let total = row.value("scalar_mass");
    let has_both_signs = row.value("cc_min") < 0.0 && row.value("cc_max") > 0.0;
    let typical = if has_both_signs { row.value("mass") * row.value("cc_rms") } else { 0.0 };
    InvariantValue { total, scale: total.abs().max(typical) }
}
