//! The method against exact solutions: its orders, and the limits that it must meet.

use crate::support::{FIELDS, after, distance, mhd, start, with};
use slabwise::Case;

/// The error after `steps` of a case whose formulas are the solution at the time `t`.
fn error(case: &Case, end: f64, steps: u64, fields: &[&str]) -> f64 {
    let computed = after(&with(case.clone(), &[("time.dt", &format!("{end} / {steps}"))]), steps);
    distance(&computed, &start(&with(case.clone(), &[("constants.t", &end.to_string())])), fields)
}

/// Each error comes from half the spacing, or half the step, of the one before.
#[track_caller]
fn assert_order(what: &str, errors: &[f64], expected: f64) {
    let orders: Vec<_> = errors.windows(2).map(|pair| (pair[0] / pair[1]).log2()).collect();
    let errors: Vec<_> = errors.iter().map(|error| format!("{error:.2e}")).collect();
    println!("{what}: errors {errors:?}, orders {orders:.2?}");
    assert!(orders.iter().all(|order| (order - expected).abs() < 0.15), "{what}: errors {errors:?}, orders {orders:?}");
}

#[test]
fn the_oblique_alfven_wave_is_of_sixth_order_in_space() {
    let error_on = |n: usize| {
        let case = with(Case::builtin("alfven-wave").unwrap(), &[("grid.points", &format!("[{n}, {n}, {n}]"))]);
        error(&case, 0.02, 20, &FIELDS[..7])
    };
    assert_order("Alfven wave, space", &[16, 32, 64].map(error_on), 6.0);
}

#[test]
fn the_alfven_wave_is_of_third_order_in_time() {
    let case = mhd(&[
        ("constants", "{ t = 0, nu = 0.002, speed = '0.1 * exp(-nu * t)' }"),
        ("grid.points", "[128]"),
        ("mhd", "{ entropy = false, viscosity = 'nu', resistivity = 'nu', imposed_field = [1, 0, 0] }"),
        ("initial", "{ uy = 'speed * cos(x - t)', uz = 'speed * sin(x - t)' }"),
        ("initial.ay", "speed * cos(x - t)"),
        ("initial.az", "speed * sin(x - t)"),
    ]);
    assert_order("Alfven wave, time", &[50, 100, 200].map(|steps| error(&case, 2.0, steps, &FIELDS[..7])), 3.0);
}

/// Density and entropy vary at uniform pressure, so a uniform flow carries them along unchanged.
fn entropy_wave(n: usize, upwind: bool) -> Case {
    mhd(&[
        ("constants.t", "0"),
        ("grid.points", &format!("[{n}, {n}]")),
        ("mhd", &format!("{{ magnetic = false, cp = 1.3, upwind = {upwind} }}")),
        ("initial", "{ ux = 0.7, uy = 0.3, lnrho = '0.3 * sin(x + y - t)', ss = '-1.3 * 0.3 * sin(x + y - t)' }"),
    ])
}

#[test]
fn an_entropy_wave_is_of_sixth_order_and_of_fifth_with_upwinding() {
    for (upwind, order) in [(false, 6.0), (true, 5.0)] {
        let errors = [16, 32, 64].map(|n| error(&entropy_wave(n, upwind), 0.02, 20, &["lnrho", "ux", "uy", "ss"]));
        assert_order(&format!("entropy wave, upwind = {upwind}"), &errors, order);
    }
}

#[test]
fn oblique_sound_is_damped_by_both_viscosities() {
    // The linear solution, at an amplitude whose square is far below the truncation error.
    let error_on = |n: usize| {
        let case = mhd(&[
            ("constants", "{ t = 0, a = 1e-12, rate = '4 / 3 * 0.1 + 0.2', omega = 'sqrt(2 - rate^2)' }"),
            ("grid.points", &format!("[{n}, {n}]")),
            ("mhd", "{ entropy = false, magnetic = false, viscosity = 0.1, bulk_viscosity = 0.2 }"),
            ("initial.lnrho", "2 * a * exp(-rate * t) * cos(x + y - omega * t)"),
            ("initial.ux", "a * exp(-rate * t) * (omega * cos(x + y - omega * t) + rate * sin(x + y - omega * t))"),
            ("initial.uy", "a * exp(-rate * t) * (omega * cos(x + y - omega * t) + rate * sin(x + y - omega * t))"),
        ]);
        error(&case, 0.02, 40, &FIELDS[..3]) / 1e-12
    };
    assert_order("sound wave, space", &[16, 32, 64].map(error_on), 6.0);
}

