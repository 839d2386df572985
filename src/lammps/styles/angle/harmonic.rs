//! `angle_style harmonic`: E = K (theta - theta0)^2, with K per square radian.

use crate::lammps::styles::bonded::BondedStyle;
use crate::lammps::styles::bonded::Coefficient::{Angle, Any};
use crate::particles::{Members, Value};

pub const STYLE: BondedStyle = BondedStyle { name: "harmonic", coefficients: &[Any("K"), Angle("theta0")], energy };

fn energy(atoms: &Members, coefficients: &[Value]) -> Value {
    let bend = atoms.angle(0, 1, 2) - coefficients[1];
    coefficients[0] * bend * bend
}
