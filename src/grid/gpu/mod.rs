//! The GPU back end: kernels that are generated from traced passes, their tuning, and their launches.

mod launch;
mod marching;
mod reduce;
mod retiming;
pub mod shear;
mod source;
mod staged;
mod stencil;
pub mod terms;
mod tuning;
mod variant;
mod wall;

pub(super) use launch::{Launch, march_length};
pub use reduce::ReduceKernels;
pub(super) use source::{preamble, scheduled_function, size_check};
pub(super) use stencil::StencilKernels;
pub(super) use tuning::{fastest_variant, requested_variant};
pub(super) use wall::WallKernels;
#[cfg(test)]
pub use {reduce::sources as reduce_sources, variant::StencilVariant, wall::source as wall_source};
