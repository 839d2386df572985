//! Traces the per-atom phases of a step, with the arithmetic of all fixes, into passes.

use super::feedback::FeedbackSums;
use super::fixes::{Feedback, Fix, FixStep, GroupSums, PARAMETERS, TracedAtom};
use super::phases::AtomPhase::{self, *};
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::faults::{self, AtomFault};
use crate::particles::forces::Forces;
use crate::particles::layout::{FORCE, POSITION_AT_BUILD, VELOCITY};
use crate::particles::neighbors::trigger_rebuild;
use crate::particles::{
    DeviceSystem, DynamicsSettings, HostAtoms, Pass, PassHandle, Slot, VIRIAL_SUM, Value, gathered,
};

pub struct AtomIntegrator {
    pub fixes: Vec<Box<dyn Fix>>,
    pub feedback: FeedbackSums,
    pub moves_cell: bool,
    /// The inner time step, and the change of velocity that a unit force gives a unit mass in half of that step.
    time_step: Slot,
    /// The squared displacement that triggers a list build, and the squared length of a move that is a fault.
    limits: Slot,
    fix_slots: Vec<Slot>,
    settings: DynamicsSettings,
    kernels: Vec<(Vec<AtomPhase>, PassHandle)>,
}

impl AtomIntegrator {
    /// `longest_move` is the furthest that an atom may move in one step. Every rank calls this.
    pub fn new(
        system: &mut DeviceSystem,
        host: &HostAtoms,
        mut fixes: Vec<Box<dyn Fix>>,
        settings: &DynamicsSettings,
        longest_move: f64,
    ) -> Result<Self> {
        let (dt, registry) = (settings.dt / settings.inner_steps as f64, &mut system.registry);
        let time_step = registry.allot(&[dt, 0.5 * dt / settings.units.inertia]);
        let limits = registry.allot(&[f64::INFINITY, longest_move * longest_move]);
        let fix_slots = fixes.iter().map(|_| registry.allot(&[0.0; PARAMETERS])).collect();
        let feedback = FeedbackSums::new(&system.machine.comm, host, &mut fixes, settings.units.inertia)?;
        let moves_cell = fixes.iter_mut().filter_map(|fix| fix.feedback()).any(|fix| fix.moves_cell());
        if moves_cell && system.cell().periodic != [true; 3] {
            return Err(Error::input("a barostat needs `boundary p p p`"));
        }
        Ok(Self { fixes, feedback, moves_cell, time_step, limits, fix_slots, settings: *settings, kernels: Vec::new() })
    }

    fn fix_step(&self, step: u64) -> FixStep {
        let DynamicsSettings { ramp: [first, last], dt, units, .. } = self.settings;
        let progress = if last > first { (step as f64 - first as f64) / (last - first) as f64 } else { 0.0 };
        FixStep { step, progress: progress.clamp(0.0, 1.0), dt, units }
    }

    /// Sets the parameters of the next launch, in which the squared displacement `threshold` triggers a list build.
    pub fn set_parameters(&self, system: &mut DeviceSystem, threshold: f64) {
        let now = self.fix_step(system.step);
        system.registry.set(self.limits, &[threshold]);
        for (fix, &slot) in self.fixes.iter().zip(&self.fix_slots) {
            system.registry.set(slot, &fix.parameters(&now));
        }
    }

    /// Lets each fix with feedback `respond` to the latest sums, in the order of the list.
    pub fn feed_back(&mut self, step: u64, mut respond: impl FnMut(&mut dyn Feedback, &FixStep, &GroupSums)) {
        let now = self.fix_step(step);
        self.feedback.distribute(&mut self.fixes, |fix, sums| respond(fix, &now, sums));
    }

    /// The kernel that runs these `phases`, which is compiled when it is first needed.
    pub fn kernel(&mut self, system: &mut DeviceSystem, forces: &Forces, phases: &[AtomPhase]) -> Result<PassHandle> {
        if let Some(&(_, kernel)) = self.kernels.iter().find(|(known, _)| known == phases) {
            return Ok(kernel);
        }
        let kernel = system.compile(self.pass(system, forces, phases))?;
        self.kernels.push((phases.into(), kernel));
        Ok(kernel)
    }

