//! The cases that check MHD.

use super::{Subject, error_at_end};
use crate::case::{Case, builtin};
use crate::comm::Communicator;
use crate::domain::Placement;
use crate::error::Result;
use crate::math::Precision;

/// Twice the halo's depth and one more, so that every block has an interior.
const LAYERS_PER_BLOCK: usize = 7;
const POINTS_PER_WAVELENGTH: usize = 24;

pub const SUBJECT: Subject = Subject {
    physics: "mhd",
    solution: "the exact Alfven wave",
    error: wave_error,
    // The wave's truncation error is 5e-7, and f32 rounds each of the 90 stages by up to 1e-8.
    limits: [1e-6, 2e-6],
    rough_case,
};

/// The built-in wave's formulas hold at any time `t`.
fn wave_error(precision: Precision, blocks: usize, comm: &Communicator, placement: &Placement) -> Result<f64> {
    let (n, wavelengths) = (POINTS_PER_WAVELENGTH, (LAYERS_PER_BLOCK * blocks).div_ceil(POINTS_PER_WAVELENGTH));
    let overrides = [
        format!("precision={}", precision.name()),
        format!("grid.points=[{n}, {n}, {}]", n * wavelengths),
        format!("grid.spacing=2 * pi / {n}"),
        "time={ dt = 0.01, steps = 30 }".into(),
    ];
    let case = Case::new(builtin("alfven-wave")?.source(), &overrides)?;
    error_at_end(case.clone(), &case.physics.fields(), comm, placement)
}

/// Every term is on and every point differs, so that no misplaced value can go unseen.
fn rough_case(precision: Precision, blocks: usize) -> Result<Case> {
    let mut case = Case::from_toml(&format!(
        r#"
        physics = "mhd"
        precision = "{}"
        grid = {{ points = [37, 19, {}], spacing = [0.17, 0.33, 0.27] }}
        time = {{ cfl = 0.4, steps = 5 }}
        [mhd]
        upwind = true
        viscosity = 0.02
        bulk_viscosity = 0.01
        resistivity = 0.015
        conductivity = 0.03
        forcing = {{ magnitude = 0.1, helicity = 1, kmin = 1, kmax = 2 }}
        "#,
        precision.name(),
        LAYERS_PER_BLOCK * blocks + 10,
    ))?;
    for field in case.physics.clone().fields() {
        case.set(&format!("initial.{field}"), "0.1 * noise()")?;
    }
    Ok(case)
}
