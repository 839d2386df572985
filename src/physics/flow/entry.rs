//! The entry of compressible flow in the table of physics, and its implementation of [`Physics`].

use super::{Condition, FIELDS, Flow, FlowSettings, GridKind, input, numbering, statistics};
use crate::error::Result;
use crate::grid::{Fields, GridGeometry};
use crate::input::initial::InitialState;
use crate::input::mesh::MappedGrid;
use crate::input::reader::CaseReader;
use crate::physics::invariants::{ConservationLaw, Invariant};
use crate::physics::{Equations, Feature, Physics, PhysicsEntry};
use toml::Table;

pub const ENTRY: PhysicsEntry = PhysicsEntry {
    features: &[Feature::BoundedFaces, Feature::MappedGrids, Feature::StartTime, Feature::OpenCfdFiles],
    ..PhysicsEntry::new("flow", input::settings)
};

const CURE_OF_DRIFT: &str =
    "the grid does not resolve the flow at its walls; try more points there, or a lower flow.reynolds";

impl Physics for FlowSettings {
    fn name(&self) -> &'static str {
        ENTRY.name
    }

    /// The fields that last from step to step: the state, and the running means.
    fn fields(&self) -> Vec<&str> {
        FIELDS.into_iter().chain(self.statistics.iter().flat_map(|_| statistics::names())).collect()
    }

    fn equations(&self, geometry: &GridGeometry) -> Result<Box<dyn Equations>> {
        Ok(Box::new(Flow::new(self, geometry)?))
    }

    fn has_same_terms(&self, other: &dyn Physics) -> bool {
        other.downcast().map(Self::switches) == Some(self.switches())
    }

    fn shown_fields(&self) -> Vec<&str> {
        FIELDS.into()
    }

    fn read_initial(&self, reader: &mut CaseReader, given: Table) -> Result<InitialState> {
        input::initial(self, reader, given)
    }

    fn add_default_output(&self, reader: &CaseReader, output: &mut Table) -> Result<()> {
        input::add_statistics_stream(self, &reader.geometry, output)
    }

    fn fill_static_fields(&self, grid: MappedGrid, fields: &mut Fields) -> Result<()> {
        numbering::fill_static_fields(self, grid, fields)
    }

    fn finish_start(&self, initial: &InitialState, fields: &mut Fields) -> Result<()> {
        Flow::new(self, &fields.geometry)?.start(fields, initial.fields.iter().any(|values| values.field == "p"))
    }

    /// A box that no gas enters or leaves keeps its mass, and its energy too unless it is heated or driven.
    fn invariants(&self, geometry: &GridGeometry) -> Vec<Invariant> {
        let is_curved = matches!(self.grid_kind, GridKind::Curved { .. });
        let (mut keeps_mass, mut keeps_energy) = (true, self.mass_flux.is_none());
        for axis in (0..3).filter(|&axis| geometry.ends.bounded[axis]) {
            keeps_mass &= self.faces[axis].iter().flatten().all(|face| face.sponge.is_none());
            for condition in self.conditions(axis) {
                keeps_mass &= condition.is_solid();
                if let Condition::Wall(wall) = condition {
                    keeps_mass &= if is_curved { wall.is_at_rest() } else { !wall.moves_along(axis) };
                    keeps_energy &= wall.is_at_rest() && !wall.is_isothermal();
                }
            }
        }
        let totals = [("mass", keeps_mass), ("energy", keeps_mass && keeps_energy)];
        let kept = totals.into_iter().filter(|&(_, is_kept)| is_kept);
        kept.map(|(name, _)| Invariant::sum_of(name, &[name], ConservationLaw::Conserved, CURE_OF_DRIFT)).collect()
    }

    /// Once the running means hold samples, their start cannot move: samples can be neither added nor taken out.
    fn refuses_change(&self, key: &str, is_added_or_removed: bool, time: f64) -> bool {
        key == "statistics.start" && !is_added_or_removed && self.has_means_at(time)
    }

    /// A resumed run may add or drop the running means, so it needs only the state.
    fn can_resume_from(&self, held: &[&str]) -> bool {
        held.starts_with(&FIELDS)
    }

    /// The running means go on unless the flow itself has changed.
    fn fields_to_resume(&self, held: usize, time: f64, changes: &[(&str, String)]) -> usize {
        let is_harmless = |key: &str| key.starts_with("flow.statistics") || key.ends_with(".file");
        let is_of_flow = |key: &str| self.depends_on(key) && !is_harmless(key);
        if self.has_means_at(time) {
            let Some((_, change)) = changes.iter().find(|(key, _)| is_of_flow(key)) else { return held };
            tracing::warn!("the running means start anew, since {change}");
        }
        FIELDS.len()
    }
}
