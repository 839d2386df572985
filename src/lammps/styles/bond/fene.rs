//! `bond_style fene`, the finitely extensible nonlinear elastic bond: E = -(K R0^2 / 2) ln(1 - (r / R0)^2), plus the
//! Lennard-Jones potential up to its minimum, shifted to 0 there.
//!
//! As in LAMMPS, the spring gets no stiffer beyond 95% of R0. At twice R0 it breaks, with a force that is not a number.

use crate::codegen::gradient::with_slopes;
use crate::lammps::styles::bonded::BondedStyle;
use crate::lammps::styles::bonded::Coefficient::{Any, Length, Positive};
use crate::math::Real;
use crate::math::formula::Function;
use crate::particles::{Members, Value};

pub const STYLE: BondedStyle =
    BondedStyle { name: "fene", coefficients: &[Any("K"), Positive("R0"), Any("epsilon"), Length("sigma")], energy };

fn energy(atoms: &Members, coefficients: &[Value]) -> Value {
    let [stiffness, longest, epsilon, sigma] = [0, 1, 2, 3].map(|n| coefficients[n]);
    let (squared, one) = (atoms.squared_distance(0, 1), Value::of(1.0));
    let slack = one - squared / (longest * longest);
    let bounded = Value::select(Value::of(-3.0).less(slack), slack.larger(Value::of(0.1)), Value::of(f64::NAN));
    let half = Value::of(0.5) * stiffness;
    // The slope is stated, since it does not vanish where the bound holds the energy constant.
    let spring = with_slopes(-half * longest * longest * Function::Ln.over([bounded; 3]), &[(squared, half / bounded)]);

    let touches = squared.less(Value::of(2f64.cbrt()) * sigma * sigma);
    let inverse = Value::select(touches, one / squared, Value::of(0.0));
    let ratio = sigma * sigma * inverse;
    let sixth = ratio * ratio * ratio;
    let sixth = with_slopes(sixth, &[(squared, Value::of(-3.0) * sixth * inverse)]);
    spring + Value::select(touches, epsilon * (Value::of(4.0) * sixth).mul_add(sixth - one, one), Value::of(0.0))
}
