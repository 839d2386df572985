//! `Real`, the number type that all pointwise physics is written over.

use serde::{Deserialize, Serialize};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The floating-point format of a run's fields and arithmetic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Precision {
    #[default]
    F64,
    F32,
}

impl Precision {
    pub fn bytes(self) -> usize {
        if self == Self::F64 { 8 } else { 4 }
    }

    pub fn name(self) -> &'static str {
        if self == Self::F64 { "f64" } else { "f32" }
    }

    /// The number of stored bits below the exponent.
    pub const fn mantissa_bits(self) -> u32 {
        if matches!(self, Self::F64) { f64::MANTISSA_DIGITS - 1 } else { f32::MANTISSA_DIGITS - 1 }
    }
}

/// Runs `$body` with `$float` naming the Rust type of a run-time [`Precision`].
macro_rules! with_float {
    ($precision:expr, $float:ident => $body:expr) => {
        match $precision {
            $crate::math::Precision::F64 => {
                type $float = f64;
                $body
            }
            $crate::math::Precision::F32 => {
                type $float = f32;
                $body
            }
        }
    };
}
pub(crate) use with_float;

/// A scalar, a set of SIMD lanes, or a tracer.
///
/// Every operation is one correctly rounded IEEE 754 operation, so all three give the same bits.
///
/// A function over `Real` that runs in SIMD lanes must be `#[inline(always)]`. Otherwise it is compiled without the
/// instruction set of its caller, and is tens of times slower. A function that is only traced needs no such attribute.
pub trait Real:
    Copy + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
{
    /// The result of a comparison.
    type Mask: Copy;

    fn precision() -> Precision;
    /// A constant, rounded to the precision.
    fn of(value: f64) -> Self;
    /// `self * factor + addend`, rounded once.
    fn mul_add(self, factor: Self, addend: Self) -> Self;
    fn abs(self) -> Self;
    fn sqrt(self) -> Self;
    fn less(self, other: Self) -> Self::Mask;
    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self;
    /// Shifts the bits left so that the lowest ones become the exponent.
    fn shift_to_exponent(self) -> Self;
    /// Shifts the bits right so that the sign and the exponent become the lowest ones, and sets those of `onto`.
    fn shift_from_exponent(self, onto: Self) -> Self;

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        Self::select(self.less(other), other, self)
    }
    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        Self::select(self.less(other), self, other)
    }
}

/// A stored number: `f64` or `f32`.
pub trait Float: Real<Mask = bool> + fearless_simd::SimdFloatElement + bytemuck::Pod + Send + Sync {
    const PRECISION: Precision;
    /// The widest vector of this type that an instruction set has.
    type Vector<S: fearless_simd::Simd>: fearless_simd::SimdFloat<S, Element = Self>;

    fn widen(self) -> f64;
}

macro_rules! scalar {
    ($float:ident, $precision:ident, $vector:ident) => {
        impl Real for $float {
            type Mask = bool;

            #[inline(always)]
            fn precision() -> Precision {
                Self::PRECISION
            }
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }
            #[inline(always)]
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                $float::mul_add(self, factor, addend)
            }
            #[inline(always)]
            fn abs(self) -> Self {
                $float::abs(self)
            }
            #[inline(always)]
            fn sqrt(self) -> Self {
                $float::sqrt(self)
            }
            #[inline(always)]
            fn less(self, other: Self) -> bool {
                self < other
            }
            #[inline(always)]
            fn select(mask: bool, then: Self, otherwise: Self) -> Self {
                if mask { then } else { otherwise }
            }
            #[inline(always)]
            fn shift_to_exponent(self) -> Self {
                Self::from_bits(self.to_bits() << Self::PRECISION.mantissa_bits())
            }
            #[inline(always)]
            fn shift_from_exponent(self, onto: Self) -> Self {
                Self::from_bits(self.to_bits() >> Self::PRECISION.mantissa_bits() | onto.to_bits())
            }
        }

        impl Float for $float {
            const PRECISION: Precision = Precision::$precision;
            type Vector<S: fearless_simd::Simd> = S::$vector;

            #[inline(always)]
            fn widen(self) -> f64 {
                self.into()
            }
        }
    };
}
scalar!(f64, F64, f64s);
scalar!(f32, F32, f32s);
