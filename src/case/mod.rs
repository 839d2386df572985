//! The validated case, and the readers that lower every input format to it.

mod builtin;
pub(crate) mod changes;
mod drift;
pub mod import;
mod initial_from;
pub mod output;
mod remesh;
pub mod resolve;
mod samples;
mod source;
mod spectra;
mod start;
#[cfg(test)]
mod tests;
mod time;

pub use builtin::{BUILTINS, builtin};
pub use drift::MaxDrift;
pub use output::{Checkpoints, Output, Schedule};
pub use source::Source;
pub use time::Time;

use crate::domain::{Region, Wanted};
use crate::error::Result;
use crate::grid::{Geometry, Locator, Mapping};
use crate::input::document::Document;
use crate::input::initial::{FieldInput, InitialState};
use crate::input::reader::PhysicsInput;
use crate::input::{grid, mesh};
use crate::math::Precision;
use crate::math::formula::Constants;
use crate::physics::Physics;
use initial_from::InitialFromRun;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A valid case on a grid: the equations, the grid, the initial state and the step.
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) name: String,
    pub(crate) precision: Precision,
    pub(crate) geometry: Geometry,
    pub(crate) mesh: Option<mesh::Mesh>,
    /// No part of the resolved case, which runs on any layout.
    pub(crate) ranks: Wanted,
    pub(crate) physics: Arc<dyn Physics>,
    pub(crate) time: Time,
    pub(crate) max_drift: MaxDrift,
    pub(crate) output: Output,
    pub(crate) warnings: Vec<String>,
    constants: Constants,
    faces: grid::Faces,
    initial: InitialState,
    initial_from: Option<InitialFromRun>,
    input: PhysicsInput,
    pub(crate) document: Document,
}

impl Case {
    /// Reads the text of a case file. Its paths count from the working directory.
    #[cfg(test)]
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::new(Source::text("case", text), &[])
    }

    /// Overrides one key, such as `mhd.viscosity`. `value` is TOML, or else a bare string.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let mut document = self.document.clone();
        document.set(key, value, format!("set {key}={value}"))?;
        *self = resolve::case(document)?;
        Ok(())
    }

    /// Each of the `overrides` is `table.key=VALUE`.
    pub(crate) fn new(source: Source, overrides: &[String]) -> Result<Self> {
        let case = resolve::case(source.document(overrides)?)?;
        case.check_files().map(|()| case)
    }

    pub(crate) fn check_files(&self) -> Result<()> {
        let arrays = self.given_values().try_for_each(|values| values.check(&self.geometry));
        let run = self.initial_from.iter().try_for_each(InitialFromRun::check);
        arrays.and(run).map_err(|error| self.document.locate(error))
    }

    /// A case file with every default filled in, which repeats this case from any folder.
    pub(crate) fn resolved(&self) -> String {
        resolve::resolved(self).to_string()
    }

    /// The case file, and the arrays and tables that it names.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let arrays = self.given_values().filter_map(FieldInput::file);
        let others = self.mesh.iter().flat_map(|mesh| &mesh.files).chain(&self.input.files).cloned();
        self.document.path.as_deref().into_iter().chain(arrays).map(Path::to_owned).chain(others).collect()
    }

    pub(crate) fn mapping(&self) -> Mapping {
        self.mesh.as_ref().map_or(Mapping::Uniform, |mesh| mesh.mapping.clone())
    }

    /// What finds the position of a point of a stretched or curved grid.
    pub(crate) fn locator(&self) -> Option<Locator> {
        let (geometry, mesh) = (self.geometry, self.mesh.clone()?);
        Some(Box::new(move |index| {
            let point = mesh::MappedGrid { geometry, mesh: Some(&mesh) }.coordinates(&Region::sized(index, [1; 3]));
            point.ok().map(|coordinates| coordinates.map(|along| along[[0, 0, 0]]))
        }))
    }

    /// The grid, with what tells one mesh from another.
    pub(crate) fn grid(&self) -> (Geometry, Option<u32>) {
        (self.geometry, self.mesh.as_ref().map(|mesh| mesh.checksum))
    }

    /// The initial fields, and then the coefficient fields.
    fn given_values(&self) -> impl Iterator<Item = &FieldInput> {
        self.initial.fields.iter().chain(&self.input.coefficients)
    }

    /// The keys of the fields that come from files, which fit only this grid.
    pub(crate) fn array_keys(&self) -> Vec<&str> {
        self.given_values().filter(|values| values.file().is_some()).map(|values| &*values.key).collect()
    }

    /// The same equations for a timing on so many `points`: what would come from a file is 1, and a mesh is even.
    pub(crate) fn stand_in(&self, points: [usize; 3]) -> Result<Self> {
        let mut case = self.clone();
        if self.initial_from.is_some() {
            case.set("initial", "{}")?;
        }
        let inherited = self.initial.fields.iter().map(|values| &*values.key).filter(|_| self.initial_from.is_some());
        inherited.chain(self.array_keys()).try_for_each(|key| case.set(key, "1"))?;
        case.set("time", "{ dt = 1e-12, steps = 1 }")?;
        case.physics = case.physics.for_timing().unwrap_or(case.physics);
        let all = self.geometry.with_layers().size();
        (case.geometry.points, case.ranks) = (points, [None; 3]);
        case.geometry.spacing = [0, 1, 2].map(|a| self.geometry.spacing[a] * all[a] as f64 / points[a] as f64);
        case.mesh = case.mesh.map(|_| mesh::Mesh::even(case.geometry));
        Ok(case)
    }

    /// Makes `initial.from` name this `file`, if it names a folder that holds it. The folder's latest state may change.
    pub(crate) fn pin_ancestor(&mut self, file: &Path) {
        if let Some(run) = self.initial_from.as_mut().filter(|run| file.starts_with(&run.path)) {
            run.path = file.to_owned();
        }
    }
}
