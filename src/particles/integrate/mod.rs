//! What moves atoms: time steps and their fixes, moves of the volume, and the minimiser.

mod cell_rescaling;
pub mod dynamics;
pub mod fixes;
pub mod inertia;
pub mod integrator;
pub mod minimize;
pub mod monte_carlo;
mod watches;
