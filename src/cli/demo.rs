//! What `solver` runs when it has no case: a short run that grows with the ranks.

use crate::case::CaseSource;
use crate::device::selection::DeviceRequest;

/// The demo's case. Each rank gets one period of the flow along z, with enough planes for the GPUs of a node.
pub fn source(ranks: usize, devices: &DeviceRequest) -> CaseSource {
    const SIDE: usize = 32;
    const PLANES_PER_DEVICE: usize = 4;
    let listed = if let DeviceRequest::List(devices) = devices { devices.len() } else { 0 };
    let planes = ranks * SIDE.max(PLANES_PER_DEVICE * listed);
    let text = format!(
        r#"physics = "mhd"

[grid]
points = [{SIDE}, {SIDE}, {planes}]
size = ["2*pi", "2*pi", "{ranks}*2*pi"]

[mhd]
viscosity = 0.02
resistivity = 0.02

# A Taylor-Green vortex that winds up a helical field.
[initial]
ux = "0.3 * sin(x) * cos(y) * cos(z)"
uy = "-0.3 * cos(x) * sin(y) * cos(z)"
ax = "0.1 * sin(z)"
ay = "0.1 * cos(z)"

[time]
cfl = 0.4
steps = 50

[output]
series = {{ steps = 50 }}
"#
    );
    CaseSource::text("demo", &text)
}

/// The demo writes no file, so it shows how the fields ended.
pub fn results(diagnostics: &[(String, f64)]) -> String {
    let rows = diagnostics.iter().filter(|(name, _)| !name.ends_with("_min") && !name.ends_with("_max"));
    let table: String = rows.map(|(name, value)| format!("{name:>20} {value:>14.6e}\n")).collect();
    format!("this demo wrote no file\n{table}`solver cases` lists real cases, and `solver --help` the options.")
}
