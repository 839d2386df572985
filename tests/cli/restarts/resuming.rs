//! `--resume` gives the files of an unbroken run, on any layout.

use super::{assert_same_results, checkpoint, field, lose_checkpoints_after, on, sandbox, steps_in};
use crate::common::{Run, devices};

#[test]
fn any_layout_goes_on_with_the_same_bits_and_repeats_no_output() {
    // A step of 0.007 is not exact, so a clock that is summed or restarted shows.
    for variant in ["", "--set time.dt=0.007", "--set precision=f32 --set time.end=0.3"] {
        let sandbox = sandbox();
        let case = format!("busy.toml {variant} --set output.checkpoints={{steps=5,keep=99}}");
        on(&sandbox, (1, 1), &format!("{case} --output unbroken")).succeeds();
        on(&sandbox, (2, 1), &format!("{case} --output out")).succeeds();
        for (layout, cuts, step) in [((4, 2), "[2,2,1]", 15), ((1, 3), "auto", 5)] {
            lose_checkpoints_after(&sandbox, "out", step);
            let resumed =
                on(&sandbox, layout, &format!("{case} --set grid.ranks={cuts} --output out --resume")).succeeds();
            resumed.logged(&[&format!("resuming at step {step},")]);
            assert_same_results(&sandbox, "out", "unbroken");
            assert!(sandbox.files("out/checkpoints") == sandbox.files("unbroken/checkpoints"), "{variant}");
        }
    }
}

#[test]
fn requests_of_any_size_write_and_read_the_same_checkpoint() {
    let sandbox = sandbox();
    on(&sandbox, (1, 1), "busy.toml --output unbroken").succeeds();
    // Each rank's own planes, shares that straddle the ranks' planes or boxes, and pieces of rows.
    for (number, (bytes, cuts)) in
        [("4000", "[1,1,4]"), ("7000", "[1,1,4]"), ("1000", "[2,1,2]"), ("24", "[2,2,1]")].into_iter().enumerate()
    {
        if number > 0 {
            lose_checkpoints_after(&sandbox, "out", 30);
        }
        on(&sandbox, (4, 1), &format!("busy.toml --set grid.ranks={cuts} --output out --resume"))
            .env("SLABWISE_CHUNK_BYTES", bytes)
            .succeeds();
        assert!(sandbox.files("out/checkpoints") == sandbox.files("unbroken/checkpoints"), "{bytes}");
        assert_same_results(&sandbox, "out", "unbroken");
    }
}

#[test]
fn half_written_rows_and_files_are_cut_back() {
    let sandbox = sandbox();
    for folder in ["unbroken", "out"] {
        on(&sandbox, (1, 1), &format!("busy.toml --output {folder}")).succeeds();
    }
    lose_checkpoints_after(&sandbox, "out", 20);
    let series = sandbox.read("out/series.csv");
    sandbox.write("out/series.csv", &series[..series.find("\n21,").unwrap() + 2]);
    sandbox.write("out/probes.csv", &(sandbox.read("out/probes.csv") + "44,1.0e0,0,"));
    for draft in ["checkpoints/.step-000000030.ckpt", "snapshots/.step-000000099.h5", ".run.xdmf"] {
        sandbox.write(&format!("out/{draft}.partial"), "half");
    }
    on(&sandbox, (1, 2), "busy.toml --output out --resume").succeeds();
    assert_same_results(&sandbox, "out", "unbroken");
    assert_eq!(steps_in(&sandbox, "out/checkpoints"), [20, 30, 40]);
}

#[test]
fn a_finished_run_can_be_made_longer() {
    let sandbox = sandbox();
    on(&sandbox, (1, 1), "busy.toml --output unbroken").succeeds();
    on(&sandbox, (1, 1), "busy.toml --set time.steps=0 --output out").succeeds();
    for steps in [13, 24, 40] {
        on(&sandbox, (1, 2), &format!("out/case.toml --set time.steps={steps} --output out --resume")).succeeds();
    }
    for table in ["series.csv", "probes.csv"] {
        assert_eq!(sandbox.read(&format!("out/{table}")), sandbox.read(&format!("unbroken/{table}")));
    }
    assert_eq!(field(&sandbox, "out", 40, "ux"), field(&sandbox, "unbroken", 40, "ux"));
    assert!(steps_in(&sandbox, "out/snapshots").contains(&13), "a run's last state stays");
}

