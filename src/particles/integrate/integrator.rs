//! Traces the per-atom phases of a step, with the arithmetic of all fixes, into passes.

use super::feedback::FeedbackSums;
use super::fixes::{Fix, FixSlots, FixStep, PARAMETERS, TracedAtom};
use super::phases::AtomPhase::{self, *};
use super::phases::{FeedbackPhase, ForcePart};
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::faults::{self, AtomFault};
use crate::particles::forces::Forces;
use crate::particles::layout::{FORCE, POSITION_AT_BUILD, VELOCITY};
use crate::particles::neighbors::{ListTrigger, Neighbors};
use crate::particles::{
    CELL, DeviceSystem, DynamicsSettings, HostAtoms, KernelBuilder, PassHandle, Slot, VIRIAL_SUM, Value, gathered,
};

pub struct AtomIntegrator {
    pub fixes: Vec<Box<dyn Fix>>,
    pub feedback: FeedbackSums,
    /// The inner time step, and the change of velocity that a unit force gives a unit mass in half of that step.
    time_step: Slot,
    /// The squared length of a move that is a fault.
    longest_move: Slot,
    trigger: ListTrigger,
    fix_slots: Vec<FixSlots>,
    settings: DynamicsSettings,
    kernels: Vec<(ForcePart, Vec<AtomPhase>, PassHandle)>,
    feedback_kernels: Vec<(Vec<FeedbackPhase>, PassHandle)>,
}

impl AtomIntegrator {
    /// `longest_move` is the furthest that an atom may move in one step. A barostat makes the cell resident, so no pass
    /// may have been compiled yet. Every rank calls this.
    pub fn new(
        system: &mut DeviceSystem,
        host: &HostAtoms,
        mut fixes: Vec<Box<dyn Fix>>,
        settings: &DynamicsSettings,
        longest_move: f64,
    ) -> Result<Self> {
        let feedback = FeedbackSums::new(system, host, &mut fixes)?;
        if feedback.moves_cell && system.cell().periodic != [true; 3] {
            return Err(Error::input("a barostat needs `boundary p p p`"));
        }
        let (dt, registry) = (settings.dt / settings.inner_steps as f64, &mut system.registry);
        if feedback.moves_cell {
            CELL.make_resident(registry);
        }
        let slots = |fix: &mut Box<dyn Fix>| {
            let (parameters, variable_count) =
                (registry.allot(&[0.0; PARAMETERS]), fix.feedback().map_or(0, |fix| fix.variables().len()));
            FixSlots { parameters, variables: registry.allot_resident(variable_count), variable_count }
        };
        let integrator = Self {
            fix_slots: fixes.iter_mut().map(slots).collect(),
            fixes,
            feedback,
            time_step: registry.allot(&[dt, 0.5 * dt / settings.units.inertia]),
            longest_move: registry.allot(&[longest_move * longest_move]),
            trigger: ListTrigger::new(registry),
            settings: *settings,
            kernels: Vec::new(),
            feedback_kernels: Vec::new(),
        };
        system.upload_resident().map(|()| integrator)
    }

    fn fix_step(&self, step: u64) -> FixStep {
        let DynamicsSettings { ramp: [first, last], dt, units, .. } = self.settings;
        let progress = if last > first { (step as f64 - first as f64) / (last - first) as f64 } else { 0.0 };
        FixStep { step, progress: progress.clamp(0.0, 1.0), dt, units }
    }

    /// Sets the parameters of the next launch.
    pub fn set_parameters(&self, system: &mut DeviceSystem, neighbors: &Neighbors, forces: &Forces) {
        let [now, next] = [0, 1].map(|ahead| self.fix_step(system.step + ahead));
        self.trigger.set(system, neighbors);
        system.registry.set(self.feedback.from_host, &[now.progress, next.progress, forces.virial_on_host()]);
        for (fix, slots) in self.fixes.iter().zip(&self.fix_slots) {
            system.registry.set(slots.parameters, &fix.parameters(&now));
        }
    }

    /// Starts the thermostats and barostats from the fetched sums between steps, and the trace of the whole `virial`.
    pub fn prepare_feedback(&mut self, system: &mut DeviceSystem, virial: f64) -> Result<()> {
        let (now, volume, is_resumed) =
            (self.fix_step(system.step), system.cell().volume(), self.settings.resumed.is_some());
        self.feedback.prepare(&mut system.registry, &mut self.fixes, &now, virial, volume, is_resumed);
        for (fix, slots) in self.fixes.iter_mut().zip(&self.fix_slots) {
            fix.feedback().into_iter().for_each(|fix| system.registry.set(slots.variables, &fix.variables()));
        }
        self.update_fixes(system);
        system.upload_resident()
    }

