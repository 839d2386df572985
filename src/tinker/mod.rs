//! The front end for Tinker's files and commands, and for AMOEBA cases.

pub mod case;
pub mod files;
pub mod job;
pub mod simulation;
