//! The files that a LAMMPS script reads: data files and EAM potentials.

mod axis;
pub mod data;
pub(super) mod lines;
pub mod potential;
#[cfg(test)]
pub(super) mod tests;
