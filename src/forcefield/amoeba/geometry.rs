//! Lengths, angles and dihedrals, with finite derivatives where they degenerate.

use crate::codegen::gradient::with_slopes;
use crate::math::formula::Function;
use crate::math::{Real, Vector};
use crate::particles::program::Value;

pub type Point = Vector<Value>;

pub fn length(vector: Point) -> Value {
    vector.squared().larger(Value::of(1e-30)).sqrt()
}

pub fn unit(vector: Point) -> Point {
    vector * (Value::of(1.0) / length(vector))
}

/// In degrees.
pub fn atan2(y: Value, x: Value) -> Value {
    let degrees = Value::of(1f64.to_degrees());
    let per_square = degrees / x.mul_add(x, y * y).larger(Value::of(1e-60));
    with_slopes(Function::Atan2.over([y, x, x]) * degrees, &[(y, x * per_square), (x, -y * per_square)])
}

/// At `apex`, in degrees. As in Tinker, its slope fades to 0 just short of a straight angle, where it has no direction.
pub fn angle(a: Point, apex: Point, b: Point) -> Value {
    const LEAST_AREA: f64 = 1e-4;
    let squared = (a - apex).cross(b - apex).squared();
    let slope = Value::of(0.5) / squared.sqrt().larger(Value::of(LEAST_AREA));
    atan2(with_slopes(squared.sqrt(), &[(squared, slope)]), (a - apex).dot(b - apex))
}

/// The cosine and the sine of the dihedral of three bonds in a row. Trans is 180 degrees.
pub fn twist([first, middle, last]: [Point; 3]) -> [Value; 2] {
    let (before, after) = (first.cross(middle), middle.cross(last));
    let scale = Value::of(1.0) / (length(before) * length(after));
    [before.dot(after) * scale, first.dot(after) * length(middle) * scale]
}

/// That of a chain of four atoms.
pub fn dihedral(chain: &[Point]) -> [Value; 2] {
    twist([0, 1, 2].map(|bond| chain[bond + 1] - chain[bond]))
}

/// `then` where the triple product is negative, and else `otherwise`.
pub fn if_left_handed([a, b, c]: [Point; 3], then: f64, otherwise: f64) -> Value {
    Value::select(a.dot(b.cross(c)).less(Value::of(0.0)), Value::of(then), Value::of(otherwise))
}
