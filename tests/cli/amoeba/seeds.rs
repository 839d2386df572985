//! Replicas differ, and a run keeps its seed.

use super::{ALONE, TRIMER_KEY, largest_difference, numbers_in, sandbox, solver};
use crate::common::{Run, Sandbox};
use std::fs;

const DYNAMIC: &str = "dynamic trimer 8 0.5 0.001 2";

fn without_a_seed() -> Sandbox {
    let sandbox = sandbox();
    sandbox.write("trimer.key", &TRIMER_KEY.replace("randomseed 1", ""));
    sandbox
}

fn difference(sandbox: &Sandbox, folders: [&str; 2]) -> f64 {
    let [first, second] = folders.map(|folder| numbers_in(&sandbox.read(&format!("{folder}/final.xyz"))));
    largest_difference(&first, &second)
}

fn seed_in(sandbox: &Sandbox, folder: &str) -> i64 {
    let case: toml::Table = sandbox.read(&format!("{folder}/case.toml")).parse().unwrap();
    case["amoeba"]["seed"].as_integer().unwrap()
}

#[test]
fn replicas_differ_and_their_seeds_repeat_them() {
    let sandbox = without_a_seed();
    let log = solver(&sandbox, (2, 1), &format!("{DYNAMIC} --output a")).succeeds();
    solver(&sandbox, ALONE, &format!("{DYNAMIC} --output b")).succeeds();
    assert!(difference(&sandbox, ["a", "b"]) > 1e-3);

    let seed = seed_in(&sandbox, "a");
    log.logged(&[&format!("random seed: {seed}, drawn"), "files read: trimer.xyz, trimer.key, water.prm"]);
    solver(&sandbox, ALONE, "a/case.toml --output by-case").succeeds();
    sandbox.write("trimer.key", &format!("{TRIMER_KEY}randomseed {seed}"));
    solver(&sandbox, ALONE, &format!("{DYNAMIC} --output by-key")).succeeds();
    assert!(difference(&sandbox, ["a", "by-case"]) < 1e-9 && difference(&sandbox, ["a", "by-key"]) < 1e-9);
}

#[test]
fn a_resumed_job_has_the_seed_of_its_run_with_or_without_a_checkpoint() {
    let sandbox = without_a_seed();
    solver(&sandbox, ALONE, "dynamic trimer 3 0.5 0.001 2 --output parts").succeeds();
    let (seed, resume) = (seed_in(&sandbox, "parts"), format!("{DYNAMIC} --output parts --resume"));
    let log = solver(&sandbox, (2, 1), &resume).succeeds().logged(&["resuming at step 3"]).stderr;
    assert!(!log.contains("amoeba.seed"), "{log}");
    solver(&sandbox, ALONE, &format!("{DYNAMIC} --output whole --set amoeba.seed={seed}")).succeeds();
    assert!(difference(&sandbox, ["parts", "whole"]) < 1e-9);

    fs::remove_dir_all(sandbox.path("parts/checkpoints")).unwrap();
    assert!(solver(&sandbox, ALONE, &resume).succeeds().stdout.contains("already finished"));
    fs::remove_file(sandbox.path("parts/summary.json")).unwrap();
    solver(&sandbox, ALONE, &resume).succeeds();
    assert!(seed_in(&sandbox, "parts") == seed && difference(&sandbox, ["parts", "whole"]) < 1e-9);
}

/// Version 0.1 had no `remove_inertia` in its resolved cases, which is how its runs are told.
#[test]
fn a_run_of_the_first_version_keeps_its_seed_and_its_barostat_in_every_later_job() {
    let sandbox = without_a_seed();
    sandbox.write("trimer.key", &format!("{}a-axis 20", sandbox.read("trimer.key")));
    solver(&sandbox, ALONE, "dynamic trimer 1 1 1 4 --set amoeba.seed=1 --set output.checkpoints=false").succeeds();
    sandbox.write("out/trimer/case.toml", &sandbox.read("out/trimer/case.toml").replace("remove_inertia = 100", ""));
    fs::remove_file(sandbox.path("out/trimer/summary.json")).unwrap();
    for steps in [2, 3] {
        solver(&sandbox, ALONE, &format!("dynamic trimer {steps} 1 1 4 --resume"))
            .succeeds()
            .logged(&["random seed: 1\n", "Monte Carlo barostat at 1 atm"]);
    }
}
