//! The cases that check waves.

use super::{Environment, PhysicsChecks, Tolerances};
use crate::error::Result;

pub(super) const CHECKS: PhysicsChecks = PhysicsChecks {
    physics: "wave",
    solution: "an exact standing wave",
    error: standing_error,
    // The truncation error is 2e-8. In f32, leapfrog sums the rounding errors of the 30 steps twice.
    tolerances: Tolerances::of_grid(1e-7, 1e-5),
    results: noisy_results,
};

/// A standing wave between mirror, fixed and periodic faces. Its frequency is that of leapfrog with exact derivatives.
fn standing_error(environment: &Environment) -> Result<f64> {
    let text = r#"
        physics = "wave"
        constants = { t = 0, dt = 0.05, omega = "2 / dt * asin(1.5 * sqrt(3) * dt / 2)" }
        grid = { points = [19, 25, $n], spacing = "2 * pi / 24" }
        boundary = { x = ["mirror", "fixed"], y = ["fixed", "fixed"] }
        wave = { speed = 1.5, order = 8 }
        time = { dt = "dt", steps = 30 }
        [initial]
        u = "cos(x) * sin(y) * sin(z + 1) * cos(omega * t + 1)"
        u_previous = "cos(x) * sin(y) * sin(z + 1) * cos(omega * (t - dt) + 1)"
        "#;
    let case = environment.case(text, environment.fewest_points(4).next_multiple_of(24))?;
    environment.error_at_end(&case, &["u"])
}

/// The case has every kind of face, a source and receivers next to them, and values that differ at every point.
fn noisy_results(environment: &Environment) -> Result<Vec<f64>> {
    let text = r#"
        physics = "wave"
        grid = { points = [37, 19, $n], spacing = [0.9, 1.1, 1] }
        boundary = { x = ["mirror", "absorbing"], y = ["absorbing", "fixed"] }
        initial = { u = "0.1 * noise()", u_previous = "0.1 * noise()" }
        time = { dt = 0.2, steps = 13 }
        [wave]
        speed = "1 + 0.3 * noise()"
        order = 8
        max_dispersion = false
        absorbing_width = 6
        sources = [{ position = [1.3, 18.2, 0.4], ricker = 1 }]
        receivers.lines = [{ from = [0, 0.5, 0], to = [32, 19, $n], count = 11 }]
        "#;
    environment.final_state(&environment.case(text, environment.fewest_points(4) + 10)?)
}
