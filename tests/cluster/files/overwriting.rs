//! Earlier results go only when the user says so, and the user's own files never do.

use crate::common::{Run, STIRRED, Sandbox};

fn after_a_run() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --output out").succeeds();
    sandbox
}

#[test]
fn earlier_results_stay_without_overwrite() {
    let sandbox = after_a_run();
    let before = sandbox.files("out");
    sandbox.mpirun(2, "stirred.toml --output out").fails(2, &["earlier run", "--overwrite"]);
    assert!(sandbox.files("out") == before);
}

#[test]
fn overwrite_removes_our_files_and_no_others() {
    let sandbox = after_a_run();
    let theirs = ["notes.txt", "snapshots/step-000000004.h5.copy", "snapshots/step-4.h5", "plots/series.csv"];
    theirs.iter().for_each(|name| sandbox.write(&format!("out/{name}"), "theirs"));
    sandbox.write("out/snapshots/.step-000000012.h5.partial", "left by a killed run");
    sandbox.solver("stirred.toml --output out --overwrite --set output.snapshots=false").succeeds();
    let mut files = sandbox.files("out");
    assert!(theirs.iter().all(|&name| files.remove(name).is_some_and(|bytes| bytes == b"theirs")));
    assert_eq!(
        files.keys().collect::<Vec<_>>(),
        [".record/files.jsonl", "case.toml", "checkpoints/step-000000010.ckpt", "series.csv", "summary.json"]
    );
}

#[test]
fn a_strangers_file_with_one_of_our_names_is_never_replaced() {
    for name in ["out/series.csv", "out/summary.json", "out/run.xdmf"] {
        let sandbox = after_a_run();
        sandbox.write(name, "theirs");
        let before = sandbox.files("out");
        sandbox.solver("stirred.toml --output out --overwrite").fails(2, &[name, "not written by slabwise"]);
        assert!(sandbox.files("out") == before);
    }
}

#[test]
fn the_users_case_in_the_output_folder_stays() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", STIRRED);
    for arguments in ["--output .", "--output . --overwrite", "stirred.toml --output . --overwrite"] {
        sandbox.solver(arguments).succeeds().logged(&["case.resolved.toml"]);
        assert_eq!(sandbox.read("case.toml"), STIRRED);
    }
    assert!(sandbox.read("case.resolved.toml").contains("sound_speed"));
}

#[test]
fn a_resolved_case_stays_if_it_is_the_input_or_was_edited() {
    let sandbox = after_a_run();
    let resolved = sandbox.read("out/case.toml");
    std::os::unix::fs::symlink("out/case.toml", sandbox.path("link.toml")).unwrap();
    for input in ["out/case.toml", "link.toml"] {
        sandbox.solver(&format!("{input} --output out --overwrite --set time.steps=2")).succeeds();
        assert_eq!(sandbox.read("out/case.toml"), resolved);
        assert!(sandbox.read("out/case.resolved.toml").contains("steps = 2\n"));
    }
    let edited = resolved + "# To be repeated with more points.\n";
    sandbox.write("out/case.toml", &edited);
    sandbox.solver("stirred.toml --output out --overwrite").succeeds();
    assert_eq!(sandbox.read("out/case.toml"), edited);
}

#[test]
fn a_snapshot_that_is_an_input_is_never_replaced() {
    let sandbox = after_a_run();
    let before = sandbox.files("out");
    let case = "stirred.toml --set initial.ux={file='out/snapshots/step-000000010.h5'}";
    sandbox.solver(&format!("{case} --output out --overwrite")).fails(2, &["step-000000010.h5 is an input"]);
    assert!(sandbox.files("out") == before);
    sandbox.solver(&format!("{case} --output next")).succeeds();
    assert_eq!(sandbox.column("next", "ux_rms").first(), sandbox.column("out", "ux_rms").last());
}
