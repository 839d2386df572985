//! All that must happen between new positions and the pass that sums up the forces.

use super::interactions::{ACCOUNTS, GATHERED_ENERGY, GATHERED_FORCE, GATHERED_VIRIAL, Part, Tally};
use super::long_range::{Solver, Weight};
use super::neighbors::Neighbors;
use super::pass::{Loop, Pass};
use super::program::{Input, Sketch, Value};
use super::system::{Compiled, System};
use crate::error::Result;
use crate::math::Vector;

pub struct Forces {
    pub neighbors: Neighbors,
    pub preparation: Option<Compiled>,
    pub loops: Vec<(Part, Loop)>,
    pub long_range: Option<Solver>,
    pub tail: [f64; 2],
    /// The step and the cell's volume at which the lists were built.
    pub built: (u64, f64),
    pub builds: u64,
}

pub fn gathered<const N: usize>(sketch: &Sketch<f64>, first: usize) -> [Value; N] {
    std::array::from_fn(|n| sketch.get(Input::Gathered(first + n)))
}

pub fn gathered_force(sketch: &Sketch<f64>) -> Vector<Value> {
    Vector(gathered(sketch, GATHERED_FORCE))
}

pub fn gathered_energy(sketch: &Sketch<f64>) -> Value {
    let [first, rest @ ..] = gathered::<ACCOUNTS>(sketch, GATHERED_ENERGY);
    rest.into_iter().fold(first, |sum, energy| sum + energy)
}

pub fn gathered_virial(sketch: &Sketch<f64>) -> [Value; 6] {
    gathered(sketch, GATHERED_VIRIAL)
}

impl Forces {
    /// A pass over all interactions.
    pub fn pass(&self, finish: impl FnOnce(&Sketch<f64>)) -> Pass {
        Pass::new(self.loops.iter().map(|(_, each)| each), finish)
    }

    /// Gets ready for such a pass at new positions, with new lists or the old ones. Every rank calls this.
    pub fn prepare(&mut self, system: &mut System, rebuild: bool, weight: Weight) -> Result<()> {
        if rebuild {
            self.neighbors.rebuild(system)?;
            self.long_range
                .iter_mut()
                .try_for_each(|solver| solver.follow(system, &self.neighbors.balancer.partition))?;
            (self.built, self.builds) = ((system.step, system.cell().volume()), self.builds + 1);
        } else {
            self.neighbors.ghosts.refresh(system)?;
        }
        if let Some(preparation) = self.preparation {
            system.run(preparation)?;
            self.neighbors.ghosts.refresh(system)?;
        }
        self.long_range.iter_mut().try_for_each(|solver| solver.solve(system, weight))
    }

    /// The square of the distance from its anchor beyond which an atom calls for new lists. A barostat moves the
    /// anchors too, and so shrinks or widens the skin.
    pub fn threshold(&self, system: &System, skin: f64) -> f64 {
        let reach = self.neighbors.reach.longest;
        let half = 0.5 * (skin + reach * ((system.cell().volume() / self.built.1).cbrt() - 1.0));
        if half < 0.0 { -1.0 } else { half * half }
    }

    /// What no atom has a share in: the tail, and the virial of the latest long-range sum that gave one.
    pub fn unshared(&self, system: &System) -> Tally {
        let [tail, tail_virial] = self.tail.map(|part| part / system.cell().volume());
        let mut tally =
            Tally { tail, virial: self.long_range.as_ref().map_or([0.0; 6], Solver::virial), ..Tally::default() };
        tally.energies[0] = tail;
        tally.virial[..3].iter_mut().for_each(|part| *part += tail_virial);
        tally
    }
}
