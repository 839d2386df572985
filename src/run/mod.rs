//! The life of a job.

mod options;
mod simulation;
pub mod verify;

pub use options::{Halo, Options};
pub use simulation::{Reductions, Simulation};
