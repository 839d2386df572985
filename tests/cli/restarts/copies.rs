//! The case that a run leaves in its folder: it leads back there, and repeats the run.

use super::{checkpoint, field};
use crate::common::{Run, Sandbox};

#[test]
fn a_runs_own_case_resumes_in_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --output run").succeeds();
    sandbox.solver("run/case.toml --resume --set time.steps=11").succeeds().logged(&["resuming at step 10"]);
    let edited = sandbox.read("run/case.toml").replace("steps = 10\n", "steps = 12\n");
    sandbox.write("run/case.toml", &edited);
    sandbox.solver("--resume").current_dir(sandbox.path("run")).succeeds().logged(&["resuming at step 11"]);
    assert!(sandbox.path("run").join(checkpoint(12)).exists());
    assert!(!sandbox.path("out").exists() && !sandbox.path("run/out").exists());

    // A copy that was taken elsewhere is a case like any other.
    sandbox.write("case.toml", &edited);
    sandbox.solver("--resume").succeeds();
    assert!(sandbox.path("out/case").join(checkpoint(12)).exists());
}

#[test]
fn it_names_the_file_that_was_read_even_after_the_source_has_gone_on() {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --output first").succeeds();
    let heir = "stirred.toml --set initial={from='first'} --output out --resume";
    sandbox.solver(heir).succeeds();
    sandbox.solver("stirred.toml --set time.steps=15 --output first --resume").succeeds();
    sandbox.solver(&format!("{heir} --set time.steps=12")).succeeds();
    assert!(sandbox.read("out/case.toml").contains(&checkpoint(10)));
    assert_eq!(sandbox.json("out/summary.json")["changes"].as_array().unwrap().len(), 1);
    sandbox.solver("out/case.toml --output again").succeeds();
    assert_eq!(sandbox.read("again/series.csv"), sandbox.read("out/series.csv"));
}

#[test]
fn the_cases_of_all_jobs_stay_and_repeat_a_run_that_was_changed() {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --output out").succeeds();
    sandbox.solver("stirred.toml --set mhd.viscosity=0.5 --set time.steps=20 --output out --resume").succeeds();
    for case in ["out/previous-1/case.toml", "out/case.toml"] {
        sandbox.solver(&format!("{case} --output again --resume")).succeeds();
    }
    assert_eq!(field(&sandbox, "again", 20, "ux"), field(&sandbox, "out", 20, "ux"));
}
