//! The physics that run on grids. Each is a folder or a file here, and a line of [`PHYSICS`].
//!
//! A [`PhysicsEntry`] reads a case's keys into a [`Physics`]. On a given grid, that makes the [`Equations`] which are
//! stepped. `docs/adding-a-physics.md` goes through an example.

mod custom;
mod diagnostics;
#[cfg(test)]
mod diffusion;
pub mod flow;
pub mod invariants;
#[cfg(test)]
mod kernel_tests;
pub mod mhd;
mod wave;

pub use diagnostics::Diagnostics;
use diagnostics::find_quantity;

use crate::codegen::trace::Trace;
use crate::error::{Cause, Error, Result};
use crate::grid::{AveragingRule, EndRule, FieldTerm, Fields, GridGeometry, GridModel, GridPoint, Spectrum, Tracer};
use crate::input::document::Document;
use crate::input::initial::InitialState;
use crate::input::mesh::MappedGrid;
use crate::input::reader::{CaseReader, StoredSettings};
use crate::math::Precision;
use crate::math::elementary::exp;
use crate::math::formula::Constants;
use invariants::Invariant;
use std::any::Any;
use std::sync::Arc;
use toml::Table;

/// Every value that the key `physics` of a grid's case can have.
pub const PHYSICS: &[PhysicsEntry] = &[
    mhd::ENTRY,
    wave::ENTRY,
    flow::ENTRY,
    custom::ENTRY,
    #[cfg(test)]
    diffusion::ENTRY,
];

/// An entry of [`PHYSICS`]: what is known of a physics before its keys are read.
pub struct PhysicsEntry {
    /// The value of the key `physics`, and the name of the table with the physics' own keys.
    pub name: &'static str,
    /// Reads that table, and what `[boundary]` says of the faces.
    pub read: fn(&mut CaseReader) -> Result<Arc<dyn Physics>>,
    pub features: &'static [Feature],
    /// Before anything but the constants is read, rewrites the physics' own spellings of keys that all physics share.
    pub normalize: fn(&mut Document, &Constants) -> Result<()>,
    /// Warns if a checkpoint of this physics, with these settings, grid and time, is a poor start for a new run.
    pub warn_of_new_start: fn(&StoredSettings, &GridGeometry, f64),
}

/// What only some physics can do. A case that asks another physics for it is refused.
#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    BoundedFaces,
    MappedGrids,
    StartTime,
    Spectra,
    OpenCfdFiles,
    /// A resumed run reads its case again, with [`CaseReader::earlier`].
    StoredDefaults,
}

impl PhysicsEntry {
    /// The entry of a physics without features.
    pub const fn new(name: &'static str, read: fn(&mut CaseReader) -> Result<Arc<dyn Physics>>) -> Self {
        Self { name, read, features: &[], normalize: |_, _| Ok(()), warn_of_new_start: |_, _, _| {} }
    }

    pub fn find(name: &str) -> Option<&'static Self> {
        PHYSICS.iter().find(|entry| entry.name == name)
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Refuses `key` unless the physics has the `feature`, which the message calls `what`.
    pub fn require(&self, feature: Feature, key: &str, what: &str) -> Result<()> {
        if self.has(feature) {
            return Ok(());
        }
        let able: Vec<_> = PHYSICS.iter().filter(|entry| entry.has(feature)).map(|entry| entry.name).collect();
        let message = format!("only physics = \"{}\" has {what}", able.join("\" or \""));
        Err(Error::new(Cause::Unsupported, message).at_key(key))
    }
}

