//! What formulas mean.

use super::{custom, error};
use crate::common::max_norm;
use crate::support::{after, assert_refused, distance, largest_difference, start, whole, with};
use slabwise::{Case, ErrorKind};

/// The rate of `u` is the `formula`, in smooth fields `a`, `b`, `c`, `px` and `py`.
fn rate(formula: &str) -> slabwise::ndarray::Array3<f64> {
    let case = custom(&[
        ("constants", "{ k = 3, K = 5, half = 0.5 }"),
        ("grid.points", "[19, 7, 8]"),
        (
            "custom.coefficients",
            "{ a = 'sin(x + y + z)', b = '2 + cos(x - z)', c = 'cos(y)', px = 'sin(y)', py = 'cos(x)' }",
        ),
        ("custom.define", "{ w = '[a, b, ab / b * 0 + c]', ab = 'a * B', J = 'grad(w)', list = ['a', 2] }"),
        ("custom.ddt", &format!("{{ u = '{formula}', v = 0 }}")),
    ]);
    whole(&after(&case, 1), "u")
}

#[test]
fn vector_forms_equal_their_components() {
    let pairs = [
        ("div(w)", "dx(a) + dy(b) + dz(c)"),
        ("trace(J)", "dx(w.x) + dy(wy) + dz(w.Z)"),
        ("div(a * p)", "dx(a * px) + dy(a * py)"),
        ("curl(w).y + cross(w, p).z", "dz(a) - dx(c) + a * py - b * px"),
        ("dot(p, J).y", "px * dx(b) + py * dy(b)"),
        ("dot(J, p).z + transpose(J).x.y", "dz(a) * px + dz(b) * py + dy(a)"),
        ("advect(p, w).x + laplace(w).y", "dot(p, grad(a)) + dxx(b) + dyy(b) + dzz(b)"),
        ("div(outer(p, w)).y", "dx(px * b) + dy(py * b)"),
        ("grad_div(w).x + grad_div(p).y", "dxx(a) + dxy(b) + dzx(c) + dyx(px) + dyy(py)"),
        ("norm(w / b - list) + norm(identity)^2", "sqrt((a / b - a)^2 + 1 + (c / b)^2) + 3"),
        ("if(a > 0, w, vec(1, 2)).y", "if(a > 0, b, 2)"),
        ("dx(k * a - b / K + 1)", "3 * dx(a) - dx(b) / 5"),
    ];
    for (vectors, components) in pairs {
        let expected = rate(components);
        assert!(
            expected.iter().any(|value| value.abs() > 0.1) && largest_difference(&rate(vectors), &expected) < 1e-13,
            "{vectors}"
        );
    }
}

/// Coefficient fields are worked out by the host's own library, in f64.
#[test]
fn kernels_compute_what_initial_formulas_do() {
    let formulas = [
        "sin(9 * s) + cos(9 * s) * tan(s) + asin(s) - acos(s) + atan(9 * s) + atan2(s, y - 3)",
        "sinh(3 * s) + cosh(s) - tanh(4 * s) + asinh(5 * s) + acosh(2 + s) + atanh(s)",
        "ln(1 + s) + log2(3 + s) * log10(2 + s) + exp(-s) + 2 / exp(s) + cbrt(s) + hypot(s, y) + erf(3 * s) - 2 * erfc(4 * s)",
        "s^3 + (1 + s)^-2 + (1 + s)^2.5 + (1 + s)^s + s^n + 2^s + pow(1 + s, 0.3) + s^0 + sqrt(1 + s)^2",
        "floor(5 * s) + ceil(7 * s) + round(3 * s) + mod(9 * s, 2) + sign(s) + abs(s) + min(s, 0.2) * max(s, -0.3)",
        "(s < 0.1) + 2 * (s >= 0.3) + 4 * (y == 0) + 8 * (y != 0) + 16 * (s <= -0.2) + if(s > 0, -s, 3) / n - (-s)",
    ];
    for (formula, (precision, limit)) in
        formulas.into_iter().flat_map(|own| [(own, ("'f64'", 3e-14)), (own, ("'f32'", 3e-5))])
    {
        let s = "(0.9 * sin(x + 0.1) * cos(y))";
        let expanded =
            formula.split_inclusive(|c: char| !c.is_alphanumeric()).map(|word| match word.strip_prefix('s') {
                Some(rest) if !rest.starts_with(char::is_alphanumeric) => format!("{s}{rest}"),
                _ => word.into(),
            });
        let case = custom(&[
            ("precision", precision),
            ("constants.n", "5"),
            ("custom.coefficients", &format!("{{ s = '{s}', expected = '{}' }}", expanded.collect::<String>())),
            ("custom.ddt", &format!("{{ u = '{formula}', v = 0 }}")),
        ]);
        let simulation = after(&case, 1);
        let (found, expected) = (whole(&simulation, "u"), whole(&simulation, "expected"));
        let worst = max_norm(found.iter().zip(&expected).map(|(a, b)| (a - b) / b.abs().max(1.0)));
        assert!(worst < limit, "{formula} in {precision}: {worst:e}");
    }
}

