//! The entry of the wave equation in the table of physics, and its implementation of [`Physics`].

use super::{Survey, Wave, WaveSettings, input};
use crate::error::Result;
use crate::grid::blocking::{PREVIOUS, U, WaveFace};
use crate::grid::{EndCondition, EndRule, GridGeometry};
use crate::input::document::{integer, table};
use crate::input::initial::InitialState;
use crate::input::reader::CaseReader;
use crate::math::Precision;
use crate::physics::invariants::{ConservationLaw::*, Invariant};
use crate::physics::{Equations, Feature, Physics, PhysicsEntry, Sampling, StartRule};
use std::sync::Arc;
use toml::Table;

pub const ENTRY: PhysicsEntry = PhysicsEntry {
    features: &[Feature::BoundedFaces, Feature::StoredDefaults],
    ..PhysicsEntry::new("wave", input::settings)
};

const ACROSS_PERIOD: &str = "the jump would spread as a false wave; give a field that repeats along this axis, or give the \
                             axis faces such as \"absorbing\" in [boundary]";
const ON_FIXED_FACE: &str = "a fixed face holds u at 0, so the jump would spread as a false wave; give a field that is 0 \
                             there, or make the face \"mirror\" or \"absorbing\"";

impl Physics for WaveSettings {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    fn fields(&self) -> Vec<&str> {
        super::fields(&self.storage)
    }

    fn equations(&self, geometry: &GridGeometry) -> Result<Box<dyn Equations>> {
        Ok(Box::new(Wave::new(self, geometry)))
    }

    fn has_same_terms(&self, other: &dyn Physics) -> bool {
        let terms = |settings: &Self| (settings.storage, settings.steps_per_pass);
        other.downcast().map(terms) == Some(terms(self))
    }

    fn shown_fields(&self) -> Vec<&str> {
        self.fields()[..=PREVIOUS].into()
    }

    fn usual_fields(&self) -> Vec<&str> {
        vec![self.fields()[U]]
    }

    fn read_initial(&self, reader: &mut CaseReader, given: Table) -> Result<InitialState> {
        input::initial(self, reader, given)
    }

    /// A row of the series costs as much as tens of steps, or hundreds on a small grid, so rows are rare by default.
    fn add_default_output(&self, reader: &CaseReader, output: &mut Table) -> Result<()> {
        if output.get("series").is_none_or(|series| series.as_bool() == Some(true)) {
            let steps = input::TimeKeys::read(reader)?.steps.map_or(0, |steps| steps.0 / 1000).max(100);
            output.insert("series".into(), table([("steps", Some(integer(steps)))]).into());
        }
        Ok(())
    }

    /// A jump in `u` has infinite energy, and the grid turns it into ripples. A jump in the velocity, as of a struck
    /// string, is harmless.
    fn start_rules(&self, geometry: &GridGeometry, _: &dyn Fn(usize) -> bool) -> Vec<StartRule> {
        let mut rules = Vec::new();
        for axis in (0..3).filter(|&axis| geometry.active()[axis]) {
            let rule = |condition| EndRule { field: U, vector: U..U + 1, axis, condition };
            for (side, wall) in self.storage.walls.faces[axis].into_iter().enumerate() {
                match wall {
                    WaveFace::Periodic if side == 0 => rules.push((rule(EndCondition::Periodic), ACROSS_PERIOD)),
                    WaveFace::Fixed => rules.push((rule(EndCondition::Reaches { side, value: 0.0 }), ON_FIXED_FACE)),
                    _ => {}
                }
            }
        }
        rules
    }

    /// Without sources, a wave keeps its energy between reflecting faces, and loses it through absorbing ones.
    fn invariants(&self, geometry: &GridGeometry) -> Vec<Invariant> {
        // The series leaves out the absorbing layers. Each of their planes starts as a copy of its face, and may send the
        // energy of that face into the grid.
        let (law, cure) = match geometry.ends.layers.as_flattened().iter().sum::<usize>() {
            0 => (Conserved, "try precision = \"f64\", or another time.cfl"),
            planes => (AtMost(1.0 + planes as f64), "try a larger wave.absorbing_width, or a smaller time.cfl"),
        };
        Vec::from_iter(self.survey.sources.is_empty().then(|| Invariant::sum_of("energy", &["energy"], law, cure)))
    }

    fn steps_between_drift_checks(&self) -> u64 {
        20_000
    }

    fn receivers(&self) -> &[[f64; 3]] {
        &self.survey.receivers
    }

    fn sampling(&self) -> Sampling {
        self.survey.sampling
    }

    fn refuses_change(&self, key: &str, is_added_or_removed: bool, _: f64) -> bool {
        !is_added_or_removed && ["order", "absorbing_width"].contains(&key)
    }

    fn for_timing(&self) -> Option<Arc<dyn Physics>> {
        let survey = Survey { rounds_interval: true, ..self.survey.clone() };
        Some(Arc::new(Self { dispersion_limit: None, survey, ..*self }))
    }

    fn bytes_per_point_step(&self, precision: Precision) -> Option<f64> {
        Some(self.storage.bytes_per_step(self.storage.shape(precision, self.steps_per_pass)))
    }
}
