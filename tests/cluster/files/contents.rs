//! The series, the summary, the resolved case, and when each output is written.

use crate::common::{Run, Sandbox, devices};

#[test]
fn a_run_leaves_these_files_and_no_others() {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --output all").succeeds();
    let snapshots = [0, 4, 8, 10].map(|step| format!("snapshots/step-{step:09}.h5")).join(" ");
    let names = |folder| sandbox.files(folder).into_keys().collect::<Vec<_>>().join(" ");
    assert_eq!(
        names("all"),
        format!(
            ".record/files.jsonl case.toml checkpoints/step-000000010.ckpt run.xdmf series.csv {snapshots} summary.json"
        )
    );
    sandbox
        .solver("stirred.toml --output few --set output={series=false,snapshots=false,checkpoints=false}")
        .succeeds();
    assert_eq!(names("few"), ".record/files.jsonl case.toml summary.json");
}

#[test]
fn the_series_has_the_first_and_last_steps_in_seventeen_digits() {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --output out").succeeds();
    assert_eq!(sandbox.column("out", "step"), [0.0, 3.0, 6.0, 9.0, 10.0]);
    let series = sandbox.read("out/series.csv");
    assert!(series.starts_with("step,time,dt,lnrho_min,lnrho_rms,lnrho_max,"), "{series}");
    assert!(series.lines().last().unwrap().starts_with("10,5.0000000000000003e-2,5.0000000000000001e-3,"), "{series}");
}

#[test]
fn only_the_end_shortens_a_step() {
    let sandbox = Sandbox::new();
    let case = "stirred.toml --set time.end=0.0321 --set output.series={time=0.012} --output out --overwrite";
    sandbox.solver(case).succeeds();
    assert_eq!(sandbox.column("out", "step"), [0.0, 3.0, 5.0, 7.0]);
    assert_eq!(sandbox.column("out", "time"), [0.0, 3.0 * 0.005, 5.0 * 0.005, 0.0321]);
    sandbox.solver(&format!("{case} --set time.land_on_end=false")).succeeds();
    assert_eq!(sandbox.column("out", "time").last(), Some(&(7.0 * 0.005)));
}

#[test]
fn the_summary_says_how_the_run_went() {
    let sandbox = Sandbox::new();
    sandbox.write("a \"b\" <&> é.toml", crate::common::STIRRED);
    sandbox.mpirun(3, &format!("--output out --devices {}", devices(2))).arg("a \"b\" <&> é.toml").succeeds();
    let summary = sandbox.json("out/summary.json");
    assert_eq!([&summary["status"], &summary["case"]], ["finished", "a \"b\" <&> é"]);
    assert_eq!([&summary["steps"], &summary["layout"]["ranks"], &summary["layout"]["blocks"]], [10, 3, 6]);
    assert_eq!(summary["time"], 0.05);
    let number = |value: &serde_json::Value| value.as_f64().unwrap();
    let mut total = 0.0;
    for phase in summary["phases"].as_object().unwrap().values() {
        assert!((0.0..=number(&phase["max"])).contains(&number(&phase["min"])), "{summary}");
        total += number(&phase["mean"]);
    }
    let stepping = 10.0 * number(&summary["seconds_per_step"]);
    assert!(stepping >= number(&summary["phases"]["computing"]["max"]), "{summary}");
    assert!(stepping.max(total) <= number(&summary["wall_seconds"]), "{summary}");
}

#[test]
fn the_resolved_case_repeats_the_run() {
    let sandbox = Sandbox::new();
    sandbox.solver("stirred.toml --set mhd.viscosity=0.1 --set precision=f32 --output first").succeeds();
    sandbox.solver("first/case.toml --output second").succeeds();
    let [mut first, mut second] = ["first", "second"].map(|folder| sandbox.files(folder));
    for name in ["summary.json", ".record/files.jsonl"] {
        assert!(first.remove(name).is_some() && second.remove(name).is_some());
    }
    assert!(first == second);
}

#[test]
fn the_index_lists_every_one_of_many_snapshots() {
    let sandbox = Sandbox::new();
    let case = "stirred.toml --set grid.points=[8] --set time.steps=400 --set output.snapshots={steps=1}";
    sandbox.solver(case).succeeds();
    assert_eq!(sandbox.read("out/stirred/run.xdmf").matches("<Time ").count(), 401);
}
