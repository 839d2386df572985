//! Bonds and angles. Each member of a term computes all of it, and keeps its own force and an equal share of the rest.

use super::{Bonds, Spring};
use crate::math::formula::Function;
use crate::math::{Precision, Real, Vector};
use crate::particles::BondedKind;
use crate::particles::frame::FRAME;
use crate::particles::interactions::{Account, Interactions, Part};
use crate::particles::pass::{Loop, Over};
use crate::particles::program::{Input, Program, Sketch, Value, choose};
use crate::particles::scene::Scene;

/// The energy of a type's coefficients at a squared distance, and its derivative over the distance.
type BondLaw = fn([Value; 4], Value) -> [Value; 2];

fn harmonic<R: Real>([stiffness, rest, ..]: [R; 4], squared: R) -> [R; 2] {
    let stretch = squared.sqrt() - rest;
    let pull = R::of(2.0) * stiffness * stretch / squared.sqrt();
    [stiffness * stretch * stretch, R::select(R::of(0.0).less(squared), pull, R::of(0.0))]
}

/// As in LAMMPS, the spring gets no stiffer beyond 95% of its limit, and breaks at twice the limit.
fn fene<R: Real>([stiffness, longest, epsilon, sigma]: [R; 4], squared: R) -> [R; 2] {
    let (zero, one) = (R::of(0.0), R::of(1.0));
    let slack = one - squared / (longest * longest);
    let bounded = R::select(R::of(-3.0).less(slack), slack.larger(R::of(0.1)), R::of(f64::NAN));
    let spring = [R::of(-0.5) * stiffness * longest * longest * Function::Ln.over([bounded; 3]), stiffness / bounded];

    let ratio = sigma * sigma / squared;
    let (sixth, touches) = (ratio * ratio * ratio, squared.less(R::of(2f64.cbrt()) * sigma * sigma));
    let core = [
        epsilon * (R::of(4.0) * sixth).mul_add(sixth - one, one),
        R::of(-48.0) * epsilon * sixth * (sixth - R::of(0.5)) / squared,
    ];
    [0, 1].map(|which| spring[which] + R::select(touches, core[which], zero))
}

/// The energy of the angle between two arms, and the force on the end of each.
fn harmonic_angle<R: Real>([stiffness, rest]: [R; 2], arms: [Vector<R>; 2]) -> (R, [Vector<R>; 2]) {
    let (normal, along) = (arms[0].cross(arms[1]), arms[0].dot(arms[1]));
    let across = normal.squared().sqrt();
    let bend = Function::Atan2.over([across, along, along]) - rest;
    // A straight angle has no plane to push in.
    let torque = R::select(R::of(0.0).less(across), R::of(2.0) * stiffness * bend / across, R::of(0.0));
    (
        stiffness * bend * bend,
        [normal.cross(arms[0]) * (torque / arms[0].squared()), arms[1].cross(normal) * (torque / arms[1].squared())],
    )
}

fn if_present(sketch: &Sketch, value: Value) -> Value {
    Value::select(sketch.get(Input::Label).less(Value::of(0.0)), Value::of(0.0), value)
}

pub fn add_bonds(interactions: &mut Interactions, bonds: &Bonds) {
    let (rows, law): (Vec<_>, BondLaw) = match bonds {
        Bonds::Harmonic(types) => {
            (types.iter().flatten().map(|bond| [bond.stiffness, bond.rest, 0.0, 0.0]).collect(), harmonic)
        }
        Bonds::Fene(types) => (
            types.iter().flatten().map(|bond| [bond.stiffness, bond.longest, bond.epsilon, bond.sigma]).collect(),
            fene,
        ),
    };
    let table = interactions.registry.constant(Precision::F64, &rows);
    let program = Program::record(|sketch| {
        // One of the two is the atom itself.
        let offset = sketch.offset(0) + sketch.offset(1);
        let [energy, pull] = law(sketch.line(table, sketch.get(Input::Label)).first(), offset.squared())
            .map(|value| if_present(sketch, value));
        sketch.add_energy(Account::Bonds, energy, 0.5);
        sketch.add_central(offset, pull);
    });
    interactions.loops.push((Part::Bonds, Loop { over: Over::Terms(BondedKind::Bond as usize), program }));
}

pub fn add_angles(interactions: &mut Interactions, types: &[Option<Spring>]) {
    let rows: Vec<_> = types.iter().flatten().map(|angle| [angle.stiffness, angle.rest.to_radians()]).collect();
    let table = interactions.registry.constant(Precision::F64, &rows);
    let program = Program::record(|sketch| {
        // In a small cell, the image of one end that is nearest to the other need not be the bonded one.
        let arms = [0, 2].map(|end| FRAME.shortest(sketch, sketch.offset(end) - sketch.offset(1)));
        let (energy, forces) = harmonic_angle(sketch.line(table, sketch.get(Input::Label)).first(), arms);
        let [first, last] = forces.map(|force| Vector(force.0.map(|part| if_present(sketch, part))));
        let own = [0, 1, 2]
            .map(|axis| choose(sketch.get(Input::Role), &[first[axis], -(first[axis] + last[axis]), last[axis]]));
        sketch.add_force(Vector(own), Value::of(1.0));
        sketch.add_energy(Account::Angles, if_present(sketch, energy), 1.0 / 3.0);
        sketch.add_virial(arms[0], first, 1.0 / 3.0);
        sketch.add_virial(arms[1], last, 1.0 / 3.0);
    });
    interactions.loops.push((Part::Angles, Loop { over: Over::Terms(BondedKind::Angle as usize), program }));
}
