//! The life of a job.

pub mod bench;
pub mod job;
mod log;
mod options;
pub mod plan;
mod progress;
mod recorder;
mod schedule;
mod simulation;
mod summary;
pub mod verify;

pub use options::{Halo, Options};
pub use simulation::{Reductions, Simulation};
