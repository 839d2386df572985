//! `bond_style harmonic`: E = K (r - r0)^2.

use crate::codegen::gradient::with_slopes;
use crate::lammps::styles::bonded::BondedStyle;
use crate::lammps::styles::bonded::Coefficient::{Any, Length};
use crate::math::Real;
use crate::particles::{Members, Value};

pub const STYLE: BondedStyle = BondedStyle { name: "harmonic", coefficients: &[Any("K"), Length("r0")], energy };

fn energy(atoms: &Members, coefficients: &[Value]) -> Value {
    let (squared, zero) = (atoms.squared_distance(0, 1), Value::of(0.0));
    let stretch = squared.sqrt() - coefficients[1];
    // The stated slope by r^2 takes fewer operations than a derived one. Atoms that coincide get no force.
    let slope = Value::select(zero.less(squared), coefficients[0] * stretch / squared.sqrt(), zero);
    with_slopes(coefficients[0] * stretch * stretch, &[(squared, slope)])
}
