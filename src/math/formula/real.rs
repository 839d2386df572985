//! The functions of formulas over `Real`, so that CPU and GPU agree to the last bit.
//!
//! They are only ever traced, so they need no inlining. Each is right to a few units in the last place, except that
//! a power has the error of `exp(b ln a)`.

use super::Function;
use crate::math::elementary::{alternate_terms, exp, exp_pair};
use crate::math::erf::{large_erfc, small_erf};
use crate::math::{Precision, Real};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, LOG10_E, PI, SQRT_2};

impl Function {
    /// The function over any `Real`, with the same meaning as [`Function::value`].
    pub fn over<R: Real>(self, [a, b, c]: [R; 3]) -> R {
        let (one, half) = (R::of(1.0), R::of(0.5));
        match self {
            Self::Negate => -a,
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Power => power(a, b),
            Self::Less => one_if_less(a, b),
            Self::Greater => one_if_less(b, a),
            Self::AtMost => one - one_if_less(b, a),
            Self::AtLeast => one - one_if_less(a, b),
            Self::Equal => one - (one_if_less(a, b) + one_if_less(b, a)),
            Self::Unequal => one_if_less(a, b) + one_if_less(b, a),
            Self::Sin => sin_cos(a).0,
            Self::Cos => sin_cos(a).1,
            Self::Tan => sin_cos(a).0 / sin_cos(a).1,
            Self::Asin => atan2(a, ((one - a) * (one + a)).sqrt()),
            Self::Acos => atan2(((one - a) * (one + a)).sqrt(), a),
            Self::Atan => atan2(a, one),
            Self::Sinh => sinh(a),
            Self::Cosh => cosh(a),
            Self::Tanh => R::select(R::of(20.0).less(a.abs()), with_sign_of(one, a), sinh(a) / cosh(a)),
            Self::Asinh => with_sign_of(ln_1p(a.mul_add(a / (one + hypot(a, one)), a.abs())), a),
            Self::Acosh => ln_1p((a - one).sqrt().mul_add((a + one).sqrt(), a - one)),
            Self::Atanh => with_sign_of(half * ln_1p((a + a).abs() / (one - a.abs())), a),
            Self::Exp => exp(a),
            Self::Ln => ln(a),
            Self::Log2 => ln(a) * R::of(LOG2_E),
            Self::Log10 => ln(a) * R::of(LOG10_E),
            Self::Sqrt => a.sqrt(),
            Self::Cbrt => cbrt(a),
            Self::Erf => R::select(a.abs().less(half), small_erf(a), with_sign_of(one - large_erfc(a.abs()), a)),
            Self::Erfc => {
                let tail = large_erfc(a.abs());
                R::select(a.abs().less(half), one - small_erf(a), R::select(a.less(half), R::of(2.0) - tail, tail))
            }
            Self::Abs => a.abs(),
            Self::Sign => R::select(R::of(0.0).less(a.abs()), with_sign_of(one, a), a),
            Self::Floor => floor(a),
            Self::Ceil => -floor(-a),
            Self::Round => with_sign_of(floor(a.abs()) + (one - one_if_less(a.abs() - floor(a.abs()), half)), a),
            Self::Atan2 => atan2(a, b),
            Self::Hypot => hypot(a, b),
            // If neither is less, the mean is returned: that is right for equal numbers, and keeps a NaN.
            Self::Min => R::select(a.less(b), a, R::select(b.less(a), b, a.mul_add(half, b * half))),
            Self::Max => R::select(a.less(b), b, R::select(b.less(a), a, a.mul_add(half, b * half))),
            Self::Mod => a - b * floor(a / b),
            Self::If => R::select(R::of(0.0).less(a.abs()), b, c),
        }
    }
}

pub fn by_precision<R: Real, T>(double: T, single: T) -> T {
    if R::precision() == Precision::F64 { double } else { single }
}

/// The magnitude from which all floating-point numbers are whole.
fn all_whole<R: Real>() -> f64 {
    (1u64 << R::precision().mantissa_bits()) as f64
}

/// The rounding error of a constant in `R`'s precision. The exact constant is `double + rest`.
fn rounded_off<R: Real>(double: f64, rest: f64) -> R {
    R::of(by_precision::<R, _>(rest, double - f64::from(double as f32)))
}

