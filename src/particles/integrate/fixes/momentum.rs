//! Stops the overall motion of a group of atoms, at the end of every so many steps.

use super::Fix;
use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::Group;
use crate::particles::forces::TENSOR;
use crate::particles::frame::FRAME;
use crate::particles::pass::Pass;
use crate::particles::program::{Sketch, Target, Value};
use crate::particles::registry::Slot;
use crate::particles::shape::{IMAGE, MASS, POSITION, VELOCITY};
use crate::particles::system::{Compiled, System};

#[derive(Clone, Copy, Debug)]
pub struct Momentum {
    pub group: Group,
    /// It acts at the steps that are multiples of this.
    pub every: u64,
    /// The axes along which the centre of mass is stopped.
    pub linear: [bool; 3],
    /// Whether the rotation about the centre of mass is stopped.
    pub angular: bool,
    /// Whether the velocities are then scaled to the kinetic energy that they had.
    pub rescales: bool,
}

impl Fix for Momentum {
    fn removes(&self) -> Option<Momentum> {
        Some(*self)
    }
}

/// That of a rigid body with this angular `momentum`. The `moments` are the sums of m r_a r_b about its centre of mass,
/// for xx, yy, zz, xy, xz and yz.
pub fn angular_velocity([xx, yy, zz, xy, xz, yz]: [f64; 6], momentum: [f64; 3]) -> [f64; 3] {
    let rows = |extra: f64| {
        [[yy + zz + extra, -xy, -xz], [-xy, xx + zz + extra, -yz], [-xz, -yz, xx + yy + extra]].map(Vector)
    };
    let determinant = |rows: [Vector<f64>; 3]| rows[0].dot(rows[1].cross(rows[2]));
    // Atoms in a line have no inertia about it, and no angular momentum either.
    let trace = xx + yy + zz;
    let inertia = rows(if determinant(rows(0.0)) > 1e-9 * trace.powi(3) { 0.0 } else { 1e-9 * trace.max(1e-30) });
    [0, 1, 2].map(|n| inertia[(n + 1) % 3].cross(inertia[(n + 2) % 3]).dot(Vector(momentum)) / determinant(inertia))
}

/// The passes of one such fix.
pub struct MomentumRemoval {
    pub wanted: Momentum,
    /// The centre of mass, its velocity, the angular velocity, and the factor on what is left of the velocities.
    slots: Slot,
    sum_motion: Compiled,
    sum_rotation: Option<Compiled>,
    subtract: Compiled,
}

impl MomentumRemoval {
    pub fn new(system: &mut System, wanted: Momentum) -> Result<Self> {
        let slots = system.registry.allot(&[0.0; 10]);
        let parameter = |sketch: &Sketch, number: usize| Vector(sketch.parameters(slots.plus(3 * number)));
        let unwrapped = |sketch: &Sketch| {
            let (edges, image) = (FRAME.edges(sketch), sketch.vector(IMAGE));
            (0..3).fold(sketch.vector(POSITION), |position, edge| position.plus(edges[edge], image[edge]))
        };
        let arm = |sketch: &Sketch| unwrapped(sketch) - parameter(sketch, 0);
        let sum_by_mass = |sketch: &Sketch, terms: &[Value]| {
            let mass = sketch.within(wanted.group, sketch.column(MASS), Value::of(0.0));
            terms.iter().enumerate().for_each(|(number, &term)| sketch.put(Target::Sum(number), mass * term));
        };
        let sum_motion = system.compile(Pass::plain(|sketch| {
            let velocity = sketch.vector(VELOCITY);
            sum_by_mass(
                sketch,
                &[&[Value::of(1.0), velocity.squared()][..], &velocity.0, &unwrapped(sketch).0].concat(),
            );
        }))?;
        let sum_rotation = wanted.angular.then(|| {
            system.compile(Pass::plain(|sketch| {
                let arm = arm(sketch);
                let moments = TENSOR.map(|[a, b]| arm[a] * arm[b]);
                sum_by_mass(sketch, &[&arm.cross(sketch.vector(VELOCITY)).0[..], &moments].concat());
            }))
        });
        let sum_rotation = sum_rotation.transpose()?;
        let subtract = system.compile(Pass::plain(|sketch| {
            let (old, overall) =
                (sketch.vector(VELOCITY), parameter(sketch, 1) + parameter(sketch, 2).cross(arm(sketch)));
            let new = (old - overall) * sketch.parameter(slots.plus(9));
            sketch
                .put_vector(VELOCITY, Vector([0, 1, 2].map(|axis| sketch.within(wanted.group, new[axis], old[axis]))));
        }))?;
        Ok(Self { wanted, slots, sum_motion, sum_rotation, subtract })
    }

    /// Every rank calls this.
    pub fn run(&self, system: &mut System) -> Result<()> {
        let [mass, twice_kinetic, px, py, pz, x, y, z, ..] = system.totals(self.sum_motion)?;
        if mass == 0.0 {
            return Ok(());
        }
        system.registry.set(self.slots, &[x / mass, y / mass, z / mass]);
        let drift = [0, 1, 2].map(|axis| if self.wanted.linear[axis] { [px, py, pz][axis] / mass } else { 0.0 });
        let (mut spin, mut twice_left) = ([0.0; 3], twice_kinetic - mass * Vector(drift).squared());
        if let Some(sum_rotation) = self.sum_rotation {
            let [lx, ly, lz, xx, yy, zz, xy, xz, yz, ..] = system.totals(sum_rotation)?;
            spin = angular_velocity([xx, yy, zz, xy, xz, yz], [lx, ly, lz]);
            twice_left -= Vector(spin).dot(Vector([lx, ly, lz]));
        }
        // If the overall motion was all that there was, only rounding errors are left to scale.
        let rescales = self.wanted.rescales && twice_left > 1e-12 * twice_kinetic;
        let factor = if rescales { (twice_kinetic / twice_left).sqrt() } else { 1.0 };
        system.registry.set(self.slots.plus(3), &[&drift[..], &spin, &[factor]].concat());
        system.run(self.subtract)
    }
}
