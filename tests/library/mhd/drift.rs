//! A run fails when a total that its equations conserve has drifted too far, whatever it writes.

use crate::common::{Run, Sandbox, devices};
use crate::support::whole;
use slabwise::ErrorKind;
use std::process::Command;

/// A sound wave that steepens into a shock, with too little viscosity for it.
const STEEPENING: &str = "grid.points = [32]\ninitial.ux = '2 * sin(x)'
    mhd = { entropy = false, magnetic = false, upwind = true, viscosity = 0.02, shock_viscosity = 1 }";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("steep.toml", &format!("physics = 'mhd'\ntime.end = 3\n{STEEPENING}"));
    sandbox
}

fn job(sandbox: &Sandbox, arguments: &str) -> Command {
    sandbox.solver(&format!("{arguments} --threads 1 --devices {}", devices(1)))
}

fn drift(sandbox: &Sandbox, folder: &str, name: &str) -> f64 {
    sandbox.json(&format!("{folder}/summary.json"))["drifts"][name].as_f64().unwrap()
}

#[test]
fn supersonic_turbulence_that_loses_its_mass_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", include_str!("samples/supersonic-mass-loss.toml"));
    let phrases = ["mass has fallen from 2.480502e2 at step 0", "mhd.shock_viscosity", "least smooth at index ["];
    job(&sandbox, "case.toml --output out").fails(3, &phrases);
    let mass = sandbox.column("out", "mass");
    let found = drift(&sandbox, "out", "mass");
    assert!(found < -0.05 && (found - (mass[mass.len() - 1] / mass[0] - 1.0)).abs() < 1e-12, "{found}");
}

#[test]
fn a_run_resumes_with_a_larger_limit_and_keeps_its_first_mass() {
    let sandbox = sandbox();
    job(&sandbox, "steep.toml --set time.max_drift=false --output whole").succeeds().logged(&["drift: mass "]);
    let total = drift(&sandbox, "whole", "mass");
    assert!(total.abs() > 1e-3, "{total}");

    let limited = |limit: f64| {
        format!("steep.toml --set output.checkpoints=false --set time.max_drift={limit:e} --output out --resume")
    };
    job(&sandbox, &limited(total.abs() / 2.0)).fails(3, &["mass has", "larger time.max_drift"]);
    let error = sandbox.json("out/summary.json")["error"].as_str().unwrap().to_owned();
    sandbox.mpirun(2, &format!("{} --devices {}", limited(total.abs() / 2.0), devices(2))).fails(3, &[&error]);
    job(&sandbox, "steep.toml --set initial={from='out'} --output heir").fails(2, &["failed at its latest checkpoint"]);
    job(&sandbox, &limited(1.0)).succeeds().logged(&["resuming at step"]);
    assert_eq!(drift(&sandbox, "out", "mass"), total);
    assert_eq!(sandbox.read("out/series.csv"), sandbox.read("whole/series.csv"));
    assert!(sandbox.files("out/snapshots") == sandbox.files("whole/snapshots"));
    assert!(!sandbox.files("out").keys().any(|name| name.starts_with("failed")));
}

#[test]
fn a_total_that_leaps_has_blown_up_and_leaves_no_checkpoint() {
    let sandbox = Sandbox::new();
    let unstable = "stirred.toml --set time.dt=0.3 --set output.checkpoints.steps=1 --output out";
    job(&sandbox, unstable).fails(3, &["step 3: energy has grown", "blown up"]);
    assert_eq!(sandbox.files("out/checkpoints").into_keys().next_back().unwrap(), "step-000000002.ckpt");
}

#[test]
fn a_drift_is_noticed_without_a_series() {
    let sandbox = sandbox();
    let quiet = "steep.toml --set output.series=false --set time.max_drift=1e-4 --output out --overwrite";
    job(&sandbox, &format!("{quiet} --set time.end=1e4")).fails(3, &["step 500: mass has"]);
    job(&sandbox, quiet).fails(3, &["mass has"]);
    assert_eq!(sandbox.json("out/summary.json")["time"], 3.0);
}

#[test]
fn each_physics_watches_what_its_case_conserves_and_nothing_else() {
    let sandbox = Sandbox::new();
    let wave = "initial.u = 'sin(x)'";
    let flow = "flow.reynolds = 100\ninitial = { rho = 1, T = 1 }";
    for (physics, keys, expected) in [
        ("mhd", "mhd.scalar = true".into(), "mass scalar_mass energy"),
        ("mhd", "mhd = { scalar = true, sources.cc = 1, gravity = [1, 0, 0] }".into(), "mass"),
        ("mhd", "mhd.scalar = true\nboundary.x = { scalar = 1, temperature = 1.5 }".into(), "mass"),
        ("mhd", "mhd.sources.lnrho = 1".into(), ""),
        ("wave", wave.into(), "energy"),
        ("flow", flow.into(), "mass energy"),
        ("flow", format!("{flow}\nboundary.x = 'wall'"), "mass energy"),
        ("flow", format!("{flow}\nboundary.x = {{ kind = 'wall', temperature = 1 }}"), "mass"),
        ("flow", format!("{flow}\nboundary.x = ['wall', 'outflow']"), ""),
    ] {
        let text: String = keys;
        sandbox.write("case.toml", &format!("physics = '{physics}'\ngrid.points = [16]\ntime.steps = 4\n{text}"));
        job(&sandbox, "case.toml --output out --overwrite").succeeds();
        let summary = sandbox.json("out/summary.json");
        let drifts = summary["drifts"].as_object().unwrap();
        assert_eq!(drifts.keys().cloned().collect::<Vec<_>>().join(" "), expected, "{text}");
        assert!(drifts.values().all(|drift| drift.as_f64().unwrap().abs() < 1e-12), "{text}: {drifts:?}");
    }
}

#[test]
fn a_coefficient_that_changes_the_energy_of_a_resumed_run_is_no_drift() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", "physics = 'mhd'\ngrid.points = [32]\ninitial.az = 'sin(x)'");
    job(&sandbox, "case.toml --set time.steps=5 --output out").succeeds();
    job(&sandbox, "case.toml --set time.steps=10 --set mhd.mu0=0.25 --output out --resume").succeeds();
    assert!(drift(&sandbox, "out", "energy").abs() < 1e-3);
}

#[test]
fn the_library_notices_a_drift_but_not_a_field_that_was_written() {
    let error = super::start(&format!("time.max_drift = 1e-4\n{STEEPENING}")).step(600).unwrap_err();
    assert!(error.kind() == ErrorKind::Solution && error.to_string().starts_with("step 500: mass has"), "{error}");

    let mut simulation = super::start("grid.points = [16]\ninitial.ux = '1e-3 * sin(x)'");
    for _ in 0..4 {
        simulation.step(300).unwrap();
        let denser = whole(&simulation, "lnrho") + 1.0;
        simulation.write_field("lnrho", .., .., .., denser.view()).unwrap();
    }
    assert_eq!(simulation.steps(), 1200);
}