/// The sum over `k < terms` of `coefficient(k) z^k`.
pub fn series<R: Real>(z: R, terms: u32, coefficient: impl Fn(f64) -> f64) -> R {
    let term = |k: u32| R::of(coefficient(k.into()));
    (0..terms - 1).rev().fold(term(terms - 1), |sum, k| sum.mul_add(z, term(k)))
}

fn one_if_less<R: Real>(a: R, b: R) -> R {
    R::select(a.less(b), R::of(1.0), R::of(0.0))
}

fn with_sign_of<R: Real>(size: R, like: R) -> R {
    R::select(like.less(R::of(0.0)), -size, size)
}

/// The nearest whole number, with ties to even.
fn nearest<R: Real>(x: R) -> R {
    let whole = R::of(all_whole::<R>());
    R::select(x.abs().less(whole), with_sign_of((x.abs() + whole) - whole, x), x)
}

fn floor<R: Real>(x: R) -> R {
    nearest(x) - one_if_less(x, nearest(x))
}

/// With `x = 2^n m` and `s = (m - 1) / (m + 1)`, `ln x = n ln 2 + 2 atanh s`.
fn ln<R: Real>(x: R) -> R {
    let (zero, one, infinity) = (R::of(0.0), R::of(1.0), R::of(f64::INFINITY));
    // Scaling brings subnormal numbers, and the largest ones, well into the normal range.
    let shift = R::select(x.less(one), R::of(60.0), R::of(-60.0));
    let scaled = x * R::select(x.less(one), R::of(2f64.powi(60)), R::of(2f64.powi(-60)));
    let biased = R::of(all_whole::<R>() + by_precision::<R, _>(1023.0, 127.0));
    let exponent = (scaled * R::of(SQRT_2)).shift_from_exponent(R::of(all_whole::<R>())) - biased;
    let (m, n) = (scaled * (biased - exponent).shift_to_exponent(), exponent - shift);
    let s = (m - one) / (m + one);
    let of_m = s * series(s * s, by_precision::<R, _>(11, 5), |k| 2.0 / (2.0 * k + 1.0));
    let value = n.mul_add(R::of(LN_2), n.mul_add(rounded_off(LN_2, 2.319_046_813_846_299_6e-17), of_m));
    let beyond = R::select(x.less(zero), R::of(f64::NAN), x - infinity);
    R::select(zero.less(x), R::select(x.less(infinity), value, x), beyond)
}

/// `ln(1 + x)`, corrected for the rounding error of `1 + x`.
fn ln_1p<R: Real>(x: R) -> R {
    let sum = R::of(1.0) + x;
    ln(sum) + (x - (sum - R::of(1.0))) / sum
}

fn power<R: Real>(base: R, exponent: R) -> R {
    let (zero, one) = (R::of(0.0), R::of(1.0));
    let size = R::select(zero.less(exponent.abs()), exp(exponent * ln(base.abs())), one + exponent);
    let parity = exponent - R::of(2.0) * nearest(exponent * R::of(0.5));
    let is_fraction = zero.less((exponent - nearest(exponent)).abs());
    let sign = R::select(is_fraction, R::of(f64::NAN), parity.abs().mul_add(R::of(-2.0), one));
    R::select(base.less(zero), sign * size, size)
}

/// The cube root as a power, refined by one step of Newton's method.
fn cbrt<R: Real>(x: R) -> R {
    let third = R::of(1.0 / 3.0);
    let root = exp(third * ln(x.abs()));
    R::select(R::of(0.0).less(x.abs()), with_sign_of((x.abs() / (root * root) - root).mul_add(third, root), x), x)
}

/// The sine and the cosine. Whole quarter turns are removed, and Taylor's series take the rest.
fn sin_cos<R: Real>(x: R) -> (R, R) {
    let n = nearest(x * R::of(FRAC_2_PI));
    let r = (-n).mul_add(rounded_off(FRAC_PI_2, 6.123_233_995_736_766e-17), (-n).mul_add(R::of(FRAC_PI_2), x));
    let (minus_square, terms) = (-(r * r), by_precision::<R, _>(9, 5));
    let (sin, cos) = (r * alternate_terms(minus_square, 1, terms), alternate_terms(minus_square, 0, terms));
    // The quadrant is a whole number from -2 to 2.
    let quarters = nearest(n * R::of(0.25)).mul_add(R::of(-4.0), n);
    let (turned_sin, turned_cos) = (quarters * (R::of(2.0) - quarters.abs()), R::of(1.0) - quarters.abs());
    (sin.mul_add(turned_cos, cos * turned_sin), cos.mul_add(turned_cos, -(sin * turned_sin)))
}

