//! Conservation laws, and what the forcing puts in. The integrals are taken here, from the fields.

use crate::support::{FIELDS, after, distance, mhd, start, whole, with};
use slabwise::Simulation;
use slabwise::ndarray::{Array3, Axis};
use std::f64::consts::TAU;

type Vector = [Array3<f64>; 3];

fn vector(simulation: &Simulation, name: &str) -> Vector {
    ["x", "y", "z"].map(|axis| whole(simulation, &format!("{name}{axis}")))
}

fn dot(a: &Vector, b: &Vector) -> Array3<f64> {
    &a[0] * &b[0] + &a[1] * &b[1] + &a[2] * &b[2]
}

fn mean(values: Array3<f64>) -> f64 {
    values.mean().unwrap()
}

/// The Fourier derivative on an even number of points across 2 pi, exact for every resolved wave.
fn derivative(values: &Array3<f64>, axis: usize) -> Array3<f64> {
    let mut result = values.clone();
    for (mut to, from) in result.lanes_mut(Axis(2 - axis)).into_iter().zip(values.lanes(Axis(2 - axis))) {
        let n = from.len();
        let weight = |m: usize| -0.5 * (-1f64).powi(m as i32) / (0.5 * TAU * m as f64 / n as f64).tan();
        (0..n).for_each(|i| to[i] = (1..n).map(|m| weight(m) * from[(i + m) % n]).sum());
    }
    result
}

fn curl(v: &Vector) -> Vector {
    [(1, 2), (2, 0), (0, 1)].map(|(a, b)| derivative(&v[b], a) - derivative(&v[a], b))
}

const GAMMA: f64 = 1.4;
const CP: f64 = 1.3;
const MU0: f64 = 0.8;

/// A smooth, compressible, helical flow of an ideal gas.
fn tangle(settings: &[(&str, &str)]) -> Simulation {
    let case = mhd(&[
        ("grid.points", "[24, 24, 24]"),
        ("time.dt", "0.01"),
        ("mhd", &format!("{{ gamma = {GAMMA}, cp = {CP}, mu0 = {MU0} }}")),
        ("initial", "{ lnrho = '0.1 * sin(x + y)', ss = '0.1 * cos(y - z)' }"),
        ("initial.ux", "0.2 * sin(y) + 0.1 * sin(x)"),
        ("initial.uy", "0.2 * cos(z + x)"),
        ("initial.uz", "0.1 + 0.2 * sin(x)"),
        ("initial.ax", "0.2 * (sin(z) + cos(y))"),
        ("initial.ay", "0.2 * (sin(x) + cos(z))"),
        ("initial.az", "0.2 * sin(y) + 0.1 * cos(x + y)"),
    ]);
    start(&with(case, settings))
}

/// Means over the box.
#[derive(Debug)]
struct Budget {
    mass: f64,
    momentum: f64,
    mechanical_energy: f64,
    energy: f64,
    entropy: f64,
    helicity: f64,
}

fn budget(simulation: &Simulation) -> Budget {
    let (lnrho, entropy) = (whole(simulation, "lnrho"), whole(simulation, "ss"));
    let (u, a, density) = (vector(simulation, "u"), vector(simulation, "a"), lnrho.exp());
    let b = curl(&a);
    let pressure = (GAMMA * (&entropy / CP + &lnrho)).exp() / GAMMA;
    let mechanical_energy = mean(0.5 * &density * dot(&u, &u) + dot(&b, &b) / (2.0 * MU0));
    Budget {
        mass: mean(density.clone()),
        momentum: mean(&density * &u[2]),
        mechanical_energy,
        energy: mechanical_energy + mean(pressure) / (GAMMA - 1.0),
        entropy: mean(&density * entropy),
        helicity: mean(dot(&a, &b)),
    }
}

