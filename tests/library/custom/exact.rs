//! Orders of convergence, exact solutions and conservation laws.

use super::{assert_order, custom, error};
use crate::support::{FIELDS, after, distance, start, whole, with};
use slabwise::Case;
use std::f64::consts::TAU;

/// A step of 1 from 0 leaves a rate that does not change. With `f = sin p`, each is `a sin p + b cos p + c sin 2p`.
#[test]
fn each_operator_converges_at_each_order() {
    let rates = [
        ("dx(f) + 3 * dy(f) + 7 * dz(f)", [0.0, 5.0, 0.0]),
        ("dxx(f) + 3 * dyy(f) + 7 * dzz(f) + laplace(f)", [-14.0, 0.0, 0.0]),
        ("dxy(f) + 3 * dxz(f) + 7 * dyz(f)", [5.0, 0.0, 0.0]),
        ("dot([1, 3, 7], grad_div([f, 2 * f, 4 * f]))", [-15.0, 0.0, 0.0]),
        ("dx(f^2) + div([0, 0, f * f])", [0.0, 0.0, 2.0]),
        ("dot([1, 3, 7], curl([f, 2 * f, 4 * f]))", [0.0, 6.0, 0.0]),
        ("advect([1, 3, -7], f)", [0.0, -9.0, 0.0]),
        ("upwind([1, 1, 0], f)", [0.0, 0.0, 0.0]),
    ];
    let names: Vec<_> = (0..rates.len()).map(|n| format!("r{n}")).collect();
    let equations: Vec<_> = names.iter().zip(rates).map(|(name, (rate, _))| format!("{name} = '{rate}'")).collect();
    for order in [2, 4, 6, 8] {
        let runs = [24, 48].map(|n| {
            let case = custom(&[
                ("grid.points", &format!("[{n}, {n}, {n}]")),
                ("custom.fields", &format!("{names:?}")),
                ("custom.order", &order.to_string()),
                ("custom.coefficients.f", "'sin(x - y + z)'"),
                ("custom.ddt", &format!("{{ {} }}", equations.join(", "))),
            ]);
            (after(&case, 1), TAU / f64::from(n))
        });
        for (name, (rate, [a, b, c])) in names.iter().zip(rates) {
            let exact = |[x, y, z]: [f64; 3]| {
                let p = x - y + z;
                a * p.sin() + b * p.cos() + c * (2.0 * p).sin()
            };
            let errors = runs.each_ref().map(|(simulation, spacing)| error(simulation, name, *spacing, exact));
            assert_order(rate, errors, f64::from(order - i32::from(rate.starts_with("upwind"))));
        }
    }
}

#[test]
fn upwinding_of_second_order_reads_only_upstream() {
    let rates = "{ u = '-upwind([2, 0], f)', v = '-upwind([-2, 0], f)' }";
    let settings =
        [("grid.spacing", "1"), ("custom.order", "2"), ("custom.coefficients.f", "'x == 5'"), ("custom.ddt", rates)];
    let simulation = after(&custom(&settings), 1);
    for (field, downstream) in [("u", 6.0), ("v", 4.0)] {
        assert!(
            error(&simulation, field, 1.0, |[x, ..]| 2.0 * (f64::from(x == downstream) - f64::from(x == 5.0))) < 1e-14
        );
    }
}

#[test]
fn time_dependent_rates_and_auxiliary_fields_converge_at_third_order() {
    let errors = [20, 40].map(|steps| {
        let case = custom(&[
            ("initial", "{ u = 1, v = 1 }"),
            ("custom.auxiliary.w", "'v * cos(t)'"),
            ("custom.ddt", "{ u = 'u * cos(t)', v = 'w' }"),
            ("time", &format!("{{ dt = '1 / {steps}', steps = 1 }}")),
        ]);
        let simulation = after(&case, steps);
        assert_eq!(whole(&simulation, "u"), whole(&simulation, "v"));
        error(&simulation, "u", 1.0, |_| 1f64.sin().exp())
    });
    assert_order("du/dt = u cos t", errors, 3.0);
}

#[test]
fn heat_between_symmetric_walls_keeps_the_order() {
    for order in [2, 4, 6, 8] {
        let errors = [12, 24].map(|n| {
            let case = custom(&[
                ("grid.points", &format!("[{0}, {0}]", n + 1)),
                ("grid.size", "1"),
                ("boundary", "{ x = [{ value = 2 }, 'mirror'], y = 'mirror' }"),
                ("initial.T", "'2 + sin(1.5 * pi * x) * cos(2 * pi * y)'"),
                ("custom.fields", "['T']"),
                ("custom.order", &order.to_string()),
                ("custom.ddt", "{ T = 'laplace(T)' }"),
                ("time", "{ dt = 1e-5, steps = 1 }"),
            ]);
            let decay = (-6.25 * (TAU / 2.0).powi(2) * 1e-2).exp();
            let exact = |[x, y, _]: [f64; 3]| 2.0 + decay * (0.75 * TAU * x).sin() * (TAU * y).cos();
            error(&after(&case, 1000), "T", 1.0 / f64::from(n), exact)
        });
        assert_order("heat", errors, order.into());
    }
}

