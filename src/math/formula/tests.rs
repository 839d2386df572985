use super::*;
use proptest::prelude::*;

fn value(text: &str) -> Result<f64> {
    Formula::constant(text, &Constants::from([("k".into(), 2.0), ("Lx".into(), 5.0)]))
}

#[test]
fn precedence_is_that_of_mathematics() {
    let cases = [
        ("-k^2", -4.0),
        ("2**3**2", 512.0),
        ("2^-1", 0.5),
        ("1 - 2 - 3", -4.0),
        ("12 / 2 / 3 * 2", 4.0),
        ("1 + 1 <= k", 1.0),
        ("if(k != 2, 1, .5e1)", 5.0),
        ("\tMAX(lx,\r\n 1E-3) * Cos(PI)", -5.0),
        ("mod(-1, 4)", 3.0),
    ];
    for (text, expected) in cases {
        assert_eq!(value(text).unwrap(), expected, "{text}");
    }
}

#[test]
fn mistakes_are_named_and_marked() {
    let cases = [
        ("2 * sine(k)", "unknown function `sine`; the nearest valid one is `sin`\n    2 * sine(k)\n        ^"),
        ("2 k", "expected an operator, found `k`"),
        ("(1", "expected `)`, found the end"),
        ("1.2.3", "`1.2.3` is not a number"),
        ("min(1)", "`min` takes 2 argument(s), not 1"),
        ("x", "`x` varies from point to point"),
        ("0 < k < 1", "cannot be chained"),
        (&"(".repeat(5000), "nests more than 200 deep"),
        (&"1+".repeat(60_000), "the limit is 100000"),
    ];
    for (text, expected) in cases {
        let message = value(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn noise_is_independent_in_each_call_and_keyed_on_the_global_index() {
    let evaluate = |text, start, length, stream| {
        let points = PointBox::rectilinear([start, 0, 0], [vec![0.0; length], vec![0.0], vec![0.0]]);
        let formula = Formula::parse(text, &Constants::new(), Variables::Coordinates).unwrap();
        formula.evaluate(&points, stream).into_iter().collect::<Vec<_>>()
    };
    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    assert_eq!(evaluate("noise(3)", 0, 20, 0)[5..], evaluate("noise(3)", 5, 15, 0));
    assert_ne!(evaluate("noise(3)", 0, 20, 0), evaluate("noise(4)", 0, 20, 0));
    assert_ne!(evaluate("noise(3)", 0, 20, 0), evaluate("noise(3)", 0, 20, 1));
    let means = [("noise() * noise()", 0.0), ("noise()^2", 1.0 / 3.0), ("rand()", 0.5), ("randn()^2", 1.0)];
    for (text, expected) in means {
        assert!((mean(evaluate(text, 0, 100_000, 0)) - expected).abs() < 0.015, "{text}");
    }
}

/// Fully bracketed formulas with their values.
fn trees() -> impl Strategy<Value = (String, f64)> {
    (0.1..9.0f64).prop_map(|value| (value.to_string(), value)).prop_recursive(5, 32, 2, |inner| {
        (inner.clone(), inner, 0..4).prop_map(|((a, x), (b, y), operator)| match operator {
            0 => (format!("({a} + {b})"), x + y),
            1 => (format!("({a}-{b})"), x - y),
            2 => (format!("({a}*-{b})"), x * -y),
            _ => (format!("atan2({a},\t{b})"), x.atan2(y)),
        })
    })
}

proptest! {
    #![proptest_config(crate::testing::repeatable())]

    #[test]
    fn printed_trees_keep_their_value((text, expected) in trees()) {
        prop_assert_eq!(value(&text).unwrap(), expected);
    }

    #[test]
    fn any_text_is_evaluated_or_refused_with_a_mark(text in "([-+*/^(),<=.eé xk0-9]|sin\\(|if\\(|noise\\(){0,24}") {
        let points = PointBox::rectilinear([0; 3], [vec![0.0, 1.0], vec![0.0], vec![0.0]]);
        match Formula::parse(&text, &Constants::new(), Variables::Coordinates) {
            Ok(formula) => prop_assert_eq!(formula.evaluate(&points, 0).len(), 2),
            Err(error) => prop_assert!(error.to_string().ends_with('^')),
        }
    }
}
