//! The public interface of a simulation.

use crate::support::{FIELDS, after, assert_refused, devices, distance, mhd, start, try_on, whole, with};
use slabwise::ndarray::{Array3, s};
use slabwise::{Case, ErrorKind};

fn flow() -> Case {
    mhd(&[
        ("constants.nu", "0.02"),
        ("grid.points", "[13, 11, 29]"),
        ("mhd.viscosity", "nu"),
        ("initial", "{ lnrho = '0.1 * noise()', ux = '0.2 * sin(z)', ay = '0.1 * cos(x)' }"),
    ])
}

#[test]
fn a_box_reads_back_as_written_across_blocks() {
    let values = Array3::from_shape_fn((24, 3, 5), |(k, j, i)| (i + 10 * j + 100 * k) as f64);
    for blocks in [1, 3] {
        let device = devices().replace("gpu", "0").split(',').next().unwrap().to_owned();
        let mut simulation = try_on(&flow(), &vec![device; blocks].join(",")).unwrap();
        let mut expected = whole(&simulation, "ux");
        expected.slice_mut(s![2..26, 8.., ..5]).assign(&values);
        simulation.write_field("ux", ..5, 8.., 2..=25, values.view()).unwrap();
        assert_eq!(whole(&simulation, "ux"), expected);
        assert_eq!(simulation.read_field("ux", 3..7, 9..10, 1..).unwrap(), expected.slice(s![1.., 9..10, 3..7]));
    }
}

#[test]
fn written_fields_step_as_initial_ones_do() {
    let (source, mut copy) = (start(&flow()), start(&with(flow(), &[("initial", "{}")])));
    copy.reduce("b").unwrap();
    for field in FIELDS {
        // The same values, with x slowest in memory.
        let transposed = whole(&source, field).t().as_standard_layout().into_owned();
        copy.write_field(field, .., .., .., transposed.t()).unwrap();
    }
    copy.step(5).unwrap();
    assert_eq!(distance(&copy, &after(&flow(), 5), &FIELDS), 0.0);
}

#[test]
fn looking_never_changes_the_steps() {
    let (unbroken, mut watched) = (after(&flow(), 12), start(&flow()));
    for steps in [1, 0, 9, 2] {
        watched.step(steps).unwrap();
        watched.reduce("u").unwrap();
    }
    assert_eq!((watched.steps(), watched.time()), (12, unbroken.time()));
    assert_eq!(distance(&watched, &unbroken, &FIELDS), 0.0);
}

#[test]
fn a_changed_parameter_holds_from_the_next_step() {
    // A shear wave decays as exp(-nu k^2 t).
    let shear = [("constants.nu", "0.1"), ("grid.points", "[64]"), ("mhd", "{ entropy = false, viscosity = 'nu' }")];
    let mut simulation = after(&with(mhd(&shear), &[("initial.uy", "sin(x)"), ("time.dt", "0.005")]), 100);
    simulation.set_parameter("constants.nu", "0.4").unwrap();
    simulation.set_parameter("time.dt", "0.0025").unwrap();
    simulation.step(100).unwrap();
    assert!((simulation.time() - 0.75).abs() < 1e-15);
    assert!((simulation.reduce("uy").unwrap().max - f64::exp(-0.1 * 0.5 - 0.4 * 0.25)).abs() < 1e-9);
}

#[test]
fn what_shapes_a_simulation_cannot_change() {
    let mut simulation = start(&flow());
    let changes = [
        ("mhd.upwind", "true"),
        ("mhd.imposed_field", "[1, 0, 0]"),
        ("grid.size", "3"),
        ("precision", "f32"),
        ("time.dt", "0.01"),
        ("initial.ux", "1"),
    ];
    for (key, value) in changes {
        assert_refused(simulation.set_parameter(key, value), &[key, "cannot change"]);
    }
    assert_refused(simulation.set_parameter("mhd.viscosity", "-1"), &["mhd.viscosity", "not negative"]);
    simulation.step(3).unwrap();
    assert_eq!(distance(&simulation, &after(&flow(), 3), &FIELDS), 0.0);
}