    /// Gives the fixes the variables that the host has last fetched.
    pub fn update_fixes(&mut self, system: &DeviceSystem) {
        let now = self.fix_step(system.step);
        for (fix, slots) in self.fixes.iter_mut().zip(&self.fix_slots) {
            let variables = &system.registry.values[slots.variables.0..][..slots.variable_count];
            fix.feedback().into_iter().for_each(|fix| fix.update(variables, &now, system.cell().volume()));
        }
    }

    /// The kernel that runs a `part` of these `phases`, which is compiled when it is first needed.
    pub fn kernel(
        &mut self,
        system: &mut DeviceSystem,
        forces: &Forces,
        part: ForcePart,
        phases: &[AtomPhase],
    ) -> Result<PassHandle> {
        if let Some(&(.., kernel)) = self.kernels.iter().find(|known| (known.0, &known.1[..]) == (part, phases)) {
            return Ok(kernel);
        }
        let finish = |kernel: &KernelBuilder| self.trace(kernel, system, forces, phases);
        let pass = match part {
            ForcePart::Whole => forces.pass(finish),
            _ => {
                let [early, late] = forces.pass_in_two(&finish);
                if part == ForcePart::Early { early } else { late }
            }
        };
        let mut kernel = system.compile(pass)?;
        for (sums, slot) in [(SumsAfterForces, self.feedback.after_forces), (KineticSums, self.feedback.between_steps)]
        {
            if phases.contains(&sums) {
                kernel = system.keeping_totals(kernel, slot);
            }
        }
        self.kernels.push((part, phases.into(), kernel));
        Ok(kernel)
    }

    /// The kernel that runs these `phases` of the feedback, once that has been prepared.
    pub fn feedback_kernel(
        &mut self,
        system: &mut DeviceSystem,
        forces: &Forces,
        phases: &[FeedbackPhase],
    ) -> Result<PassHandle> {
        if let Some(&(_, kernel)) = self.feedback_kernels.iter().find(|(known, _)| known == phases) {
            return Ok(kernel);
        }
        let now = self.fix_step(system.step);
        let pass = self.feedback.pass(&mut system.registry, (&mut self.fixes, &self.fix_slots), forces, now, phases);
        let kernel = system.compile(pass)?;
        self.feedback_kernels.push((phases.into(), kernel));
        Ok(kernel)
    }

    /// Lets each fix do its `part` of a step. Returns the velocity just after the partial barostat has acted.
    fn apply(&self, atom: &mut TracedAtom, part: fn(&dyn Fix, &mut TracedAtom)) -> Vector<Value> {
        let mut at_barostat = atom.velocity;
        for (number, (fix, &slots)) in self.fixes.iter().zip(&self.fix_slots).enumerate() {
            atom.slots = Some(slots);
            part(fix.as_ref(), atom);
            if Some(number) == self.feedback.partial_barostat {
                at_barostat = atom.velocity;
            }
        }
        at_barostat
    }

    /// Traces `phases` one after another. The atom stays in registers between them, and gets the bits that it would get
    /// from separate kernels.
    fn trace(&self, kernel: &KernelBuilder, system: &DeviceSystem, forces: &Forces, phases: &[AtomPhase]) {
        let is_finite = |vector: Vector<Value>| vector.squared().less(Value::of(f64::INFINITY));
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
                    let virial = if self.feedback.moves_cell { xx + yy + zz } else { Value::of(0.0) };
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
    }

    /// Stores the atom's new position, unless it is too far from the `old` one. Returns the mask of the atoms that moved.
    fn store_position(&self, system: &DeviceSystem, atom: &TracedAtom, old: Vector<Value>) -> Value {
        let may_move = (atom.position - old).squared().less(atom.kernel.parameter(self.longest_move));
        let position = select(may_move, atom.position, old);
        system.layout.put_position(atom.kernel, position);
        if self.feedback.moves_cell {
            atom.kernel.put_vector(POSITION_AT_BUILD, atom.position_at_build);
        }
        if self.settings.lists.check {
            self.trigger.trace(atom.kernel, system, position - atom.position_at_build);
        }
        may_move
    }
}

fn select(mask: Value, then: Vector<Value>, otherwise: Vector<Value>) -> Vector<Value> {
    Vector([0, 1, 2].map(|axis| Value::select(mask, then[axis], otherwise[axis])))
}
