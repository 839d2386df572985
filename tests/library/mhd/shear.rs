//! The shearing box: the magnetorotational instability, and waves that cross the seam.

use super::{assert_near, growth_rate, largest_error, run_until, start};
use crate::support::whole;
use slabwise::Case;
use std::f64::consts::TAU;

const SHEAR: f64 = -1.5;

/// With `w = k vA` and Omega = 1, `s^4 + s^2 (2 w^2 + 4 + 2 S) + w^2 (w^2 + 2 S) = 0` (Balbus and Hawley, 1991).
#[test]
fn the_magnetorotational_instability_grows_at_its_rate() {
    for (w, points) in [(0.5, "[1, 1, 16]"), (15f64.sqrt() / 4.0, "[3, 2, 16]"), (1.5, "[1, 1, 16]")] {
        let mut simulation = start(&format!(
            "grid = {{ points = {points}, origin = -3 }}\ninitial.ux = '1e-12 * sin(z)'
             mhd = {{ entropy = false, rotation = [0, 0, 1], shear = {SHEAR}, imposed_field = [0, 0, {w}] }}"
        ));
        run_until(&mut simulation, 16.0);
        let (b, c) = (2.0 * w * w + 4.0 + 2.0 * SHEAR, w * w * (w * w + 2.0 * SHEAR));
        let exact = ((b * b / 4.0 - c).sqrt() - b / 2.0).sqrt();
        assert_near(&format!("growth at k vA = {w:.3}"), growth_rate(&mut simulation, "ux", 20.0), exact, 0.01);
    }
}

#[test]
fn the_built_in_disc_grows_from_noise_and_carries_angular_momentum_outwards() {
    let settings = [("constants.n", "12"), ("constants.beta", "100"), ("grid.points", "[12, 1, 12]"), ("output", "{}")];
    let mut simulation = crate::support::start(&crate::support::with(Case::builtin("mri").unwrap(), &settings));
    run_until(&mut simulation, 6.0);
    let rate = growth_rate(&mut simulation, "ux", 8.0);
    assert!((0.6..0.75).contains(&rate), "{rate}");
    assert!((whole(&simulation, "ux") * whole(&simulation, "uy")).sum() > 0.0);
}

/// Of the wave with this `k` at time 0.
fn wave_vector([kx, ky, kz]: [f64; 3], time: f64) -> [f64; 3] {
    [kx - SHEAR * ky * time, ky, kz]
}

/// At an index of a grid from -1 with these `points`.
fn phase(k: [f64; 3], index: [f64; 3], points: [usize; 3]) -> f64 {
    (0..3).map(|a| k[a] * (index[a] * TAU / points[a] as f64 - 1.0)).sum()
}

/// A flow along z that varies across it is an exact solution at any amplitude, and so is a scalar.
#[test]
fn a_shearing_wave_converges_to_its_exact_solution() {
    let errors = [16, 32].map(|n| {
        let mut simulation = start(&format!(
            "grid = {{ points = [{n}, {n}], origin = -1 }}\ntime.dt = {}
             initial = {{ uz = '0.5 * cos(y - x)', cc = '0.5 * cos(y - x)' }}
             mhd = {{ entropy = false, magnetic = false, shear = {SHEAR}, viscosity = 0.1, scalar.diffusivity = 0.1 }}",
            1.28 / f64::from(n * n)
        ));
        run_until(&mut simulation, 1.25);
        let k = wave_vector([-1.0, 1.0, 0.0], simulation.time());
        let decay = (-0.1 * (simulation.time() - (k[0].powi(3) + 1.0) / (3.0 * SHEAR))).exp();
        let exact = |index| 0.5 * decay * phase(k, index, [n as usize, n as usize, 1]).cos();
        largest_error(&simulation, "uz", exact).max(largest_error(&simulation, "cc", exact)) / (0.5 * decay)
    });
    let order = (errors[0] / errors[1]).log2();
    println!("shearing wave: {:.1e}, {:.1e}, order {order:.2}", errors[0], errors[1]);
    assert!(errors[1] < 1e-5 && order > 5.5);
}

