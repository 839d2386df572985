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
    let [stiffness, r0, epsilon, sigma] = [0, 1, 2, 3].map(|n| coefficients[n]);
    let (squared, one) = (atoms.squared_distance(0, 1), Value::of(1.0));
    let argument = one - squared / (r0 * r0);
    let bounded = Value::select(Value::of(-3.0).less(argument), argument.larger(Value::of(0.1)), Value::of(f64::NAN));
    let spring = Value::of(-0.5) * stiffness * r0 * r0 * Function::Ln.over([bounded; 3]);

    let (ratio, is_repulsive) = (sigma * sigma / squared, squared.less(Value::of(2f64.cbrt()) * (sigma * sigma)));
    let (sixth, if_touching) = (ratio * ratio * ratio, |value| Value::select(is_repulsive, value, Value::of(0.0)));
    let core = if_touching(epsilon * (Value::of(4.0) * sixth).mul_add(sixth - one, one));
    let core_slope = if_touching(epsilon * sixth * sixth.mul_add(Value::of(-24.0), Value::of(12.0)) / squared);
    // The slope by r^2 is stated, since it does not vanish where the bound holds the energy constant.
    with_slopes(spring + core, &[(squared, (stiffness / bounded).mul_add(Value::of(0.5), core_slope))])
}