#[test]
fn magnetic_off_equals_no_field() {
    let case = mhd(&[
        ("grid.points", "[13, 11, 17]"),
        ("mhd", "{ viscosity = 0.02, conductivity = 0.01, upwind = true }"),
        ("initial", "{ lnrho = '0.1 * noise()', ux = '0.2 * sin(y)', uz = '0.1 * noise()', ss = '0.1 * cos(z)' }"),
    ]);
    let (on, off) = (after(&case, 10), after(&with(case.clone(), &[("mhd.magnetic", "false")]), 10));
    assert_eq!(on.time(), off.time());
    assert_eq!(distance(&on, &off, &["lnrho", "ux", "uy", "uz", "ss"]), 0.0);
}

#[test]
fn a_flow_in_fewer_dimensions_equals_its_extrusion() {
    let flat = with(Case::builtin("orszag-tang").unwrap(), &[("constants.n", "32"), ("time.dt", "0.01")]);
    let deep = after(&with(flat.clone(), &[("grid.points", "[32, 32, 12]")]), 10);
    let flat = after(&flat, 10);
    for field in FIELDS {
        let plane = deep.read_field(field, .., .., 5..6).unwrap();
        assert!(crate::support::largest_difference(&plane, &crate::support::whole(&flat, field)) < 1e-14, "{field}");
    }
}

#[test]
fn single_precision_follows_double_through_a_blast() {
    let case = with(Case::builtin("blast").unwrap(), &[("constants.n", "32"), ("time.dt", "5e-4")]);
    let (mut double, single) = (after(&case, 50), after(&with(case.clone(), &[("precision", "f32")]), 240));
    assert!(double.reduce("u").unwrap().max > 1.0, "the flow turns supersonic");
    double.step(190).unwrap();
    let difference = distance(&double, &single, &FIELDS);
    println!("blast: f32 differs from f64 by {difference:.1e}");
    assert!(difference > 0.0 && difference < 2e-5, "{difference:e}");
    assert_eq!(double.time(), single.time());
}

#[test]
fn the_chosen_step_is_stable_whichever_term_limits_it() {
    // Noise holds the shortest waves, which an unstable step would multiply many times over.
    let limits: [&[(&str, &str)]; 9] = [
        &[],
        &[("initial.ss", "4")],
        &[("initial.ss", "4"), ("mhd.magnetic", "false"), ("mhd.viscosity", "3")],
        &[("initial.ux", "30"), ("initial.uz", "30"), ("mhd.upwind", "true")],
        &[("mhd.mu0", "1e-3"), ("mhd.imposed_field", "[0.6, 0.6, 0.6]"), ("initial.az", "0")],
        &[("mhd.viscosity", "20")],
        &[("mhd.bulk_viscosity", "20")],
        &[("mhd.resistivity", "20")],
        &[("mhd.conductivity", "1"), ("initial.lnrho", "-3"), ("mhd.lnrho0", "-3")],
    ];
    // A Courant number of 100 stands for the largest that the solver allows.
    for (points, cfl) in [("[12, 12, 12]", "0.4"), ("[12, 12, 12]", "100"), ("[16, 12]", "100"), ("[32]", "100")] {
        for limit in limits {
            let noise =
                "{ ux = '1e-6 * noise()', uy = '1e-6 * noise()', az = '1e-7 * noise()', ss = '1e-6 * noise()' }";
            let case = mhd(&[("grid.points", points), ("time.cfl", cfl), ("initial", noise)]);
            let mut simulation = after(&with(case, limit), 150);
            let speed = simulation.reduce("uy").unwrap().rms;
            assert!(speed < 2e-6, "{limit:?} on {points} at cfl {cfl}: the noise grew to {speed:e}");
        }
    }
}
