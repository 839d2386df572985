//! The state of a run, its steps and what can be asked of it. A simulation writes no files.

pub mod drift;
pub mod grid;
pub mod health;
pub mod instability;
pub mod options;
mod particles;

pub use grid::{Reductions, Simulation};
pub use options::{Halo, Options};
pub use particles::{MdSimulation, dyad, gather_vectors, sum_in_rank_order};
