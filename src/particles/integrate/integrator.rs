//! The fixes of a run, made into passes.

use super::fixes::{Feedback, Fix, Moment, Moving, PARAMETERS, Seen};
use super::watches::Watches;
use crate::error::{Error, Result};
use crate::math::{Real, Vector};
use crate::particles::faults;
use crate::particles::faults::Fault;
use crate::particles::forces::{Forces, gathered_virial};
use crate::particles::frame::FRAME;
use crate::particles::pass::Pass;
use crate::particles::program::{Target, Value};
use crate::particles::registry::Slot;
use crate::particles::shape::{ANCHOR, FORCE, MASS, POSITION, VELOCITY};
use crate::particles::system::System;
use crate::particles::{Roll, Settings};

pub struct Integrator {
    pub fixes: Vec<Box<dyn Fix>>,
    /// The inner time step, half a kick, the squared trigger distance and the squared longest move, and then each fix's.
    slots: Slot,
    pub watches: Watches,
    pub moves_cell: bool,
    settings: Settings,
}

const OWN_SLOTS: usize = 4;

/// Which parts of a step a pass has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// The forces before the first step.
    Setup,
    /// Up to new positions.
    Open,
    /// From there to the end of the step,
    Close,
    /// and on to the new positions of the next, with the bits that `Close` and `Open` give.
    Through,
    /// What fixes do once they have seen the sums of `Close`.
    Answer,
    /// Those sums alone.
    Watch,
    /// From the positions of one inner step to those of the next, under bonded forces alone.
    Inner,
}

impl Integrator {
    /// `farthest` is the longest move in one step that is not a fault. Every rank calls this.
    pub fn new(
        system: &mut System,
        roll: &Roll,
        mut fixes: Vec<Box<dyn Fix>>,
        settings: &Settings,
        farthest: f64,
    ) -> Result<Self> {
        let dt = settings.dt / settings.inner_steps as f64;
        let slots = system.registry.allot(&[dt, 0.5 * dt / settings.units.inertia, f64::INFINITY, farthest * farthest]);
        system.registry.allot(&vec![0.0; fixes.len() * PARAMETERS]);
        let watches = Watches::new(&system.machine.comm, roll, &mut fixes, settings.units.inertia)?;
        let moves_cell = fixes.iter_mut().filter_map(|fix| fix.feedback()).any(|fix| fix.moves_cell());
        if moves_cell && system.cell().periodic != [true; 3] {
            return Err(Error::input("a barostat needs `boundary p p p`"));
        }
        Ok(Self { fixes, slots, watches, moves_cell, settings: *settings })
    }

    pub fn has_feedback(&self) -> bool {
        !self.watches.is_empty()
    }

    fn moment(&self, step: u64) -> Moment {
        let Settings { ramp: [first, last], dt, units, .. } = self.settings;
        Moment {
            step,
            progress: if last > first { (step as f64 - first as f64) / (last - first) as f64 } else { 0.0 },
            dt,
            units,
        }
    }

    /// Sets the parameters of the next pass.
    pub fn arm(&self, system: &mut System, threshold: f64) {
        let moment = self.moment(system.step);
        system.registry.set(self.slots.plus(2), &[threshold]);
        for (number, fix) in self.fixes.iter().enumerate() {
            system.registry.set(self.slots.plus(OWN_SLOTS + number * PARAMETERS), &fix.parameters(&moment));
        }
    }

    pub fn feed_back(&mut self, step: u64, mut act: impl FnMut(&mut dyn Feedback, &Moment, &Seen)) {
        let moment = self.moment(step);
        self.watches.show(&mut self.fixes, |fix, seen| act(fix, &moment, seen));
    }

    fn apply(&self, atom: &mut Moving, part: impl Fn(&dyn Fix, &mut Moving)) {
        self.apply_first(self.fixes.len(), atom, part);
    }

    /// Lets the first `count` fixes do their `part` of a step.
    fn apply_first(&self, count: usize, atom: &mut Moving, part: impl Fn(&dyn Fix, &mut Moving)) {
        for (number, fix) in self.fixes[..count].iter().enumerate() {
            atom.slot = self.slots.plus(OWN_SLOTS + number * PARAMETERS);
            part(fix.as_ref(), atom);
        }
    }

