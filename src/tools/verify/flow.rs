//! The cases that check compressible flow.

use super::{Environment, PhysicsChecks, Tolerances};
use crate::error::Result;

pub(super) const CHECKS: PhysicsChecks = PhysicsChecks {
    physics: "flow",
    solution: "an exact wave of entropy",
    error: entropy_wave_error,
    // The truncation error is 2.2e-7, and f32 rounds each of the 30 stages by up to 2e-7.
    tolerances: Tolerances::of_grid(5e-7, 6e-6),
    results: noisy_results,
};

/// A uniform stream carries density along at uniform pressure.
fn entropy_wave_error(environment: &Environment) -> Result<f64> {
    let text = r#"
        physics = "flow"
        constants.t = 0
        grid = { points = [24, 24, $n], spacing = "2 * pi / 24" }
        initial = { rho = "1 + 0.1 * sin(x + y + z - 0.6 * t)", u = 0.5, v = -0.2, w = 0.3, p = 1 }
        flow.scheme = "upwind7"
        time = { dt = 0.01, steps = 10 }
        "#;
    let case = environment.case(text, environment.fewest_points(4).next_multiple_of(24))?;
    environment.error_at_end(&case, &case.physics.fields())
}

/// The case has every kind of face, and values that differ at every point.
fn noisy_results(environment: &Environment) -> Result<Vec<f64>> {
    let text = r#"
        physics = "flow"
        grid = { points = [21, 11, $n], spacing = [0.9, 1.1, 1] }
        boundary.x = [{ kind = "inflow", u = "0.3 + 0.1 * sin(y + t)" }, "outflow"]
        boundary.y = [{ kind = "wall", temperature = 1.2 }, "symmetry"]
        initial = { rho = "1 + 0.3 * noise()", u = "0.3 * noise()", w = "0.3 * noise()", T = "1 + 0.3 * noise()" }
        flow = { reynolds = 50, viscous_order = 8 }
        time = { cfl = 0.4, steps = 4 }
        "#;
    environment.final_state(&environment.case(text, environment.fewest_points(4) + 2)?)
}
