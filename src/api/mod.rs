//! The public types, and the table of front ends through which they and the tools reach any kind of case.

mod case;
pub mod front_ends;
mod options;
mod particles;
mod simulation;
#[cfg(test)]
mod tests;

pub use case::Case;
pub use options::{Halo, Options};
pub use particles::ParticleSimulation;
pub use simulation::{Reductions, Simulation};
