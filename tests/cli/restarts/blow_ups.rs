//! A solution that blows up ends the job with code 3, and costs no good checkpoint.

use super::{field, on, sandbox, steps_in};
use crate::common::{Run, Sandbox};

/// Forced until the grid no longer resolves it.
const COARSE: &str = r#"
physics = "mhd"
grid.points = [13, 11, 17]
initial = { ux = "0.1 * sin(y) + 0.01 * noise()", az = "0.1 * cos(x + z)" }
time = { cfl = 0.2, end = 200 }
output.checkpoints = { steps = 100, keep = 1 }

[mhd]
viscosity = 0.02
resistivity = 0.02
forcing = { magnitude = 0.05, kmin = 1, kmax = 2, hold = { time = 0.3 } }
"#;

fn last_step(sandbox: &Sandbox) -> u64 {
    sandbox.json("out/summary.json")["steps"].as_u64().unwrap()
}

#[test]
fn a_failed_state_never_becomes_a_checkpoint_and_a_spare_one_stays() {
    let sandbox = sandbox();
    let case =
        "stirred.toml --set time.dt=0.3 --set output={series=false,checkpoints={steps=1,keep=1}} --output out --resume";
    on(&sandbox, (2, 1), &format!("{case} --set time.steps=1000")).finish().exited_with(3);
    let last_good = last_step(&sandbox) - 1;
    assert_eq!(steps_in(&sandbox, "out/checkpoints"), [last_good - 1, last_good]);
    on(&sandbox, (1, 1), &format!("{case} --set time.steps={last_good}")).succeeds();
    assert_eq!(steps_in(&sandbox, "out/checkpoints"), [last_good]);
    for name in ["lnrho", "ux", "uy", "uz", "ax", "ay", "az", "ss"] {
        assert!(field(&sandbox, "out", last_good, name).iter().all(|value| value.is_finite()), "{name}");
    }
}

#[test]
fn finite_fields_whose_diagnostics_are_not_are_a_failure_whatever_is_written() {
    let sandbox = Sandbox::new();
    sandbox.write("bold.toml", &COARSE.replace("[13, 11, 17]", "[12, 10, 14]").replace("0.02", "0.01"));
    for output in ["{checkpoints={steps=1,keep=1}}", "{series=false,checkpoints=false}"] {
        let case = format!(
            "bold.toml --set time={{dt=1.2,steps=3,max_drift=false}} --set output={output} --output out --overwrite"
        );
        on(&sandbox, (2, 1), &case).fails(3, &["step 3: ", "has blown up"]);
        assert_eq!(steps_in(&sandbox, "out/checkpoints"), if output.contains("keep") { &[1, 2][..] } else { &[] });
    }
}

#[test]
fn a_step_that_collapses_is_a_failure_at_the_same_step_in_a_resumed_run() {
    let sandbox = Sandbox::new();
    sandbox.write("coarse.toml", COARSE);
    let job = |arguments: &str| {
        on(&sandbox, (1, 1), &format!("coarse.toml --set time.max_drift=false --output out --resume {arguments}"))
    };
    job("").fails(3, &["the time step has fallen to", "time.min_dt"]);
    let (error, step) = (sandbox.json("out/summary.json")["error"].clone(), last_step(&sandbox));
    assert!(steps_in(&sandbox, "out/checkpoints").iter().all(|&saved| saved < step));
    job("").fails(3, &[error.as_str().unwrap()]).logged(&["resuming at step"]);
    job(&format!("--set time.min_dt=0 --set time.steps={step}")).succeeds();
}

#[test]
fn the_least_step_can_be_given_and_does_not_bind_a_fixed_one() {
    let sandbox = sandbox();
    sandbox.solver("busy.toml --set time.min_dt=1 --output out").fails(3, &["step 1: ", "time.min_dt = 1.000e0"]);
    sandbox.solver("stirred.toml --set time.min_dt=1").succeeds();
}
