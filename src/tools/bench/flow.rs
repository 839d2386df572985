//! The workloads of compressible flow.

use super::{Bench, Measurement};
use crate::case::{GridCase, builtin};
use crate::error::Result;

/// Times the vortex on a grid that is curved along every axis, with the details of OpenCFD-SCU's schemes.
pub(super) fn curved(bench: &Bench, is_characteristic: bool) -> Result<Measurement> {
    let mut case = vortex(bench)?;
    case.set("grid.x", "x + 0.1 * sin(y) * sin(z)")?;
    case.set("grid.y", "y + 0.1 * sin(z) * sin(x)")?;
    case.set("grid.z", "z + 0.1 * sin(x) * sin(y)")?;
    case.set("flow.scheme", "weno7-symbo")?;
    case.set("flow.viscous_order", "8")?;
    case.set("flow.variants", "opencfd-scu")?;
    case.set("flow.characteristic", &is_characteristic.to_string())?;
    bench.measure_case(&case)
}

/// The Taylor-Green vortex at Mach 1.25, with a fixed step, component-wise WENO5 and no positivity limiter.
pub(super) fn vortex(bench: &Bench) -> Result<GridCase> {
    let flow = ["flow.scheme=weno5", "flow.characteristic=false", "flow.positivity=false"];
    let changes = [&["constants.mach=1.25", "time={dt=1e-4,steps=1}"][..], &flow].concat();
    bench.case(builtin("taylor-green")?.source(), &changes)
}
