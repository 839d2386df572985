//! Fixes, as LAMMPS calls them: integrators, thermostats and barostats that act on the atoms in each step.
//!
//! A fix states its arithmetic on one atom. The arithmetic of all fixes is traced into one kernel with the forces.

mod bussi;
mod chain;
mod feedback;
mod langevin;
mod momentum;
mod nose_hoover;
mod verlet;

pub use bussi::Bussi;
pub use chain::NoseHooverBath;
pub use feedback::{Feedback, GroupSums, TracedFeedback};
pub use langevin::Langevin;
pub use momentum::{Momentum, MomentumRemoval, angular_velocity};
pub use nose_hoover::NoseHoover;
pub use verlet::Verlet;

use crate::math::Vector;
use crate::particles::layout::{FORCE, MASS, NamedColumns, POSITION, POSITION_AT_BUILD, VELOCITY};
use crate::particles::{CELL, Group, Input, KernelBuilder, Slot, Units, Value};

/// The number of kernel parameters of each fix.
pub const PARAMETERS: usize = 4;

/// Fixes act in the order of their list.
pub trait Fix {
    /// The atoms whose positions the fix advances, if any.
    fn integrates(&self) -> Option<Group> {
        None
    }

    /// Asks for per-atom state before a run is set up. [`TracedAtom::column`] gives access to it.
    fn add_columns(&mut self, _columns: &mut NamedColumns) {}

    /// The global state that a checkpoint must hold, for [`Self::restore`].
    fn state(&self) -> Vec<f64> {
        Vec::new()
    }

    fn restore(&mut self, _state: &[f64]) {}

    /// The energy of the fix's reservoirs, LAMMPS's `ecouple`. Its sum with the energy of the atoms is conserved.
    fn energy(&self) -> f64 {
        0.0
    }

    /// The values of [`TracedAtom::parameters`] and [`TracedFeedback::parameters`]. In the first half of a step, `now`
    /// is still the previous step.
    fn parameters(&self, _now: &FixStep) -> [f64; PARAMETERS] {
        [0.0; PARAMETERS]
    }

    /// The first half of a step, LAMMPS's `initial_integrate`. By default it is velocity Verlet's kick and drift.
    fn before_forces(&self, atom: &mut TracedAtom) {
        let Some(group) = self.integrates() else { return };
        atom.within(group, |atom| {
            atom.kick();
            atom.drift();
        });
    }
    /// Adds forces, as in LAMMPS's `post_force`. It also acts on the forces before the first step.
    fn on_forces(&self, _atom: &mut TracedAtom) {}
    /// The second half of a step, LAMMPS's `final_integrate`. By default it is velocity Verlet's kick.
    fn after_forces(&self, atom: &mut TracedAtom) {
        self.integrates().into_iter().for_each(|group| atom.within(group, TracedAtom::kick));
    }
    /// Applies what [`Feedback::after_step`] has chosen.
    fn after_feedback(&self, _atom: &mut TracedAtom) {}

    fn feedback(&mut self) -> Option<&mut dyn Feedback> {
        None
    }

    /// The overall motion that the fix removes between steps.
    fn removes(&self) -> Option<Momentum> {
        None
    }
}

/// Where the numbers of one fix are in the registry.
#[derive(Clone, Copy)]
pub struct FixSlots {
    pub parameters: Slot,
    /// The first of its resident [variables](Feedback::variables), and their number.
    pub variables: Slot,
    pub variable_count: usize,
}

#[derive(Clone, Copy)]
pub struct FixStep {
    pub step: u64,
    /// From 0 at the start of the run's ramps to 1 at their end.
    pub progress: f64,
    pub dt: f64,
    pub units: Units,
}

/// A target temperature or pressure that goes linearly from `start` to `stop`, and the time in which it is approached.
#[derive(Clone, Copy, Debug)]
pub struct Ramp {
    pub start: f64,
    pub stop: f64,
    pub damping: f64,
}

impl Ramp {
    fn at(&self, now: &FixStep) -> f64 {
        self.start + now.progress * (self.stop - self.start)
    }
}

