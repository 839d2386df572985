//! Fields on a structured grid: their storage, operators, reductions and time stepping.
//!
//! A physics is a [`Model`], whose [`Schedule`] lists what one time step does. The [`Stepper`] runs that on the
//! [`Fields`], with the back ends in `cpu` and `gpu`.

mod average;
mod block;
pub mod blocking;
mod boundary;
mod boxes;
mod continuity;
mod cpu;
mod fields;
pub mod footprint;
mod geometry;
pub mod gpu;
mod lattice;
mod layout;
pub mod metrics;
pub mod operators;
mod point;
mod reduce;
pub mod runge_kutta;
mod sample;
mod schedule;
mod shares;
mod signals;
mod spectra;
mod status;
mod stepper;
mod traced;

pub use average::Pooling;
pub use boundary::{Boundary, Wall};
pub use continuity::{EndCondition, EndRule, Mismatch};
pub use fields::Fields;
pub use geometry::{Ends, Geometry, INDICES, Mapping};
pub use lattice::Lattice;
pub use layout::Shape;
pub(crate) use point::parameters;
pub use point::{Parameters, Pass, Point};
pub use reduce::{Moment, Reducer, Statistics};
pub use sample::{Term, View};
pub use schedule::{FusedStencil, GridOperation, Model, Phase, Schedule, Step, TEMPORARY};
pub use shares::Shares;
pub use signals::{PointSignals, Sample};
pub use spectra::{Shells, Spectrometer, Spectrum, sheared_offset};
pub use stepper::{Locator, Pace, Position, Stepper, Timers};
pub use traced::{Traced, Tracer};
#[cfg(test)]
pub use {
    boundary::shear::kernel_source as shear_source, boundary::walls::kernel_source as wall_source,
    spectra::terms_source,
};