/// The ratio of the smaller to the larger of two magnitudes, and the larger magnitude.
fn ratio<R: Real>(x: R, y: R) -> (R, R) {
    let is_steep = x.abs().less(y.abs());
    let (low, high) = (R::select(is_steep, x, y).abs(), R::select(is_steep, y, x).abs());
    (R::select(R::of(0.0).less(high), low / high, low + high), high)
}

fn hypot<R: Real>(x: R, y: R) -> R {
    let (ratio, high) = ratio(x, y);
    high * ratio.mul_add(ratio, R::of(1.0)).sqrt()
}

/// The angle of a point, as the nearest axis or diagonal plus a Taylor series for the rest.
fn atan2<R: Real>(y: R, x: R) -> R {
    let (zero, one, (ratio, _)) = (R::of(0.0), R::of(1.0), ratio(x, y));
    let is_diagonal = R::of(SQRT_2 - 1.0).less(ratio);
    let t = R::select(is_diagonal, (ratio - one) / (ratio + one), ratio);
    let sum = series(-(t * t), by_precision::<R, _>(20, 9), |k| 1.0 / (2.0 * k + 1.0));
    let angle = t.mul_add(sum, R::select(is_diagonal, R::of(FRAC_PI_4), zero));
    let angle = R::select(x.abs().less(y.abs()), R::of(FRAC_PI_2) - angle, angle);
    with_sign_of(R::select(x.less(zero), R::of(PI) - angle, angle), y)
}

fn sinh<R: Real>(x: R) -> R {
    let (grown, decayed) = exp_pair(x);
    let small = x * alternate_terms(x * x, 1, by_precision::<R, _>(9, 6));
    R::select(x.abs().less(R::of(1.0)), small, R::of(0.5) * (grown - decayed))
}

fn cosh<R: Real>(x: R) -> R {
    let (grown, decayed) = exp_pair(x);
    R::of(0.5) * (grown + decayed)
}

#[cfg(test)]
mod tests {
    use super::super::functions::{FUNCTIONS, OPERATORS};
    use super::*;
    use crate::math::Float;
    use crate::math::random::RandomKey;

    fn check<F: Float>(epsilon: f64, least: f64) {
        let special = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -2.5, least * 1e-3, 0.01 / least];
        let number = |key: RandomKey| match key.with(0).uniform() {
            share if share < 0.2 => special[(share * 5.0 * special.len() as f64) as usize],
            share if share < 0.7 => 8.0 * key.uniform() - 4.0,
            _ => key.normal() * 10f64.powf(10.0 * key.with(1).uniform() - 7.0),
        };
        for &(name, function) in FUNCTIONS.iter().chain(OPERATORS.into_iter().flatten()) {
            for trial in 0..3000 {
                let given = [0, 1, 2].map(|n| F::of(number(RandomKey::new(trial).with(n))));
                let (found, expected) = (function.over(given).widen(), function.value(given.map(F::widen)));
                let [a, b, _] = given.map(F::widen);
                let scale = match function {
                    Function::Sin | Function::Cos | Function::Tan if a.abs() > 1e6 => continue,
                    Function::Mod if !(a / b).abs().lt(&1e3) || b.abs() > 1e6 => continue,
                    Function::Mod => a.abs().max(b.abs()),
                    Function::Power => expected.abs() * (1.0 + expected.abs().ln().abs()),
                    _ => expected.abs(),
                };
                let is_right = match expected.abs() {
                    size if size.is_nan() => found.is_nan(),
                    size if size > 0.1 / least => !found.abs().lt(&(0.01 / least)),
                    _ => found == expected || (found - expected).abs() <= 6.0 * epsilon * scale + 4.0 * least,
                };
                assert!(is_right, "{name}({a:e}, {b:e}) is {expected:e}, not {found:e}");
            }
        }
    }

    #[test]
    fn every_function_is_right_to_rounding() {
        check::<f64>(f64::EPSILON, f64::MIN_POSITIVE);
        check::<f32>(f32::EPSILON.into(), f32::MIN_POSITIVE.into());
    }

    #[test]
    fn functions_keep_nan() {
        for &(name, function) in FUNCTIONS.iter().filter(|entry| entry.1 != Function::If) {
            for place in 0..function.arguments() {
                let given = [0, 1, 2].map(|n| if n == place { f64::NAN } else { 0.3 });
                assert!(function.over(given).is_nan(), "{name}");
            }
        }
    }
}
