//! The equations, each with its parameters, its step limit and its diagnostics.

pub mod custom;
mod diagnostics;
pub mod flow;
pub mod invariants;
#[cfg(test)]
mod kernel_tests;
pub mod mhd;
pub mod wave;

pub use diagnostics::Diagnostics;

use crate::error::Result;
use crate::grid::{Geometry, Model, Pooling, Shape, Spectrum, Term, leapfrog, operators};
use crate::math::Precision;
use std::sync::Arc;

/// A physics on a given grid.
pub trait Equations: Model {
    /// The columns of the time series.
    fn series(&self, precision: Precision) -> Diagnostics;
    /// `min`, `max`, `sum`, `rms` and `rms_exp` of a field or a vector.
    fn quantity(&self, name: &str, precision: Precision) -> Result<Diagnostics>;
    /// What streams and probes can show besides the stored fields.
    fn derived(&self, precision: Precision) -> Vec<(String, Term)>;
    /// The Courant number beyond which steps grow no longer, as they would be unstable.
    fn largest_cfl(&self) -> f64;

    /// What `output.spectra` writes.
    fn spectra(&self, _: Precision) -> Vec<Spectrum> {
        Vec::new()
    }

    /// How the field with this `name` is averaged along axes.
    fn pooling(&self, _name: &str) -> Pooling {
        Pooling::default()
    }

    /// The stored fields and the derived ones, by name.
    fn terms(&self, precision: Precision) -> Vec<(String, Term)> {
        let stored = self.fields().into_iter().map(String::from).zip((0..).map(Term::stored));
        let mut all: Vec<_> = stored.chain(self.derived(precision)).collect();
        all.iter_mut().for_each(|(name, term)| term.pooling = self.pooling(name));
        all
    }
}

/// What a case says of its physics.
#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant, reason = "a case has one")]
pub enum Settings {
    Mhd(mhd::Settings),
    Wave(wave::Settings),
    Flow(flow::Settings),
    Custom(Arc<custom::System>),
}

impl Settings {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Mhd(_) => "mhd",
            Self::Wave(_) => "wave",
            Self::Flow(_) => "flow",
            Self::Custom(_) => "custom",
        }
    }

    /// The stored fields, in order.
    pub fn fields(&self) -> Vec<&str> {
        match self {
            Self::Mhd(settings) => settings.terms().fields(),
            Self::Wave(settings) => settings.fields(),
            Self::Flow(settings) => settings.fields(),
            Self::Custom(system) => system.fields(),
        }
    }

    /// The first of them, which `[initial]` gives and snapshots hold. The rest are the method's own.
    pub fn shown_fields(&self) -> Vec<&str> {
        match self {
            Self::Mhd(settings) => self.fields()[..settings.terms().evolved()].into(),
            Self::Flow(_) => flow::FIELDS.into(),
            Self::Wave(_) => self.fields()[..=leapfrog::PREVIOUS].into(),
            Self::Custom(system) => system.fields()[..system.evolved()].into(),
        }
    }

    /// Those that raw files hold, and streams and probes by default.
    pub fn usual_fields(&self) -> Vec<&str> {
        match self {
            Self::Wave(_) => vec![self.fields()[leapfrog::U]],
            Self::Mhd(_) | Self::Flow(_) => self.shown_fields(),
            _ => self.fields(),
        }
    }

    /// The sources and the receivers of a wave.
    pub fn survey(&self) -> Option<&wave::Survey> {
        if let Self::Wave(settings) = self { Some(&settings.survey) } else { None }
    }

    /// Their positions.
    pub fn receivers(&self) -> &[[f64; 3]] {
        self.survey().map_or(&[], |survey| &survey.receivers)
    }

    /// Whether this key of its table chooses the equations, which a resumed run cannot change.
    pub fn is_switch(&self, key: &str) -> bool {
        match self {
            Self::Mhd(_) => ["entropy", "magnetic", "upwind", "shear"].contains(&key),
            Self::Wave(_) => ["order", "absorbing_width"].contains(&key),
            Self::Flow(_) => false,
            Self::Custom(system) => system.is_switch(key),
        }
    }

    /// Whether a change of this dotted key of the resolved case can change the steps.
    pub fn depends_on(&self, key: &str) -> bool {
        match self {
            Self::Custom(system) => system.depends_on(key),
            Self::Mhd(settings) if key.starts_with("constants.") => !settings.formulas().is_empty(),
            _ => key.split('.').next() == Some(self.name()),
        }
    }

    pub fn shape(&self, precision: Precision) -> Shape {
        match self {
            Self::Mhd(_) => Shape::new(self.fields().len(), precision, operators::RADIUS),
            Self::Wave(settings) => settings.storage.shape(precision, settings.steps_per_pass),
            Self::Flow(settings) => flow::shape(settings, precision),
            Self::Custom(system) => Shape::new(self.fields().len(), precision, system.radius()),
        }
    }

    /// An error starts with the key at fault.
    pub fn equations(&self, geometry: &Geometry) -> Result<Box<dyn Equations>> {
        match self {
            Self::Mhd(settings) => Ok(Box::new(mhd::Mhd::new(settings, geometry)?)),
            Self::Wave(settings) => Ok(Box::new(wave::Wave::new(settings, geometry))),
            Self::Flow(settings) => Ok(Box::new(flow::Flow::new(settings, geometry)?)),
            Self::Custom(system) => Ok(Box::new(custom::Custom::new(system, geometry)?)),
        }
    }

    /// Whether the two differ in numbers alone, so that one's kernels serve the other.
    pub fn has_same_terms(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Mhd(own), Self::Mhd(other)) => own.has_same_terms(other),
            (Self::Wave(own), Self::Wave(other)) => {
                (own.storage, own.steps_per_pass) == (other.storage, other.steps_per_pass)
            }
            (Self::Flow(own), Self::Flow(other)) => own.terms() == other.terms(),
            (Self::Custom(own), Self::Custom(other)) => own.has_same_terms(other),
            _ => false,
        }
    }
}
