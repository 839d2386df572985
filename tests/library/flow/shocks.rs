//! Shock tubes against the exact solution of the Riemann problem.

use super::{SCHEMES, flow, mean_error, until};
use crate::common::{Run, Sandbox, devices};
use crate::support::riemann::{Gas, exact_density};

const GAMMA: f64 = 1.4;

/// The mean error of the density on 400 points, over the mean density.
fn error([left, right]: [Gas; 2], end: f64, keys: &str) -> f64 {
    let [rho, u, p] = [0, 1, 2].map(|n| format!("'if(x < 0.5, {}, {})'", left[n], right[n]));
    let case = flow(&format!(
        "{keys}\ngrid = {{ points = [400], size = 1 }}\nboundary.x = 'outflow'\ntime.steps = 1\ninitial = {{ rho = {rho}, u = {u}, p = {p} }}"
    ));
    let simulation = until(&case, end);
    let exact = |[i, ..]: [f64; 3]| exact_density(GAMMA, left, right, (i / 399.0 - 0.5) / simulation.time());
    mean_error(&simulation, "rho", exact) / mean_error(&simulation, "rho", |_| 0.0)
}

const SOD: [Gas; 2] = [[1.0, 0.0, 1.0], [0.125, 0.0, 0.1]];

#[test]
fn the_default_scheme_solves_hard_tubes_in_both_precisions() {
    let tubes = [
        ("Sod", SOD, 0.2, 0.004),
        ("Lax", [[0.445, 0.698, 3.528], [0.5, 0.0, 0.571]], 0.14, 0.012),
        ("double rarefaction", [[1.0, -2.0, 0.4], [1.0, 2.0, 0.4]], 0.15, 0.012),
        ("vacuum", [[1.0, -4.0, 0.4], [1.0, 4.0, 0.4]], 0.09, 0.03),
        ("blast", [[1.0, 0.0, 1000.0], [1.0, 0.0, 0.01]], 0.012, 0.05),
    ];
    for (name, states, end, limit) in tubes {
        for precision in ["f64", "f32"] {
            let error = error(states, end, &format!("precision = '{precision}'"));
            println!("{name} in {precision}: {error:.1e}");
            assert!(error < limit, "{name} in {precision}: {error}");
        }
    }
}

#[test]
fn every_scheme_for_shocks_solves_sods_tube() {
    for scheme in SCHEMES.into_iter().chain(super::VARIATIONS.map(|own| own.0)).filter(|scheme| *scheme != "central") {
        for characteristic in [false, true] {
            let error =
                error(SOD, 0.2, &format!("flow = {{ scheme = '{scheme}', characteristic = {characteristic} }}"));
            assert!(error < 0.008, "{scheme}, characteristic {characteristic}: {error}");
        }
    }
}

#[test]
fn the_double_mach_reflection_has_its_density_and_a_lost_one_is_named() {
    let sandbox = Sandbox::new();
    let run = |options: &str| {
        sandbox.solver(&format!("double-mach --set constants.n=24 --overwrite --devices {} {options}", devices(1)))
    };
    run("").succeeds();
    let [least, most] = ["rho_min", "rho_max"].map(|name| *sandbox.column("out/double-mach", name).last().unwrap());
    assert!((1.35..=1.4).contains(&least) && (16.0..23.0).contains(&most), "{least} {most}");
    run("--set flow.scheme=central").fails(3, &["is not positive and finite at index"]);
}
