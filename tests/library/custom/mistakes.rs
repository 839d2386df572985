//! Each mistake is refused with its line, its key and its cause.

use super::try_custom;
use crate::support::assert_refused;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// `|` stands before the offending word.
#[test]
fn a_mistake_in_a_formula_is_marked_under_its_word() {
    let mistakes = [
        ("nu * |laplas(u)", "unknown function `laplas`; the nearest valid one is `laplace`"),
        ("dx(u) + |nuu * v", "unknown name `nuu`; the nearest valid one is `nu`"),
        ("u * |T", "unknown name `T`"),
        ("1 + |dx(dx(u))", "derivatives of derivatives go through auxiliary fields"),
        ("-|laplace(u^3 - curvature)", "[custom.auxiliary]"),
        ("|div(nu * grad(u))", "auxiliary"),
        ("u |+ grad(u)", "a scalar and a vector do not go together"),
        ("grad(u) |* grad(v)", "write dot, cross or outer"),
        ("|sin(grad(u))", "a scalar is needed here, not a vector"),
        ("|div(u)", "this takes a vector"),
        ("|dx(u, v)", "takes 1 argument(s), not 2"),
        ("u.|x", "a scalar has no components"),
        ("grad(u).|w", "a component is x, y or z"),
        ("norm(|[1, 2, 3, 4])", "up to 3 components"),
        ("u - |mean(u)", "[custom.diagnostics] only"),
        ("|noise()", "random numbers are for [initial]"),
        ("2 |u", "expected an operator"),
        ("dx(u|", "expected `)`"),
    ];
    for (marked, cause) in mistakes {
        let (formula, column) = (marked.replace('|', ""), marked.find('|').unwrap());
        let rates = format!("{{ u = 0, v = '{formula}' }}");
        let case =
            try_custom(&[("constants.nu", "1"), ("custom.define.curvature", "'dxx(u)'"), ("custom.ddt", &rates)]);
        assert_refused(case, &["case:7: custom.ddt.v: ", cause, &format!("\n    {formula}\n    {:column$}^", "")]);
    }
}

