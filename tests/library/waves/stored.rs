//! A stored run goes on with the order, the step and the sampling that it had.

use super::sampling::samples;
use crate::common::{Run, Sandbox, devices};

/// The checkpoint was written by version 0.1.0, at its default order 2, with a source that the grid cannot carry and
/// with an interval that is no multiple of the step 0.4.
#[test]
fn a_run_of_version_0_1_0_resumes_as_it_began() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", include_str!("version-0.1.0/case.toml"));
    let run = |options: &str| sandbox.solver(&format!("case.toml --output out --devices {} {options}", devices(1)));
    run("").fails(2, &["cannot carry this source"]);

    std::fs::create_dir_all(sandbox.path("out/checkpoints")).unwrap();
    let checkpoint = include_bytes!("version-0.1.0/step-000000010.ckpt");
    std::fs::write(sandbox.path("out/checkpoints/step-000000010.ckpt"), checkpoint).unwrap();
    run("--resume --set wave.order=8").fails(2, &["wave.order is 8, but the checkpoint has 2"]);
    run("--resume --set time.steps=19 --set initial.u_previous=u").succeeds().logged(&["resuming at step 10"]);
    run("--resume").succeeds().logged(&["resuming at step 19"]);
    let resumed = samples(&sandbox);

    let as_then = "--set wave.order=2 --set wave.max_dispersion=false --set initial.u_previous=u";
    run(&format!("--overwrite {as_then} --set wave.receivers={{points=[[9]],steps=2}}")).succeeds();
    assert_eq!(resumed.len(), 10);
    assert_eq!(resumed, samples(&sandbox)[6..]);
}
