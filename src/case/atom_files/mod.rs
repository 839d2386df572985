//! The files that a LAMMPS script reads: data files and EAM potentials.

mod axis;
pub mod data;
mod lines;
pub mod potential;
#[cfg(test)]
mod tests;
