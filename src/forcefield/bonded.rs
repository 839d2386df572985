//! The energies of bonds and angles, in the form of [`BondedEnergy`](crate::particles::BondedEnergy).

use crate::codegen::gradient::with_slopes;
use crate::math::Real;
use crate::math::formula::Function;
use crate::particles::Members;
use crate::particles::program::Value;

/// E = K (r - r0)^2, with the coefficients K and r0.
pub fn harmonic_bond(atoms: &Members, coefficients: &[Value]) -> Value {
    let stretch = atoms.distance(0, 1) - coefficients[1];
    coefficients[0] * stretch * stretch
}

/// E = K (theta - theta0)^2, with the coefficients K and theta0, in radians.
pub fn harmonic_angle(atoms: &Members, coefficients: &[Value]) -> Value {
    let bend = atoms.angle(0, 1, 2) - coefficients[1];
    coefficients[0] * bend * bend
}

/// The finitely extensible nonlinear elastic bond, with the coefficients K, R0, epsilon and sigma:
/// E = -(K R0^2 / 2) ln(1 - (r / R0)^2), plus the Lennard-Jones potential up to its minimum, shifted to 0 there.
///
/// As in LAMMPS, the spring gets no stiffer beyond 95% of R0. At twice R0 it breaks, with a force that is not a number.
pub fn fene(atoms: &Members, coefficients: &[Value]) -> Value {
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
