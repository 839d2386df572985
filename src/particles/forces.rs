//! All that must happen between new positions and the pass that sums up the forces.

use super::interactions::{ACCOUNTS, GATHERED_ENERGY, GATHERED_FORCE, GATHERED_SLOW, GATHERED_VIRIAL, Part, Tally};
use super::long_range::{Solver, Weight};
use super::neighbors::ghosts::Ghosts;
use super::pass::{Loop, Pass};
use super::program::{Input, Sketch, Value};
use super::response::Response;
use super::system::{Compiled, System};
use crate::domain::Partition;
use crate::error::Result;
use crate::math::{Real, Vector};

pub struct Forces {
    pub preparation: Option<Compiled>,
    pub loops: Vec<(Part, Loop)>,
    pub long_range: Option<Solver>,
    pub response: Option<Box<dyn Response>>,
    pub tail: [f64; 2],
}

pub fn gathered<const N: usize>(sketch: &Sketch, first: usize) -> [Value; N] {
    std::array::from_fn(|n| sketch.get(Input::Gathered(first + n)))
}

pub fn gathered_energy(sketch: &Sketch) -> Value {
    let [first, rest @ ..] = gathered::<ACCOUNTS>(sketch, GATHERED_ENERGY);
    rest.into_iter().fold(first, |sum, energy| sum + energy)
}

pub fn gathered_virial(sketch: &Sketch) -> [Value; 6] {
    gathered(sketch, GATHERED_VIRIAL)
}

impl Forces {
    /// A pass over all interactions.
    pub fn pass(&self, finish: impl FnOnce(&Sketch)) -> Pass {
        Pass::new(self.loops.iter().map(|(_, each)| each), finish)
    }

    /// What such a pass finds, with so much `weight` on the forces of the response.
    pub fn gathered(&self, sketch: &Sketch, weight: u64) -> Vector<Value> {
        let force = Vector(gathered(sketch, GATHERED_FORCE));
        match self.response {
            Some(_) if weight > 0 => force.plus(Vector(gathered(sketch, GATHERED_SLOW)), Value::of(weight as f64)),
            _ => force,
        }
    }

    /// Adapts to new lists. Every rank calls this.
    pub fn follow(&mut self, system: &mut System, partition: &Partition) -> Result<()> {
        self.long_range.iter_mut().try_for_each(|solver| solver.follow(system, partition))?;
        self.response.iter_mut().try_for_each(|response| response.follow(system, partition))
    }

    /// Whether other passes must come between new positions and such a pass.
    pub fn has_stages(&self) -> bool {
        self.preparation.is_some() || !self.allows_look_ahead()
    }

    /// Whether steps can be queued without waiting for the devices.
    pub fn allows_look_ahead(&self) -> bool {
        self.long_range.is_none() && self.response.is_none()
    }

    /// Runs those passes. The ghosts must have their new positions. Every rank calls this.
    pub fn run_stages(&mut self, system: &mut System, ghosts: &mut Ghosts, weight: Weight) -> Result<()> {
        if let Some(preparation) = self.preparation {
            system.run(preparation)?;
            ghosts.refresh(system)?;
        }
        self.response.iter_mut().try_for_each(|response| response.solve(system, ghosts, weight))?;
        self.long_range.iter_mut().try_for_each(|solver| solver.solve_for_forces(system, weight))
    }

    /// What no atom has a share in: the tail, the virial of the latest long-range sum that gave one, and the latest
    /// tally of the response.
    pub fn unshared(&self, system: &System) -> Tally {
        let [tail, tail_virial] = self.tail.map(|part| part / system.cell().volume());
        let mut tally = Tally { tail, ..self.response.as_ref().map(|response| response.tally()).unwrap_or_default() };
        tally.energies[0] += tail;
        tally
            .virial
            .iter_mut()
            .zip(self.long_range.iter().flat_map(Solver::virial))
            .for_each(|(all, part)| *all += part);
        tally.virial[..3].iter_mut().for_each(|part| *part += tail_virial);
        tally
    }
}
