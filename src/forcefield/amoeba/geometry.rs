//! Angles as Tinker measures them: in degrees, and with finite derivatives where they degenerate.

use crate::codegen::gradient::with_slopes;
use crate::math::Real;
use crate::math::formula::Function;
use crate::particles::forces::geometry::TracedVector;
use crate::particles::program::Value;

pub fn atan2(y: Value, x: Value) -> Value {
    let degrees = Value::of(1f64.to_degrees());
    let per_square = degrees / x.mul_add(x, y * y).larger(Value::of(1e-60));
    with_slopes(Function::Atan2.over([y, x, x]) * degrees, &[(y, x * per_square), (x, -y * per_square)])
}

/// The angle between two vectors. As in Tinker, its slope fades to 0 just short of a straight angle, where the force has
/// no direction.
pub fn angle(a: TracedVector, b: TracedVector) -> Value {
    const LEAST_AREA: f64 = 1e-4;
    let squared = a.cross(b).squared();
    let slope = Value::of(0.5) / squared.sqrt().larger(Value::of(LEAST_AREA));
    atan2(with_slopes(squared.sqrt(), &[(squared, slope)]), a.dot(b))
}
