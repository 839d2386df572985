//! The workloads of compressible flow.

use super::{Bench, Measurement};
use crate::case::{Case, builtin};
use crate::error::Result;

pub(super) fn weno5(bench: &Bench) -> Result<Measurement> {
    bench.time(&mut bench.warmed_up(&vortex(bench)?)?)
}

/// Taylor-Green at Mach 1.25 with a fixed step, component by component and without the limiter.
pub(super) fn vortex(bench: &Bench) -> Result<Case> {
    let settings = [
        "constants.mach=1.25",
        "flow.scheme=weno5",
        "flow.characteristic=false",
        "flow.positivity=false",
        "time={dt=1e-4,steps=1}",
    ];
    let settings: Vec<_> = settings.map(String::from).into_iter().chain([bench.grid()]).collect();
    Case::new(builtin("taylor-green")?.source(), &settings)
}
