//! Sources are carried accurately under default settings, or refused with what would carry them.

use super::traces;
use crate::common::{Run, Sandbox};
use crate::support::{after, assert_refused, devices, try_on, with};
use slabwise::Case;
use slabwise::ndarray::{Array2, s};
use std::f64::consts::PI;

/// A shot with ten points per peak wavelength, whose step a fast corner keeps short.
const SHOT: &str = r#"
physics = "wave"
grid = { points = [301, 41], spacing = 15 }
boundary = { x = "absorbing", y = "absorbing" }
time.end = 2
[wave]
speed = "if(x > 4400, 4700, 1500)"
sources = [{ position = [300, 300], ricker = 10 }]
receivers = { points = [[2300, 300]], interval = 0.004 }
"#;

fn shot(settings: &[(&str, &str)]) -> Case {
    with(Case::from_toml(SHOT).unwrap(), settings)
}

/// The shot along a line of one speed.
fn line(signal: &str) -> Case {
    let text = format!(
        "physics = 'wave'\ngrid = {{ points = [201], spacing = 15 }}\nboundary.x = 'absorbing'\ntime.end = 2
         [wave]\nspeed = 1500\nsources = [{{ position = [300], {signal} }}]\nreceivers.points = [[2300]]"
    );
    Case::from_toml(&text).unwrap()
}

/// The relative L2 error of the first trace, up to the time 2.
fn error(case: &Case, exact: impl Fn(f64) -> f64) -> f64 {
    let dt = after(case, 1).time();
    let (times, found): (_, Array2<f64>) = traces(case, (2.0 / dt).round() as u64);
    let pairs = times.iter().zip(found.slice(s![.., 0])).map(|(&time, found)| (exact(time), found));
    let (miss, norm) = pairs.fold((0.0, 0.0), |(miss, norm), (a, b)| (miss + (a - b).powi(2), norm + a * a));
    f64::sqrt(miss / norm)
}

/// The field of a Ricker source at the receiver of [`line`].
fn on_line(frequency: f64) -> impl Fn(f64) -> f64 {
    move |time| {
        let late = time - 1.5 / frequency - 2000.0 / 1500.0;
        late * (-(PI * frequency * late).powi(2)).exp() / 3000.0
    }
}

/// The value that a refusal advises for `key`.
fn advised(case: &Case, key: &str) -> String {
    let message = try_on(case, &devices()).unwrap_err().to_string();
    let rest = message.split_once(&format!("{key} = ")).unwrap_or_else(|| panic!("{message}")).1;
    rest.split([' ', ',', ';']).next().unwrap().into()
}

#[test]
fn a_default_shot_has_order_8_the_exact_traces_and_its_interval() {
    let (times, found) = traces(&shot(&[]), 100);
    assert_eq!(found, traces(&shot(&[("wave.order", "8")]), 100).1);
    assert!(times.len() > 10 && (0..).zip(&times).all(|(n, time)| (time - 0.004 * f64::from(n)).abs() < 1e-15));

    let ricker = |late: f64| (1.0 - 2.0 * (10.0 * PI * late).powi(2)) * (-(10.0 * PI * late).powi(2)).exp();
    let green = |time: f64| {
        let tail = (0..400).map(|n| 0.005 * ricker(time - 0.15 - (0.005 * (f64::from(n) + 0.5)).cosh() * 4.0 / 3.0));
        tail.sum::<f64>() / (2.0 * PI * 1500.0 * 1500.0)
    };
    let error = error(&shot(&[]), green);
    assert!(error < 0.025, "{error}");
}

#[test]
fn the_default_step_is_short_enough_where_the_speed_is_uniform() {
    let fitted = error(&line("ricker = 10"), on_line(10.0));
    let unfitted = error(&with(line("ricker = 10"), &[("wave.max_dispersion", "false")]), on_line(10.0));
    assert!(fitted < 0.02 && unfitted > 0.2, "{fitted} {unfitted}");
}