fn wave() -> Case {
    let text = "physics = 'wave'\nconstants.c = 1\ngrid = { points = [32], spacing = 1 }\ninitial.u = 'noise()'\n\
                wave = { speed = 'sqrt(c + x / 32)', receivers.points = [[3]] }\ntime = { dt = 0.1, steps = 1 }";
    Case::from_toml(text).unwrap()
}

#[test]
fn a_value_that_only_the_fields_refuse_changes_nothing() {
    let unbroken = after(&wave(), 9);
    for (key, value, phrase) in
        [("time.dt", "5", "stability"), ("constants.c", "0", "positive"), ("constants.c", "-1", "not finite")]
    {
        let mut simulation = after(&wave(), 3);
        assert_refused(simulation.set_parameter(key, value), &[phrase]);
        simulation.step(6).unwrap();
        assert_eq!((simulation.time(), distance(&simulation, &unbroken, &["u", "speed"])), (unbroken.time(), 0.0));
    }
}

#[test]
fn receivers_can_move_but_keep_their_number() {
    let mut simulation = after(&wave(), 3);
    let result = simulation.set_parameter("wave.receivers.points", "[[3], [5]]");
    assert_eq!(simulation.take_traces().1.dim(), (4, 1));
    assert_refused(result, &["number of receivers"]);
    simulation.set_parameter("wave.receivers.points", "[[5]]").unwrap();
    simulation.step(1).unwrap();
    assert_eq!(simulation.take_traces().1[[0, 0]], whole(&simulation, "u")[[0, 0, 5]]);
}

#[test]
fn reductions_follow_their_definitions() {
    let mut simulation = after(&flow(), 2);
    let values = whole(&simulation, "lnrho");
    let found = simulation.reduce("lnrho").unwrap();
    assert_eq!((found.min, found.max), values.fold((1.0, -1.0), |(min, max), &v| (v.min(min), v.max(max))));
    assert!((found.sum - values.sum()).abs() < 1e-12);
    assert!((found.rms - values.pow2().mean().unwrap().sqrt()).abs() < 1e-14);
    assert!((found.rms_exp - values.exp().pow2().mean().unwrap().sqrt()).abs() < 1e-14);

    let mut uniform = start(&mhd(&[("mhd.imposed_field", "[3, 0, 4]")]));
    assert_eq!(uniform.reduce("b").unwrap().rms, 5.0);
    uniform.set_parameter("mhd.imposed_field", "[0, 2, 0]").unwrap();
    assert_eq!(uniform.reduce("b").unwrap().max, 2.0);
}

#[test]
fn bad_requests_are_named_and_change_nothing() {
    let mut simulation = start(&flow());
    assert_refused(simulation.read_field("lnrh", .., .., ..), &["`lnrh`", "`lnrho`"]);
    assert_refused(simulation.read_field("ux", .., 4..12, ..), &["4..12 along y", "0..11"]);
    assert_refused(simulation.read_field("ux", 3..3, .., ..), &["along x is empty"]);
    assert_refused(simulation.reduce("j"), &["`j`"]);
    let mut values = Array3::ones((29, 11, 13));
    assert_refused(simulation.write_field("ux", .., .., .., values.t()), &["[13, 11, 29]", "[29, 11, 13]"]);
    values[[28, 2, 1]] = f64::NAN;
    assert_refused(simulation.write_field("ux", .., .., .., values.view()), &["ux", "NaN", "[1, 2, 28]"]);
    assert_eq!(distance(&simulation, &start(&flow()), &FIELDS), 0.0);
    assert_refused(try_on(&flow(), "tpu"), &["devices", "`tpu`"]);
}

#[test]
fn the_temperature_on_a_face_is_not_taken_for_the_time() {
    let text = "physics = 'flow'\ngrid.points = [16]\ntime.steps = 1\n\
                boundary.x = [{ kind = 'inflow', rho = '1 + T' }, 'outflow']";
    assert_refused(Case::from_toml(text), &["unknown name `T`"]);
}

#[test]
fn a_failed_solution_is_an_error_of_its_own_kind() {
    let mut simulation = start(&with(flow(), &[("time.dt", "50")]));
    let error = simulation.step(1000).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Solution, "{error}");
    assert!(simulation.steps() < 20 && simulation.step(1).is_err());
}
