//! The cases that check MHD.

use super::{Environment, PhysicsChecks, Tolerances};
use crate::case::{GridCase, builtin};
use crate::error::Result;

const POINTS_PER_WAVELENGTH: usize = 24;

pub(super) const CHECKS: PhysicsChecks = PhysicsChecks {
    physics: "mhd",
    solution: "the exact Alfven wave",
    error: wave_error,
    // The wave's truncation error is 5e-7, and f32 rounds each of the 90 stages by up to 1e-8.
    tolerances: Tolerances::of_grid(1e-6, 2e-6),
    results: noisy_results,
};

/// The built-in wave's formulas hold at any time `t`.
fn wave_error(environment: &Environment) -> Result<f64> {
    let (n, wavelengths) = (POINTS_PER_WAVELENGTH, environment.fewest_points(3).div_ceil(POINTS_PER_WAVELENGTH));
    let overrides = [
        format!("precision={}", environment.precision),
        format!("grid.points=[{n}, {n}, {}]", n * wavelengths),
        format!("grid.spacing=2 * pi / {n}"),
        "time={ dt = 0.01, steps = 30 }".into(),
    ];
    let case = GridCase::new(builtin("alfven-wave")?.source(), &overrides)?;
    environment.error_at_end(&case, &case.physics.fields())
}

/// Every term is on and every point differs, so that no misplaced value can go unseen.
fn noisy_results(environment: &Environment) -> Result<Vec<f64>> {
    let text = r#"
        physics = "mhd"
        grid = { points = [37, 19, $n], spacing = [0.17, 0.33, 0.27] }
        time = { cfl = 0.4, steps = 5 }
        [mhd]
        upwind = true
        viscosity = 0.02
        bulk_viscosity = 0.01
        resistivity = 0.015
        conductivity = 0.03
        forcing = { magnitude = 0.1, helicity = 1, kmin = 1, kmax = 2 }
        "#;
    let mut case = environment.case(text, environment.fewest_points(3) + 10)?;
    for field in case.physics.clone().fields() {
        case.set(&format!("initial.{field}"), "0.1 * noise()")?;
    }
    environment.final_state(&case)
}
