//! The length of a step, and the old time level that goes with it.

use crate::common::{Run, Sandbox, devices};
use crate::support::{after, assert_refused, largest_difference, try_on, whole, with};
use slabwise::ndarray::Array3;
use slabwise::{Case, Simulation};
use std::f64::consts::TAU;

/// `u = sin(x - 2t)`, with little error in space.
const TRAVELLING: &str = "physics = 'wave'\ngrid.points = [64]\nwave = { speed = 2, order = 8 }
                          initial = { u = 'sin(x)', velocity = '-2 * cos(x)' }\ntime = { dt = 0.01, end = 1 }";

fn travelling(settings: &[(&str, &str)]) -> Case {
    with(Case::from_toml(TRAVELLING).unwrap(), settings)
}

fn error(simulation: &Simulation, time: f64) -> f64 {
    let exact = Array3::from_shape_fn((1, 1, 64), |(.., i)| (TAU * i as f64 / 64.0 - 2.0 * time).sin());
    largest_difference(&whole(simulation, "u"), &exact)
}

#[test]
fn a_start_from_a_velocity_and_a_change_of_step_are_of_second_order() {
    let [coarse, fine] = [1, 2].map(|n| {
        let mut simulation = after(&travelling(&[("time.dt", &format!("0.02 / {n}"))]), 25 * n);
        simulation.set_parameter("time.dt", &format!("0.005 / {n}")).unwrap();
        simulation.step(100 * n).unwrap();
        assert!((simulation.time() - 1.0).abs() < 1e-14);
        error(&simulation, 1.0)
    });
    assert!((1.9..2.1).contains(&(coarse / fine).log2()), "{coarse:e} {fine:e}");
}

#[test]
fn a_start_from_a_velocity_feels_a_source_that_is_already_on() {
    let on = [("initial", "{ velocity = 0 }"), ("wave.sources", "[{ position = [1], formula = '1' }]")];
    let integral = after(&travelling(&on), 20).reduce("u").unwrap().sum * TAU / 64.0;
    let still = after(&travelling(&on), 0).read_field("u_previous", .., .., ..).unwrap().sum() * TAU / 64.0;
    // Both are t² / 2, times the sum of the source's weights.
    assert!((integral / still / 400.0 - 1.0).abs() < 1e-10, "{integral} {still}");
}

#[test]
fn another_run_goes_on_with_another_step() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", TRAVELLING);
    sandbox.solver(&format!("case.toml --output first --set grid.points=[48] --devices {}", devices(1))).succeeds();
    for from in ["first", "first/snapshots/step-000000100.h5"] {
        let initial = format!("{{ from = {:?} }}", sandbox.path(from));
        let simulation = after(&travelling(&[("initial", &initial), ("time.dt", "0.004")]), 250);
        assert!(error(&simulation, 2.0) < 1e-4, "{from}: {:e}", error(&simulation, 2.0));
    }
}

#[test]
fn a_chosen_step_divides_the_end_and_a_fixed_one_passes_it() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", TRAVELLING);
    let ends_at = |options: &str| {
        sandbox.solver(&format!("case.toml --output out --devices {} {options}", devices(1))).succeeds();
        let summary = sandbox.json("out/summary.json");
        (summary["steps"].as_u64().unwrap(), summary["time"].as_f64().unwrap())
    };
    // cfl asks for steps of 0.5 h / 2 = 0.02454.
    assert_eq!(ends_at("--set time={cfl=0.5,end=1}"), (41, 1.0));
    assert_eq!(ends_at("--set time={cfl=0.5,end=2} --resume"), (82, 2.0));
    assert_eq!(ends_at("--set time={cfl=0.5,end=2.1} --resume"), (87, 2.1));
    // The start from a velocity leaves a relative error of up to (ω dt)² / 6.
    assert!((sandbox.column("out", "u_rms").last().unwrap() / 0.5f64.sqrt() - 1.0).abs() < 4e-4);
    assert_eq!(ends_at("--set time={dt=0.03125,end=0.1} --overwrite"), (4, 0.125));
}

#[test]
fn a_step_at_the_limit_is_taken_and_a_longer_one_is_refused() {
    let plane = |speed: &str, dt: &str| {
        let text = format!(
            "physics = 'wave'\ngrid = {{ points = [9, 9], spacing = 1 }}\nwave = {{ speed = {speed}, order = 2 }}\ntime = {{ dt = {dt}, steps = 1 }}"
        );
        try_on(&Case::from_toml(&text)?, &devices(1))
    };
    for speed in ["1", "'if(x > 4, 1, 0.5)'"] {
        for dt in ["'1 / sqrt(2)'", "0.7071067811865476"] {
            plane(speed, dt).unwrap().step(3).unwrap();
        }
        assert_refused(plane(speed, "0.7071068"), &["time.dt", "stability limit 0.70710678118654"]);
    }
    assert_refused(plane("'x - 1'", "0.01"), &["wave.speed", "positive", "-1"]);
    assert_refused(plane("0", "0.01"), &["wave.speed", "positive"]);
}

#[test]
fn a_step_that_only_a_lower_order_allows_is_refused_with_that_order() {
    let text = "physics = 'wave'\ngrid = { points = [9, 9], spacing = 1 }\ntime = { dt = 0.7, steps = 1 }";
    assert_refused(Case::from_toml(text), &["time.dt", "for order 8", "wave.order = 2"]);
}

#[test]
fn an_overflow_is_found_with_its_place() {
    for (points, origin) in [("[40]", "[0]"), ("[40,9]", "[0,0]"), ("[40,9,9]", "[0,0,0]")] {
        let sandbox = Sandbox::new();
        sandbox.write("case.toml", TRAVELLING);
        let huge =
            "--set precision=f32 --set initial={u=0,u_previous='-3e38*(abs(x-pi)<0.01)'} --set output.series=false";
        // Without a source the energy is watched, and overflows before the field does.
        let silent = format!("--set wave.sources={{position={origin},formula='0'}}");
        let arguments = format!(
            "case.toml --set grid.points={points} {huge} {silent} --set time={{dt=1e-9,steps=2}} --devices {}",
            devices(1)
        );
        sandbox.solver(&arguments).fails(3, &["step 2: u is not finite at index [20"]);
    }
}
