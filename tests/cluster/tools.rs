//! `doctor`, `--trace`, the prediction of `plan`, and two hosts on a slow link.

use crate::common::{Run, Sandbox, binary, devices};
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&command.succeeds().stdout).unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn doctor_measures_the_link_and_advises_on_crowded_processors() {
    let sandbox = Sandbox::new();
    let found = json(&mut sandbox.mpirun(2, "doctor --devices cpu --threads 999 --json"));
    assert_eq!(found["ranks"].as_array().unwrap().len(), 2);
    assert!(number(&found["links"][0]["bandwidth"]) > 0.0 && found["links"][0]["same_host"] == true, "{found}");
    assert!(found["findings"][0]["problem"].as_str().unwrap().contains("1998 threads"), "{found}");
    let text = sandbox.solver("doctor --devices cpu").succeeds().stdout;
    assert!(text.contains("1 rank on 1 host") && text.contains("CUDA-aware"), "{text}");
}

#[test]
fn doctor_goes_on_where_a_run_would_stop() {
    let outcome = Sandbox::new().mpirun(2, "doctor --devices 4000").fails(1, &["GPU 4000"]);
    assert!(outcome.stdout.contains("advice") && outcome.stdout.contains("bandwidth"), "{outcome}");
}

#[test]
fn a_trace_has_every_phase_of_every_rank_and_device_in_lanes_that_nest() {
    let sandbox = Sandbox::new();
    let case = format!(
        "stirred.toml --set grid.points=[11,41,41] --set grid.ranks=[1,2,1] --devices {} --overwrite",
        devices(2)
    );
    for _replacing in 0..2 {
        sandbox.mpirun(2, &format!("{case} --trace new/trace.json")).succeeds();
    }
    let trace = sandbox.json("new/trace.json");
    let (mut names, mut lanes) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for event in trace["traceEvents"].as_array().unwrap() {
        let lane = (event["pid"].as_u64().unwrap(), event["tid"].as_u64().unwrap());
        match event["ph"].as_str().unwrap() {
            "M" => drop(names.insert(lane, event["args"]["name"].as_str().unwrap())),
            _ => lanes.entry(lane).or_default().push(event),
        }
    }
    for rank in [1, 2] {
        let own = lanes.iter().filter(|(lane, _)| lane.0 == rank);
        let kinds: BTreeSet<_> = own.flat_map(|(_, spans)| spans).map(|span| span["name"].as_str().unwrap()).collect();
        for kind in ["compute rim", "compute core", "copy", "pack", "send", "receive", "unpack", "wait for ranks"] {
            assert!(kinds.contains(kind), "{kind} is not among {kinds:?}");
        }
    }
    let cores = lanes.iter().filter(|(lane, _)| names[lane].ends_with("compute core"));
    assert_eq!(cores.map(|(_, spans)| spans.len()).collect::<Vec<_>>(), [3 * 10; 4]);
    for spans in lanes.values() {
        let ends = |span: &Value| (number(&span["ts"]), number(&span["ts"]) + number(&span["dur"]));
        let times: Vec<_> = spans.iter().map(|span| ends(span)).collect();
        assert!(times.iter().all(|a| times.iter().all(|b| !(a.0 < b.0 && b.0 < a.1 && a.1 < b.1))), "{spans:?}");
    }

    sandbox.mpirun(2, &format!("{case} --trace new/trace.json --set initial.ux=1/(x-x)")).fails(2, &["not finite"]);
    assert_eq!(sandbox.json("new/trace.json"), trace);
    sandbox.mpirun(2, &format!("{case} --output o --trace o/series.csv")).fails(2, &["not an earlier trace"]);
    assert!(sandbox.read("o/series.csv").starts_with("step,"));
    sandbox.mpirun(2, &format!("{case} --trace stirred.toml")).fails(2, &["not an earlier trace"]);
    assert_eq!(sandbox.read("stirred.toml"), crate::common::STIRRED);
}

