//! The cases that check waves.

use super::{Subject, error_at_end};
use crate::case::Case;
use crate::comm::Communicator;
use crate::domain::Placement;
use crate::error::Result;
use crate::math::Precision;

/// Twice the reach of order 8 and one more.
const LAYERS_PER_BLOCK: usize = 9;

pub const SUBJECT: Subject = Subject {
    physics: "wave",
    solution: "an exact standing wave",
    error: standing_error,
    // The truncation error is 2e-8, and f32 adds up the roundings of 30 steps twice over.
    limits: [1e-7, 1e-5],
    rough_case,
};

/// Between mirror, fixed and periodic faces. Its frequency is that of leapfrog with exact derivatives.
fn standing_error(precision: Precision, blocks: usize, comm: &Communicator, placement: &Placement) -> Result<f64> {
    let case = Case::from_toml(&format!(
        r#"
        physics = "wave"
        precision = "{}"
        constants = {{ t = 0, dt = 0.05, omega = "2 / dt * asin(1.5 * sqrt(3) * dt / 2)" }}
        grid = {{ points = [19, 25, {}], spacing = "2 * pi / 24" }}
        boundary = {{ x = ["mirror", "fixed"], y = ["fixed", "fixed"] }}
        wave = {{ speed = 1.5, order = 8 }}
        time = {{ dt = "dt", steps = 30 }}
        [initial]
        u = "cos(x) * sin(y) * sin(z + 1) * cos(omega * t + 1)"
        u_previous = "cos(x) * sin(y) * sin(z + 1) * cos(omega * (t - dt) + 1)"
        "#,
        precision.name(),
        (LAYERS_PER_BLOCK * blocks).next_multiple_of(24),
    ))?;
    error_at_end(case, &["u"], comm, placement)
}

/// Every kind of face, a source and receivers next to them, and values that differ at every point.
fn rough_case(precision: Precision, blocks: usize) -> Result<Case> {
    let layers = LAYERS_PER_BLOCK * blocks + 10;
    Case::from_toml(&format!(
        r#"
        physics = "wave"
        precision = "{}"
        grid = {{ points = [37, 19, {layers}], spacing = [0.9, 1.1, 1] }}
        boundary = {{ x = ["mirror", "absorbing"], y = ["absorbing", "fixed"] }}
        initial = {{ u = "0.1 * noise()", u_previous = "0.1 * noise()" }}
        time = {{ dt = 0.2, steps = 13 }}
        [wave]
        speed = "1 + 0.3 * noise()"
        order = 8
        max_dispersion = false
        absorbing_width = 6
        sources = [{{ position = [1.3, 18.2, 0.4], ricker = 1 }}]
        receivers.lines = [{{ from = [0, 0.5, 0], to = [32, 19, {layers}], count = 11 }}]
        "#,
        precision.name(),
    ))
}
