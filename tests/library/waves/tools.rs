//! The commands and outputs that serve every physics.

use super::files::shot;
use crate::common::{LAUNCHER_SETTINGS, Run, Sandbox, devices};
use serde_json::Value;

#[test]
fn streams_and_probes_show_the_grid_without_its_absorbing_layers() {
    let sandbox = shot();
    let samples = "--set output.streams.side={plane={x=22}} --set output.probes={steps=60,points=[[22,11,18]]}";
    let layers = "--set boundary.x=absorbing";
    sandbox.mpirun(2, &format!("shot.toml --output out --devices {} {samples} {layers}", devices(1))).succeeds();
    let u = |folder: &str| {
        let file = hdf5_metno::File::open(sandbox.path(&format!("out/{folder}/step-000000060.h5"))).unwrap();
        assert!(file.member_names().unwrap().iter().all(|name| !name.starts_with("layer")));
        file.dataset("u").unwrap().read_raw::<f64>().unwrap()
    };
    let (whole, side) = (u("snapshots"), u("streams/side"));
    assert_eq!(side, whole.iter().copied().skip(22).step_by(23).collect::<Vec<_>>());
    assert_eq!(sandbox.column_of("out/probes.csv", "u"), [0.0, side[20 * 19 + 10]]);
    assert_ne!(side[20 * 19 + 10], 0.0);

    let beyond = "shot.toml --set output.probes.points=[[23,0,0]]";
    sandbox.solver(beyond).fails(2, &["x = 23 is outside"]);
}

#[test]
fn a_plan_counts_what_the_run_takes_and_the_report_shows_it() {
    let sandbox = shot();
    let plan = sandbox.solver("plan shot.toml --ranks 2 --devices-per-rank 1 --json").succeeds().stdout;
    let plan: Value = serde_json::from_str(&plan).unwrap();
    sandbox.mpirun(2, &format!("shot.toml --output out --devices {}", devices(1))).succeeds();
    assert_eq!(plan["memory"]["device_bytes"], sandbox.json("out/summary.json")["memory"]["device_bytes"]);
    assert_eq!(plan["disk"]["streams"][0]["frames"], sandbox.files("out/data").len());
    assert_eq!(plan["disk"]["trace_bytes"], 21 * (2 + 9) * 8);

    sandbox.solver("report out").succeeds();
    let report = sandbox.read("out/report.html");
    assert!(["energy", "u at z =", "Traces"].iter().all(|title| report.contains(title)));
}

#[test]
fn a_study_runs_a_shot() {
    let sandbox = shot();
    let study =
        format!("scale shot.toml --weak --ranks 1,2 --steps 4 --repeats 1 --output study --devices {}", devices(1));
    sandbox.solver(&study).envs(LAUNCHER_SETTINGS).succeeds();
    assert_eq!(sandbox.column_of("study/scaling.csv", "nz"), [37.0, 74.0]);
}

#[test]
fn the_built_in_cases_and_the_benchmarks_run() {
    let sandbox = Sandbox::new();
    for case in ["wave-pulse --set time.steps=2000", "seismic-shot --set time.steps=4"] {
        let outcome = sandbox.solver(&format!("{case} --devices {}", devices(1))).succeeds();
        assert!(!outcome.stderr.contains("warning"), "{outcome}");
    }
    for (workload, points) in [("wave", "40,30,1"), ("wave-3d", "20,20,20")] {
        let bench = format!("bench {workload} --points {points} --json --devices {}", devices(1));
        let rows: Value = serde_json::from_str(&sandbox.solver(&bench).succeeds().stdout).unwrap();
        assert!(rows[0]["workload"] == workload && rows[0]["seconds_per_step"].as_f64().unwrap() > 0.0);
    }
}
