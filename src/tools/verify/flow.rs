//! The cases that check compressible flow.

use super::{Subject, error_at_end};
use crate::case::Case;
use crate::comm::Communicator;
use crate::domain::Placement;
use crate::error::Result;
use crate::math::Precision;

/// Twice the halo's depth and one more, so that every block has an interior.
const LAYERS_PER_BLOCK: usize = 9;

pub const SUBJECT: Subject = Subject {
    physics: "flow",
    solution: "an exact wave of entropy",
    error: entropy_wave_error,
    // The truncation error is 2.2e-7, and f32 rounds each of the 30 stages by up to 2e-7.
    limits: [5e-7, 6e-6],
    rough_case,
};

/// A uniform stream carries density along at uniform pressure.
fn entropy_wave_error(precision: Precision, blocks: usize, comm: &Communicator, placement: &Placement) -> Result<f64> {
    let case = Case::from_toml(&format!(
        r#"
        physics = "flow"
        precision = "{}"
        constants.t = 0
        grid = {{ points = [24, 24, {}], spacing = "2 * pi / 24" }}
        initial = {{ rho = "1 + 0.1 * sin(x + y + z - 0.6 * t)", u = 0.5, v = -0.2, w = 0.3, p = 1 }}
        flow.scheme = "upwind7"
        time = {{ dt = 0.01, steps = 10 }}
        "#,
        precision.name(),
        (LAYERS_PER_BLOCK * blocks).next_multiple_of(24),
    ))?;
    error_at_end(case.clone(), &case.physics.fields(), comm, placement)
}

/// Every kind of face, and values that differ at every point.
fn rough_case(precision: Precision, blocks: usize) -> Result<Case> {
    Case::from_toml(&format!(
        r#"
        physics = "flow"
        precision = "{}"
        grid = {{ points = [21, 11, {}], spacing = [0.9, 1.1, 1] }}
        boundary.x = [{{ kind = "inflow", u = "0.3 + 0.1 * sin(y + t)" }}, "outflow"]
        boundary.y = [{{ kind = "wall", temperature = 1.2 }}, "symmetry"]
        initial = {{ rho = "1 + 0.3 * noise()", u = "0.3 * noise()", w = "0.3 * noise()", T = "1 + 0.3 * noise()" }}
        flow = {{ reynolds = 50, viscous_order = 8 }}
        time = {{ cfl = 0.4, steps = 4 }}
        "#,
        precision.name(),
        LAYERS_PER_BLOCK * blocks + 2,
    ))
}
