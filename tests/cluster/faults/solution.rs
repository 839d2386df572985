//! A solution that fails is caught at once, and single precision is no reason to fail.

use crate::common::{Run, Sandbox, devices};

#[test]
fn a_blow_up_names_its_step_field_and_place_and_writes_no_bad_snapshot() {
    let sandbox = Sandbox::new();
    let unstable = |snapshots: &str, blocks: usize| {
        let output = format!("--set output.series=false --set output.snapshots={snapshots} --overwrite");
        format!("stirred.toml --set time.dt=0.6 --set time.steps=1000000 {output} --devices {}", devices(blocks))
    };
    let summary = || sandbox.json("out/stirred/summary.json");

    sandbox.solver(&unstable("{steps=1}", 1)).fails(3, &["is not finite at index ["]);
    let (message, failed_at) = (summary()["error"].as_str().unwrap().to_owned(), summary()["steps"].as_u64().unwrap());
    assert!(message.starts_with(&format!("step {failed_at}: ")), "{message}");
    let snapshots = sandbox.files("out/stirred/snapshots");
    assert_eq!(snapshots.len() as u64, failed_at);
    assert_eq!(sandbox.read("out/stirred/run.xdmf").matches("<Time ").count() as u64, failed_at);
    for name in snapshots.keys() {
        let file = hdf5_metno::File::open(sandbox.path("out/stirred/snapshots").join(name)).unwrap();
        for dataset in file.datasets().unwrap() {
            assert!(dataset.read_raw::<f64>().unwrap().iter().all(|value| value.is_finite()), "{name}");
        }
    }

    // With no output to make it look, and on another layout, the run finds the same point.
    sandbox.mpirun(3, &unstable("{}", 2)).fails(3, &[&message]);
    assert_eq!(summary()["status"], "failed");
    assert_eq!(summary()["steps"], failed_at);
    assert_eq!(summary()["time"], failed_at as f64 * 0.6);
    assert!(sandbox.files("out/stirred/snapshots").is_empty());
}

#[test]
fn the_clock_of_a_single_precision_run_reaches_every_output_time() {
    let sandbox = Sandbox::new();
    let time = "--set time.dt=1e-4 --set time.steps=1000000 --set time.end=3 --set output.series={time=0.1}";
    let case = format!("stirred.toml --set precision=f32 --set grid.points=[8] {time} --set output.snapshots=false");
    sandbox.solver(&format!("{case} --devices {}", devices(1))).succeeds();
    let steps: Vec<_> = (0..=30).map(|row| 1000.0 * f64::from(row)).collect();
    assert_eq!(sandbox.column("out/stirred", "step"), steps);
    assert_eq!(sandbox.column("out/stirred", "time").last(), Some(&3.0));
}

#[test]
fn single_precision_follows_double_through_a_blast() {
    let sandbox = Sandbox::new();
    for precision in ["f64", "f32"] {
        let case = format!("blast --set grid.points=[64,64] --set grid.origin=-0.5 --set precision={precision}");
        sandbox.solver(&format!("{case} --output {precision} --devices {}", devices(1))).succeeds();
    }
    let last = |folder, name| *sandbox.column(folder, name).last().unwrap();
    assert!(last("f64", "u_max") > 0.5, "the blast must be violent");
    for name in ["u_max", "lnrho_min", "kinetic_energy", "magnetic_energy", "thermal_energy"] {
        let (single, double) = (last("f32", name), last("f64", name));
        assert!((single / double - 1.0).abs() < 1e-4, "{name}: {single} against {double}");
    }
}
