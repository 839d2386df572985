//! The operators and functions that formulas know, and their values in f64.

use super::Distribution;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Negate,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Less,
    Greater,
    AtMost,
    AtLeast,
    Equal,
    Unequal,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Exp,
    Ln,
    Log2,
    Log10,
    Sqrt,
    Cbrt,
    Erf,
    Erfc,
    Abs,
    Sign,
    Floor,
    Ceil,
    Round,
    Atan2,
    Hypot,
    Min,
    Max,
    Mod,
    /// `if(condition, then, otherwise)`
    If,
}

use Function::*;

/// Left-associative operators, from the loosest to the tightest. Longer spellings come first.
pub(super) const OPERATORS: [&[(&str, Function)]; 3] = [
    &[("<=", AtMost), (">=", AtLeast), ("==", Equal), ("!=", Unequal), ("<", Less), (">", Greater)],
    &[("+", Add), ("-", Subtract)],
    &[("*", Multiply), ("/", Divide)],
];

#[rustfmt::skip]
pub const FUNCTIONS: &[(&str, Function)] = &[
    ("sin", Sin), ("cos", Cos), ("tan", Tan), ("asin", Asin), ("acos", Acos), ("atan", Atan),
    ("sinh", Sinh), ("cosh", Cosh), ("tanh", Tanh), ("asinh", Asinh), ("acosh", Acosh), ("atanh", Atanh),
    ("exp", Exp), ("ln", Ln), ("log", Ln), ("log2", Log2), ("log10", Log10), ("sqrt", Sqrt), ("cbrt", Cbrt),
    ("erf", Erf), ("erfc", Erfc), ("abs", Abs), ("sign", Sign), ("floor", Floor), ("ceil", Ceil), ("round", Round),
    ("atan2", Atan2), ("hypot", Hypot), ("min", Min), ("max", Max), ("mod", Mod), ("pow", Power), ("if", If),
];

pub const RANDOM: &[(&str, Distribution)] =
    &[("noise", Distribution::Noise), ("rand", Distribution::Uniform), ("randn", Distribution::Normal)];

/// Looks a `name` up in a `table`, in any letter case.
pub fn named<T: Copy>(table: &[(&str, T)], name: &str) -> Option<T> {
    table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|entry| entry.1)
}

impl Function {
    pub fn arguments(self) -> usize {
        match self {
            If => 3,
            Add | Subtract | Multiply | Divide | Power | Atan2 | Hypot | Min | Max | Mod => 2,
            Less | Greater | AtMost | AtLeast | Equal | Unequal => 2,
            _ => 1,
        }
    }

    /// The value in f64. A function of fewer than three arguments ignores the rest.
    #[inline]
    pub fn value(self, [a, b, c]: [f64; 3]) -> f64 {
        match self {
            Negate => -a,
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Power if b == 2.0 => a * a,
            Power => a.powf(b),
            Less => f64::from(a < b),
            Greater => f64::from(a > b),
            AtMost => f64::from(a <= b),
            AtLeast => f64::from(a >= b),
            Equal => f64::from(a == b),
            Unequal => f64::from(a != b),
            Sin => a.sin(),
            Cos => a.cos(),
            Tan => a.tan(),
            Asin => a.asin(),
            Acos => a.acos(),
            Atan => a.atan(),
            Sinh => a.sinh(),
            Cosh => a.cosh(),
            Tanh => a.tanh(),
            Asinh => libm::asinh(a),
            Acosh => libm::acosh(a),
            Atanh => libm::atanh(a),
            Exp => a.exp(),
            Ln => a.ln(),
            Log2 => a.log2(),
            Log10 => a.log10(),
            Sqrt => a.sqrt(),
            Cbrt => a.cbrt(),
            Erf => libm::erf(a),
            Erfc => libm::erfc(a),
            Abs => a.abs(),
            Sign if a == 0.0 => 0.0,
            Sign => a.signum(),
            Floor => a.floor(),
            Ceil => a.ceil(),
            Round => a.round(),
            Atan2 => a.atan2(b),
            Hypot => a.hypot(b),
            Min if a < b || a.is_nan() => a,
            Max if a > b || a.is_nan() => a,
            Min | Max => b,
            Mod => a - b * (a / b).floor(),
            If if a != 0.0 => b,
            If => c,
        }
    }
}
