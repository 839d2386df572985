//! Case files of AMOEBA, and the tools that take them.

use super::{ALONE, BOX, largest_difference, sandbox, solver};
use crate::common::{LAUNCHER_SETTINGS, Run, devices};
use serde_json::Value;

#[test]
fn the_series_adds_up_and_the_resolved_case_repeats_it_on_another_layout() {
    let sandbox = sandbox();
    sandbox.write("box.toml", &format!("{BOX}temperature = 350\nminimize = {{ gradient = 0.01, iterations = 3 }}"));
    solver(&sandbox, ALONE, "box.toml --set time={dt=0.25,end=2}").succeeds();
    let column = |name: &str| sandbox.column("out/box", name);
    let sum = |names: &[&str]| (0..5).map(|row| names.iter().map(|name| column(name)[row]).sum()).collect::<Vec<f64>>();
    let terms = ["bond", "angle", "urey_bradley", "vdw", "multipole", "polarization"];
    assert_eq!(column("time"), [0.0, 0.5, 1.0, 1.5, 2.0]);
    assert!(largest_difference(&sum(&terms), &column("potential")) < 1e-9);
    assert!(largest_difference(&sum(&["kinetic", "potential"]), &column("total")) < 1e-9);
    assert!((column("kinetic")[0] - 0.5 * 240.0 * 1.987_204_258_6e-3 * 350.0).abs() < 1e-9);
    assert!((column("density")[0] - 0.997).abs() < 1e-3 && column("dipole_iterations")[1] > 1.0);
    let summary = sandbox.json("out/box/summary.json");
    let [pace, seconds] = ["ns_per_day", "seconds_per_step"].map(|key| summary[key].as_f64().unwrap());
    assert!((pace * seconds / 0.0216 - 1.0).abs() < 1e-9 && summary["minimization"]["iterations"] == 3, "{summary}");
    let mean = column("dipole_iterations")[1..].iter().sum::<f64>() / 4.0;
    assert_eq!(summary["dipole_iterations_per_step"], mean);

    solver(&sandbox, (3, 1), "out/box/case.toml --output again").succeeds();
    assert_eq!(sandbox.read("again/case.toml"), sandbox.read("out/box/case.toml"));
    for name in ["total", "pressure", "conserved"] {
        assert!(largest_difference(&sandbox.column("again", name), &column(name)) < 1e-5, "{name}");
    }
    sandbox.solver("report out/box").succeeds();
    let page = sandbox.read("out/box/report.html");
    assert!(["polarization", "Nanoseconds per day", "amoeba in f64"].iter().all(|phrase| page.contains(phrase)));
}

#[test]
fn copies_of_a_cell_have_its_energy_each() {
    let sandbox = sandbox();
    sandbox.write("trimer.key", "a-axis 10\ncutoff 4\newald\npme-grid 20 20 20\npolar-eps 0.0000000001");
    let case = "physics = 'amoeba'\ntime.steps = 0\n[amoeba]\nxyz = '../trimer.xyz'\nparameters = '../water.prm'";
    sandbox.write("cases/tiled.toml", case);
    let [one, six] = ["[1,1,1]", "[2,1,3]"].map(|copies| {
        solver(&sandbox, ALONE, &format!("cases/tiled.toml --set amoeba.replicate={copies} --overwrite")).succeeds();
        ["potential", "pressure"].map(|name| sandbox.column("out/tiled", name)[0])
    });
    assert!((six[0] - 6.0 * one[0]).abs() < 1e-8 && (six[1] - one[1]).abs() < 1e-6, "{one:?} {six:?}");
}

#[test]
fn plan_scale_and_bench_take_amoeba() {
    let sandbox = sandbox();
    let plan = sandbox.solver("plan amoeba-water --set amoeba.water=1e9 --ranks 64 --json").succeeds().stdout;
    let plan: Value = serde_json::from_str(&plan).unwrap();
    assert!(plan["atoms"] == 3_000_000_000u64 && !sandbox.path("out").exists(), "{plan}");

    let study = format!("scale box.toml --weak --ranks 1,2 --steps 2 --repeats 1 --devices {}", devices(1));
    sandbox.solver(&study).envs(LAUNCHER_SETTINGS).succeeds();
    assert_eq!(sandbox.column_of("out/box-weak/scaling.csv", "points"), [81.0, 162.0]);

    sandbox.write("trimer.key", "parameters water\na-axis 19");
    let rows = solver(&sandbox, ALONE, "bench amoeba-dhfr-f64 amoeba-water . --points 6,1,1 --json").succeeds().stdout;
    let rows: Value = serde_json::from_str(&rows).unwrap();
    for (row, atoms, precision) in [(&rows[0], 9, "f64"), (&rows[1], 18, "mixed")] {
        assert!(row["size"][0] == atoms && row["precision"] == precision, "{row}");
        assert!(
            ["ns_per_day", "dipole_iterations_per_step", "bytes_per_atom"]
                .iter()
                .all(|key| row[key].as_f64() > Some(0.0))
        );
    }
}
