//! The removal of the total momentum, which the forces of a mesh do not keep exactly.

use crate::error::Result;
use crate::math::Vector;
use crate::particles::Dynamics;
use crate::particles::pass::Pass;
use crate::particles::program::Target;
use crate::particles::registry::Slot;
use crate::particles::shape::{MASS, VELOCITY};
use crate::particles::system::Compiled;

/// The passes for one [`Dynamics`]. Every rank calls the methods.
#[derive(Clone, Copy)]
pub struct InertiaRemover {
    /// Totals the momentum and the mass.
    sum: Compiled,
    /// The velocity of the centre of mass, and the pass that takes it from every atom.
    drift: Slot,
    subtract: Compiled,
}

impl InertiaRemover {
    pub fn new(dynamics: &mut Dynamics) -> Result<Self> {
        dynamics.together(|Dynamics { system, .. }| {
            let drift = system.registry.allot(&[0.0; 3]);
            let sum = system.compile(Pass::plain(|sketch| {
                let mass = sketch.column(MASS);
                let parts = (sketch.vector(VELOCITY) * mass).0.into_iter().chain([mass]);
                parts.enumerate().for_each(|(number, part)| sketch.put(Target::Sum(number), part));
            }))?;
            let subtract = system.compile(Pass::plain(|sketch| {
                sketch.put_vector(VELOCITY, sketch.vector(VELOCITY) - Vector(sketch.parameters(drift)));
            }))?;
            Ok(Self { sum, drift, subtract })
        })
    }

    /// Stops the centre of mass between two steps, and gives the kinetic energy that it had.
    pub fn remove(self, dynamics: &mut Dynamics) -> Result<f64> {
        dynamics.together(|Dynamics { system, settings, .. }| {
            let [x, y, z, mass, ..] = system.totals(self.sum)?;
            let drift = Vector([x, y, z]) * (1.0 / mass);
            system.registry.set(self.drift, &drift.0);
            system.run(self.subtract)?;
            Ok(0.5 * settings.units.inertia * mass * drift.squared())
        })
    }
}
