//! The entry of MHD in the table of physics, and its implementation of [`Physics`].

use super::settings::{MhdSettings, Scalar};
use super::{Mhd, input};
use crate::error::Result;
use crate::grid::GridGeometry;
use crate::input::initial::{InitialState, check_names};
use crate::input::reader::{CaseReader, StoredSettings};
use crate::physics::invariants::Invariant;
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

    fn has_same_terms(&self, other: &dyn Physics) -> bool {
        other.downcast().is_some_and(|other| self.has_same_kernels(other))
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

    fn invariants(&self, _: &GridGeometry) -> Vec<Invariant> {
        self.conserved_totals()
    }

    fn depends_on(&self, key: &str) -> bool {
        if key.starts_with("constants.") { !self.formulas().is_empty() } else { key.split('.').next() == Some("mhd") }
    }

    /// Shear has moved the images of the box ever since time 0, so it cannot be added or removed either.
    fn refuses_change(&self, key: &str, comes_or_goes: bool, _: f64) -> bool {
        key == "shear" || (!comes_or_goes && ["entropy", "magnetic", "upwind"].contains(&key))
    }

    /// The field of the shock viscosity is computed anew, so that term may come and go.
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
        tracing::warn!(
            "initial.from: that shearing box is not periodic at its time {time}, so its fields will jump at the ends of \
             x; resume it to time.end = {} first",
            turns.ceil() * period
        );
    }
}
