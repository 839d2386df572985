//! What a resumed run may change, and what it may not.

use super::{field, on, sandbox};
use crate::common::Run;
use serde_json::json;
use slabwise::{Case, Communicator, Options, Simulation};

#[test]
fn coefficients_and_steps_change_as_they_do_in_a_running_simulation() {
    for (pace, first, second) in [("time.dt", "0.005", "0.003"), ("time.cfl", "0.1", "0.2")] {
        let sandbox = sandbox();
        let case = |value: &str| format!("stirred.toml --set {pace}={value} --output out --resume");
        on(&sandbox, (1, 1), &case(first)).succeeds();
        on(&sandbox, (1, 2), &format!("{} --set mhd.viscosity=0.5 --set time.steps=17", case(second))).succeeds();

        let (mut case, mut options) = (Case::read(sandbox.path("stirred.toml")).unwrap(), Options::default());
        options.devices = crate::common::devices(1);
        case.set(pace, first).unwrap();
        let mut simulation = Simulation::new(&case, &Communicator::single(), &options).unwrap();
        simulation.step(10).unwrap();
        simulation.set_parameter(pace, second).unwrap();
        simulation.set_parameter("mhd.viscosity", "0.5").unwrap();
        simulation.step(7).unwrap();
        assert_eq!(sandbox.json("out/summary.json")["time"], simulation.time());
        assert_eq!(
            field(&sandbox, "out", 17, "uy"),
            simulation.read_field("uy", .., .., ..).unwrap().as_slice().unwrap()
        );
    }
}

#[test]
fn the_summary_records_the_changes_of_every_job() {
    let sandbox = sandbox();
    let case = "stirred.toml --output out --resume";
    on(&sandbox, (1, 1), case).succeeds();
    on(&sandbox, (1, 2), &format!("{case} --set time.steps=20 --set mhd.resistivity=0.1")).succeeds();
    on(&sandbox, (1, 2), &format!("{case} --set time.steps=30 --set mhd.resistivity=0.1")).succeeds();
    let summary = sandbox.json("out/summary.json");
    assert_eq!(summary["resumed"]["step"], 20);
    let expected = json!([
        { "step": 10, "key": "mhd.resistivity", "from": 0.03, "to": 0.1 },
        { "step": 10, "key": "time.steps", "from": 10, "to": 20 },
        { "step": 10, "key": "layout.blocks", "from": 1, "to": 2 },
        { "step": 20, "key": "time.steps", "from": 20, "to": 30 },
    ]);
    assert_eq!(summary["changes"], expected);
    assert!(sandbox.read("out/case.toml").contains("resistivity = 0.1\n"));
}

#[test]
fn outputs_can_come_and_go_and_no_row_is_lost() {
    let sandbox = sandbox();
    on(&sandbox, (1, 1), "busy.toml --output out").succeeds();
    let probes = sandbox.read("out/probes.csv");
    let changes = "--set time.steps=50 --set output.series.steps=5 --set output.probes.fields=['rho'] \
                   --set output.streams={late={steps=6,stride=2}}";
    on(&sandbox, (1, 1), &format!("busy.toml {changes} --output out --resume")).succeeds();
    assert!(sandbox.column("out", "step").ends_with(&[36.0, 39.0, 45.0, 50.0]));
    assert_eq!(sandbox.read("out/previous-1/probes.csv"), probes);
    assert!(sandbox.read("out/probes.csv").starts_with("step,time,probe,x,y,z,rho\n44,"));
    assert_eq!(sandbox.read("out/streams/late/late.xdmf").matches("<Time ").count(), 3);
    assert_eq!(sandbox.read("out/streams/movie/movie.xdmf").matches("<Time ").count(), 7);
}

#[test]
fn any_other_change_is_refused_with_its_key_and_both_values() {
    let sandbox = sandbox();
    sandbox.solver("stirred.toml --output out").succeeds();
    let before = sandbox.files("out");
    for (change, phrase) in [
        ("grid.points=[11,7,38]", "grid.points is [11,7,38], but the checkpoint has [11,7,37]"),
        ("grid.origin=1", "grid.origin is [1.0,1.0,1.0], but the checkpoint has [0.0,0.0,0.0]"),
        ("precision=f32", r#"precision is "f32", but the checkpoint has "f64""#),
        ("mhd.magnetic=false", "mhd.magnetic is false, but the checkpoint has true"),
        ("mhd.upwind=true", "mhd.upwind is true, but the checkpoint has false"),
        ("initial.ux={file='u.npy'}", "u.npy\", but the checkpoint has none"),
        ("initial.from=out", "out\", but the checkpoint has none"),
        ("initial={from='out'}", "initial.ux is not given, but the checkpoint has"),
        ("initial.ux=1", r#"initial.ux is 1.0, but the checkpoint has "0.2 * cos(y + z)"#),
    ] {
        let arguments = format!("stirred.toml --set time.steps=20 --set {change} --output out --resume");
        sandbox.solver(&arguments).fails(2, &[phrase, "initial.from"]);
    }
    sandbox.solver("stirred.toml --output out --resume --overwrite").fails(2, &["--resume", "--overwrite"]);
    sandbox.solver("--output out --resume").fails(2, &["--resume needs the case"]);
    assert!(sandbox.files("out") == before);
}
