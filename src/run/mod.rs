//! The life of a job.

pub mod amoeba;
mod arrays;
pub mod atoms;
pub mod bench;
mod deadline;
pub mod doctor;
mod drift;
pub mod ending;
mod health;
mod instability;
pub mod job;
mod log;
pub mod md;
mod options;
pub mod plan;
mod progress;
mod recorder;
pub mod report;
mod resume;
mod resumed;
pub mod scale;
mod schedule;
mod simulation;
pub mod stdout;
pub mod stop;
mod storage;
mod summary;
mod tables;
pub mod trace;
pub mod verify;
mod whole_file;

pub use options::{Halo, Options};
pub use simulation::{Reductions, Simulation};
use whole_file::write_whole;
