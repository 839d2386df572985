//! Three-vectors and 3 x 3 matrices over `Real`.

use super::Real;
use std::ops::{Add, Index, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug)]
pub struct Vector<R>(pub [R; 3]);

/// A matrix, as its rows.
pub type Matrix<R> = Vector<Vector<R>>;

/// The vector whose component `$axis` is `$value`. Unlike a closure, this is always inlined.
macro_rules! each_axis {
    ($axis:ident => $value:expr) => {
        $crate::math::vector::each_axis!($axis in [0, 1, 2] => $value)
    };
    ($axis:ident in [$($number:literal),*] => $value:expr) => {
        $crate::math::Vector([$({ let $axis: usize = $number; $value }),*])
    };
}
pub(crate) use each_axis;

impl<R: Real> Vector<R> {
    #[inline(always)]
    pub fn dot(self, other: Self) -> R {
        self[2].mul_add(other[2], self[1].mul_add(other[1], self[0] * other[0]))
    }

    #[inline(always)]
    pub fn cross(self, other: Self) -> Self {
        each_axis!(a => {
            let (b, c) = ((a + 1) % 3, (a + 2) % 3);
            self[b].mul_add(other[c], -(self[c] * other[b]))
        })
    }

    /// |v|^2
    #[inline(always)]
    pub fn squared(self) -> R {
        self.dot(self)
    }

    /// `self + other * factor`, fused.
    #[inline(always)]
    pub fn plus(self, other: Self, factor: R) -> Self {
        each_axis!(a => other[a].mul_add(factor, self[a]))
    }
}

impl<R: Real> Matrix<R> {
    #[inline(always)]
    pub fn times(self, vector: Vector<R>) -> Vector<R> {
        each_axis!(a => self[a].dot(vector))
    }

    #[inline(always)]
    pub fn trace(self) -> R {
        self[0][0] + self[1][1] + self[2][2]
    }
}

impl<R> Index<usize> for Vector<R> {
    type Output = R;
    #[inline(always)]
    fn index(&self, axis: usize) -> &R {
        &self.0[axis]
    }
}

impl<R: Real> Add for Vector<R> {
    type Output = Self;
    #[inline(always)]
    fn add(self, other: Self) -> Self {
        each_axis!(a => self[a] + other[a])
    }
}

impl<R: Real> Sub for Vector<R> {
    type Output = Self;
    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        each_axis!(a => self[a] - other[a])
    }
}

impl<R: Real> Mul<R> for Vector<R> {
    type Output = Self;
    #[inline(always)]
    fn mul(self, factor: R) -> Self {
        each_axis!(a => self[a] * factor)
    }
}

impl<R: Real> Neg for Vector<R> {
    type Output = Self;
    #[inline(always)]
    fn neg(self) -> Self {
        each_axis!(a => -self[a])
    }
}