#[test]
fn a_finished_run_is_left_as_it_is() {
    for checkpoints in ["true", "false"] {
        let sandbox = sandbox();
        let case = format!("stirred.toml --set output.checkpoints={checkpoints} --output out --resume");
        sandbox.solver(&case).succeeds();
        let before = sandbox.files("out");
        let outcome = on(&sandbox, (2, 1), &case).succeeds();
        assert!(outcome.stdout.starts_with("already finished at step 10"), "{outcome}");
        assert!(sandbox.files("out") == before);
    }
}

#[test]
fn an_earlier_end_changes_nothing_of_a_finished_run_without_a_last_checkpoint() {
    for stop in ["", "--walltime 1ms"] {
        let (sandbox, case) = (sandbox(), "stirred.toml --set output.checkpoints=false --output out --resume");
        sandbox.solver(&format!("{case} {stop}")).finish().exited_with(if stop.is_empty() { 0 } else { 75 });
        sandbox.solver(case).succeeds();
        let before = sandbox.files("out");
        for end in ["time.steps=5", "time.end=0.02"] {
            let outcome = sandbox.solver(&format!("{case} --set {end}")).succeeds();
            assert!(outcome.stdout.starts_with("already finished at step 10"), "{outcome}");
        }
        assert!(sandbox.files("out") == before);
    }
}

#[test]
fn a_run_that_was_cut_short_goes_on_to_the_end_of_its_first_case() {
    let sandbox = sandbox();
    sandbox.solver("stirred.toml --output out --walltime 1ms").finish().exited_with(75);
    sandbox.solver("out/case.toml --output out --resume --set time.steps=4").succeeds();
    sandbox.solver("out/case.toml --output out --resume").succeeds().logged(&["resuming at step 4"]);
    assert_eq!(sandbox.json("out/summary.json")["steps"], 10);
}

#[test]
fn a_job_that_was_killed_before_its_summary_is_only_completed() {
    let sandbox = sandbox();
    for folder in ["unbroken", "out"] {
        on(&sandbox, (1, 1), &format!("busy.toml --output {folder}")).succeeds();
    }
    lose_checkpoints_after(&sandbox, "out", 40);
    on(&sandbox, (1, 1), "busy.toml --output out --resume").succeeds();
    assert_same_results(&sandbox, "out", "unbroken");
    let [found, expected] = ["out", "unbroken"].map(|folder| sandbox.json(&format!("{folder}/summary.json")));
    assert_eq!([&found["status"], &found["diagnostics"]], [&expected["status"], &expected["diagnostics"]]);
}

#[test]
fn without_a_checkpoint_it_starts_afresh_and_moves_results_aside() {
    let sandbox = sandbox();
    sandbox.solver("stirred.toml --set output.checkpoints=false --set time.steps=7 --output out").succeeds();
    let mut before = sandbox.files("out");
    before.remove(".record/files.jsonl");
    sandbox.write("out/notes.txt", "theirs");
    sandbox.solver("stirred.toml --output out --resume").succeeds().logged(&["out/previous-1"]);
    assert!(sandbox.files("out/previous-1") == before);
    assert_eq!(sandbox.read("out/notes.txt"), "theirs");
    assert_eq!(sandbox.column("out", "step"), [0.0, 3.0, 6.0, 9.0, 10.0]);
}

#[test]
fn the_files_of_the_initial_state_are_not_needed_again() {
    let sandbox = sandbox();
    sandbox.solver("stirred.toml --output first").succeeds();
    let initial = "--set initial={from='first',ux={file='first/snapshots/step-000000004.h5'}}";
    let case = format!("stirred.toml {initial} --output out --resume --devices {}", devices(1));
    sandbox.solver(&case).succeeds();
    std::fs::remove_dir_all(sandbox.path("first")).unwrap();
    sandbox.solver(&format!("{case} --set time.steps=12")).succeeds();
    assert!(sandbox.path("out").join(checkpoint(12)).exists());
}

#[test]
fn checkpoints_follow_their_schedule_and_the_newest_are_kept() {
    let sandbox = sandbox();
    for (schedule, expected) in
        [("true", &[10][..]), ("{steps=2}", &[6, 8, 10]), ("{time=0.02,keep=9}", &[4, 8, 10]), ("false", &[])]
    {
        sandbox
            .solver(&format!("stirred.toml --set output.checkpoints={schedule} --output out --overwrite"))
            .succeeds();
        assert_eq!(steps_in(&sandbox, "out/checkpoints"), expected, "{schedule}");
    }
}
