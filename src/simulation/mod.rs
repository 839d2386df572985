//! The state of a run, its steps and what can be asked of it. A simulation writes no files.

pub mod drift;
pub mod grid;
pub mod health;
pub mod instability;
pub mod options;

pub use grid::{Reductions, Simulation};
pub use options::{Halo, Options};
