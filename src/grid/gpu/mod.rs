//! The GPU back end: kernels generated from traced passes, their tuning, and their launches.

mod launch;
mod reduce;
mod retiming;
mod source;
mod sweep;
mod variant;

pub use reduce::ReduceKernels;
pub use sweep::SweepKernels;
#[cfg(test)]
pub use {reduce::sources as reduce_sources, variant::Variant};
