//! A resumed run goes on as an unbroken one does.

use super::{ALONE, BOX, TRIMER, TRIMER_KEY, WATER_PARAMETERS, largest_difference, numbers_in, sandbox, solver};
use crate::common::{Run, Sandbox, wait_for};
use std::fs;

fn results(sandbox: &Sandbox, folder: &str) -> Vec<f64> {
    let texts = ["series.csv", "trajectory.arc", "final.xyz"].map(|name| sandbox.read(&format!("{folder}/{name}")));
    numbers_in(&texts.concat())
}

/// With dipoles this rough, a predictor that had lost its history would show in every digit.
#[test]
fn a_restart_on_any_layout_continues_every_method_and_every_file() {
    let methods = [
        ("pressure = 1\nvolume_trial = 3\nvolume_move = 5\ninner_steps = 2", (2, 1)),
        ("pressure = 1\nbarostat = 'nose-hoover'\ntau_pressure = 300", (1, 2)),
        ("thermostat = 'langevin'", (3, 1)),
    ];
    for (method, layout) in methods {
        let (sandbox, often) = (sandbox(), "--set output.checkpoints={steps=7}");
        sandbox.write("box.toml", &format!("{}temperature = 300\n{method}", BOX.replace("0.0000000001", "0.001")));
        solver(&sandbox, ALONE, &format!("box.toml {often}")).succeeds();
        let unbroken = results(&sandbox, "out/box");
        for name in ["summary.json", "checkpoints/step-000000012.ckpt"] {
            fs::remove_file(sandbox.path(&format!("out/box/{name}"))).unwrap();
        }
        solver(&sandbox, layout, &format!("box.toml {often} --resume")).succeeds().logged(&["resuming at step 7"]);
        // An archive has six decimals.
        let difference = largest_difference(&results(&sandbox, "out/box"), &unbroken);
        assert!(difference < 1.5e-6, "{method}: {difference}");
    }
}

#[test]
fn a_finished_run_can_be_made_longer_but_not_be_given_other_atoms() {
    let sandbox = sandbox();
    let dynamic = |arguments: &str| solver(&sandbox, ALONE, &format!("dynamic trimer {arguments}"));
    dynamic("12 0.5 0.002 2 --output whole").succeeds();
    dynamic("7 0.5 0.002 2").succeeds();
    let finished = sandbox.files("out");
    assert!(dynamic("5 0.5 0.002 2 --resume").succeeds().stdout.contains("already finished"));
    let changes = [
        ("trimer.key", format!("{TRIMER_KEY}bond 1 2 500 0.96"), TRIMER_KEY, "the bond parameters differ"),
        ("trimer.key", format!("{TRIMER_KEY}polarization direct"), TRIMER_KEY, "mutual polarization: false"),
        (
            "trimer.xyz",
            TRIMER[..TRIMER.find("7 O").unwrap()].replacen('9', "6", 1),
            TRIMER,
            "6, but the checkpoint has 9",
        ),
    ];
    for (name, changed, original, phrase) in changes {
        sandbox.write(name, &changed);
        dynamic("12 0.5 0.002 2 --resume").fails(2, &["cannot resume", phrase]);
        sandbox.write(name, original);
    }
    assert!(sandbox.files("out") == finished);
    dynamic("12 0.5 0.002 2 --resume").succeeds();
    assert!(largest_difference(&results(&sandbox, "out/trimer"), &results(&sandbox, "whole")) < 1.5e-6);

    dynamic("14 1 0.002 1 --resume").succeeds().logged(&["time.dt changes from 0.5 to 1"]);
    assert_eq!(sandbox.json("out/trimer/summary.json")["time"], 8.0);
}

#[test]
fn a_stop_file_and_a_time_limit_leave_a_job_that_can_go_on() {
    let sandbox = sandbox();
    let job = solver(&sandbox, (2, 1), "dynamic trimer 1000000000 0.5 0.0025 2").start();
    wait_for("three rows", || {
        fs::read_to_string(sandbox.path("out/trimer/series.csv")).ok().filter(|own| own.lines().count() > 3)
    });
    sandbox.write("out/trimer/STOP", "");
    assert!(job.finish().exited_with(75).stdout.contains("stopped by STOP"));
    let first = sandbox.json("out/trimer/summary.json")["steps"].clone();

    fs::remove_file(sandbox.path("out/trimer/STOP")).unwrap();
    solver(&sandbox, ALONE, "out/trimer/case.toml --resume --walltime 2s").finish().exited_with(75);
    let summary = sandbox.json("out/trimer/summary.json");
    assert!(summary["stopped_by"] == "walltime" && summary["resumed"]["step"] == first, "{summary}");
    let last = summary["steps"].as_u64().unwrap();
    assert!((0..=last).step_by(5).map(|step| step as f64).eq(sandbox.column("out/trimer", "step")));
    assert_eq!(sandbox.read("trimer.arc").lines().count() as u64, 10 * (last / 5));
}

#[test]
fn a_minimisation_goes_on_from_its_checkpoint_into_dynamics() {
    let sandbox = sandbox();
    solver(&sandbox, ALONE, "minimize trimer 0.5 --set amoeba.minimize.iterations=3 --output out").succeeds();
    let further = "out/case.toml --resume --set amoeba.minimize.iterations=500";
    solver(&sandbox, (2, 1), further).succeeds().logged(&["resuming at step 3", "has converged"]);
    let (steps, energies) = (sandbox.column("out", "step"), sandbox.column("out", "potential"));
    assert!((0..steps.len()).map(|step| step as f64).eq(steps) && energies.is_sorted_by(|a, b| a > b));
    solver(&sandbox, ALONE, "out/case.toml --resume --set time.steps=2").succeeds().logged(&["from rest"]);
    let started = sandbox.column("out", "potential")[energies.len()];
    assert!((started - energies[energies.len() - 1]).abs() < 1e-8);
}

/// `format-1/case.toml` says how the file was made.
#[test]
fn a_checkpoint_of_format_1_is_still_read() {
    let [unbroken, resumed] = [false, true].map(|resumes| {
        let (sandbox, name) = (Sandbox::new(), "out/case/checkpoints/step-000000005.ckpt");
        sandbox.write("case.toml", include_str!("format-1/case.toml"));
        sandbox.write("dimer.xyz", include_str!("format-1/dimer.xyz"));
        sandbox.write("water.prm", WATER_PARAMETERS);
        if resumes {
            sandbox.write(name, "");
            fs::write(sandbox.path(name), include_bytes!("format-1/step-000000005.ckpt")).unwrap();
        }
        let arguments = "case.toml --resume --set time.steps=10 --set amoeba.parameters=water.prm --set amoeba.seed=1";
        assert_eq!(solver(&sandbox, ALONE, arguments).succeeds().stderr.contains("resuming at step 5"), resumes);
        numbers_in(&sandbox.read("out/case/final.xyz"))
    });
    assert!(largest_difference(&unbroken, &resumed) < 1e-9);
}
