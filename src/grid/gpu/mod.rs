//! The GPU back end: kernels generated from traced passes, their tuning, and their launches.

mod launch;
mod reduce;
mod retiming;
pub mod seam;
mod source;
mod sweep;
pub mod terms;
mod variant;
mod wall;

pub(super) use launch::{Launch, compact_tile, march_length};
pub use reduce::ReduceKernels;
pub(super) use source::{function, preamble, scheduled_function};
pub use sweep::SweepKernels;
pub(super) use sweep::named;
pub(super) use variant::SWEEP;
pub use variant::Variant;
pub use wall::WallKernels;
#[cfg(test)]
pub use {reduce::sources as reduce_sources, wall::source as wall_source};
