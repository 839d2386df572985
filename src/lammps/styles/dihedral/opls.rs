//! `dihedral_style opls`: E = (K1 (1 + cos phi) + K2 (1 - cos 2 phi) + K3 (1 + cos 3 phi) + K4 (1 - cos 4 phi)) / 2.

use crate::lammps::styles::bonded::BondedStyle;
use crate::lammps::styles::bonded::Coefficient::Any;
use crate::math::Real;
use crate::particles::{Members, Value};

pub const STYLE: BondedStyle =
    BondedStyle { name: "opls", coefficients: &[Any("K1"), Any("K2"), Any("K3"), Any("K4")], energy };

/// Where three atoms are in line, phi is not defined, and the force grows as 1 / sin of their bond angle. As in LAMMPS,
/// that sine counts as at least this. Below it, cos phi goes to 0 and the force stays finite.
const LEAST_SINE: f64 = 0.001;

fn energy(atoms: &Members, k: &[Value]) -> Value {
    let (one, two) = (Value::of(1.0), Value::of(2.0));
    // The normals of the planes through the atoms 0 1 2 and 1 2 3, each with its squared length.
    let [(first, first_squared), (last, last_squared)] = [0, 1].map(|start| {
        let [a, b] = [start, start + 1].map(|bond| atoms.between(bond, bond + 1));
        (a.cross(b), a.cross(b).squared().larger(Value::of(LEAST_SINE * LEAST_SINE) * a.squared() * b.squared()))
    });
    let cos1 = first.dot(last) / (first_squared * last_squared).sqrt();
    let cos2 = two * cos1 * cos1 - one;
    let (cos3, cos4) = (two * cos1 * cos2 - cos1, two * cos2 * cos2 - one);
    Value::of(0.5) * (k[0] * (one + cos1) + k[1] * (one - cos2) + k[2] * (one + cos3) + k[3] * (one - cos4))
}
