//! The state of a run, its steps and what can be asked of it. A simulation writes no files.

pub mod drift;
mod grid;
pub mod health;
mod instability;
mod particles;

pub use grid::GridSimulation;
pub use particles::{MdDriver, MdSimulation, dyad};
