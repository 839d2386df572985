//! What moves atoms, or adds to their forces, in each step.
//!
//! A fix states its arithmetic on one atom, and the particle layer makes one kernel of all fixes and the forces.

mod bussi;
mod langevin;
mod momentum;
mod nose_hoover;
mod verlet;

pub use bussi::Bussi;
pub use langevin::{Langevin, OffsetLangevin};
pub use momentum::{Momentum, MomentumRemoval, angular_velocity};
pub use nose_hoover::{Bath, NoseHoover};
pub use verlet::Verlet;

use crate::domain::Cell;
use crate::math::Vector;
use crate::particles::program::{Input, Sketch, Value};
use crate::particles::registry::Slot;
use crate::particles::shape::NamedColumns;
use crate::particles::{Group, Units};

/// The numbers that a fix may pass to its arithmetic.
pub const PARAMETERS: usize = 4;

/// Fixes act in the order of their list.
pub trait Fix {
    /// The atoms whose positions it advances, if any.
    fn integrates(&self) -> Option<Group> {
        None
    }

    /// Asks for the per-atom columns that hold its state, before a run is set up.
    fn add_columns(&mut self, _columns: &mut NamedColumns) {}

    /// What a checkpoint must hold of it.
    fn state(&self) -> Vec<f64> {
        Vec::new()
    }

    fn restore(&mut self, _state: &[f64]) {}

    /// The energy of its reservoirs, which that of the atoms is conserved with: `ecouple`.
    fn energy(&self) -> f64 {
        0.0
    }

    /// The values of [`Moving::parameters`]. Without feedback, the start of a step gets those of the step before.
    fn parameters(&self, _moment: &Moment) -> [f64; PARAMETERS] {
        [0.0; PARAMETERS]
    }

    fn before_forces(&self, _atom: &mut Moving) {}
    fn on_forces(&self, _atom: &mut Moving) {}
    fn after_forces(&self, _atom: &mut Moving) {}
    fn after_feedback(&self, _atom: &mut Moving) {}

    fn feedback(&mut self) -> Option<&mut dyn Feedback> {
        None
    }

    /// The overall motion that it removes between steps.
    fn removes(&self) -> Option<Momentum> {
        None
    }
}

/// The part of a fix that answers to sums over the atoms, for which the host waits in each step.
pub trait Feedback {
    fn watched(&self) -> Group;
    fn moves_cell(&self) -> bool;
    fn prepare(&mut self, moment: &Moment, seen: &Seen, is_resumed: bool);
    fn before_step(&mut self, moment: &Moment, seen: &Seen, cell: &mut Cell);
    fn after_step(&mut self, moment: &Moment, seen: &Seen);

    /// The factor on the velocities of its atoms that the latest of those two has chosen, for a barostat later in the
    /// list to allow for.
    fn cooling(&self) -> f64 {
        1.0
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    /// Of the watched group: its atoms, and twice their kinetic energy.
    pub members: f64,
    pub kinetic: f64,
    /// The trace, if some fix moves the cell.
    pub virial: f64,
    pub volume: f64,
    /// For a barostat that watches all atoms and moves only some: the part of `kinetic` that is theirs before a step,
    pub own_kinetic: f64,
    /// and what the fixes before it in the list have added to `kinetic` by the time that its turn comes.
    pub earlier_change: f64,
}

pub struct Moment {
    pub step: u64,
    /// From 0 at the start of a ramp to 1 at its end.
    pub progress: f64,
    pub dt: f64,
    pub units: Units,
}

/// A value that goes from one end to the other over the run, and the time in which it is approached.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    pub start: f64,
    pub stop: f64,
    pub damping: f64,
}

impl Ramp {
    fn at(&self, moment: &Moment) -> f64 {
        self.start + moment.progress * (self.stop - self.start)
    }
}

/// An atom within a step.
#[derive(Clone, Copy)]
pub struct Moving<'a> {
    pub(super) sketch: &'a Sketch,
    /// The first parameter of the fix at work.
    pub(super) slot: Slot,
    pub position: Vector<Value>,
    pub anchor: Vector<Value>,
    pub velocity: Vector<Value>,
    pub force: Vector<Value>,
    pub mass: Value,
    /// Of the cell.
    pub pivot: Vector<Value>,
    pub(super) dt: Value,
    /// The velocity that a force gives a unit mass in half a step.
    pub(super) half_kick: Value,
}

impl Moving<'_> {
    pub fn parameters(&self) -> [Value; PARAMETERS] {
        self.sketch.parameters(self.slot)
    }

    /// Uniform in [0, 1), and different for each atom, step and `stream`. The fix's first parameter is the seed,
    /// and its last is added to the step.
    pub fn random(&self, stream: u64) -> Value {
        self.sketch.get(Input::Random { seed: self.slot.0, offset: self.slot.plus(PARAMETERS - 1).0, stream })
    }

    /// Half a step of the velocity.
    pub fn kick(&mut self) {
        self.velocity = self.velocity.plus(self.force, self.half_kick / self.mass);
    }

    /// A whole step of the position.
    pub fn drift(&mut self) {
        self.position = self.position.plus(self.velocity, self.dt);
    }

    /// Makes a `change` to the position, velocity or force of the atoms of one group.
    pub fn within(&mut self, group: Group, change: impl FnOnce(&mut Self)) {
        let before = *self;
        change(self);
        for (now, before) in [
            (&mut self.position, before.position),
            (&mut self.velocity, before.velocity),
            (&mut self.force, before.force),
        ] {
            *now = Vector([0, 1, 2].map(|axis| self.sketch.within(group, now[axis], before[axis])));
        }
    }
}
