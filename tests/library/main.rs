//! The grid physics and the Rust interface, mostly inside the test's own process.

#[path = "../common/mod.rs"]
mod common;
mod support;

mod case_files;
mod conservation;
mod convergence;
mod custom;
mod flow;
mod interface;
mod layers;
mod leapfrog;
mod mhd;
mod particles;
mod waves;
