//! The validated case, and the readers that lower every input format to it.

pub mod ancestor;
mod builtin;
pub(crate) mod changes;
mod drift;
pub mod import;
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
use crate::grid::leapfrog::History;
use crate::grid::{Fields, Geometry, Locator, Mapping, Stepper};
use crate::input::document::Document;
use crate::input::initial::Initial;
use crate::input::{grid, mesh};
use crate::math::Precision;
use crate::math::formula::Constants;
use crate::physics;
use ancestor::Ancestor;
use std::path::{Path, PathBuf};

/// A valid case on a grid: the equations, the grid, the initial state and the step.
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) name: String,
    pub(crate) precision: Precision,
    pub(crate) geometry: Geometry,
    pub(crate) mesh: Option<mesh::Mesh>,
    /// No part of the resolved case, which runs on any layout.
    pub(crate) ranks: Wanted,
    pub(crate) physics: physics::Settings,
    pub(crate) time: Time,
    pub(crate) max_drift: MaxDrift,
    pub(crate) output: Output,
    pub(crate) warnings: Vec<String>,
    constants: Constants,
    faces: grid::Faces,
    initial: Vec<Initial>,
    pub(crate) ancestor: Option<Ancestor>,
    /// What `[initial]` gives of an old time level, unless that comes from the ancestor.
    history: Option<History>,
    particulars: resolve::Particulars,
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
        let arrays = self.given_values().try_for_each(|initial| initial.check(&self.geometry));
        arrays.and(self.ancestor.iter().try_for_each(Ancestor::check)).map_err(|error| self.document.locate(error))
    }

    /// A case file with every default filled in, which repeats this case from any folder.
    pub(crate) fn resolved(&self) -> String {
        resolve::resolved(self).to_string()
    }

    /// The case file, and the arrays and tables that it names.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let arrays = self.given_values().filter_map(Initial::file).chain(self.other_files().map(|own| &*own.1));
        let tables = self.physics.survey().into_iter().flat_map(|survey| survey.files.clone());
        self.document.path.as_deref().into_iter().chain(arrays).map(Path::to_owned).chain(tables).collect()
    }

    /// Those of the mesh and of the physics' table, with their keys.
    fn other_files(&self) -> impl Iterator<Item = &(String, PathBuf)> {
        self.mesh.iter().flat_map(|mesh| &mesh.files).chain(&self.particulars.files)
    }

    pub(crate) fn mapping(&self) -> Mapping {
        self.mesh.as_ref().map_or(Mapping::Uniform, |mesh| mesh.mapping.clone())
    }

    /// What finds the position of a point of a stretched or curved grid.
    pub(crate) fn locator(&self) -> Option<Locator> {
        let (geometry, mesh) = (self.geometry, self.mesh.clone()?);
        Some(Box::new(move |index| {
            let point = mesh::Ground { geometry, mesh: Some(&mesh) }.coordinates(&Region::sized(index, [1; 3]));
            point.ok().map(|coordinates| coordinates.map(|along| along[[0, 0, 0]]))
        }))
    }

    /// The grid, with what tells one mesh from another.
    pub(crate) fn grid(&self) -> (Geometry, Option<u32>) {
        (self.geometry, self.mesh.as_ref().map(|mesh| mesh.checksum))
    }

    /// The initial fields, and then the coefficient fields.
    fn given_values(&self) -> impl Iterator<Item = &Initial> {
        self.initial.iter().chain(&self.particulars.coefficients)
    }

    /// The keys of the fields that come from files, which fit only this grid.
    pub(crate) fn array_keys(&self) -> Vec<&str> {
        self.given_values().filter(|values| values.file().is_some()).map(Initial::key).collect()
    }

    /// The same equations for a timing on so many `points`: what would come from a file is 1, and a mesh is even.
    pub(crate) fn stand_in(&self, points: [usize; 3]) -> Result<Self> {
        let mut case = self.clone();
        if self.ancestor.is_some() {
            case.set("initial", "{}")?;
        }
        let inherited = self.initial.iter().map(Initial::key).filter(|_| self.ancestor.is_some());
        inherited.chain(self.array_keys()).try_for_each(|key| case.set(key, "1"))?;
        // A shell of waves may not fit a small grid.
        if matches!(&self.physics, physics::Settings::Mhd(settings) if settings.forcing.is_some()) {
            let mode = "{ k = [1, 0, 0], phase = 0, re = [0, 1, 0], im = [0, 0, 1], kaver = 1 }";
            case.set("mhd.forcing", &format!("{{ magnitude = 1, mode = {mode} }}"))?;
        }
        case.set("time", "{ dt = 1e-12, steps = 1 }")?;
        if let physics::Settings::Wave(settings) = &mut case.physics {
            settings.waive_accuracy();
        }
        let all = self.geometry.with_layers().size();
        (case.geometry.points, case.ranks) = (points, [None; 3]);
        case.geometry.spacing = [0, 1, 2].map(|a| self.geometry.spacing[a] * all[a] as f64 / points[a] as f64);
        case.mesh = case.mesh.map(|_| mesh::Mesh::even(case.geometry));
        Ok(case)
    }

    /// Sets the coefficient fields, but reads a file only if its key `is_new`. Every rank calls this.
    pub(crate) fn fill_coefficients(&self, fields: &mut Fields, is_new: impl Fn(&str) -> bool) -> Result<()> {
        if let physics::Settings::Flow(settings) = &self.physics {
            let ground = mesh::Ground { geometry: self.geometry, mesh: self.mesh.as_ref() };
            return ground.fix(settings, fields).map_err(|error| self.document.locate(error));
        }
        let numbered = self.particulars.coefficients.iter().zip(self.physics.shown_fields().len()..);
        let mut wanted = numbered.filter(|(values, _)| values.file().is_none() || is_new(values.key()));
        wanted
            .try_for_each(|(values, number)| values.fill(fields, number, None))
            .map_err(|error| self.document.locate(error))
    }

    /// Gives the fields their initial values, and returns the file that `initial.from` has led to.
    /// Every rank calls this.
    pub(crate) fn initialize(&self, stepper: &mut Stepper) -> Result<Option<PathBuf>> {
        stepper.start_at(self.time.first.0, self.time.first.1);
        let fields = stepper.fields_mut()?;
        fields.clear()?;
        self.fill_coefficients(fields, |_| true)?;
        let own = self.own_initial().try_for_each(|(number, initial)| initial.fill(fields, number, self.mesh.as_ref()));
        let inherit = |ancestor: &Ancestor| ancestor.fill(fields, &self.physics.shown_fields());
        let inherited = own.and_then(|()| self.ancestor.as_ref().map(inherit).transpose());
        let (file, history) = inherited.map_err(|error| self.document.locate(error))?.unzip();
        if let physics::Settings::Flow(settings) = &self.physics {
            let holds_pressure = self.initial.iter().any(|initial| initial.key() == "initial.p");
            let started = physics::flow::Flow::new(settings, &self.geometry)?.start(fields, holds_pressure);
            started.map_err(|error| self.document.locate(error))?;
        }
        stepper.leaps.history = self.history.or(history).unwrap_or_default();
        Ok(file)
    }

    /// Makes `initial.from` name this `file`, if it names a folder that holds it. The folder's latest state may change.
    pub(crate) fn pin_ancestor(&mut self, file: &Path) {
        if let Some(ancestor) = self.ancestor.as_mut().filter(|ancestor| file.starts_with(&ancestor.path)) {
            ancestor.path = file.to_owned();
        }
    }

    /// The fields that do not come from another run, each with its number.
    fn own_initial(&self) -> impl Iterator<Item = (usize, &Initial)> {
        let names = self.physics.shown_fields();
        let is_inherited = move |number: usize| self.ancestor.as_ref().is_some_and(|own| own.gives(names[number]));
        self.initial.iter().enumerate().filter(move |(number, _)| !is_inherited(*number))
    }
}
