//! Moves of the volume between steps: Monte Carlo trials (Aqvist and others, Chem. Phys. Lett. 384, 288, 2004), or
//! else those of [stochastic cell rescaling](super::cell_rescaling).
//!
//! Atoms move with their *leaders*, whose positions are scaled with the cell, so that stiff bonds keep their lengths.

use super::cell_rescaling::CellRescaling;
use super::integrator::Stage;
use crate::domain::Cell;
use crate::error::Result;
use crate::math::random::Key;
use crate::math::{Real, Vector};
use crate::particles::forces::Wanted;
use crate::particles::forces::context::ForceContext;
use crate::particles::forces::gathered;
use crate::particles::frame::FRAME;
use crate::particles::pass::{Loop, Over, Pass};
use crate::particles::program::{Program, Target, Value};
use crate::particles::registry::Slot;
use crate::particles::shape::{ANCHOR, POSITION};
use crate::particles::system::{Compiled, System};
use crate::particles::{Dynamics, MonteCarlo};

/// Keeps its random numbers apart from others with the same seed.
const STREAM: u64 = 0x701;
/// No move changes the volume by more than this part.
const LARGEST_PART: f64 = 0.1;

#[derive(Clone, Copy)]
pub struct Leaders {
    /// That in which an atom has one term, whose member is its leader.
    pub family: usize,
    pub count: usize,
    /// d^2 U / d(ln V)^2 of the bonds between leaders.
    pub stiffness: f64,
}

#[derive(Clone, Copy)]
pub struct Trials {
    pub(super) wanted: MonteCarlo,
    pub(super) leaders: Leaders,
    /// If there is one, it chooses the moves, and all are taken.
    pub(super) rescaling: Option<CellRescaling>,
    /// The strain, and the squared trigger distance.
    slots: Slot,
    stretch: Compiled,
    /// Those that were made, and taken.
    pub counts: [u64; 2],
    /// What those that were taken have added to the potential energy.
    work: f64,
}

impl Trials {
    pub fn new(system: &mut System, wanted: MonteCarlo, leaders: Leaders) -> Result<Self> {
        let (slots, shape) = (system.registry.allot(&[0.0; 2]), system.shape.clone());
        let program = Program::record(|sketch| sketch.add_force(sketch.offset(0), Value::of(1.0)));
        let stretch = system.compile(Pass::new([&Loop { over: Over::Terms(leaders.family), program }], |sketch| {
            let ([strain, threshold], pivot) = (sketch.parameters(slots), FRAME.pivot(sketch));
            let [position, anchor] = [POSITION, ANCHOR].map(|column| sketch.vector(column));
            let position = position.plus(position + Vector(gathered(sketch, 0)) - pivot, strain);
            let anchor = anchor.plus(anchor - pivot, strain);
            sketch.put_vector(POSITION, position);
            sketch.put_vector(ANCHOR, anchor);
            shape.publish(sketch, position, None, |column| sketch.column(column));
            sketch.put(
                Target::Trigger,
                Value::select(threshold.less((position - anchor).squared()), Value::of(1.0), Value::of(0.0)),
            );
        }))?;
        Ok(Self { wanted, leaders, rescaling: None, slots, stretch, counts: [0; 2], work: 0.0 })
    }
}

impl Dynamics {
    /// What moves of the volume have added to the potential energy since the set-up.
    pub fn work_of_volume_moves(&self) -> f64 {
        self.trials.map_or(0.0, |trials| trials.work)
    }

    /// Makes the move that is due before the next step, if any, and gives the step at which the next one is.
    pub(super) fn try_volume(&mut self) -> Result<u64> {
        let Some(mut trials @ Trials { wanted, .. }) = self.trials else { return Ok(u64::MAX) };
        let (step, old, units) = (self.system.step, *self.system.cell(), self.settings.units);
        if step.is_multiple_of(wanted.every) {
            let key = Key::new(wanted.seed).with(STREAM).with(step);
            let largest = wanted.largest_change.min(LARGEST_PART * old.volume());
            let change = match trials.rescaling {
                Some(rescaling) => rescaling.volume_change(self, &trials, key.with(2))?.clamp(-largest, largest),
                None => largest * (2.0 * key.with(0).uniform() - 1.0),
            };
            let (growth, mut new, builds) = (1.0 + change / old.volume(), old, self.neighbors.builds);
            new.dilate(growth.cbrt());
            let before = self.tally()?.total();
            let rebuild = self.stretch_to(&trials, new)?;
            self.prepare_forces(rebuild, Wanted::Forces)?;
            let work = self.tally()?.total() - before;
            let enthalpy = work + wanted.pressure * change / units.pressure;
            let odds = trials.leaders.count as f64 * growth.ln() - enthalpy / (units.boltzmann * wanted.temperature);
            let is_taken = trials.rescaling.is_some() || key.with(1).uniform().ln() < odds;
            let rebuild = !is_taken && self.stretch_to(&trials, old)?;
            // The old forces stay in their columns until lists are built.
            let has_lost_forces = !is_taken && (rebuild || self.neighbors.builds > builds);
            if has_lost_forces {
                self.prepare_forces(rebuild, Wanted::Forces)?;
            }
            if is_taken || has_lost_forces {
                self.run(Stage::Setup)?;
            }
            trials.counts = [trials.counts[0] + 1, trials.counts[1] + u64::from(is_taken)];
            trials.work += if is_taken { work } else { 0.0 };
            self.trials = Some(trials);
        }
        Ok((step + 1).next_multiple_of(wanted.every))
    }

    /// Says whether the atoms then need new lists.
    fn stretch_to(&mut self, trials: &Trials, cell: Cell) -> Result<bool> {
        let strain = cell.lengths()[0] / self.system.cell().lengths()[0] - 1.0;
        self.system.set_cell(cell);
        let threshold = self.neighbors.threshold(&self.system, self.settings.lists.skin);
        self.system.registry.set(trials.slots, &[strain, threshold]);
        self.system.run(trials.stretch)?;
        self.tally = None;
        Ok(self.system.look(None)?.halt.is_some())
    }
}
