//! The validated case, and the readers that lower every input format to it.

mod array;
mod astaroth;
mod builtin;
mod document;
mod grid;
mod initial;
mod resolve;
mod source;
#[cfg(test)]
mod tests;
mod time;

pub use builtin::{BUILTINS, builtin};
pub use source::Source;
pub use time::{Output, Schedule, Time};

use crate::error::Result;
use crate::grid::{Fields, Geometry};
use crate::math::Precision;
use crate::math::formula::Constants;
use crate::physics;
use document::Document;
use initial::Initial;
use std::path::{Path, PathBuf};

/// What to simulate: the equations, the grid, the initial state and the step.
///
/// ```
/// let mut case = slabwise::Case::builtin("orszag-tang")?;
/// case.set("grid.points", "[128, 128]")?;
/// assert!(case.set("mhd.viscosity", "-1").is_err());
/// # Ok::<(), slabwise::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Case {
    pub(crate) name: String,
    pub(crate) precision: Precision,
    pub(crate) geometry: Geometry,
    pub(crate) physics: physics::Settings,
    pub(crate) time: Time,
    pub(crate) output: Output,
    pub(crate) warnings: Vec<String>,
    constants: Constants,
    initial: Vec<Initial>,
    document: Document,
}

impl Case {
    /// Reads a case file, or an Astaroth configuration if the name ends in `.conf`.
    ///
    /// # Errors
    /// If the file, or an array that it names, cannot be read or is not valid.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::new(Source::read(path.as_ref())?, &[])
    }

    /// Reads the text of a case file. Its paths count from the working directory.
    ///
    /// # Errors
    /// As for [`Case::read`].
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::new(Source::text("case", text), &[])
    }

    /// One of the cases that `solver cases` lists.
    ///
    /// # Errors
    /// If there is none of that name.
    pub fn builtin(name: &str) -> Result<Self> {
        Self::new(builtin(name)?.source(), &[])
    }

    /// Overrides one key, such as `mhd.viscosity`. `value` is TOML, or else a bare string.
    ///
    /// # Errors
    /// If the case would not be valid. It is then left as it was.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let mut document = self.document.clone();
        document.set(key, value, format!("set {key}={value}"))?;
        *self = resolve::case(document)?;
        Ok(())
    }

    /// What the case holds that will have no effect, such as the unused keys of an `astaroth.conf`.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Each of the `overrides` is `table.key=VALUE`.
    pub(crate) fn new(source: Source, overrides: &[String]) -> Result<Self> {
        let mut document = source.document()?;
        document.assign_all(overrides)?;
        let case = resolve::case(document)?;
        for initial in &case.initial {
            initial.check(&case.geometry).map_err(|error| case.document.locate(error))?;
        }
        Ok(case)
    }

    /// A case file with every default filled in, which repeats this case from any folder.
    pub(crate) fn resolved(&self) -> String {
        resolve::text(self)
    }

    /// The case file, and the arrays that it names.
    pub(crate) fn input_files(&self) -> Vec<PathBuf> {
        let arrays = self.initial.iter().filter_map(Initial::file);
        self.document.path.as_deref().into_iter().chain(arrays).map(Path::to_owned).collect()
    }

    /// Gives the fields their initial values. Every rank calls this.
    pub(crate) fn initialize(&self, fields: &mut Fields) -> Result<()> {
        for (number, initial) in self.initial.iter().enumerate() {
            initial.fill(fields, number).map_err(|error| self.document.locate(error))?;
        }
        Ok(())
    }
}
