//! Against exact solutions without sources.

use super::wave;
use crate::support::{after, largest_difference, start, whole, with};
use slabwise::Case;

/// The formulas of `case` hold at any time `t`.
fn error(case: Case, steps: u64) -> f64 {
    let computed = after(&case, steps);
    let exact = start(&with(case, &[("constants.t", &format!("{:?}", computed.time()))]));
    largest_difference(&whole(&computed, "u"), &whole(&exact, "u"))
}

#[test]
fn each_order_converges_at_its_rate_between_all_reflecting_faces() {
    // The frequency is that of leapfrog with exact derivatives, so that only the error in space is left.
    let standing = |dimensions: usize, order: u32, n: usize| {
        let mode = ["cos(x)", "sin(y + 1)", "sin(z)"][..dimensions].join(" * ");
        let faces = ["x = ['mirror', 'fixed']", "y = 'periodic'", "z = ['fixed', 'mirror']"][..dimensions].join(", ");
        let points = &[3 * n / 4 + 1, n, 5 * n / 4 + 1][..dimensions];
        wave(&format!(
            "constants = {{ t = 0, dt = 0.02, omega = '2 / dt * asin(1.5 * sqrt({dimensions}) * dt / 2)' }}
             grid = {{ points = {points:?}, spacing = '2 * pi / {n}' }}
             boundary = {{ {faces} }}
             initial = {{ u = '{mode} * cos(omega * t)', u_previous = '{mode} * cos(omega * (t - dt))' }}
             wave = {{ speed = 1.5, order = {order} }}
             time.dt = 'dt'"
        ))
    };
    for (dimensions, order) in (1..=3).flat_map(|dimensions| [2, 4, 6, 8].map(|order| (dimensions, order))) {
        let [coarse, fine] = [16, 32].map(|n| error(standing(dimensions, order, n), 30));
        let rate = (coarse / fine).log2();
        println!("{dimensions}D, order {order}: rate {rate:.2}");
        assert!((rate - f64::from(order)).abs() < 0.1, "{dimensions}D, order {order}: {coarse:e}, then {fine:e}");
    }
}

#[test]
fn a_pulse_that_starts_with_a_velocity_in_a_varying_medium_converges_at_second_order_in_time() {
    // With the speed x², any x g(1 / x + t) is a solution.
    let pulse = "x * exp(-((1 / x + t - 0.8) / 0.03)^2)";
    let errors = [200, 400].map(|steps| {
        let case = wave(&format!(
            "constants.t = 0
             grid = {{ points = [401], size = 1.5, origin = 1 }}
             boundary.x = 'fixed'
             initial = {{ u = '{pulse}', velocity = '-2 * (1 / x + t - 0.8) / 0.03^2 * {pulse}' }}
             wave = {{ speed = 'x^2', order = 8 }}
             time.dt = '0.08 / {steps}'"
        ));
        error(case, steps)
    });
    assert!(((errors[0] / errors[1]).log2() - 2.0).abs() < 0.05 && errors[1] < 1e-4, "{errors:?}");
}

#[test]
fn a_field_that_is_given_alone_starts_at_rest_to_second_order() {
    // With the speed x², two pulses x g(1 / x ± t) add up to one at rest.
    let pulse = |sign: char| format!("x * exp(-((1 / x {sign} t - 0.65) / 0.03)^2)");
    let parting = format!(
        "grid = {{ points = [401], size = 1.5, origin = 1 }}\nboundary.x = 'absorbing'\nwave.speed = 'x^2'
         initial.u = '{} + {}'",
        pulse('+'),
        pulse('-')
    );
    let standing = "grid = { points = [25, 32, 41], spacing = '2 * pi / 32' }
                    boundary = { x = ['mirror', 'fixed'], z = ['fixed', 'mirror'] }
                    initial.u = 'cos(x) * sin(y + 1) * sin(z) * cos(sqrt(3) * t)'";
    for (keys, end, steps) in [(&parting[..], 0.08, 200), (standing, 1.0, 16)] {
        let errors =
            [steps, 2 * steps].map(|n| error(wave(&format!("constants.t = 0\ntime.dt = '{end} / {n}'\n{keys}")), n));
        assert!(((errors[0] / errors[1]).log2() - 2.0).abs() < 0.05, "{errors:?}: {keys}");
    }
}

#[test]
fn the_old_level_can_repeat_the_field() {
    let simulation = start(&wave("grid.points = [16]\ninitial = { u = 'noise()', u_previous = 'u' }"));
    assert!(whole(&simulation, "u") == whole(&simulation, "u_previous") && whole(&simulation, "u").sum() != 0.0);
}

#[test]
fn the_default_order_runs_on_axes_and_in_layers_shorter_than_its_stencil() {
    // Nothing varies along y, so the pulse parts as it does on a line.
    let pulses = "exp(-((x - 30 - t) / 4)^2) + exp(-((x - 30 + t) / 4)^2)";
    for (points, face) in [(2, "periodic"), (2, "mirror"), (3, "mirror")] {
        let case = wave(&format!(
            "constants.t = 0\ngrid = {{ points = [61, {points}], spacing = 1 }}\ninitial.u = '{pulses}'\ntime.dt = 0.1
             boundary = {{ x = 'absorbing', y = '{face}' }}\nwave.absorbing_width = 3"
        ));
        assert!(error(case.clone(), 100) < 1e-3 && error(case, 5000) < 0.05);
    }
}