/// One atom, while the arithmetic of a kernel is traced.
#[derive(Clone)]
pub struct TracedAtom<'a> {
    pub(super) kernel: &'a KernelBuilder,
    /// The numbers of the fix that is being traced.
    pub(super) slots: Option<FixSlots>,
    pub position: Vector<Value>,
    /// The position at the latest list build. A barostat must scale it together with the position.
    pub position_at_build: Vector<Value>,
    pub velocity: Vector<Value>,
    pub force: Vector<Value>,
    pub mass: Value,
    /// The point that stays in place when the cell is scaled.
    pub pivot: Vector<Value>,
    dt: Value,
    /// The change of velocity that a unit force gives a unit mass in half a step.
    half_kick: Value,
    /// The named columns that fixes have set: the first column of each vector, and its value.
    changed_columns: Vec<(usize, Vector<Value>)>,
}

impl<'a> TracedAtom<'a> {
    /// The atom as its columns hold it. The `time_step` slot is followed by that of `half_kick`.
    pub(super) fn load(kernel: &'a KernelBuilder, time_step: Slot) -> Self {
        let [dt, half_kick] = kernel.parameters(time_step);
        let [position, position_at_build, velocity, force] =
            [POSITION, POSITION_AT_BUILD, VELOCITY, FORCE].map(|first| kernel.vector(first));
        let (slots, mass, pivot, changed_columns) = (None, kernel.column(MASS), CELL.pivot(kernel), Vec::new());
        Self {
            kernel,
            slots,
            position,
            position_at_build,
            velocity,
            force,
            mass,
            pivot,
            dt,
            half_kick,
            changed_columns,
        }
    }

    fn slots(&self) -> FixSlots {
        self.slots.expect("a fix is being traced")
    }

    pub fn parameters(&self) -> [Value; PARAMETERS] {
        self.kernel.parameters(self.slots().parameters)
    }

    /// One of the fix's [variables](Feedback::variables).
    pub fn variable(&self, number: usize) -> Value {
        self.kernel.parameter(self.slots().variables.plus(number))
    }

    /// The vector in the named columns from `first` on, which is a number that [`NamedColumns::add`] has returned.
    pub fn column(&self, first: usize) -> Vector<Value> {
        let changed = self.changed_columns.iter().find(|&&(column, _)| column == first);
        changed.map_or_else(|| self.kernel.vector(first), |&(_, vector)| vector)
    }

    #[cfg_attr(not(test), expect(dead_code, reason = "no built-in fix has per-atom state"))]
    pub fn set_column(&mut self, first: usize, vector: Vector<Value>) {
        self.changed_columns.retain(|&(column, _)| column != first);
        self.changed_columns.push((first, vector));
    }

    pub(super) fn store_columns(&self) {
        self.changed_columns.iter().for_each(|&(first, vector)| self.kernel.put_vector(first, vector));
    }

    /// A random number in [0, 1) that differs for each atom, step and `stream`. The fix's first parameter is the seed,
    /// and its last is added to the step.
    pub fn random(&self, stream: u64) -> Value {
        let Slot(seed) = self.slots().parameters;
        self.kernel.get(Input::Random { seed, offset: seed + PARAMETERS - 1, stream })
    }

    /// Advances the velocity by half a step: v += F dt / 2m.
    pub fn kick(&mut self) {
        self.velocity = self.velocity.plus(self.force, self.half_kick / self.mass);
    }

    /// Advances the position by a whole step: x += v dt.
    pub fn drift(&mut self) {
        self.position = self.position.plus(self.velocity, self.dt);
    }

    /// Applies a `change` of the position, the velocity, the force or named columns only to the atoms of one group.
    pub fn within(&mut self, group: Group, change: impl FnOnce(&mut Self)) {
        let old = self.clone();
        change(self);
        let columns = self.changed_columns.iter_mut().map(|(first, new)| (new, old.column(*first)));
        let state =
            [(&mut self.position, old.position), (&mut self.velocity, old.velocity), (&mut self.force, old.force)];
        for (new, old) in state.into_iter().chain(columns) {
            *new = Vector([0, 1, 2].map(|axis| self.kernel.within(group, new[axis], old[axis])));
        }
    }
}
