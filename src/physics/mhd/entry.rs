//! The entry of MHD in the table of physics, and its implementation of [`Physics`].

use super::settings::{MhdSettings, Scalar};
use super::walls::{MagneticWall, MhdWall};
use super::{Mhd, input};
use crate::error::Result;
use crate::grid::GridGeometry;
use crate::input::initial::{InitialState, check_names};
use crate::input::reader::{CaseReader, StoredSettings};
use crate::physics::invariants::{ConservationLaw, Invariant, InvariantValue, SeriesRow};
use crate::physics::{Equations, Feature, Physics, PhysicsEntry, StartRule};
use std::sync::Arc;
use toml::Table;

pub const ENTRY: PhysicsEntry = PhysicsEntry {
    features: &[Feature::BoundedFaces, Feature::Spectra],
    warn_of_new_start: warn_of_shear,
    ..PhysicsEntry::new("mhd", input::settings)
};

impl Physics for MhdSettings {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<&str> {
        self.switches().fields()
    }

    fn equations(&self, geometry: &GridGeometry) -> Result<Box<dyn Equations>> {
        Ok(Box::new(Mhd::new(self, geometry)?))
    }

    /// The shear rate must stay too, as it has set the shear offset since time 0.
    fn has_same_terms(&self, other: &dyn Physics) -> bool {
        let Some(other) = other.downcast::<Self>() else { return false };
        let outline = |mhd: &Self| {
            let hyperdiffusion = mhd.hyperdiffusion.map(|all| all.by_kind().map(|kind| kind.is_some()));
            let conditions = |wall: &MhdWall| (wall.velocity, wall.magnetic);
            let walls = mhd.walls.each_ref().map(|ends| Some(ends.as_ref()?.each_ref().map(conditions)));
            let keys: Vec<_> = mhd.formulas().into_iter().map(|(key, _)| key).collect();
            (mhd.switches(), mhd.rotation.is_some(), mhd.shear, hyperdiffusion, walls, keys)
        };
        outline(self) == outline(other) && self.formulas().iter().zip(other.formulas()).all(|(a, b)| a.1.is_like(b.1))
    }

    fn shown_fields(&self) -> Vec<&str> {
        self.fields()[..self.switches().evolved()].into()
    }

    /// A field that the switches leave out may be given, so that `--set` can turn a switch off.
    fn read_initial(&self, reader: &mut CaseReader, given: Table) -> Result<InitialState> {
        let possible = Self { scalar: Some(Scalar::default()), ..Self::default() }.switches().fields();
        check_names(&given, &possible, &possible.join(" "))?;
        let shown = self.shown_fields();
        let (used, unused): (Table, Table) = given.into_iter().partition(|(name, _)| shown.contains(&name.as_str()));
        if !unused.is_empty() {
            let names = unused.keys().cloned().collect::<Vec<_>>().join(", ");
            reader.warn("initial", format!("not used, as the switches leave these fields out: {names}"));
        }
        InitialState::read(reader, used, &shown)
    }

    fn start_rules(&self, geometry: &GridGeometry, is_inherited: &dyn Fn(usize) -> bool) -> Vec<StartRule> {
        self.rules_at_ends(geometry, is_inherited)
    }

    /// No gas crosses a boundary of MHD, but the scheme is not in conservation form, so these totals drift where the
    /// grid does not resolve the flow.
    fn invariants(&self, _: &GridGeometry) -> Vec<Invariant> {
        let (keeps_mass, law) = (!self.has_source("lnrho"), ConservationLaw::Conserved);
        let wall_sets_scalar = self.walls.iter().flatten().flatten().any(|wall| wall.scalar.is_some());
        let mass = keeps_mass.then(|| Invariant::sum_of("mass", &["mass"], law, CURE_OF_SHOCKS));
        let measure = Box::new(scalar_mass);
        let scalar = Invariant { name: "scalar_mass".into(), law, cure: CURE_OF_SCALAR, measure };
        let keeps_scalar = keeps_mass && self.scalar.is_some() && !self.has_source("cc") && !wall_sets_scalar;
        [mass, keeps_scalar.then_some(scalar), self.energy()].into_iter().flatten().collect()
    }

    fn depends_on(&self, key: &str) -> bool {
        if key.starts_with("constants.") { !self.formulas().is_empty() } else { key.split('.').next() == Some("mhd") }
    }

    /// Shear has moved the images of the box ever since time 0, so it cannot be added or removed either.
    fn refuses_change(&self, key: &str, is_added_or_removed: bool, _: f64) -> bool {
        key == "shear" || (!is_added_or_removed && ["entropy", "magnetic", "upwind"].contains(&key))
    }

    /// The fields of the shock viscosity are recomputed, so a resumed run may add or drop that term.
    fn can_resume_from(&self, held: &[&str]) -> bool {
        held.starts_with(&self.shown_fields())
    }

    fn fields_to_resume(&self, _: usize, _: f64, _: &[(&str, String)]) -> usize {
        self.switches().evolved()
    }

    /// The forcing's shell of wave vectors may not fit a small grid, so one mode takes its place.
    fn for_timing(&self) -> Option<Arc<dyn Physics>> {
        const FORCING: &str = "magnitude = 1\nmode = { k = [1, 0, 0], re = [0, 1, 0], im = [0, 0, 1], kaver = 1 }";
        let forcing = self.forcing.as_ref().map(|_| toml::from_str(FORCING).expect("these keys are valid"));
        Some(Arc::new(Self { forcing, ..self.clone() }))
    }
}

/// Warns if a shearing box is not periodic at its `time`. It is once per shear period, as a new run needs at time 0.
fn warn_of_shear(settings: &StoredSettings, geometry: &GridGeometry, time: f64) {
    let shear = settings.get("mhd.shear").and_then(|rate| rate.as_f64());
    let Some(shear) = shear.filter(|_| super::is_shear_periodic(geometry)) else { return };
    let period = geometry.length(1) / (shear.abs() * geometry.length(0));
    let turns = time / period;
    // A hundredth of a spacing does no harm.
    if (turns - turns.round()).abs() * geometry.points[1] as f64 > 0.01 {
        let cure = format!("resume it to time.end = {} first", turns.ceil() * period);
        let finding = format!("that shearing box is not periodic at its time {time}");
        tracing::warn!("initial.from: {finding}, so its fields will jump at the ends of x; {cure}");
    }
}

const CURE_OF_SHOCKS: &str = "the grid does not resolve the shocks or the steepest gradients; use more points, or raise \
                              mhd.viscosity or mhd.shock_viscosity";
const CURE_OF_SCALAR: &str =
    "the grid does not resolve the scalar; use more points, or raise mhd.scalar.diffusivity or mhd.viscosity";

impl MhdSettings {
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
            let has_poynting_flux = self.imposed_field.is_some() && wall.magnetic == MagneticWall::NormalField;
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