/// A condition on an initial field at the ends of an axis, and the advice in the error if the field breaks it.
pub type StartRule = (EndRule, &'static str);

/// A physics with the settings that a case gives it.
pub trait Physics: Any + std::fmt::Debug + Send + Sync {
    /// The name of the physics' [`PhysicsEntry`].
    fn name(&self) -> &'static str;
    /// The names of the stored fields, in order.
    fn fields(&self) -> Vec<&str>;
    /// The equations on a grid. Fails if that grid does not suit the settings.
    fn equations(&self, geometry: &GridGeometry) -> Result<Box<dyn Equations>>;
    /// Whether the two differ in numbers alone, so that the kernels of one serve the other.
    fn has_same_terms(&self, other: &dyn Physics) -> bool;

    /// The leading stored fields, which `[initial]` gives and snapshots hold. The others are internal to the method.
    fn shown_fields(&self) -> Vec<&str> {
        self.fields()
    }

    /// The fields that raw files hold, and streams and probes by default.
    fn usual_fields(&self) -> Vec<&str> {
        self.shown_fields()
    }

    /// Reads the `given` keys of `[initial]`, all but `from`.
    fn read_initial(&self, reader: &mut CaseReader, given: Table) -> Result<InitialState> {
        InitialState::read(reader, given, &self.shown_fields())
    }

    /// Adds the physics' own defaults to the keys of `[output]`, before they are read.
    fn add_default_output(&self, _: &CaseReader, _output: &mut Table) -> Result<()> {
        Ok(())
    }

    /// Computes the stored fields that no step changes, such as metrics. Every rank calls this.
    fn fill_static_fields(&self, _: MappedGrid, _: &mut Fields) -> Result<()> {
        Ok(())
    }

    /// Checks or converts the fields once they hold the `InitialState`. Every rank calls this.
    fn finish_start(&self, _: &InitialState, _: &mut Fields) -> Result<()> {
        Ok(())
    }

    /// What the initial fields must do at faces and across periods. A field `is_inherited` if another run gives it.
    fn start_rules(&self, _: &GridGeometry, _is_inherited: &dyn Fn(usize) -> bool) -> Vec<StartRule> {
        Vec::new()
    }

    /// The totals of the series whose drift a run watches.
    fn invariants(&self, _: &GridGeometry) -> Vec<Invariant> {
        Vec::new()
    }

    /// The most steps between two measurements of the invariants, which should cost a few thousandths of a run.
    fn steps_between_drift_checks(&self) -> u64 {
        500
    }

    /// If the stable step is not known, the axes along which the shown fields are watched for grid-scale waves.
    fn instability_axes(&self) -> Option<[bool; 3]> {
        None
    }

    /// The positions at which traces are recorded.
    fn receivers(&self) -> &[[f64; 3]] {
        &[]
    }

    fn sampling(&self) -> Sampling {
        Sampling::default()
    }

    /// Whether a change of this dotted key of the resolved case can change the steps.
    fn depends_on(&self, key: &str) -> bool {
        key.split('.').next() == Some(self.name())
    }

    /// Whether a run that is resumed at `time` refuses a change of `key`, which is named within the physics' table.
    /// A key that `is_added_or_removed` is missing from the checkpoint or from the case.
    fn refuses_change(&self, _key: &str, _is_added_or_removed: bool, _time: f64) -> bool {
        false
    }

    /// Whether a checkpoint that holds the fields with these names has all that a run needs to go on.
    fn can_resume_from(&self, held: &[&str]) -> bool {
        held == self.fields()
    }

    /// How many of the `held` fields of a checkpoint at `time` are loaded. Each of the `changes` is a dotted key that
    /// differs from the checkpoint's, and the words in which a warning says so.
    fn fields_to_resume(&self, held: usize, _time: f64, _changes: &[(&str, String)]) -> usize {
        held
    }

    /// Settings for timing runs: as costly as these, but valid on any grid and with any step. `None` keeps these.
    fn for_timing(&self) -> Option<Arc<dyn Physics>> {
        None
    }

    /// The memory traffic of one point in one step, if `solver plan` cannot derive it from the shape of the fields.
    fn bytes_per_point_step(&self, _: Precision) -> Option<f64> {
        None
    }
}

impl dyn Physics {
    pub fn downcast<T: Physics>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }
}

/// A physics on a given grid: the steps of its [`GridModel`], and what can be measured of its fields.
pub trait Equations: GridModel {
    /// The columns of the time series.
    fn series(&self, precision: Precision) -> Diagnostics;
    /// The stability limit of the Courant number. A larger `time.cfl` is cut down to it.
    fn largest_cfl(&self) -> f64;

    /// What `Simulation::reduce` reduces: the field `f` with this `name`, and `exp(2 f)`. A vector gives its length,
    /// and the sum of that exponential over its components.
    fn quantity(&self, name: &str, point: &Tracer) -> Result<[Trace; 2]> {
        let value = point.load(find_quantity(name, self.fields().into_iter().zip(0..), "field")?, [0; 3]);
        Ok([value, exp(value + value)])
    }

    /// What streams and probes can show besides the stored fields.
    fn derived(&self, _: Precision) -> Vec<(String, FieldTerm)> {
        Vec::new()
    }

    /// What `output.spectra` writes, for a physics with [`Feature::Spectra`].
    fn spectra(&self, _: Precision) -> Vec<Spectrum> {
        Vec::new()
    }

    /// How the field with this `name` is averaged along axes.
    fn averaging_rule(&self, _name: &str) -> AveragingRule {
        AveragingRule::default()
    }

    /// The stored fields and the derived ones, by name.
    fn terms(&self, precision: Precision) -> Vec<(String, FieldTerm)> {
        let stored = self.fields().into_iter().map(String::from).zip((0..).map(FieldTerm::stored));
        let mut all: Vec<_> = stored.chain(self.derived(precision)).collect();
        all.iter_mut().for_each(|(name, term)| term.averaging = self.averaging_rule(name));
        all
    }
}

/// The interval at which receivers sample their traces, in steps or in time.
#[derive(Clone, Copy, Debug)]
pub enum Sampling {
    Steps(u64),
    Interval(f64),
}

impl Default for Sampling {
    fn default() -> Self {
        Self::Steps(1)
    }
}

impl Sampling {
    /// The interval in whole steps of the length `dt`.
    pub fn steps(self, dt: f64) -> u64 {
        match self {
            Self::Steps(steps) => steps,
            // The factor keeps a quotient that rounding has left just below a whole number from being cut down.
            Self::Interval(interval) => (interval / dt * (1.0 + 1e-9)).clamp(1.0, 1e15) as u64,
        }
    }
}
