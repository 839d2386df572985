//! An initial state that contradicts its walls or its periods is refused, and an ordinary one is not.

use crate::common::{Run, Sandbox, devices};
use crate::support::{assert_refused, try_on};
use slabwise::Simulation;

fn try_start(keys: &str) -> slabwise::Result<Simulation> {
    try_on(&super::case(&format!("grid = {{ points = [33, 16], size = 1 }}\n{keys}"))?, &crate::support::devices())
}

#[test]
fn a_uniform_field_is_refused_as_a_potential_and_stays_at_rest_as_an_imposed_one() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", include_str!("samples/uniform-field-clipped.toml"));
    let job = |arguments: &str| format!("case.toml {arguments} --output out --threads 1 --devices {}", devices(2));
    let place = "at index [32], position [1.000000]";
    sandbox.mpirun(2, &job("")).fails(2, &["case.toml:4: initial.az", "high face of x", place, "mhd.imposed_field"]);
    sandbox.solver(&job("--set boundary.x=periodic")).fails(2, &["initial.az", "periodic axis x", "mhd.imposed_field"]);
    assert!(!sandbox.path("out").exists());

    sandbox.solver(&job("--set initial.az=0 --set mhd.imposed_field=[0,0.1,0]")).succeeds();
    assert!(sandbox.column("out", "u_max").iter().all(|&speed| speed == 0.0));
    assert!(sandbox.column("out", "b_max").iter().all(|&field| (field - 0.1).abs() < 1e-15));
}

#[test]
fn each_contradiction_names_its_field_and_its_face() {
    for (keys, phrases) in [
        ("initial.ax = '0.1 * y + 1e-5 * noise()'", ["initial.ax", "periodic axis y"]),
        ("initial.az = 'sin(5 * x)'", ["initial.az", "periodic axis x"]),
        ("initial.az = '0.1 * x + sin(2 * pi * y) / (2 * pi)'", ["initial.az", "periodic axis x"]),
        ("initial.ay = 1\nboundary.x = 'wall'", ["initial.ay", "low face of x"]),
        ("initial.az = 'ln(cosh(10 * (x - 0.5)))'\nboundary.x = 'wall'", ["initial.az", "mhd.imposed_field"]),
        ("initial.az = '0.1 * x'\nboundary.x = { magnetic = 'normal-field' }", ["initial.az", "slope of 1.000e-1"]),
        ("initial.uy = 0.3\nboundary.y = 'no-slip'", ["initial.uy", "low face of y"]),
        ("initial.ux = 'sin(x)'\nboundary.x = 'wall'", ["initial.ux", "high face of x"]),
    ] {
        assert_refused(try_start(keys), &phrases);
    }
}

#[test]
fn ordinary_starts_are_taken() {
    for keys in [
        "initial = { ux = 'noise()', ay = 'randn()', az = 'rand()' }\nboundary.x = 'wall'",
        "initial = { ax = 'x', az = '1e-3 * x * noise()' }",
        "initial.az = 'exp(-((x - 0.45)^2 + (y - 0.5)^2) / 0.05)'",
        "initial = { ux = 'exp(-(x - 0.5)^2 / 0.06)', az = 'exp(-(x - 0.5)^2 / 0.06)' }\nboundary.x = 'wall'",
        "initial.az = 'abs(x - 0.5)'",
        "initial.az = 'max(0.3 - hypot(x - 0.5, y - 0.5), 0)'",
        "initial = { lnrho = 'x > 0.5', uy = 'tanh(20 * (x - 0.5))' }",
        "initial.uy = 1\nboundary.x = 'no-slip'",
        "initial.ux = '0.01 * sin(2 * pi * y)'\nboundary.x = 'wall'",
        "initial.ux = '-(x > 0) * (x < 1)'\nboundary.x = 'wall'",
        "initial.az = 'cos(pi * x)'\nboundary.x = { magnetic = 'normal-field' }",
    ] {
        try_start(keys).unwrap_or_else(|error| panic!("{keys}: {error}"));
    }
    for seed in 0..40 {
        super::start(&format!(
            "grid.points = [9]\nboundary.x = 'wall'\ninitial = {{ ux = 'randn({seed})', az = 'rand({seed})' }}"
        ));
    }
}

#[test]
fn arrays_and_other_runs_are_checked_as_formulas_are() {
    let sandbox = Sandbox::new();
    let keys = "physics = 'mhd'\ngrid.points = [24, 24]\ninitial = { uz = 'cos(y)', az = 'cos(y)' }\nmhd.shear = 1";
    sandbox.write("case.toml", keys);
    let job = |arguments: &str| sandbox.solver(&format!("case.toml {arguments} --threads 1 --devices {}", devices(1)));
    job("--set time={dt=0.01,end=0.5} --output half").succeeds();
    let (snapshot, next) = ("half/snapshots/step-000000050.h5", "--set time.steps=0 --output next");
    job(&format!("--set initial.az={{file='{snapshot}'}} {next}")).fails(2, &["initial.az", "periodic axis x"]);
    job(&format!("--set initial={{from='{snapshot}'}} {next}")).fails(2, &["initial.from", "shearing box"]);
    job("--set time={dt=0.01,end=1} --output half --resume").succeeds();
    job(&format!("--set initial={{from='half'}} {next}")).succeeds();
}
