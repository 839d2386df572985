//! Point charges on a mesh.

use super::{LongRange, Weight};
use crate::error::Result;
use crate::math::Precision;
use crate::particles::interactions::Account;
use crate::particles::mesh::splines::sharpening;
use crate::particles::mesh::{Design, Mesh, Sweep};
use crate::particles::pass::{Loop, Over, Pass};
use crate::particles::program::Program;
use crate::particles::registry::Slot;
use crate::particles::scene::Scene;
use crate::particles::shape::CHARGE;
use crate::particles::system::{Compiled, System};

pub struct Charges {
    pub mesh: Mesh,
    place: Compiled,
    spread: Sweep,
    gather: Sweep,
}

impl Charges {
    /// The parameter `once` is 1.
    pub fn new(
        system: &mut System,
        wanted: &LongRange,
        (points, order): ([usize; 3], usize),
        drift: f64,
        once: Slot,
    ) -> Result<(Self, Loop)> {
        let design = Design {
            points,
            order,
            precision: Precision::F64,
            sets: 1,
            highest: 1,
            largest_source: wanted.largest_charge,
            is_rough: false,
            splitting: wanted.splitting,
            strength: wanted.coulomb,
            sharpening: |wave, count, order| sharpening(wave / count as f64, order),
            drift,
        };
        let mesh = Mesh::new(system, design)?;
        let (spread, gather) = (mesh.spreader(system, 0, 1)?, mesh.gatherer(system, 1, 1)?);
        let place = system.compile(Pass::plain(|sketch| {
            Mesh::place(sketch, [&mesh]);
            sketch.own(spread.table).store(0, sketch.column(CHARGE));
        }))?;
        let program = Program::record(|sketch| {
            let ([potential, slopes @ ..], charge) = (sketch.own(gather.table).first::<4>(), sketch.column(CHARGE));
            (0..3).for_each(|axis| sketch.add_force(mesh.gradients(sketch)[axis], -charge * slopes[axis]));
            sketch.add_energy(Account::LongRange, charge * potential, 0.5);
        });
        Ok((Self { mesh, place, spread, gather }, Loop { over: Over::Turns(once), program }))
    }

    /// Gives the virial, if the `weight` asks for it.
    pub fn solve(&mut self, system: &mut System, weight: Weight) -> Result<Option<[f64; 6]>> {
        system.run(self.place)?;
        if weight == Weight::Plain {
            return self.mesh.solve(system, &self.spread, &self.gather).map(|()| None);
        }
        let virial = self.mesh.spread(system, &self.spread, weight)?;
        self.mesh.gather(system, &self.gather).map(|()| virial)
    }
}
