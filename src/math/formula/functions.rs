//! The operators and functions that formulas know.

use super::Distribution;

#[derive(Clone, Copy, Debug)]
pub enum Function {
    Unary(fn(f64) -> f64),
    Binary(fn(f64, f64) -> f64),
    /// `if(condition, then, otherwise)`
    If,
}

use Function::{Binary, If, Unary};

impl Function {
    pub fn arguments(self) -> usize {
        match self {
            Unary(_) => 1,
            Binary(_) => 2,
            If => 3,
        }
    }
}

pub const NEGATE: Function = Unary(|a| -a);
pub const POWER: Function = Binary(|a, b| if b == 2.0 { a * a } else { a.powf(b) });

/// Left-associative operators, from the loosest to the tightest. Longer spellings come first.
pub const OPERATORS: [&[(&str, Function)]; 3] = [
    &[
        ("<=", Binary(|a, b| f64::from(a <= b))),
        (">=", Binary(|a, b| f64::from(a >= b))),
        ("==", Binary(|a, b| f64::from(a == b))),
        ("!=", Binary(|a, b| f64::from(a != b))),
        ("<", Binary(|a, b| f64::from(a < b))),
        (">", Binary(|a, b| f64::from(a > b))),
    ],
    &[("+", Binary(|a, b| a + b)), ("-", Binary(|a, b| a - b))],
    &[("*", Binary(|a, b| a * b)), ("/", Binary(|a, b| a / b))],
];

pub const FUNCTIONS: &[(&str, Function)] = &[
    ("sin", Unary(f64::sin)),
    ("cos", Unary(f64::cos)),
    ("tan", Unary(f64::tan)),
    ("asin", Unary(f64::asin)),
    ("acos", Unary(f64::acos)),
    ("atan", Unary(f64::atan)),
    ("sinh", Unary(f64::sinh)),
    ("cosh", Unary(f64::cosh)),
    ("tanh", Unary(f64::tanh)),
    ("asinh", Unary(f64::asinh)),
    ("acosh", Unary(f64::acosh)),
    ("atanh", Unary(f64::atanh)),
    ("exp", Unary(f64::exp)),
    ("ln", Unary(f64::ln)),
    ("log", Unary(f64::ln)),
    ("log2", Unary(f64::log2)),
    ("log10", Unary(f64::log10)),
    ("sqrt", Unary(f64::sqrt)),
    ("cbrt", Unary(f64::cbrt)),
    ("erf", Unary(libm::erf)),
    ("erfc", Unary(libm::erfc)),
    ("abs", Unary(f64::abs)),
    ("sign", Unary(|a| if a == 0.0 { 0.0 } else { a.signum() })),
    ("floor", Unary(f64::floor)),
    ("ceil", Unary(f64::ceil)),
    ("round", Unary(f64::round)),
    ("atan2", Binary(f64::atan2)),
    ("hypot", Binary(f64::hypot)),
    ("min", Binary(|a, b| if a < b || a.is_nan() { a } else { b })),
    ("max", Binary(|a, b| if a > b || a.is_nan() { a } else { b })),
    ("mod", Binary(|a, b| a - b * (a / b).floor())),
    ("pow", POWER),
    ("if", If),
];

pub(super) const RANDOM: &[(&str, Distribution)] =
    &[("noise", Distribution::Noise), ("rand", Distribution::Uniform), ("randn", Distribution::Normal)];
