//! Two SIMD vectors that act as one. Their instructions alternate, which hides the latency of a long dependent chain.

use super::lanes::Lanes;
use super::{Precision, Real};
use std::ops::{Add, Div, Mul, Neg, Sub};

#[derive(Clone, Copy)]
pub struct VectorPair<L>(L, L);

/// Defines methods that act on both vectors.
macro_rules! on_both {
    ($($method:ident($($other:ident),*);)*) => {$(
        #[inline(always)]
        fn $method(self $(, $other: Self)*) -> Self {
            Self(self.0.$method($($other.0),*), self.1.$method($($other.1),*))
        }
    )*};
}

macro_rules! operators {
    ($($operator:ident $method:ident($($other:ident)?);)*) => {$(
        impl<L: Real> $operator for VectorPair<L> {
            type Output = Self;
            on_both! { $method($($other)?); }
        }
    )*};
}
operators! { Add add(other); Sub sub(other); Mul mul(other); Div div(other); Neg neg(); }

impl<L: Real> Real for VectorPair<L> {
    type Mask = (L::Mask, L::Mask);

    #[inline(always)]
    fn precision() -> Precision {
        L::precision()
    }
    on_both! { mul_add(factor, addend); abs(); sqrt(); shift_to_exponent(); shift_from_exponent(onto); }
    on_both! { larger(other); smaller(other); }

    #[inline(always)]
    fn of(value: f64) -> Self {
        Self(L::of(value), L::of(value))
    }
    #[inline(always)]
    fn less(self, other: Self) -> Self::Mask {
        (self.0.less(other.0), self.1.less(other.1))
    }
    #[inline(always)]
    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self {
        Self(L::select(mask.0, then.0, otherwise.0), L::select(mask.1, then.1, otherwise.1))
    }
}

impl<L: Lanes> Lanes for VectorPair<L> {
    type Element = L::Element;
    const COUNT: usize = 2 * L::COUNT;

    #[inline(always)]
    fn splat(value: L::Element) -> Self {
        Self(L::splat(value), L::splat(value))
    }
    #[inline(always)]
    fn load(values: &[L::Element]) -> Self {
        Self(L::load(values), L::load(&values[L::COUNT..]))
    }
    #[inline(always)]
    fn store(self, values: &mut [L::Element]) {
        self.0.store(values);
        self.1.store(&mut values[L::COUNT..]);
    }
}
