//! `bond_style harmonic`: E = K (r - r0)^2.

use crate::lammps::styles::bonded::BondedStyle;
use crate::lammps::styles::bonded::Coefficient::{Any, Length};
use crate::particles::{Members, Value};

pub const STYLE: BondedStyle = BondedStyle { name: "harmonic", coefficients: &[Any("K"), Length("r0")], energy };

fn energy(atoms: &Members, coefficients: &[Value]) -> Value {
    let stretch = atoms.distance(0, 1) - coefficients[1];
    coefficients[0] * stretch * stretch
}
