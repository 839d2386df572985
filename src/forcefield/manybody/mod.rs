//! Potentials in which the energy of a pair depends on the atoms around it.

mod eam;

pub use eam::EamTerm;
