//! Benchmarks, checks, plans, scaling studies and reports: users of jobs and simulations.

pub mod bench;
pub mod doctor;
pub mod plan;
pub mod report;
pub mod scale;
pub mod verify;
