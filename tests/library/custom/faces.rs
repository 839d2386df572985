//! Conditions on faces: what they do, and the ways to write them.

use super::{custom, error, try_custom};
use crate::support::{after, assert_refused, distance, largest_difference, start, whole};
use slabwise::ndarray::s;

#[test]
fn every_spelling_gives_the_same_bits() {
    let spellings = [
        "{ x = [{ u = { value = 1 }, v = 'mirror' }, { u = 'odd', v = { gradient = 2 } }], y = 'mirror' }",
        "{ x.u = [{ value = 1 }, 'odd'], x.v = ['mirror', { gradient = '1 + 1' }], y = { u = 'mirror', v = 'mirror' } }",
        "{ u.x = [{ value = 1.0 }, { value = 0 }], v.x = [{ gradient = 0 }, { gradient = 2 }], u.y = 'mirror', v.y = 'mirror' }",
        "{ X = { Low = { U = { Value = 1 }, default = 'Mirror' }, high = { v = { gradient = 2 }, default = 'ODD' } }, y = 'mirror' }",
        "{ x = [{ value = 1 }, 'odd'], v = { x = { low = 'mirror', high = { gradient = 2 } } }, y = ['mirror', 'mirror'] }",
        "{ x.w = [{ value = [1, 0] }, 'odd'], x.v = ['mirror', { gradient = 2 }], y.w = 'mirror', z.u = 'periodic' }",
    ];
    let [first, rest @ ..] = spellings.map(|boundary| {
        let settings = [
            ("boundary", boundary),
            ("initial", "{ u = 'noise()', v = 'noise()' }"),
            ("custom.define.w", "['u', 'v']"),
            ("custom.ddt", "{ w = '0.01 * laplace(w)' }"),
        ];
        after(&custom(&settings), 3)
    });
    assert!(rest.iter().all(|other| distance(&first, other, &["u", "v"]) == 0.0));
}

/// A function that is linear along each axis is continued exactly, into edges and corners too.
#[test]
fn values_and_gradients_hold_on_all_six_faces() {
    let exact = "(1 + x) * (2 - y) * (3 + z)";
    let [x, y, z] =
        ["(2 - y) * (3 + z)", "-(1 + x) * (3 + z)", "u / (3 + z)"].map(|slope| format!("{{ gradient = '{slope}' }}"));
    let value = format!("{{ value = '{exact}' }}");
    let case = custom(&[
        ("grid.points", "[9, 7, 5]"),
        ("grid.spacing", "0.25"),
        (
            "boundary",
            &format!(
                "{{ x.u = [{value}, {x}], y.u = [{y}, {value}], z.u = [{z}, 'extrapolate'], v = {{ x = 'mirror', y = 'mirror', z = 'mirror' }} }}"
            ),
        ),
        ("initial.u", &format!("'{exact}'")),
        ("custom.order", "8"),
        ("custom.ddt", "{ u = 0, v = 'dx(u) + laplace(u) + dxy(u) + 2 * dxz(u) + 3 * dyz(u)' }"),
    ]);
    let rate = |[x, y, z]: [f64; 3]| (2.0 - y) * (3.0 + z) - (3.0 + z) + 2.0 * (2.0 - y) - 3.0 * (1.0 + x);
    assert!(error(&after(&case, 1), "v", 0.25, rate) < 1e-11);
}

#[test]
fn a_value_holds_from_the_start_and_follows_the_time() {
    let settings = [("grid.spacing", "1"), ("boundary.x", "[{ value = 'y + t' }, 'odd']"), ("initial.u", "7")];
    let mut simulation = start(&custom(&settings));
    for time in [0.0, 1.0, 2.0] {
        let exact = |[x, y, _]: [f64; 3]| if x == 0.0 { y + time } else { 7.0 * f64::from(x < 15.0) };
        assert_eq!(error(&simulation, "u", 1.0, exact), 0.0);
        simulation.step(1).unwrap();
    }
}

/// The flux is odd across x, the potential even, and the coefficient is mirrored.
#[test]
fn mirrors_stand_for_a_periodic_grid_of_twice_the_size() {
    let run = |points: &str, boundary: &str| {
        let case = custom(&[
            ("grid.points", points),
            ("grid.spacing", "'pi / 12'"),
            ("boundary.x", boundary),
            ("initial", "{ u = 'cos(x) * sin(2 * y) + cos(3 * x)', v = 'sin(2 * x) * cos(2 * y)' }"),
            ("custom.coefficients.k", "'2 + cos(x)'"),
            ("custom.auxiliary", "{ q = 'k * grad(mu) + [v, u]', mu = 'exp(u) - 0.01 * laplace(u) + dx(v)' }"),
            ("custom.ddt", "{ u = 'div(q)', v = 'dxy(mu * k) + dxx(qx) - upwind([v, u], v)' }"),
            ("time", "{ dt = 1e-5, steps = 1 }"),
        ]);
        after(&case, 20)
    };
    let (half, periodic) = (run("[13, 12]", "{ u = 'mirror', v = 'odd' }"), run("[24, 12]", "'periodic'"));
    for field in ["u", "v", "qx", "qy", "mu"] {
        let difference =
            largest_difference(&whole(&half, field), &whole(&periodic, field).slice_move(s![.., .., ..13]));
        assert!(difference < 1e-11, "{field}: {difference:e}");
    }
}

#[test]
fn an_auxiliary_field_that_needs_a_condition_does_not_borrow_the_value_of_the_fields() {
    let keys =
        |face| [("boundary.x", face), ("custom.auxiliary.w", "'2 * u'"), ("custom.ddt", "{ u = 'dxx(w)', v = 0 }")];
    assert_refused(try_custom(&keys("{ value = 3 }")), &["boundary.x", "`w` needs a condition"]);
    let own = custom(&keys("{ default = { value = 3 }, w = { value = 6 } }"));
    assert_eq!(start(&own).reduce("w").unwrap().max, 6.0);
}

#[test]
fn a_flux_without_symmetry_is_extrapolated() {
    let case = custom(&[
        ("grid.spacing", "0.125"),
        ("boundary.x", "{ u = [{ value = 1 }, { gradient = 3 }], v = 'mirror' }"),
        ("initial.u", "'1 + 3 * x'"),
        ("custom.auxiliary.q", "'u * dx(u)'"),
        ("custom.ddt", "{ u = 0, v = 'dx(q)' }"),
    ]);
    assert!(error(&after(&case, 1), "v", 1.0, |_| 9.0) < 1e-11);
}