    /// Lets each fix do its `part` of a step. Returns the velocity just after the partial barostat has acted.
    fn apply(&self, atom: &mut TracedAtom, part: fn(&dyn Fix, &mut TracedAtom)) -> Vector<Value> {
        let mut at_barostat = atom.velocity;
        for (number, (fix, &slot)) in self.fixes.iter().zip(&self.fix_slots).enumerate() {
            atom.slot = slot;
            part(fix.as_ref(), atom);
            if Some(number) == self.feedback.partial_barostat {
                at_barostat = atom.velocity;
            }
        }
        at_barostat
    }

    /// Traces `phases` one after another. The atom stays in registers between them, and gets the bits that it would get
    /// from separate kernels.
    pub fn pass(&self, system: &DeviceSystem, forces: &Forces, phases: &[AtomPhase]) -> Pass {
        let is_finite = |vector: Vector<Value>| vector.squared().less(Value::of(f64::INFINITY));
        forces.pass(|kernel| {
            let mut atom = TracedAtom::load(kernel, self.time_step);
            let (start, mut at_barostat, mut checks) = (atom.clone(), atom.velocity, Vec::new());
            for phase in phases {
                match phase {
                    FirstHalf => _ = self.apply(&mut atom, |fix, atom| fix.before_forces(atom)),
                    InnerStep => {
                        atom.force = forces.gathered(kernel, 0) * Value::of(2.0);
                        atom.kick();
                        atom.drift();
                    }
                    AtomPhase::Forces => {
                        // Under r-RESPA the forces of fixes are slow ones, which count once for each inner step.
                        let weight = self.settings.inner_steps;
                        let field = forces.gathered(kernel, weight);
                        atom.force = field;
                        self.apply(&mut atom, |fix, atom| fix.on_forces(atom));
                        if weight > 1 {
                            atom.force = field.plus(atom.force - field, Value::of(weight as f64));
                        }
                        checks.push((AtomFault::NotFinite, is_finite(atom.force)));
                    }
                    SecondHalf => at_barostat = self.apply(&mut atom, |fix, atom| fix.after_forces(atom)),
                    SumsAfterForces => {
                        let [xx, yy, zz] = gathered(kernel, VIRIAL_SUM);
                        let virial = if self.moves_cell { xx + yy + zz } else { Value::of(0.0) };
                        self.feedback.sum_after_forces(&atom, virial, at_barostat);
                    }
                    Thermostat => _ = self.apply(&mut atom, |fix, atom| fix.after_feedback(atom)),
                    KineticSums => self.feedback.sum_between_steps(&atom, &self.fixes),
                }
            }
            if phases.contains(&FirstHalf) || phases.contains(&InnerStep) {
                checks.insert(0, (AtomFault::TooFast, self.store_position(system, &atom, start.position)));
            } else if phases.contains(&AtomPhase::Forces) {
                kernel.put_vector(FORCE, atom.force);
            }
            if phases.iter().any(|phase| matches!(phase, FirstHalf | InnerStep | SecondHalf | Thermostat)) {
                // An error message gives the speed that an atom had before its force ceased to be finite.
                kernel.put_vector(VELOCITY, select(is_finite(atom.velocity), atom.velocity, start.velocity));
            }
            atom.store_columns();
            faults::report(kernel, checks);
        })
    }

    /// Stores the atom's new position, unless it is too far from the `old` one. Returns the mask of the atoms that moved.
    fn store_position(&self, system: &DeviceSystem, atom: &TracedAtom, old: Vector<Value>) -> Value {
        let [threshold, longest_move] = atom.kernel.parameters(self.limits);
        let may_move = (atom.position - old).squared().less(longest_move);
        let position = select(may_move, atom.position, old);
        system.layout.put_position(atom.kernel, position);
        if self.moves_cell {
            atom.kernel.put_vector(POSITION_AT_BUILD, atom.position_at_build);
        }
        if self.settings.lists.check {
            trigger_rebuild(atom.kernel, position - atom.position_at_build, threshold);
        }
        may_move
    }
}

fn select(mask: Value, then: Vector<Value>, otherwise: Vector<Value>) -> Vector<Value> {
    Vector([0, 1, 2].map(|axis| Value::select(mask, then[axis], otherwise[axis])))
}
