//! The files that a LAMMPS script reads: data files and EAM potentials.

pub mod data;
pub mod lines;
pub mod pieces;
pub mod potential;
mod style;
#[cfg(test)]
pub mod tests;

pub use style::AtomStyle;
