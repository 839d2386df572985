//! The workloads of compressible flow.

use super::{Bench, Measurement};
use crate::case::{GridCase, builtin};
use crate::error::Result;

/// Times the vortex on a grid that is curved along every axis, with the details of OpenCFD-SCU's schemes.
pub(super) fn curved(bench: &Bench, is_characteristic: bool) -> Result<Measurement> {
    let mut case = vortex(bench)?;
    let keys = [
        ("grid.x", "x + 0.1 * sin(y) * sin(z)"),
        ("grid.y", "y + 0.1 * sin(z) * sin(x)"),
        ("grid.z", "z + 0.1 * sin(x) * sin(y)"),
        ("flow.scheme", "weno7-symbo"),
        ("flow.viscous_order", "8"),
        ("flow.variants", "opencfd-scu"),
        ("flow.characteristic", &is_characteristic.to_string()),
    ];
    keys.into_iter().try_for_each(|(key, value)| case.set(key, value))?;
    bench.measure_case(&case)
}

/// Taylor-Green at Mach 1.25 with a fixed step, component by component and without the limiter.
pub(super) fn vortex(bench: &Bench) -> Result<GridCase> {
    let flow = ["flow.scheme=weno5", "flow.characteristic=false", "flow.positivity=false"];
    let changes = [&["constants.mach=1.25", "time={dt=1e-4,steps=1}"][..], &flow].concat();
    bench.case(builtin("taylor-green")?.source(), &changes)
}
