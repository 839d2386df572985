//! Vectors whose components may be known to be 0 or 1, so that a rectilinear grid pays nothing for general normals.

use crate::math::Real;
use std::array::from_fn;

#[derive(Clone, Copy)]
pub enum SparseComponent<R> {
    Zero,
    One,
    Value(R),
}
use SparseComponent::{One, Value, Zero};

impl<R: Real> SparseComponent<R> {
    pub fn times(self, factor: R) -> Self {
        match self {
            Zero => Zero,
            One => Value(factor),
            Value(number) => Value(number * factor),
        }
    }

    pub fn mul_add(self, factor: R, addend: Self) -> Self {
        match (self, addend) {
            (Zero, _) => addend,
            (_, Zero) => self.times(factor),
            (One, _) => Value(factor + addend.value()),
            (Value(number), _) => Value(number.mul_add(factor, addend.value())),
        }
    }

    pub fn value(self) -> R {
        match self {
            Zero => R::of(0.0),
            One => R::of(1.0),
            Value(number) => number,
        }
    }
}

#[derive(Clone, Copy)]
pub struct SparseVector<R>(pub [SparseComponent<R>; 3]);

impl<R: Real> SparseVector<R> {
    pub fn axis(axis: usize) -> Self {
        Self(from_fn(|other| if other == axis { One } else { Zero }))
    }

    pub fn of(dense: [R; 3]) -> Self {
        Self(dense.map(Value))
    }

    fn as_axis(self) -> Option<usize> {
        self.0.iter().position(|part| matches!(part, One))
    }

    pub fn dense(self) -> [R; 3] {
        self.0.map(SparseComponent::value)
    }

    pub fn dot(self, other: [R; 3]) -> R {
        self.dot_add(other, Zero)
    }

    pub fn dot_add(self, other: [R; 3], addend: SparseComponent<R>) -> R {
        (0..3).fold(addend, |sum, a| self.0[a].mul_add(other[a], sum)).value()
    }

    pub fn times(self, factor: R) -> Self {
        Self(self.0.map(|part| part.times(factor)))
    }

    pub fn mul_add(self, factor: R, addend: Self) -> Self {
        Self(from_fn(|a| self.0[a].mul_add(factor, addend.0[a])))
    }

    /// The mean of two area vectors of faces across the same axis.
    pub fn mean(self, other: Self) -> Self {
        Self(from_fn(|a| match (self.0[a], other.0[a]) {
            (Value(number), Value(other)) => Value(R::of(0.5) * (number + other)),
            (same, _) => same,
        }))
    }

    pub fn length(self) -> SparseComponent<R> {
        if self.as_axis().is_some() { One } else { Value(self.dot(self.dense()).sqrt()) }
    }

    pub fn unit(self) -> Self {
        if self.as_axis().is_some() { self } else { self.times(R::of(1.0) / self.length().value()) }
    }

    /// Two unit vectors that are perpendicular to this unit vector and to each other.
    pub fn tangents(self) -> [Self; 2] {
        if let Some(axis) = self.as_axis() {
            return [1, 2].map(|turn| Self::axis((axis + turn) % 3));
        }
        let (normal @ [x, y, z], zero) = (self.dense(), R::of(0.0));
        if let Some(flat) = self.0.iter().position(|part| matches!(part, Zero)) {
            let mut turned = [Zero; 3];
            turned[(flat + 1) % 3] = Value(-normal[(flat + 2) % 3]);
            turned[(flat + 2) % 3] = Value(normal[(flat + 1) % 3]);
            return [Self(turned), Self::axis(flat)];
        }
        let is_steep = y.abs().less(z.abs());
        let first = [(-z, -y), (zero, x), (x, zero)].map(|(steep, level)| Value(R::select(is_steep, steep, level)));
        let first = Self(first).unit();
        let cross = |a: usize| {
            let (b, c, other) = ((a + 1) % 3, (a + 2) % 3, first.dense());
            Value(normal[b].mul_add(other[c], -(normal[c] * other[b])))
        };
        [first, Self(from_fn(cross))]
    }

    /// The mirror image of a `vector` in the plane that is perpendicular to this unit vector.
    pub fn mirrored(self, vector: [R; 3]) -> [R; 3] {
        self.mul_add(R::of(-2.0) * self.dot(vector), Self::of(vector)).dense()
    }

    /// The projection of a `vector` onto the plane that is perpendicular to this unit vector.
    pub fn tangential(self, vector: [R; 3]) -> [R; 3] {
        self.mul_add(-self.dot(vector), Self::of(vector)).dense()
    }
}