#[test]
fn a_prediction_is_bound_by_the_kernel_or_by_the_network() {
    let sandbox = Sandbox::new();
    let plan = |options: &str| {
        let case = "blast --set constants.n=1024 --ns-per-point 0.3 --json";
        json(&mut sandbox.solver(&format!("plan {case} {options}")))["prediction"].take()
    };
    let near = |found: &Value, expected: f64| assert!((number(found) / expected - 1.0).abs() < 0.03, "{found}");
    let computing = 0.3e-9 * 1024f64.powi(3);
    near(&plan("")["seconds_per_step"], computing);
    near(&plan("--ranks 2")["seconds_per_step"], computing / 2.0);
    let halo_bytes = 3.0 * 2.0 * 3.0 * 1030.0 * 1030.0 * 64.0;
    let slow = "--ranks 2 --bandwidth 0.1 --set grid.ranks=[1,1,2]";
    near(&plan(slow)["seconds_per_step"], halo_bytes / 0.1e9);
    near(&plan(&format!("{slow} --no-overlap"))["seconds_per_step"], halo_bytes / 0.1e9 + computing / 2.0);

    let [per_node, per_gpu] = ["--ranks 16 --devices-per-rank 4", "--ranks 64 --ranks-per-node 4"].map(plan);
    near(&per_node["seconds_per_step"], number(&per_gpu["seconds_per_step"]));
    let advice = |options| plan(&format!("--ranks 64 {options}"))["advice"].to_string();
    assert!(advice("--set grid.ranks=[1,1,64]").contains("would be faster") && advice("") == "[]");
    // The table ends at 4,096 devices, or where the efficiency falls below a tenth.
    let last =
        |n: u64| plan(&format!("--ranks 8 --set constants.n={n}"))["scaling"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(last(4096)["devices"], 4096);
    assert!((0.1..0.2).contains(&number(&last(1024)["efficiency"])));
}

#[test]
fn a_plan_knows_the_models_of_gpu_and_the_cost_of_the_whole_case() {
    let sandbox = Sandbox::new();
    let plan = |options: &str| json(&mut sandbox.solver(&format!("plan {options} --json")));
    let [a100, h100, gh200] =
        ["a100", "H100", "gh200"].map(|gpu| plan(&format!("blast --set constants.n=870 --gpu {gpu}")));
    assert_eq!([&a100, &h100, &gh200].map(|plan| plan["memory"]["fits"] == true), [false, false, true]);
    assert!([gh200, h100, a100].map(|plan| number(&plan["prediction"]["gpu_hours"])).is_sorted_by(|a, b| a < b));
    sandbox.solver("plan blast --gpu V100").fails(2, &["A100, H100, GH200"]);

    let fixed = plan("stirred.toml --ranks 2 --devices-per-rank 2")["prediction"].take();
    let expected = 10.0 * number(&fixed["seconds_per_step"]) * 4.0 / 3600.0;
    assert!((number(&fixed["gpu_hours"]) / expected - 1.0).abs() < 1e-12, "{fixed}");

    // Under `cfl` the estimate is the first step of a run, whether sound or diffusion limits that.
    for case in ["blast --set constants.n=60", "blast --set constants.n=60 --set mhd.viscosity=1", "taylor-green"] {
        let case = format!("{case} --set time.end=100");
        let files = "--set output={} --set output.snapshots=false --set output.checkpoints=false";
        sandbox.solver(&format!("{case} --set time.steps=1 {files} --devices cpu --output o --overwrite")).succeeds();
        let ratio = number(&plan(&case)["prediction"]["steps"]) * number(&sandbox.json("o/summary.json")["dt"]) / 100.0;
        assert!((ratio - 1.0).abs() < 0.02, "{case}: {ratio}");
    }
}

#[test]
fn the_splitting_table_compares_blocks_and_ranks_with_the_whole_and_with_separate_shares() {
    for workload in ["split-wave --points 40,40,40", "split-lj --points 5,5,5"] {
        let bench = format!("bench {workload} --threads 1 --json --devices {}", devices(1));
        let row = json(&mut Sandbox::new().mpirun(2, &bench))[0].take();
        assert!(row["ranks"] == 2 && row["blocks"] == 2, "{row}");
        let expected = number(&row["seconds_whole"]) / number(&row["seconds_per_step"]);
        assert!((number(&row["whole_over_ranks"]) / expected - 1.0).abs() < 1e-12, "{row}");
        assert!(
            ["whole_over_blocks", "ceiling_of_blocks", "ceiling_of_ranks"].iter().all(|key| number(&row[key]) > 0.0)
        );
    }
}

#[test]
fn a_plan_of_atoms_has_the_cut_and_the_ghosts_of_a_run() {
    let (sandbox, case) = (Sandbox::new(), "lj-melt --set constants.cells=12 --set time.steps=60");
    let plan = |options: &str| json(&mut sandbox.solver(&format!("plan {case} {options} --json")));
    let planned = plan("--ranks 4 --ranks-per-node 4 --devices-per-rank 2");
    let log = sandbox.mpirun(4, &format!("{case} --devices {} --threads 1 --output out", devices(2))).succeeds();
    let [nx, ny, nz] = [0, 1, 2].map(|axis| &planned["layout"]["rank_grid"][axis]);
    log.logged(&[&format!("{nx} x {ny} x {nz} ranks, 8 block(s)")]);
    let summary = sandbox.json("out/summary.json");
    let ratio = number(&summary["statistics"]["ghosts"][0]) / number(&planned["layout"]["ghosts_per_block"]);
    assert!((ratio - 1.0).abs() < 0.1, "{planned} {summary}");

    let [fast, slow] = [50.0, 0.1].map(|rate| plan(&format!("--ranks 8 --bandwidth {rate}"))["prediction"].take());
    assert!(number(&slow["efficiency"]) < number(&fast["efficiency"]) && plan("")["prediction"]["efficiency"] == 1.0);
}

#[test]
fn a_plan_names_the_cut_that_a_run_takes() {
    let (sandbox, case) = (Sandbox::new(), "stirred.toml --set grid.points=[7,31,7]");
    let planned = json(&mut sandbox.solver(&format!("plan {case} --ranks 4 --ranks-per-node 4 --json")));
    sandbox.mpirun(4, &format!("{case} --devices {} --output out", devices(1))).succeeds();
    assert_eq!(planned["layout"]["rank_grid"], serde_json::json!([1, 4, 1]));
    assert_eq!(planned["layout"]["rank_grid"], sandbox.json("out/summary.json")["layout"]["rank_grid"]);
}

#[test]
#[ignore = "needs root, network namespaces and Open MPI"]
fn two_hosts_on_a_slow_link_give_the_same_bits_and_are_measured() {
    let sandbox = Sandbox::new();
    let linked = |arguments: &str| {
        let mut command = sandbox.command(concat!(env!("CARGO_MANIFEST_DIR"), "/launch/slow-link.sh"));
        command.args(["200mbit", &binary()]).args(arguments.split_whitespace()).args(["--devices=cpu", "--threads=1"]);
        command
    };
    sandbox.solver("stirred.toml --devices cpu --output near").succeeds();
    linked("stirred.toml --output far").succeeds().logged(&["2 ranks on 2 hosts"]);
    assert!(sandbox.files("near/snapshots") == sandbox.files("far/snapshots"));
    assert_eq!(sandbox.read("near/series.csv"), sandbox.read("far/series.csv"));

    // No load on the machine can make the link faster than its limit.
    let assumed = json(&mut linked("plan stirred.toml --ranks 2 --measure --json"))["prediction"]["assumptions"].take();
    assert!(number(&assumed["bytes_per_second_per_card"]) < 200e6 / 8.0 * 1.05 && assumed["nominal_rate"] == false);
}
