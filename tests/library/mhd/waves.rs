//! The frequencies of inertial and gravity waves.

use super::{assert_near, start};
use crate::support::whole;
use slabwise::Simulation;
use std::f64::consts::{PI, TAU};

/// From the first and the third time at which a field is at right angles to what it was.
fn frequency(mut simulation: Simulation, field: &str) -> f64 {
    let (pattern, mut zeros) = (whole(&simulation, field), Vec::new());
    let mut last = (0.0, (&pattern * &pattern).sum());
    while zeros.len() < 3 {
        assert!(simulation.steps() < 20_000, "there is no wave");
        simulation.step(2).unwrap();
        let next = (simulation.time(), (whole(&simulation, field) * &pattern).sum());
        zeros.extend((last.1 * next.1 < 0.0).then(|| last.0 + (next.0 - last.0) * last.1 / (last.1 - next.1)));
        last = next;
    }
    TAU / (zeros[2] - zeros[0])
}

/// The lower root of `w^4 - b w^2 + c`.
fn slow_root(b: f64, c: f64) -> f64 {
    (b / 2.0 - (b * b / 4.0 - c).sqrt()).sqrt()
}

/// `w^4 - w^2 (c^2 k^2 + 4 Omega^2) + 4 c^2 (Omega.k)^2 = 0`, with `k = (1, 0, 1)`.
#[test]
fn inertial_waves_have_their_frequency() {
    for [x, y, z] in [[0.0, 0.0, 0.1], [0.1, 0.05, 0.04f64]] {
        let simulation = start(&format!(
            "grid.points = [12, 1, 12]\ninitial.uy = '1e-6 * sin(x + z)'
             mhd = {{ entropy = false, magnetic = false, rotation = [{x}, {y}, {z}] }}"
        ));
        let exact = slow_root(2.0 + 4.0 * (x * x + y * y + z * z), 4.0 * (x + z).powi(2));
        assert_near("inertial wave", frequency(simulation, "uy"), exact, 0.01);
    }
}

/// In an isothermal atmosphere between walls, `w^4 - w^2 c^2 (k^2 + 1 / (4 H^2)) + c^2 kx^2 N^2 = 0` (Lamb).
#[test]
fn gravity_waves_have_their_frequency() {
    let (gamma, g) = (5.0 / 3.0, 1.0);
    let (rise, buoyancy_squared) = (gamma * g / 2.0, (gamma - 1.0) * g * g);
    let exact = slow_root(2.0 * PI * PI + rise * rise, PI * PI * buoyancy_squared);
    for wall in ["'wall'", "{ temperature = 1.5 }"] {
        let simulation = start(&format!(
            "constants = {{ a = {rise}, w = {exact} }}
             grid = {{ points = [12, 1, 25], size = [2, 1, 1] }}
             boundary.z = {wall}
             mhd = {{ magnetic = false, gravity = [0, 0, -{g}] }}
             [initial]
             lnrho = '-2 * a * z'
             ss = '0.4 * 2 * a * z'
             uz = '1e-6 * exp(a * z) * sin(pi * z) * cos(pi * x)'
             ux = '1e-6 * exp(a * z) * ((a - {g}) * sin(pi * z) + pi * cos(pi * z)) * sin(pi * x) * pi / (w^2 - pi^2)'"
        ));
        assert_near("gravity wave", frequency(simulation, "uz"), exact, 0.01);
    }
}
