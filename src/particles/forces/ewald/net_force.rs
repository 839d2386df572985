//! Keeps the total momentum under a mesh.
//!
//! The energy on a mesh changes a little when all atoms move together, so its gradient does not sum to zero. Each atom
//! gives up its share of the net force, in proportion to its mass. That is the force of a constraint on the centre of
//! mass, and so does no work while that is at rest (Skeel, Hardy and Phillips, J. Comput. Phys. 225, 1, 2007).

use crate::error::Result;
use crate::math::{Real, Vector};
use crate::particles::forces::context::ForceContext;
use crate::particles::pass::Pass;
use crate::particles::program::{Sketch, Target, Value};
use crate::particles::registry::{Slot, TOTALS};
use crate::particles::shape::MASS;
use crate::particles::system::{Compiled, System};

/// The three components of the net force, and the total mass.
const SUMS: usize = 4;

pub struct NetForce {
    sum: Compiled,
    /// Where the host leaves the sums of several blocks. A lone block reads its own on the device, and nothing waits.
    slots: Option<Slot>,
}

impl NetForce {
    /// `force` gives the force of the mesh on an atom. Unless its stage `is_last`, other passes may overwrite the totals.
    pub fn new(system: &mut System, is_last: bool, force: impl FnOnce(&Sketch) -> Vector<Value>) -> Result<Self> {
        let sum = system.compile(Pass::plain(|kernel| {
            let parts = force(kernel).0.into_iter().chain([kernel.column(MASS)]);
            parts.enumerate().for_each(|(number, part)| kernel.put(Target::Sum(number), part));
        }))?;
        Ok(Self { sum, slots: (system.all_blocks() > 1 || !is_last).then(|| system.registry.allot(&[0.0; SUMS])) })
    }

    /// No other pass with totals may come between this and the pass that sums up the forces. Every rank calls this.
    pub fn measure(&self, system: &mut System) -> Result<()> {
        let Some(slots) = self.slots else { return system.run(self.sum) };
        system.totals(self.sum).map(|totals| system.registry.set(slots, &totals[..SUMS]))
    }

    /// Takes the atom's share off its force.
    pub fn subtract(&self, kernel: &Sketch) {
        let [x, y, z, total_mass] = match self.slots {
            Some(slots) => kernel.parameters::<SUMS>(slots),
            None => kernel.line(TOTALS, Value::of(0.0)).first(),
        };
        kernel.add_force(Vector([x, y, z]), -kernel.column(MASS) / total_mass);
    }
}
