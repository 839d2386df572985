//! Traced lengths and dihedral angles, whose derivatives stay finite where the geometry degenerates.

use crate::math::{Real, Vector};
use crate::particles::Value;

pub type TracedVector = Vector<Value>;

/// The length, but at least 1e-15.
pub fn length(vector: TracedVector) -> Value {
    vector.squared().larger(Value::of(1e-30)).sqrt()
}

pub fn unit(vector: TracedVector) -> TracedVector {
    vector * (Value::of(1.0) / length(vector))
}

/// The cosine and the sine of the dihedral angle of three bonds in a row. Trans is 180 degrees.
pub fn dihedral_of_bonds(first: TracedVector, middle: TracedVector, last: TracedVector) -> [Value; 2] {
    let (normal, next_normal) = (first.cross(middle), middle.cross(last));
    let scale = Value::of(1.0) / (length(normal) * length(next_normal));
    [normal.dot(next_normal) * scale, first.dot(next_normal) * length(middle) * scale]
}

/// The cosine and the sine of n times an angle, for n = 1, 2, ..., from those of the angle.
pub fn multiples(angle: [Value; 2]) -> impl Iterator<Item = [Value; 2]> {
    let [cos, sin] = angle;
    std::iter::successors(Some(angle), move |&[c, s]| Some([c.mul_add(cos, -(s * sin)), s.mul_add(cos, c * sin)]))
}

/// -1 where the triple product a . (b x c) is negative, and else 1.
pub fn handedness(a: TracedVector, b: TracedVector, c: TracedVector) -> Value {
    Value::select(a.dot(b.cross(c)).less(Value::of(0.0)), Value::of(-1.0), Value::of(1.0))
}
