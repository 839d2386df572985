//! Long runs conserve what they should, and sample the right distributions.

use super::{ALONE, LIQUID, mean, prepared, printed, run, variance};
use crate::common::{Run, Sandbox};

/// Of three cells along each edge.
const ATOMS: f64 = 108.0;

/// The columns of the series of a small system, from the 100th row on.
fn series<const N: usize>(commands: &str, arguments: &str, columns: [&str; N]) -> [Vec<f64>; N] {
    let sandbox = Sandbox::new();
    let script = format!("{LIQUID}thermo_style custom step {}\n{commands}", columns.join(" "));
    prepared(&sandbox, ALONE, &script, &format!("-var n 3 {arguments}")).succeeds();
    columns.map(|name| sandbox.column("out/test", name).split_off(100))
}

fn conserves_energy(precision: &str) {
    // Each pair that crosses the jump of the force at the cutoff kicks the energy, so the jump is made small.
    let commands = "pair_coeff 1 1 1 1 3.5\nfix move all nve\ntimestep 0.002\nthermo 50\nrun 100000";
    let [total, potential] = series(commands, &format!("--set precision={precision}"), ["etotal", "pe"]);
    let drift = mean(&total[total.len() - 200..]) - mean(&total[..200]);
    let noise = (variance(&total) / variance(&potential)).sqrt();
    println!("{precision}: a drift of {drift:e} per atom, and {noise:e} of the fluctuation of the potential energy");
    assert!(drift.abs() < 5e-4 && noise < 5e-3);
}

#[test]
fn energy_is_conserved_for_100_000_steps_in_f64() {
    conserves_energy("f64");
}

#[test]
fn energy_is_conserved_for_100_000_steps_in_mixed_precision() {
    conserves_energy("mixed");
}

/// The kinetic energy of so many degrees of `freedom` has a mean of T/2 and a variance of T^2/2 for each.
fn is_canonical(fixes: &str, freedom: f64) {
    let [kinetic] = series(&format!("{fixes}\nthermo_modify norm no\nthermo 10\nrun 40000"), "", ["ke"]);
    let ratios = [mean(&kinetic) / (0.5 * 1.5 * freedom), variance(&kinetic) / (0.5 * 1.5 * 1.5 * freedom)];
    println!("{fixes:?}: the mean and the variance are {ratios:?} of the canonical ones");
    // About 1000 samples are independent, which makes these four standard errors.
    assert!((ratios[0] - 1.0).abs() < 0.01 && (ratios[1] - 1.0).abs() < 0.18);
}

#[test]
fn a_langevin_bath_is_canonical() {
    is_canonical("fix move all nve\nfix bath all langevin 1.5 1.5 0.1 4928", 3.0 * ATOMS);
}

#[test]
fn a_nose_hoover_chain_is_canonical() {
    is_canonical("fix bath all nvt temp 1.5 1.5 0.1", 3.0 * ATOMS - 3.0);
}

/// An ideal gas has a volume of mean N T / P and variance N (T / P)^2, if its centre of mass is at rest, and of one
/// atom more otherwise. A Langevin bath stands in for its collisions.
#[test]
fn the_barostat_gives_an_ideal_gas_its_volume_and_fluctuations() {
    let commands = "pair_style none\nfix press all npt temp 2 2 0.2 iso 0.5 0.5 1\nfix bath all langevin 2 2 1 77
        thermo 10\nrun 100000";
    let [volume] = series(commands, "-var density 0.25", ["vol"]);
    let ratios = [mean(&volume) / ((ATOMS + 1.0) * 4.0), variance(&volume) / ((ATOMS + 1.0) * 16.0)];
    println!("the mean and the variance of the volume are {ratios:?} of the exact ones");
    assert!((ratios[0] - 1.0).abs() < 0.02 && (ratios[1] - 1.0).abs() < 0.18);
}

#[test]
fn the_barostat_holds_a_liquid_at_its_pressure_and_conserves_its_invariant() {
    let commands = "fix press all npt temp 1.5 1.5 0.2 iso 2 2 1\ntimestep 0.003\nthermo 10\nrun 30000";
    let [temperature, pressure, invariant, total] = series(commands, "", ["temp", "press", "econserve", "etotal"]);
    let found = [mean(&temperature), mean(&pressure), (variance(&invariant) / variance(&total)).sqrt()];
    println!("the temperature, the pressure and the relative noise of the invariant are {found:?}");
    assert!((found[0] - 1.5).abs() < 0.015 && (found[1] - 2.0).abs() < 0.03 && found[2] < 0.02);
}

#[test]
fn a_minimisation_finds_the_crystal_again() {
    let commands = "run 0\nvariable perfect equal $(pe)\ndisplace_atoms all random 0.05 0.05 0.05 3\nrun 0
        variable shaken equal $(pe)\nminimize 0 1e-6 1000 10000\nprint 'found $(v_shaken-v_perfect) $(pe-v_perfect) $(fnorm)'";
    let outcome = run(&Sandbox::new(), (2, 1), &format!("variable density index 1.0\n{LIQUID}{commands}"));
    let [shaken, relaxed, force] = printed(&outcome, "found")[0][..] else { panic!("{outcome}") };
    assert!(shaken > 0.1 && relaxed.abs() < 1e-10 && force < 1e-6, "{outcome}");
}