#[test]
fn a_mistake_in_a_table_names_its_key() {
    let many: Vec<_> = (0..65).map(|n| format!("f{n}")).collect();
    let costly = format!(
        "{{ u = 'laplace({})', v = 0 }}",
        (0..300).map(|n| format!("sin(u + {n})")).collect::<Vec<_>>().join("+")
    );
    let mistakes: [(&[(&str, &str)], &str); _] = [
        (&[("custom.fields", "[]")], "custom.fields: give at least one field"),
        (&[("custom.fields", "['u', 'v', 'u']")], "custom.fields: the name `u` is given twice"),
        (&[("custom.fields", "['u', 'v', 'x']")], "`x` already has a meaning"),
        (&[("custom.fields", "['u', 'v', 'a\"/b']")], "is not a name"),
        (&[("custom.fields", &format!("{many:?}"))], "at most 64 stored fields"),
        (&[("custom.order", "3")], "custom.order: must be 2, 4, 6 or 8"),
        (&[("custom.defines.a", "1")], "the nearest valid one is `define`"),
        (&[("custom.ddt", "{ u = 0 }")], "custom.ddt: `v` has no equation"),
        (&[("custom.ddt", "{ u = 0, v = 0, vv = 0 }")], "custom.ddt.vv: unknown name"),
        (&[("custom.ddt", "{ u = 'grad(v)', v = 0 }")], "custom.ddt.u: a scalar is needed"),
        (&[("custom.ddt", &costly)], "operations at each point"),
        (&[("custom.define", "{ a = 'b', b = '1 + a' }")], "custom.define.b: `a` is defined in terms of itself"),
        (&[("custom.define.unused", "'u +'")], "custom.define.unused: expected a number"),
        (
            &[("custom.auxiliary", "{ a = 'u', b = 'a', c = 'b', d = 'c', e = 'd' }")],
            "custom.auxiliary.e: a case may have at most 4",
        ),
        (&[("custom.define.a", "'a + a'"), ("initial.u", "'a'")], "custom.define.a: `a` is defined in terms of itself"),
        (&[("custom.define.a", "'v'"), ("initial.u", "'a'")], "initial.u: unknown name `v`"),
        (&[("custom.coefficients.k", "'noise()'"), ("initial.u", "'k'")], "initial.u: unknown name `k`"),
        (&[("constants.u", "1")], "the name `u` is given twice"),
        (&[("constants.t", "1")], "constants.t: `t` is the time"),
        (&[("time", "{ steps = 1 }")], "nothing sets the step"),
        (&[("time", "{ dt = 'dx / w', steps = 1 }")], "case:5: time.dt: unknown name `w`"),
        (&[("custom.step_limit", "-1")], "custom.step_limit: must be positive"),
        (&[("custom.diagnostics.a", "'u - mean(u)'")], "mixes a reduction with values at points"),
        (&[("custom.diagnostics.u_max", "'max(u)'")], "has a column `u_max` already"),
        (&[("boundary.x", "'miror'")], "the nearest valid one is `mirror`"),
        (&[("boundary.y.u", "'odd'")], "boundary.y: `v` needs a condition on the low face"),
        (&[("boundary.x", "{ u = 'odd', v = 'periodic' }")], "boundary.x.v: an axis is periodic for all fields"),
        (&[("boundary.x", "{ value = 1, gradient = 2 }")], "two conditions"),
        (&[("boundary.x.value", "'2 * v'")], "boundary.x.value: a value on a face can use"),
        (
            &[("boundary.x", "{ u.value = 1, v = 'odd' }"), ("custom.auxiliary", "{ w = 'u', a = 'dxx(w)' }")],
            "`w` needs a condition",
        ),
        (
            &[("boundary.y", "'odd'"), ("grid.points", "[8, 3]")],
            "grid.points: at order 6 the bounded y needs more than 3",
        ),
    ];
    for (settings, message) in mistakes {
        assert_refused(try_custom(settings), &[message]);
    }
}

/// Formulas that parse, of which many mix scalars and vectors wrongly.
fn formulas() -> impl Strategy<Value = String> {
    "u|v|x|t|dy|0|1|2|0\\.5|w|identity|\\[u, v\\]".prop_recursive(4, 12, 2, |inner| {
        let unary = "dx|dyy|dxz|laplace|grad|div|curl|grad_div|norm|trace|transpose|exp|sqrt|-|max|integral";
        prop_oneof![
            (unary, inner.clone()).prop_map(|(name, a)| format!("{name}({a})")),
            ("dot|cross|outer|advect|upwind|min|vec", inner.clone(), inner.clone())
                .prop_map(|(name, a, b)| format!("{name}({a}, {b})")),
            ("[-+*/^<]", inner.clone(), inner.clone()).prop_map(|(sign, a, b)| format!("({a} {sign} {b})")),
            inner.prop_map(|a| format!("({a}).y")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 500, ..Default::default() })]

    #[test]
    fn any_formula_runs_or_is_refused(
        formula in formulas(),
        key in "custom\\.auxiliary\\.a|custom\\.diagnostics\\.a|custom\\.step_limit|boundary\\.x\\.gradient|boundary\\.y\\.value",
    ) {
        match try_custom(&[("custom.define.w", "'[v, x, 1]'"), (&key, &format!("'{formula}'"))]) {
            // A formula may well have no finite value, but that is never the machine's fault.
            Ok(case) => match crate::support::try_on(&case, "cpu").and_then(|mut run| run.step(1).map(|()| run.steps())) {
                Ok(steps) => prop_assert_eq!(steps, 1),
                Err(error) => prop_assert_ne!(error.kind(), slabwise::ErrorKind::System, "{}", error),
            },
            Err(error) => prop_assert!(error.to_string().contains(&key), "{error}"),
        }
    }
}
