//! What moves atoms: time steps and their fixes, moves of the volume, and the minimiser.

mod cell_rescaling;
pub mod dynamics;
mod feedback;
pub mod fixes;
pub mod integrator;
pub mod minimize;
mod phases;
mod step;
#[cfg(test)]
mod tests;
pub mod volume_moves;
