//! The ways in which solvers fail on clusters, and what this one does instead.

#[path = "../common/mod.rs"]
mod common;

mod gpus;
mod input;
mod ranks;
mod solution;