#[test]
fn names_keep_their_letter_case_and_keys_need_not() {
    let text = "Physics = 'Custom'\ngrid.points = [8]\nTime = { DT = '2 * dx / dx', steps = 1 }\n\
                Initial = { T = 1, b = 2, B = 3, PHI = 4 }\n\
                [Custom]\nFields = ['T', 'b', 'B', 'phi']\nDDT = { T = 't', b = 'B', B = 0, Phi = 'T - T + PHI * 0 + X * 0' }";
    let simulation = after(&Case::from_toml(text).unwrap(), 1);
    for (field, expected) in [("T", 3.0), ("b", 8.0), ("B", 3.0), ("phi", 4.0)] {
        assert!(error(&simulation, field, 1.0, |_| expected) < 1e-14, "{field}");
    }
}

#[test]
fn the_start_may_use_names_that_need_no_field() {
    let case = custom(&[
        ("grid.spacing", "0.5"),
        ("custom.define", "{ r = 'x + s', s = 'y - t', two = 2 }"),
        ("custom.coefficients.k", "'two * r'"),
        ("initial.u", "'k^two + dx * r'"),
    ]);
    assert_eq!(error(&start(&case), "u", 0.5, |[x, y, _]| 4.0 * (x + y).powi(2) + 0.5 * (x + y)), 0.0);
}

#[test]
fn the_step_is_a_share_of_the_least_limit() {
    let limit = "'dx / (1 + abs(u))'";
    let spellings: [(&[_], f64); 3] = [
        (&[("custom.step_limit", limit), ("time", "{ steps = 1 }")], 0.125),
        (&[("custom.step_limit", limit), ("time", "{ cfl = 0.5, steps = 1 }")], 0.0625),
        (&[("time", &format!("{{ dt = {limit}, steps = 1 }}"))], 0.125),
    ];
    for (keys, dt) in spellings {
        let case = custom(&[keys, &[("grid.spacing", "0.5"), ("initial.u", "'-3 * (x == 2) * (y == 1)'")]].concat());
        assert_eq!(after(&case, 4).time(), 4.0 * dt);
    }
    let unlimited = custom(&[("custom.step_limit", "'dx / abs(u)'"), ("time", "{ steps = 1 }")]);
    assert_eq!(start(&unlimited).step(1).unwrap_err().kind(), ErrorKind::Solution);
}

#[test]
fn an_auxiliary_field_that_is_not_finite_fails_only_if_it_stays_so() {
    let mut simulation = start(&custom(&[("custom.auxiliary.w", "'1 / v'"), ("custom.ddt", "{ u = 'w', v = 0 }")]));
    let message = simulation.step(1).unwrap_err().to_string();
    assert!(message.starts_with("step 0: w is not finite at index [0, 0]"), "{message}");
    simulation.write_field("v", .., .., .., (whole(&simulation, "v") + 4.0).view()).unwrap();
    simulation.step(1).unwrap();
    assert!(error(&simulation, "u", 1.0, |_| 0.25) < 1e-15);
}

#[test]
fn constants_and_coefficients_can_be_steered() {
    let case = custom(&[
        ("constants", "{ a = 1, b = 1, n = 2 }"),
        ("custom.coefficients.k", "'10 * b'"),
        ("custom.auxiliary.w", "'a * k'"),
        ("custom.ddt", "{ u = 'w + a', v = 'v^n' }"),
    ]);
    let mut simulation = after(&case, 1);
    simulation.set_parameter("constants.a", "2").unwrap();
    simulation.set_parameter("constants.b", "3").unwrap();
    assert_eq!(simulation.reduce("w").unwrap().max, 60.0);
    simulation.step(1).unwrap();
    assert!(error(&simulation, "u", 1.0, |_| 11.0 + 62.0) < 1e-13);
    for (key, value) in [("custom.ddt.u", "a"), ("custom.order", "2"), ("constants.n", "3")] {
        assert_refused(simulation.set_parameter(key, value), &["which terms the equations have"]);
    }
}

/// More constants than a kernel has parameters, a long sum, and a long chain of names.
#[test]
fn a_system_at_the_limits_runs() {
    let table = |count: usize, entry: &dyn Fn(usize) -> String| {
        format!("{{ {} }}", (0..count).map(entry).collect::<Vec<_>>().join(", "))
    };
    let chain = |n| if n == 0 { "s0 = 'one'".into() } else { format!("s{n} = 's{} + c{n} * one'", n - 1) };
    let long_sum = vec!["one"; 15_000].join("+");
    let case = custom(&[
        ("constants", &table(500, &|n| format!("c{n} = {n}"))),
        ("custom.fields", &format!("{:?}", (0..63).map(|n| format!("f{n}")).collect::<Vec<_>>())),
        ("custom.coefficients.one", "1"),
        ("custom.define", &table(500, &chain)),
        ("custom.ddt", &table(63, &|n| format!("f{n} = '{}'", ["s499", &long_sum].get(n).unwrap_or(&"one + dx(f0)")))),
    ]);
    let simulation = after(&case, 1);
    for (field, expected) in [("f0", 124_751.0), ("f1", 15_000.0), ("f62", 1.0)] {
        assert!(error(&simulation, field, 1.0, |_| expected) < 1e-15 * expected, "{field}");
    }
}

#[test]
fn diagnostics_and_unused_names_change_no_bit() {
    let case = with(Case::builtin("mhd-custom").unwrap(), &[("constants.n", "8")]);
    let other = with(case.clone(), &[("custom.diagnostics", "{}"), ("custom.define.extra", "dx(uy) * dy(ux) + ss")]);
    assert_eq!(distance(&after(&case, 3), &after(&other, 3), &["lnrho", "ux", "az", "ss"]), 0.0);
}
