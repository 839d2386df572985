//! The cases that check typed equations.

use super::{Environment, PhysicsChecks, Tolerances};
use crate::error::Result;

pub(super) const CHECKS: PhysicsChecks = PhysicsChecks {
    physics: "custom",
    solution: "exact heat flow between walls",
    error: heat_error,
    // The truncation error is 6e-10, and f32 rounds each of the 90 stages by up to 6e-8.
    tolerances: Tolerances::of_grid(1e-9, 5e-6),
    results: noisy_results,
};

/// One mode decays between a wall at a fixed temperature and an insulated one.
fn heat_error(environment: &Environment) -> Result<f64> {
    let text = r#"
        physics = "custom"
        grid = { points = [25, $n], spacing = "2 * pi / 32" }
        boundary.x = [{ value = 1 }, "mirror"]
        initial.T = "1 + 0.1 * sin(x) * cos(y)"
        time = { dt = 0.001, steps = 30 }
        [custom]
        fields = ["T"]
        ddt.T = "laplace(T)"
        define.error = "abs(T - 1 - 0.1 * exp(-2 * t) * sin(x) * cos(y))"
        "#;
    let case = environment.case(text, environment.fewest_points(3).next_multiple_of(32))?;
    Ok(environment.finished(&case)?.reduce("error")?.max)
}

/// The case has walls, a coefficient and an auxiliary field, and every point differs.
fn noisy_results(environment: &Environment) -> Result<Vec<f64>> {
    let text = r#"
        physics = "custom"
        grid = { points = [37, 19, $n], spacing = [0.17, 0.33, 0.27] }
        boundary = { x = [{ value = "0.1 * sin(y + t)" }, "mirror"], z = ["odd", { gradient = "0.1 * x" }] }
        initial = { u = "0.1 * noise()", v = "0.1 * noise()" }
        time.steps = 5
        [custom]
        fields = ["u", "v"]
        step_limit = "0.01 / (1 + abs(u))"
        coefficients.k = "0.02 + 0.01 * noise()"
        auxiliary.w = "k * laplace(u) + ln(2 + v)"
        ddt = { u = "dz(w) - upwind([u, v, 1], u)", v = "k * dxz(u * v) - dy(w) + cos(t + z)" }
        "#;
    environment.final_state(&environment.case(text, environment.fewest_points(3) + 10)?)
}
