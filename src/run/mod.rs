//! The life of a job.

mod arrays;
pub mod bench;
mod deadline;
pub mod doctor;
pub mod job;
mod log;
mod options;
pub mod plan;
mod progress;
mod recorder;
mod resume;
mod schedule;
mod simulation;
pub mod stop;
mod storage;
mod summary;
mod tables;
pub mod trace;
pub mod verify;

pub use options::{Halo, Options};
pub use simulation::{Reductions, Simulation};