#[test]
fn what_diffusion_takes_from_flow_and_field_becomes_heat() {
    let mut simulation = tangle(&[("mhd.viscosity", "0.1"), ("mhd.resistivity", "0.07"), ("mhd.conductivity", "0.05")]);
    let before = budget(&simulation);
    simulation.step(50).unwrap();
    let now = budget(&simulation);
    println!("{before:?}\n{now:?}");
    let dissipated = before.mechanical_energy - now.mechanical_energy;
    assert!(dissipated > 5e-3 && now.entropy > before.entropy + 1e-3);
    assert!((now.energy - before.energy).abs() < 1e-4 * dissipated);
    assert!((now.mass - before.mass).abs() < 1e-7 && (now.momentum - before.momentum).abs() < 1e-7);
}

#[test]
fn ideal_flow_keeps_magnetic_helicity_and_entropy() {
    let mut simulation = tangle(&[]);
    let before = budget(&simulation);
    simulation.step(50).unwrap();
    let now = budget(&simulation);
    println!("{before:?}\n{now:?}");
    assert!(distance(&simulation, &tangle(&[]), &["ax"]) > 0.01 && before.helicity > 0.05);
    assert!((now.helicity / before.helicity - 1.0).abs() < 1e-6);
    assert!((now.entropy - before.entropy).abs() < 1e-7 && (now.energy - before.energy).abs() < 1e-6);
}

/// A gas at rest, forced on the shell of the six wave vectors of length 2.
fn stirred(forcing: &str) -> slabwise::Case {
    mhd(&[
        ("grid.points", "[12, 12, 12]"),
        ("time.dt", "0.01"),
        ("mhd.sound_speed", "1.5"),
        ("mhd.forcing", &format!("{{ magnitude = 0.1, kmin = 1.9, kmax = 2.1, {forcing} }}")),
    ])
}

/// The mean square of the first kick, and its helicity over the largest that it could have.
fn first_kick(forcing: &str) -> (f64, f64) {
    let u = vector(&after(&stirred(forcing), 1), "u");
    let square = mean(dot(&u, &u));
    (square, mean(dot(&u, &curl(&u))) / (2.0 * square))
}

#[test]
fn forcing_has_the_textbook_size_and_sign() {
    // f0^2 cs^3 k dt / 2
    let expected = 0.1f64.powi(2) * 1.5f64.powi(3) * 2.0 * 0.01 / 2.0;
    for (seed, sigma) in [1.0, -1.0, 0.5, 0.0].into_iter().enumerate() {
        let (square, helicity) = first_kick(&format!("helicity = {sigma}, seed = {seed}"));
        assert!((square / expected - 1.0).abs() < 1e-12, "{square}");
        assert!((helicity - 2.0 * sigma / (1.0 + sigma * sigma)).abs() < 1e-12, "{helicity} for {sigma}");
    }
}

#[test]
fn astaroths_forcing_has_the_opposite_sign_and_the_shells_half_width() {
    let (square, helicity) = first_kick("helicity = 0.5, convention = 'astaroth'");
    assert!((square / (0.1f64.powi(2) * 1.5f64.powi(3) * 0.1 * 0.01 / 2.0) - 1.0).abs() < 1e-12, "{square}");
    assert!((helicity + 0.8).abs() < 1e-12, "{helicity}");
}

#[test]
fn forcing_repeats_from_its_seed_and_waits_for_its_start() {
    let run = |forcing| after(&stirred(forcing), 5);
    assert_eq!(distance(&run("seed = 7"), &run("seed = 7"), &FIELDS), 0.0);
    assert!(distance(&run("seed = 7"), &run("seed = 8"), &FIELDS) > 1e-3);
    assert_eq!(run("start = 0.055").reduce("u").unwrap().max, 0.0);
    assert!(run("start = 0.045").reduce("u").unwrap().max > 1e-3);
}

#[test]
fn a_held_mode_adds_up_coherently() {
    let speed = |steps| after(&stirred("helicity = 1, hold = { steps = 4 }"), steps).reduce("u").unwrap().rms;
    assert!((speed(4) / speed(1) - 4.0).abs() < 1e-9);
    assert!(speed(8) / speed(1) < 7.9);
}