/// The temperature wave `exp(-x) cos(2 t - x)`, from a value on one wall and a gradient on the other.
#[test]
fn heat_from_a_wall_that_oscillates_converges_at_second_order() {
    for order in ["2", "6"] {
        let errors = [20, 40].map(|n| {
            let case = custom(&[
                ("grid.points", &format!("[{}]", n + 1)),
                ("grid.size", "1"),
                ("boundary.x", "[{ value = 'cos(2*t)' }, { gradient = 'exp(-x) * (sin(2*t - x) - cos(2*t - x))' }]"),
                ("initial.T", "'exp(-x) * cos(x)'"),
                ("custom.fields", "['T']"),
                ("custom.order", order),
                ("custom.ddt", "{ T = 'dxx(T)' }"),
                ("time", "{ dt = 2e-4, steps = 1 }"),
            ]);
            error(&after(&case, 2500), "T", 1.0 / f64::from(n), |[x, ..]| (-x).exp() * (1.0 - x).cos())
        });
        assert!(errors[1] < 1e-4);
        assert_order("a heated wall", errors, 2.0);
    }
}

/// Cole and Hopf's solution, from the heat equation's `1.5 + exp(-nu t) cos x`.
#[test]
fn burgers_equation_matches_its_exact_solution() {
    let errors = [64, 128].map(|n| {
        let settings = [
            ("constants.n", &*n.to_string()),
            ("constants.nu", "0.2"),
            ("initial.u", "2 * nu * sin(x) / (1.5 + cos(x))"),
            ("time.dt", "5e-4"),
        ];
        let simulation = after(&with(Case::builtin("burgers").unwrap(), &settings), 2000);
        let decay = (-0.2f64).exp();
        error(&simulation, "u", TAU / f64::from(n), |[x, ..]| 0.4 * decay * x.sin() / (1.5 + decay * x.cos()))
    });
    assert!(errors[1] < 1e-8);
    assert_order("Burgers", errors, 6.0);
}

#[test]
fn periodic_shallow_water_and_cahn_hilliard_conserve_mass() {
    let water = [("boundary", "{}"), ("constants.n", "16"), ("custom.order", "6")];
    let mixture = [("grid", "{ points = [32, 24], spacing = 1 }"), ("initial.c", "0.2 + 0.3 * noise()")];
    for (name, settings, field) in [("shallow-water", &water[..], "h"), ("cahn-hilliard", &mixture[..], "c")] {
        let mut simulation = start(&with(Case::builtin(name).unwrap(), settings));
        let (before, mass) = (whole(&simulation, field), simulation.reduce(field).unwrap().sum);
        simulation.step(500).unwrap();
        let drift = simulation.reduce(field).unwrap().sum / mass - 1.0;
        println!("{name}: the mass changes by {drift:.1e}");
        assert!(drift.abs() < 1e-14 && (whole(&simulation, field) - before).iter().any(|change| change.abs() > 0.1));
    }
}

#[test]
fn a_flux_that_holds_a_periodic_coordinate_conserves_too() {
    let ddt = "{ u = '-dx((1 + x) * u)', v = 0 }";
    let mut simulation =
        after(&custom(&[("custom.ddt", ddt), ("initial.u", "1"), ("time", "{ dt = 0.01, steps = 1 }")]), 20);
    let found = simulation.reduce("u").unwrap();
    assert!((found.sum / (16.0 * 12.0) - 1.0).abs() < 1e-14 && found.max > 1.1, "{found:?}");
}

#[test]
fn typed_mhd_follows_the_built_in_one() {
    for (points, precision, limit) in
        [("[13, 11, 9]", "f64", 1e-14), ("[13, 11]", "f64", 1e-14), ("[37, 9, 7]", "f32", 1e-5)]
    {
        let run = |name: &str, table: &str| {
            let mut case = Case::builtin(name).unwrap();
            if table == "mhd" {
                case.set(table, "{}").unwrap();
            }
            case = with(
                case,
                &[("grid", &format!("{{ points = {points} }}")), ("precision", precision), ("time.dt", "0.01")],
            );
            FIELDS.iter().for_each(|field| case.set(&format!("initial.{field}"), "0.1 * noise()").unwrap());
            let coefficients =
                [("viscosity", "0.02"), ("bulk_viscosity", "0.01"), ("resistivity", "0.03"), ("conductivity", "0.04")];
            coefficients.iter().for_each(|(key, value)| case.set(&format!("{table}.{key}"), value).unwrap());
            after(&case, 5)
        };
        let difference = distance(&run("mhd-custom", "constants"), &run("orszag-tang", "mhd"), &FIELDS);
        assert!(difference < limit, "{points}: {difference:e}");
    }
}