    /// Its totals are those of the watches.
    pub fn pass(&self, system: &System, forces: &Forces, stage: Stage) -> Pass {
        forces.pass(|sketch| {
            let [dt, half_kick, ..] = sketch.parameters::<OWN_SLOTS>(self.slots);
            let [position, anchor, velocity, force] =
                [POSITION, ANCHOR, VELOCITY, FORCE].map(|column| sketch.vector(column));
            let (mass, pivot) = (sketch.column(MASS), FRAME.pivot(sketch));
            let mut atom =
                Moving { sketch, slot: self.slots, position, anchor, velocity, force, mass, pivot, dt, half_kick };
            let mut checks = Vec::new();
            if matches!(stage, Stage::Setup | Stage::Close | Stage::Through) {
                let (weight, found) = (self.settings.inner_steps, forces.gathered(sketch, self.settings.inner_steps));
                atom.force = found;
                self.apply(&mut atom, |fix, atom| fix.on_forces(atom));
                if weight > 1 {
                    atom.force = found.plus(atom.force - found, Value::of(weight as f64));
                }
                checks.push((Fault::NotFinite, atom.force.squared().less(Value::of(f64::INFINITY))));
            }
            let mut in_turn = atom;
            if matches!(stage, Stage::Close | Stage::Through) {
                let turns = self.watches.partial_barostat.map_or(0, |place| place + 1);
                self.apply_first(turns, &mut in_turn, |fix, atom| fix.after_forces(atom));
                self.apply(&mut atom, |fix, atom| fix.after_forces(atom));
            }
            match stage {
                Stage::Setup | Stage::Close => sketch.put_vector(FORCE, atom.force),
                Stage::Open | Stage::Through => {
                    self.apply(&mut atom, |fix, atom| fix.before_forces(atom));
                    checks.insert(0, self.advance(system, &atom, position));
                }
                Stage::Inner => {
                    atom.force = forces.gathered(sketch, 0) * Value::of(2.0);
                    atom.kick();
                    atom.drift();
                    checks.push(self.advance(system, &atom, position));
                }
                Stage::Answer => self.apply(&mut atom, |fix, atom| fix.after_feedback(atom)),
                Stage::Watch => {}
            }
            // A message gives the speed that an atom had before its force ceased to be finite.
            let is_finite = atom.velocity.squared().less(Value::of(f64::INFINITY));
            if !matches!(stage, Stage::Setup | Stage::Watch) {
                sketch.put_vector(VELOCITY, either(is_finite, atom.velocity, velocity));
            }
            faults::report(sketch, checks);
            match stage {
                Stage::Close => {
                    let [xx, yy, zz, ..] = gathered_virial(sketch);
                    let virial = if self.moves_cell { xx + yy + zz } else { Value::of(0.0) };
                    self.watches.sum_after_forces(&atom, virial, in_turn.velocity);
                }
                Stage::Answer | Stage::Watch => self.watches.sum_between_steps(&atom, &self.fixes),
                _ => {}
            }
        })
    }

    /// An atom that moves too far stays where it was.
    fn advance(&self, system: &System, atom: &Moving, before: Vector<Value>) -> (Fault, Value) {
        let sketch = atom.sketch;
        let [_, _, threshold, farthest] = sketch.parameters(self.slots);
        let is_near = (atom.position - before).squared().less(farthest);
        let position = either(is_near, atom.position, before);
        sketch.put_vector(POSITION, position);
        system.shape.publish(sketch, position, None, |column| sketch.column(column));
        if self.moves_cell {
            sketch.put_vector(ANCHOR, atom.anchor);
        }
        if self.settings.lists.check {
            sketch.put(
                Target::Trigger,
                Value::select(threshold.less((position - atom.anchor).squared()), Value::of(1.0), Value::of(0.0)),
            );
        }
        (Fault::TooFast, is_near)
    }
}

fn either(mask: Value, then: Vector<Value>, otherwise: Vector<Value>) -> Vector<Value> {
    Vector([0, 1, 2].map(|axis| Value::select(mask, then[axis], otherwise[axis])))
}