#[test]
fn the_advised_spacing_and_step_carry_a_refused_source() {
    for (order, frequency) in [("2", 10.0), ("4", 10.0), ("8", 25.0)] {
        let case = with(line(&format!("ricker = {frequency}")), &[("wave.order", order)]);
        assert_refused(try_on(&case, &devices()), &["wave.sources[0]: the grid", "points per wavelength"]);
        let (spacing, dt) = (advised(&case, "grid.spacing"), advised(&case, "time.dt"));
        let points = (3000.0 / spacing.parse::<f64>().unwrap()).round();
        let finer = with(case, &[("grid", &format!("{{ points = [{points}], spacing = {spacing} }}"))]);
        for case in [finer.clone(), with(finer, &[("time.dt", &dt)])] {
            let error = error(&case, on_line(frequency));
            assert!(error < 0.03, "order {order}: {error}");
        }
    }
    let hasty = with(line("ricker = 10"), &[("time.dt", "0.005")]);
    assert_refused(try_on(&hasty, &devices()), &["wave.sources[0]: the step", "steps per period"]);
    let dt = advised(&hasty, "time.dt");
    assert!(error(&with(hasty, &[("time.dt", &dt)]), on_line(10.0)) < 0.02);
    assert_refused(try_on(&shot(&[("wave.order", "2")]), &devices()), &["at the speed 1500", "wave.order = 8"]);
}

#[test]
fn formulas_and_files_are_judged_by_their_spectra() {
    let sandbox = Sandbox::new();
    let file = |name: &str, value: &dyn Fn(f64) -> f64| {
        sandbox.write(name, &(0..4000).map(|n| format!("{}\n", value(1e-4 * f64::from(n)))).collect::<String>());
        format!("file = {:?}, interval = 1e-4", sandbox.path(name))
    };
    let formula = |text: &str| format!("formula = '{text}'");
    for signal in [
        formula("sin(2 * pi * 40 * t)"),
        // Steps of 0.004, and samples at a quarter of a spacing's time, alias these to a slow wave.
        formula("sin(2 * pi * 255 * t)"),
        formula("sin(2 * pi * 4005 * t)"),
        formula("exp(-((t - 0.1013) / 1e-4)^2)"),
        formula("t < 0.01"),
        "ricker = { frequency = 10, delay = 0 }".into(),
        file("spike.txt", &|time| f64::from((time - 0.1013).abs() < 1e-5)),
        file("shrill.txt", &|time| (2.0 * PI * 60.0 * time).sin()),
    ] {
        assert_refused(try_on(&line(&signal), &devices()), &["cannot carry this source"]);
    }
    for signal in [
        formula("sin(2 * pi * 12 * t) * (t < 0.25)"),
        formula("sin(90 * t)"),
        formula("sin(pi * 8 * t^2)"),
        formula("1"),
        formula("0"),
        formula("exp(-((t - 2.9) / 0.05)^2)"),
        formula("exp(-((t - 2.1) / 0.05)^2)"),
        "ricker = { frequency = 10, delay = 0.1 }".into(),
        "ricker = 100, amplitude = 0".into(),
        file("smooth.txt", &|time| (-((time - 0.2) / 0.03).powi(2)).exp()),
    ] {
        try_on(&line(&signal), &devices()).unwrap_or_else(|error| panic!("{signal}: {error}"));
    }
}

#[test]
fn order_2_passes_at_the_step_that_makes_it_exact_along_a_line() {
    let exact = with(line("ricker = 5"), &[("wave.order", "2"), ("time.dt", "0.01")]);
    assert!(error(&exact, on_line(5.0)) < 0.05);
    assert_refused(try_on(&with(exact, &[("wave.order", "2"), ("time.dt", "0.002")]), &devices()), &["the grid"]);
}

#[test]
fn a_refused_source_leaves_no_files() {
    let sandbox = Sandbox::new();
    sandbox.write("case.toml", SHOT);
    let arguments = format!("case.toml --output out --set wave.order=2 --devices {}", crate::common::devices(1));
    sandbox.solver(&arguments).fails(2, &["wave.sources[0]", "grid.spacing = "]);
    assert!(!sandbox.path("out").exists());
}
