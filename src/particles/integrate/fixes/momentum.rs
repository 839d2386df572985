//! Removes the linear and the angular momentum of a group of atoms between steps, as LAMMPS's `fix momentum` does.

use super::Fix;
use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::layout::{IMAGE, MASS, POSITION, VELOCITY};
use crate::particles::{CELL, DeviceSystem, Group, KernelBuilder, Pass, PassHandle, Slot, TENSOR, Value};

#[derive(Clone, Copy, Debug)]
pub struct Momentum {
    pub group: Group,
    /// The fix acts at the end of the steps that are multiples of this.
    pub every: u64,
    /// The axes along which the centre of mass is stopped.
    pub linear: [bool; 3],
    /// Whether the rotation about the centre of mass is stopped.
    pub angular: bool,
    /// Whether the velocities are then scaled to the kinetic energy that they had.
    pub rescales: bool,
}

impl Momentum {
    pub fn linear_of_all(every: u64) -> Self {
        Self { group: Group::ALL, every, linear: [true; 3], angular: false, rescales: false }
    }
}

impl Fix for Momentum {
    fn removes(&self) -> Option<Momentum> {
        Some(*self)
    }
}

/// A rigid body's angular velocity, from the sums of m r_a r_b and the angular `momentum` about its centre of mass.
pub fn angular_velocity([xx, yy, zz, xy, xz, yz]: [f64; 6], momentum: [f64; 3]) -> [f64; 3] {
    let tensor = |extra: f64| {
        [[yy + zz + extra, -xy, -xz], [-xy, xx + zz + extra, -yz], [-xz, -yz, xx + yy + extra]].map(Vector)
    };
    let determinant = |rows: [Vector<f64>; 3]| rows[0].dot(rows[1].cross(rows[2]));
    // Atoms in a line have neither inertia nor angular momentum about it. A little extra makes their tensor invertible.
    let trace = xx + yy + zz;
    let inertia = tensor(if determinant(tensor(0.0)) > 1e-9 * trace.powi(3) { 0.0 } else { 1e-9 * trace.max(1e-30) });
    [0, 1, 2].map(|n| inertia[(n + 1) % 3].cross(inertia[(n + 2) % 3]).dot(Vector(momentum)) / determinant(inertia))
}

/// The passes that carry out a [`Momentum`] in one run.
#[derive(Clone, Copy)]
pub struct MomentumRemoval {
    fix: Momentum,
    /// The centre of mass, its velocity, the angular velocity, and the factor on the remaining velocities.
    slots: Slot,
    sum_motion: PassHandle,
    sum_rotation: Option<PassHandle>,
    subtract: PassHandle,
}

impl MomentumRemoval {
    pub(in crate::particles) fn new(system: &mut DeviceSystem, fix: Momentum) -> Result<Self> {
        let slots = system.registry.allot(&[0.0; 10]);
        let parameter = |kernel: &KernelBuilder, number: usize| Vector(kernel.parameters(slots.plus(3 * number)));
        let unwrapped = |kernel: &KernelBuilder| CELL.shifted(kernel, kernel.vector(POSITION), kernel.vector(IMAGE));
        let arm = |kernel: &KernelBuilder| unwrapped(kernel) - parameter(kernel, 0);
        let mut sum_by_mass = |terms: &dyn Fn(&KernelBuilder, Vector<Value>) -> Vec<Value>| {
            system.compile(Pass::plain(|kernel| {
                let mass = kernel.within(fix.group, kernel.column(MASS), Value::of(0.0));
                kernel.put_sums(terms(kernel, kernel.vector(VELOCITY)).into_iter().map(|term| mass * term));
            }))
        };
        let sum_motion =
            sum_by_mass(&|kernel, v| [&[Value::of(1.0), v.squared()][..], &v.0, &unwrapped(kernel).0].concat())?;
        let rotation = |arm: Vector<Value>, v| [&arm.cross(v).0[..], &TENSOR.map(|[a, b]| arm[a] * arm[b])].concat();
        let sum_rotation = fix.angular.then(|| sum_by_mass(&|kernel, v| rotation(arm(kernel), v))).transpose()?;
        let subtract = system.compile(Pass::plain(|kernel| {
            let old = kernel.vector(VELOCITY);
            let overall = parameter(kernel, 1) + parameter(kernel, 2).cross(arm(kernel));
            let new = (old - overall) * kernel.parameter(slots.plus(9));
            kernel.put_vector(VELOCITY, Vector([0, 1, 2].map(|a| kernel.within(fix.group, new[a], old[a]))));
        }))?;
        Ok(Self { fix, slots, sum_motion, sum_rotation, subtract })
    }

    /// The first step from `step` on at whose end the fix acts.
    pub fn next_step(&self, step: u64) -> u64 {
        step.next_multiple_of(self.fix.every)
    }

    /// Returns the sum of m v^2 of the motion that it has removed. Every rank calls this.
    pub(in crate::particles) fn run(&self, system: &mut DeviceSystem) -> Result<f64> {
        let [mass, twice_kinetic, px, py, pz, x, y, z, ..] = system.totals(self.sum_motion)?;
        if mass == 0.0 {
            return Ok(0.0);
        }
        system.registry.set(self.slots, &[x / mass, y / mass, z / mass]);
        let drift = [0, 1, 2].map(|axis| if self.fix.linear[axis] { [px, py, pz][axis] / mass } else { 0.0 });
        let (mut spin, mut removed) = ([0.0; 3], mass * Vector(drift).squared());
        if let Some(sum_rotation) = self.sum_rotation {
            let [lx, ly, lz, xx, yy, zz, xy, xz, yz, ..] = system.totals(sum_rotation)?;
            spin = angular_velocity([xx, yy, zz, xy, xz, yz], [lx, ly, lz]);
            removed += Vector(spin).dot(Vector([lx, ly, lz]));
        }
        // If the overall motion was all that there was, only rounding errors are left, and they are not scaled up.
        let rescales = self.fix.rescales && twice_kinetic - removed > 1e-12 * twice_kinetic;
        let factor = if rescales { (twice_kinetic / (twice_kinetic - removed)).sqrt() } else { 1.0 };
        system.registry.set(self.slots.plus(3), &[&drift[..], &spin, &[factor]].concat());
        system.run(self.subtract).map(|()| removed)
    }
}
