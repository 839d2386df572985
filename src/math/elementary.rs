//! Elementary functions over `Real`, so that CPU and GPU agree to the last bit.

use super::{Precision, Real};
use std::f64::consts::{LN_2, LOG2_E, PI};

/// 1/n!
const INVERSE_FACTORIAL: [f64; 22] = {
    let mut table = [1.0; 22];
    let (mut n, mut factorial) = (1, 1.0);
    while n < table.len() {
        factorial *= n as f64;
        table[n] = 1.0 / factorial;
        n += 1;
    }
    table
};

/// The number whose addition rounds a small number to an integer, which lands in the lowest bits of the sum.
#[inline(always)]
pub fn rounder<R: Real>() -> f64 {
    1.5 * (1u64 << R::precision().mantissa_bits()) as f64
}

/// The sum over `i < terms` of `z^i / (first + 2 i)!`.
#[inline(always)]
pub(super) fn alternate_terms<R: Real>(z: R, first: usize, terms: usize) -> R {
    let mut sum = R::of(INVERSE_FACTORIAL[first + 2 * (terms - 1)]);
    for i in 2..terms + 1 {
        sum = sum.mul_add(z, R::of(INVERSE_FACTORIAL[first + 2 * (terms - i)]));
    }
    sum
}

/// `(e^x, e^-x)`, each within 2 units in the last place.
///
/// With `x = n ln 2 + r`, `e^±x = 2^±n (cosh r ± sinh r)`: the second costs three more operations.
/// Beyond the normal range (|x| > 708, or 87 in f32) the results are infinity and 0.
#[inline(always)]
pub fn exp_pair<R: Real>(x: R) -> (R, R) {
    // `ln_2_rest` is the rounding error of ln 2 in this precision.
    let (bias, ln_2_rest, largest, terms) = match R::precision() {
        Precision::F64 => (1023.0, 2.319_046_813_846_299_6e-17, 708.0, 6),
        Precision::F32 => (127.0, LN_2 - f64::from(LN_2 as f32), 87.0, 3),
    };
    let shift = R::of(rounder::<R>() + bias);
    let shifted = x.mul_add(R::of(LOG2_E), shift);
    let n = shifted - shift;
    let r = n.mul_add(R::of(-ln_2_rest), n.mul_add(R::of(-LN_2), x));

    let square = r * r;
    let sinh = (r * square).mul_add(alternate_terms(square, 3, terms), r);
    let cosh_less_one = alternate_terms(square, 2, terms);
    let (up, down) = (shifted.shift_to_exponent(), (shift - n).shift_to_exponent());
    let grown = square.mul_add(cosh_less_one, sinh).mul_add(up, up);
    let decayed = square.mul_add(cosh_less_one, -sinh).mul_add(down, down);

    let (high, low) = (R::of(largest).less(x), x.less(R::of(-largest)));
    let (infinity, zero) = (R::of(f64::INFINITY), R::of(0.0));
    (R::select(high, infinity, R::select(low, zero, grown)), R::select(low, infinity, R::select(high, zero, decayed)))
}

#[inline(always)]
pub fn exp<R: Real>(x: R) -> R {
    exp_pair(x).0
}

/// The sine and cosine of `2 pi turns`, to a few units in the last place of 1.
///
/// Whole turns are removed exactly. Taylor's series is summed for half the remaining angle, which is then doubled.
#[inline(always)]
pub fn sin_cos_of_turns<R: Real>(turns: R) -> (R, R) {
    let terms = if R::precision() == Precision::F64 { 11 } else { 7 };
    let rounder = R::of(rounder::<R>());
    let half_angle = (turns - ((turns + rounder) - rounder)) * R::of(PI);
    let minus_square = -(half_angle * half_angle);
    let sin = half_angle * alternate_terms(minus_square, 1, terms);
    let cos = alternate_terms(minus_square, 0, terms);
    ((sin + sin) * cos, (cos - sin) * (cos + sin))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::Float;

    fn check_exp<F: Float>(range: f64, epsilon: f64) {
        for i in -20_000..=20_000 {
            let x = F::of(range * (f64::from(i) / 20_000.0).powi(3));
            let (grown, decayed) = exp_pair(x);
            assert!((grown.widen() / x.widen().exp() - 1.0).abs() <= 2.0 * epsilon, "{}", x.widen());
            assert!((decayed.widen() / (-x.widen()).exp() - 1.0).abs() <= 2.0 * epsilon, "{}", x.widen());
        }
    }

    #[test]
    fn exponentials_are_right_to_rounding() {
        check_exp::<f64>(708.0, f64::EPSILON);
        check_exp::<f32>(87.0, f32::EPSILON.into());
        assert_eq!(exp_pair(0.0), (1.0, 1.0));
    }

    #[test]
    fn exponentials_overflow_and_keep_nan() {
        assert_eq!(exp_pair(1e4), (f64::INFINITY, 0.0));
        assert_eq!(exp_pair(-1e30f32), (0.0, f32::INFINITY));
        assert!(exp(f64::NAN).is_nan());
    }

    #[test]
    fn sines_and_cosines_are_right_to_rounding() {
        for i in -4096..=4096 {
            let fraction = f64::from(i) / 8192.0;
            let (sin, cos) = (2.0 * PI * fraction).sin_cos();
            let double = sin_cos_of_turns(fraction + 37.0);
            assert!((double.0 - sin).abs().max((double.1 - cos).abs()) < 1e-15);
            let single = sin_cos_of_turns(fraction as f32 - 5.0);
            assert!((single.0.widen() - sin).abs().max((single.1.widen() - cos).abs()) < 5e-7);
        }
    }
}