/// The linear equations for `lnrho = f[0] sin`, `u = f[1..4] cos` and `A = f[4..] cos`, with Omega = 1 along z.
fn linear_rates(f: [f64; 7], k: [f64; 3], field: [f64; 3]) -> [f64; 7] {
    let cross =
        |a: &[f64], b: &[f64]| [0, 1, 2].map(|n| a[(n + 1) % 3] * b[(n + 2) % 3] - a[(n + 2) % 3] * b[(n + 1) % 3]);
    let (u, potential) = (&f[1..4], &f[4..]);
    let (lorentz, induced) = (cross(&cross(&cross(&k, potential), &k), &field), cross(u, &field));
    let [x, y, z] = [0, 1, 2].map(|n| lorentz[n] - k[n] * f[0]);
    let compression = k[0] * u[0] + k[1] * u[1] + k[2] * u[2];
    [
        compression,
        x + 2.0 * u[1],
        y - (2.0 + SHEAR) * u[0],
        z,
        induced[0] - SHEAR * potential[1],
        induced[1],
        induced[2],
    ]
}

#[test]
fn a_magnetised_shearing_wave_follows_the_linear_equations() {
    let (points, k, field, size) = ([16, 16, 12], [-1.0, 1.0, 1.0], [0.0, 0.4, 0.3], 1e-8);
    let mut simulation = start(&format!(
        "grid = {{ points = {points:?}, origin = -1 }}\ntime.dt = 0.0125\ninitial.ux = '{size} * cos(y + z - x)'
         mhd = {{ entropy = false, rotation = [0, 0, 1], shear = {SHEAR}, imposed_field = {field:?} }}"
    ));
    simulation.step(100).unwrap();
    let (mut f, dt) = ([0.0, size, 0.0, 0.0, 0.0, 0.0, 0.0], simulation.time() / 1e4);
    for step in 0..10_000 {
        let moved = |by: f64, rates: [f64; 7]| std::array::from_fn(|n| f[n] + by * rates[n]);
        let [now, soon] = [0.0, 0.5].map(|ahead| wave_vector(k, (f64::from(step) + ahead) * dt));
        f = moved(dt, linear_rates(moved(dt / 2.0, linear_rates(f, now, field)), soon, field));
    }
    for (n, name) in crate::support::FIELDS[..7].iter().enumerate() {
        let angle =
            |index| phase(wave_vector(k, simulation.time()), index, points) - if n == 0 { TAU / 4.0 } else { 0.0 };
        let error = largest_error(&simulation, name, |index| f[n] * angle(index).cos()) / size;
        println!("{name}: {:.3} of the start, off by {error:.1e}", f[n] / size);
        assert!(error < 1e-3);
    }
}

#[test]
fn a_forcing_wave_is_continuous_across_the_seam() {
    let mut simulation = start(&format!(
        "grid.points = [8, 8]\ntime.dt = 0.25\n[mhd]\nshear = {SHEAR}
         forcing = {{ magnitude = 2, start = 0.4, mode = {{ k = [2, 1, 0], re = [0, 0, 1], im = [0, 0, 0], kaver = 1 }} }}"
    ));
    simulation.step(2).unwrap();
    // That of `k = (1, 1, 0)` at time 0 is the nearest.
    let k = wave_vector([1.0, 1.0, 0.0], 0.5);
    assert!(largest_error(&simulation, "uz", |[i, j, _]| ((k[0] * i + k[1] * j) * TAU / 8.0).cos()) < 1e-14);
}

/// `cv dT/dt = nu S^2`
#[test]
fn the_shear_flow_heats_a_viscous_gas() {
    let mut simulation = start("grid.points = [4, 4]\ntime.dt = 0.01\nmhd = { shear = 2, viscosity = 0.05 }");
    simulation.step(100).unwrap();
    assert!(largest_error(&simulation, "ss", |_| 0.6 * (0.2f64 / 0.9).ln_1p()) < 1e-8);
}
